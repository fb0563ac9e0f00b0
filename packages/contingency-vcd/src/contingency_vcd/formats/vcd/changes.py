"""A scanned block of a VCD's body: its changes, sorted into signals."""

import itertools
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...capture import Bytes, Ints
from ..recorder import differs_from_previous


@dataclass
class Scan:
    """The changes in `text[:stop]`, grouped by slot. Those before any timestamp have tick -1."""

    stop: int
    n_lines: int
    ticks: Ints
    levels: Bytes
    groups: list[tuple[int, int, int]]  # slot, from, to
    places: int = 0  # a tick is this decimal place of a timestamp
    first_tick: int | None = None
    last_tick: int | None = None
    starts_with_change: bool = False
    ends_with_timestamp: bool | None = None  # None if there is neither a change nor a timestamp
    skipped_analog: bool = False
    fault: str | None = None  # what is wrong at `stop`
    unfinished: bool = False  # the fault could be the text being cut there


def group_changes(
    slots: NDArray[Any], levels: Bytes, n_wanted: int
) -> tuple[Ints, Bytes, list[tuple[int, int, int]]]:
    """Order the wanted changes slot by slot, less those that repeat a level. Overwrites `slots`.

    Gives their indexes, their levels, and each slot with where its changes start and stop.
    """
    if 0 < n_wanted <= 3:
        order = np.concatenate([np.flatnonzero(slots == slot) for slot in range(n_wanted)])
    else:
        # numpy sorts small integers by radix, with a pass for each byte.
        order = slots.astype(np.min_scalar_type(n_wanted), copy=False).argsort(kind="stable")
        order = order[: np.count_nonzero(slots < n_wanted)]
    slots *= 4
    slots |= levels
    keys = slots.take(order)
    if (keys[1:] == keys[:-1]).any():
        kept = np.flatnonzero(differs_from_previous(keys))
        order, keys = order.take(kept), keys.take(kept)
    lowest_keys = np.arange(0, 4 * n_wanted + 1, 4).astype(keys.dtype)
    bounds: list[int] = np.searchsorted(keys, lowest_keys).tolist()
    groups = [(slot, a, b) for slot, (a, b) in enumerate(itertools.pairwise(bounds)) if a < b]
    return order, (keys & 3).astype(np.uint8, copy=False), groups
