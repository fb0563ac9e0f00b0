"""Results as text, CSV, HTML and strict JSON."""

import csv
import dataclasses
import html
import io
import math
import re
from collections.abc import Iterable, Mapping, Sequence
from typing import Any

NUMBER = re.compile(r"[+-]?(\d+\.?\d*|\.\d+)(e[+-]?\d+)?", re.ASCII | re.IGNORECASE)
# For dataclass fields that serve plots and later steps, and stay out of to_dict().
INTERNAL = {"internal": True}


def spreadsheet_safe(cell: object) -> object:
    """Guard a cell of CSV output, so that no spreadsheet runs it as a formula.

    Args:
        cell: Any value.

    Returns:
        Text that could start a formula, with an apostrophe in front. Anything else, including a
        negative number, comes back unchanged.
    """
    if not isinstance(cell, str) or NUMBER.fullmatch(cell):
        return cell
    runs = cell.startswith(("\t", "\r")) or cell.lstrip().startswith(("=", "+", "-", "@"))
    return f"'{cell}" if runs else cell


def plain(value: Any) -> Any:
    """`value` in the types of strict JSON."""
    if isinstance(value, float):
        return float(value) if math.isfinite(value) else None
    if value is None or isinstance(value, str | int):
        return value
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if isinstance(value, Mapping):
        return {key: plain(item) for key, item in value.items()}
    return value.to_dict() if isinstance(value, Result) else plain(value.tolist())


def to_csv(records: Sequence[Mapping[str, object]], notes: Sequence[str] = ()) -> str:
    """Records as CSV text.

    `notes` go in the first row of a last column, which leaves the file a plain table.
    """
    text = io.StringIO()
    names = list(dict.fromkeys(name for record in records for name in record))
    rows: list[Sequence[object]] = [names]
    rows += [[record.get(name) for name in names] for record in records]
    if notes and records:
        last = ["read_as", ". ".join(notes), *[""] * (len(records) - 1)]
        rows = [[*row, cell] for row, cell in zip(rows, last, strict=True)]
    csv.writer(text, lineterminator="\n").writerows(map(spreadsheet_safe, row) for row in rows)
    # CSV is also printed to terminals, which a file's escape codes must not steer.
    return re.sub(r"[\0-\x08\x0b\x0c\x0e-\x1f\x7f-\x9f]", " ", text.getvalue())


def show(value: float | None, interval: Sequence[float] | None = None, digits: int = 3) -> str:
    """An estimate with its interval, or a dash."""
    if value is None:
        return "-"
    ends = f" [{interval[0]:z.{digits}f}, {interval[1]:z.{digits}f}]" if interval else ""
    return f"{value:z.{digits}f}{ends}"


def short_list(items: Iterable[object], limit: int = 12) -> str:
    """A list for a message, cut short when it is long."""
    names = [str(item)[:60] for item in items]
    more = f" and {len(names) - limit} more" if len(names) > limit else ""
    return ", ".join(names[:limit]) + more


def printable(text: str) -> str:
    """The text with a space for each control code, so that a file cannot steer the terminal."""
    return text if text.isprintable() else "".join(c if c.isprintable() else " " for c in text)


# A line of text, or a table whose first row is its header.
Block = str | list[list[str]]


def _as_text(block: Block) -> str:
    if isinstance(block, str):
        return printable(block)
    widths = [max(map(len, column)) for column in zip(*block, strict=True)]
    return "\n".join(printable("  ".join(map(str.ljust, row, widths))).rstrip() for row in block)


def _as_html(block: Block) -> str:
    if isinstance(block, str):
        return f"<p>{html.escape(block)}</p>" if block else ""
    rows = []
    for number, row in enumerate(block):
        tag = "td" if number else "th"
        rows.append("".join(f"<{tag}>{html.escape(cell)}</{tag}>" for cell in row))
    return "<table>" + "".join(f"<tr>{row}</tr>" for row in rows) + "</table>"


class Result:
    """A dataclass that prints as text, shows as tables in a notebook and converts to JSON."""

    def to_dict(self) -> dict[str, Any]:
        """The result in the types of strict JSON. What cannot be estimated is None."""
        fields = dataclasses.fields(self)  # type: ignore[arg-type]
        return {f.name: plain(getattr(self, f.name)) for f in fields if f.metadata != INTERNAL}

    def blocks(self) -> list[Block]:
        """What `print` shows: lines of text, and tables whose first row is the header."""
        return [repr(self)]

    def __str__(self) -> str:
        return "\n".join(map(_as_text, self.blocks()))

    def _repr_html_(self) -> str:
        warnings = [f"Warning: {warning}" for warning in getattr(self, "warnings", ())]
        return "".join(map(_as_html, [*self.blocks(), *warnings]))
