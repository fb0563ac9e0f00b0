"""What a run would ask and cost, without asking."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from ..core.protocols import Subject
from ..core.usage import NOTHING_USED, Usage, estimate_tokens
from ..paradigms.base import Paradigm
from .runs import checked_needs

_ANSWER_TOKENS = 10
_OVERHEAD_TOKENS = 30  # The message's frame and the answer's schema.


@dataclass(frozen=True)
class Plan:
    """`usage` assumes no thinking or cache; `most_cost_usd`, that each reply fills its room."""

    model: str
    n_trials: int
    first_prompt: str | None
    longest_prompt: str | None
    usage: Usage
    most_cost_usd: float | None

    def to_dict(self) -> dict[str, Any]:
        return vars(self) | {"usage": self.usage._asdict()}

    def __str__(self) -> str:
        lines = [f"{self.model}: {self.n_trials:,} trials"]
        for name, prompt in (("First", self.first_prompt), ("Longest", self.longest_prompt)):
            if prompt:
                lines += [f"{name} prompt:", *(f"  | {line}" for line in prompt.splitlines())]
        if not self.usage.calls:
            return "\n".join([*lines, "No API calls."])
        lines.append(f"Estimate, without thinking or caching: {self.usage}")
        if self.most_cost_usd is None:
            return "\n".join([*lines, "The price is unknown; give it with --price."])
        return "\n".join(
            [*lines, f"If every reply used all its tokens: ${self.most_cost_usd:,.2f}"]
        )


def plan_run(paradigm: Paradigm, subject: Subject, **options: Any) -> Plan:
    """Rehearse a run with stand-in responses. It needs no key, and writes nothing."""
    needs = checked_needs(paradigm, subject, dry=True, **options)
    first = longest = None
    usage = most = NOTHING_USED
    room = getattr(subject, "token_limit", lambda _: _ANSWER_TOKENS)(needs)
    for query in needs.queries() if "text" in subject.abilities else ():
        prompt = query.prompt
        first, longest = first or prompt, max(longest or "", prompt, key=len)
        if subject.concurrency:
            n_tokens = estimate_tokens(prompt) + _OVERHEAD_TOKENS
            usage = usage.plus(subject.priced(Usage(1, n_tokens, min(room, _ANSWER_TOKENS))))
            most = most.plus(subject.priced(Usage(1, n_tokens, room)))
    return Plan(subject.name, needs.n_trials, first, longest, usage, most.cost_usd)
