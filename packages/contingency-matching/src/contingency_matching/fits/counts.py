"""From a file or a table to a matching line for each subject and measure."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from ..errors import MatchingError, check_count
from ..raw.counting import count_events, holds_medpc
from ..raw.session import SideCodes
from ..raw.starts import refuse_false_starts
from ..tables import selection
from ..tables.coding import Codes, Coding
from ..tables.files import as_table
from ..tables.long import find_side, widen
from ..tables.names import SESSIONS, named
from ..tables.order import RunningOrder
from ..tables.remarks import without_footer, without_notes
from ..tables.selection import Names, as_list, found_in
from ..tables.table import FILE, Table
from .checks.audit import audit
from .compare import Comparison, compare_fits
from .design import Design
from .groups import GroupFit, TableFit, group_means
from .lines import Method, chance_notes, fit_points, fit_warnings
from .measures import check_correction
from .observations import Observations, Terms, count_observations, trial_observations, with_terms


def _grouping(
    table: Table,
    seen: Observations,
    order: RunningOrder,
    point_columns: list[str],
    subject: Names,
    by: Names,
    pool: bool,
    warnings: list[str],
) -> selection.Grouping:
    used, per_trial = [*seen.names, *point_columns], seen.trials is not None
    # Runs of a model are its participants: each may prefer one side, and their sum neither.
    also = ["run"] if per_trial else []
    subjects = selection.subject_columns(table, subject, used, per_trial=per_trial, also=also)
    keys = [*point_columns, *order.names]
    keys = keys or [name for name in table.cells if name not in used and name != FILE][:2]
    return selection.group_rows(table, by, subjects, pool, seen.kept, keys, warnings)


def _over_groups(
    design: Design, fits: list[GroupFit], compare: str | None, notes: list[str], warnings: list[str]
) -> TableFit:
    """The fits, with their means and any comparisons."""
    table, unit = design.table, design.grouping.unit
    comparisons: tuple[Comparison, ...] = ()
    if compare:
        column = table.find(compare)
        unit = None if unit == column else unit
        comparisons = compare_fits([(one.group, one.fit) for one in fits], column, unit)
        if not comparisons:
            raise MatchingError(f"{table.source}: {column} has only one value, so none to compare")
        warnings += dict.fromkeys(
            f"{c.second} - {c.first}: {c.reason}" for c in comparisons if c.reason
        )
    means = group_means(fits, unit, warnings)
    return TableFit(tuple(fits), means, tuple(notes), tuple(warnings), comparisons)


def _check_sums(
    condition: Names, sum_by: Names, last: int | None, min_sessions: int | None
) -> None:
    if condition and sum_by:
        raise MatchingError("use --condition (consecutive rows) or --sum-by (any rows), not both")
    for option, n in (("--last", last), ("--min-sessions", min_sessions)):
        if n is not None and check_count(option, n) and not condition:
            raise MatchingError(f"{option} needs --condition COL, which names each condition")


def fit_table(
    data: Any,
    *,
    behavior: Sequence[str] | None = None,
    reinforcers: Sequence[str] | None = None,
    time: Sequence[str] | None = None,
    term: Terms = (),
    ratios: Sequence[str] | None = None,
    scale: str | None = None,
    side: str | None = None,
    subject: Names = (),
    by: Names = (),
    pool: bool = False,
    compare: str | None = None,
    where: Names = (),
    ignore: Names = (),
    keep_summaries: bool = False,
    condition: Names = (),
    session: Names = (),
    last: int | None = None,
    min_sessions: int | None = None,
    sum_by: Names = (),
    unreinforced: bool | None = None,
    correction: float = 0.0,
    successive: bool | None = None,
    binomial: bool = False,
    discriminability: bool = False,
    choice: str | None = None,
    reward: Names | None = None,
    options: Codes = (),
    missed: Codes = (),
    rewarded: Codes = (),
    amounts: bool = False,
    forced: Names = (),
    free_reward: Names = (),
    response: SideCodes = (),
    reinforcer: SideCodes = (),
    array: str | None = None,
    time_unit: float | None = None,
    event: str | None = None,
    event_time: str | None = None,
    sheet: str | None = None,
    decimal: str | None = None,
    date_order: str | None = None,
    encoding: str | None = None,
) -> TableFit:
    """Fit the matching law to counts, ratios, trials or raw events, as the `fit` command does.

    Args:
        data: A path, a folder, a list of those, a data frame or a mapping of names to columns.
        behavior: The two columns of responses, numerator first. By default the three pairs are
            found by their names.
        reinforcers: The two columns of obtained reinforcers.
        time: The two columns of time spent.
        term: More pairs for the concatenated law, as `{"amount": ("left_ml", "right_ml")}`.
            Each is a value per reinforcer, and is averaged over a point's rows. Give delays with
            their sides swapped, since shorter is better.
        ratios: In place of pairs, the column of behavior ratios and that of reinforcer ratios.
        scale: What those hold: "ratio", "log10", "ln", "log2", "proportion" or "percent". By
            default their names say so, and a plain "log" is base 10.
        side: In a table with a row for each alternative or event, the column that says which.
        subject: The columns that name the subject, if their own names do not say so.
        by: More columns whose values are fitted apart, beside the subject's.
        pool: Fit the subjects together. With `by="model"` and `sum_by="condition"`, this gives
            the benchmark's own estimate from the `counts.csv` that `contingency-llm` exports.
        compare: A column whose values are fitted apart, and tested for differences.
        where: Tests that a row must pass, such as "phase=A,B", "bird!=P4" or "session>=20",
            where s20 compares as 20. Runs of a condition are found before rows are dropped.
        ignore: Columns to leave unused, even if they would change the answer.
        keep_summaries: Fit rows that look like summaries, copies, running totals, gross outliers,
            false starts or codes such as 999.
        condition: Sum each consecutive run of one value of these columns into a point.
        session: The columns that number or date the sessions, if their names do not say so.
        last: Sum only this many sessions from the end of each run. Where a run has no sessions,
            it counts rows.
        min_sessions: Leave out a run with fewer sessions. The default is `last`.
        sum_by: Sum all rows with one value of these columns into a point.
        unreinforced: Also fit responses minus reinforcers. By default, if the names show counts,
            responses are whole numbers, and reinforcers seldom outnumber them.
        correction: Add this to every count, such as 0.5, to keep the zeros. Refused for rates.
        successive: Whether the points are successive sessions, which get a robust interval. By
            default, if there is a session column and rows are not summed.
        binomial: Fit responses by binomial regression, which keeps points with a zero.
        discriminability: Also fit the contingency-discriminability model.
        choice: For a table of trials, its column of choices. This and the next seven are as in
            `learn_table`; forced and free-reward trials are not counted.
        reward: Its column of rewards, or one for each side.
        options: The two choice codes, first one first.
        missed: The choice codes of a missed trial.
        rewarded: The reward codes that mean a reinforcer.
        amounts: The rewards are amounts, though they could be codes.
        forced: The columns, or tests, that mark forced trials.
        free_reward: The column that marks free rewards, or one for each side.
        response: For raw files, each side's code. This and the next five are as in `count_events`.
        reinforcer: Each side's code.
        array: The MED-PC array of time.code values.
        time_unit: The seconds in one unit of the file's times.
        event: An event table's column of events.
        event_time: An event table's column of times.
        sheet: The sheet of a workbook.
        decimal: The decimal mark, "." or ",", where the numbers leave it open.
        date_order: "mdy", "dmy" or "ymd", where the dates leave it open.
        encoding: The encoding of text files. By default it is detected.

    Returns:
        The fits, their means over subjects, any comparisons, and how the table was read.

    Raises:
        MatchingError: The input cannot be used, or an unused column would change the answer. The
            message gives the options to choose from.
    """
    warnings: list[str] = []
    coding = Coding(choice, reward or None, options, missed, rewarded, amounts, forced, free_reward)
    given = {"behavior": behavior, "time": time, "reinforcers": reinforcers}
    per_trial = coding != Coding()
    if discriminability and term:
        raise MatchingError(
            "--discriminability has no place for a --term; keep the rows where that is equal on "
            "both sides, with --where"
        )
    _check_sums(condition, sum_by, last, min_sessions)
    if per_trial and (any(given.values()) or ratios or scale or side or not (condition or sum_by)):
        raise MatchingError(
            "for trials, give --choice, --reward and either --condition COL (blocks) or "
            "--sum-by COL (interleaved), and no columns of counts"
        )
    grouped_by = [*as_list(by), *as_list(compare or ())]
    is_medpc = holds_medpc(data)
    if response or reinforcer or array or time_unit or event or event_time or is_medpc:
        blocks = [*as_list(condition), *as_list(sum_by), *as_list(session), *grouped_by]
        counted = count_events(
            data,
            response=response,
            reinforcer=reinforcer,
            array=array,
            time_unit=time_unit,
            event=event,
            event_time=event_time,
            side=side,
            date_order=date_order,
            subject=() if is_medpc else subject,
            by=() if is_medpc else blocks,
            ignore=() if is_medpc else ignore,
            sheet=sheet,
            encoding=encoding,
        )
        table, warnings = counted.to_table(), list(counted.warnings)
        if not keep_summaries:
            parts = () if is_medpc else [*as_list(condition), *as_list(sum_by), *grouped_by]
            refuse_false_starts(counted.sessions, selection.filtered(table, where), parts)
        keep_summaries = True
        side = date_order = None
        if not is_medpc:  # An event table's own columns were dealt with in counting.
            subject, ignore = (), [name for name in as_list(ignore) if name in table.cells]
    else:
        table = without_notes(as_table(data, sheet, encoding, warnings), warnings)
    if per_trial:
        table = table if keep_summaries else without_footer(table, warnings)
    elif side := side or (None if any(given.values()) or ratios else find_side(table)):
        table = widen(table, table.find(side))
    kept = selection.filtered(table, where)
    filters = dict(selection.parse_filter(table, test)[:2] for test in as_list(where))
    whole, table = table, selection.without_columns(table, ignore)
    notes = [*table.notes, *selection.filter_notes(where)]
    if per_trial:
        seen = trial_observations(table, coding, kept, unreinforced, notes)
    else:
        seen = count_observations(
            table,
            given,
            ratios,
            scale,
            kept,
            whole=whole,
            unreinforced=unreinforced,
            keep_summaries=keep_summaries,
            decimal=decimal,
            notes=notes,
            warnings=warnings,
        )
    if seen.are_ratios and (condition or sum_by or correction or binomial):
        raise MatchingError(
            "ratios cannot be summed, corrected or fitted as counts; give the counts"
        )
    if correction and not per_trial:
        check_correction(table, seen.measures[0], seen.kept, correction)
    seen = with_terms(replace(seen, is_trusted=keep_summaries), table, term, decimal, notes)

    runs, sums, sessions = (found_in(table, names) for names in (condition, sum_by, session))
    order = RunningOrder.of(table, per_trial, sessions, date_order=date_order)
    grouping = _grouping(table, seen, order, runs + sums, subject, grouped_by, pool, warnings)
    if successive is None and (runs or sums or sessions or named(table, SESSIONS)):
        successive = not (runs or sums)
    design = Design(
        table, seen, grouping, order, runs, sums, sessions, last, min_sessions, bool(successive)
    )
    points = design.points(warnings)
    # Values that the user listed go together. Leaving one out says nothing of the others.
    chosen = [name for name, sign in filters.items() if sign[0] == "=" and name in table.cells]
    audit(design, points, chosen, warnings)
    design.report(filters, notes, warnings)

    method = Method(correction, bool(successive), binomial, discriminability)
    fits = fit_points(seen, grouping, points, method, warnings)
    notes += method.notes + chance_notes(fits)
    warnings += fit_warnings(fits, successive)
    return _over_groups(design, fits, compare, notes, warnings)
