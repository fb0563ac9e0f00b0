"""The declarations of a VCD, up to `$enddefinitions`."""

import itertools
import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from fractions import Fraction

from ... import units
from ...errors import VcdError, quote
from ..digits import MARGIN
from ..source import MAX_PIECE_BYTES

MAX_SCOPE_DEPTH = 256
FIRST_KEYWORD = re.compile(rb"(?<!\S)\$(?:date|version|comment|timescale|scope|var|attrbegin)\s")

_KEYWORD = re.compile(rb"\s*(\S+)")
_END = re.compile(rb"\$end(?!\S)")
_BIT_RANGE = re.compile(r" ?\[-?\d+ ?: ?-?\d+\]$")
_SIGROK_RATE = re.compile(r"Acquisition with \d+/\d+ channels at ([\d.]+ ?[kMG]?Hz)")
_NOT_LOGIC = {b"real", b"realtime", b"shortreal", b"real_parameter", b"string"}


@dataclass
class Header:
    codes: dict[bytes, int] = field(default_factory=dict)  # each identifier's number
    logic: list[tuple[str, int]] = field(default_factory=list)  # full name, identifier's number
    not_logic: list[str] = field(default_factory=list)
    timescale_s: Fraction | None = None
    sample_rate_hz: Fraction | None = None
    from_sigrok: bool = False
    n_lines: int = 0
    _scopes: list[str] = field(default_factory=list)

    def declare(self, keyword: bytes, words: list[bytes]) -> None:
        if keyword == b"$var":
            self._variable(words)
        elif keyword == b"$scope":
            self._scopes.append(_text(words[1:]))
            if len(self._scopes) > MAX_SCOPE_DEPTH:
                raise VcdError(f"scopes are nested more than {MAX_SCOPE_DEPTH} deep")
        elif keyword == b"$upscope":
            del self._scopes[-1:]
        elif keyword == b"$timescale":
            self.timescale_s = (units.seconds(_text(words), bare="") or None) if words else None
        elif keyword == b"$version":
            self.from_sigrok = b"libsigrok" in words
        elif keyword == b"$comment" and (rate := _SIGROK_RATE.search(_text(words))):
            self.sample_rate_hz = units.hertz(rate[1]) or None

    def _variable(self, words: list[bytes]) -> None:
        if len(words) < 4 or not words[1].isdigit() or b"$var" in words[3:]:
            raise VcdError("expected `$var TYPE WIDTH IDENTIFIER NAME $end`")
        kind, width, code, *name = words
        if len(code) > MARGIN:
            raise VcdError(f"identifier {quote(code)} is longer than {MARGIN} characters")
        number = self.codes.setdefault(code, len(self.codes))
        full = ".".join(filter(None, [*self._scopes, _BIT_RANGE.sub("", _text(name))]))
        if width == b"1" and kind not in _NOT_LOGIC:
            self.logic.append((full, number))
        else:
            self.not_logic.append(full)


def _text(words: list[bytes]) -> str:
    return b" ".join(words).decode(errors="replace")


def read_header(blocks: Iterator[bytes]) -> tuple[Header, Iterator[bytes]]:
    """Consume the header, and give it with the blocks of the body."""
    header, text, started = Header(), b"", False
    for block in blocks:
        text += block
        at = 0
        if not started and (first := FIRST_KEYWORD.search(text)):
            started, at = True, first.start()
        while started and (keyword := _KEYWORD.match(text, at)):
            try:
                if not keyword[1].startswith(b"$"):
                    raise VcdError(f"found {quote(keyword[1])} before $enddefinitions")
                if not (end := _END.search(text, keyword.start(1))):
                    break
                header.declare(keyword[1], text[keyword.end() : end.start()].split())
            except VcdError as error:
                line = header.n_lines + text.count(b"\n", 0, keyword.end()) + 1
                raise VcdError(f"line {line}: {error}") from None
            at = end.end()
            if keyword[1] == b"$enddefinitions":
                header.n_lines += text.count(b"\n", 0, at)
                return header, itertools.chain([text[at:]], blocks)
        header.n_lines += text.count(b"\n", 0, at)
        text = text[at:]
        if len(text) > MAX_PIECE_BYTES:
            break
    if not started:
        raise VcdError("no VCD header ($timescale, $var, ...) was found")
    line = header.n_lines + text.count(b"\n", 0, len(text) - len(text.lstrip())) + 1
    raise VcdError(f"line {line}: the header is cut off before $enddefinitions; record again")
