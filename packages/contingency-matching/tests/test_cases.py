"""The collected tables on which an earlier release was wrong."""

import json
import re
import shlex
from pathlib import Path

import pytest

CASES = Path(__file__).resolve().parents[4] / "shared" / "cases" / "tables"


SUGGESTED = {
    "subject_unrecognised": "--subject Box",
    "last_counts_rows": "--ignore component",
    "bird_number_headings": "--subject heading",
    "session_and_trial_unrecognised": "--session ses_idx",
    "R_means_responses": "--behavior RL RR --reinforcers FL FR",
    "magnitude_ignored": "--term magnitude magnitude_left magnitude_right",
}


def numbered_cases():
    if not CASES.is_dir():
        return [pytest.param(None, marks=pytest.mark.skip(reason=f"{CASES} is absent"))]
    cases = json.loads((CASES / "cases.json").read_text(encoding="utf-8"))
    wanted = re.compile(r'"(\w*sensitivity|logL)": ')
    return [
        pytest.param(case, id=case["id"])
        for case in cases
        if wanted.search(json.dumps(case["right"])) and case["id"] != "correction_on_rates"
    ]


@pytest.mark.parametrize("case", numbered_cases())
def test_the_collected_cases(run, monkeypatch, case):
    monkeypatch.chdir(CASES)
    command = shlex.split(case["command"])[1:]
    if flags := SUGGESTED.get(case["id"]):
        assert flags in run(*command, status=2).stderr
        command += flags.split()
    command += ["--model", "forgetting"] * (command[0] == "learn")
    fits, wanted = json.loads(run(*command, "--json").stdout)["fits"], case["right"]
    if "logL" in wanted:
        assert fits[0]["log_likelihood"] == pytest.approx(wanted["logL"], abs=0.006)
        return
    got = [fit["sensitivity"] for fit in fits if fit["measure"] == "total"]
    got += [term["sensitivity"] for term in fits[0]["terms"].values()]
    got += [fit["sensitivity"] for fit in fits if fit["measure"] in wanted]
    listed = re.findall(r'sensitivity": ([\d.]+)', json.dumps(wanted))
    assert got == pytest.approx(list(map(float, listed)), abs=6e-4)


@pytest.fixture
def case(run, monkeypatch):
    """Runs a case whose answer is no plain list of slopes, and gives its output and that answer."""
    if not CASES.is_dir():
        pytest.skip(f"{CASES} is absent")
    monkeypatch.chdir(CASES)

    def attempt(name, *flags, status=0):
        cases = json.loads((CASES / "cases.json").read_text(encoding="utf-8"))
        (own,) = (one for one in cases if one["id"] == name)
        done = run(*shlex.split(own["command"])[1:], *flags, "--json", status=status)
        return done.stderr if status else json.loads(done.stdout), own["right"]

    return attempt


def test_hopper_durations_are_no_time_spent(case):
    assert [fit["measure"] for fit in case("hopper_duration_as_time")[0]["fits"]] == ["total"]


def test_rates_take_no_correction(case):
    assert "holds rates, not counts" in case("correction_on_rates", status=2)[0]


def test_a_slope_from_two_points_stays_out_of_the_mean(case):
    (mean,) = case("two_point_bird_in_mean")[0]["means"]
    assert (mean["n"], mean["sensitivity"]) == (3, pytest.approx(0.80, abs=0.01))


def test_names_in_windows_1252(case):
    result, names = case("cp1252_names")
    assert [fit["group"]["rat"] for fit in result["fits"]] == names


def test_birds_that_differ_in_letter_case(case):
    result, slopes = case("ids_differ_in_case")
    got = {fit["group"]["bird"]: fit["sensitivity"] for fit in result["fits"]}
    assert got == pytest.approx(slopes, abs=6e-4)


def test_rewards_that_are_amounts(case):
    assert "--amounts" in case("reward_amounts", status=2)[0]
    result, _ = case("reward_amounts", "--amounts", "--model", "forgetting")
    assert "amounts from 0 to 2" in str(result["notes"])
    assert not result["fits"][0]["reward_blind"]


def test_a_blind_subjects_slope_is_within_chance(case):
    assert case("reward_blind_matches")[0]["fits"][0]["verdict"] == "within chance"


def test_a_learner_that_forgets(case):
    result, right = case("forgetting_learner")
    best, wanted = result["fits"][0]["models"][0], right["forgetting_Q_fit"]
    got = [best["parameters"][name] for name in ("learning_rate", "forgetting")]
    assert best["name"] == "forgetting"
    assert got == pytest.approx([wanted["rate"], wanted["forget"]], abs=1e-3)
    assert 1 / best["parameters"]["beta"] == pytest.approx(wanted["inverse_temperature"], abs=0.01)


def test_a_real_medpc_file_lists_its_codes(case):
    message, right = case("real_medpc", status=2)
    codes = {".12": "resp_left", ".13": "resp_right", ".54": "reinf_left", ".64": "reinf_right"}
    assert all(f"{code} ({right[name]})" in message for code, name in codes.items())
