"""pyControl's log, as a plain table of events."""

import numpy as np

from ..errors import MatchingError
from ..tables.column import Column
from ..tables.selection import without_columns
from ..tables.table import Table, caseless, fold

PYCONTROL = ("time", "type", "subtype", "content")
PYCONTROL_TYPES = {"info", "variable", "warning", "error", "print", "state", "event"}
PYCONTROL_INFO = {"subject_id": "subject", "start_time": "start", "task_name": "program"}


def is_pycontrol(table: Table) -> bool:
    return set(map(fold, table.cells)) >= set(PYCONTROL)


def pycontrol_events(table: Table) -> Table:
    """Its first rows describe the session, and its times are in seconds."""
    kinds, subtypes, content = (table.columns[table.find(name)] for name in PYCONTROL[1:])
    kinds, texts = list(map(caseless, kinds)), list(map(caseless, content))
    # A state or a printed line may echo the name of the event that caused it.
    owner: dict[str, str] = {}
    for wanted in ("print", "state", "event"):
        owner |= {text: wanted for text, kind in zip(texts, kinds, strict=True) if kind == wanted}
    for row, kind in enumerate(kinds):
        if kind not in PYCONTROL_TYPES and texts[row] in owner:
            raise MatchingError(f"{table.place(row)}: {kind!r} is not one of pyControl's types")
    rows = [row for row, kind in enumerate(kinds) if owner.get(texts[row]) == kind]
    events = without_columns(table.take(np.array(rows, dtype=int)), ["type", "subtype"])
    cells = {"time_s" if fold(name) == "time" else name: c for name, c in events.cells.items()}
    for key, name in PYCONTROL_INFO.items():
        # Files may have been joined end to end.
        if told := [row for row, subtype in enumerate(subtypes) if subtype.lower() == key]:
            latest = np.maximum(np.searchsorted(told, rows) - 1, 0)
            cells[name] = Column(content[row] for row in told).take(latest)
    return Table(table.source, cells, events.row_numbers, notes=table.notes)
