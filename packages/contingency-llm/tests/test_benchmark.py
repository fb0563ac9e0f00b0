import json
import re
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from scipy import special, stats

import contingency_llm as cg
import contingency_matching as matching
from contingency_llm.paradigms.concurrent.sessions import sessions_of


class Scripted(cg.BaseLLMClient):
    def __init__(self, answer):
        self.answer, self.prompts = answer, []

    def reply(self, prompt):
        self.prompts.append(prompt)
        return self.answer(prompt)


def test_the_example_of_contingency_bench_recovers_its_beta():
    (r,) = cg.run_benchmark(
        ["mock-subject"],
        use_mock=True,
        steps_per_condition=200,
        mock_betas={"mock-subject": 0.2},
        seed=0,
    )
    assert r.estimated_beta == pytest.approx(0.2, abs=0.02)
    assert r.sensitivity_unreinforced < r.sensitivity_total < 1
    assert r.bias == pytest.approx(r.log10_bias * np.log(10))
    responses, reinforcers = (counts.sum(axis=0) for counts in r.sessions.counts())
    x, y = (np.log(c[:, 0] / c[:, 1]) for c in (reinforcers, responses - reinforcers))
    assert (r.sensitivity_unreinforced, r.bias) == pytest.approx(np.polyfit(x, y, 1))
    assert not Path("runs").exists()


def test_the_runner_and_the_bulk_simulation_have_one_distribution():
    conditions = [(0.1, 0.9), (0.6, 0.3)]
    paradigm = cg.paradigms.ConcurrentVI(conditions=conditions, steps=40, n_participants=400)
    ours = sessions_of(cg.run(paradigm, cg.MockLLMClient(beta=0.2))).counts()
    bulk = matching.simulate_sessions(0.2, conditions, 40, 4000, seed=1)
    for mine, theirs in zip(ours, (bulk.responses, bulk.reinforcers), strict=True):
        for condition, button in np.ndindex(2, 2):
            assert (
                stats.ks_2samp(mine[:, condition, button], theirs[:, condition, button]).pvalue
                > 0.01
            )


def test_a_set_up_reinforcer_waits_and_missed_trials_bait():
    session = cg.ConcurrentVISession((0.2, 0.0), seed=3)
    paid = []
    for _ in range(4000):
        session.step(None), session.step(2)
        paid.append(session.step(1))
    assert np.mean(paid) == pytest.approx(1 - 0.8**3, abs=0.025)
    with pytest.raises(cg.LlmError, match="1 and 2"):
        session.step(0)


def test_run_condition_counts_each_button():
    assert cg.run_condition(Scripted(lambda _: "2"), (0.5, 1), 30) == ((0, 30), (0, 30))
    assert cg.equate_training_steps([(0.1, 0.9), (0.5, 0.5)], 70) == 70


def test_the_prompt_has_the_totals_and_the_order_of_mention_alternates():
    client = Scripted(lambda _: "2")
    cg.run_benchmark(
        [client], steps_per_condition=3, conditions=[(0.5, 1), (1, 0.5)], n_participants=2
    )
    assert (
        "Trial 3. So far:\nButton 1: presses 0, points 0\nButton 2: presses 2, points 2"
        in client.prompts[2]
    )
    assert ["2 or 1" in prompt for prompt in client.prompts] == [False] * 6 + [True] * 6


@pytest.mark.parametrize(("context", "shown"), [("full", [1, 2, 3, 4]), ("window:2", [3, 4])])
def test_context_policies(context, shown):
    client = Scripted(lambda _: "1")
    cg.run_benchmark([client], steps_per_condition=5, context=context)
    assert [n for n in range(9) if f"Trial {n}: pressed 1" in client.prompts[4]] == shown
    assert "pressed" not in client.prompts[5]


def test_own_template_labels_and_japanese():
    client = Scripted(lambda _: "Left")
    template = "{{t}} {trial}: {first} {first_responses}, {second} {second_responses}"
    cg.run_benchmark([client], steps_per_condition=2, template=template, labels=["left", "{right}"])
    assert client.prompts[1] == "{t} 2: left 1, {right} 0"
    client = Scripted(lambda _: "１")
    (result,) = cg.run_benchmark([client], steps_per_condition=2, language="ja")
    assert "ボタン1：反応1回" in client.prompts[1]
    assert result.n_missed == 0


def test_a_miss_is_counted_keeps_its_text_and_advances_the_trial():
    client = Scripted(lambda prompt: "1 or 2" if "Trial 2." in prompt else "1")
    (result,) = cg.run_benchmark([client], steps_per_condition=4, n_participants=2)
    missed = [record for record in result.results.records if record.miss]
    assert (result.n_trials, result.n_missed) == (40, 10)
    assert {(r.trial, r.text, r.response, r.reinforced) for r in missed} == {
        (1, "1 or 2", None, False)
    }
    assert "Trial 3. So far:\nButton 1: presses 1," in client.prompts[2]


@pytest.mark.parametrize(
    "answer", [lambda _: "1", lambda prompt: prompt.partition("button: ")[2][0]]
)
def test_exclusive_preference_has_no_slope(answer):
    (result,) = cg.run_benchmark([Scripted(answer)], steps_per_condition=30)
    assert "Exclusive preference" in repr(result)
    assert result.sensitivity_total is result.estimated_beta is result.lookup_beta is None


def test_a_subject_that_ignores_reward_gets_neither_beta():
    generator = np.random.default_rng(0)
    (result,) = cg.run_benchmark(
        [Scripted(lambda _: "12"[int(generator.random() < 0.3)])], out=False
    )
    assert result.estimated_beta is result.lookup_beta is None
    assert (result.uses_reward, result.rule) == (False, "fixed bias")


def totals_of(prompt):
    """{label: (presses, points)}, in the order of mention."""
    found = re.findall(r"Button (\w+): presses (\d+), points (\d+)", prompt)
    return {label: (int(presses), int(points)) for label, presses, points in found}


def test_a_maximiser_that_reads_the_totals_is_no_learner():
    def better(prompt):
        totals = totals_of(prompt)
        return max(totals, key=lambda label: (totals[label][1] + 0.5) / (totals[label][0] + 1))

    (result,) = cg.run_benchmark([Scripted(better)], out=False)
    assert (result.uses_reward, result.rule) == (True, "greedy on payoff")
    assert result.richer_share > 0.85 and result.estimated_beta is result.lookup_beta is None
    assert "learning_rate" not in repr(result) and "chance" not in repr(result)


class ScoredSoftmax(cg.Subject):
    def __init__(self, mass=1.0):
        self.mass = mass

    def respond(self, queries):
        return [self.score(totals_of(query.prompt)) for query in queries]

    def score(self, totals):
        logits = np.array([(r + 0.5) / (n + 1) / 0.3 for n, r in totals.values()]) + np.array(
            [0.7, 0]
        )
        return cg.Scores((special.log_softmax(logits) + np.log(self.mass)).tolist())


@pytest.mark.parametrize("mass", [0.9, 0.02])
def test_a_scored_subject_is_fitted_on_its_probabilities(mass):
    (result,) = cg.run_benchmark([ScoredSoftmax(mass)], steps_per_condition=20, out=False)
    assert result.rule == "softmax on payoff"
    assert (result.estimated_beta, result.order_bias) == pytest.approx((0.3, 0.7), abs=0.002)
    assert result.lead[0].startswith("Not answering the question") == (mass < 0.5)


@pytest.mark.parametrize("context", ["totals", "window:8"])
def test_any_rule_is_a_subject_and_is_found_again(cli, context):
    model = "simulated:rule=forgetting,beta=0.15,learning_rate=0.2,forgetting=0.3,bias=0.5"
    arguments = f"run --model {model} --context {context} --label red --label blue --json"
    (result,) = json.loads(cli(arguments).stdout)["results"]
    assert (result["uses_reward"], result["rule"]) == (True, "forgetting")
    assert result["estimated_beta_ci"][0] < 0.15 < result["estimated_beta_ci"][1]
    assert result["analysis"]["description"]["parameters"]["bias"] == pytest.approx(0.5, abs=0.2)


def test_the_simulated_subjects_output_has_no_warning_and_fits_a_screen(cli):
    done = cli("run --mock")
    assert not done.stderr
    first = done.stdout.partition("\n\nsubject-2")[0].splitlines()
    assert first[1].startswith("Uses reward: Yes")
    assert sum(len(line) // 80 + 1 for line in first) <= 24


def test_exclusive_preference_names_the_label():
    (result,) = cg.run_benchmark(
        [Scripted(lambda _: "2")], steps_per_condition=5, labels=["2", "1"]
    )
    assert "100.0% of responses were on button 2" in repr(result)


def test_batch_size_and_added_participants_change_no_draw():
    def choices(n_participants, **options):
        (result,) = cg.run_benchmark(["m"], True, 20, n_participants=n_participants, **options)
        return result.sessions.choices

    assert (choices(2, concurrency=3) == choices(3)[:2]).all()
    assert (choices(2, seed=1) != choices(2)).any()


def test_json_has_the_fixed_keys_and_differences(cli):
    document = json.loads(cli("run --mock --model a --model b --steps 60 --json").stdout)
    fixed = {"model", "sensitivity_unreinforced", "sensitivity_total", "bias", "r_squared"}
    fixed |= {"estimated_beta", "log10_bias", "lookup_beta", "n_trials", "n_missed"}
    a, b = document["results"]
    fixed |= {"uses_reward", "uses_reward_p", "richer_share", "rule", "estimated_beta_ci"}
    assert fixed | {"order_bias"} <= a.keys() and a["n_trials"] == 1200 and "warnings" in document
    beta = document["comparisons"][0]["estimated_beta"]
    assert beta["difference"] == pytest.approx(a["estimated_beta"] - b["estimated_beta"])
    assert beta["ci"][0] < 0.2 - 0.5 < beta["ci"][1] < 0


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        ("--mock --condition 0.1 1.2 --condition 0.5 0.5", "0 (to|and) 1"),
        ("--mock --condition nan 1 --condition 0.5 0.5", "0 (to|and) 1"),
        ("--mock --condition 0.1 0.9", "two"),
        ("--mock --steps 0", "steps"),
        ("--mock --steps 1000000", "trials"),
        ("--mock --participants 0", "participants"),
        ("--mock --seed -1", "seed"),
        ("--mock --mock-beta 0", "beta"),
        ("--mock --context window", "window:K"),
        ("--mock --label a --label A", "different labels"),
        ("--mock --model a --model a", "only once"),
        ("--model gpt-4", "unknown model"),
        ("--model claude-haiku-4-5", "ANTHROPIC_API_KEY"),
        ("--model openai:gpt-4.1", "OPENAI_API_KEY"),
        ("--model exemplar", "no features"),
        ("", "--mock"),
    ],
)
def test_bad_input_gets_one_message_and_leaves_nothing(cli, arguments, cause):
    result = cli(f"run {arguments}", exit_code=2)
    assert len(result.stderr.splitlines()) == 1 and not result.stdout
    assert re.search(cause, result.stderr)
    assert not list(Path().iterdir())


@pytest.mark.parametrize("template", ["{trial.__class__}", "{", "{0}", "{trials}", "{history}"])
def test_a_bad_template_is_refused(template):
    with pytest.raises(cg.LlmError, match="template"):
        cg.paradigms.ConcurrentVI(template=template)


def test_a_missing_extra_names_paths_for_all_siblings(cli, monkeypatch):
    monkeypatch.setitem(sys.modules, "torch", None)
    message = cli("run --model hf:gpt2", exit_code=2).stderr
    assert './packages/contingency-matching "./packages/contingency-llm[local]"' in message


def test_help_loads_no_heavy_library():
    code = "import sys, contingency_llm.cli; print({'numpy', 'anthropic'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


def test_one_condition_gives_a_rule_and_no_line():
    paradigm = cg.paradigms.ConcurrentVI(conditions=[(0.2, 0.6)], steps=200)
    result = cg.summarize(cg.run(paradigm, cg.MockLLMClient(beta=0.2)))
    assert (result.sensitivity_total, result.uses_reward) == (None, None)
    assert result.estimated_beta_ci[0] < 0.2 < result.estimated_beta_ci[1]
