"""Retries, rate limits and budgets: the one layer around a subject's calls."""

from __future__ import annotations

import math
import random
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import TypeVar

from ..core.subject import AnyAnswer
from ..core.usage import NOTHING_USED, Usage
from ..errors import LlmError, LostReply, Stop, TransientError, check_count
from .budget import Account, Budget, Purpose

T = TypeVar("T")

MAX_ATTEMPTS = 12  # About six minutes of waiting.
FIRST_WAIT_S, LONGEST_WAIT_S, LONGEST_RETRY_AFTER_S = 0.5, 60.0, 900.0
_ONE_CALL = Usage()


@dataclass(frozen=True)
class Limits:
    """Shared by all subjects of one command. Budgets include the runs' earlier spending.

    Args:
        concurrency: Calls in flight over all subjects, or chains in a local batch.
        requests_per_minute: Over all subjects, retries included.
        max_calls: Stop, resumably, after this many calls.
        max_cost: Stop, resumably, before this many US dollars are spent.
        keep_going: Go on although nearly every answer is missed.
        allow_model_change: Go on although another model, provider or fingerprint answers.
    """

    concurrency: int | None = None
    requests_per_minute: float | None = None
    max_calls: int | None = None
    max_cost: float | None = None
    keep_going: bool = False
    allow_model_change: bool = False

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
    """Repeat an attempt that raises TransientError, waiting longer each time."""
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
        self.used = NOTHING_USED  # Since this command began.
        self._budget = Budget(limits.max_calls, limits.max_cost)
        self._has_budget = bool(limits.max_calls or limits.max_cost)
        self._is_paced = bool(limits.concurrency or limits.requests_per_minute)
        self._makes_wait = self._has_budget or bool(limits.concurrency)
        self._lock = threading.Lock()  # Taken directly, which is quicker than by its condition.
        self._changed = threading.Condition(self._lock)
        self._n_tickets = self._n_returned = 0
        self._next_start_s = 0.0

    def open(self, account: Account) -> None:
        """Count a subject's spending against the budget."""
        self._budget.accounts.append(account)

    def close(self, account: Account) -> None:
        """Leave the rest of a subject's share to the others."""
        with self._lock:
            account.running = False
            self._changed.notify_all()

    def affordable(self, account: Account) -> float:
        """How many more trials a subject's share of the budget is expected to buy."""
        if not self._has_budget:
            return math.inf
        with self._lock:
            return self._budget.affordable(account)

    def call(
        self,
        account: Account,
        send: Callable[[], AnyAnswer],
        purpose: Purpose,
        stopped: threading.Event,
    ) -> AnyAnswer:
        """Make a call, with retries. Stop is raised if the limits or `stopped` forbid it."""

        def wait(seconds: float) -> None:
            if stopped.wait(seconds):
                raise Stop("stopped")

        return with_retries(lambda: self._attempt(account, send, purpose, stopped), wait)

    def _attempt(
        self,
        account: Account,
        send: Callable[[], AnyAnswer],
        purpose: Purpose,
        stopped: threading.Event,
    ) -> AnyAnswer:
        with self._lock:
            reserve_usd = self._reserve(account, purpose, stopped) if self._has_budget else 0.0
            account.n_in_flight += 1
            account.reserved_usd += reserve_usd
            wait_s = self._take_turn() if self._is_paced else 0.0
        usage, is_lost = None, False
        try:
            if wait_s and stopped.wait(wait_s):
                raise Stop("stopped")
            # A trial that is partly paid for is finished, so that it can be stored.
            if stopped.is_set() and purpose is not Purpose.SAME_TRIAL:
                raise Stop("stopped")
            answer = send()
            usage = answer.usage = answer.usage or _ONE_CALL
            return answer
        except LostReply:
            is_lost = True
            raise
        finally:
            with self._lock:
                self._n_returned += 1
                account.n_in_flight -= 1
                account.reserved_usd -= reserve_usd
                account.n_lost += is_lost
                if usage:
                    self.used = self.used.plus(usage)
                    account.charge(usage, purpose)
                if self._makes_wait:
                    self._changed.notify_all()

    def _reserve(self, account: Account, purpose: Purpose, stopped: threading.Event) -> float:
        """Wait until the call fits the budget and the subject's share; say what to set aside."""
        budget, is_new = self._budget, purpose is Purpose.NEW_TRIAL
        while (refusal := budget.refusal(account)) or (is_new and budget.is_ahead(account)):
            if stopped.is_set():
                raise Stop("stopped")
            if refusal and not any(each.n_in_flight for each in budget.accounts):
                raise Stop(refusal)
            self._changed.wait()
        return account.reserve_usd()

    def _take_turn(self) -> float:
        """Wait for a slot, and say how many seconds the rate limit adds."""
        # First come, first served: with a semaphore one subject's threads can keep the slots.
        ticket, n_slots = self._n_tickets, self.limits.concurrency or math.inf
        self._n_tickets += 1
        while ticket >= self._n_returned + n_slots:
            self._changed.wait()
        if not self.limits.requests_per_minute:
            return 0.0
        now_s = time.monotonic()
        start_s = max(now_s, self._next_start_s)
        self._next_start_s = start_s + 60 / self.limits.requests_per_minute
        return start_s - now_s
