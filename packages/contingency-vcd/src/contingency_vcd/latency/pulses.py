"""A line's pulses, and contact bounce among them."""

from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from ..capture import UNKNOWN, Flags, Floats, Ints, Signal


@dataclass(frozen=True)
class Pulses:
    """In ticks. A pulse that is not `whole` ran into the end of the recording or into x."""

    starts: Ints
    ends: Ints
    whole: Flags

    @classmethod
    def of(cls, signal: Signal, active: int) -> "Pulses":
        levels = signal.levels
        after = np.flatnonzero((levels[1:] == active) & (levels[:-1] == 1 - active))
        after += 2
        ends, next_levels = signal.ticks.take(after, mode="clip"), levels.take(after, mode="clip")
        return cls(signal.rising if active else signal.falling, ends, next_levels == 1 - active)

    @property
    def gaps(self) -> Ints:
        """How long the line was idle before each pulse but the first."""
        return self.starts[1:] - self.ends[:-1]

    def joined(self, across: Flags) -> "Pulses":
        """Join the pulses on either side of each flagged gap."""
        if not across.any():
            return self
        first, last = np.append(True, ~across), np.append(~across, True)
        return Pulses(self.starts[first], self.ends[last], self.whole[last])

    def gaps_without(self, events: Ints) -> Flags:
        """Flag the gaps with no event since the start of the pulse before them."""
        n_before = events.searchsorted(self.starts, "right")
        return n_before[1:] <= n_before[:-1]

    def short_gaps(self, tick_s: Fraction) -> Flags:
        """Flag the gaps too short for a new event.

        Too short is under 10 ms and under a twentieth of the usual interval between pulses. Under
        0.5 ms is always too short, unless the usual interval is itself only 1 to 10 ms.
        """
        ticks_per_ms = float(1 / (1000 * tick_s))
        if len(self.starts) < 2:
            return np.zeros(0, np.bool_)
        # The median by time, not by count, since bounces can outnumber the real intervals.
        intervals = np.diff(self.starts)
        intervals.sort()
        usual = intervals[intervals.cumsum().searchsorted(intervals.sum() // 2)]
        floor = 0.5 * ticks_per_ms if usual < ticks_per_ms or usual > 10 * ticks_per_ms else 0
        is_short: Flags = self.gaps < min(max(usual / 20, floor), 10 * ticks_per_ms)
        return is_short


def time_since(events: Ints, ticks: Ints) -> Floats:
    """The time from the latest event to each tick; infinite before the first event."""
    since: Floats = ticks - np.append(-np.inf, events)[events.searchsorted(ticks, "right")]
    return since


def idles_at(signal: Signal, level: int, end_tick: int) -> bool:
    """Whether the line starts at this level and spends most of the recording there."""
    first_level = signal.levels[signal.levels != UNKNOWN][:1]
    return level in first_level and share_at(signal, level, end_tick) > 0.5


def share_at(signal: Signal, level: int, end_tick: int) -> float:
    """The share of the time that the line spends at this level, from its first known value on."""
    known = signal.levels != UNKNOWN
    if not known.any():
        return 0
    is_there = signal.levels == level
    spent = np.diff(signal.ticks).sum(where=is_there[:-1])
    spent += (end_tick - int(signal.ticks[-1])) * is_there[-1]
    return float(spent / max(end_tick - int(signal.ticks[known.argmax(0)]), 1))
