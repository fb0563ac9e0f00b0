"""The package's one exception."""


class VcdError(ValueError):
    """A recording, a report or an option cannot be used. The message says where and why."""


def quote(text: bytes) -> str:
    """Show part of a file in a message: short, and with control characters escaped."""
    return repr(text[:40].decode(errors="replace")) + ("..." if len(text) > 40 else "")
