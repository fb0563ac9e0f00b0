"""One session of a schedule, with the pause for each reinforcer. It is handed the time."""

from __future__ import annotations

from math import inf, nextafter
from operator import index
from random import SystemRandom
from typing import NamedTuple

from ..errors import HilError
from .program import Program
from .simple import EPSILON_S

Row = tuple[float, str, *tuple[float | str | None, ...]]  # A line of the OKL log.


class Reinforcer(NamedTuple):
    """A reinforcer that the schedule has given.

    Attributes:
        time_s: When it starts, in seconds from the session's start.
        operandum: Whose feeder runs, from 0.
        earned: True if a response brought it, and False if time alone did.
    """

    time_s: float
    operandum: int
    earned: bool


class Session:
    """Steps a schedule from time 0. What it gives depends only on the times of the responses.

    Responses during a reinforcer, or after the end, are counted but never reach the schedule. A
    keyword that is given takes the place of the program's annotation.

    Args:
        program: The schedule, from `parse_schedule`.
        seed: For random schedules. By default that of `@algorithm`, or else one is drawn.
        reinforcer_duration_s: How long each reinforcer lasts. By default that of `@reinforcer`,
            or else 0.
        target_reinforcers: End after this many. By default as `@session_end` says, or never.
        session_time_s: End at this time, or when a reinforcer in progress then is over. By
            default as `@session_end` says, or never.
        record: Gather the log's rows in `rows`, as the host of a chamber does.

    Attributes:
        seed: The seed in use, with which the session can be repeated.
        n_responses: Responses on the schedule's operanda so far.
        n_reinforcers: Reinforcers so far.
        n_skipped_reinforcers: Those left out because of `skip_free_reinforcers`.
        finished: Whether the session has reached its count or its time.
        now_s: The latest time that the session was given.

    Raises:
        HilError: A value is out of range.
    """

    def __init__(
        self,
        program: Program,
        *,
        seed: int | None = None,
        reinforcer_duration_s: float | None = None,
        target_reinforcers: int | None = None,
        session_time_s: float | None = None,
        record: bool = False,
    ) -> None:
        seed = program.seed if seed is None else seed
        self.seed = SystemRandom().randrange(2**32) if seed is None else index(seed)
        if reinforcer_duration_s is None:
            reinforcer_duration_s = program.terms.reinforcer_duration_s or 0.0
        if target_reinforcers is None:
            target_reinforcers = program.terms.target_reinforcers
        if session_time_s is None:
            session_time_s = program.terms.session_time_s
        if self.seed < 0:
            raise HilError(f"the seed must be 0 or more, not {seed}")
        if not 0 <= reinforcer_duration_s < inf:
            raise HilError(f"a reinforcer cannot last {reinforcer_duration_s} s")
        if target_reinforcers is not None and (target_reinforcers < 1 or target_reinforcers % 1):
            raise HilError(f"a session needs at least 1 whole reinforcer, not {target_reinforcers}")
        if session_time_s is not None and not 0 < session_time_s < inf:
            raise HilError(f"a session cannot last {session_time_s} s")
        self.program = program
        self.reinforcer_duration_s = reinforcer_duration_s
        self.target_reinforcers = target_reinforcers
        self.session_time_s = session_time_s
        self.n_responses = self.n_reinforcers = self.n_skipped_reinforcers = 0
        self.finished = self._halted = False
        self.now_s = 0.0
        self.rows: list[Row] = [(0.0, "state_change", "IDLE", "RUNNING")] if record else []
        self._record = record
        self._n_operanda = program.n_operanda
        self._schedule = program.build(self.seed)
        self._end_s = inf if session_time_s is None else session_time_s
        self._next_timer_s = 0.0
        self._feeding: int | None = None
        self._component: str | None = None
        self._n_response_rows = 0
        self._skip_free_until_s = -inf
        self.advance(0.0)

    def respond(
        self, now_s: float, operandum: int = 0, device_time_s: float | None = None
    ) -> list[Reinforcer]:
        """Take a response.

        Args:
            now_s: When it was made, in seconds from the session's start.
            operandum: Which lever or key, from 0. Only `Conc` has more than one.
            device_time_s: The board's own stamp, for the log.

        Returns:
            The reinforcers that time alone brought before the response, and then its own.

        Raises:
            HilError: The schedule has no such operandum, or time went back.
        """
        if not 0 <= operandum < self._n_operanda:
            raise HilError(f"no operandum {operandum}: the schedule has {self._n_operanda}, from 0")
        given = self.advance(now_s)
        self.n_responses += 1
        if self._record:
            self.log_response(self._label(operandum), device_time_s)
        if self._feeding is None and not self._halted:
            given += self._step(now_s, operandum)
        return given

    def advance(self, now_s: float) -> list[Reinforcer]:
        """Let time pass with no response, and serve each timer at the moment it is due.

        Args:
            now_s: The new time, in seconds from the session's start.

        Returns:
            The reinforcers that time alone brought, as on FT or DRO.

        Raises:
            HilError: Time went back.
        """
        if not self.now_s - EPSILON_S <= now_s < inf:
            raise HilError(f"time cannot go from {self.now_s} s to {now_s} s")
        given = []
        while self._next_timer_s <= now_s + EPSILON_S:
            timer_s = min(self._next_timer_s, now_s)
            if self._feeding is not None:
                self._end_reinforcer(timer_s)
            if timer_s + EPSILON_S >= self._end_s:
                self._finish(timer_s)
            else:
                given += self._step(timer_s, None)
        self.now_s = now_s
        return given

    @property
    def due_s(self) -> float:
        """The earliest time at which `advance` could give a reinforcer or end the session."""
        if self._feeding is None:
            return self._next_timer_s
        # The end of a reinforcer needs no one's attention by itself.
        return max(self._next_timer_s, min(self._schedule.due_s(), self._end_s))

    def set_up_s(self, operandum: int) -> float:
        """From when, until `due_s`, the next response is sure to pay.

        Args:
            operandum: Where that response would be made.

        Returns:
            A time in seconds, or infinity where nothing can be promised.
        """
        if self._halted:
            return inf
        set_up_s = self._schedule.set_up_s(operandum)
        return set_up_s if self._feeding is None else max(set_up_s, self._next_timer_s)

    def log_response(self, operandum: int | None, device_time_s: float | None) -> None:
        """Add a response at `now_s` to the rows, without giving it to the schedule.

        Args:
            operandum: As the log shows it. It may lie outside the schedule.
            device_time_s: The board's own stamp.
        """
        self._n_response_rows += 1
        self.rows.append((self.now_s, "response", self._n_response_rows, operandum, device_time_s))

    def skip_free_reinforcers(self, until_s: float) -> None:
        """Leave out reinforcers by time alone, so that a stalled host does not make them all up.

        Args:
            until_s: Those that fall due before this time are counted and not given.
        """
        self._skip_free_until_s = until_s

    def halt(self, now_s: float) -> None:
        """Reinforce no more, and cut short a reinforcer in progress. Responses are still counted.

        Args:
            now_s: When the feeder is turned off.
        """
        if self._feeding is not None:
            self.now_s = max(self.now_s, min(self._next_timer_s, now_s))
            self._end_reinforcer(self.now_s)
        self._halted, self._next_timer_s = True, inf

    def _step(self, now_s: float, operandum: int | None) -> list[Reinforcer]:
        paid = self._schedule.step(now_s, operandum)
        if paid is not None and paid != operandum and now_s < self._skip_free_until_s:
            self.n_skipped_reinforcers += 1
            paid = None
        if paid is None:
            # Always later, if only by a rounding error, so that serving timers comes to an end.
            due_s = max(self._schedule.due_s(), nextafter(now_s, inf))
            self._next_timer_s = min(due_s, self._end_s)
            if self._record and (component := self._schedule.component()) != self._component:
                self.rows.append((now_s, "component_change", self._component or "", component))
                self._component = component
            return []
        self.n_reinforcers += 1
        self._feeding, self._next_timer_s = paid, now_s + self.reinforcer_duration_s
        if self.n_reinforcers == self.target_reinforcers:
            self._end_s = now_s
        if self._record:
            self.rows += [
                (now_s, "reinforcer_start", self.n_reinforcers, 1.0, self._label(paid)),
                (now_s, "state_change", "RUNNING", "REINFORCING"),
            ]
        return [Reinforcer(now_s, paid, earned=paid == operandum)]

    def _end_reinforcer(self, now_s: float) -> None:
        if self._record:
            self.rows += [
                (now_s, "reinforcer_end", self.n_reinforcers, self._label(self._feeding)),
                (now_s, "state_change", "REINFORCING", "RUNNING"),
            ]
        self._feeding = None

    def _finish(self, now_s: float) -> None:
        self.finished = True
        self.halt(now_s)
        if self._record:
            self.rows.append((now_s, "state_change", "RUNNING", "FINISHED"))

    def _label(self, operandum: int | None) -> int | None:
        return operandum if self._n_operanda > 1 else None
