"""Schedules with one requirement. Times are seconds from 0, and boundaries are inclusive."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator
from math import inf
from random import Random

EPSILON_S = 1e-9


class Schedule:
    """The engine's interface, and by itself extinction."""

    def step(self, now_s: float, operandum: int | None = None) -> int | None:
        """Take a response, or a tick (None). Give the operandum whose feeder pays, or None."""
        return None

    def due_s(self) -> float:
        """When a tick next changes something: inf for never, -inf for at once."""
        return inf

    def set_up_s(self, operandum: int) -> float:
        """From when, until `due_s`, the next response is sure to pay. inf promises nothing."""
        return inf

    def component(self) -> str | None:
        """The active component as the log names it, in Chain, Mult and Mix."""
        return None

    def step_blocked(self, now_s: float, operandum: int) -> bool:
        """Take a response inside a changeover delay. True if Conc must hold a reinforcer."""
        return self.step(now_s, operandum) is not None

    def restart(self, now_s: float, *, met: bool) -> None:
        """Begin again when Alt or Conj pays. A requirement that was not met is given up."""

    def observe(self, now_s: float) -> None:
        """Note a response made while this component waits for the others in Conj."""


class Ratio(Schedule):
    """FR, VR and, with `progressive`, PR."""

    def __init__(self, requirements: Iterator[float], *, progressive: bool = False) -> None:
        self._requirements, self._progressive = requirements, progressive
        self._left = self._required = next(requirements)

    def step(self, now_s: float, operandum: int | None = None) -> int | None:
        if operandum is None:
            return None
        self._left -= 1
        if self._left > 0:
            return None
        self._left = self._required = next(self._requirements)
        return operandum

    def set_up_s(self, operandum: int) -> float:
        return -inf if self._left <= 1 else inf

    def step_blocked(self, now_s: float, operandum: int) -> bool:
        return (self._progressive or self._left > 1) and super().step_blocked(now_s, operandum)

    def restart(self, now_s: float, *, met: bool) -> None:
        if not met and not self._progressive:
            self._required = next(self._requirements)
        self._left = self._required


class RandomRatio(Schedule):
    def __init__(self, mean: float, seed: int) -> None:
        self._probability, self._random, self._held = 1 / mean, Random(seed).random, False

    def step(self, now_s: float, operandum: int | None = None) -> int | None:
        if operandum is None or not (self._held or self._random() < self._probability):
            return None
        self._held = False
        return operandum

    def step_blocked(self, now_s: float, operandum: int) -> bool:
        self._held = self.step(now_s, operandum) is not None
        return False

    def restart(self, now_s: float, *, met: bool) -> None:
        self._held = False


class Interval(Schedule):
    """FI, VI and RI, with or without a limited hold."""

    def __init__(self, intervals: Iterator[float], hold_s: float | None) -> None:
        self._intervals, self._hold_s = intervals, hold_s or inf
        self._deadline_s = self._interval_s = next(intervals)

    def step(self, now_s: float, operandum: int | None = None) -> int | None:
        if now_s + EPSILON_S < self._deadline_s:
            return None
        lapsed = now_s > self._deadline_s + self._hold_s + EPSILON_S
        if lapsed or operandum is not None:
            self._interval_s = next(self._intervals)
            self._deadline_s = now_s + self._interval_s
        return None if lapsed else operandum

    def due_s(self) -> float:
        # The hold's last instant still pays, so the tick that ends it comes just after.
        return self._deadline_s + self._hold_s + 1e-6

    def set_up_s(self, operandum: int) -> float:
        return self._deadline_s if self._hold_s == inf else inf

    def step_blocked(self, now_s: float, operandum: int) -> bool:
        # A hold could lapse inside the delay and lose the reinforcer, so Conc keeps that one.
        return self._hold_s < inf and super().step_blocked(now_s, operandum)

    def restart(self, now_s: float, *, met: bool) -> None:
        if not met:
            self._interval_s = next(self._intervals)
        self._deadline_s = now_s + self._interval_s


class Time(Schedule):
    """FT, VT, RT and, with `resetting`, DRO. The first step only starts the timer."""

    def __init__(self, intervals: Iterator[float], *, resetting: bool = False) -> None:
        self._intervals, self._resetting = intervals, resetting
        self._interval_s, self._deadline_s = next(intervals), -inf

    def step(self, now_s: float, operandum: int | None = None) -> int | None:
        if self._deadline_s == -inf or (self._resetting and operandum is not None):
            self._deadline_s = now_s + self._interval_s
        elif now_s + EPSILON_S >= self._deadline_s:
            self._interval_s = next(self._intervals)
            self._deadline_s = now_s + self._interval_s
            return operandum or 0
        return None

    def due_s(self) -> float:
        return self._deadline_s

    def restart(self, now_s: float, *, met: bool) -> None:
        if not met:
            self._interval_s = next(self._intervals)
        self._deadline_s = -inf


class LowRate(Schedule):
    """DRL. The first response has no predecessor, and pays."""

    def __init__(self, pause_s: float) -> None:
        self._pause_s, self._last_s = pause_s, -inf

    def step(self, now_s: float, operandum: int | None = None) -> int | None:
        if operandum is None:
            return None
        waited_s, self._last_s = now_s - self._last_s, now_s
        return operandum if waited_s + EPSILON_S >= self._pause_s else None

    def observe(self, now_s: float) -> None:
        self._last_s = now_s


class HighRate(Schedule):
    """DRH: `count` responses within a sliding window, which a reinforcer does not clear."""

    def __init__(self, window_s: float, count: int = 2) -> None:
        self._window_s, self._times_s = window_s, deque([-inf] * count, maxlen=count)

    def step(self, now_s: float, operandum: int | None = None) -> int | None:
        if operandum is None:
            return None
        self.observe(now_s)
        return operandum if now_s - self._times_s[0] <= self._window_s + EPSILON_S else None

    def observe(self, now_s: float) -> None:
        self._times_s.append(now_s)
