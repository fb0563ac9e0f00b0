"""Typed settings: what a constructor takes, `help()` shows, `--set` reads and a folder stores."""

from __future__ import annotations

import inspect
import json
import numbers
import sys
import textwrap
from collections.abc import Iterable, Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, replace
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, dataclass_transform, get_args, get_origin

from ..errors import LlmError

_SAME_AS_DEFAULT: Any = object()


@dataclass(frozen=True)
class About:
    """The description of a paradigm's setting: `size: Annotated[int, About("...")] = 5`.

    Args:
        help: What the setting does. `help()` on the paradigm shows it.
        before: The value that runs had before the setting existed, if that is not its default.
            A run folder that lacks the setting is read, and resumed, with this value.
    """

    help: str = ""
    before: Any = _SAME_AS_DEFAULT


@dataclass(frozen=True)
class Setting:
    """One annotated class attribute: its type, default and description."""

    name: str
    kind: Any
    default: Any
    about: About

    @property
    def before(self) -> Any:
        """Its value in a run folder that was stored before it existed."""
        return self.default if self.about.before is _SAME_AS_DEFAULT else self.about.before

    def check(self, value: Any) -> None:
        """Raise LlmError unless the value has the declared type."""
        if value is not self.default and not _fits(value, self.kind):
            raise LlmError(f"{self.name} must be {_in_words(self.kind)}, not {value!r:.60}")

    def read(self, text: str) -> Any:
        """The value that a command line's text stands for."""
        try:
            return _read(text, self.kind)
        except ValueError:
            raise LlmError(f"{self.name} must be {_in_words(self.kind)}, not {text!r}") from None


@dataclass_transform(kw_only_default=True)
class HasSettings:
    """Annotated class attributes are settings, which the constructor takes as keywords.

    Unlike in a dataclass, a subclass changes a default by plain assignment.
    """

    _declared: dict[str, Setting]
    _chosen: frozenset[str] = frozenset()  # What the constructor was given.

    def __init_subclass__(cls) -> None:
        cls._declared = _collect_settings(cls)

    def __init__(self, **settings: Any) -> None:
        for name, value in settings.items():
            find_setting(type(self), name).check(value)
        self._chosen = frozenset(settings)
        vars(self).update(settings)
        self.validate()

    def validate(self) -> None:
        """Check the settings' values, and derive what follows from them."""


def settings_of(kind: type) -> Mapping[str, Setting]:
    """A class's settings by name, those of its bases first."""
    declared: Mapping[str, Setting] = vars(kind)["_declared"]
    return declared


def find_setting(kind: type, name: str) -> Setting:
    """A class's setting of that name. If there is none, LlmError lists the others."""
    declared = settings_of(kind)
    if name not in declared:
        raise LlmError(f"{kind.__name__} has no setting {name!r}: {', '.join(declared)}")
    return declared[name]


def document_settings(kind: Any, names: Sequence[str]) -> None:
    """Describe the named settings in a class's docstring, and put them first in its signature."""
    declared = settings_of(kind)
    kind.__signature__ = inspect.Signature(
        [
            inspect.Parameter(
                each.name,
                inspect.Parameter.KEYWORD_ONLY,
                default=each.default,
                annotation=each.kind,
            )
            for each in (declared[name] for name in dict.fromkeys([*names, *declared]))
        ]
    )
    lines = [inspect.cleandoc(kind.__doc__ or ""), "", "Settings:" if names else ""]
    for each in (declared[name] for name in names):
        in_words = "" if each.kind is Any else f" ({_in_words(each.kind)})"
        entry = f"{each.name}{in_words}: {each.about.help} Default: `{each.default!r:.200}`."
        lines += textwrap.wrap(entry, 92, initial_indent="    ", subsequent_indent="        ")
    kind.__doc__ = "\n".join(lines).strip()


def _collect_settings(cls: type) -> dict[str, Setting]:
    settings: dict[str, Setting] = {}
    for owner in reversed(cls.__mro__[1:]):
        settings |= vars(owner).get("_declared", {})
    for name, annotation in inspect.get_annotations(cls).items():
        if name.startswith("_") or "ClassVar" in str(annotation):
            continue
        if any(inspect.isfunction(vars(owner).get(name)) for owner in cls.__mro__[1:]):
            raise LlmError(f"{cls.__name__}: the setting {name!r} hides a method; rename it")
        kind = _evaluated(annotation, cls)
        about = settings[name].about if name in settings else About()
        if get_origin(kind) is Annotated:
            kind, note = get_args(kind)[:2]
            about = note if isinstance(note, About) else About(str(note))
        settings[name] = Setting(name, kind, None, about)
    return {name: replace(s, default=getattr(cls, name, None)) for name, s in settings.items()}


def _evaluated(annotation: Any, cls: type) -> Any:
    """Under `from __future__ import annotations` an annotation is the text of the class's code."""
    if not isinstance(annotation, str):
        return annotation
    try:
        return eval(annotation, getattr(sys.modules.get(cls.__module__), "__dict__", {}))
    except NameError:  # Imported only for type checkers.
        return Any


def _alternatives(kind: Any) -> tuple[Any, ...]:
    return get_args(kind) if get_origin(kind) in (Union, UnionType) else (kind,)


def _is_list(kind: Any) -> bool:
    return (get_origin(kind) or kind) in (Sequence, list, tuple)


_PLAIN: dict[Any, tuple[type, str]] = {
    bool: (numbers.Integral, "true or false"),
    int: (numbers.Integral, "a whole number"),
    float: (numbers.Real, "a number"),
    str: (str, "text"),
    NoneType: (NoneType, "none"),
}


def _in_words(kind: Any) -> str:
    words: list[str] = []
    for each in _alternatives(kind):
        if get_origin(each) is Literal:
            words += map(repr, get_args(each))
        elif each in _PLAIN:
            words.append(_PLAIN[each][1])
        else:
            words.append("a list" if _is_list(each) else getattr(each, "__name__", str(each)))
    return " or ".join(words)


def _fits(value: Any, kind: Any) -> bool:
    """Plain types, choices and lists are checked here; `validate` checks anything else."""
    for each in _alternatives(kind):
        if get_origin(each) is Literal:
            fits = value in get_args(each)
        elif _is_list(each):
            fits = value is None or (isinstance(value, Iterable) and not isinstance(value, str))
        else:
            fits = each not in _PLAIN or isinstance(value, _PLAIN[each][0])
        if fits:
            return True
    return False


def _read(text: str, kind: Any) -> Any:
    # Text comes last, since any text would pass as that.
    for each in sorted(_alternatives(kind), key=lambda each: (each is not NoneType, each is str)):
        with suppress(ValueError, KeyError):
            if each is NoneType:
                return {"none": None}[text.lower()]
            if each is bool:
                return {"true": True, "false": False}[text.lower()]
            if each in (int, float):
                return each(text)
            if get_origin(each) is Literal:
                return {str(choice).lower(): choice for choice in get_args(each)}[text.lower()]
            if text.startswith(("[", "{")) and each is not str:
                return json.loads(text)
            if _is_list(each):
                element = (*get_args(each), str)[0]
                return [_read(part.strip(), element) for part in text.split(",")]
            return text
    raise ValueError(text)
