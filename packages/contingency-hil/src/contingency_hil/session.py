"""One session of a schedule, with the pause for each reinforcer. It is handed the time."""

from __future__ import annotations

from math import inf, nextafter
from operator import index
from random import SystemRandom
from typing import NamedTuple

from .errors import HilError
from .schedules.program import Program
from .schedules.simple import EPSILON_S

# A timer served within this long keeps its own time, so that lateness does not add up.
# After a longer stall the schedule goes on from the present: missed reinforcers are not made up.
STALL_S = 0.05

Row = tuple[float, str, *tuple[float | str | None, ...]]  # A line of the OKL log.


class Reinforcer(NamedTuple):
    time_s: float
    operandum: int
    earned: bool  # By a response, rather than by time alone.


class Session:
    """Steps a schedule from time 0. Responses during a reinforcer count but earn nothing.

    The seed is `seed`, else the program's, else drawn. With `record`, `rows` gathers the log.
    """

    def __init__(
        self,
        program: Program,
        *,
        seed: int | None = None,
        reinforcer_duration_s: float = 0.0,
        target_reinforcers: int | None = None,
        record: bool = False,
    ) -> None:
        seed = program.seed if seed is None else seed
        self.seed = SystemRandom().randrange(2**32) if seed is None else index(seed)
        if self.seed < 0:
            raise HilError(f"the seed must be 0 or more, not {seed}")
        if not 0 <= reinforcer_duration_s < inf:
            raise HilError(f"a reinforcer cannot last {reinforcer_duration_s} s")
        if target_reinforcers is not None and (target_reinforcers < 1 or target_reinforcers % 1):
            raise HilError(f"a session needs at least 1 whole reinforcer, not {target_reinforcers}")
        self.program = program
        self.reinforcer_duration_s = reinforcer_duration_s
        self.target_reinforcers = target_reinforcers
        self.n_responses = self.n_reinforcers = 0
        self.finished = self._halted = False
        self.due_s = 0.0  # When `tick` is next needed.
        self.rows: list[Row] = [(0.0, "state_change", "IDLE", "RUNNING")] if record else []
        self._record = record
        self._n_operanda = program.n_operanda
        self._schedule = program.build(self.seed)
        self._now_s = 0.0
        self._feeding: int | None = None
        self._stimulus: str | None = None
        self.tick(0.0)

    def respond(
        self, now_s: float, operandum: int = 0, device_time_s: float | None = None
    ) -> list[Reinforcer]:
        """Take a response. Give the reinforcers that time brought before it, then its own."""
        if not 0 <= operandum < self._n_operanda:
            raise HilError(f"no operandum {operandum}: the schedule has {self._n_operanda}, from 0")
        given = self.advance(now_s)
        self.n_responses += 1
        if self._record:
            label = self._label(operandum)
            self.rows.append((now_s, "response", self.n_responses, label, device_time_s))
        if self._feeding is None and not self._halted:
            given += self._step(now_s, now_s, operandum)
        return given

    def advance(self, now_s: float) -> list[Reinforcer]:
        """On a simulated clock: let time pass, and serve each timer at the moment it is due."""
        if not self._now_s - EPSILON_S <= now_s < inf:
            raise HilError(f"time cannot go from {self._now_s} s to {now_s} s")
        given = []
        while self.due_s <= now_s + EPSILON_S:
            given += self.tick(min(self.due_s, now_s))
        self._now_s = now_s
        return given

    def tick(self, now_s: float) -> list[Reinforcer]:
        """On a real clock: serve every timer that is due. What they bring starts now."""
        given = []
        while self.due_s <= now_s + EPSILON_S:
            schedule_s = self.due_s if now_s - self.due_s < STALL_S else now_s
            if self._feeding is not None:
                self._end_reinforcer(now_s)
            if not self.finished:
                given += self._step(now_s, schedule_s, None)
        return given

    def set_up_s(self, operandum: int) -> float:
        """From when, until `due_s`, the next response is sure to pay. inf promises nothing."""
        return (
            self._schedule.set_up_s(operandum)
            if self._feeding is None and not self._halted
            else inf
        )

    def halt(self) -> None:
        """Reinforce no more. Responses are still counted."""
        self._halted, self.due_s = True, inf

    def _step(self, now_s: float, schedule_s: float, operandum: int | None) -> list[Reinforcer]:
        paid = self._schedule.step(schedule_s, operandum)
        if paid is None:
            # Always later, if only by a rounding error, so that serving timers comes to an end.
            self.due_s = max(self._schedule.due_s(), nextafter(schedule_s, inf))
            if self._record and (stimulus := self._schedule.stimulus()) != self._stimulus:
                self.rows.append((now_s, "component_change", self._stimulus or "", stimulus))
                self._stimulus = stimulus
            return []
        self.n_reinforcers += 1
        self._feeding, self.due_s = paid, now_s + self.reinforcer_duration_s
        if self._record:
            self.rows += [
                (now_s, "reinforcer_start", self.n_reinforcers, 1.0, self._label(paid)),
                (now_s, "state_change", "RUNNING", "REINFORCING"),
            ]
        return [Reinforcer(now_s, paid, paid == operandum)]

    def _end_reinforcer(self, now_s: float) -> None:
        if self.n_reinforcers == self.target_reinforcers:
            self.finished = True
            self.halt()
        if self._record:
            self.rows += [
                (now_s, "reinforcer_end", self.n_reinforcers, self._label(self._feeding)),
                (now_s, "state_change", "REINFORCING", "RUNNING"),
            ]
            if self.finished:
                self.rows.append((now_s, "state_change", "RUNNING", "FINISHED"))
        self._feeding = None

    def _label(self, operandum: int | None) -> int | None:
        return operandum if self._n_operanda > 1 else None
