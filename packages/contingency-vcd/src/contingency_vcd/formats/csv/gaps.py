"""A column of the gaps between rows, which must not be passed over for a given sample rate."""

import re
from fractions import Fraction

from ...errors import VcdError
from ..options import Options
from .header import LEVELS, NUMBER, Header, unit_of

_GAP_WORDS = {"dt", "\N{GREEK SMALL LETTER DELTA}t", "delta", "deltat", "gap", "interval", "period"}


def find_gaps(
    header: Header, names: dict[int, str], cells: dict[int, list[str]], options: Options
) -> tuple[list[int], list[int]]:
    """The columns of gaps that confirm the given rate; failing those, any that may deny it."""
    confirming, doubted = [], []
    for column, name in names.items():
        if not _may_be_gaps(header, column, name, cells[column], options):
            continue
        if _agrees_with_rate(name, cells[column], options.sample_rate_hz):
            confirming.append(column)
        elif _GAP_WORDS & _words(name):
            raise gaps_error([name])
        else:
            doubted.append(column)
    return confirming, [] if confirming else doubted


def _may_be_gaps(
    header: Header, column: int, name: str, cells: list[str], options: Options
) -> bool:
    """Whether a column of a table with no times could be its gaps, going by the first rows."""
    named = {each.casefold() for each in (*(options.wanted or ()), *options.thresholds)}
    unit = header.unit(column, name)
    if header.sample_rate_hz or name.casefold() in named or {"v", "mv", "volt"} & _words(unit):
        return False
    if set(cells) <= LEVELS and not _GAP_WORDS & _words(name):
        return False
    if len(cells) < 2 or not all(map(NUMBER.fullmatch, cells)):
        return False
    # The first gap is often 0, and a coarse clock makes others 0 too.
    gaps = sorted(_numbers(cells[1:]))
    return gaps[0] >= 0 and gaps[len(gaps) // 2] > 0


def _agrees_with_rate(name: str, cells: list[str], rate_hz: Fraction | None) -> bool:
    """Whether each gap is one sample, in the label's unit or else in seconds."""
    unit_s = next(filter(None, map(unit_of, sorted(_words(name)))), Fraction(1))
    gap_in_samples = float(unit_s * (rate_hz or 0))
    samples = [gap * gap_in_samples for gap in _numbers(cells[1:])]
    return abs(sum(samples) / len(samples) - 1) < 0.01 and max(samples) < 1.5


def gaps_error(names: list[str]) -> VcdError:
    """No pattern of values tells gaps from a trace, so the user is asked."""
    flags = " ".join(f'--threshold "{name}=VOLTS"' for name in names[:8])
    return VcdError(
        f"the column {' or '.join(map(repr, names[:8]))} may be the gaps between rows, and does not"
        " confirm --sample-rate. If it is, give the rate that it shows and put its unit in the"
        " label (`dt_us`), or sum it into a `Time [s]` column. If it is a trace, label it `(V)` or"
        f" give {flags}"
    )


def _words(label: str) -> set[str]:
    return set(re.findall(r"[^\W\d_]+", label.casefold()))


def _numbers(cells: list[str]) -> list[float]:
    return [float(cell.replace(",", ".")) for cell in cells]
