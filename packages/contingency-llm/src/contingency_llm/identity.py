"""Hashes that tell one run's inputs from another's."""

from __future__ import annotations

import hashlib
import re
from collections.abc import Iterator, Mapping
from types import CodeType, FunctionType, MethodType
from typing import Any

from .records import to_json

_SECRET = re.compile("key|token$|secret|password", re.I)
_DEPTH = 3


def digest(value: Any) -> str:
    return hashlib.sha256(to_json(value).encode()).hexdigest()[:16]


def fingerprint(instance: object) -> str:
    """A hash of the code and plain values of the user's own client or paradigm; "" for ours.

    It names the default run folder. Without it, a client edited to call another model would
    resume the old model's trials and report them as its own.
    """
    classes = [c for c in type(instance).__mro__[:-1] if not c.__module__.startswith(__package__)]
    if not classes:
        return ""
    inherited = {"n_participants", "_abc_impl", "__doc__", "__firstlineno__", "__module__"}
    members = [
        {name: value for name, value in vars(owner).items() if name not in inherited}
        for owner in (*classes, instance)
    ]
    return digest([list(_contents(member, _DEPTH + 1)) for member in members])


def _contents(value: Any, depth: int) -> Iterator[str]:
    if value is None or isinstance(value, str | bytes | int | float):
        yield repr(value)
    elif isinstance(value, CodeType):
        yield repr((value.co_code, value.co_names))
        yield from _contents(value.co_consts, _DEPTH)
    elif not depth:
        return
    elif isinstance(value, Mapping):
        for name, item in list(value.items()):
            if not _SECRET.search(str(name)):  # A renewed key must not start the run afresh.
                yield from _contents(item, depth - 1)
    elif isinstance(value, list | tuple):
        for item in value:
            yield from _contents(item, depth - 1)
    elif isinstance(value, MethodType):
        yield from _contents((value.__func__, value.__self__), depth)
    elif isinstance(value, FunctionType):
        code = value.__code__
        used = {name: value.__globals__.get(name) for name in code.co_names}
        for name, cell in zip(code.co_freevars, value.__closure__ or (), strict=True):
            used[name] = cell.cell_contents
        yield from _contents((code, value.__defaults__), depth)
        yield from _contents(used, depth)
    else:
        # Of another library's object only the names of models and addresses are stable.
        for name in ("model", "model_name", "model_id", "name_or_path", "base_url"):
            if isinstance(text := getattr(value, "__dict__", {}).get(name), str):
                yield text
