"""Paradigms and learners, against the figures that cognarium publishes."""

import json
from pathlib import Path
from statistics import fmean

import numpy as np
import pandas as pd
import pytest
from loopback import fixed_answer

import contingency_llm as cg
from contingency_llm.paradigms import ArtificialGrammar, CategoryLearning, Rows, categories, reber
from contingency_llm.subjects import BayesianLearner, ExemplarLearner


class Echo(cg.BaseLLMClient):
    def reply(self, prompt):
        return "A"


def test_rebers_strings():
    strings = reber.grammatical_strings()
    assert [sum(len(s) == n for s in strings) for n in range(3, 9)] == [2, 3, 4, 7, 11, 16]
    dropped = {"TXXTTVV", "TSXXTTVV", "TXXTTTVV", "TXXTTVPS"}
    assert set(strings) - set(reber.foils_by_string()) == dropped


def test_the_first_participants_study_list():
    (chain,) = ArtificialGrammar().chains(0, cg.Draws(0))
    studied = [seen.trial.stimulus.text[8:].replace(" ", "") for seen in chain.study]
    assert studied[:4] == ["PTTVPS", "PTVPS", "TSSXXTVV", "TSXXVV"]
    strength = reber.ChunkStrength(studied)
    assert (strength("TXS"), strength("TXXVS")) == pytest.approx((4 / 3, 13 / 7))


def test_the_learners_on_the_grammar():
    paradigm = ArtificialGrammar(n_participants=20)
    results = cg.run(paradigm, ExemplarLearner(criterion=1))
    assert results.effects()["grammaticality"].means == pytest.approx((0.9136, 0.9107), abs=5e-4)
    strengths = results.to_frame().groupby("status")["chunk_strength"].mean()
    assert strengths.tolist() == pytest.approx((4.70, 4.68), abs=0.01)
    bayes = cg.run(paradigm, BayesianLearner("average")).effects()["grammaticality"]
    assert bayes.difference == pytest.approx(1, abs=1e-3) and bayes.ceiling


def test_interior_foils_keep_their_ends():
    paradigm = ArtificialGrammar(test="probability", interior_foils=True, n_participants=30)
    rows = cg.run(paradigm, Echo(), out=False, keep_going=True).rows()
    assert all((r["foil"][0], r["foil"][-1]) == (r["item"][0], r["item"][-1]) for r in rows)
    assert 0.4 < fmean(r["options"][0] == r["answer"] for r in rows) < 0.6


@pytest.mark.parametrize(
    ("subject", "errors"),
    [
        (ExemplarLearner(), (0.381, 0.492, 0.438, 0.415, 0.474, 0.529)),
        (BayesianLearner(prior="complexity"), (0.033, 0.055, 0.067, 0.064, 0.064, 0.083)),
    ],
)
def test_the_learners_on_shepards_types(subject, errors):
    frame = cg.run(CategoryLearning(n_participants=10), subject).to_frame()
    found = 1 - frame.groupby("type", sort=False)["answer_probability"].mean()
    assert found.tolist() == pytest.approx(errors, abs=0.01)


def test_each_type_has_its_equivalent_labellings():
    sizes = [len(categories.equivalents(labels)) for labels in categories.LABELS.values()]
    assert sizes == [6, 6, 24, 8, 24, 2]


def test_recordings_reload_without_the_subject():
    paradigm = CategoryLearning(types=[1], blocks=1)
    posteriors = list(
        cg.run(paradigm, BayesianLearner(), record="posterior").recording("posterior")
    )
    assert [np.count_nonzero(each) for each in posteriors] == [256 >> n for n in range(8)]
    cg.run(paradigm, ExemplarLearner(c=3), record="similarity", out="out")
    last = list(cg.load_results("out").recording("similarity"))[-1]
    assert sorted(last) == pytest.approx(np.exp([-3, -2, -2, -2, -1, -1, -1]))


def test_a_bayesian_that_samples_follows_one_hypothesis_per_context():
    rows = cg.run(ArtificialGrammar(n_train=1, n_participants=40), BayesianLearner()).to_frame()
    perfect = rows.groupby("participant")["accuracy"].mean() == 1
    # Drawn trial by trial from so flat a posterior, nobody would get all 16 right.
    assert 0 < perfect.sum() < 20


ROWS = [
    {"text": "sun", "options": "A|B", "answer": "A", "block": "x"},
    {"text": "NA", "options": "A|B", "answer": "B", "block": "x"},
    {"text": "{rain}", "options": "A|B", "answer": "B", "block": "y"},
]


@pytest.mark.parametrize(
    ("settings", "second", "third"),
    [
        ({}, "NA\nIs:", "{rain}\nIs:"),
        ({"context": cg.context.cumulative}, "sun\nIs: A\nNA\nIs:", "{rain}\nIs:"),
        (
            {"personas": ["P"], "instructions": "I", "examples": [{"text": "e", "answer": "B"}]},
            "P\nI\ne\nIs: B\nNA\nIs:",
            "P\nI\ne\nIs: B\n{rain}\nIs:",
        ),
    ],
)
def test_prompt_layout(settings, second, third):
    results = cg.run(Rows(stimuli=ROWS, cue="Is:", ordered=True, **settings), Echo())
    assert results.prompts()[1:] == [second, third]


@pytest.mark.parametrize(("feedback", "label"), [(True, "B"), (False, "A")])
def test_feedback_replaces_the_subjects_own_answer(feedback, label):
    rows = [row | {"block": ""} for row in ROWS]
    paradigm = Rows(stimuli=rows, ordered=True, context=cg.context.window(1), feedback=feedback)
    assert cg.run(paradigm, Echo()).prompts()[2] == f"NA {label}\n{{rain}}"


def test_stimuli_give_the_same_trials_however_they_are_kept():
    frame = pd.DataFrame(ROWS)
    frame.to_csv("a.csv", index=False)
    frame.rename(columns=str.upper).to_csv("b.csv", index=False, sep=";", encoding="utf-16")
    frame.to_json("c.jsonl", orient="records", lines=True)
    frame.to_parquet("d.parquet")
    Path("e.json").write_text(json.dumps(ROWS))
    sources = [frame, frame.to_dict("list"), iter(ROWS), *sorted(Path().iterdir())]
    assert {Rows(stimuli=s).settings()["stimuli"] for s in sources} == {
        Rows(stimuli=ROWS).settings()["stimuli"]
    }


@pytest.mark.parametrize(
    ("paradigm", "subject", "options", "cause"),
    [
        (ArtificialGrammar(), ExemplarLearner(c=2.0), {}, "criterion"),
        (ArtificialGrammar(test="probability"), BayesianLearner(), {}, "no features"),
        (ArtificialGrammar(temperature=0.5), BayesianLearner(), {}, "average"),
        (ArtificialGrammar(temperature=0.5), Echo(), {}, "temperature"),
        (ArtificialGrammar(), Echo(), {"record": ["hidden_states"]}, "record 'hidden_states'"),
        (ArtificialGrammar(), Echo(), {"learning": "weights"}, "only by in_context"),
        (ArtificialGrammar(), cg.MockLLMClient(), {}, "rewards or feedback"),
        (CategoryLearning(response_mode="generate"), ExemplarLearner(), {}, "free generation"),
        (Rows(stimuli=ROWS, template="{image} {text}"), Echo(), {}, "read images"),
        (Rows(stimuli=ROWS, template="{colour}"), Echo(), {}, "colour"),
        (Rows(stimuli=[{"text": "x"}]), Echo(), {}, "two or more options"),
        (Rows(stimuli=[{"text": "x"}], options=["A", "B"], feedback=True), Echo(), {}, "has none"),
    ],
)
def test_a_missing_ability_fails_before_the_run(paradigm, subject, options, cause):
    with pytest.raises(cg.LlmError, match=cause) as raised:
        cg.run(paradigm, subject, **options)
    assert not isinstance(raised.value, cg.RunStopped) and not Path("runs").exists()


def test_identical_participants_are_warned_of_and_get_no_interval():
    with pytest.warns(cg.LlmWarning, match="same prompts"):
        results = cg.run(Rows(stimuli=ROWS, n_participants=3), Echo())
    with pytest.raises(cg.LlmError, match="same prompts"):
        results.contrast("accuracy", against=0.5, ci_by="participant")
    assert results.effects()["above chance"].ci_by == "item"
    cg.run(Rows(stimuli=ROWS), Echo())
    assert cg.load_results(results.folder).effects() == results.effects()
    cg.run(Rows(stimuli=ROWS, n_participants=2, personas=["a", "b"]), Echo())
    with pytest.warns(cg.LlmWarning, match="same prompts"):
        with_personas = cg.run(Rows(stimuli=ROWS, n_participants=3, personas=["a", "b"]), Echo())
    assert [prompt[0] for prompt in with_personas.prompts()[::3]] == ["a", "b", "a"]


class Bandit(cg.Paradigm):
    payoff: float = 0.9
    context = cg.context.cumulative

    def trials(self, participant, draws):
        return [cg.Trial(cg.Stimulus("Pick:"), ("1", "2", "3"))] * 60

    def outcome(self, trial, response, uniform):
        won = response == "3" and uniform < self.payoff
        return cg.Outcome(won, "Won." if won else "Lost.")


def test_an_own_paradigm_with_outcomes_that_depend_on_the_response():
    rows = cg.run(Bandit(n_participants=10), cg.MockLLMClient()).rows()
    assert fmean(row["response"] == "3" for row in rows if row["trial"] > 40) > 0.9
    assert fmean(row["reinforced"] for row in rows if row["response"] == "3") == pytest.approx(
        0.9, abs=0.04
    )


def test_a_paradigm_whose_code_changed_is_not_resumed(server, monkeypatch):
    results = cg.run(Bandit(), cg.load("claude-haiku-4-5"), out="out")
    assert results.prompts()[1] == f"Pick: {fixed_answer('Pick:')}\nLost.\nPick:"
    changed = [cg.Trial(cg.Stimulus("Choose:"), ("1", "2", "3"))] * 60
    monkeypatch.setattr(Bandit, "trials", lambda *_: changed)
    with pytest.raises(cg.LlmError, match="another stimulus"):
        cg.run(Bandit(), cg.load("claude-haiku-4-5"), out=results.folder)
    assert cg.load_results("out").stopped is None


@pytest.mark.parametrize(("edited", "cause"), [("1 2 4", "trial 3"), ("1 2", "fewer trials")])
def test_stimuli_edited_behind_a_paradigm_are_not_resumed(edited, cause):
    class FromFile(cg.Paradigm):
        instructions, ordered = "Sort.", True

        def trials(self, participant, draws):
            return [cg.Trial(cg.Stimulus(w), ("A", "B")) for w in Path("it").read_text().split()]

    Path("it").write_text("1 2 3")
    cg.run(FromFile(), Echo(), out="out")
    Path("it").write_text(edited)
    with pytest.raises(cg.LlmError, match=cause):
        cg.run(FromFile(), Echo(), out="out")


def test_isolated_trials_overlap_on_an_api(server):
    server.delay_s = 0.05
    paradigm = Rows(stimuli=[{"text": f"row {n}"} for n in range(30)], options=["1", "2"])
    cg.run(paradigm, cg.load("claude-haiku-4-5"))
    results = cg.load_results("runs")
    assert server.most_in_flight > 1
    assert results.prompts() == [f"row {record.item}" for record in results.records]
    assert [r.response for r in results.records] == list(map(fixed_answer, results.prompts()))


def test_experiment_report_and_export(cli):
    line = "experiment categories --model exemplar:c=4 --model simulated --set types=I,6"
    line += " --set blocks=3"
    document = json.loads(cli(line, "--participants", 4, "--out", "out", "--json").stdout)
    assert document["results"][0]["effects"]["learning, type I"]["detected"]
    cli("report out --no-files"), cli("export out")
    page = Path("out/report.html").read_text(encoding="utf-8")
    assert page.count("<td>learning, type VI</td>") == page.count("<th>learning, type VI</th>") == 2
    assert len(pd.read_csv("out/trials.csv")) == 2 * 4 * 2 * 3 * 8
    assert "no setting 'block'" in cli(line, "--set", "block=2", exit_code=2).stderr


def test_the_grammar_runs_on_own_strings_and_its_methods_say_so():
    rows = [{"text": text, "phase": "study"} for text in ("TXS", "TSXS", "PVV")]
    rows += [
        {"text": t, "phase": "test", "foil": f} for t, f in (("PTVV", "VTPV"), ("TSSXS", "XT"))
    ]
    results = cg.run(ArtificialGrammar(stimuli=rows), ExemplarLearner(criterion=1))
    assert {record.item for record in results.records} == {"PTVV", "VTPV", "TSSXS", "XT"}
    summary = cg.summarize(results)
    assert summary.estimates["grammaticality"].estimate > 0
    assert "own strings" in summary.methods[0] and "Reber" not in summary.methods[0]
