"""The verdict on subjects that it was not built around. benchmarks/verdicts.py runs 500 of each."""

import functools
import json

import numpy as np
import pytest
from _subjects import BLIND, CONDITIONS, INSIDE, OUTSIDE, SUBJECTS, Subject, play
from _verdicts import analyses, noisy_softmax, scores
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy.special import expit

import contingency_matching as cm
from contingency_matching.benchmark.reward import best_points, reward_p_value


@functools.cache
def verdict(name):
    return analyses(SUBJECTS[name], 1, seed=5)[0]


@pytest.mark.parametrize("name", [name for name in INSIDE if INSIDE[name].rule])
def test_a_subject_inside_the_families_gets_its_own_rule_and_parameter(name):
    found, subject = verdict(name), INSIDE[name]
    assert (found.uses_reward, found.rule) == (True, subject.rule)
    for parameter, truth in subject.truth.items():
        assert found.description.parameters[parameter] == pytest.approx(truth, rel=0.3)
    assert (found.estimated_beta is not None) == ("beta" in subject.truth)


@pytest.mark.parametrize("name", SUBJECTS)
def test_no_two_findings_contradict_each_other(name):
    found = verdict(name)
    assert found.uses_reward == found.description.uses_reward == (name not in BLIND)
    assert (found.estimated_beta is None) == (found.beta_reason is not None)
    assert ("beta" in str(found.verdict())) == (found.estimated_beta is not None)
    if found.lookup.beta:
        assert (
            found.estimated_beta_ci[0] / 1.2 < found.lookup.beta < found.estimated_beta_ci[1] * 1.2
        )
    json.dumps(found.to_dict(), allow_nan=False)


@pytest.mark.parametrize("name", ["UCB1", "cooling softmax", "explores, then commits"])
def test_a_subject_outside_the_families_gets_no_beta(name):
    found = verdict(name)
    assert name in OUTSIDE and not found.description.fits_well
    assert (found.estimated_beta, found.lookup.beta, found.description.parameters) == (
        None,
        None,
        {},
    )


def test_a_maximiser_is_no_learner_and_earns_most_of_the_points():
    found = verdict("better r/n, always")
    assert found.description.parameters["lapse"] < 0.005 and found.richer_share > 0.9
    assert 0.85 < found.points / found.best_points < 1
    assert not any(
        "policy" in each.name or "lags" in each.name for each in found.description.ranking
    )


def test_a_subject_that_avoids_reward_is_said_to():
    assert "favors the poorer" in verdict("avoids reward").verdict()["Uses reward"]
    assert "evens out" in verdict("avoids reward").total.reason


@pytest.mark.parametrize(("name", "logit"), [("learner", 0), ("learner, order bias 2", 2)])
def test_the_order_bias_is_measured(name, logit):
    low, high = verdict(name).description.order_bias_ci
    assert low < logit < high and verdict(name).order_bias == pytest.approx(logit, abs=0.25)


@pytest.mark.slow
@pytest.mark.parametrize("name", ["higher r, 20% random", "softmax on payoff"])
def test_intervals_cover_and_two_runs_seldom_differ(name):
    row = scores(SUBJECTS[name], analyses(SUBJECTS[name], 30))
    assert min(row["covers"], row["unreinforced covers"], row["total covers"]) >= 0.86
    assert row["differ"] <= 0.14 and row["unreinforced width"] < 1.6


@pytest.mark.slow
def test_blind_subjects_are_seldom_said_to_use_reward():
    found = analyses(BLIND["repeats its totals"], 40, n_trials=30)
    assert np.mean([each.uses_reward for each in found]) <= 0.1


@pytest.mark.parametrize("scored", [False, True])
def test_participants_that_differ_in_side_and_sharpness_get_no_habit(scored):
    sides, betas = np.array([[1.2], [-1], [-1], [0.8]]), np.array([[0.1], [0.1], [0.4], [0.4]])
    (found,) = analyses(Subject(lambda s: expit(s.payoff / betas + sides)), 1, scored=scored)
    assert found.rule == "softmax on payoff" and found.description.participants_differ
    assert set(found.description.terms) <= {"side", "order"}
    assert found.estimated_beta == pytest.approx(0.2, rel=0.01 if scored else 0.15)


def test_a_rule_that_fits_badly_does_not_shape_the_order_bias():
    (found,) = analyses(Subject(lambda s: expit(s.named * (2 - 0.04 * s.trial))), 1, scored=True)
    assert found.order_bias == pytest.approx(0, abs=0.1) and not found.uses_reward


def test_a_certain_maximiser_that_takes_the_first_named_on_a_tie_is_greedy():
    subject = Subject(lambda s: s.payoff + 1e-9 * s.named > 0)
    (found,) = analyses(subject, 1, scored=True)
    assert (found.rule, found.description.terms) == ("greedy on payoff", ())
    assert (found.order_bias > 0) == (found.first_named_share > 0.5) and abs(found.order_bias) < 1


def test_a_design_too_small_to_test_does_not_deny_reward_use():
    pairs = [(0.8, 0.2), (0.2, 0.8)]
    run = cm.simulate_model("greedy on payoff", {"lapse": 0.05}, pairs, n_participants=2)
    found = cm.analyze_choices(run.choices, run.rewards, pairs, shown="totals")
    assert found.uses_reward is not False and found.rule == "greedy on payoff"


def test_two_conditions_are_enough_to_find_reward_use():
    def found(name):
        choices, rewards, _ = play(SUBJECTS[name].policy, 200, np.random.default_rng(0))
        extremes = zip(choices[:, :, ::4], rewards[:, :, ::4], strict=True)
        richness, rng = np.array([-1.0, 1.0]), np.random.default_rng(0)
        p_values = [reward_p_value(c, r, 1.0 - c, richness, None, rng) for c, r in extremes]
        return np.mean(np.array(p_values) <= 0.05)

    assert found("learner") > 0.95 and found("repeats its totals") < 0.08


def test_betas_are_compared_only_within_one_rule():
    keener = analyses(Subject(lambda s: expit(s.payoff / 0.13)), 1)[0]
    same = cm.compare_analyses(verdict("softmax on payoff"), keener)
    assert same.parameter == "beta" and 0 < same.estimated_beta.ci[0] < 0.07
    other = cm.compare_analyses(verdict("softmax on payoff"), verdict("learner"))
    assert other.estimated_beta.difference is None and "not compared" in other.estimated_beta.reason


def test_a_scored_subjects_probabilities_are_fitted():
    (exact,) = analyses(noisy_softmax(0), 1, n_trials=25, scored=True)
    assert exact.estimated_beta == pytest.approx(0.2, rel=1e-3)
    assert exact.description.unexplained < 1e-3
    noisy = analyses(noisy_softmax(0.5), 8, n_trials=25, scored=True)
    assert np.log([each.estimated_beta for each in noisy]).std() < 0.035


def test_a_subject_with_a_window_is_fitted_on_that_window():
    def payoff_of_the_last_six(s):
        pressed = np.array([[side == 1, side == -1] for side in s.sides[:6]])
        earned = (pressed * np.array(s.rewards[:6])[:, None]).sum(axis=0)
        return expit(np.subtract(*(earned + 0.5) / (pressed.sum(axis=0) + 1)) / 0.25)

    (found,) = analyses(Subject(payoff_of_the_last_six, shown=6), 1)
    assert found.rule == "softmax on payoff"
    assert found.estimated_beta_ci[0] < 0.25 < found.estimated_beta_ci[1]


def test_luck_tells_a_learner_from_a_habit_with_no_conditions_to_compare():
    def rejections(name):
        choices, rewards, _ = play(SUBJECTS[name].policy, 300, np.random.default_rng(0))
        runs = zip(choices[:, :, 1], rewards[:, :, 1], strict=True)
        return np.mean([cm.luck_test(*run, CONDITIONS[1]) < 0.05 for run in runs])

    assert 0.02 < rejections("repeats its last choice (90%)") < 0.08
    assert rejections("bari2019") > 0.9


@pytest.mark.parametrize("pair", [(0.1, 0.9), (0.3, 0.7), (0.5, 0.5), (0.05, 0.3), (0, 0.4)])
def test_the_best_points_are_those_of_an_exhaustive_search(pair):
    @functools.cache
    def best(n_left, waits):
        presses = ((0, (1, waits[1] + 1)), (1, (waits[0] + 1, 1)))
        return n_left and max(
            1 - (1 - pair[button]) ** waits[button] + best(n_left - 1, after)
            for button, after in presses
        )

    assert best_points(np.array([pair]), 100) == pytest.approx(best(100, (1, 1)), rel=0.002)


@settings(max_examples=25)
@given(
    st.integers(0, 9999),
    st.integers(1, 3),
    st.integers(1, 6),
    st.sampled_from(["totals", "history", 2]),
)
def test_any_small_run_gives_a_verdict(seed, n_participants, n_trials, shown):
    rng = np.random.default_rng(seed)
    choices = rng.choice([-1, 0, 1], (n_participants, 2, n_trials), p=rng.dirichlet([0.5] * 3))
    rewards = (rng.random(choices.shape) < rng.random()) & (choices >= 0)
    found = cm.analyze_choices(
        choices,
        rewards,
        [(0.2, 0.6), (1, 0.1)],
        shown=shown,
        named_first=np.arange(n_participants) % 2,
        probabilities=rng.choice([0, 0.3, 0.5, 1], choices.shape) if seed % 2 else None,
    )
    assert str(found).startswith("Uses reward")
    json.dumps(found.to_dict(), allow_nan=False)


def test_two_buttons_that_never_paid_tie_on_plain_payoff():
    agent = cm.Agent("greedy on payoff", {"prior_trials": 1e-6, "prior_payoff": 2.0})
    for choice in (0, 0, 1):
        agent.update(choice, 0.0)
    assert agent.probability() == 0.5


@pytest.mark.parametrize(("beta", "reason"), [(0.003, "too regular"), (0.3, "do not settle")])
def test_only_regular_choices_are_called_too_regular_for_a_beta(beta, reason):
    run = cm.simulate_model(
        "policy compression", {"beta": beta}, n_trials=30, n_participants=2, seed=1
    )
    assert reason in cm.analyze_choices(run.choices, run.rewards).description.reason
