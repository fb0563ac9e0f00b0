import numpy as np
import pytest

import contingency_matching as cm

RUN = cm.simulate_sessions(0.2, n_trials=60, n_participants=2)
CHOICES, REWARDS = RUN.choices.ravel(), RUN.rewards.ravel()
TRIALS = {
    "participant": np.repeat([1, 2], 300),
    "session": np.tile(np.repeat(range(5), 60), 2),
    "trial": np.tile(range(60), 10),
    "choice": CHOICES + 1,
    "reward": REWARDS,
}


def betas(data, **options):
    return [
        one.comparison.beta
        for one in cm.learn_table(data, model="policy compression", **options).fits
    ]


@pytest.fixture(scope="module")
def plain():
    return betas(TRIALS)


def test_values_restart_for_each_subject_and_session(plain):
    each = [cm.fit_learner(*one).beta for one in zip(RUN.choices, RUN.rewards, strict=True)]
    assert plain == each
    assert betas(TRIALS, pool=True) == pytest.approx(
        [cm.fit_learner(RUN.choices, RUN.rewards).beta]
    )
    carried = cm.fit_learner(CHOICES[:300], REWARDS[:300]).log_likelihood
    assert (
        cm.learn_table(TRIALS, continuous=True).fits[0].comparison.learner.log_likelihood == carried
    )


def test_rows_are_put_in_trial_order(plain):
    backwards = {name: cells[::-1] for name, cells in TRIALS.items()}
    assert betas(backwards)[::-1] == pytest.approx(plain)
    carried = betas(TRIALS, continuous=True)
    assert betas(backwards, continuous=True)[::-1] == pytest.approx(carried)


def test_a_time_stamp_is_not_a_session(plain):
    stamps = [f"2024-03-01 10:{n // 60:02}:{n % 60:02}" for n in range(600)]
    assert betas(TRIALS | {"date": stamps}) == plain


@pytest.mark.parametrize(
    ("columns", "options"),
    [
        ({"reward": np.where(REWARDS, "TRUE", "false")}, {}),
        ({"reward": REWARDS * (CHOICES + 1)}, {"rewarded": [1, 2]}),
        ({"reward": np.where(REWARDS, CHOICES + 1, "none")}, {"rewarded": [1, 2]}),
        ({"reward": np.where(REWARDS, "win", "loss")}, {"rewarded": "Win"}),
        ({"choice": np.where(CHOICES, "Red", "green")}, {"options": ["red", "green"]}),
    ],
)
def test_codings(plain, columns, options):
    assert betas(TRIALS | columns, **options) == pytest.approx(plain)


def test_missed_trials_are_blank_or_have_a_stated_code():
    missed = TRIALS | {"choice": [None, 9, *CHOICES[2:] + 1], "reward": [None, 0, *REWARDS[2:]]}
    assert cm.learn_table(missed, missed=9).fits[0].comparison.learner.n_missed == 2
    with pytest.raises(cm.MatchingError, match=r"holds 1, 2, 9.*--missed"):
        cm.learn_table(missed)


@pytest.mark.parametrize(
    ("columns", "options", "message"),
    [
        ({"reward": REWARDS + 1}, {}, "holds 1, 2, not 0 and 1"),
        ({"reward": 2 * REWARDS - 1}, {}, "holds -1, 1, not 0 and 1"),
        ({"reward": REWARDS * (CHOICES + 1)}, {"rewarded": 1}, "holds 0, 1, 2"),
        ({"reward": [None, *REWARDS[1:]]}, {}, "row 1: a choice has a blank reward"),
        ({"reward": 1 + (CHOICES == REWARDS)}, {"rewarded": [1, 2]}, "side that was not chosen"),
        ({"trial": [None, *TRIALS["trial"][1:]]}, {}, "row 1: the trial number is blank"),
        ({}, {"missed": 1}, "a missed trial has a reward"),
        ({"session": np.zeros(600)}, {}, "row 61 repeats a trial number"),
        ({}, {"initial_value": 5}, "between 0 and 1"),
    ],
)
def test_an_unexpected_coding_is_an_error(columns, options, message):
    with pytest.raises(cm.MatchingError, match=message):
        cm.learn_table(TRIALS | columns, **options)


def test_no_beta_is_quoted_for_reward_blind_choices():
    rng = np.random.default_rng(0)
    sticky = {"choice": np.cumsum(rng.random(1000) < 0.1) % 2, "reward": rng.random(1000) < 0.5}
    sticky["s"] = np.arange(1000) // 25
    assert cm.fit_learner(sticky["choice"], sticky["reward"], sessions=sticky["s"]).beta is not None
    result = cm.learn_table(sticky, session="s")
    (row,) = result.records()
    assert row["reward_blind"] and row["best_model"] == "choice history"
    assert [v for name, v in row.items() if "beta" in name or "temperature" in name] == [None] * 7
    assert "ignores reward" in result.warnings[0] and "no beta" in str(result)


def test_a_sheet_that_was_sorted_by_choice():
    session, trial = np.divmod(np.arange(600), 200)
    data = {"session": session, "trial": trial, "choice": CHOICES, "reward": REWARDS}
    order = np.lexsort((np.random.default_rng(0).random(600), CHOICES))
    wanted, got = (
        cm.learn_table(rows, model="policy compression").fits[0].comparison.learner.log_likelihood
        for rows in (data, {name: cells[order] for name, cells in data.items()})
    )
    assert got == pytest.approx(wanted)
