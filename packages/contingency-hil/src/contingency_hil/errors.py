"""What this package raises."""


class HilError(Exception):
    """Unusable input, or a chamber that cannot be used. The message is meant for the user."""


class ScheduleError(HilError):
    """A schedule that is malformed or cannot be run.

    Args:
        code: The schedule language's name for the fault, such as "UNSUPPORTED".
        reason: The fault in words.
        line: Where it is, from 1.
        column: The same, within that line.
    """

    def __init__(self, code: str, reason: str, line: int, column: int) -> None:
        super().__init__(code, reason, line, column)
        self.code, self.reason, self.line, self.column = code, reason, line, column

    def __str__(self) -> str:
        return f"schedule, line {self.line}, column {self.column}: {self.reason} [{self.code}]"


class DeviceError(HilError):
    """The port or the board failed."""


class LogError(HilError):
    """A session file cannot be read or written."""
