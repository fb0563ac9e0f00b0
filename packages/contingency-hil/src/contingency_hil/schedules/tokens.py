"""The schedule language's words, and a cursor over them."""

from __future__ import annotations

import re
from typing import NamedTuple

from ..errors import ScheduleError

MAX_CHARACTERS = 100_000
MAX_DEPTH = 32
MAX_VALUE = 1e9
MIN_TIME_S = 0.001
UNIT_S = {"s": 1.0, "sec": 1.0, "ms": 0.001, "min": 60.0}

# A keyword is letters only, since it may touch its number (FR5). A name may hold digits.
_TOKEN = re.compile(
    r"""(?P<skip>\s+|--[^\n]*)
      | (?P<number>[0-9]+(?:\.[0-9]+)?)
      | (?P<keyword>[A-Z][A-Za-z]*)
      | (?P<name>[a-z_][A-Za-z0-9_]*)
      | (?P<annotation>@[A-Za-z_][A-Za-z0-9_]*)
      | (?P<string>"[^"\n]*")
      | (?P<mark>->|[-=,()\[\]{}])
      | (?P<stray>.)""",
    re.VERBOSE,
)


class Token(NamedTuple):
    kind: str
    text: str
    offset: int

    def __str__(self) -> str:
        return "the end of the text" if self.kind == "end" else repr(self.text[:40])


class Cursor:
    def __init__(self, text: str) -> None:
        self._text = text
        if len(text) > MAX_CHARACTERS:
            start = Token("stray", "", MAX_CHARACTERS)
            raise self.error("TOO_LARGE", f"longer than {MAX_CHARACTERS:,} characters", start)
        self.tokens = [
            Token(str(match.lastgroup), match[0], match.start())
            for match in _TOKEN.finditer(text)
            if match.lastgroup != "skip"
        ]
        self.tokens.append(Token("end", "", len(text)))
        self._index = 0

    def peek(self, ahead: int = 0) -> Token:
        token = self.tokens[min(self._index + ahead, len(self.tokens) - 1)]
        # Raised on reaching it, so that an earlier fault is the one reported.
        if token.kind == "stray" and not ahead:
            raise self.error("UNEXPECTED_CHARACTER", f"unexpected character {token}", token)
        return token

    def take(self) -> Token:
        token = self.peek()
        self._index += 1
        return token

    def accept(self, text: str) -> bool:
        found = self.peek().text == text
        self._index += found
        return found

    def expect(self, text: str, code: str = "UNEXPECTED_TOKEN") -> None:
        if not self.accept(text):
            raise self.expected(repr(text), code)

    def more_items(self, closer: str = ")") -> bool:
        """After an item of a list: True past a comma, False past the closing bracket."""
        if self.accept(closer):
            return False
        if self.accept(","):
            return True
        code = "EXPECTED_RPAREN" if self.peek().kind == "end" else "EXPECTED_COMMA_OR_RPAREN"
        raise self.expected(f"',' or '{closer}'", code)

    def check_depth(self, depth: int) -> None:
        if depth > MAX_DEPTH:
            raise self.error("TOO_LARGE", f"nested more than {MAX_DEPTH} deep", self.peek())

    def expected(self, what: str, code: str = "UNEXPECTED_TOKEN") -> ScheduleError:
        return self.error(code, f"expected {what}, found {self.peek()}", self.peek())

    def error(self, code: str, reason: str, at: Token) -> ScheduleError:
        line = self._text.count("\n", 0, at.offset) + 1
        return ScheduleError(code, reason, line, at.offset - self._text.rfind("\n", 0, at.offset))
