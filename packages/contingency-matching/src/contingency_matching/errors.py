"""The package's exception, and checks that several entry points share."""

import numbers


class MatchingError(ValueError):
    """Input that cannot be used. The message names the cause and the remedy."""


class EmptyTableError(MatchingError):
    """A file with no rows below its header."""


def check_count(name: str, value: object, minimum: int = 1) -> int:
    """`value` as an int, or a `MatchingError` that calls it `name`."""
    if not isinstance(value, numbers.Integral) or int(value) < minimum:
        raise MatchingError(f"{name} must be a whole number of at least {minimum}, not {value!r}")
    return int(value)
