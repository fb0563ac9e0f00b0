"""The class that a new paradigm starts from, and its default chain."""

from __future__ import annotations

import inspect
from collections.abc import Iterable, Sequence
from dataclasses import replace
from itertools import groupby
from typing import Annotated, Any

from ..analysis.effects import Effect, summarize_effects
from ..analysis.results import Results
from ..analysis.summary import Summary
from ..core.chain import Chain
from ..core.draws import Draws
from ..core.own_code import is_built_in, separate_copy
from ..core.paradigm import BaseParadigm
from ..core.settings import About, document_settings, settings_of
from ..core.trials import Observation, Outcome, Trial
from ..errors import LlmError


class Paradigm(BaseParadigm):
    """An experiment: it makes the trials, writes the prompts, and says what is estimated.

    To write your own, subclass it and override these methods:

    - `trials` gives a participant's trials.
    - `outcome` says what a response leads to, if responses have consequences.
    - `chains` replaces both where trials depend on earlier responses, or where a participant has
      several separate histories.
    - `summarize` says what a run shows. For plain contrasts, set `effects` instead.

    Settings are keyword arguments. In a subclass, an annotated class attribute is a new setting,
    and a plain assignment changes a default.

    Each participant works on a copy, so state kept on `self` is that participant's alone. Take
    all random numbers from `draws` and `uniform`: a run is rehearsed before it starts, and
    replayed when it is resumed, and must give the same trials each time.

    Raises:
        LlmError: If a setting is unknown, has the wrong type or is unusable.
    """

    effects: Annotated[
        Sequence[Effect], About("The contrasts that the default `summarize` estimates.")
    ] = ()

    free_settings = ("n_participants", "effects")

    def __init_subclass__(cls) -> None:
        super().__init_subclass__()
        below = [base for base in cls.__mro__ if base not in Paradigm.__mro__]
        own = [name for name in settings_of(cls) if any(name in vars(base) for base in below)]
        note = "It takes the settings of `Paradigm` too."
        cls.__doc__ = f"{inspect.cleandoc(cls.__doc__ or '')}\n\n{note}"
        document_settings(cls, sorted(own, key=lambda name: name in settings_of(Paradigm)))

    def validate(self) -> None:
        super().validate()
        if not all(isinstance(effect, Effect) for effect in self.effects):
            raise LlmError("effects is a list of Effect(...), set in Python")

    def settings(self) -> dict[str, Any]:
        values = super().settings()
        if is_built_in(type(self)):  # None of them shows an outcome by the template.
            del values["reward_template"]
        return values

    def trials(self, participant: int, draws: Draws) -> Iterable[Trial]:
        """Give one participant's trials. The default is the rows of `stimuli`.

        Args:
            participant: The participant's number, from 0. Counterbalance by `self.rotation` of it.
            draws: That participant's random numbers, which a resumed run repeats.

        Returns:
            The trials. They are then shuffled inside each block, unless `ordered` is set.
        """
        if not self.rows:
            raise LlmError(f"{self.name} has no trials: give stimuli, or override trials()")
        return self.rows

    def outcome(self, trial: Trial, response: str | None, uniform: float) -> Outcome:
        """Say what a response leads to.

        Args:
            trial: The trial that was answered.
            response: The option that was chosen, or None for a missed trial.
            uniform: This trial's own draw from [0, 1).

        Returns:
            The outcome, which is stored and which later prompts show. By default there is none.
        """
        return Outcome()

    def chains(self, participant: int, draws: Draws) -> Iterable[Chain]:
        yield ListChain(self, self.trials(participant, draws), draws.of_chain(0))

    def summarize(self, results: Results) -> Summary:
        """Say what a run shows. The terminal, the report and the export all come from this.

        Args:
            results: The run. `results.finished_only()` leaves out unfinished participants.

        Returns:
            By default, the declared effects and the learning curves.
        """
        return summarize_effects(results)


document_settings(Paradigm, list(settings_of(Paradigm)))


class ListChain(Chain):
    """The chain of a fixed list of trials, shuffled inside each block unless it is `ordered`.

    Args:
        paradigm: Its `outcome` gives the outcomes.
        trials: The trials. One without an item ID gets its position.
        draws: This chain's own random numbers.
        study: Items that every trial sees.
    """

    def __init__(
        self,
        paradigm: Paradigm,
        trials: Iterable[Trial],
        draws: Draws,
        study: Sequence[Observation] = (),
    ) -> None:
        self.study, self._draws = study, draws
        self._trials = [
            trial if trial.item is not None else replace(trial, item=str(position))
            for position, trial in enumerate(trials)
        ]
        self.open_loop = type(paradigm).outcome is Paradigm.outcome
        # Chains are interleaved, so state that `outcome` keeps must be this chain's own.
        self._paradigm = paradigm if self.open_loop else separate_copy(paradigm)
        if not paradigm.ordered:
            generator = draws.generator("order")
            by_block = sorted(self._trials, key=lambda trial: trial.block)
            blocks = [list(block) for _, block in groupby(by_block, lambda trial: trial.block)]
            self._trials = [
                block[index] for block in blocks for index in generator.permutation(len(block))
            ]
        self._number = -1

    def next_trial(self) -> Trial | None:
        self._number += 1
        return self._trials[self._number] if self._number < len(self._trials) else None

    def outcome(self, response: str | None) -> Outcome:
        uniform = self._draws.uniform("outcome", self._number)
        return self._paradigm.outcome(self._trials[self._number], response, uniform)

    def can_run_ahead(self) -> bool:
        return self.open_loop and type(self).outcome is ListChain.outcome
