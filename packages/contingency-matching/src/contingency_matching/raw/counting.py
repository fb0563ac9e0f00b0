"""Raw files in, a table of counts out."""

import math
from collections import Counter
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import Any

from ..errors import EmptyTableError, MatchingError
from ..result import Block, Result, short_list, to_csv
from ..tables.files import as_table, paths_in, read_source
from ..tables.formats.medpc import is_medpc, read_records
from ..tables.formats.source import Source
from ..tables.selection import Names, as_list
from ..tables.table import Table, caseless, fold, from_columns
from .events import EventLayout, count_table
from .medpc import count_records
from .session import EventCodes, SessionCounts, SideCodes
from .starts import in_date_order


@dataclass(frozen=True)
class EventCounts(Result):
    """What `count` prints. Its `--json` has these fields.

    Attributes:
        sessions: In order of their start, where the files tell it.
        notes: How the files were read.
        warnings: What to look at.
    """

    sessions: tuple[SessionCounts, ...]
    notes: tuple[str, ...]
    warnings: tuple[str, ...]

    def records(self) -> list[dict[str, Any]]:
        """Flatten the result for a data frame.

        Returns:
            A row for each session. Each subject's sessions are numbered from 1.
        """
        rows = []
        numbers: Counter[str] = Counter()
        for one in self.sessions:
            numbers[subject := caseless(one.subject or "")] += 1
            row: dict[str, Any] = {"subject": one.subject, "session": numbers[subject]}
            # The file's own session column knows of sessions that are missing here.
            row |= {"start": one.start, **one.labels}
            for stem in ("responses", "reinforcers", "time_s"):
                row |= {f"{stem}_{side}": n for side, n in (getattr(one, stem) or {}).items()}
            rows.append(row | {"changeovers": one.changeovers, "file": one.file})
        names = dict.fromkeys(name for row in rows for name in row if row[name] not in (None, ""))
        if any(fold(name) == "session" != name for name in names):
            del names["session"]
        names.setdefault("changeovers")
        return [{name: row.get(name) for name in names} for row in rows]

    def to_csv(self) -> str:
        """Convert to CSV.

        Returns:
            The `records`, with the notes in a last column, `read_as`.
        """
        return to_csv(self.records(), self.notes)

    def to_table(self) -> Table:
        """Convert to a table.

        Returns:
            The `records`, as `fit_table` takes them.
        """
        rows = self.records()
        columns = {name: [row[name] for row in rows] for name in rows[0]}
        return from_columns(columns, "the counted sessions").noting(*self.notes)

    def blocks(self) -> list[Block]:
        table = self.to_table()
        return [*self.notes, "", [list(table.cells), *(list(row.values()) for row in table.rows)]]


def _without_copies(sessions: Sequence[SessionCounts], warnings: list[str]) -> list[SessionCounts]:
    """Each only once: a folder often holds a backup of its own files."""
    fullest = sorted(sessions, key=lambda one: -sum(one.responses.values()))
    first: dict[object, SessionCounts] = {}
    copies = set()
    for one in fullest:
        # A subject starts only one session at a moment. Short of that, the events must agree.
        is_timed = ":" in (one.start or "")
        counts = repr((one.responses, one.reinforcers, one.time_s, one.changeovers))
        key = (
            one.subject,
            one.start,
            *one.labels.items(),
            "" if is_timed and one.subject else one.opening or counts,
        )
        kept = first.setdefault(key, one)
        is_evident = is_timed or (one.file != kept.file and sum(one.responses.values()) >= 20)
        if kept is not one and is_evident:
            copies.add(id(one))
            warnings.append(f"{one.file} repeats a session of {kept.file}; it is counted once")
    sessions = [one for one in sessions if id(one) not in copies]
    if idle := [one.file for one in sessions if not any(one.responses.values())]:
        warnings.append(f"no response was found in a session of {short_list(idle, 5)}")
    worked = (one for one in sessions if any(one.responses.values()))
    if unpaid := [one.file for one in worked if not any(one.reinforcers.values())]:
        warnings.append(f"no reinforcer was found in a session of {short_list(unpaid, 5)}")
    return sessions


def _tables(sources: Iterable[Source], warnings: list[str]) -> Iterator[Table]:
    """A logger that is switched on and off again leaves a file with only a header."""
    for source in sources:
        try:
            yield read_source(source)
        except EmptyTableError as error:
            warnings.append(str(error))


def _count_tables(
    tables: Iterable[Table],
    codes: EventCodes,
    layout: EventLayout,
    notes: list[str],
    warnings: list[str],
) -> list[SessionCounts]:
    counted = [count_table(table, codes, layout, notes, warnings) for table in tables]
    if not counted:
        raise MatchingError(warnings[-1])
    if absent := [c for c in codes.all if not any(c in one.seen for one in counted)]:
        raise MatchingError(f"no event is called {short_list(absent)}; {counted[0].contents}")
    # A running count is no label, though it stands still in a very short or one-sided session.
    n_varying = Counter(name for one in counted for name in one.varying)
    varying = {name for name, n in n_varying.items() if 2 * n > len(counted)}
    return [
        replace(session, labels={k: v for k, v in session.labels.items() if k not in varying})
        for one in counted
        for session in one.sessions
    ]


def holds_medpc(data: Any) -> bool:
    """Whether `data` names MED-PC files. Standard input is not looked at."""
    first = Source((paths_in(data, []) or ["-"])[0])
    return first.is_file and is_medpc(first)


def count_events(
    data: Any,
    *,
    response: SideCodes = (),
    reinforcer: SideCodes = (),
    array: str | None = None,
    time_unit: float | None = None,
    event: str | None = None,
    event_time: str | None = None,
    side: str | None = None,
    date_order: str | None = None,
    subject: Names = (),
    by: Names = (),
    ignore: Names = (),
    sheet: str | None = None,
    encoding: str | None = None,
) -> EventCounts:
    """Count responses, reinforcers, time and changeovers in each session of raw files.

    A MED-PC session with no subject is named after its box, and one that is in two files is
    counted once. An event table starts a session at each new subject, session or date, where its
    clock starts over, and after ten hours with no event. Another column that divides a session into
    parts with several reinforcers each must be named in `subject`, `by` or `ignore`.

    Args:
        data: MED-PC files or tables with a row for each event: a path, a folder, a list of
            those, or a data frame.
        response: Each side's code, as `{"left": ".12", "right": ".13"}` or `["left=.12", ...]`.
            A code is a time.code decimal, a MED-PC variable such as `L` or `C(1)`, or the name of
            an event. Time.code values may count from the start or from the last event. A
            variable is an array of one event's times, in which zeros are padding, or a total,
            which gives no time. The first side is the numerator of later fits.
        reinforcer: The same for reinforcers. One code given for every side is credited to the
            side of the last response, which may be logged just after it, at the same time.
        array: The MED-PC array of time.code values. By default, the one that holds the codes.
        time_unit: The seconds in one unit of the file's times. By default it comes from the
            length of MED-PC's sessions, or from a column name such as `time_ms`.
        event: An event table's column of events. By default, the one that holds the codes.
        event_time: An event table's column of times. By default, the one that keeps rising.
        side: An event table's column of sides, where its events do not name them. The sides
            of `response` are then its values: `{"left": "press", "right": "press"}`. By default,
            the column that holds those.
        date_order: "mdy", "dmy" or "ymd". By default it follows from impossible dates, from a
            date such as 2024-03-31 in a file's name, or from the sessions being days apart.
        subject: An event table's columns that name the subject.
        by: Columns of an event table at whose changes a new row of counts begins.
        ignore: Columns of an event table to leave unused.
        sheet: The sheet of a workbook.
        encoding: The encoding of text files. By default it is detected.

    Returns:
        The counts of every session.

    Raises:
        MatchingError: A file cannot be read, or a code is in no session. The message then lists
            the codes that there are.
    """
    codes = EventCodes.of(response, reinforcer)
    if time_unit is not None and not 0 < time_unit < math.inf:
        raise MatchingError(f"the time unit must be above 0 seconds, not {time_unit}")
    notes: list[str] = []
    warnings: list[str] = []
    paths = paths_in(data, warnings)
    first = Source(paths[0], sheet, encoding) if paths else None
    # One at a time, so that a thousand files are never in memory together.
    sources = (
        first if first and path == first.path else Source(path, sheet, encoding)
        for path in paths or ()
    )
    if first and is_medpc(first):
        if event or event_time or side or subject or by or ignore or sheet:
            raise MatchingError("MED-PC files have no columns or sheets to choose among")
        records = (record for source in sources for record in read_records(source))
        sessions = count_records(records, codes, array, time_unit, notes, warnings)
    elif array:
        raise MatchingError("--array applies only to MED-PC files")
    else:
        layout = EventLayout(
            event, event_time, side, time_unit, as_list(subject), as_list(by), as_list(ignore)
        )
        tables = _tables(sources, warnings) if paths else [as_table(data, sheet, encoding, [])]
        sessions = _count_tables(tables, codes, layout, notes, warnings)
    ordered = tuple(_without_copies(in_date_order(sessions, date_order, notes), warnings))
    return EventCounts(ordered, tuple(dict.fromkeys(notes)), tuple(dict.fromkeys(warnings)))
