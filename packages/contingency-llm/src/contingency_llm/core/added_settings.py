"""Stored runs outlive releases, so a folder may lack a setting that was added since."""

from __future__ import annotations

import copy
from collections.abc import Mapping
from typing import Any, TypeVar

from .own_code import built_in_base, is_built_in
from .paradigm import BaseParadigm
from .settings import Setting, settings_of

P = TypeVar("P", bound=BaseParadigm)
# Users' classes could set it before it was stored. The replay of the prompts checks it then.
_ONCE_AN_ATTRIBUTE = "context_spans_blocks"


def _as_built_in(kind: type, name: str) -> Setting:
    """A setting as the built-in paradigm has it, before any subclass of the user's."""
    own = settings_of(kind)[name]
    return own if name == _ONCE_AN_ATTRIBUTE else settings_of(built_in_base(kind)).get(name, own)


def value_before(kind: type, name: str) -> Any:
    """A setting's value in a run that was stored before the setting existed."""
    return _as_built_in(kind, name).before


def is_given(paradigm: BaseParadigm, name: str) -> bool:
    """Whether the user gave a setting, to the constructor or in a subclass of their own."""
    kind = type(paradigm)
    if name not in settings_of(kind) or (name == _ONCE_AN_ATTRIBUTE and not is_built_in(kind)):
        return False
    has_own_default = settings_of(kind)[name].default is not _as_built_in(kind, name).default
    return name in paradigm._chosen or has_own_default


def as_begun(paradigm: P, stored: Mapping[str, Any]) -> P:
    """The paradigm with the values that a stored run had for the settings added since.

    Settings that the user gave are left as they are.
    """
    declared, earlier = settings_of(type(paradigm)), {}
    for name in (paradigm.settings().keys() & declared.keys()) - stored.keys():
        value = value_before(type(paradigm), name)
        if value is not declared[name].default and not is_given(paradigm, name):
            earlier[name] = value
    if not earlier:
        return paradigm
    begun = copy.copy(paradigm)
    n_participants = paradigm.n_participants - paradigm._n_added
    vars(begun).update(earlier, n_participants=n_participants, _n_added=0)
    begun.validate()
    return begun
