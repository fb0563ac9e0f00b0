"""Real files, against values that statsmodels and other fitters gave for them."""

import json

import numpy as np
import pandas as pd
import pytest

import contingency_matching as cm

PIGEONS, DAVISON = "pigeons_matching_by_session.csv", "davison_hunter_1976_table1.csv"
GPT, MOUSE = "cogbench_gpt-4.csv", "mouse_FOR01.npz"
MOUSE_CODES = {"missed": 0, "rewarded": [1, 2]}
PLAIN = {"model": "policy compression"}


def assert_line(fit, wanted):
    fit = fit | {"n_dropped": len(fit["excluded"])}
    for name, value in wanted.items():
        assert fit[name.removesuffix("95")] == pytest.approx(value, abs=2e-6), name


@pytest.mark.parametrize("rows", ["all_sessions", "stable_sessions"])
def test_pigeons(run, data, expected, rows):
    where = ["--where", "dynamic_env=false"] * (rows == "stable_sessions")
    result = json.loads(run("fit", data / PIGEONS, *where, "--json").stdout)
    assert len(result["fits"]) == 12
    for fit in result["fits"]:
        assert_line(fit, expected[PIGEONS][rows][fit["group"]["bird"]][fit["measure"]])
    if where:
        for name, mean in expected[PIGEONS]["stable_sessions_mean_of_six_birds_total"].items():
            assert result["means"][0][f"{name}_ci"] == pytest.approx(mean["ci95"], abs=1e-6)
        assert all(
            1.1 < f["sensitivity_robust_se"] / f["sensitivity_se"] < 3.5 for f in result["fits"]
        )


def test_pigeons_with_half_a_count_added(data, expected):
    options = {"where": "dynamic_env=FALSE", "correction": 0.5, "unreinforced": False}
    wanted = expected[PIGEONS]["stable_sessions_half_added_to_all_four_counts"]
    fits = cm.fit_table(data / PIGEONS, **options).to_dict()["fits"]
    assert len(fits) == 6
    for fit in fits:
        assert_line(fit, wanted[fit["group"]["bird"]])


@pytest.mark.parametrize(
    ("keys", "suffix"), [("12", ""), ("32", ""), ("13", ""), ("12", "_two_key_conditions")]
)
def test_davison_and_hunter(data, expected, keys, suffix):
    behavior, where = [f"resp_key{key}" for key in keys], ["vi_key3=E"] * bool(suffix)
    total, unreinforced, time = cm.fit_table(data / DAVISON, behavior=behavior, where=where).fits
    wanted = expected[DAVISON][f"key{keys[0]}_over_key{keys[1]}{suffix}"]
    assert_line(total.to_dict(), wanted["responses"])
    assert_line(unreinforced.to_dict(), wanted.get("unreinforced", {}))
    assert_line(time.to_dict(), wanted["time"])
    assert total.fit.sensitivity_robust_ci is None


def test_three_keys_need_a_choice_of_two(run, data):
    assert "choose two" in run("fit", data / DAVISON, status=2).stderr


PECKS = {"response": {"left": ".12", "right": ".13"}, "reinforcer": {"left": ".54", "right": ".64"}}


def whole_session(data, bird, session):
    rows = cm.read_table(data / "jape_whole_sessions.csv").rows
    return next(row for row in rows if (row["bird"], row["session"]) == (bird, str(session)))


def assert_counts(counted, row):
    for side in ("left", "right"):
        assert counted.responses[side] == int(row[f"resp_{side}"])
        assert counted.reinforcers[side] == int(row[f"reinf_{side}"])
        assert counted.time_s[side] == pytest.approx(float(row[f"time_{side}"]), abs=0.051)
    assert (counted.subject, counted.changeovers) == (row["bird"], int(row["changeovers"]))


def test_raw_pigeon_files(run, data):
    first, second = cm.count_events(
        [data / "p510_s100_japede", data / "p054_s99_japede"], **PECKS
    ).sessions
    assert_counts(first, whole_session(data, "p054", 99))
    assert_counts(second, whole_session(data, "p510", 100))
    totals = {"response": ["left=C(1)", "right=C(2)"], "reinforcer": ["left=C(3)", "right=C(4)"]}
    (own,) = cm.count_events(data / "p054_s99_japede", **totals).sessions
    assert (own.responses, own.reinforcers) == (first.responses, first.reinforcers)
    assert ".12 (681), .13 (779)" in run("fit", data / "p054_s99_japede", status=2).stderr


def test_the_pigeons_event_table(data):
    (counted,) = cm.count_events(
        data / "jape_events_p004s04.csv",
        response={"left": "response_left_key", "right": "response_right_key"},
        reinforcer={"left": "feeder_on_left", "right": "feeder_on_right"},
    ).sessions
    assert_counts(counted, whole_session(data, "p004", 4))
    assert counted.start == "2017-06-30T12:33:11"


@pytest.fixture
def more(data):
    return json.loads((data / "expected-more.json").read_text(encoding="utf-8"))


def assert_rounded(fit, wanted):
    ours = [fit.n, fit.sensitivity, *fit.sensitivity_ci, fit.log10_bias]
    theirs = [wanted["n"], wanted["sensitivity"], *wanted["ci"], wanted["log10_b"]]
    assert ours == pytest.approx(theirs, abs=6e-4)


def test_the_pigeons_steady_state_and_discriminability(data, more):
    path = data / "jape_whole_sessions.csv"
    steady = cm.fit_table(path, condition="program", last=5, unreinforced=False).fits
    assert len(steady) == 12
    for one in steady[::2]:
        assert_rounded(one.fit, more["jape_steady_state"][one.group["bird"]])
    fits = cm.fit_table(path, discriminability=True, unreinforced=False).fits
    for total, time in zip(fits[::2], fits[1::2], strict=True):
        wanted = more["jape_per_session"][total.group["bird"]]
        assert_rounded(total.fit, wanted["responses"])
        assert_rounded(time.fit, wanted["time"])
        ours = total.discriminability.p_confusion, total.discriminability.log10_bias
        assert ours == pytest.approx(tuple(wanted["discriminability"].values()), abs=6e-4)


def test_the_nwb_file_needs_no_option(data, more):
    pytest.importorskip("h5py")
    models = ["hattori2019", "lags"]
    (mouse,) = cm.learn_table(data / "689514_2024-02-01_18-06-43.nwb", model=models).fits
    wanted = more["allen"]["689514"]
    assert mouse.group == {"subject": "689514"}
    assert mouse.comparison.learner.log_likelihood == pytest.approx(
        wanted["plain_Q"]["logL"], abs=0.01
    )
    assert mouse.fit_of("hattori2019").log_likelihood == pytest.approx(-130.7, abs=0.01)


def test_free_water_is_asked_about_and_not_scored(run, data):
    command = "learn", data / "aind_697929.csv", "--model", "forgetting", "--json"
    free = "--free-reward auto_waterL --free-reward auto_waterR"
    assert free in run(*command, status=2).stderr
    # With the water hidden, the baits and pay-offs that it follows seem to rule the choices.
    hidden = free.replace("free-reward", "ignore").split()
    hidden += run(*command, *hidden, status=2).stderr.rpartition(" or ")[2].split()
    outputs = run(*command, *free.split(), status=1), run(*command, *hidden, status=1)
    with_free, without = (json.loads(output.stdout)["fits"][0]["n_trials"] for output in outputs)
    assert without - with_free == 172


def test_gpt_4_has_no_line(run, data):
    options = "--choice", "choice", "--reward", "reward", "--sum-by", "task", "--by", "run"
    fits = json.loads(run("fit", data / GPT, *options, "--json", status=1).stdout)["fits"]
    assert [(f["n"], len(f["excluded"]), f["sensitivity"]) for f in fits] == [(0, 4, None)] * 20
    assert fits[0]["reason"] == "no line: 4 of 4 points have a zero, blank or negative term"


def test_gpt_4_learners(data, expected):
    fits = cm.learn_table(data / GPT, by="run", initial_value=0.5, **PLAIN).to_dict()["fits"]
    assert len(fits) == 10
    for fit in fits:
        wanted = expected[GPT]["runs"][fit["group"]["run"]]["q_learning"]
        assert -fit["log_likelihood"] == pytest.approx(wanted["neg_log_lik"], abs=1e-4)
        if wanted.get("at_bound"):
            assert fit["beta"] is None and fit["learning_rate_at_bound"]
        elif not fit["reward_blind"]:
            assert fit["beta"] == pytest.approx(wanted["temperature"], rel=1e-3)


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("all_sessions", {}),
        ("all_sessions_with_bias", {"bias": True}),
        ("session_20", {"where": "session=20"}),
        ("session_20_q0_half", {"where": "session=20", "initial_value": 0.5}),
    ],
)
def test_mouse_learners(data, expected, name, options):
    (fit,) = cm.learn_table(data / MOUSE, **MOUSE_CODES, **PLAIN, **options).to_dict()["fits"]
    wanted = dict(expected[MOUSE][f"q_learning_{name}"])
    assert -fit["log_likelihood"] == pytest.approx(wanted.pop("neg_log_lik"), abs=1e-4)
    fit["temperature"] = fit["beta"]
    assert {name: fit[name] for name in wanted} == pytest.approx(wanted, rel=1e-3)


@pytest.mark.slow
def test_the_optimum_is_found_in_every_mouse_session(data):
    with np.load(data / MOUSE) as mouse:
        choices, rewards = mouse["choice"].astype(int) - 1, mouse["reward"] > 0
        sessions = mouse["session"]
    for session in np.unique(sessions):
        kept = (sessions == session) & (choices >= 0)
        rates, weights = np.geomspace(1 / kept.sum(), 1, 100), np.geomspace(0.1, 60, 120)[:, None]
        values, grid = np.zeros((2, len(rates))), 0
        for choice, reward in zip(choices[kept], rewards[kept], strict=True):
            grid -= np.log1p(np.exp(weights * (values[1 - choice] - values[choice])))
            values[choice] += rates * (reward - values[choice])
        assert (
            -1e-4 < cm.fit_learner(choices[kept], rewards[kept]).log_likelihood - grid.max() < 0.1
        )


def test_real_sessions_and_tasks_under_unknown_names(data):
    mouse = pd.DataFrame(dict(np.load(data / MOUSE))).rename(columns={"session": "Tag"})
    with pytest.raises(cm.MatchingError, match="--session Tag"):
        cm.learn_table(mouse, **MOUSE_CODES, **PLAIN)
    # Its sessions do differ, but that makes no subjects of their files.
    filed = mouse.assign(session=mouse.Tag, mouse="m", Tag=mouse.Tag.map("{}.mat".format))
    assert len(cm.learn_table(filed, **MOUSE_CODES, **PLAIN).fits) == 1
    casinos = pd.read_csv(data / GPT).rename(columns={"task": "casino"})
    with pytest.raises(cm.MatchingError, match="Give --session casino"):
        cm.learn_table(casinos, **PLAIN)


def test_programs_with_their_own_lines_are_offered_as_conditions(data):
    path, early = data / "jape_whole_sessions.csv", "session<=30"
    with pytest.raises(cm.MatchingError, match="Give --condition program"):
        cm.fit_table(path, where=early)
    assert cm.fit_table(path, where=early, condition="program").fits[0].fit.n == 5


def test_mouse_blocks(data, expected):
    blocks = {"choice": "choice", "reward": "reward", "condition": ["session", "p1", "p2"]}
    total, unreinforced = cm.fit_table(data / MOUSE, **blocks, **MOUSE_CODES).fits
    for fit in (total, unreinforced):
        assert_line(fit.to_dict(), expected[MOUSE]["matching_one_point_per_block"][fit.measure])


def test_the_mouses_reward_sides_are_not_read_as_amounts(run, data):
    assert "--rewarded" in run("learn", data / MOUSE, "--missed", 0, status=2).stderr
