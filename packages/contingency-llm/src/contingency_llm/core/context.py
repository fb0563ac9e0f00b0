"""Context policies: what a subject sees of the earlier trials of its block.

`isolated` shows none, `cumulative` shows all, and `window(k)` shows the last `k`. In the button
paradigms, `totals` shows each button's presses and points so far.
"""

from __future__ import annotations

from dataclasses import dataclass

from ..errors import LlmError, check_count


@dataclass(frozen=True)
class Context:
    """A context policy.

    Attributes:
        name: As it is written in a setting, such as "window:10".
        n_visible: How many earlier trials are shown, or None for all.
    """

    name: str
    n_visible: int | None

    def __str__(self) -> str:
        return self.name

    def __repr__(self) -> str:
        return repr(self.name)


isolated = Context("isolated", 0)
cumulative = Context("cumulative", None)
totals = Context("totals", None)  # The button paradigms print the history as running totals.


def window(k: int) -> Context:
    """Show only the latest trials.

    Args:
        k: How many.

    Returns:
        The policy.

    Raises:
        LlmError: If `k` is not a whole number above 0.
    """
    check_count("the window's length", k)
    return Context(f"window:{k}", k)


def parse(policy: Context | str) -> Context:
    """Read a policy's name.

    Args:
        policy: "isolated", "totals", "cumulative" (or "full"), "window:K", or a policy.

    Returns:
        The policy.

    Raises:
        LlmError: If the name is none of those.
    """
    name, _, k = str(policy).lower().partition(":")
    named = {"isolated": isolated, "totals": totals, "cumulative": cumulative, "full": cumulative}
    if name == "window" and k.isdecimal():
        return window(int(k))
    if name not in named or k:
        raise LlmError(f"unknown context {policy!r}; use isolated, totals, full or window:K")
    return named[name]
