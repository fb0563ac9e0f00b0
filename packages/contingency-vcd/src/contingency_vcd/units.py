"""Times and rates as people and files write them, kept exact."""

import re
from fractions import Fraction

from .errors import VcdError

_SECONDS = {
    unit: Fraction(1, 1000**power) for power, unit in enumerate(["s", "ms", "us", "ns", "ps", "fs"])
}
_HERTZ = {
    prefix + suffix: Fraction(1000**power)
    for power, prefix in enumerate(["", "k", "m", "g"])
    for suffix in ("", "hz", "s/s")
}
_VOLTS = {"v": Fraction(1), "mv": Fraction(1, 1000)}
_QUANTITY = re.compile(r"\s*((?:\d{1,18}(?:\.\d{0,24})?|\.\d{1,24})(?:e[-+]?0{0,2}\d)?)\s*(\S*)\s*")


def _parse(text: str, units: dict[str, Fraction], bare: str, example: str) -> Fraction:
    match = _QUANTITY.fullmatch(text.casefold().replace("\N{GREEK SMALL LETTER MU}", "u"))
    if not match or (match[2] or bare) not in units:
        raise VcdError(f"{text[:40]!r} is not {example}")
    return Fraction(match[1]) * units[match[2] or bare]


def seconds(text: str, bare: str = "s") -> Fraction:
    """Read `50ms` or `1 us`. A number alone is in the unit `bare`."""
    return _parse(text, _SECONDS, bare, "a time such as 50ms, 100us or 10ns")


def hertz(text: str) -> Fraction:
    """Read `24 MHz`, or sigrok's `24m`."""
    return _parse(text, _HERTZ, "", "a sample rate such as 24MHz")


def volts(text: str) -> float:
    """Read `1.65`, `-2.5V` or `800mV`."""
    size = _parse(text.strip().removeprefix("-"), _VOLTS, "v", "a level such as 1.65 or 800mV")
    return float(-size if text.strip().startswith("-") else size)


def show_time(time_s: float | Fraction) -> str:
    unit = next(
        (unit for unit, size in _SECONDS.items() if abs(float(time_s)) >= size * 0.999999), "s"
    )
    return f"{float(time_s / _SECONDS[unit]):.6g} {unit}"


def show_rate(rate_hz: float | Fraction) -> str:
    power = sum(rate_hz >= 1000**power for power in (1, 2, 3))
    return f"{float(rate_hz) / 1000**power:.9g} {['', 'k', 'M', 'G'][power]}Hz"
