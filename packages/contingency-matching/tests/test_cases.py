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
