"""OKL v1 (OperantKitLog) session logs: writing their lines, and reading them back."""

from __future__ import annotations

import os
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from math import isfinite
from pathlib import Path
from typing import Any, NamedTuple

from ..errors import LogError
from ..schedules.session import Row

MAGIC = "# OKL v1"
_DECLARED = {
    "response": "id:int operandum:int? device_time:float?",
    "reinforcer_start": "id:int potency:float operandum:int?",
    "reinforcer_end": "id:int operandum:int?",
    "state_change": "from:str to:str",
    "component_change": "from:str to:str",
    "phase_enter": "label:str name:str? time:str? location:str? cue:str?",
    "phase_exit": "label:str",
}
# Labels of notes. Each note's text is a count, or a delay in seconds.
LOST_RESPONSES, SKIPPED_REINFORCERS = "host:lost_responses", "host:skipped_reinforcers"
LATE_REINFORCER, LOST_REINFORCERS = "host:late_reinforcer", "host:lost_reinforcers"

_REQUIRED = {"session_name": (str,), "clock_type": (str,), "session_start": (float, int)}
_ESCAPED = {"\\": "\\", "n": "\n", "r": "\r", "t": "\t"}
_QUOTED = str.maketrans({raw: f"\\{code}" for code, raw in (_ESCAPED | {'"': '"'}).items()})
_IN_A_CELL = str.maketrans({raw: f"\\{code}" for code, raw in _ESCAPED.items()})
_NAME = r"[A-Za-z_][A-Za-z0-9_]*"

Value = str | int | float | bool


def format_header(fields: Mapping[str, Value | None], meta: Mapping[str, Value | None]) -> str:
    def assignments(prefix: str, values: Mapping[str, Value | None]) -> Iterator[str]:
        for key, value in values.items():
            if isinstance(value, str):
                yield f'{prefix}{key} = "{value.translate(_QUOTED)}"'
            elif value is not None:
                yield f"{prefix}{key} = {str(value).lower()}"

    events = (f"#   {name:18}: {columns}" for name, columns in _DECLARED.items())
    lines = [MAGIC, *assignments("# ", fields), "# meta:", *assignments("#   ", meta)]
    return "\n".join([*lines, "# events:", *events, "# ---\n"])


def note_rows(time_s: float, label: str, text: str) -> list[Row]:
    """An event that OKL has no type for, as a phase of no length.

    A type of our own would be legal, but OperantKit's reader raises on one.
    """
    label, text = (cell.translate(_IN_A_CELL) for cell in (label, text))
    name = "\\-" if text == "-" else text
    return [(time_s, "phase_enter", label, name, None, None, None), (time_s, "phase_exit", label)]


def format_rows(rows: Iterable[Row]) -> str:
    """Rows hold numbers, fixed words and what `note_rows` has escaped."""
    return "".join(["\t".join(["-" if v is None else str(v) for v in row]) + "\n" for row in rows])


class Event(NamedTuple):
    """One row of a log.

    Attributes:
        time_s: As written. Subtract the log's `origin_s` for session time.
        type: Such as "response" or "reinforcer_start".
        fields: By the names that the log declares. None where an optional one is absent.
    """

    time_s: float
    type: str
    fields: dict[str, Any]


@dataclass
class Log:
    """A session's log, as `read_okl` gives it.

    Attributes:
        header: The top-level fields, such as `subject_id` and `wall_clock_start`.
        meta: The writer's own fields, such as `dsl` and `seed`.
        notes: The header's free notes.
        events: The rows, in order.
        warnings: What was left out in reading: a last line that was cut off.
    """

    header: dict[str, Value] = field(default_factory=dict)
    meta: dict[str, Value] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    events: list[Event] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    @property
    def origin_s(self) -> float:
        """When the session began, on the rows' own clock."""
        for event in self.events:
            if event.type == "state_change" and event.fields == {"from": "IDLE", "to": "RUNNING"}:
                return event.time_s
        # Some writers count from session_start, and some use the clock that it was read from.
        start_s = float(self.header["session_start"])
        return start_s if self.events and self.events[0].time_s >= start_s else 0.0


class _Column(NamedTuple):
    name: str
    convert: Callable[[str], Value]
    optional: bool


def read_okl(path: str | os.PathLike[str]) -> Log:
    """Read a session's log.

    Args:
        path: An OKL v1 file from any writer.

    Returns:
        The log. A last line that was cut off is left out, and named in its `warnings`.

    Raises:
        LogError: The file cannot be read, or breaks the format. The message gives the line.
    """
    log, codebook = Log(), dict[str, list[_Column]]()
    number, section = 1, ""
    try:
        # Bytes, since only LF ends a line and a torn one may stop inside a character.
        with Path(path).open("rb") as file:
            first = file.readline(80).decode("utf-8-sig", errors="replace").rstrip("\r\n")
            if first != MAGIC:
                raise ValueError(f"expected {MAGIC!r} in UTF-8, found {first[:20]!r}")
            for raw in file:
                number += 1
                if section != "body":
                    section = _header_line(raw.decode().rstrip("\r\n"), section, log, codebook)
                elif not raw.strip():
                    continue
                elif raw.endswith(b"\n"):
                    log.events.append(_event(raw.decode().rstrip("\r\n"), codebook))
                else:
                    log.warnings.append(f"{path}, line {number}: cut off, and left out")
        if section != "body":
            raise ValueError("the file ends before the header's closing '# ---'")
    except OSError as error:
        raise LogError(f"cannot read {path}: {error.strerror}") from error
    except UnicodeDecodeError as error:
        raise LogError(f"{path}, line {number}: not UTF-8; save the file as UTF-8") from error
    except ValueError as error:
        raise LogError(f"{path}, line {number}: {error}") from error
    return log


def _header_line(line: str, section: str, log: Log, codebook: dict[str, list[_Column]]) -> str:
    """Take in one line, and give the section that the next is in."""
    text = line[1:].strip()
    if not line.startswith("#"):
        raise ValueError("a header line starts with '#', and the header ends with '# ---'")
    if text == "---":
        for key, types in _REQUIRED.items():
            if type(log.header.get(key)) not in types:
                raise ValueError(f"the header needs {key}, of type {types[0].__name__}")
        return "body"
    if text in ("notes:", "meta:", "events:"):
        return text[:-1]
    if not text:
        return section
    if section == "notes" and text.startswith('"'):
        log.notes.append(str(_header_value(text)))
    elif section == "events" and (match := re.fullmatch(rf"({_NAME})\s*:(.*)", text)):
        codebook[match[1]] = [_column(declaration) for declaration in match[2].split()]
    elif section in ("", "meta") and (match := re.fullmatch(r"([\w.-]+)\s*=\s*(.*)", text)):
        (log.meta if section else log.header)[match[1]] = _header_value(match[2])
    else:
        where = f" of '{section}:'" if section else ""
        raise ValueError(f"{line[:40]!r} is not a header line{where}")
    return section


def _header_value(text: str) -> Value:
    if re.fullmatch(r'"(?:[^"\\]|\\[\\"nrt])*+"', text):
        return re.sub(r"\\(.)", lambda match: _ESCAPED.get(match[1], '"'), text[1:-1])
    for convert in (_bool, _int, _float):
        try:
            return convert(text)
        except ValueError:
            continue
    raise ValueError(f"{text[:40]!r} is not a quoted string, a number, true or false")


def _column(declaration: str) -> _Column:
    match = re.fullmatch(rf"({_NAME}):(int|float|bool|str)(\??)", declaration)
    if not match:
        raise ValueError(f"{declaration[:40]!r} is not a field such as id:int or name:str?")
    return _Column(match[1], _CONVERTERS[match[2]], bool(match[3]))


def _event(line: str, codebook: dict[str, list[_Column]]) -> Event:
    cells = line.split("\t")
    if len(cells) < 2:
        raise ValueError("a row is a time, a tab, an event type and its fields")
    columns = codebook.get(cells[1])
    if columns is None:
        raise ValueError(f"the event type {cells[1][:40]!r} is not declared in the header")
    if len(cells) - 2 != len(columns):
        raise ValueError(f"{cells[1]} has {len(columns)} fields, and this row {len(cells) - 2}")
    fields: dict[str, Value | None] = {}
    for index, (name, convert, optional) in enumerate(columns, 2):
        if cells[index] != "-":
            fields[name] = convert(cells[index])
        elif optional:
            fields[name] = None
        else:
            raise ValueError(f"{name} is required, and is absent ('-')")
    return Event(_float(cells[0]), cells[1], fields)


def _int(text: str) -> int:
    digits = text[1:] if text[:1] in "+-" else text
    if not (digits.isascii() and digits.isdigit()):
        raise ValueError(f"{text[:40]!r} is not a whole number")
    return int(text)


def _float(text: str) -> float:
    try:
        if isfinite(number := float(text)):
            return number
    except ValueError:
        pass
    raise ValueError(f"{text[:40]!r} is not a finite number with a decimal point")


def _bool(text: str) -> bool:
    if text not in ("true", "false"):
        raise ValueError(f"{text[:40]!r} is not true or false")
    return text == "true"


def _str(text: str) -> str:
    if "\\" not in text:
        return text
    return re.sub(r"\\([\\nrt-])", lambda match: _ESCAPED.get(match[1], "-"), text)


_CONVERTERS: dict[str, Callable[[str], Value]] = {
    "int": _int,
    "float": _float,
    "bool": _bool,
    "str": _str,
}
