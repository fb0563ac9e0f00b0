"""Retries, rate limits and budgets: the one layer around a subject's calls."""

from __future__ import annotations

import math
import random
import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeVar

from ..core.protocols import Answer
from ..core.usage import NOTHING_USED, Usage, total
from ..errors import LlmError, LostReply, TransientError, check_count

T = TypeVar("T")

MAX_ATTEMPTS = 12  # About six minutes of waiting.
FIRST_WAIT_S, LONGEST_WAIT_S, LONGEST_RETRY_AFTER_S = 0.5, 60.0, 900.0


class Stop(LlmError):
    """The run stops for a reason that is no fault of its input."""


@dataclass(frozen=True)
class Limits:
    """Shared by all subjects of one command. Budgets include the runs' earlier spending."""

    concurrency: int | None = None
    requests_per_minute: float | None = None
    max_calls: int | None = None
    max_cost: float | None = None  # US dollars
    keep_going: bool = False  # Go on although nearly every answer is unreadable.

    def __post_init__(self) -> None:
        if self.concurrency is not None:
            check_count("concurrency", self.concurrency, high=512)
        if self.max_calls is not None:
            check_count("max_calls", self.max_calls)
        for name in ("requests_per_minute", "max_cost"):
            value = getattr(self, name)
            if value is not None and not 0 < value < math.inf:
                raise LlmError(f"{name} must be above 0, not {value!r}")


def with_retries(attempt: Callable[[], T], wait: Callable[[float], object] = time.sleep) -> T:
    n_failed = 0
    while True:
        try:
            return attempt()
        except TransientError as error:
            n_failed += 1
            backoff_s = min(FIRST_WAIT_S * 2 ** (n_failed - 1), LONGEST_WAIT_S)
            asked_s = error.retry_after_s
            if n_failed == MAX_ATTEMPTS:
                raise Stop(f"{n_failed} attempts failed, the last with: {error}") from error
            if asked_s is not None and asked_s > LONGEST_RETRY_AFTER_S:
                raise Stop(f"the provider asks for a wait of {asked_s:.0f} s: {error}") from error
            wait(asked_s or backoff_s * random.SystemRandom().uniform(0.75, 1))


class Gate:
    """Admits calls one by one, within the limits, and counts what they used."""

    def __init__(self, limits: Limits) -> None:
        self.limits = limits
        self.used = NOTHING_USED
        self._slots = threading.Semaphore(limits.concurrency or 2**30)
        self._changed = threading.Condition()
        self._n_in_flight = 0
        self._reserved_usd = 0.0
        self._dearest_usd: dict[str, float] = {}
        self._next_start_s = 0.0
        self._n_lost = 0  # Replies. Each counts as a call, and keeps its money set aside.

    def count_earlier(self, subject: str, set_up: Usage, trials: Sequence[Usage | None]) -> None:
        self.used = total([self.used, set_up, *trials])
        if costs_usd := [usage.cost_usd for usage in trials if usage and usage.cost_usd]:
            self._dearest_usd[subject] = max(costs_usd)

    def call(self, subject: str, ask: Callable[[], Answer], stopped: threading.Event) -> Answer:
        return with_retries(lambda: self._attempt(subject, ask, stopped), stopped.wait)

    def _attempt(self, subject: str, ask: Callable[[], Answer], stopped: threading.Event) -> Answer:
        with self._slots:
            reserved_usd, wait_s = self._admit(subject)
            usage = None
            try:
                if stopped.wait(wait_s):
                    raise Stop("stopped")
                answer = ask()
                usage = answer.usage = answer.usage or Usage()
                return answer
            except LostReply:
                with self._changed:
                    self._n_lost += 1
                    reserved_usd /= 2  # Half of it stays set aside: the dearest call's cost.
                raise
            finally:
                self._release(subject, reserved_usd, usage)

    def _admit(self, subject: str) -> tuple[float, float]:
        limits = self.limits
        with self._changed:
            while True:
                # A call's cost is known only afterwards, so twice the dearest yet is set aside.
                reserve_usd = 2 * self._dearest_usd.get(subject, 0)
                spent_usd = self.used.cost_usd
                n_calls = self.used.calls + self._n_lost + self._n_in_flight
                if limits.max_calls and n_calls >= limits.max_calls:
                    reason = f"--max-calls {limits.max_calls} is used up; raise it to go on"
                elif limits.max_cost is None:
                    break
                elif spent_usd is None:
                    reason = "a call reported no token counts, so --max-cost cannot be kept"
                elif spent_usd + self._reserved_usd + reserve_usd >= limits.max_cost or (
                    subject not in self._dearest_usd and self._n_in_flight
                ):
                    reason = (
                        f"${spent_usd:.4f} is spent, and another call might pass --max-cost "
                        f"{limits.max_cost:g}; raise it to go on"
                    )
                else:
                    break
                if not self._n_in_flight:
                    raise Stop(reason)
                self._changed.wait()
            self._n_in_flight += 1
            self._reserved_usd += reserve_usd
            now_s = time.monotonic()
            start_s = max(now_s, self._next_start_s)
            self._next_start_s = start_s + 60 / (limits.requests_per_minute or math.inf)
            return reserve_usd, start_s - now_s

    def _release(self, subject: str, reserved_usd: float, usage: Usage | None) -> None:
        with self._changed:
            self._n_in_flight -= 1
            self._reserved_usd -= reserved_usd
            if usage:
                self.used = self.used.plus(usage)
                dearest_usd = self._dearest_usd.get(subject, 0)
                self._dearest_usd[subject] = max(dearest_usd, usage.cost_usd or 0)
            self._changed.notify_all()
