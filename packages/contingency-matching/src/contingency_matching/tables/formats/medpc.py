"""MED-PC's annotated data files: for each session a header, then variables A to Z."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from ...arrays import Floats, Ints
from ...errors import MatchingError
from .source import Source

START = re.compile(rb"Start Date:[ \t]*[\d/.-]+\s+End Date:", re.IGNORECASE)
VARIABLE = re.compile(rb"\n([A-Za-z]):")
ARRAY_LINE = re.compile(rb" *\d[ \d.,:-]*")
# MED-PC saves an array only as far as this value.
SEAL = b"-987.987"
CODE_DIGITS = 6
MAX_WHOLE_DIGITS = 15


def is_medpc(source: Source) -> bool:
    """Whether the file begins as MED-PC's do."""
    return bool(START.search(source.start(2000).replace(b"\0", b"")))


def _digits(text: Ints, points: Ints, step: int, limit: int) -> Iterator[Ints]:
    """The digits next to each decimal point, place by place, and 0 once a number has ended."""
    within = np.ones(len(points), dtype=bool)
    for place in range(1, limit + 1):
        digits = text.take(points + step * place, mode="clip") - np.uint8(ord("0"))
        within &= digits < 10
        if not within.any():
            return
        yield digits * within


class Array:
    """An array's text. Digits are read in bulk, and only those that are asked for."""

    def __init__(self, text: bytes) -> None:
        self._text = b" " + text.partition(SEAL)[0].replace(b",", b".") + b" "
        self._bytes = np.frombuffer(self._text, np.uint8)
        self._points = np.flatnonzero(self._bytes == ord("."))

    def codes(self) -> Ints:
        """Each value's decimals, in millionths."""
        codes = np.zeros(len(self._points), dtype=np.int32)
        for place, digits in enumerate(_digits(self._bytes, self._points, 1, CODE_DIGITS), 1):
            codes += digits * np.int32(10 ** (CODE_DIGITS - place))
        return codes

    def wholes(self, positions: Ints | slice) -> Floats:
        """The whole part of the values at these positions."""
        points = self._points[positions]
        wholes = np.zeros(len(points))
        for place, digits in enumerate(_digits(self._bytes, points, -1, MAX_WHOLE_DIGITS)):
            wholes += digits * np.float64(10**place)
        return wholes

    def values(self) -> Floats:
        """Every value. Raises ValueError if there is other text among them."""
        n_words = np.count_nonzero(np.diff(self._bytes > ord(" "))) // 2
        all_have_points = n_words - self._text.count(b":") == len(self._points)
        if len(self._points) > 20 and all_have_points and b"-" not in self._text:
            return np.asarray(self.wholes(slice(None)) + self.codes() / 10**CODE_DIGITS)
        return np.array(re.sub(rb"\d+:", b" ", self._text).split(), dtype=float)


@dataclass(frozen=True, eq=False)
class Record:
    """One session. `header` has lower-case keys, such as "subject" and "start date"."""

    file: str
    header: dict[str, str]
    variables: dict[str, bytes]


def _is_cut_short(data: bytes) -> bool:
    """MED-PC ends every line, and gives every value the same number of decimals."""
    tail = data[-200:]
    decimals = max(map(len, re.findall(rb"[.,](\d+)", tail)), default=0)
    if not decimals or not ARRAY_LINE.fullmatch(tail.rpartition(b"\n")[2]):
        return False
    return not re.search(rb"[.,]\d{%d}\Z" % decimals, tail)


def read_records(source: Source) -> Iterator[Record]:
    """The file's sessions, in the file's order."""
    data = source.utf8[0]
    if b"\n" not in data:
        data = data.replace(b"\r", b"\n")
    opening = START.search(data)
    if not opening:
        raise MatchingError(f"{source.name} is not a MED-PC file")
    if _is_cut_short(data):
        raise MatchingError(f"{source.name} ends in the middle of a line, as if it were cut short")
    for session in data.split(opening[0][: len("Start Date:")])[1:]:
        head, *named = VARIABLE.split(session)
        lines = (line.partition(":") for line in f"start date:{head.decode()}".splitlines())
        header = {name.strip().lower(): value.strip() for name, _, value in lines}
        letters = [letter.decode().upper() for letter in named[::2]]
        if len(set(letters)) < len(letters):
            raise MatchingError(
                f"{source.name}: a session has a variable twice, as if the next one had lost its "
                "line Start Date; restore that line"
            )
        # A comment or the next line File: may follow a variable, and hold numbers of its own.
        texts = (text.partition(b"\\")[0].partition(b"F")[0] for text in named[1::2])
        yield Record(source.name, header, dict(zip(letters, texts, strict=True)))
