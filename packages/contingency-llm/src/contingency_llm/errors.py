"""What the package raises and warns."""

from __future__ import annotations

import gc
import importlib
import re
from collections.abc import Iterator
from contextlib import contextmanager
from types import ModuleType


class LlmError(Exception):
    """The base of every error of this package. The message names the cause and the remedy."""


class TransientError(LlmError):
    """A call failed in a way that passes with waiting. Raise it from `reply` to be retried.

    Args:
        message: What failed.
        retry_after_s: How long to wait. The default doubles from half a second.
    """

    def __init__(self, message: str, retry_after_s: float | None = None) -> None:
        super().__init__(message)
        self.retry_after_s = retry_after_s


class LostReply(TransientError):
    """The request went out and no usable reply came back, so it may have been billed."""


class Stop(LlmError):
    """The run stops for a reason that is no fault of its input."""


class ParadigmChanged(LlmError):
    """A stored trial is not what the paradigm would give now."""


class LlmWarning(UserWarning):
    """A design that runs, but cannot show what it seems to."""


def printable(text: str) -> str:
    """The text without control characters, which a terminal would obey."""
    return re.sub(r"\x1b\[[0-?]*[ -/]*[@-~]|[\x00-\x08\x0b-\x1f\x7f-\x9f]", "", text)


def import_extra(module: str, extra: str) -> ModuleType:
    """Import a module that an extra installs, or say how to install it."""
    # Searching the new objects for garbage takes a sixth of the time that torch needs to import.
    was_collecting = gc.isenabled()
    gc.disable()
    try:
        return importlib.import_module(module)
    except ModuleNotFoundError as error:
        hil = " ./packages/contingency-hil" if extra == "schedules" else ""
        raise LlmError(
            f"this needs the '{extra}' extra ({error.name} is not installed). In a clone of the "
            f"repository run: pip install ./packages/contingency-matching{hil} "
            f'"./packages/contingency-llm[{extra}]"'
        ) from None
    finally:
        if was_collecting:
            gc.enable()


@contextmanager
def translating(sibling_error: type[Exception]) -> Iterator[None]:
    """Let a sibling package's error out as ours, so that callers catch one type."""
    try:
        yield
    except sibling_error as error:
        raise LlmError(str(error)) from None


def check_count(name: str, value: object, low: int = 1, high: int = 10**9) -> None:
    """Raise LlmError unless the value is a whole number from `low` to `high`."""
    if isinstance(value, bool) or not hasattr(value, "__index__"):
        raise LlmError(f"{name} must be a whole number, not {value!r}")
    if not low <= value.__index__() <= high:
        raise LlmError(f"{name} must be from {low:,} to {high:,}, not {value!r}")
