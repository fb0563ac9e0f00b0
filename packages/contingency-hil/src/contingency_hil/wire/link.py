"""The line to the board, and the clock that goes with it."""

from __future__ import annotations

import sys
import time
from abc import ABC, abstractmethod
from collections.abc import Callable
from math import inf
from select import select

# Linux hands a port's bytes over in a kernel thread. When every core is busy, that thread may be
# left waiting for the scheduler's next tick, up to 4 ms away. Each time we wake, the scheduler
# chooses again, so short naps bound that wait. They cost a few percent of one core.
NAP_S = 0.00025 if sys.platform == "linux" else inf


class Link(ABC):
    """Reading and writing raise OSError when the line fails."""

    # Not time.monotonic, which ticks every 15.6 ms on Windows before Python 3.13.
    now_ns: Callable[[], int] = staticmethod(time.perf_counter_ns)
    longest_wait_s = 0.2  # For one read, so that a request to stop is seen soon.

    @abstractmethod
    def read(self, wait_s: float) -> bytes:
        """What has arrived, as soon as anything has. Empty after at most about `wait_s`."""

    @abstractmethod
    def write(self, data: bytes) -> None: ...

    def make_way(self) -> None:
        """Let a command leave before we go on working.

        The kernel often wakes the thread that carries it on this very core, behind us.
        """
        time.sleep(0.0001)


class DescriptorLink(Link):
    """A non-blocking terminal or socket, waited on in the kernel."""

    def __init__(
        self, descriptor: int, receive: Callable[[int], bytes], send: Callable[[bytes], int]
    ) -> None:
        self._waited_on, self._receive, self._send = (descriptor,), receive, send

    def read(self, wait_s: float) -> bytes:
        # select, since poll does not work on terminals in macOS and counts in milliseconds.
        until_s = time.perf_counter() + wait_s
        while not select(self._waited_on, (), (), min(wait_s, NAP_S))[0]:
            if (wait_s := until_s - time.perf_counter()) <= 0:
                return b""
        try:
            if chunk := self._receive(4096):
                return chunk
        except BlockingIOError:  # Another program that opened the port has emptied it.
            return b""
        raise OSError("the port closed")

    def write(self, data: bytes) -> None:
        if self._send(data) < len(data):
            raise OSError("the board takes no more input")
