import numpy as np
import pytest
from hypothesis import assume, given, settings
from hypothesis import strategies as st
from scipy import optimize, special

import contingency_matching as cm


def signed_differences(choices, rewards, rate, initial=0.0):
    """The learner, one trial at a time."""
    found = []
    for session in zip(choices, rewards, strict=True):
        values = [initial, initial]
        for choice, reward in zip(*session, strict=True):
            if choice != cm.MISSED:
                found.append(values[choice] - values[1 - choice])
                values[choice] += rate * (reward - values[choice])
    return np.array(found)


def simulated(beta=0.2, n_trials=60, **options):
    run = cm.simulate_sessions(beta, n_trials=n_trials, **options)
    return run.choices[0], run.rewards[0]


@given(st.integers(0, 999), st.integers(20, 70), st.floats(0, 1), st.sampled_from([1, 2.5]))
def test_the_likelihood_is_that_of_the_update_rule(seed, n_trials, initial, amount):
    choices, rewards = simulated(n_trials=n_trials, seed=seed)
    answered = np.random.default_rng(seed).random(choices.shape) > 0.1
    choices, rewards = np.where(answered, choices, cm.MISSED), rewards * answered * amount
    fit = cm.fit_learner(choices, rewards, initial_value=initial)
    assume(fit.beta)
    logits = signed_differences(choices, rewards, fit.learning_rate, initial) / fit.beta
    assert fit.log_likelihood == pytest.approx(special.log_expit(logits).sum(), abs=1e-4)


@pytest.mark.parametrize("seed", range(12))
def test_the_optimum_and_interval_agree_with_brute_force(seed):
    choices, rewards = simulated(0.25, learning_rate=(0.1, 0.4, 0.9)[seed % 3], seed=seed)
    bias = seed % 2 == 1
    fit = cm.fit_learner(choices, rewards, bias=bias)
    rates = special.expit(np.linspace(special.logit(1 / 60), 8, 120))
    x = np.array([signed_differences(choices, rewards, rate) for rate in rates])
    sides = (1 - 2 * choices.ravel()) * np.linspace(-1, 1, 41 if bias else 1)[:, None, None] * bias

    def profile(beta):
        return -np.log1p(np.exp(-x / beta - sides)).sum(-1).min()

    best = optimize.minimize_scalar(
        lambda b: -profile(b), bounds=(0.02, 2), options={"xatol": 1e-3}
    )
    assert -best.fun - 1e-4 <= fit.log_likelihood <= -best.fun + 0.05
    drops = [fit.log_likelihood - profile(beta) for beta in fit.beta_ci]
    assert drops == pytest.approx([1.92, 1.92], abs=0.08)
    assert fit.inverse_temperature == pytest.approx(1 / fit.beta)


@pytest.mark.parametrize("seed", range(30))
def test_the_interval_holds_every_likely_beta_of_a_slow_learner_in_short_sessions(seed):
    choices, rewards = simulated(0.07, 15, learning_rate=0.03, seed=seed)
    fit = cm.fit_learner(choices, rewards)
    x = np.array([signed_differences(choices, rewards, r) for r in np.geomspace(0.02, 1, 40)])
    betas = np.geomspace(1e-3, 1e3, 500)
    heights = special.log_expit(x / betas[:, None, None]).sum(-1).max(-1)
    likely = betas[heights > fit.log_likelihood - 1.9207]
    if fit.beta is None:
        assert likely[0] == betas[0] or likely[-1] == betas[-1]
    else:
        assert fit.beta_ci == pytest.approx((likely[0], likely[-1]), rel=0.05)


def test_interleaved_sessions_and_missed_trials_change_nothing():
    choices, rewards = simulated()
    labels = np.repeat(list("abcde"), 60).reshape(5, 60)
    mixed = (np.insert(a.T.ravel(), 9, v) for a, v in ((choices, -1), (rewards, 0), (labels, "a")))
    fit = cm.fit_learner(next(mixed), next(mixed), sessions=next(mixed))
    assert (fit.beta, fit.n_missed) == (pytest.approx(cm.fit_learner(choices, rewards).beta), 1)


@pytest.mark.parametrize(
    ("choices", "rewards", "reason"),
    [
        ([0] * 50, [1, 0] * 25, "too regular"),
        ([0, 1] * 25, [0] * 50, "do not clearly follow"),
        ([0, 1] * 25, [1] * 50, "do not clearly follow"),
        ([1], [1], "do not clearly follow"),
        ([-1] * 5, [0] * 5, "no answered trials"),
    ],
)
def test_an_unidentified_beta_is_none_with_the_reason(choices, rewards, reason):
    fit = cm.fit_learner(choices, rewards)
    assert (fit.beta, fit.beta_ci, fit.inverse_temperature) == (None, None, None)
    assert reason in fit.reason


@settings(max_examples=20)
@given(
    st.lists(st.sampled_from([(0, 0), (0, 1), (1, 0), (1, 1), (-1, 0)]), min_size=1), st.booleans()
)
def test_any_sequence_gives_a_coherent_comparison(trials, bias):
    found = cm.compare_learners(*zip(*trials, strict=True), bias=bias, perseveration=True)
    assert (found.beta is None) == (found.reason is not None) == (found.learner.beta is None)
    assert found.beta is None or 0 < found.beta_ci[0] < found.beta < found.beta_ci[1]
    coin = -found.learner.n_trials * np.log(2)
    assert all(coin - 1e-6 <= model.log_likelihood <= 0 for model in found.models)


@pytest.mark.parametrize(
    ("choices", "rewards", "message"),
    [
        ([1, 2], [0, 1], "choices must be 0, 1"),
        ([0, 1], [1, -2], "rewards must be amounts of 0 or more; found -2"),
        ([0, 1], [1, None], "rewards must be amounts"),
        ([-1, 1], [1, 1], "missed trial"),
        ([0, 1], [1], "shape"),
        ([], [], "no trials"),
    ],
)
def test_other_codings_are_errors(choices, rewards, message):
    with pytest.raises(cm.MatchingError, match=message):
        cm.fit_learner(choices, rewards)


def play(policy, n_sessions=10, n_trials=100):
    """`policy` gives P(option 0) from the session's (choice, reward) pairs so far."""
    rng, sessions = np.random.default_rng(0), []
    for session in range(n_sessions):
        trials = [(session % 2, 1)]
        while len(trials) < n_trials:
            choice = int(rng.random() >= policy(np.array(trials)))
            trials.append((choice, int(rng.random() < (0.3, 0.7)[choice ^ (session // 2 % 2)])))
        sessions.append(trials)
    return np.moveaxis(sessions, -1, 0)


def payoff(trials, option):
    own = trials[trials[:, 0] == option, 1]
    return (own.sum() + 0.5) / (len(own) + 1)


@pytest.mark.parametrize(
    ("name", "policy"),
    [
        ("fixed bias", lambda trials: 0.7),
        ("choice history", lambda trials: 0.8 - 0.6 * trials[-1, 0]),
        ("win-stay lose-shift", lambda trials: 0.1 + 0.8 * (trials[-1].sum() == 1)),
        (
            "softmax on payoff",
            lambda trials: special.expit(4 * (payoff(trials, 0) - payoff(trials, 1))),
        ),
    ],
)
def test_each_rival_wins_on_its_own_data(name, policy):
    found = cm.compare_learners(*play(policy), perseveration=True)
    assert found.best == name
    assert found.reward_blind == (not found.models[0].uses_reward) == (found.beta is None)


def test_perseveration_is_found_only_where_it_is():
    def sticky_learner(trials):
        agent = cm.PolicyCompressionAgent(learning_rate=0.3)
        for trial in trials.tolist():
            agent.update(*trial)
        return special.expit((agent.values[0] - agent.values[1]) / 0.3 + 1 - 2 * trials[-1, 0])

    found = cm.compare_learners(*play(sticky_learner, 20), perseveration=True)
    assert found.best == "policy compression + perseveration"
    assert found.with_perseveration.beta_ci[0] < 0.3 < found.with_perseveration.beta_ci[1]
    assert (
        cm.compare_learners(*simulated(n_trials=200), perseveration=True).best
        == "policy compression"
    )


def test_beta_is_recovered_from_one_participant():
    runs = cm.simulate_sessions(0.2, n_trials=200, n_participants=150)
    fits = [cm.fit_learner(*run) for run in zip(runs.choices, runs.rewards, strict=True)]
    assert np.sqrt(np.mean([np.log(fit.beta / 0.2) ** 2 for fit in fits])) < 0.09
    assert np.mean([fit.beta_ci[0] < 0.2 < fit.beta_ci[1] for fit in fits]) > 0.9
