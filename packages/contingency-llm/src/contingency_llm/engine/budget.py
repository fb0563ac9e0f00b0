"""The arithmetic of a budget: what is spent, what is set aside, and each subject's share."""

from __future__ import annotations

import math
from collections.abc import Callable
from dataclasses import dataclass, field
from enum import Enum, auto

from ..core.usage import Usage

_RECENCY = 0.1  # The weight of the latest trial in the expected cost of the next.


class Purpose(Enum):
    """What a call is for. A trial may take further calls, as for an option of several tokens."""

    SET_UP = auto()
    NEW_TRIAL = auto()
    SAME_TRIAL = auto()


@dataclass(eq=False)
class Account:
    """One subject's spending, over all the starts of its run.

    Attributes:
        n_planned: The trials in its run.
        likely_usd: The expected cost of a trial. It begins as an estimate and follows the calls.
        most_usd: The cost of a call that fills its room, which stands in until one is priced.
        running: Whether it is still asking trials, and so has a share.
        n_trials: Trials whose first call was answered.
        n_calls: Calls that were answered.
        n_set_up_calls: Those of them that belong to no trial.
        n_lost: Calls without a usable reply. They may have been billed.
        n_unpriced: Answered calls whose cost is unknown.
        n_in_flight: Calls that are admitted and not yet over.
        priced_usd: The cost of the calls whose cost is known.
        reserved_usd: What is set aside for the calls in flight.
        dearest_usd: The highest cost of a trial's call so far.
    """

    n_planned: int
    likely_usd: float = 0.0
    most_usd: float = 0.0
    running: bool = False
    n_trials: int = 0
    n_calls: int = 0
    n_set_up_calls: int = 0
    n_lost: int = 0
    n_unpriced: int = 0
    n_in_flight: int = 0
    priced_usd: float = 0.0
    reserved_usd: float = 0.0
    dearest_usd: float | None = None

    def charge(self, usage: Usage, purpose: Purpose) -> None:
        """Count calls that were answered."""
        self.n_calls += usage.calls
        if purpose is Purpose.SET_UP:
            self.n_set_up_calls += usage.calls
        elif purpose is Purpose.NEW_TRIAL:
            self.n_trials += 1
        if usage.cost_usd is None:
            self.n_unpriced += usage.calls
            return
        self.priced_usd += usage.cost_usd
        if purpose is Purpose.SET_UP:
            return
        if self.dearest_usd is None:
            self.likely_usd = usage.cost_usd
        elif purpose is Purpose.NEW_TRIAL:
            self.likely_usd += _RECENCY * (usage.cost_usd - self.likely_usd)
        else:
            self.likely_usd += _RECENCY * usage.cost_usd
        self.dearest_usd = max(self.dearest_usd or 0.0, usage.cost_usd)

    @property
    def calls_per_trial(self) -> float:
        """The mean so far, or one before there is any."""
        return max(1.0, (self.n_calls - self.n_set_up_calls) / max(1, self.n_trials))

    @property
    def spent_usd(self) -> float:
        """A call whose cost is unknown is charged as the dearest."""
        each_usd = self.most_usd if self.dearest_usd is None else self.dearest_usd
        return self.priced_usd + (self.n_unpriced + self.n_lost) * each_usd

    @property
    def progress(self) -> float:
        """The share of its trials that is answered or being asked."""
        return (self.n_trials + self.n_in_flight) / self.n_planned

    def reserve_usd(self) -> float:
        """What to set aside for the next call, whose cost is known only afterwards."""
        if self.dearest_usd is not None:
            return 2 * self.dearest_usd
        # Or a small budget could never make the one call that tells what calls cost.
        is_first = not (self.n_in_flight or self.n_unpriced or self.n_lost)
        return self.likely_usd if is_first else self.most_usd


@dataclass
class Budget:
    """Limits on calls and dollars, shared so that all subjects get equally far."""

    max_calls: int | None
    max_cost: float | None
    accounts: list[Account] = field(default_factory=list)

    def refusal(self, account: Account) -> str | None:
        """Why the next call does not fit beside those in flight, if it does not."""
        if self.max_calls and self.max_calls <= sum(
            each.n_calls + each.n_lost + each.n_in_flight for each in self.accounts
        ):
            return f"--max-calls {self.max_calls} is used up; raise it to go on"
        if self.max_cost:
            spent_usd = sum(each.spent_usd for each in self.accounts)
            reserved_usd = sum(each.reserved_usd for each in self.accounts)
            if spent_usd + reserved_usd + account.reserve_usd() > self.max_cost:
                return (
                    f"up to ${spent_usd:.4f} is spent, and another call might pass --max-cost "
                    f"{self.max_cost:g}; raise it to go on"
                )
        return None

    def is_ahead(self, account: Account) -> bool:
        """Whether it has had its share, while another subject is still behind it."""
        return (
            account.running
            and self.affordable(account) < account.n_in_flight + 1
            and any(each.running and each.progress < account.progress for each in self.accounts)
        )

    def affordable(self, account: Account) -> float:
        """How many more trials its share is expected to buy."""
        level = math.inf
        if self.max_calls:
            n_left = self.max_calls - sum(each.n_calls + each.n_lost for each in self.accounts)
            level = self._level(n_left, lambda each: each.calls_per_trial)
        if self.max_cost:
            left_usd = self.max_cost - sum(each.spent_usd for each in self.accounts)
            left_usd -= 2 * (account.dearest_usd or 0.0)  # What the last call must set aside.
            level = min(level, self._level(left_usd, lambda each: each.likely_usd))
        return level * account.n_planned - account.n_trials + 1e-6  # Against rounding.

    def _level(self, left: float, per_trial: Callable[[Account], float]) -> float:
        """The share of their runs that all can reach, when those furthest behind go first."""
        level, whole_runs = math.inf, 0.0
        running = [each for each in self.accounts if each.running and per_trial(each)]
        for account in sorted(running, key=lambda each: each.n_trials / each.n_planned):
            if account.n_trials / account.n_planned >= level:
                break
            left += per_trial(account) * account.n_trials
            whole_runs += per_trial(account) * account.n_planned
            level = left / whole_runs
        return level
