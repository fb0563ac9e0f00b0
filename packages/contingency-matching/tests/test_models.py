import copy
import json

import numpy as np
import pytest
import statsmodels.api as sm
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import optimize, special

import contingency_matching as cm
from contingency_matching.learners.memory import remember
from contingency_matching.learners.trials import Trials


def foraging_log_likelihood(choices, rewards, forced, rates, forgetting, beta, bias, last_weight):
    """The published equations, one trial at a time."""
    total = 0.0
    for session in zip(choices, rewards, forced, strict=True):
        values, last = [0.0, 0.0], 0
        for choice, reward, is_forced in zip(*session, strict=True):
            if choice == cm.MISSED:
                continue
            logit = (values[0] - values[1]) / beta + bias + last_weight * last
            last = 1 - 2 * int(choice)
            total += 0 if is_forced else special.log_expit(last * logit)
            values[choice] += rates[bool(reward)] * (reward - values[choice])
            values[1 - choice] *= 1 - forgetting
    return total


def untidy_sessions(model, seed=0):
    """With amounts, missed trials and forced trials."""
    rng = np.random.default_rng(seed)
    run = cm.simulate_model(model, {"beta": 0.4}, [(0.1, 0.4), (0.4, 0.1)], 150, seed=rng)
    choices = np.where(rng.random((2, 150)) < 0.05, cm.MISSED, run.choices[0])
    rewards = run.rewards[0] * rng.choice([0.5, 1, 2.5], choices.shape) * (choices >= 0)
    return choices, rewards, rng.random(choices.shape) < 0.2


def test_the_foraging_models_are_the_published_ones():
    data = untidy_sessions("hattori2019")
    fit = cm.fit_model("Hattori2019", *data[:2], forced=data[2])
    p = fit.parameters
    rates = p["learning_rate_unrewarded"], p["learning_rate_rewarded"]
    ours = foraging_log_likelihood(*data, rates, p["forgetting"], p["beta"], p["bias"], 0)
    assert fit.log_likelihood == pytest.approx(ours)
    assert fit.n_trials == ((data[0] >= 0) & ~data[2]).sum()

    def bari(x):
        return -foraging_log_likelihood(*data, (x[0], x[0]), *x[1:])

    bounds = [(0.01, 1), (0, 1), (0.02, 5), (-3, 3), (-3, 3)]
    best = optimize.minimize(bari, [0.3, 0.2, 0.5, 0, 0], bounds=bounds)
    fit = cm.fit_model("bari2019", *data[:2], forced=data[2])
    assert fit.log_likelihood == pytest.approx(-best.fun, abs=0.01)
    assert fit.parameters["beta"] == pytest.approx(best.x[2], rel=0.05)


def test_the_likelihood_holds_for_choices_too_unlikely_to_multiply():
    choices, rewards = np.tile([0, 1], 40), np.tile([0, 1], 40)
    fixed = {"beta": 0.002, "learning_rate": 0.5}
    fit = cm.fit_model("policy compression", choices, rewards, fixed=fixed)
    theirs = foraging_log_likelihood(
        [choices], [rewards], [0 * choices], (0.5, 0.5), 0, 0.002, 0, 0
    )
    assert fit.log_likelihood == pytest.approx(theirs) and theirs < -10_000


def test_lags_agree_with_statsmodels():
    run = cm.simulate_model("lags", n_trials=2000, conditions=[(0.2, 0.3)])
    side, reward = 1.0 - 2 * run.choices.ravel(), run.rewards.ravel()
    columns = [
        np.concatenate([np.zeros(lag), (side * (reward == paid))[:-lag]])
        for paid in (1, 0)
        for lag in (1, 2, 3)
    ]
    theirs = sm.Logit(side > 0, np.c_[(*columns, np.ones(2000))]).fit(disp=0)
    fit = cm.fit_model(cm.Lags(3), run.choices, run.rewards)
    assert list(fit.parameters.values()) == pytest.approx(theirs.params, abs=2e-3)
    assert np.array(list(fit.intervals.values())) == pytest.approx(theirs.conf_int(), abs=0.01)
    assert fit.bic == pytest.approx(theirs.bic, abs=0.01)


@pytest.mark.parametrize("model", [*cm.MODELS.values(), *cm.TERMS.values()], ids=lambda m: m.name)
@settings(max_examples=8)
@given(seed=st.integers(0, 999), window=st.sampled_from([None, 1, 3, 8]))
def test_every_path_remembers_what_a_subject_replaying_its_window_would(model, seed, window):
    rng = np.random.default_rng(seed)
    choices = rng.integers(-1, 2, (2, 12))
    rewards = rng.choice([0, 1, 2.5], choices.shape) * (choices >= 0)
    p = {each.name: rng.choice([rng.random(), 1.0]) for each in model.parameters}
    expected = []
    for session, trial in np.argwhere(choices >= 0):
        memory = model.start(p)
        for past in range(max(0, trial - (window or trial)), trial):
            if choices[session, past] >= 0:
                memory = model.update(p, memory, 1 - choices[session, past], rewards[session, past])
        expected.append(memory)
    plain = copy.copy(model)
    plain.linear, plain.reach = False, None
    for each in (model, plain):
        found = remember(each, p, Trials(choices, rewards, window=window), 1)
        assert found.keys() == expected[0].keys()
        for name, values in found.items():
            assert values[0] == pytest.approx([memory[name] for memory in expected], abs=1e-9)


@pytest.mark.parametrize("name", cm.MODELS)
def test_each_model_is_recovered_from_its_own_simulation(name):
    truth = {each.name: each.default for each in cm.MODELS[name].parameters if not each.fixed}
    truth |= {"bias": 0.3, "order_bias": -0.4}
    run = cm.simulate_model(name, truth, n_participants=16, terms=["side", "order"])
    named_first = np.arange(16)[:, None, None] % 2
    fit = cm.fit_model(
        name, run.choices, run.rewards, terms=["side", "order"], named_first=named_first, n_starts=2
    )
    for parameter, value in truth.items():
        low, high = fit.intervals[parameter]
        assert abs(fit.parameters[parameter] - value) < high - low < 1.5
    json.dumps(fit.to_dict(), allow_nan=False)


def test_the_general_search_and_the_learners_own_agree():
    run = cm.simulate_sessions(0.3, n_trials=80)
    own = cm.fit_learner(run.choices, run.rewards, bias=True)
    general = cm.fit_model("policy_compression", run.choices, run.rewards, terms=["side"])
    assert general.log_likelihood == pytest.approx(own.log_likelihood, abs=1e-3)
    assert general.intervals["beta"] == pytest.approx(own.beta_ci, rel=0.02)


def test_a_large_data_set_reaches_the_same_peak_from_a_sample():
    run = cm.simulate_model("forgetting", {"beta": 0.3}, n_participants=60)
    fit = cm.fit_model("forgetting", run.choices, run.rewards, n_starts=2)
    at_truth = cm.fit_model(
        "forgetting", run.choices, run.rewards, fixed={"learning_rate": 0.1, "forgetting": 0.2}
    )
    assert 0 <= fit.log_likelihood - at_truth.log_likelihood < 5
    assert fit.intervals["beta"][0] < 0.3 < fit.intervals["beta"][1]


class PearceHall(cm.Model):
    """A user's model whose memory is not linear."""

    name = "surprise"
    parameters = (cm.Temperature(), cm.Parameter("attention_rate", 0, 1, 0.3))

    def start(self, p):
        return {"value_1": 0.0, "value_2": 0.0, "attention": 1.0}

    def update(self, p, memory, first, reward):
        error = reward - np.where(first, memory["value_1"], memory["value_2"])
        step = 0.5 * memory["attention"] * error
        change = p["attention_rate"] * (np.abs(error) - memory["attention"])
        return {
            "value_1": memory["value_1"] + first * step,
            "value_2": memory["value_2"] + (1 - first) * step,
            "attention": memory["attention"] + change,
        }

    def predictors(self, p, memory):
        return {"beta": memory["value_1"] - memory["value_2"]}


def test_a_users_model_is_simulated_fitted_and_ranked():
    run = cm.simulate_model(PearceHall(), n_participants=8)
    found = cm.compare_learners(run.choices, run.rewards, models=[PearceHall(), "forgetting"])
    assert found.best == "surprise"
    assert found.models[0].parameters["beta"] == pytest.approx(0.2, rel=0.1)
    low, high = found.models[0].fit.intervals["attention_rate"]
    assert 0 < low < 0.3 < high < 1


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"linear": True}, "does not follow update"),
        ({"reach": 2}, "does not follow update"),
        ({"parameters": (cm.Parameter("beta", 0, 50),)}, "always a temperature"),
        ({"parameters": cm.Temperature()}, "a tuple of Parameter"),
        ({"parameters": (cm.Temperature(),)}, "no parameter or memory named 'attention_rate'"),
        ({"update": lambda *_: {"value_1": 0}}, "must return all"),
        ({"predictors": lambda _, p, m: {"beta": np.log(m["value_1"])}}, "not a finite number"),
        ({"predictors": lambda *_: {"bta": 1}}, "no parameter 'bta'"),
    ],
)
def test_a_slip_in_a_users_model_is_refused(change, message):
    with pytest.raises(cm.MatchingError, match=message):
        cm.fit_model(type("Slipped", (PearceHall,), change)(), [0, 1], [1, 0])


@pytest.mark.parametrize("name", cm.MODELS)
def test_the_unit_of_reward_changes_no_fit(name):
    run = cm.simulate_model(name, n_trials=60)
    fits = [cm.fit_model(name, run.choices, run.rewards * u, n_starts=2) for u in (1, 0.003, 100)]
    for fit, unit in zip(fits[1:], (0.003, 100), strict=True):
        assert fit.log_likelihood == pytest.approx(fits[0].log_likelihood, abs=0.01)
        if "beta" in fit.parameters:
            assert fit.parameters["beta"] == pytest.approx(
                unit * fits[0].parameters["beta"], rel=0.03
            )


def test_values_by_trial_and_held_out_scores_follow_the_fit():
    choices, rewards, forced = untidy_sessions("forgetting")
    fit = cm.fit_model("forgetting", choices, rewards, forced=forced)
    assert fit.score(choices, rewards, forced=forced) == pytest.approx(fit.log_likelihood)
    labels = np.tile(["a", "b"], 150)
    table = fit.by_trial(choices.T.ravel(), rewards.T.ravel(), sessions=labels)
    p_first, errors = (table[name].reshape(150, 2).T for name in ("p_first", "prediction_error"))
    assert (np.isnan(p_first) == (choices == cm.MISSED)).all()
    p_chosen = np.where(choices == 0, p_first, 1 - p_first)[~forced]
    assert np.nansum(np.log(p_chosen)) == pytest.approx(fit.log_likelihood)
    assert errors[:, 0] == pytest.approx(
        np.where(choices[:, 0] >= 0, rewards[:, 0], np.nan), nan_ok=True
    )


def test_fixed_and_bounded_parameters_are_obeyed():
    choices, rewards, _ = untidy_sessions("forgetting")
    fixed = cm.fit_model("forgetting", choices, rewards, fixed={"forgetting": 0})
    assert "forgetting" not in fixed.parameters and fixed.n_parameters == 2
    assert fixed.log_likelihood == pytest.approx(
        cm.fit_learner(choices, rewards).log_likelihood, abs=1e-3
    )
    bounded = cm.fit_model("forgetting", choices, rewards, bounds={"beta": (5, 9)})
    assert bounded.parameters["beta"] == pytest.approx(5) and "beta" in bounded.at_bound
    ranked = cm.compare_learners(choices, rewards, models=["lags"], fixed={"learning_rate": 0.5})
    assert ranked.learner.learning_rate == 0.5


@pytest.mark.parametrize(
    ("model", "options", "message"),
    [
        ("hatori", {}, "no model 'hatori'; use softmax on payoff"),
        ("lags", {"fixed": {"beta": 1}}, "lags has no parameter 'beta'"),
        ("forgetting", {"fixed": {"forgetting": 2}}, "between 0 and 1"),
        ("forgetting", {"bounds": {"beta": (2, 1)}}, "low, then high"),
        ("forgetting", {"terms": ["order"]}, "needs named_first"),
        ("forgetting", {"forced": [1, 1]}, "no free choice"),
        ("forgetting", {"forced": [1, 1, 0]}, "shape"),
        ("forgetting", {"probabilities": [0.5, 2]}, "between 0 and 1"),
    ],
)
def test_what_cannot_be_fitted_is_refused(model, options, message):
    with pytest.raises(cm.MatchingError, match=message):
        cm.fit_model(model, [0, 1], [1, 0], **options)


def test_a_forgetting_learner_is_not_taken_for_a_habit():
    parameters = {"beta": 0.25, "learning_rate": 0.12, "forgetting": 0.45}
    run = cm.simulate_model("forgetting", parameters, [(0.1, 0.35), (0.35, 0.1)], 400)
    found = cm.compare_learners(run.choices, run.rewards, perseveration=True)
    assert (found.best, found.reward_blind) == ("forgetting", False)


def test_hattori_reaches_the_optimum_of_its_authors_code_on_the_mouse(data):
    with np.load(data / "mouse_FOR01.npz") as mouse:
        kept = mouse["session"] == 20
        choices, rewards = mouse["choice"][kept].astype(int) - 1, mouse["reward"][kept] > 0
    fit = cm.fit_model("hattori2019", choices, rewards)
    assert fit.log_likelihood == pytest.approx(-360.177, abs=0.005)
