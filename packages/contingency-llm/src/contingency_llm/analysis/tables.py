"""Tables of text cells, which the terminal and the report both show."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from dataclasses import dataclass

NONE = "-"


@dataclass(frozen=True)
class Table:
    """A table of a `Summary`.

    Args:
        title: Shown above it.
        header: The columns' names.
        rows: The cells, already as text.
        notes: Lines shown below it.
        report_only: Leave it out of the terminal.
    """

    title: str
    header: Sequence[str] = ()
    rows: Sequence[Sequence[str]] = ()
    notes: Sequence[str] = ()
    report_only: bool = False


def as_text(tables: Iterable[Table]) -> str:
    """The tables as the terminal shows them."""
    from tabulate import tabulate

    parts = []
    for table in tables:
        if table.report_only:
            continue
        header, rows = table.header, table.rows
        align = ["left", *["right"] * (len(header) - 1)]
        body = rows and tabulate(rows, header, "plain", disable_numparse=True, colalign=align)
        parts.append("\n".join(str(line) for line in (table.title, body, *table.notes) if line))
    return "\n\n".join(filter(None, parts))


def number(value: float | None, digits: int = 3) -> str:
    """A number as a cell."""
    return NONE if value is None else f"{value:z.{digits}f}"


def interval(bounds: Sequence[float | None] | None, digits: int = 3) -> str:
    """An interval as a cell."""
    if bounds is None or None in bounds:
        return NONE
    return " to ".join(number(bound, digits) for bound in bounds)


def p_value(value: float | None) -> str:
    """A p value as a cell."""
    return "<0.001" if value is not None and value < 0.001 else number(value)


def quoted_p(value: float) -> str:
    """A p value, inside a sentence."""
    return "p < 0.001" if value < 0.001 else f"p = {value:.3f}"


def counted(count: int, noun: str) -> str:
    """A number of things, such as "1 trial" or "2,000 trials"."""
    return f"{count:,} {noun}" + ("" if count == 1 else "s")
