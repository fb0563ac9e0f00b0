"""Stimuli, trials, and what a trial leaves behind in a chain's history."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import Any, NamedTuple

from ..errors import LlmError
from .media import Medium
from .records import digest


@dataclass(frozen=True, eq=False)
class Stimulus:
    """Any mix of text, an image, audio and a feature vector. Each subject reads what it can.

    `image` is a path, a PIL image or an array; `audio` is a path or (waveform, rate in Hz).
    """

    text: str | None = None
    image: Any = None
    audio: Any = None
    features: Sequence[float] | None = None

    def __post_init__(self) -> None:
        if self.text is not None and not isinstance(self.text, str):
            raise LlmError(f"a stimulus's text must be a string, not {self.text!r}")
        if self.features is not None:
            try:
                features = tuple(float(value) for value in self.features)
            except (TypeError, ValueError):
                features = ()
            if not features or not all(map(math.isfinite, features)):
                raise LlmError(f"features must be finite numbers, not {self.features!r}")
            object.__setattr__(self, "features", features)

    @cached_property
    def media(self) -> dict[str, Medium]:
        sources = {"image": self.image, "audio": self.audio}
        return {kind: Medium(kind, value) for kind, value in sources.items() if value is not None}

    def describe(self) -> dict[str, Any]:
        """The stimulus as JSON, with a content hash standing for each medium."""
        plain = {"text": self.text, "features": self.features and list(self.features)}
        hashes = {kind: medium.digest for kind, medium in self.media.items()}
        return {name: value for name, value in plain.items() if value is not None} | hashes


@dataclass(frozen=True, eq=False)
class Trial:
    """A stimulus with its response options, correct answer, condition labels and item ID."""

    stimulus: Stimulus
    options: tuple[str, ...] = ()
    answer: str | None = None
    condition: Mapping[str, Any] = field(default_factory=dict)
    item: str | None = None
    block: int = 0

    def __post_init__(self) -> None:
        if not isinstance(self.stimulus, Stimulus):
            raise LlmError(f"a trial starts with a Stimulus(text=...), not {self.stimulus!r}")
        if isinstance(self.options, str) or not all(
            isinstance(option, str) and option.strip() for option in self.options
        ):
            raise LlmError(f"options must be a list of non-empty strings, not {self.options!r}")
        object.__setattr__(self, "options", tuple(self.options))
        if len(set(self.options)) < len(self.options):
            raise LlmError(f"the options {self.options} name one of them twice")
        if self.options and self.answer is not None and self.answer not in self.options:
            raise LlmError(f"the answer {self.answer!r} is not among the options {self.options}")

    def describe(self) -> dict[str, Any]:
        return {each.name: getattr(self, each.name) for each in fields(self)}

    @cached_property
    def digest(self) -> str:
        return digest(self)


class Outcome(NamedTuple):
    """What a response led to. Later prompts show `text` after the trial; `data` is recorded."""

    reinforced: bool | None = None
    text: str | None = None
    data: Mapping[str, Any] | None = None


@dataclass(slots=True)
class Observation:
    """An earlier trial or a study item, as later trials see it."""

    trial: Trial
    label: str | None  # The correct answer with feedback, otherwise the response.
    response: str | None = None
    outcome: Outcome = Outcome()  # noqa: RUF009
    number: int = 0  # Its position in the chain, from 0.
    shown: str | None = None  # Its text in a prompt, rendered once.
