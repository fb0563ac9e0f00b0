"""Annotations. Only @algorithm changes what a schedule does; the others are read and skipped."""

from __future__ import annotations

from .tokens import Cursor, Token

UNIT_S = {"s": 1.0, "sec": 1.0, "ms": 0.001, "min": 60.0}
_ALGORITHM_RANGES = {"n": (1, 1000), "seed": (0, 2**64 - 1)}


def read_annotations(cursor: Cursor) -> dict[str, int]:
    """Pass a run of annotations, and give the `n` and `seed` that @algorithm sets."""
    settings: dict[str, int] = {}
    while cursor.peek().kind == "annotation":
        name = cursor.take().text
        # "@free (FR 5)" is an annotation without arguments and then a grouped schedule.
        grouped = cursor.peek(1).kind in ("keyword", "name") and cursor.peek(2).text != "="
        if not grouped and cursor.accept("("):
            arguments = _items(cursor, ")", 0)
            if name == "@algorithm":
                settings |= _algorithm(cursor, arguments)
    return settings


def _items(cursor: Cursor, closer: str, depth: int) -> list[tuple[str | None, Token]]:
    cursor.check_depth(depth)
    items: list[tuple[str | None, Token]] = []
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
        return token._replace(text=token.text + cursor.take().text)
    return token


def _algorithm(cursor: Cursor, arguments: list[tuple[str | None, Token]]) -> dict[str, int]:
    settings = {}
    for key, value in arguments:
        if key is None:
            if value.text != '"fleshler-hoffman"':
                reason = f'the method {value} is not supported; use "fleshler-hoffman"'
                raise cursor.error("UNSUPPORTED", reason, value)
            continue
        if key not in _ALGORITHM_RANGES:
            reason = f"@algorithm takes n and seed, not {key}"
            raise cursor.error("INVALID_KEYWORD_ARG", reason, value)
        low, high = _ALGORITHM_RANGES[key]
        if not (value.text.isdigit() and len(value.text) <= 20 and low <= int(value.text) <= high):
            reason = f"{key} must be a whole number from {low} to {high}"
            raise cursor.error("INVALID_VALUE", reason, value)
        settings[key] = int(value.text)
    return settings
