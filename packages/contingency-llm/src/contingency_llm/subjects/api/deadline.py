"""A time-out on the whole reply. The SDKs time each read, so a dripped reply never meets theirs."""

from __future__ import annotations

import time
from collections.abc import Iterator
from typing import Any

_DUE = "contingency_due_s"


class Deadline:
    """Hooks for an SDK's HTTP client. They need no thread, which would cost more than a trial.

    No late reply is accepted. One that stalls part-way is given up when the read under way times
    out, which is before twice the limit.
    """

    def __init__(self, limit_s: float) -> None:
        self._limit_s = limit_s

    def start(self, request: Any) -> None:
        """Note when the reply to a request is due."""
        request.extensions.setdefault(_DUE, time.monotonic() + self._limit_s)

    def read(self, response: Any) -> None:
        """Read a response's body, or raise TimeoutError at the first piece that is late."""
        due_s, pieces = response.request.extensions[_DUE], response.iter_raw()

        def in_time() -> Iterator[bytes]:
            for piece in pieces:
                if time.monotonic() > due_s:
                    raise TimeoutError
                yield piece

        response.iter_raw = in_time
        try:
            response.read()
        finally:
            del response.iter_raw
