"""What every format is read into: one-bit signals as integer ticks."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from .errors import VcdError

Ints: TypeAlias = NDArray[np.int64]
Bytes: TypeAlias = NDArray[np.uint8]
Floats: TypeAlias = NDArray[np.float64]
Flags: TypeAlias = NDArray[np.bool_]

UNKNOWN = 2  # x, z and the like


@dataclass(frozen=True, eq=False)
class Signal:
    """The first value of a one-bit signal and each change after it, in file order.

    Attributes:
        ticks: When each level begins, as int64. `rising` and `falling` may be views of these.
        levels: 0, 1, or 2 for unknown. Neighbouring levels differ.
    """

    ticks: Ints
    levels: Bytes

    @cached_property
    def rising(self) -> Ints:
        """Ticks at which a 0 is followed directly by a 1. Copy them before changing any."""
        return self._edges_to(1)

    @cached_property
    def falling(self) -> Ints:
        """Ticks at which a 1 is followed directly by a 0. Copy them before changing any."""
        return self._edges_to(0)

    def _edges_to(self, level: int) -> Ints:
        ticks, levels = self.ticks, self.levels
        if len(levels) and levels[0] == UNKNOWN:
            ticks, levels = ticks[1:], levels[1:]
        if len(levels) and levels.max(0) < UNKNOWN:
            # Known levels alternate, so a view does and nothing is copied.
            return ticks[1 + int(levels[0] == level) :: 2]
        edges: Ints = ticks[1:][(levels[1:] == level) & (levels[:-1] == 1 - level)]
        return edges


@dataclass(frozen=True, eq=False, repr=False)
class Capture(Mapping[str, Signal]):
    """A recording: a mapping from full names to signals. A unique short name works too.

    Attributes:
        signals: The one-bit signals that were kept.
        timescale_s: Seconds per tick, exactly, or None if that is not known.
        sample_rate_hz: The rate, or None if it is not known. A sample can be many ticks.
        start_tick: Where the recording starts.
        end_tick: Where it ends.
        format: "vcd", "sr" or "csv".
        not_logic: The names of buses, reals and analog channels, which were not read.
        warnings: What was wrong with the file, such as a cut. Show these to the user.
    """

    signals: dict[str, Signal]
    timescale_s: Fraction | None
    sample_rate_hz: Fraction | None
    start_tick: int
    end_tick: int
    format: str
    not_logic: tuple[str, ...] = ()
    warnings: tuple[str, ...] = ()

    @property
    def tick_s(self) -> float | None:
        """Seconds per tick, or None if the file does not say. `timescale_s` is exact."""
        return None if self.timescale_s is None else float(self.timescale_s)

    @property
    def duration_s(self) -> float | None:
        """The recording's length, or None if a tick's is not known."""
        if self.timescale_s is None:
            return None
        return float((self.end_tick - self.start_tick) * self.timescale_s)

    def __getitem__(self, name: str) -> Signal:
        return self.signals[resolve(name, self.signals, self.not_logic)]

    def __iter__(self) -> Iterator[str]:
        return iter(self.signals)

    def __len__(self) -> int:
        return len(self.signals)

    def __repr__(self) -> str:
        return f"<Capture ({self.format}) of {_listing(self.signals)}; tick_s={self.tick_s}>"


class _NoSuchSignal(VcdError, KeyError):
    """Also a KeyError, so that `name in capture` and `capture.get(name)` work."""

    __str__ = ValueError.__str__


def _listing(names: Collection[str], most: int = 24) -> str:
    shown = ", ".join(repr(name) for name in list(names)[:most]) or "no one-bit signal"
    return f"{shown} and {len(names) - most} more" if len(names) > most else shown


def _matches(name: str, names: Iterable[str]) -> list[str]:
    def loose(text: str) -> str:
        return "." + text.replace(" ", "").casefold()

    near = [full for full in names if loose(full).endswith(loose(name))]
    return [full for full in near if f".{full}".endswith(f".{name}")] or near


def resolve(name: str, names: Collection[str], not_logic: Iterable[str] = ()) -> str:
    """Find the one full name that ends in `name`; failing that, ignoring spaces and case."""
    matches = [name] if name in names else _matches(name, names)
    if len(matches) == 1:
        return matches[0]
    if matches:
        raise _NoSuchSignal(f"{name!r} could be {_listing(matches)}; give the full name")
    cause = "is not there"
    if _matches(name, not_logic):
        cause = "is not a one-bit logic signal (a CSV's analog trace needs --threshold)"
    raise _NoSuchSignal(f"signal {name!r} {cause}; the recording offers {_listing(names)}")


def select(
    declared: Sequence[tuple[str, int]], wanted: Iterable[str] | None, not_logic: Iterable[str] = ()
) -> dict[str, int]:
    """Map the full name of each wanted signal to the identifier, bit or column that carries it."""
    carriers: dict[str, dict[int, None]] = {}
    for name, carrier in declared:
        carriers.setdefault(name, {})[carrier] = None
    # Two channels can be given one name. Numbering both keeps either from being taken silently.
    offered = {
        f"{name} ({number})" if len(group) > 1 else name: carrier
        for name, group in carriers.items()
        for number, carrier in enumerate(group, 1)
    }
    if wanted is None:
        return offered
    return {full: offered[full] for full in (resolve(name, offered, not_logic) for name in wanted)}
