"""Gather each signal's changes as a file goes by, without ever holding them twice."""

from collections import defaultdict
from collections.abc import Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..capture import Bytes, Flags, Ints, Signal
from ..errors import VcdError

MAX_CHANGES = 200_000_000  # 1.8 GB in memory
_MOVE_AT_ONCE = 1 << 20
_LARGE = 1 << 22  # so many ticks come straight from the system, and go back to it when outgrown


class _Track:
    def __init__(self) -> None:
        self.ticks, self.levels = np.empty(0, np.int64), np.empty(0, np.uint8)
        self.size, self.level = 0, -1

    def extend(self, ticks: Ints, levels: Bytes, share_read: float) -> None:
        start = self.size - (levels.item(0) == self.level)
        stop = start + len(ticks)
        if stop > len(self.ticks):
            # Room that is never written to takes no memory, whereas each move takes time.
            room = int(stop * (max(1.3 / share_read, 2) if share_read else 4))
            if not share_read and stop > _LARGE // 16:
                room = max(room, _LARGE)
            self.ticks = _moved(self.ticks, self.size, room)
            self.levels = _moved(self.levels, self.size, room)
        self.levels[start:stop] = levels
        self.ticks[self.size : stop] = ticks if start == self.size else ticks[1:]
        self.size, self.level = stop, levels.item(-1)

    def finish(self) -> Signal:
        self.ticks.resize(self.size, refcheck=False)
        self.levels.resize(self.size, refcheck=False)
        return Signal(self.ticks, self.levels)


def _moved(old: NDArray[Any], size: int, capacity: int) -> NDArray[Any]:
    """Copy from the end, giving the old array's memory back on the way."""
    new = np.empty(min(capacity, MAX_CHANGES), old.dtype)
    for start in reversed(range(0, size, _MOVE_AT_ONCE)):
        new[start:size] = old[start:size]
        old.resize(size := start, refcheck=False)
    return new


class Recorder:
    """A carrier is the identifier, bit or column that holds a signal."""

    def __init__(self, most_changes: int = MAX_CHANGES) -> None:
        self._most_changes = min(most_changes, MAX_CHANGES)
        self._tracks: defaultdict[int, _Track] = defaultdict(_Track)
        self._n_changes = 0
        self.share_read = 0.0  # of the file so far, if known; it foretells how much room is needed

    def add(self, carrier: int, ticks: Ints, levels: Bytes) -> None:
        """Append one or more changes. Neighbouring levels differ; the first may be a repeat."""
        self._n_changes += len(ticks)
        if self._n_changes > self._most_changes:
            raise VcdError(
                f"more than {self._most_changes:,} changes; leave out any line that is a clock or"
                " floating, or record for less time"
            )
        self._tracks[carrier].extend(ticks, levels, self.share_read)

    def add_samples(self, carrier: int, ticks: Ints, levels: Bytes) -> None:
        """Append levels that may repeat."""
        if len(changed := np.flatnonzero(differs_from_previous(levels))):
            self.add(carrier, ticks.take(changed), levels.take(changed))

    def refine(self, factor: int) -> None:
        """Make every tick so far `factor` finer ones."""
        for track in self._tracks.values():
            track.ticks[: track.size] *= factor

    def signals(self, carriers: Mapping[str, int]) -> dict[str, Signal]:
        made = {carrier: self._tracks[carrier].finish() for carrier in set(carriers.values())}
        return {name: made[carrier] for name, carrier in carriers.items()}


def differs_from_previous(values: NDArray[np.generic]) -> Flags:
    """True for the first value and for each that is not its predecessor."""
    differs = np.ones(len(values), np.bool_)
    np.not_equal(values[1:], values[:-1], out=differs[1:])
    return differs
