"""A column of the gaps between rows, which must not be passed over for a given sample rate."""

import re
from fractions import Fraction

from ...errors import VcdError
from ..options import Options
from .header import LEVELS, NUMBER, Header, unit_of

_GAP_WORDS = {"dt", "\N{GREEK SMALL LETTER DELTA}t", "delta", "deltat", "gap", "interval", "period"}


def may_be_gaps(header: Header, column: int, name: str, cells: list[str], options: Options) -> bool:
    """Whether a column of a table with no times could be its gaps, going by the first rows."""
    named = {each.casefold() for each in (*(options.wanted or ()), *options.thresholds)}
    unit = header.units[column] if column < len(header.units) else name
    if header.sample_rate_hz or name.casefold() in named or {"v", "mv", "volt"} & _words(unit):
        return False
    if set(cells) <= LEVELS and not is_labelled_as_gaps(name):
        return False
    # The first gap is often 0.
    return len(cells) > 1 and all(map(NUMBER.fullmatch, cells)) and min(_numbers(cells[1:])) > 0


def is_labelled_as_gaps(name: str) -> bool:
    return bool(_GAP_WORDS & _words(name))


def agrees_with_rate(name: str, cells: list[str], rate_hz: Fraction | None) -> bool:
    """Whether each gap is one sample, in the label's unit or else in seconds."""
    unit_s = next(filter(None, map(unit_of, sorted(_words(name)))), Fraction(1))
    gap_in_samples = float(unit_s * (rate_hz or 0))
    samples = [gap * gap_in_samples for gap in _numbers(cells[1:])]
    return abs(sum(samples) / len(samples) - 1) < 0.01 and max(samples) < 1.5


def gaps_error(name: str) -> VcdError:
    return VcdError(
        f"the column {name!r} may be the gaps between rows, and does not confirm --sample-rate."
        " If it is, give the rate that it shows and put its unit in the label (`dt_us`), or sum it"
        f' into a `Time [s]` column. If it is a trace, give --threshold "{name}=VOLTS" too'
    )


def _words(label: str) -> set[str]:
    return set(re.findall(r"[^\W\d_]+", label.casefold()))


def _numbers(cells: list[str]) -> list[float]:
    return [float(cell.replace(",", ".")) for cell in cells]
