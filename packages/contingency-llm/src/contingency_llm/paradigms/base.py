"""The base of every paradigm: its settings, its default chain and its default prompt."""

from __future__ import annotations

import inspect
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from typing import TYPE_CHECKING, Any, ClassVar, dataclass_transform

from ..core.answers import read_option, without_thoughts
from ..core.context import Context, isolated, parse
from ..core.draws import Draws
from ..core.prompt import render_stimulus, template_fields
from ..core.protocols import Chain, Needs, Query, Subject
from ..core.records import digest
from ..core.shaping import Shaping
from ..core.trials import Observation, Outcome, Stimulus, Trial
from ..errors import LlmError, check_count
from .stimuli import read_trials

if TYPE_CHECKING:
    import numpy as np
    from numpy.typing import NDArray


@dataclass(frozen=True)
class Effect:
    """A named contrast that a paradigm scores. The other fields go to `Results.contrast`."""

    name: str
    measure: str
    by: str | None = None
    levels: Sequence[Any] | None = None
    option: str | None = None
    against: float | None = None
    where: Mapping[str, Any] | None = None


@dataclass(frozen=True)
class Hypotheses:
    """What a Bayesian learner chooses among: each hypothesis labels every item."""

    items: Sequence[Sequence[float]]  # Their features.
    labels: NDArray[np.str_]  # (hypotheses, items)
    noise: float = 0.0
    priors: Mapping[str, Sequence[float]] | None = None  # By name.


@dataclass_transform(kw_only_default=True)
class _Settings:
    """Annotated class attributes are settings, which the constructor takes as keywords.

    Unlike in a dataclass, a subclass changes a default by plain assignment.
    """

    def __init__(self, **settings: Any) -> None:
        names = self.setting_names()
        for name in sorted(settings.keys() - names):
            raise LlmError(f"{type(self).__name__} has no setting {name!r}: {', '.join(names)}")
        vars(self).update(settings)
        self.validate()

    @classmethod
    def setting_names(cls) -> list[str]:
        kinds = {n: k for c in reversed(cls.__mro__) for n, k in inspect.get_annotations(c).items()}
        return [name for name, kind in kinds.items() if "ClassVar" not in str(kind)]

    def validate(self) -> None:
        raise NotImplementedError


class Paradigm(_Settings):
    """Makes the trials, decides what stays in the context, and declares the effects it scores.

    Override `trials`, and `outcome` if responses have consequences. Override `chains` instead
    for several histories per participant, or for trials that depend on earlier responses.
    """

    stimuli: Any = None
    n_participants: int = 1
    personas: Sequence[str] = ()
    instructions: str | None = None
    examples: Any = ()
    temperature: float = 1.0
    top_p: float = 1.0
    top_k: int | None = None
    max_new_tokens: int = 32
    seed: int = 0
    context: Context | str = isolated
    feedback: bool = False
    ordered: bool = False
    template: str = "{text}"
    cue: str = ""
    options: Sequence[str] = ()  # For rows that name none.
    response_mode: str = "choice"
    effects: Sequence[Effect] = ()

    context_spans_blocks: ClassVar[bool] = False
    closed_options = False  # Score each option with its closing newline.

    @property
    def name(self) -> str:
        return type(self).__name__

    def validate(self) -> None:
        """Check the settings and derive what the runner reads."""
        check_count("n_participants", self.n_participants, high=100_000)
        check_count("max_new_tokens", self.max_new_tokens, high=1_000_000)
        check_count("seed", self.seed, low=0, high=2**63)
        if self.response_mode not in ("choice", "generate"):
            raise LlmError(f"response_mode is 'choice' or 'generate', not {self.response_mode!r}")
        if isinstance(self.personas, str):
            raise LlmError("personas is a list of texts, one per participant")
        if not all(isinstance(effect, Effect) for effect in self.effects):
            raise LlmError("effects is a list of Effect(...), set in Python")
        self.personas = tuple(self.personas or ())
        self.shaping = Shaping(self.temperature, self.top_k, self.top_p)
        self.policy = parse(self.context)
        self.placed_media = template_fields(self.template) & {"image", "audio"}
        if isinstance(self.stimuli, Iterator):
            self.stimuli = list(self.stimuli)
        self.rows = [] if self.stimuli is None else read_trials(self.stimuli, self.options)
        self.demonstrations = self._demonstrations()

    def _demonstrations(self) -> list[Observation]:
        examples = self.examples
        if examples is None or (
            isinstance(examples, list | tuple) and all(isinstance(e, str) for e in examples)
        ):
            return [Observation(Trial(Stimulus(e)), None, shown=e) for e in examples or ()]
        trials = read_trials(examples)
        if any(trial.answer is None for trial in trials):
            raise LlmError("every example needs an answer")
        return [Observation(trial, trial.answer) for trial in trials]

    def settings(self) -> dict[str, Any]:
        """What a run folder must agree with. Participants can be added, and effects changed."""
        values = {name: getattr(self, name, None) for name in self.setting_names()}
        del values["n_participants"], values["effects"]
        return values | {
            "context": self.policy.name,
            "stimuli": digest(self.rows) if self.rows else None,
            "examples": [seen.trial for seen in self.demonstrations],
        }

    def notes(self) -> list[str]:
        """Doubts about the design, which the results repeat."""
        return []

    def n_trials(self) -> int | None:
        """The number of trials, where that is known without rehearsing them."""
        return None

    def trials(self, participant: int, draws: Draws) -> Iterable[Trial]:
        if not self.rows:
            raise LlmError(f"{self.name} has no trials: give stimuli, or override trials()")
        return self.rows

    def outcome(self, trial: Trial, response: str | None, uniform: float) -> Outcome:
        """What a response leads to. `uniform` is this trial's own draw from [0, 1)."""
        return Outcome()

    def chains(self, participant: int, draws: Draws) -> Iterable[Chain]:
        yield ListChain(self, self.trials(participant, draws), draws.of_chain(0))

    def hypotheses(self) -> Hypotheses | None:
        return None

    def parse(self, text: str, trial: Trial) -> str | None:
        """The response in a generated text, or None for a missed trial."""
        line = without_thoughts(text).partition("\n")[0].strip()
        return read_option(line, trial.options) if trial.options else line or None

    def preamble(self, query: Query) -> list[str]:
        persona = self.personas and self.personas[query.key[0] % len(self.personas)]
        return [text for text in (persona, self.instructions) if isinstance(text, str) and text]

    def prompt(self, query: Query) -> Sequence[str]:
        """The prompt's blocks, which newlines join. Keep the unchanging ones first."""
        media = query.needs.media
        # What a network has learned in its weights is no longer in its prompt.
        visible = [] if query.needs.learning == "weights" else query.observations
        past = [self.show(seen, media) for seen in visible]
        return [*self.preamble(query), *past, self.question(query.trial, media)]

    def question(self, trial: Trial, media: frozenset[str]) -> str:
        return "\n".join(filter(None, [render_stimulus(trial, self.template, media), self.cue]))

    def show(self, seen: Observation, media: frozenset[str]) -> str:
        """An earlier trial, as later prompts show it."""
        if seen.shown is None or seen.trial.stimulus.media:
            answered = " ".join(filter(None, [self.question(seen.trial, media), seen.label]))
            seen.shown = "\n".join(filter(None, [answered, seen.outcome.text]))
        return seen.shown

    def check_readable(self, needs: Needs, subject: Subject) -> None:
        """Raise unless the subject can read something in every trial."""
        if not subject.abilities:
            return
        for query in needs.queries():
            trial, first = query.trial, query.number == 0
            if "text" in subject.abilities:
                if render_stimulus(trial, self.template, needs.media).strip():
                    continue
                lacking = "no text" + "".join(f" or {kind}" for kind in sorted(needs.media))
                lacking += f" (its other columns: {', '.join(trial.condition) or 'none'})"
            else:
                trials = [trial, *(seen.trial for seen in query.observations)] if first else [trial]
                if all(each.stimulus.features for each in trials):
                    continue
                lacking = "no features, or follows an example without them"
            raise LlmError(f"{subject.name} cannot read trial {trial.item!r}, which has {lacking}")


class ListChain(Chain):
    """Given trials, shuffled inside each block unless the paradigm is `ordered`."""

    def __init__(
        self,
        paradigm: Paradigm,
        trials: Iterable[Trial],
        draws: Draws,
        study: Sequence[Observation] = (),
    ) -> None:
        self.study, self._paradigm, self._draws = study, paradigm, draws
        self.open_loop = type(paradigm).outcome is Paradigm.outcome
        self._trials = [
            trial if trial.item is not None else replace(trial, item=str(position))
            for position, trial in enumerate(trials)
        ]
        if not paradigm.ordered:
            generator = draws.generator("order")
            by_block = sorted(self._trials, key=lambda trial: trial.block)
            blocks = [list(block) for _, block in groupby(by_block, lambda trial: trial.block)]
            self._trials = [b[index] for b in blocks for index in generator.permutation(len(b))]
        self._number = -1

    def next_trial(self) -> Trial | None:
        self._number += 1
        return self._trials[self._number] if self._number < len(self._trials) else None

    def outcome(self, response: str | None) -> Outcome:
        uniform = self._draws.uniform("outcome", self._number)
        return self._paradigm.outcome(self._trials[self._number], response, uniform)
