"""What the concurrent-schedule paradigms share: buttons, their order, and the prompt."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Sequence
from typing import NamedTuple

from contingency_matching import DEFAULT_PARTICIPANTS, DEFAULT_TRIALS

from ...core.answers import fold
from ...core.context import totals
from ...core.draws import Draws
from ...core.prompt import check_fields, template_fields
from ...core.protocols import Chain, Needs, Query, Subject
from ...core.trials import Observation, Outcome, Stimulus, Trial
from ...engine.runner import MAX_TRIALS_PER_CHAIN
from ...errors import LlmError, check_count
from ..base import Paradigm

Press = Callable[[int | None], Outcome]  # Takes a button's position from 0, or None for a miss.


class Wording(NamedTuple):
    instructions: str
    totals_question: str
    history_question: str
    totals_line: str
    history_line: str  # As many tokens with a point as without, so that its length is known.
    missed_line: str
    either: str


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
    ),
}
_SIDES = ("first", "second")  # In the order of mention.
FIELDS = (
    *("trial", "buttons", "totals", "history"),
    *(side + count for side in _SIDES for count in ("", "_responses", "_reinforcers")),
)


class ButtonChain(Chain):
    """One participant in one condition."""

    def __init__(self, trial: Trial, labels: Sequence[str], steps: int, press: Press) -> None:
        self._trial, self._n_left, self._press = trial, steps, press
        self._positions = {label: position for position, label in enumerate(labels)}
        self.totals = {label: [0, 0] for label in labels}  # Responses, reinforcers.

    def next_trial(self) -> Trial | None:
        self._n_left -= 1
        return self._trial if self._n_left >= 0 else None

    def outcome(self, response: str | None) -> Outcome:
        if response is None:
            return self._press(None)
        outcome = self._press(self._positions[response])
        counts = self.totals[response]
        counts[0] += 1
        counts[1] += bool(outcome.reinforced)
        return outcome


class Buttons(Paradigm):
    """The same number of trials in each of several conditions, each begun afresh."""

    steps: int = DEFAULT_TRIALS
    labels: Sequence[str] = ()
    language: str = "en"

    n_participants = DEFAULT_PARTICIPANTS
    context = totals
    template = ""

    def condition_names(self) -> list[str]:
        raise NotImplementedError

    def n_buttons(self) -> int:
        return 2

    def schedule(self, condition: int, draws: Draws) -> Press:
        raise NotImplementedError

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
        self._wording = wording = WORDINGS[self.language]
        question = wording.totals_question if self.policy == totals else wording.history_question
        self._template = self.template or f"{wording.instructions}\n{question}"
        check_fields(self._template, FIELDS)
        if ("history" in template_fields(self._template)) == (self.policy == totals):
            raise LlmError("the template needs {history} with --context full or window, only then")

    def settings(self) -> dict[str, object]:
        return super().settings() | {
            "template": self._template,
            "condition_names": self.condition_names(),
        }

    def n_trials(self) -> int:
        return self.n_participants * len(self.condition_names()) * self.steps

    def chains(self, participant: int, draws: Draws) -> Iterator[Chain]:
        # Models favour the button that is named first, so participants take turns at it.
        first = participant % len(self.labels)
        mentioned = (*self.labels[first:], *self.labels[:first])
        for index, name in enumerate(self.condition_names()):
            trial = Trial(Stimulus(), mentioned, condition={"condition": name})
            press = self.schedule(index, draws.of_chain(index))
            yield ButtonChain(trial, self.labels, self.steps, press)

    def check_readable(self, needs: Needs, subject: Subject) -> None:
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
        if placed:
            blocks += [seen.shown or self._line(seen) for seen in query.history]
            blocks.append(after.removeprefix("\n"))
        return list(filter(None, blocks))

    def _line(self, seen: Observation) -> str:
        line = self._wording.missed_line if seen.response is None else self._wording.history_line
        seen.shown = line.format(seen.number + 1, seen.response, int(bool(seen.outcome.reinforced)))
        return seen.shown
