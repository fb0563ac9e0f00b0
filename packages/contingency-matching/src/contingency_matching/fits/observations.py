"""What a table's rows hold for a matching fit: counts, ratios or trials."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property

import numpy as np

from ..arrays import Bools, Floats
from ..errors import MatchingError
from ..learners.rules import MISSED
from ..tables.coding import Coding, Trials, read_trials
from ..tables.pairs import other_pairs, readings_of
from ..tables.summaries import check_copies, without_summaries
from ..tables.table import Table
from .measures import (
    Measure,
    are_whole_counts,
    find_ratios,
    from_counts,
    from_ratios,
    read_kept,
    refuse_far_codes,
)
from .points import Points

# {"amount": ("left", "right")}, or [("amount", "left", "right")] as on the command line.
Terms = Mapping[str, Sequence[str]] | Sequence[Sequence[str]]
FREQUENT = "Reinforcers are frequent, so an indifferent subject's unreinforced slope is below 0"


@dataclass(frozen=True, eq=False)
class Observations:
    """`kept` marks the rows to fit. `names` are the columns read, and `spare` the unread pairs.

    `is_guess` says that the reinforcers were found by name, and `is_trusted` that the numbers are
    to be fitted as they stand. `terms` has the other pairs of the concatenated law.
    """

    measures: list[Measure]
    kept: Bools
    names: list[str]
    spare: list[tuple[str, str]] = field(default_factory=list)
    trials: Trials | None = None
    are_ratios: bool = False
    is_guess: bool = False
    is_trusted: bool = False
    terms: dict[str, Floats] = field(default_factory=dict)

    @cached_property
    def observed(self) -> Bools:
        """`kept`, without the missed trials."""
        return self.kept & (self.trials.choices != MISSED) if self.trials else self.kept

    def sums(self, points: Points) -> Floats:
        """The (points, 4) terms of the first measure."""
        return points.counts(self.trials) if self.trials else points.sums(self.measures[0].terms)[0]


def with_terms(
    seen: Observations, table: Table, term: Terms, decimal: str | None, notes: list[str]
) -> Observations:
    listed = [[name, *pair] for name, pair in term.items()] if isinstance(term, Mapping) else term
    if any(len(one) != 3 for one in listed) or len({one[0] for one in listed}) < len(listed):
        raise MatchingError("each term needs a name of its own and two columns")
    terms, names = {}, list(seen.names)
    for name, *given in listed:
        pair = list(map(table.find, given))
        terms[name] = read_kept(table, pair, seen.kept, decimal)
        if not seen.is_trusted:
            refuse_far_codes(table, pair, terms[name], seen.kept)
        notes.append(f"Term {name}: {' / '.join(pair)}")
        names += pair
    return replace(seen, names=names, terms=terms)


def trial_observations(
    table: Table, coding: Coding, kept: Bools, unreinforced: bool | None, notes: list[str]
) -> Observations:
    trials = read_trials(table, coding, kept)
    notes += trials.notes
    if np.count_nonzero(trials.rewards) != np.count_nonzero(trials.rewards == 1):
        notes.append("Each reward above 0 counts as one reinforcer, whatever its amount")
    kinds = "responses", "reinforcers"
    columns = [f"{kind}[{side}]" for kind in kinds for side in trials.options]
    names = ["total"] if unreinforced is False else ["total", "unreinforced"]
    measures = [Measure(name, columns, np.empty((0, 4))) for name in names]
    if trials.forced.any():  # For counting, a forced trial is no response.
        trials = replace(trials, choices=np.where(trials.forced, np.int8(MISSED), trials.choices))
    return Observations(measures, kept, trials.names, trials=trials)


def count_observations(
    table: Table,
    given: Mapping[str, Sequence[str] | None],
    ratios: Sequence[str] | None,
    scale: str | None,
    kept: Bools,
    *,
    whole: Table,
    unreinforced: bool | None,
    keep_summaries: bool,
    decimal: str | None,
    notes: list[str],
    warnings: list[str],
) -> Observations:
    """`whole` is the table with its ignored columns."""
    if ratios and (any(given.values()) or len(ratios) != 2):
        raise MatchingError("--ratios takes two columns, in place of the pairs of counts")
    ratios = ratios or (None if any(given.values()) else find_ratios(table))
    if ratios:
        names = list(map(table.find, ratios))
        measures = from_ratios(table, names, scale, kept, decimal, notes)
        spare, are_counts, has_responses = [], False, False
        # A summary is one of the numbers as they were written.
        numbers: Floats = np.repeat(read_kept(table, names, kept, decimal), 2, axis=1)
    else:
        if scale:
            raise MatchingError("--scale goes with --ratios COL COL")
        measures, pairs = from_counts(table, given, kept, decimal, notes, warnings)
        names = [*pairs.behavior, *pairs.time, *pairs.reinforcers]
        spare = other_pairs(table, [pairs.reinforcers, pairs.behavior, pairs.time])
        numbers = measures[0].terms
        are_counts, has_responses = pairs.are_counts, bool(pairs.behavior)
    if not keep_summaries:
        unread = [name for pair in spare for name in pair]
        unread += [name for name, reading in readings_of(table).items() if reading.kind]
        kept = without_summaries(table, names + unread, numbers, kept, warnings)
        check_copies(whole, names, numbers, kept, warnings)
    if unreinforced and not has_responses:
        raise MatchingError("an unreinforced fit needs counts of responses")
    if has_responses and unreinforced is None:
        unreinforced = are_counts and are_whole_counts(measures[0], kept)
        if not unreinforced:
            notes.append("No unreinforced fit: if both pairs are counts, ask with --unreinforced")
    if unreinforced:
        measures.insert(1, replace(measures[0], name="unreinforced"))
        responses, earned = np.nansum(numbers[kept].reshape(-1, 2, 2), axis=(0, 2))
        if earned > 0.25 * responses:
            notes.append(FREQUENT)
    return Observations(
        measures,
        kept,
        names,
        spare,
        are_ratios=bool(ratios),
        is_guess=not (ratios or given["reinforcers"]),
    )
