"""Stimuli, trials, and what a trial leaves behind in a chain's history."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from functools import cached_property
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from ..errors import LlmError
from .media import Medium
from .records import digest

MAX_TRIALS_PER_CHAIN = 2_000_000


@dataclass(frozen=True, eq=False)
class Stimulus:
    """Any mix of text, an image, audio and a feature vector. Each subject reads what it can.

    Args:
        text: What a language model reads.
        image: A path, a PIL image or an array of floats from 0 to 1.
        audio: A path, or (waveform, rate in Hz). It is mixed to mono and resampled.
        features: Numbers for the learners that read no text.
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

    def __deepcopy__(self, _memo: object) -> Self:
        return self

    @cached_property
    def media(self) -> dict[str, Medium]:
        """The image and the audio that it has, by kind."""
        sources = {"image": self.image, "audio": self.audio}
        return {kind: Medium(kind, value) for kind, value in sources.items() if value is not None}

    def describe(self) -> dict[str, Any]:
        """The stimulus as JSON, with a content hash standing for each medium."""
        plain = {"text": self.text, "features": self.features and list(self.features)}
        hashes = {kind: medium.digest for kind, medium in self.media.items()}
        return {name: value for name, value in plain.items() if value is not None} | hashes


@dataclass(frozen=True, eq=False)
class Trial:
    """A stimulus with its response options, correct answer, condition labels and item ID.

    Args:
        stimulus: What is shown.
        options: The possible responses, in the order of mention.
        answer: The correct one, if there is one.
        condition: Labels by name, which become columns and can be placed in a template.
        item: Its ID. The default is its position.
        block: Trials are shuffled only inside their block.
    """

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
        """The trial's fields by name, as a run folder stores them."""
        return {each.name: getattr(self, each.name) for each in fields(self)}

    @cached_property
    def digest(self) -> str:
        """A hash of the whole trial, by which a resumed run checks that it is unchanged."""
        return digest(self)

    def __deepcopy__(self, _memo: object) -> Self:
        return self  # It cannot change, and its media can be large.


@dataclass(frozen=True, slots=True, init=False)
class Outcome:
    """What a response led to.

    Args:
        reinforced: Whether it was rewarded, or a number for how much. None if trials have no
            reward.
        text: What later prompts show after the trial. Without it they show the amount.
        data: Further JSON values to record, which become columns.
        amount: The size of the reward, where `reinforced` is no number. The default is 1 or 0.

    Raises:
        LlmError: If the amount is not a finite number.
    """

    reinforced: bool | None
    text: str | None
    data: Mapping[str, Any] | None
    amount: float | None

    def __init__(
        self,
        reinforced: bool | float | None = None,
        text: str | None = None,
        data: Mapping[str, Any] | None = None,
        amount: float | None = None,
    ) -> None:
        size = reinforced if amount is None else amount
        if size is not None:
            if not hasattr(size, "__float__") or not math.isfinite(size):
                raise LlmError(f"an outcome starts with True, False or an amount, not {size!r}")
            size = float(size)
            reinforced = size > 0 if reinforced is None else bool(reinforced > 0)
        object.__setattr__(self, "reinforced", reinforced)
        object.__setattr__(self, "text", text)
        object.__setattr__(self, "data", data)
        object.__setattr__(self, "amount", size)


@dataclass(slots=True)
class Observation:
    """An earlier trial or a study item, as later trials see it.

    Args:
        trial: The trial or the item.
        label: What is shown as its answer: the correct one with feedback, otherwise the response.
        response: The response that took effect, or None if there was none.
        outcome: What the response led to.
        number: Its position in the chain, from 0.
        shown: Its text in a prompt. If None, the paradigm writes it when it is first needed.
    """

    trial: Trial
    label: str | None
    response: str | None = None
    outcome: Outcome = Outcome()
    number: int = 0
    shown: str | None = None


@dataclass(frozen=True)
class Hypotheses:
    """What a Bayesian learner chooses among: each hypothesis labels every item.

    Args:
        items: The features of each item.
        labels: The label that each hypothesis gives each item, as (hypotheses, items).
        noise: The probability that a label seen disagrees with the true hypothesis.
        priors: Weights over the hypotheses, which a learner can ask for by name.
    """

    items: Sequence[Sequence[float]]
    labels: NDArray[np.str_]
    noise: float = 0.0
    priors: Mapping[str, Sequence[float]] | None = None
