"""contingency-llm with its siblings: the chamber's schedules, and the fitter's tables."""

import json
from itertools import cycle

import pytest
from click.testing import CliRunner

import contingency_hil as hil
import contingency_llm as cg
import contingency_matching as matching
from contingency_llm import cli as llm_cli
from contingency_matching import cli as matching_cli

RATIOS = [f"Conc(VI {a}s, VI {b}s, COD=1s)" for a, b in ((3, 27), (4, 9), (6, 6), (9, 4), (27, 3))]


@pytest.fixture
def run(tmp_path, monkeypatch):
    """Runs a command in this process, which saves its start-up."""
    monkeypatch.chdir(tmp_path)
    programs = {"contingency-llm": llm_cli.main, "contingency-matching": matching_cli.main}

    def command(words, *more):
        name, *arguments = words.split()
        done = CliRunner().invoke(programs[name], [*arguments, *more], catch_exceptions=False)
        assert done.exit_code == 0, done.output
        return done.stdout

    return command


class Scripted(cg.BaseLLMClient):
    def __init__(self, answers):
        self.answers = iter(answers)

    def reply(self, prompt):
        return next(self.answers)


@pytest.mark.parametrize("dsl", ["Conc(VI 30s, VI 90s, COD=2s)", "Conc(VR 5, RI 12s, COD=2s)"])
def test_a_model_and_the_chamber_get_the_same_reinforcers(tmp_path, chamber_compiler, dsl):
    log = tmp_path / "session.okl"
    summary = hil.run_crf(
        "sim",
        dsl=dsl,
        seed=7,
        reinforcers=40,
        duration=0.05,
        period=1.0,
        okl=log,
        simulated_clock=True,
        max_duration=5000,
    )
    responses = [event for event in hil.read_okl(log).events if event.type == "response"]
    presses = [str((event.fields["operandum"] or 0) + 1) for event in responses]
    paradigm = cg.paradigms.TimedSchedules(dsl=[dsl], seed=7, steps=len(presses), n_participants=1)
    records = cg.run(paradigm, Scripted(presses), out=False).records
    assert [r.data["time_s"] for r in records] == pytest.approx([e.time_s for e in responses])
    assert [record.reinforced for record in records] == summary["reinforced"]
    assert sum(summary["reinforced"]) == 40 and set(presses) == {"1", "2"}


@pytest.mark.slow
def test_timed_schedules_have_their_own_chance_level():
    (learner,) = cg.run_benchmark(["m"], True, 400, mock_betas={"m": 0.1}, dsl=RATIOS)
    assert learner.uses_reward
    assert learner.sensitivity_total > learner.analysis.total.chance.interval[1]
    assert learner.estimated_beta == pytest.approx(0.1, rel=0.15)
    assert learner.lookup_beta is None and learner.analysis.lookup.reason
    (blind,) = cg.run_benchmark([Scripted(cycle("11112222"))], False, 400, dsl=RATIOS, out=False)
    assert blind.uses_reward is False and blind.estimated_beta is None


def test_a_changeover_delay_withholds_reinforcers_from_strict_alternation():
    def n_earned(delay_s):
        paradigm = cg.paradigms.TimedSchedules(dsl=f"Conc(FI 2s, FI 2s, COD={delay_s}s)", steps=50)
        return sum(r.reinforced for r in cg.run(paradigm, Scripted(cycle("12")), out=False).records)

    assert (n_earned(2), n_earned(0)) == (0, 4 * 49)


@pytest.mark.slow
def test_three_buttons_are_fitted_by_pairs(run):
    orders = ((4, 8, 16), (8, 16, 4), (16, 4, 8))
    dsl = [f"--dsl=Conc(VI {a}s, VI {b}s, VI {c}s, COD=0s)" for a, b, c in orders]
    line = "contingency-llm run --mock --model m --steps 300 --json --out out"
    (result,) = json.loads(run(line, *dsl))["results"]
    assert [pair["buttons"] for pair in result["pairs"]] == [["1", "2"], ["1", "3"], ["2", "3"]]
    assert [p["estimated_beta"] for p in result["pairs"]] == pytest.approx([0.2] * 3, rel=0.2)
    assert result["sensitivity_total"] is None and result["n_missed"] == 0
    for pair in result["pairs"]:
        estimate = result["estimates"]["estimated_beta_{}_{}".format(*pair["buttons"])]
        assert estimate["estimate"] == pair["estimated_beta"]
    run("contingency-llm report out --no-files")


def test_one_timed_condition_gives_counts_and_no_line(run):
    shown = run("contingency-llm run --mock --json --dsl", "Conc(VI 30s, VI 90s, COD=2s)")
    assert json.loads(shown)["results"][0]["sensitivity_total"] is None


@pytest.mark.parametrize(
    ("dsl", "cause"),
    [(["VI 30s"], "Conc"), (["Conc(VI 3s, FT 5s)"], "FT"), (["Conc(VI 3s,"], "column")],
)
def test_schedules_that_a_model_cannot_run_are_refused(dsl, cause):
    with pytest.raises(cg.LlmError, match=cause):
        cg.paradigms.TimedSchedules(dsl=dsl)


def test_the_fitter_reads_exported_tables_as_they_are(run, tmp_path):
    run("contingency-llm run --mock --out out --participants 2")
    run("contingency-llm export out")
    fits = json.loads(run("contingency-matching fit out/counts.csv --json"))["fits"]
    learned = json.loads(
        run("contingency-matching learn out/trials.csv --choice choice --reward reward --json")
    )
    sessions = cg.summarize(cg.load_results(tmp_path / "out" / "subject-2")).sessions
    group = {"model": "subject-2", "participant": "2"}
    line = next(fit for fit in fits if (fit["group"], fit["measure"]) == (group, "total"))
    expected = matching.fit_matching(*(counts[1] for counts in sessions.counts()))
    assert line["sensitivity"] == pytest.approx(expected.sensitivity)
    learner = next(fit for fit in learned["fits"] if fit["group"] == group)
    assert learner["beta"] == pytest.approx(
        matching.fit_learner(sessions.choices[1], sessions.rewards[1]).beta
    )


def test_a_third_buttons_presses_are_no_pairs_misses():
    dsl = [f"Conc(VI {a}s, VI 8s, VI {c}s, COD=0s)" for a, c in ((4, 16), (16, 4))]
    paradigm = cg.paradigms.TimedSchedules(dsl=dsl, steps=30)
    result = cg.summarize(cg.run(paradigm, Scripted(cycle("3")), out=False))
    assert [pair.n_missed for pair in result.pairs.values()] == [0, 0, 0]
    assert "on button 3" in result.pairs["1", "3"].exclusive_preference
