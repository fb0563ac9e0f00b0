"""Holding signals back, so that none lands between a command and its row in the log."""

from __future__ import annotations

import contextlib
import signal
import threading
from collections.abc import Iterator

_NAMES = "SIGINT", "SIGTERM", "SIGHUP", "SIGBREAK"


@contextlib.contextmanager
def held_signals(*, pass_on: bool) -> Iterator[list[int]]:
    """Gives the signals received so far. With `pass_on`, the first takes effect after the block."""
    received: list[int] = []
    numbers = [getattr(signal, name) for name in _NAMES if hasattr(signal, name)]
    before = {
        number: signal.signal(number, lambda number, _: received.append(number))
        for number in (numbers if threading.current_thread() is threading.main_thread() else [])
        if signal.getsignal(number) not in (signal.SIG_IGN, None)  # nohup ignores SIGHUP.
    }
    try:
        yield received
    finally:
        for number, handler in before.items():
            signal.signal(number, handler)
        if pass_on and received:
            signal.raise_signal(received[0])
