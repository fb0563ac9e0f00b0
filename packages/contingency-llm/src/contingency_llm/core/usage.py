"""Tokens used and what they cost."""

from __future__ import annotations

import re
from collections.abc import Iterable, Mapping
from typing import Any, NamedTuple

CACHE_READ_FACTOR, CACHE_WRITE_FACTOR = 0.1, 1.25


class Usage(NamedTuple):
    """What one call used, or many.

    Attributes:
        calls: The number of calls.
        input_tokens: Tokens read, cached ones included.
        output_tokens: Tokens written, thinking included.
        cache_read_tokens: The input tokens that came from the provider's cache.
        cache_write_tokens: The input tokens that were written to it.
        cost_usd: None if the price or the token count is unknown.
    """

    calls: int = 1
    input_tokens: int = 0
    output_tokens: int = 0
    cache_read_tokens: int = 0
    cache_write_tokens: int = 0
    cost_usd: float | None = None

    @classmethod
    def from_json(cls, fields: Mapping[str, Any]) -> Usage:
        """Read a stored usage. Keys that a later release added are passed over."""
        return cls(**{name: value for name, value in fields.items() if name in cls._fields})

    def plus(self, other: Usage) -> Usage:
        """The sum. Its cost is unknown if either's is."""
        cost_usd, more_usd = self.cost_usd, other.cost_usd
        return Usage(
            self.calls + other.calls,
            self.input_tokens + other.input_tokens,
            self.output_tokens + other.output_tokens,
            self.cache_read_tokens + other.cache_read_tokens,
            self.cache_write_tokens + other.cache_write_tokens,
            None if cost_usd is None or more_usd is None else cost_usd + more_usd,
        )

    def __str__(self) -> str:
        cost = "cost unknown" if self.cost_usd is None else f"${self.cost_usd:,.4f}"
        tokens = f"{self.input_tokens:,} tokens in, {self.output_tokens:,} out, "
        return f"{self.calls:,} calls, {tokens if self.input_tokens else ''}{cost}"


NOTHING_USED = Usage(calls=0, cost_usd=0.0)


def total(usages: Iterable[Usage | None]) -> Usage:
    """The sum of those that are not None."""
    result = NOTHING_USED
    for usage in filter(None, usages):
        result = result.plus(usage)
    return result


def total_to_store(usages: Iterable[Usage | None]) -> Usage:
    """The sum, without its tokens if a call reported none.

    A resumed run prices stored tokens, and would take a part of them for the whole.
    """
    made = [usage for usage in usages if usage and usage.calls]
    result = total(made)
    is_partial = any(usage.cost_usd is None and not usage.input_tokens for usage in made)
    return Usage(calls=result.calls) if is_partial and result.input_tokens else result


class Price(NamedTuple):
    """US dollars per million tokens."""

    input: float
    output: float
    cache_read_factor: float = 1.0
    long_prompt_factor: float = 1.0  # Above 100,000 input tokens.

    def charge(self, usage: Usage) -> Usage:
        """One call's usage with its cost."""
        tokens_in = (
            usage.input_tokens
            + usage.cache_read_tokens * (self.cache_read_factor - 1)
            + usage.cache_write_tokens * (CACHE_WRITE_FACTOR - 1)
        )
        factor = self.long_prompt_factor if usage.input_tokens > 100_000 else 1
        cost = (tokens_in * self.input + usage.output_tokens * self.output) * factor / 1e6
        return usage._replace(cost_usd=cost)


# List prices of January 2027. The API does not report prices.
_CLAUDE_PRICES = {
    "opus-5-[56]": (4, 20),
    "sonnet-5(-[56])?": (2, 10),
    "haiku-5-5": (0.1, 0.5),
    "(fable|mythos)-5(-[12])?": (10, 50),
    "opus-(5|4-[678]|4-5(-20251101)?)": (5, 25),
    "sonnet-4-6": (3, 15),
    "haiku-4-5(-20251001)?": (1, 5),
}


def claude_price(model: str) -> Price | None:
    """The list price, if the model is known."""
    for pattern, prices in _CLAUDE_PRICES.items():
        if re.fullmatch(f"claude-{pattern}", model):
            return Price(*prices, CACHE_READ_FACTOR, 5 if model == "claude-haiku-5-5" else 1)
    return None


def estimate_tokens(text: str) -> int:
    """A rough count for planning: digits and punctuation make these prompts dense."""
    return len(text.encode()) // 3 + 1
