"""Hashes of the user's own code, which tell one client or paradigm from another."""

from __future__ import annotations

import os
import re
from collections.abc import Iterator, Mapping
from dataclasses import is_dataclass
from functools import partial
from types import CodeType, FunctionType, MethodType
from typing import Any

from ..core.records import digest

_SECRET = re.compile("key|token$|secret|password", re.I)
_DEPTH = 4
_AFTER_RUN = "_fingerprint_after_run"
_IGNORED = {_AFTER_RUN, "n_participants", "effects", "__doc__", "__firstlineno__", "__module__"}


def fingerprint(instance: object) -> str | None:
    """A hash of the code and plain values of the user's own subclass; None for our classes.

    Without it, a client edited to call another model would resume the old model's trials and
    report them as its own.
    """
    classes = [
        c for c in type(instance).__mro__[:-1] if not c.__module__.startswith("contingency_llm.")
    ]
    if not classes:
        return None
    members = [
        {name: value for name, value in vars(owner).items() if name not in _IGNORED}
        for owner in (*classes, instance)
    ]
    found = digest([list(_contents(member, _DEPTH)) for member in members])
    return str(vars(instance).get(_AFTER_RUN, {}).get(found, found))


def keep_fingerprint(instance: object, before: str | None) -> None:
    """What a run itself changed, such as a count of calls, does not make it another instance."""
    if before:
        vars(instance).pop(_AFTER_RUN, None)
        vars(instance)[_AFTER_RUN] = {fingerprint(instance): before}


def _contents(value: Any, depth: int) -> Iterator[str]:
    if value is None or isinstance(value, str | bytes | int | float | os.PathLike):
        yield repr(value)
    elif isinstance(value, CodeType):
        yield repr((value.co_code, value.co_names))
        yield from _contents(value.co_consts, _DEPTH)
    elif depth > 0:
        for part in _parts(value):
            yield from _contents(part, depth - 1)


def _parts(value: Any) -> list[Any]:
    if isinstance(value, Mapping):  # A renewed key must not start the run afresh.
        return [item for name, item in list(value.items()) if not _SECRET.search(str(name))]
    if isinstance(value, list | tuple):
        return list(value)
    if isinstance(value, partial):
        return [value.func, *value.args, *_parts(value.keywords)]
    if isinstance(value, MethodType):
        return [value.__func__, value.__self__]
    if isinstance(value, FunctionType):
        code = value.__code__
        used = {name: value.__globals__.get(name) for name in code.co_names}
        for name, cell in zip(code.co_freevars, value.__closure__ or (), strict=True):
            used[name] = cell.cell_contents
        return [code, *(value.__defaults__ or ()), *_parts(used)]
    attributes = getattr(value, "__dict__", {})
    if not isinstance(value, type) and (
        is_dataclass(value) or type(value).__module__ == "__main__"
    ):
        return _parts(attributes)
    # Of another library's object only the names of models and addresses are stable.
    return [str(text) for name, text in attributes.items() if _names_a_model(name, text)]


def _names_a_model(name: str, value: object) -> bool:
    stable = isinstance(value, str) or type(value).__name__ == "URL"
    return stable and name.strip("_") in (
        "model",
        "model_name",
        "model_id",
        "name_or_path",
        "base_url",
    )
