"""The numbers to fit, from a table of counts or of ratios."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..arrays import Bools, Floats
from ..errors import MatchingError
from ..tables.cells import numbers_in, read_numbers
from ..tables.names import RATES, kind_of, words_in
from ..tables.pairs import Pairs, find_pairs, other_pairs, readings_of
from ..tables.table import Table, flag

SCALES: dict[str, Callable[[Floats], Floats]] = {
    "ratio": lambda values: values,
    "log10": lambda values: 10**values,
    "ln": np.exp,
    "log2": lambda values: 2**values,
    "proportion": lambda values: values / (1 - values),
    "percent": lambda values: values / (100 - values),
}
NINES = (999, 9999, 99999, 999999, 9999999)
SCALE_WORDS = {"ln": "ln", "log": "log10", "proportion": "proportion", "prop": "proportion"}
SCALE_WORDS |= {"percent": "percent", "pct": "percent", "ratio": "ratio"}


@dataclass(frozen=True, eq=False)
class Measure:
    """`terms` is (rows, 4): behavior on each side, then reinforcers on each side."""

    name: str
    columns: Sequence[str]
    terms: Floats


def pair_values(table: Table, names: Sequence[str]) -> Floats:
    """(rows, columns) of columns that may hold anything, with NaN for what is no number."""
    return np.array([numbers_in(table.cells[name]) for name in names]).T


def read_kept(table: Table, names: Sequence[str], kept: Bools, decimal: str | None) -> Floats:
    """Numbers for every row. One that is filtered out may hold anything."""
    if kept.all():
        return read_numbers(table, names, decimal)
    numbers = pair_values(table, names)
    numbers[kept] = read_numbers(table.take(np.flatnonzero(kept)), names, decimal)
    return numbers


def log_ratio(pairs: Floats) -> Floats:
    """Of (rows, 2) values; NaN where there is none."""
    usable = np.asarray(((pairs > 0) & (pairs < np.inf)).all(axis=1))
    safe = np.where(usable[:, None], pairs, 1.0)
    return np.where(usable, np.log10(safe[:, 0] / safe[:, 1]), np.nan)


def correlation(first: Floats, second: Floats) -> float:
    """Over the rows that have both; 0 if either is constant there."""
    both = np.isfinite(first + second)
    if both.sum() < 3 or min(np.ptp(first[both]), np.ptp(second[both])) < 1e-12:
        return 0.0
    return float(np.corrcoef(first[both], second[both])[0, 1])


def refuse_far_codes(table: Table, names: Sequence[str], values: Floats, kept: Bools) -> None:
    """For logarithms and amounts: a -9 or a 999 that dwarfs the other values stands for none."""
    for name, sizes in zip(names, np.where(kept[:, None], abs(values), np.nan).T, strict=True):
        is_code = np.isin(sizes, NINES if not (values < 0).any() else (9, 99, *NINES))
        if (far := is_code & (sizes > 3 * np.nanmax(sizes[~is_code], initial=0))).any():
            raise MatchingError(
                f"{table.place(far.argmax())}: {name} holds {table.cells[name][far.argmax()]}, "
                "which looks like a code for a missing value; leave such cells blank"
            )


def _scale_in(name: str) -> str | None:
    words = words_in(name)
    scale = next((scale for word, scale in SCALE_WORDS.items() if word in words), None)
    return "log2" if "log2" in name.lower() else scale


def find_ratios(table: Table) -> list[str] | None:
    """A ratio of behavior and one of reinforcers, in a table that has no pairs of counts."""
    if any(r.kind == "reinforcers" for r in readings_of(table).values()):
        return None
    scaled = [name for name in table.cells if _scale_in(name)]
    behavior = [name for name in scaled if kind_of(name) in ("behavior", "time")]
    earned = [name for name in scaled if kind_of(name) == "reinforcers"]
    return [*behavior, *earned] if len(behavior) == len(earned) == 1 else None


def from_ratios(
    table: Table,
    names: Sequence[str],
    scale: str | None,
    kept: Bools,
    decimal: str | None,
    notes: list[str],
) -> list[Measure]:
    if scale is not None and scale not in SCALES:
        raise MatchingError(f"the scale is one of {', '.join(SCALES)}, not {scale!r}")
    terms = np.ones((len(table), 4))
    numbers = read_kept(table, names, kept, decimal)
    refuse_far_codes(table, names, numbers, kept)
    for at, (name, values) in enumerate(zip(names, numbers.T, strict=True)):
        own, seen = scale or _scale_in(name), values[kept & np.isfinite(values)]
        if not len(seen):
            raise MatchingError(f"{table.source}: {name} holds no numbers")
        low, high = seen.min(), seen.max(initial=0)
        limit = {"proportion": 1, "percent": 100}.get(own or "", np.inf)
        is_log = own is not None and own.startswith("l")
        fits = high < 30 if is_log else low >= 0 and high <= limit
        # People also say ratio for a share of the total, and for a logarithm.
        is_doubtful = not scale and own in ("ratio", "percent") and high <= 1
        if own is None or not fits or is_doubtful:
            choices = ["log10", "ln"] if low < 0 else ["proportion", "ratio"] if high <= 1 else []
            raise MatchingError(
                f"{table.source}: {name} runs from {low:g} to {high:g}; say what it holds with "
                + " or ".join(flag("scale", one) for one in choices or ["ratio", "percent"])
            )
        with np.errstate(divide="ignore"):
            terms[:, 2 * at] = SCALES[own](values)
        notes.append(f"{('Behavior', 'Reinforcers')[at]}: {name}, on the scale {own}")
    measure = "time" if kind_of(names[0]) == "time" else "total"
    return [Measure(measure, [names[0], "", names[1], ""], terms)]


def _is_time_spent(time: Floats, other: Floats) -> bool:
    """Time spent is measured, and follows the behavior. A hopper's duration is set."""
    is_set = 2 * len(np.unique(time[np.isfinite(time)])) <= len(np.unique(other))
    agreement = correlation(log_ratio(time), log_ratio(other))
    return len(time) < 3 or agreement > 0.9 or (not is_set and agreement > -0.5)


def _refuse_a_smaller_pair(table: Table, pairs: Pairs, earned: Floats, kept: Bools) -> None:
    """R may stand for responses, and then fewer of something else are the reinforcers."""
    for pair in other_pairs(table, [pairs.reinforcers]):
        other = pair_values(table, pair)[kept]
        if pair == pairs.time or not np.isfinite(other).any() or (other > earned).any():
            continue
        if correlation(log_ratio(other), log_ratio(earned)) > 0.5:
            raise MatchingError(
                f"{table.source}: {' / '.join(pairs.reinforcers)} may be responses, as "
                f"{' / '.join(pair)} are fewer and go with them. Give "
                f"{flag('behavior', *pairs.reinforcers)} {flag('reinforcers', *pair)}, "
                f"or {flag('reinforcers', *pairs.reinforcers)}"
            )


def from_counts(
    table: Table,
    given: Mapping[str, Sequence[str] | None],
    kept: Bools,
    decimal: str | None,
    notes: list[str],
    warnings: list[str],
) -> tuple[list[Measure], Pairs]:
    """The total and time measures that the table has."""
    pairs = find_pairs(table, given)
    if pairs.crossed:
        warnings.append("the behavior and reinforcer columns name their sides in opposite orders")
    names = [*pairs.behavior, *pairs.time, *pairs.reinforcers]
    numbers = read_kept(table, names, kept, decimal)
    if not pairs.behavior and not given["reinforcers"]:
        _refuse_a_smaller_pair(table, pairs, numbers[kept, -2:], kept)
    doubted: tuple[str, ...] = ()
    is_guess = pairs.time and pairs.behavior and not given["time"]
    if is_guess and not _is_time_spent(numbers[kept, 2:4], numbers[kept, :2]):
        doubted, pairs = pairs.time, replace(pairs, time=())
    used = {"Behavior": pairs.behavior, "Time": pairs.time, "Reinforcers": pairs.reinforcers}
    notes += [f"{kind}: {' / '.join(pair)}" for kind, pair in used.items() if pair]
    if doubted:
        notes.append(
            f"No time fit: {' / '.join(doubted)} do not vary as time spent does; "
            f"if they are, give {flag('time', *doubted)}"
        )
    measures = []
    for name, pair in (("total", pairs.behavior), ("time", pairs.time)):
        if pair:
            columns = pair + pairs.reinforcers
            measures.append(Measure(name, columns, numbers[:, list(map(names.index, columns))]))
    return measures, pairs


def are_whole_counts(measure: Measure, kept: Bools) -> bool:
    """Whether the numbers allow each reinforcer to be one of the responses."""
    behavior, earned = measure.terms[kept, :2], measure.terms[kept, 2:]
    # Amounts such as yards or cents can outnumber the responses; reinforcers cannot.
    exceed = (earned > behavior).any(axis=1).mean() > 0.2
    # Fractions of a response are usually rates, whose units need not be the reinforcers'.
    return not exceed and not (behavior % 1 > 0).any()


def check_correction(table: Table, measure: Measure, kept: Bools, correction: float) -> None:
    """Half a count is small beside counts, but not beside reinforcers per minute."""
    for name, values in zip(measure.columns, measure.terms[kept].T, strict=True):
        positive = values[values > 0]
        if not len(positive) or correction <= 0.1 * positive.min():
            continue
        is_rate = kind_of(name) != "time" and RATES & set(words_in(name))
        if is_rate or ((positive % 1 > 0).any() and correction > 0.1 * np.median(positive)):
            raise MatchingError(
                f"{table.source}: {name} holds rates, not counts, so adding {correction:g} would "
                "flatten the slope. Fit the counts, or leave out --correction"
            )
