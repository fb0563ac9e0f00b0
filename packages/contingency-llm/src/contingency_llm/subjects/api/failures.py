"""What a server's error means: whether it passes with waiting, and whose fault it is."""

from __future__ import annotations

import time
from contextlib import suppress
from email.utils import parsedate_to_datetime
from typing import Any

from ...errors import LlmError, LostReply, Stop, TransientError

_SPENT = (
    "insufficient_quota",
    "credit_balance_exhausted",
    "spend_limit_reached",
    "spend_limit_exceeded",
    "usage_limit_exceeded",
)
_GATEWAY_TIME_OUTS = (504, 524)  # The model behind the gateway may have worked, and billed.


class Rejected(LlmError):
    """The server refuses this request as it stands (400 or 422)."""


class Denied(LlmError):
    """The key is missing, wrong, or not allowed this request."""


class NotFound(LlmError):
    """The server has no such model or path."""


def classify(error: Any, name: str, detail: str, sent_key: bool) -> LlmError:
    """Our error for an SDK's.

    Args:
        error: The SDK's APIStatusError.
        name: The subject's name.
        detail: What the server said, with any key taken out.
        sent_key: Whether the request had a key.
    """
    status, headers = error.status_code, error.response.headers
    message = f"{name}: HTTP {status}: {detail}"
    codes = [str(getattr(error, field, None)) for field in ("error_code", "code", "type")]
    if status == 402 or any(code.endswith(_SPENT) for code in codes):
        return Stop(f"the quota is spent ({message})")
    if status in (401, 403):
        # Not the server's words: they may quote part of the key.
        remedy = "check the key" if sent_key else "none was sent; name one with --api-key-env"
        return Denied(f"{name}: the server refuses access (HTTP {status}); {remedy}")
    if status in (408, 409, 429) or (status >= 500 and status != 501):
        if headers.get("x-should-retry") == "false":
            return Stop(message)
        kind = LostReply if status in _GATEWAY_TIME_OUTS else TransientError
        return kind(message, _retry_after_s(headers))
    if status in (400, 422):
        return Rejected(message)
    return NotFound(message) if status in (404, 405, 501) else LlmError(message)


def classify_in_reply(failure: object, message: str) -> LlmError:
    """Our error for one that came under HTTP 200. A gateway gives the status as its code."""
    code = failure.get("code") if isinstance(failure, dict) else None
    if code == 402 or str(code).endswith(_SPENT):
        return Stop(f"the quota is spent ({message})")
    return Rejected(message) if code in (400, 422) else LostReply(message)


def _retry_after_s(headers: Any) -> float | None:
    for name, per_second in (("retry-after-ms", 1000), ("retry-after", 1)):
        with suppress(KeyError, ValueError):
            return max(1e-3, float(headers[name]) / per_second)
    with suppress(KeyError, ValueError):
        due_s: float = parsedate_to_datetime(headers["retry-after"]).timestamp()
        return max(1e-3, due_s - time.time())
    return None
