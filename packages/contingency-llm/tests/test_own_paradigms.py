"""Paradigms and subjects that users write, and the mistakes that they can make."""

import csv
import itertools
import json
import pydoc
import random
from collections import Counter
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated, Literal

import numpy as np
import pytest
from scipy import stats

import contingency_llm as cg
from contingency_llm.core.settings import find_setting
from contingency_llm.paradigms import ArtificialGrammar, CategoryLearning, ConcurrentVI, Rows
from contingency_llm.subjects import BayesianLearner, ExemplarLearner

DOOR = cg.Trial(cg.Stimulus("Door:", features=[1]), ("left", "right"))


class FirstNamed(cg.Subject):
    batch_size = 8

    def respond(self, queries):
        assert all(query.prompt for query in queries)
        return [cg.Scores(np.array([0.0, -np.inf])) for _ in queries]


class Doors(cg.Paradigm):
    context = "cumulative"

    def trials(self, participant, draws):
        return [DOOR] * 6


def table(path):
    with Path(path).open(encoding="utf-8-sig", newline="") as file:
        return list(csv.DictReader(file))


def test_personas_are_crossed_with_the_order_of_buttons_and_exported():
    results = cg.run(ConcurrentVI(steps=2, personas=["Ann", "Bo", "Cy"]), FirstNamed())
    trials, counts, _ = map(table, cg.export_tables([results], "out"))
    cells = Counter((row["persona"], row["named_first"]) for row in trials)
    assert cells == dict.fromkeys(itertools.product(["Ann", "Bo", "Cy"], "12"), 10)
    assert [row["persona"] for row in trials] == [p.split("\n")[0] for p in results.prompts()]
    assert [row["persona"] for row in counts[::5]] == ["Ann", "Bo", "Cy"] * 2
    with pytest.raises(cg.LlmError, match="at least 6 participants"):
        ConcurrentVI(personas=["Ann", "Bo", "Cy"], n_participants=4)


def test_personas_are_crossed_with_the_wording_of_categories():
    paradigm = CategoryLearning(types=["VI"], blocks=1, personas=["Ann", "Bo"], n_participants=4)
    rows = [
        row for row in cg.run(paradigm, FirstNamed()).rows() if row["item"] == "small red circle"
    ]
    assert len({(row["persona"], row["answer"]) for row in rows}) == 4


@pytest.mark.parametrize("where", ["class", "mutable", "trials"])
def test_state_on_self_is_each_participants_own(where):
    class Rising(Doors):
        n_presses, presses = 0, []

        def trials(self, participant, draws):
            if where == "trials":
                self.n_presses = 100 * participant
            return [DOOR] * 6

        def outcome(self, trial, response, uniform):
            self.n_presses += 1
            self.presses.append(response)
            return cg.Outcome(len(self.presses) if where == "mutable" else self.n_presses)

    for _ in range(2):
        records = cg.run(Rising(n_participants=5), FirstNamed(), out="out").records
        start = 100 * (where == "trials")
        assert [r.reward for r in records] == [start * r.participant + r.trial + 1 for r in records]


@pytest.mark.parametrize("source", [random.Random(1).random, itertools.count().__next__])
def test_state_outside_self_is_refused(source):
    class Leaky(Doors):
        def outcome(self, trial, response, uniform):
            return cg.Outcome(source())

    with pytest.raises(cg.LlmError, match="rehearsed twice"):
        cg.run(Leaky(), FirstNamed())


def test_a_generator_that_every_participant_would_copy_is_refused():
    class Seeded(Doors):
        rng = np.random.default_rng(0)

    with pytest.raises(cg.LlmError, match=r"Seeded\.rng"):
        cg.run(Seeded(), FirstNamed())


class Paying(Doors):
    def outcome(self, trial, response, uniform):
        return cg.Outcome(0.25 if response == "left" else 2.5)


def test_an_amount_is_shown_learned_stored_and_exported():
    assert (
        cg.run(Paying(), FirstNamed(), out="out").prompts()[1] == "Door: left\nPoints: 0.25\nDoor:"
    )
    (path,) = cg.export_tables([cg.load_results("out")], "out")
    assert {(row["reinforced"], row["reward"]) for row in table(path)} == {("True", "0.25")}
    first, second = cg.run(Paying(), cg.MockLLMClient(beta=0.5, learning_rate=1)).records[:2]
    chosen = first.options.index(first.response)
    assert second.scores[chosen] - second.scores[1 - chosen] == pytest.approx(first.reward / 0.5)
    for wrong in ("You win", float("nan")):
        with pytest.raises(cg.LlmError, match="amount"):
            cg.Outcome(wrong)


def test_outcomes_or_history_that_a_model_would_not_see_are_refused():
    class Unseen(cg.Paradigm):
        trials, outcome = Doors.trials, Paying.outcome

    class Blocks(Paying):
        def trials(self, participant, draws):
            return [cg.Trial(DOOR.stimulus, DOOR.options, block=n) for n in (0, 1)]

    with pytest.raises(cg.LlmError, match="never shows"):
        cg.run(Unseen(), FirstNamed())
    with pytest.raises(cg.LlmError, match="context_spans_blocks"):
        cg.run(Blocks(), FirstNamed())
    assert cg.run(Unseen(context="isolated"), FirstNamed()).prompts()[1] == "Door:"
    for spans in (True, False):
        prompt = cg.run(Blocks(context_spans_blocks=spans), FirstNamed()).prompts()[1]
        assert ("Points" in prompt) == spans


def test_an_open_loop_chain_keeps_its_outcomes():
    class Scored(cg.Chain):
        open_loop, n = True, 0

        def next_trial(self):
            self.n += 1
            answer = DOOR.options[self.n % 2]
            return cg.Trial(DOOR.stimulus, DOOR.options, answer) if self.n <= 9 else None

        def outcome(self, response):
            return cg.Outcome(response == "left")

    class Mine(Doors):
        feedback = True

        def chains(self, participant, draws):
            return [Scored()]

    for n_resumed in (0, 9):
        results = cg.run(Mine(), ExemplarLearner(), out="out")
        assert [r.reinforced for r in results.records] == [
            r.response == "left" for r in results.records
        ]
        assert results.n_resumed == n_resumed


@pytest.mark.parametrize(("cap", "planned"), [(70, "up to 70 trials"), (10**9, "no end")])
def test_a_dry_run_bounds_a_chain_that_runs_to_a_criterion(cap, planned):
    class ToCriterion(cg.Chain):
        n = n_right = 0

        def next_trial(self):
            self.n += 1
            return right if self.n_right < 4 and self.n <= cap else None

        def outcome(self, response):
            self.n_right = self.n_right + 1 if response == "right" else 0
            return cg.Outcome()

    class Mine(cg.Paradigm):
        def chains(self, participant, draws):
            return [ToCriterion()]

    right = cg.Trial(DOOR.stimulus, DOOR.options, "right")
    plan = cg.plan_run(Mine(), cg.load("claude-haiku-4-5"))
    assert planned in str(plan)
    assert plan.usage.calls == 70 if cap == 70 else plan.most_cost_usd is None


def test_a_learner_runs_without_reading_the_instructions_and_the_record_says_so():
    cg.run(ArtificialGrammar(instructions="Judge."), BayesianLearner(), out="out")
    assert "were not read" in cg.load_results("out").warnings[0]


def test_another_schedule_gets_its_own_chance_level_and_methods():
    class Unbaited(ConcurrentVI):
        def schedule(self, condition, draws):
            chances, trials = self.conditions[condition], itertools.count()
            return lambda key: cg.Outcome(draws.uniform("pay", next(trials)) < chances[key])

    class Coin(cg.Subject):
        def respond(self, queries):
            return [cg.Scores([0, 0]) for _ in queries]

    live = cg.summarize(cg.run(Unbaited(steps=200), Coin(), out="out"))
    # Unbaited, a coin's unreinforced presses are as (1 - p1) / (1 - p2), which is p2 / p1.
    assert live.estimates["sensitivity_unreinforced"].chance == pytest.approx(-1, abs=0.08)
    stored = cg.load_results("out")
    assert cg.summarize(stored, Unbaited).estimates == live.estimates
    without_code = cg.summarize(stored)
    assert without_code.estimates["sensitivity_unreinforced"].chance is None
    assert "held until" not in " ".join([*live.methods, *without_code.methods])


def test_a_setting_may_have_the_name_of_one_of_the_benchmarks(cli):
    class Mine(Paying):
        condition_names: Sequence[str] = ("a", "b")

    cg.run(Mine(), FirstNamed(), out="out")
    cli("report out")
    assert cli("export out").stdout.split() == [str(Path("out/trials.csv"))]
    with pytest.raises(cg.LlmError, match="hides a method"):
        type("Hiding", (ConcurrentVI,), {"__annotations__": {"condition_names": list}})


def test_stimuli_as_people_type_them():
    rows = "text,options,answer,n\nThe key,is|are,IS,2\nThe keys,is|are, Are,3\n"
    Path("a.csv").write_text(rows)
    assert [trial.answer for trial in Rows(stimuli="a.csv").rows] == ["is", "are"]
    Path("a.csv").write_text(rows + "TOTAL,,,5\n")
    with pytest.raises(cg.LlmError, match="'TOTAL', a trial or a summary"):
        Rows(stimuli="a.csv", options=["is", "are"])
    Path("a.csv").write_text(rows + "Total,is|are,is,5\n")
    assert len(Rows(stimuli="a.csv").rows) == 3


class Typed(cg.Paradigm):
    cap: Annotated[int | None, cg.About("The most that is paid.")] = None
    odds: Sequence[float] = ()
    pairs: Sequence[Sequence[float]] = ()
    word: str = "7"
    side: Literal["left", "right"] = "left"
    loud: bool = False


@pytest.mark.parametrize(
    ("name", "text", "value"),
    [
        ("cap", "12", 12),
        ("cap", "None", None),
        ("odds", "0.2, .5", [0.2, 0.5]),
        ("pairs", "[[1, 2], [3, 4]]", [[1, 2], [3, 4]]),
        ("word", "[12]", "[12]"),
        ("side", "Right", "right"),
        ("loud", "TRUE", True),
    ],
)
def test_a_setting_is_read_by_its_type(name, text, value):
    assert find_setting(Typed, name).read(text) == value
    assert getattr(Typed(**{name: value}), name) == value


@pytest.mark.parametrize("wrong", [{"cap": 1.5}, {"odds": "0.2"}, {"side": "up"}, {"loud": "no"}])
def test_a_setting_of_the_wrong_type_is_refused(wrong):
    with pytest.raises(cg.LlmError, match=f"{next(iter(wrong))} must be"):
        Typed(**wrong)


def test_help_lists_the_settings():
    shown = pydoc.plain(pydoc.render_doc(Typed))
    assert "cap (a whole number or none): The most that is paid. Default: `None`." in shown
    assert "Typed(*, cap" in shown and "seed: int = 0" in shown
    assert "Seeds every random draw." in pydoc.render_doc(cg.Paradigm)


def test_the_subjects_of_a_run_share_one_reading_and_one_rehearsal():
    counts = Counter()

    class Counted(cg.Paradigm):
        def validate(self):
            counts["read"] += 1
            super().validate()

        def trials(self, participant, draws):
            counts["made"] += 1
            return [cg.Trial(cg.Stimulus(features=[1]), ("a", "b"), "a")]

    def run(n_subjects):
        subjects = [ExemplarLearner() for _ in range(n_subjects)]
        for number, subject in enumerate(subjects):
            subject.name = f"learner {number}"
        counts.clear()
        cg.run_all(Counted(), subjects)
        return dict(counts)

    one, three = run(1), run(3)
    assert three["read"] == one["read"]
    # A further subject needs the trials for its own check and for its run.
    assert three["made"] - one["made"] <= 2 * 2


@pytest.mark.parametrize("twice", ["--seed 1 --seed 2", "--seed 1 --set seed=2"])
def test_a_setting_given_twice_is_refused(cli, twice):
    assert "once" in cli(f"experiment categories --model exemplar {twice}", exit_code=2).stderr


OWN = """
import contingency_llm as cg

class Own(cg.Paradigm):
    bonus: float = 1.0
    context = "cumulative"

    def trials(self, participant, draws):
        return [cg.Trial(cg.Stimulus("Go:"), ("a", "b"))] * 10

    def outcome(self, trial, response, uniform):
        return cg.Outcome(self.bonus * uniform)

    def summarize(self, results):
        records = results.records
        totals = [sum(r.reward for r in records if r.participant == p) for p in results.finished]
        return cg.Summary(
            results,
            {"points": cg.Estimate.mean_of(totals), "void": cg.Estimate(float("nan"))},
            lead=[f"The bonus was {self.bonus}."],
            figures=[cg.Figure("Points earned", lambda axes: axes.plot(totals))],
            methods=["Points were summed."],
            exports={"totals": [{"points": each} for each in totals]},
        )
"""


def test_an_own_summary_reaches_the_terminal_the_report_and_the_export(cli):
    Path("own.py").write_text(OWN)
    line = "experiment own.py:Own --model simulated --participants 5 --set bonus=3 --out out"
    assert "Own\nThe bonus was 3.0.\n" in cli(line).stdout
    estimates = json.loads(cli(line, "--json").stdout)["results"][0]["estimates"]
    assert "--paradigm FILE.py:Own" in cli("report out").stderr
    cli("report out --paradigm own.py:Own"), cli("export out --paradigm own.py:Own")
    page = Path("out/report.html").read_text(encoding="utf-8")
    assert all(part in page for part in ("bonus was 3.0", "Points earned", "Points were summed."))
    totals = [float(row["points"]) for row in table("out/totals.csv")]
    assert estimates["points"]["ci"] == pytest.approx(
        stats.ttest_1samp(totals, 0).confidence_interval()
    )
    assert estimates["void"]["estimate"] is None and estimates["void"]["reason"]


class Staircase(cg.Chain):
    def __init__(self):
        self.level, self.n_asked = 8, 0

    def next_trial(self):
        self.n_asked += 1
        stimulus = cg.Stimulus(f"Is {self.level} even?")
        answer = "no" if self.level % 2 else "yes"
        return cg.Trial(stimulus, ("yes", "no"), answer) if self.n_asked <= 5 else None

    def outcome(self, response):
        self.level += 1 if response == "yes" else -3
        return cg.Outcome()


def test_participants_on_a_staircase_are_not_taken_for_identical():
    class Adaptive(cg.Paradigm):
        def chains(self, participant, draws):
            yield Staircase()

    class Guesser(cg.Subject):
        def respond(self, queries):
            return [cg.Scores([0, 0]) for _ in queries]

    results = cg.run(Adaptive(n_participants=6), Guesser(), out=False)
    assert not results.manifest.identical_participants
    assert results.contrast("accuracy", against=0.5, ci_by="participant").n_units == (6,)
