"""What a run would ask and cost, without asking."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from ..core.paradigm import BaseParadigm
from ..core.subject import Subject
from ..core.usage import NOTHING_USED, Usage
from .design import Design
from .identity import Identity, Out


@dataclass(frozen=True)
class Plan:
    """What a run would do.

    Attributes:
        model: The subject's name.
        n_trials: The number of trials; where that depends on the responses, the most that any
            stand-in met.
        length: "fixed", "varies" with the responses, or "unbounded" if a stand-in never reached
            the end. The figures are then those of a subject that is always right.
        first_prompt: None for a subject that reads no text.
        longest_prompt: None for a subject that reads no text.
        usage: An estimate that assumes no thinking.
        stored: What is said of stored runs: the one that would be resumed, or one much like it.
        system: The system prompt, if one is set.
        prefill: The start of the first answer, for a subject that may be given one.
        most_cost_usd: The cost if each reply fills its room; None if unknown or unbounded.
    """

    model: str
    n_trials: int
    length: str
    first_prompt: str | None
    longest_prompt: str | None
    usage: Usage
    most_cost_usd: float | None
    stored: str | None = None
    system: str | None = None
    prefill: str | None = None

    def to_dict(self) -> dict[str, Any]:
        """The plan as JSON."""
        return vars(self) | {"usage": self.usage._asdict()}

    def __str__(self) -> str:
        count = {
            "fixed": "{:,} trials",
            "varies": "up to {:,} trials, depending on the responses",
            "unbounded": "{:,} trials if always right, and no end otherwise; set --max-calls",
        }
        lines = [f"{self.model}: {count[self.length].format(self.n_trials)}"]
        if self.stored:
            lines.append(self.stored)
        texts = {
            "System prompt": self.system,
            "First prompt": self.first_prompt,
            "Start of its answer": self.prefill,
            "Longest prompt": self.longest_prompt,
        }
        for name, text in texts.items():
            if text:
                lines += [f"{name}:", *(f"  | {line}" for line in text.splitlines())]
        if not self.usage.calls:
            return "\n".join([*lines, "No API calls."])
        lines.append(f"Estimate, without thinking: {self.usage}")
        if self.most_cost_usd is not None:
            lines.append(f"If every reply used all its tokens: ${self.most_cost_usd:,.2f}")
        elif self.usage.cost_usd is None:
            lines.append("The price is unknown; give it with --price.")
        return "\n".join(lines)


def plan_run(
    paradigm: BaseParadigm,
    subject: Subject,
    learning: str = "auto",
    record: str | Sequence[str] = (),
    out: Out = None,
) -> Plan:
    """Rehearse a run with stand-in responses. It needs no key, and writes nothing.

    Tokens are estimated at three bytes each, plus what the provider adds for images and for the
    answer's schema (about 190 a call on Claude). Claude's cache is allowed for. The upper figure
    takes half as many input tokens again, all written to the cache, and replies that fill their
    room.

    Args:
        paradigm: What makes the trials.
        subject: What would answer them.
        learning: As in `run`.
        record: As in `run`.
        out: As in `run`. It is only read.

    Returns:
        A plan, which prints as the dry run does. It has `n_trials`, `first_prompt`,
        `longest_prompt`, the estimated `usage`, and the upper figure `most_cost_usd`.

    Raises:
        LlmError: If the run could not begin.
    """
    design = Design(paradigm, subject, learning, record, dry=True)
    length, stand_in, n_trials = design.rehearsal.longest_run()
    first = longest = None
    likely = most = NOTHING_USED
    for query in design.rehearse(stand_in) if "text" in subject.abilities else ():
        prompt = query.prompt
        first, longest = first or prompt, max(longest or "", prompt, key=len)
        if subject.concurrency:
            likely = likely.plus(subject.likely_usage(query))
            most = most.plus(subject.most_usage(query))
    most_cost_usd = None if length == "unbounded" else most.cost_usd
    stored = (
        Identity(design).what_is_stored(out) if subject.worth_storing and out is not False else None
    )
    system, prefill = paradigm.chat_framing.system, paradigm.chat_framing.prefill
    if "prefill" in subject.abilities and not subject.concurrency:  # A server is asked first.
        prefill = next(design.rehearse()).prefill
    return Plan(
        model=subject.name,
        n_trials=n_trials,
        length=length,
        first_prompt=first,
        longest_prompt=longest,
        usage=likely,
        most_cost_usd=most_cost_usd,
        stored=stored,
        system=system if first else None,
        prefill=prefill if first else None,
    )
