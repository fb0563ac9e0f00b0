"""From a study's models, settings and factors to its cells."""

from __future__ import annotations

import difflib
import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, fields
from itertools import product
from pathlib import Path
from typing import Any

from .. import paradigms
from ..core.records import to_json
from ..core.settings import settings_of
from ..core.subject import Subject
from ..engine.gate import Limits
from ..errors import LlmError
from ..paradigms.base import Paradigm
from ..paradigms.concurrent.benchmark import benchmark_paradigm
from ..subjects.lineup import MODEL_SETTINGS, Settings, settings_for

MAX_CELLS = 500
_LONGEST_LEVEL = 40

Factors = dict[str, dict[str, Settings]]  # By factor and level, the settings that it stands for.

_OF_RUNS = ("learning", "record")
_FLAGS = {"participants": "n_participants", "system": "system_prompt"}
_FILES = ("stimuli", "like")
# A file that is passed around must not say where keys go, or how much is spent.
_PER_START = ("base_url", "api_key", "api_key_env", "timeout", "device", "price", "out")
_COLUMNS = ("model", "measure", "estimate", "low", "high", "scale", "reason", "chance", "p")


@dataclass(frozen=True)
class StudyCell:
    """One model at one level of each factor."""

    model: str | Subject
    levels: Mapping[str, str]
    paradigm: Paradigm
    model_settings: Settings
    run_settings: Settings

    @property
    def label(self) -> str:
        """The model and the levels, for a message."""
        name = self.model if isinstance(self.model, str) else self.model.name
        return ", ".join([name, *(f"{factor} {level}" for factor, level in self.levels.items())])


def read_factors(factors: Any) -> Factors:
    """Name each level, and say which settings it stands for."""
    if not isinstance(factors, Mapping):
        raise LlmError("factors is a table, with a list of levels for each")
    return {str(factor): _levels(str(factor), levels) for factor, levels in factors.items()}


def _levels(factor: str, given: Any) -> dict[str, Settings]:
    if not (factor.strip() and factor.isprintable()):
        raise LlmError(f"a factor needs a name, not {factor!r}")
    if factor.lower() in _COLUMNS:
        raise LlmError(f"a factor cannot be called {factor!r}; list models under `models`")
    if isinstance(given, Mapping):
        named = list(given.items())
    elif isinstance(given, Sequence) and not isinstance(given, str):
        named = [(value if isinstance(value, str) else to_json(value), value) for value in given]
    else:
        raise LlmError(
            f"the factor {factor} needs a list of levels; one value goes above [factors]"
        )
    levels: dict[str, Settings] = {}
    for name, value in ((str(name), value) for name, value in named):
        if not (name.strip() and name.isprintable() and len(name) <= _LONGEST_LEVEL):
            raise LlmError(
                f"the factor {factor} needs a short name for its level {name[:_LONGEST_LEVEL]!r}; "
                f"write {factor} = {{first = ..., second = ...}}"
            )
        if name in levels:
            raise LlmError(f"the factor {factor} lists {name} twice")
        levels[name] = value if isinstance(value, Mapping) else {factor: value}
    if not levels:
        raise LlmError(f"the factor {factor} has no levels")
    return levels


def cross(
    kind: type[Paradigm],
    models: Sequence[str | Subject],
    common: Settings,
    factors: Factors,
    folder: Path,
) -> list[StudyCell]:
    """Every cell, model by model. Paths in the settings start from `folder`."""
    n_cells = len(models) * math.prod(map(len, factors.values()))
    if not 1 <= n_cells <= MAX_CELLS:
        raise LlmError(f"a study has 1 to {MAX_CELLS} cells; this has {n_cells:,}")
    for_all = {_usual_name(name) for name in common}
    designs = list(_designs(kind, common, factors, folder))
    return [
        StudyCell(
            model,
            levels,
            paradigm,
            settings_for(model, models, settings, varied=settings.keys() - for_all),
            {name: settings[name] for name in _OF_RUNS if name in settings},
        )
        for model in models
        for levels, paradigm, settings in designs
    ]


def _usual_name(name: str) -> str:
    return _FLAGS.get(name, name.replace("-", "_"))


def _designs(
    kind: type[Paradigm], common: Settings, factors: Factors, folder: Path
) -> Iterator[tuple[dict[str, str], Paradigm, Settings]]:
    for chosen in product(*factors.values()):
        levels = dict(zip(factors, chosen, strict=True))
        settings: dict[str, Any] = {}
        for part in (common, *(factors[factor][level] for factor, level in levels.items())):
            for name, value in part.items():
                if _usual_name(name) in settings:
                    raise LlmError(f"{name} is set twice; give it for every cell, or in one factor")
                settings[_usual_name(name)] = value
        is_benchmark = kind is paradigms.ConcurrentVI  # It is checked as `run` checks it.
        own_kind = paradigms.TimedSchedules if is_benchmark and "dsl" in settings else kind
        own = _paradigm_settings(own_kind, settings, folder)
        try:
            yield levels, benchmark_paradigm(**own) if is_benchmark else kind(**own), settings
        except LlmError as error:
            place = ", ".join(f"{factor} {level}" for factor, level in levels.items())
            raise LlmError(f"with {place}: {error}" if place else str(error)) from None


def _paradigm_settings(kind: type[Paradigm], settings: Settings, folder: Path) -> Settings:
    declared = settings_of(kind)
    own = {}
    for name, value in settings.items():
        if name in declared:
            if name in _FILES and isinstance(value, str):
                value = folder / value
            is_empty_text = name in ("instructions", "system_prompt") and value == ""
            own[name] = None if is_empty_text else value
        elif name == "record" and not _is_names(value):
            raise LlmError(f"record is a name or a list of names, not {value!r:.40}")
        elif name in (*_PER_START, *(limit.name for limit in fields(Limits))):
            raise LlmError(f"{name} is given at each start, on the command line or to `run`")
        elif name not in (*MODEL_SETTINGS, *_OF_RUNS):
            known = [*declared, *MODEL_SETTINGS, *_OF_RUNS]
            close = difflib.get_close_matches(name.lower(), known, 1)
            hint = f"did you mean {close[0]}?" if close else f"there are {', '.join(known)}"
            raise LlmError(f"{kind.__name__} has no setting {name!r}; {hint}")
    return own


def _is_names(value: Any) -> bool:
    return isinstance(value, Sequence) and all(isinstance(each, str) for each in value)
