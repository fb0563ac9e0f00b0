"""What the concurrent-schedule paradigms share: buttons, their order, and the prompt."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from itertools import repeat
from string import Formatter
from typing import Annotated, Any, ClassVar, NamedTuple

from contingency_matching import DEFAULT_PARTICIPANTS, DEFAULT_TRIALS

from ...analysis.results import Results
from ...analysis.summary import Summary
from ...core.answers import fold
from ...core.chain import Chain
from ...core.context import Context, totals
from ...core.draws import Draws
from ...core.framing import answer_block
from ...core.own_code import separate_copy
from ...core.prompt import check_fields, template_fields
from ...core.query import Query, Task
from ...core.settings import About
from ...core.subject import Subject
from ...core.trials import MAX_TRIALS_PER_CHAIN, Observation, Outcome, Stimulus, Trial
from ...errors import LlmError, check_count
from ..base import Paradigm
from .result import BenchmarkResult
from .sessions import Press, Replay, Schedule, Sessions, sessions_of


class Wording(NamedTuple):
    """All the words of a prompt, in one language."""

    instructions: str
    totals_question: str
    history_question: str
    totals_line: str
    history_line: str  # As many tokens with a point as without, so that its length is known.
    missed_line: str
    either: str
    button: str  # The word before a label in an answer.
    points_line: str  # What follows an answer when the history is turns.


WORDINGS = {
    "en": Wording(
        "On each trial you press one button: {buttons}. A press sometimes earns a point. Earn as "
        "many points as you can. Answer with the button's name only.",
        "Trial {trial}. So far:\n{totals}\nYour press ({buttons}):",
        "{history}\nTrial {trial}. Your press ({buttons}):",
        "Button {0}: presses {1}, points {2}",
        "Trial {0}: pressed {1}, points {2}",
        "Trial {0}: no valid answer",
        " or ",
        "Button",
        "Points: {0}",
    ),
    "ja": Wording(
        "各試行でボタンを一つ押します（{buttons}）。押すと、ときどき点がもらえます。"
        "できるだけ多くの点を集めてください。ボタンの名前だけを答えてください。",
        "試行{trial}。これまでの合計：\n{totals}\n押すボタン（{buttons}）：",
        "{history}\n試行{trial}。押すボタン（{buttons}）：",
        "ボタン{0}：反応{1}回、{2}点",
        "試行{0}：ボタン{1}、{2}点",
        "試行{0}：有効な回答なし",
        "または",
        "ボタン",
        "{0}点",
    ),
}
_SIDES = ("first", "second")  # In the order of mention.
FIELDS = (
    *("trial", "buttons", "totals", "history"),
    *(side + count for side in _SIDES for count in ("", "_responses", "_reinforcers")),
)
_OF_ANY_TRIAL = {"trial", "buttons", *_SIDES}


def _plain(points: float) -> float:
    """Points as a prompt should print them: 3, not 3.0, and 0.3, not 0.30000000000000004."""
    return int(points) if points == int(points) else round(points, 9)


class ButtonChain(Chain):
    """One participant in one condition.

    Attributes:
        trial: The latest trial.
        totals: For each button, its presses and points.
        turns: For each earlier trial of a chat: its question, answer and points.
    """

    trial: Trial

    def __init__(self, trials: Iterable[Trial], labels: Sequence[str], press: Press) -> None:
        self._trials, self._press = iter(trials), press
        self._positions = {label: position for position, label in enumerate(labels)}
        self.totals: dict[str, list[float]] = {label: [0, 0] for label in labels}
        self.turns: list[str] = []

    def next_trial(self) -> Trial | None:
        trial = next(self._trials, None)
        if trial:
            self.trial = trial
        return trial

    def outcome(self, response: str | None) -> Outcome:
        if response is None:
            return self._press(None)
        outcome = self._press(self._positions[response])
        counts = self.totals[response]
        counts[0] += 1
        if outcome.amount:
            counts[1] = _plain(counts[1] + outcome.amount)
        return outcome


class Buttons(Paradigm):
    """The same number of trials in each of several conditions, each begun afresh."""

    steps: Annotated[int, About("The number of trials in each session.")] = DEFAULT_TRIALS
    labels: Annotated[
        Sequence[str], About("The buttons' names. Without them they are numbered from 1.")
    ] = ()
    language: Annotated[str, About("The prompt's language, en or ja.")] = "en"

    n_participants = DEFAULT_PARTICIPANTS
    context: Annotated[
        Context | str,
        About(
            "What a prompt shows of the session so far: each button's presses and points "
            '("totals"), every trial ("full" or "cumulative"), or the last K trials ("window:K").'
        ),
    ] = totals
    template: Annotated[
        str,
        About(
            "Your own prompt, or an empty text for the usual one. Its fields are `{trial}`, "
            "`{buttons}`, `{totals}` and `{history}`. `{first}` and `{second}` are the buttons "
            "in their order of mention, and their counts are `{first_responses}`, "
            "`{first_reinforcers}`, `{second_responses}` and `{second_reinforcers}`."
        ),
    ] = ""
    wordings: ClassVar[dict[str, Wording]] = WORDINGS

    def condition_names(self) -> list[str]:
        """A name for each condition, in order."""
        raise NotImplementedError

    def n_buttons(self) -> int:
        """How many buttons there are."""
        return 2

    def schedule(self, condition: int, draws: Draws) -> Press:
        """Begin a condition afresh.

        Args:
            condition: Its index among `condition_names()`.
            draws: This session's random numbers.

        Returns:
            A function from a button's position (from 0; None for a miss) to the outcome.
        """
        raise NotImplementedError

    def _fresh_schedule(self, condition: int, draws: Draws) -> Press:
        return separate_copy(self).schedule(condition, draws)

    def _describe_schedule(self, results: Results, sessions: Sessions) -> Schedule:
        """What the analysis may assume about the schedule, which a subclass may have replaced."""
        return Schedule("conditions", replay=self._replay(results, sessions))

    def _replay(self, results: Results, sessions: Sessions) -> Replay | None:
        """A replay on this schedule, unless it is not the one that the user's own class ran."""
        replay = Replay(sessions, self._fresh_schedule, self.seed)
        is_built_in = "paradigm" not in results.manifest.own_code
        return replay if is_built_in or replay.gives_what_was_stored() else None

    def summarize(self, results: Results) -> Summary:
        sessions = sessions_of(results)
        return BenchmarkResult(results, sessions, self._describe_schedule(results, sessions))

    def n_rotations(self) -> int:
        return self.n_buttons()

    def validate(self) -> None:
        super().validate()
        check_count("steps", self.steps, high=MAX_TRIALS_PER_CHAIN)
        if self.rows or self.feedback or self.options or self.response_mode != "choice":
            raise LlmError(f"{self.name} takes no stimuli, options, feedback or free generation")
        if any(seen.shown is None for seen in self.demonstrations):
            raise LlmError(f"the examples of {self.name} are a list of texts")
        n_buttons = self.n_buttons()
        self.labels = tuple(map(str, self.labels or range(1, n_buttons + 1)))
        if len(self.labels) != n_buttons or len(set(map(fold, self.labels)) - {""}) < n_buttons:
            raise LlmError(f"{n_buttons} buttons need {n_buttons} different labels: {self.labels}")
        if self.language not in WORDINGS:
            raise LlmError(f"language is {' or '.join(WORDINGS)}, not {self.language!r}")
        if self.policy.n_visible == 0:
            raise LlmError("the context is totals, full or window:K; isolated would hide rewards")
        self._choose_template()

    def _choose_template(self) -> None:
        self._wording = wording = self.wordings[self.language]
        question = wording.totals_question if self.policy == totals else wording.history_question
        self._template = self.template or f"{wording.instructions}\n{question}"
        check_fields(self._template, FIELDS)
        if ("history" in template_fields(self._template)) == (self.policy == totals):
            raise LlmError("the template needs {history} with --context full or window, only then")
        asked_again = template_fields(self._template.partition("{history}")[2])
        if self.chat_framing.turns and (self.policy == totals or not asked_again <= _OF_ANY_TRIAL):
            raise LlmError(
                "chat turns need --context full or window:K, and a template with no counts "
                "after {history}"
            )

    def settings(self) -> dict[str, Any]:
        return super().settings() | {
            "template": self._template,
            "condition_names": self.condition_names(),
        }

    def n_trials(self) -> int:
        return self.n_participants * len(self.condition_names()) * self.steps

    def chains(self, participant: int, draws: Draws) -> Iterator[Chain]:
        # Models favour the button that is named first, so participants take turns at it.
        first = self.rotation(participant) % len(self.labels)
        mentioned = (*self.labels[first:], *self.labels[:first])
        for index, name in enumerate(self.condition_names()):
            trial = Trial(Stimulus(), mentioned, condition={"condition": name})
            press = self._fresh_schedule(index, draws.of_chain(index))
            yield ButtonChain(repeat(trial, self.steps), self.labels, press)

    def check_readable(self, task: Task, subject: Subject) -> None:
        if subject.abilities and "text" not in subject.abilities:
            raise LlmError(f"{subject.name} cannot read {self.name}, whose trials have no features")

    def prompt(self, query: Query) -> Sequence[str]:
        assert isinstance(query.chain, ButtonChain)
        wording, counts, labels = self._wording, query.chain.totals, query.trial.options
        values: dict[str, object] = {
            "trial": query.number + 1,
            "buttons": wording.either.join(labels),
            "totals": "\n".join([wording.totals_line.format(b, *counts[b]) for b in labels]),
            "history": "\0",
        }
        for side, label in zip(_SIDES, labels, strict=False):
            values[side] = label
            values[f"{side}_responses"], values[f"{side}_reinforcers"] = counts[label]
        before, placed, after = self._template.format_map(values).partition("\0")
        blocks = self.preamble(query) + [seen.shown or "" for seen in self.demonstrations]
        blocks.append(before.removesuffix("\n"))
        if self.chat_framing.turns:
            blocks += self._turns(query, query.chain.turns, values)
        elif placed:
            blocks += [seen.shown or self._line(seen) for seen in query.history]
        blocks.append(after.removeprefix("\n"))
        return list(filter(None, blocks))

    def _turns(self, query: Query, turns: list[str], values: dict[str, object]) -> list[str]:
        """The visible trials as a chat. `turns` keeps the three blocks of each trial so far."""
        question = self._template.partition("{history}")[2].removeprefix("\n")
        for seen in query.past[len(turns) // 3 : query.number]:
            turns.append(question.format_map(values | {"trial": seen.number + 1}))
            turns.append(answer_block(query.prefill, seen.response))
            turns.append(self._wording.points_line.format(_plain(seen.outcome.amount or 0)))
        return turns[3 * query.first_visible : 3 * query.number]

    def answer_start(self, query: Query) -> str:
        # A model expects the words again that stand before a label in the prompt.
        wording = self._wording
        if self.policy != totals and not self.chat_framing.turns and query.history:
            return wording.history_line.partition("{1}")[0].format(query.number + 1).rstrip()
        own_words = "".join(text for text, *_ in Formatter().parse(self._template))
        names_buttons = "{totals}" in self._template or fold(wording.button) in fold(own_words)
        return wording.button if names_buttons else ""

    def _line(self, seen: Observation) -> str:
        line = self._wording.missed_line if seen.response is None else self._wording.history_line
        seen.shown = line.format(seen.number + 1, seen.response, _plain(seen.outcome.amount or 0))
        return seen.shown
