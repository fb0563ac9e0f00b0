"""Reading a chat completion, in the forms that different servers give it."""

from __future__ import annotations

import math
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from ...core.answers import CUT_OFF, REFUSED
from ...core.subject import Reply
from ...core.usage import Usage
from .logprobs import Position

_ABSENT_LOGPROB = -9999.0
_ROUNDING_NATS = 1e-4  # A certain token's log probability may be this far above 0.
_BROKEN_OFF = ("error", "abort", "insufficient_system_resource")
_MISSES = {"length": CUT_OFF, "content_filter": REFUSED}


@dataclass(slots=True)
class Completion(Reply):
    """A reply, with its tokens where the server lists them."""

    positions: Sequence[Position] = ()


def failure_in(body: Any) -> Any:
    """The error that a server reports under HTTP 200, if there is one."""
    with suppress(LookupError, TypeError, AttributeError):
        if body.get("error"):
            return body["error"]
        choice = body["choices"][0]
        if choice.get("error"):
            return choice["error"]
        reason, message = choice.get("finish_reason"), choice.get("message") or {}
        is_empty = not (reason or message.get("content") or message.get("refusal"))
        if reason in _BROKEN_OFF or is_empty:
            return f"finish_reason is {reason!r}"
    return None


def read_completion(body: Any) -> Completion:
    """Read a reply's JSON.

    Raises:
        LookupError, TypeError, AttributeError, ValueError: If it is no chat completion.
    """
    choice = body["choices"][0]
    message = choice["message"]
    content, refusal = message.get("content"), message.get("refusal")
    thoughts = message.get("reasoning_content") or message.get("reasoning")
    if isinstance(content, list):
        refusal = refusal or _text_of(content, "refusal")
        thoughts = thoughts or _text_of(content, "thinking")
        content = _text_of(content, "text")
    inline, closed, _ = str(content).rpartition("</think>")
    if closed or str(content).startswith("<think>"):
        thoughts = thoughts or (inline if closed else str(content)).removeprefix("<think>").strip()
    return Completion(
        str(refusal or content or ""),
        REFUSED if refusal else _MISSES.get(choice.get("finish_reason")),
        _positions(choice),
        usage=_usage(body.get("usage") or {}),
        model=_name(body.get("model")),
        provider=_name(body.get("provider")),
        fingerprint=_name(body.get("system_fingerprint")),
        reasoning=str(thoughts) if thoughts else None,
    )


def _name(value: Any) -> str | None:
    return str(value) if value else None


def _text_of(parts: list[Any], kind: str) -> str:
    texts = [part[kind] for part in parts if part.get("type") == kind]
    return "".join(_text_of(text, "text") if isinstance(text, list) else text for text in texts)


def _usage(counts: dict[str, Any]) -> Usage:
    n_in = int(counts.get("prompt_tokens") or 0)
    # Gemini bills thinking, but counts it only in the total.
    n_out = max(
        int(counts.get("completion_tokens") or 0), int(counts.get("total_tokens") or 0) - n_in
    )
    details = counts.get("prompt_tokens_details") or {}
    return Usage(
        input_tokens=n_in,
        output_tokens=n_out,
        cache_read_tokens=int(details.get("cached_tokens") or 0),
        cache_write_tokens=int(details.get("cache_write_tokens") or 0),
    )


def _positions(choice: dict[str, Any]) -> list[Position]:
    try:
        return [
            Position(
                str(position["token"]),
                [
                    (str(other["token"]), math.exp(other["logprob"]))
                    for other in position.get("top_logprobs") or ()
                    if _ABSENT_LOGPROB < other["logprob"] <= _ROUNDING_NATS
                ],
            )
            for position in choice["logprobs"]["content"]
        ]
    except (KeyError, TypeError, AttributeError):  # None, or probabilities in name only.
        return []
