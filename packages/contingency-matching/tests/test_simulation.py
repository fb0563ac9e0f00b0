import _reference
import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from scipy import special, stats

import contingency_matching as cm
from contingency_matching.learners.simulate import replay_choices


@given(st.booleans(), st.floats(0, 1), st.floats(0, 1, exclude_max=True), st.booleans())
def test_baiting_is_the_same_on_floats_and_arrays(set_up, probability, uniform, chosen):
    baited = set_up or uniform < probability
    arguments = set_up, probability, uniform, chosen
    assert cm.bait_and_collect(*arguments) == (baited and not chosen, baited and chosen)
    on_arrays = cm.bait_and_collect(*(np.array([value]) for value in arguments))
    assert tuple(array[0] for array in on_arrays) == cm.bait_and_collect(*arguments)


@given(st.floats(-1, 1), st.floats(1e-9, 100))
def test_the_choice_rule_is_a_softmax_that_never_overflows(difference, beta):
    softmax = pytest.approx(special.expit(difference / beta), abs=1e-12)
    assert cm.choice_probability(difference, beta) == softmax
    assert cm.choice_probability(np.array([difference]), beta)[0] == softmax


def test_the_agent_updates_only_the_chosen_value():
    agent = cm.PolicyCompressionAgent(beta=0.5, learning_rate=0.25)
    agent.update(1, 1)
    agent.update(1, 0)
    assert agent.values == [0, 0.1875]
    assert np.mean([agent.choose() for _ in range(4000)]) == pytest.approx(0.593, abs=0.03)
    agent.reset()
    assert agent.probability() == 0.5


def test_bulk_simulation_has_the_distribution_of_the_per_trial_loop():
    rng = np.random.default_rng(0)
    loop = np.array([_reference.session(0.15, (0.2, 0.6), 40, rng) for _ in range(500)])
    bulk = cm.simulate_sessions(0.15, [(0.2, 0.6)], 40, 20_000)
    for theirs, ours in ((loop[:, 0], bulk.responses), (loop[:, 1], bulk.reinforcers)):
        for button in (0, 1):
            assert stats.ks_2samp(theirs[:, button], ours[:, 0, button]).pvalue > 0.01


def test_a_coin_is_paid_as_theory_says():
    coin = cm.simulate_sessions(1e9, n_trials=2000, n_participants=100, keep_trials=False)
    responses, earned = coin.responses.sum(0), coin.reinforcers.sum(0)
    p = np.array(cm.DEFAULT_CONDITIONS)
    assert earned / responses == pytest.approx(2 * p / (1 + p), abs=0.005)
    slope = cm.fit_matching(responses, earned, unreinforced=True).sensitivity
    assert slope == pytest.approx(-1.69, abs=0.02)


def test_counts_agree_with_trials_across_betas_and_batches():
    run = cm.simulate_sessions([0.1, 1.0], n_trials=7, n_participants=2000, seed=3)
    assert run.choices.shape == (2, 2000, 5, 7)
    assert (run.responses[..., 1] == run.choices.sum(-1)).all()
    assert (run.reinforcers[..., 1] == (run.choices * run.rewards).sum(-1)).all()
    assert (run.reinforcers[:, :, 0, 1].sum(1) > 2 * run.reinforcers[:, :, 0, 0].sum(1)).all()
    again = cm.simulate_sessions([0.1, 1.0], n_trials=7, n_participants=2000, seed=3)
    assert (again.choices == run.choices).all()


def test_baiting_advances_through_missed_trials_in_a_replay():
    choices = np.array([[cm.MISSED, cm.MISSED, 0]])
    earned = replay_choices(choices, np.full((20_000, 1, 2), 0.2), np.random.default_rng(0))
    assert earned.mean(axis=0)[0] == pytest.approx([1 - 0.8**3, 0], abs=0.01)


@pytest.mark.parametrize(
    ("conditions", "message"),
    [
        ([(0.1, 1.2), (0.5, 0.5)], "between 0 and 1"),
        ([(0.1, float("nan")), (0.5, 0.5)], "between 0 and 1"),
        ([(0.1, 0.9)], "two conditions"),
        ([(0.1, 0.3), (0.2, 0.6)], "different ratios"),
        ([(0, 0.3), (0.3, 0)], "above 0"),
        ([0.1, 0.9], "pairs"),
        ([(0.1, 0.9), (0.5,)], "equal length"),
    ],
)
def test_unusable_conditions_are_refused(conditions, message):
    with pytest.raises(cm.MatchingError, match=message):
        cm.check_conditions(conditions)


@pytest.mark.parametrize(
    "bad", [{"beta": 0}, {"n_trials": 0}, {"n_trials": 10**12}, {"learning_rate": 2}, {"seed": -1}]
)
def test_unusable_simulations_are_refused(bad):
    with pytest.raises(cm.MatchingError):
        cm.simulate_sessions(**{"beta": 0.2} | bad)
