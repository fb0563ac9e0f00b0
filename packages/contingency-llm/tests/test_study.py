"""Studies: the file, the cells' folders, the shared limits, and the factors' effects."""

import csv
import json
import random
import shutil
import subprocess
import sys
import threading
from pathlib import Path

import numpy as np
import pytest

import contingency_llm as cg
from contingency_llm.analysis.factors import factor_effects

FILE = """
models = ["simulated:beta=0.1", "simulated:beta=0.6"]
steps = 30
participants = 2
[factors]
context = ["totals", "window:2"]
"""
PAID = """
models = ["claude-haiku-4-5"]
steps = 3
participants = 2
conditions = [[0.2, 0.6], [0.6, 0.2]]
"""
URGENT = '[factors]\ninstructions = {plain = "", urgent = "Every point matters."}\n'


def written(text):
    Path("plan.toml").write_text(text, encoding="utf-8")
    return "plan.toml"


def table(path):
    with Path(path).open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def test_each_cell_is_the_run_that_its_settings_give(cli):
    printed = cli("study --no-report", written(FILE)).stdout
    cli("export runs/plan")
    rows = table("runs/plan/estimates.csv")
    assert list(rows[0])[:6] == ["model", "context", "measure", "estimate", "low", "high"]
    share = {}
    for beta in (0.1, 0.6):
        for context in ("totals", "window:2"):
            paradigm = cg.paradigms.ConcurrentVI(steps=30, n_participants=2, context=context)
            alone = cg.summarize(cg.run(paradigm, cg.MockLLMClient(beta)))
            cell = (f"simulated:beta={beta}", context, "richer_share")
            (row,) = [r for r in rows if (r["model"], r["context"], r["measure"]) == cell]
            expected = alone.estimates["richer_share"]
            assert [float(row[k]) for k in ("estimate", "low", "high")] == [
                expected.estimate,
                *expected.ci,
            ]
            share[beta, context] = alone.sensitivity_total
    (effect,) = [
        row
        for row in table("runs/plan/effects.csv")
        if (row["factor"], row["measure"]) == ("context", "sensitivity_total")
    ]
    mean = np.mean([share[beta, "window:2"] - share[beta, "totals"] for beta in (0.1, 0.6)])
    assert float(effect["estimate"]) == pytest.approx(mean) and f"{mean:.3f}" in printed
    assert {row["context"] for row in table("runs/plan/trials.csv")} == {"totals", "window:2"}
    assert Path("runs/plan/context-window_2/simulated_beta_0.6/run.json").exists()


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("steps = 3", "needs a line such as models"),
        ("models = []", "has 0"),
        ('models = ["claude-haiku-4-5", "gpt"]', "unknown model 'gpt'"),
        ('models = ["claude-haiku-4-5", "claude-haiku-4-5"]', "two cells are the same"),
        (PAID + "sede = 1", "did you mean seed"),
        (PAID.replace(", [0.6, 0.2]", ""), "at least two conditions"),
        (PAID + "seed = 1.5", "whole number"),
        (PAID + "max_cost = 1", "each start"),
        (PAID + 'base_url = "http://127.0.0.1:1"', "each start"),
        (PAID + 'dtype = "float32"', "hf: models"),
        (PAID + 'max_tokens = "many"', "whole number"),
        (PAID + "paradigm = 3", "paradigm is"),
        (PAID + "record = 5", "list of names"),
        (PAID + '[factors]\n"" = {a = {seed = 1}, b = {}}', "needs a name"),
        (PAID + "seed = ", "not valid TOML"),
        (PAID + '[factors]\ncontext = ["totals", "fool"]', "with context fool: unknown context"),
        (PAID + '[factors]\ncontext = ["full", "cumulative"]', "two cells are the same"),
        (PAID + "[factors]\nseed = 4", "one value goes above"),
        (PAID + "[factors]\nseed = []", "no levels"),
        (PAID + "[factors]\nseed = [1, 1]", "twice"),
        (PAID + "[factors]\nsteps = [4, 5]", "set twice"),
        (PAID + '[factors]\ninstructions = ["", "Go"]', "short name"),
        (PAID + '[factors]\nmodel = ["simulated"]', "under `models`"),
        (PAID + f"[factors]\nseed = {list(range(501))}", "1 to 500 cells"),
        (
            'models = ["claude-haiku-4-5", "simulated"]\n[factors]\nmax_tokens = [50, 90]',
            "simulated is not",
        ),
        ('models = ["claude-haiku-4-5", "exemplar"]', "exemplar cannot read"),
    ],
)
def test_a_bad_file_is_refused_before_anything_is_spent(cli, server, text, message):
    assert message in cli("study", written(text), exit_code=2).stderr
    assert not server.bodies and not Path("runs").exists()


def test_a_dry_run_counts_the_calls_that_are_then_made(cli, server):
    plan = json.loads(cli("study --dry-run --json", written(PAID + URGENT)).stdout)
    assert not server.bodies and not Path("runs").exists()
    assert "Every point matters." in plan["plans"][1]["first_prompt"]
    cli("study plan.toml --no-report")
    trials = [body for body in server.bodies if body["max_tokens"] > 1]
    assert plan["usage"]["calls"] == len(trials) == 24
    assert "24 trials" in (again := cli("study plan.toml --dry-run").stdout)
    assert again.splitlines()[-4].split()[-4:-2] == ["12", "12"]


def n_stored():
    return [len(path.read_bytes().splitlines()) for path in Path("runs").rglob("trials.jsonl")]


def test_one_budget_is_shared_and_the_study_resumes(cli, server):
    cli("study --no-report --max-calls 16", written(PAID + URGENT), exit_code=1)
    assert len(server.bodies) == 16 and min(n_stored()) >= 6
    assert "instructions: urgent minus plain" in cli("resume runs/plan").stdout
    assert n_stored() == [12, 12]


def test_an_extended_study_buys_only_what_is_new(cli, server):
    def n_bought(text, exit_code=0):
        before = sum(n_stored())
        result = cli("study --no-report", written(text), exit_code=exit_code)
        return sum(n_stored()) - before, result.stderr

    assert n_bought(PAID)[0] == 12
    assert n_bought(PAID + URGENT)[0] == 12  # The first run is the level "plain".
    renamed = PAID + URGENT.replace("urgent", "pressed")
    n_calls = len(server.bodies)
    assert n_bought(renamed)[0] == 0 and len(server.bodies) == n_calls
    assert n_bought(renamed.replace("participants = 2", "participants = 4"))[0] == 24
    cli("export runs/plan")
    assert {row["instructions"] for row in table("runs/plan/counts.csv")} == {"plain", "pressed"}
    n_new, said = n_bought(PAID.replace("steps = 3", "steps = 4"), exit_code=2)
    assert n_new == 0 and "steps was 3, now 4" in said
    assert "no longer a cell" in n_bought(PAID)[1] and len(n_stored()) == 2


def test_cells_overlap_and_your_own_client_is_reused_only_on_request():
    class Waits(cg.BaseLLMClient):
        concurrency = 2

        def reply(self, prompt):
            both_cells.wait()
            return "1"

    both_cells = threading.Barrier(2, timeout=20)
    settings = {"steps": 5, "participants": 1, "conditions": [(0.2, 0.4), (0.4, 0.2)]}
    study = cg.Study([Waits()], {"language": ["en", "ja"]}, **settings)
    assert [each.results.stopped for each in study.run()] == [None, None]
    with pytest.raises(cg.LlmError, match="code may have changed"):
        study.run()
    assert study.run(out="runs/study")[0].results.n_resumed == 10


def test_a_list_of_cells_in_format_1_is_read(cli):
    cli("run --mock --mock-beta 1 --steps 2 --out s/a")
    index = """{"format": "contingency-llm-study", "format_version": 1,
        "cells": [{"folder": "a/subject-1", "levels": {"mood": "calm"}}]}"""
    Path("s/study.json").write_text(index, encoding="utf-8")
    assert (
        cg.load_results("s").levels == cg.load_results("s/a/subject-1").levels == {"mood": "calm"}
    )
    Path("s/study.json").write_text(index.replace('"a/', '"../s/a/'), encoding="utf-8")
    assert "outside its folder" in cli("export s", exit_code=2).stderr


def test_a_level_may_set_several_settings_and_paths_start_at_the_file(cli):
    Path("lab").mkdir()
    rows = "text,features,answer\nA,[0],x\nB,[1],y\n"
    Path("lab/things.csv").write_text(rows, encoding="utf-8")
    text = """paradigm = "categories"\nmodels = ["exemplar"]\nstimuli = "things.csv"
    [factors]\ntraining = {usual = {}, long = {blocks = 8, repeats = 2}}"""
    Path("lab/s.toml").write_text(text, encoding="utf-8-sig")
    result = cg.Study.from_file("lab/s.toml").run(out=False)
    assert [len(each.results.stored) for each in result] == [12, 32]
    assert result.estimates[1]["training"] == "long"


RUN = cg.run(cg.paradigms.ConcurrentVI(steps=1, n_participants=1), cg.MockLLMClient())


def cell(model, level, estimate, seed=0):
    results = cg.Results(RUN.manifest, [], levels={"mood": level})
    results.paradigm = results.paradigm | {"seed": seed}
    results.subject, results.finished = model, [0, 1]
    return cg.Summary(results, {"x": estimate})


@pytest.mark.parametrize("seeds", [[0] * 6, [0, 0, 0, 1, 1, 1], range(6)])
@pytest.mark.slow
def test_an_effect_s_interval_covers_although_cells_of_one_seed_share_their_errors(seeds):
    generator, n_covered = np.random.default_rng(1), 0
    for _ in range(300):
        errors = generator.normal(size=(6, 2, 30))
        cells = [
            cell(f"m{m}", level, cg.Estimate.mean_of(m + 2 * i + errors[seed, i]), seed)
            for m, seed in enumerate(seeds)
            for i, level in enumerate(("calm", "tense"))
        ]
        effect = factor_effects(cells)[-1]
        n_covered += effect.difference.ci[0] < 2 < effect.difference.ci[1]
    assert effect.contrast == "mood: tense minus calm" and 0.92 < n_covered / 300 < 0.985


def test_parameters_of_different_rules_are_neither_subtracted_nor_averaged():
    rules = {"a": ("one", "one"), "b": ("two", "two"), "c": ("one", "two")}
    cells = [
        cell(model, level, cg.Estimate(value * n, (0, 99), scale=rule))
        for n, (model, both) in enumerate(rules.items(), 1)
        for level, value, rule in zip(("calm", "tense"), (1, 5), both, strict=True)
    ]
    found = [e for e in factor_effects(cells) if e.factor == "mood"]
    assert [(e.difference.scale, e.difference.estimate, e.n_pairs) for e in found] == [
        ("one", 4, 1),
        ("two", 8, 1),
    ]


def test_the_benchmark_s_beta_carries_its_rule():
    result = cg.Study(["simulated:beta=0.1", "simulated:beta=0.4"]).run(out=False)
    (effect,) = [each for each in result.effects if each.measure == "estimated_beta"]
    assert effect.difference.scale == result[0].estimates["estimated_beta"].scale == result[0].rule
    assert effect.difference.ci[0] < 0.3 < effect.difference.ci[1]


def test_more_seeds_on_the_same_items_narrow_no_interval():
    class Fixed(cg.BaseLLMClient):
        def reply(self, prompt):
            return random.Random(prompt).choice("12")

    def interval(seeds):
        rows = [{"text": f"q{i}", "options": ["1", "2"], "answer": "1"} for i in range(20)]
        factors = {"instructions": ["Go", "Stay"], "seed": seeds}
        study = cg.Study([Fixed()], factors, "rows", stimuli=rows)
        return study.run(out=False).effects[0].difference.ci

    assert interval([1, 2, 3, 4]) == pytest.approx(interval([1]))


def test_a_contrast_without_estimates_keeps_its_rows(cli, server):
    cli("study --no-report --max-calls 3", written(PAID + URGENT), exit_code=1)
    cli("export runs/plan")
    rows = table("runs/plan/effects.csv")
    assert {(row["estimate"], row["reason"]) for row in rows} == {
        ("", "one of the two has no estimate")
    }


def test_lowered_participants_hold_for_resume_and_export(cli, server):
    many = PAID.replace("participants = 2", "participants = 6")
    cli("study --no-report --max-calls 30", written(many), exit_code=1)
    printed = json.loads(cli("study --no-report --json", written(PAID)).stdout)
    n_calls, n_kept = len(server.bodies), n_stored()
    cli("resume runs/plan")
    cli("export runs/plan")
    assert len(server.bodies) == n_calls and n_stored() == n_kept > [12]
    assert len(table("runs/plan/trials.csv")) == 12
    assert float(table("runs/plan/estimates.csv")[0]["estimate"]) == pytest.approx(
        printed["estimates"][0]["estimate"]
    )
    cli("study --no-report", written(many))
    assert n_stored() == [36] == [len(cg.load_results("runs/plan").stored)]


def test_the_largest_cell_gets_the_stored_participants(cli, server):
    cli("study --no-report", written(PAID.replace("participants = 2", "participants = 4")))
    crossed = PAID.replace("participants = 2", "") + "[factors]\nparticipants = [1, 4]"
    plan = json.loads(cli("study --dry-run --json", written(crossed)).stdout)
    assert [cell["n_stored"] for cell in plan["plans"]] == [0, 24]


def test_a_study_that_lacks_a_cell_does_not_pass_as_whole(cli, server):
    cli("study --no-report", written(PAID + URGENT))
    shutil.rmtree("runs/plan/instructions-urgent")
    assert "lacks 1 of its 2 cells" in cli("resume runs/plan", exit_code=2).stderr
    assert "lacks 1 of its 2 cells" in cli("export runs/plan").stderr


def test_the_report_is_written_although_the_output_is_no_longer_read():
    file = written('models = ["simulated"]\nsteps = 10\nparticipants = 2')
    command = [sys.executable, "-m", "contingency_llm", "study", file]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.STDOUT) as process:
        process.stdout.readline()  # Where the trials go. The results come after the pipe is shut.
        process.stdout.close()
    assert Path("runs/plan/report.html").exists()


@pytest.mark.parametrize(
    ("flags", "message"),
    [
        ("--max-tokens 5", "max_tokens is a setting of claude"),
        ("--dtype float16", "dtype is a setting of hf:"),
        ("--effort low --model claude-haiku-4-5", "simulated cannot think first"),
        ("--price simulated 1 1", "not among the paid models"),
        ("--model gpt --dtype float16", "unknown model 'gpt'"),
    ],
)
def test_a_command_refuses_a_model_option_that_it_would_drop(cli, flags, message):
    assert message in cli(f"run --model simulated --dry-run {flags}", exit_code=2).output
