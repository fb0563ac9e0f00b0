"""Annotations: those that set something, those that only describe, and the rest."""

from __future__ import annotations

from dataclasses import dataclass, field

from .program import Terms
from .tokens import MAX_VALUE, MIN_TIME_S, UNIT_S, Cursor, Token

# These ask for nothing. They reach the log as part of the schedule's text.
DESCRIPTIVE = frozenset(
    {"@species", "@strain", "@subject", "@sex", "@n", "@deprivation", "@history"}
    | {"@chamber", "@operandum", "@interface", "@hardware", "@sd", "@baseline", "@steady_state"}
)
_KEYS_OF = {
    "@algorithm": ("n", "seed"),
    "@session_end": ("rule", "time", "reinforcers"),
    "@reinforcer": ("duration",),
}
_WHOLE_NUMBER_RANGES = {"n": (1, 1000), "seed": (0, 2**64 - 1), "reinforcers": (1, 10**9)}

_Argument = tuple[str | None, Token]  # The key is None for the positional one.


@dataclass
class Annotations:
    """What a program's annotations say. A later one overrides an earlier one, key by key."""

    whole_numbers: dict[str, int] = field(default_factory=dict)
    times_s: dict[str, float] = field(default_factory=dict)
    unsupported: list[str] = field(default_factory=list)

    @property
    def terms(self) -> Terms:
        return Terms(
            session_time_s=self.times_s.get("time"),
            target_reinforcers=self.whole_numbers.get("reinforcers"),
            reinforcer_duration_s=self.times_s.get("duration"),
        )

    def read(self, cursor: Cursor) -> None:
        """Take in a run of annotations."""
        while cursor.peek().kind == "annotation":
            name = cursor.take()
            # "@free (FR 5)" is an annotation without arguments and then a grouped schedule.
            grouped = cursor.peek(1).kind in ("keyword", "name") and cursor.peek(2).text != "="
            arguments = _items(cursor, ")", 0) if not grouped and cursor.accept("(") else []
            if name.text in _KEYS_OF:
                self._obey(cursor, name, arguments)
            elif name.text not in DESCRIPTIVE:
                self.unsupported.append(name.text)

    def _obey(self, cursor: Cursor, name: Token, arguments: list[_Argument]) -> None:
        values: dict[str | None, Token] = {}
        for key, value in arguments:
            if key in values:
                raise cursor.error("DUPLICATE_KEYWORD_ARG", f"{key} is set twice", value)
            values[key] = value
        if name.text == "@algorithm":
            _check_algorithm(cursor, values)
        elif name.text == "@session_end":
            self._check_rule(name, values)
        elif None in values and values[None].kind != "string":  # Only its name goes without a key.
            self.unsupported.append(f"@reinforcer({values[None].text}) without duration=")
        for key, value in values.items():
            if key is None or (name.text, key) == ("@session_end", "rule"):
                continue
            if key not in _KEYS_OF[name.text]:
                self.unsupported.append(f"{name.text}({key}=...)")
            elif key in _WHOLE_NUMBER_RANGES:
                self.whole_numbers[key] = _whole_number(cursor, key, value)
            else:
                self.times_s[key] = _seconds(cursor, key, value)

    def _check_rule(self, name: Token, values: dict[str | None, Token]) -> None:
        """A session ends at the first of its limits, so a rule must say the same."""
        limits = values.keys() & {"time", "reinforcers"}
        for key in values.keys() & {None, "rule"}:
            rule = values[key].text.strip('"')
            if rule != "first" and {rule} != limits:
                self.unsupported.append(f"{name.text}(rule={values[key].text}) with these limits")
        if not limits:
            self.unsupported.append(f"{name.text} without time= or reinforcers=")


def _check_algorithm(cursor: Cursor, values: dict[str | None, Token]) -> None:
    for key, value in values.items():
        if key is None and value.text != '"fleshler-hoffman"':
            reason = f'the method {value} is not supported; use "fleshler-hoffman"'
            raise cursor.error("UNSUPPORTED", reason, value)
        if key is not None and key not in _KEYS_OF["@algorithm"]:
            reason = f"@algorithm takes n and seed, not {key}"
            raise cursor.error("INVALID_KEYWORD_ARG", reason, value)


def _whole_number(cursor: Cursor, key: str, value: Token) -> int:
    low, high = _WHOLE_NUMBER_RANGES[key]
    if not (value.text.isdigit() and len(value.text) <= 20 and low <= int(value.text) <= high):
        reason = f"{key} must be a whole number from {low} to {high}"
        raise cursor.error("INVALID_VALUE", reason, value)
    return int(value.text)


def _seconds(cursor: Cursor, key: str, value: Token) -> float:
    # No default unit: time=60 could well mean minutes.
    if value.kind == "time":
        number, unit = value.text.split()
        if MIN_TIME_S <= (seconds := float(number) * UNIT_S[unit]) <= MAX_VALUE:
            return seconds
    reason = f"{key} must be a time of at least 1 ms with its unit, such as 3s or 45min"
    raise cursor.error("INVALID_VALUE", reason, value)


def _items(cursor: Cursor, closer: str, depth: int) -> list[_Argument]:
    cursor.check_depth(depth)
    items: list[_Argument] = []
    more = not cursor.accept(closer)
    while more:
        key = None
        if closer == "}" or (closer == ")" and (items or cursor.peek(1).text == "=")):
            if cursor.peek().kind not in ("name", "keyword"):
                raise cursor.expected("key=value")
            key = cursor.take().text
            cursor.expect("=")
        items.append((key, _value(cursor, depth)))
        more = cursor.more_items(closer)
    return items


def _value(cursor: Cursor, depth: int) -> Token:
    token = cursor.peek()
    if token.kind not in ("string", "number") and token.text not in ("[", "{", "true", "false"):
        raise cursor.expected("a string, a number, [...] or {...}", "EXPECTED_VALUE")
    cursor.take()
    if token.text in ("[", "{"):
        _items(cursor, "]" if token.text == "[" else "}", depth + 1)
    elif token.kind == "number" and cursor.peek().text in UNIT_S:
        return Token("time", f"{token.text} {cursor.take().text}", token.offset)
    elif token.kind == "number" and cursor.peek().kind == "name":
        raise cursor.expected("a time unit (ms, s, sec or min)")
    return token
