"""The schedule language's numbers, counts and times."""

from __future__ import annotations

from .tokens import MAX_VALUE, MIN_TIME_S, UNIT_S, Cursor


class QuantityCursor(Cursor):
    """Each method takes the language's codes for the faults that it may find."""

    def __init__(self, text: str) -> None:
        super().__init__(text)
        self.warnings: dict[str, str] = {}  # By code.

    def number(self, zero_code: str | None) -> float:
        if self.peek().kind != "number":
            raise self.expected("a number", "EXPECTED_VALUE")
        token = self.take()
        value = float(token.text)
        if value == 0 and zero_code:
            raise self.error(zero_code, "the value must be above 0", token)
        if value > MAX_VALUE:
            raise self.error("TOO_LARGE", f"the value is above {MAX_VALUE:,.0f}", token)
        return value

    def plain_number(self, zero_code: str) -> float:
        value = self.number(zero_code)
        if self.peek().text in UNIT_S:
            raise self.error("UNEXPECTED_TIME_UNIT", "a count takes no time unit", self.peek())
        return value

    def count(self, zero_code: str, fraction_code: str) -> int:
        token, value = self.peek(), self.plain_number(zero_code)
        if not value.is_integer():
            raise self.error(fraction_code, "the value must be a whole number", token)
        return int(value)

    def time(self, family: str | None) -> float:
        """Seconds. Zero is refused with the family's code, or allowed where there is none."""
        token, seconds = self.peek(), self.number(family and f"{family}_NONPOSITIVE_VALUE")
        unit = self.peek()
        touches = unit.kind == "name" and unit.offset == token.offset + len(token.text)
        if self.accept("-") or touches or unit.text in UNIT_S:
            if self.peek().text not in UNIT_S:
                raise self.expected("a time unit (ms, s, sec or min)")
            seconds *= UNIT_S[self.take().text]
        else:
            self.warnings.setdefault(
                "MISSING_TIME_UNIT", f"the time {token.text} has no unit and is taken as seconds"
            )
        if 0 < seconds < MIN_TIME_S:
            raise self.error("INVALID_VALUE", "the time is below 1 ms", token)
        return seconds
