"""Telling the user's own classes from ours, and keeping their state apart."""

from __future__ import annotations

import copy
from typing import Any, TypeVar

T = TypeVar("T")

# Large, and never changed during a run, so every copy shares them.
_SHARED = ("stimuli", "examples", "rows", "demonstrations", "_declared")


def is_built_in(kind: type) -> bool:
    """Whether a class is this package's, not the user's own."""
    return kind.__module__.startswith("contingency_llm.")


def own_classes(kind: type) -> list[type]:
    """The user's own classes among a class and its bases."""
    return [base for base in kind.__mro__ if base is not object and not is_built_in(base)]


def built_in_base(kind: type) -> type:
    """The class itself if it is built in, or else the built-in class that it derives from."""
    return next(filter(is_built_in, kind.__mro__))


def separate_copy(paradigm: T) -> T:
    """A copy of a paradigm whose state no other participant or chain can reach."""
    classes = own_classes(type(paradigm))
    if not classes:
        return paradigm  # Built-in paradigms keep their state in their chains.
    clone = copy.copy(paradigm)
    attributes: dict[str, Any] = {}
    for owner in (*reversed(classes), paradigm):  # The later hide the earlier.
        attributes |= vars(owner)
    copied = {id(paradigm): clone}  # So that two names for one object stay so in the copy.
    for name, value in attributes.items():
        is_code = name.startswith("__") or callable(value) or hasattr(value, "__get__")
        if name in _SHARED or is_code:
            continue
        try:
            vars(clone)[name] = copy.deepcopy(value, copied)
        except TypeError:  # A module, a lock or an open file. It leaves half-made copies.
            copied = {id(paradigm): clone}
    return clone
