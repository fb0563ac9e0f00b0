"""Context policies: what a subject sees of the earlier trials of its block."""

from __future__ import annotations

from dataclasses import dataclass

from ..errors import LlmError, check_count


@dataclass(frozen=True)
class Context:
    name: str
    n_visible: int | None  # None: all of them

    def __str__(self) -> str:
        return self.name

    def __repr__(self) -> str:
        return repr(self.name)


isolated = Context("isolated", 0)
cumulative = Context("cumulative", None)
totals = Context("totals", None)  # The button paradigms print the history as running totals.


def window(k: int) -> Context:
    """The last `k` trials."""
    check_count("the window's length", k)
    return Context(f"window:{k}", k)


def parse(policy: Context | str) -> Context:
    """A policy from its name: isolated, totals, cumulative (or full), or window:K."""
    name, _, k = str(policy).lower().partition(":")
    named = {"isolated": isolated, "totals": totals, "cumulative": cumulative, "full": cumulative}
    if name == "window" and k.isdecimal():
        return window(int(k))
    if name not in named or k:
        raise LlmError(f"unknown context {policy!r}; use isolated, totals, full or window:K")
    return named[name]
