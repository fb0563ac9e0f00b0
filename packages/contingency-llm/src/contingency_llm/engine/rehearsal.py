"""What a paradigm does whoever the subject is, learned by running it on stand-in responses."""

from __future__ import annotations

import inspect
import random
from collections.abc import Callable, Iterable, Iterator
from functools import cached_property
from itertools import islice

import numpy as np

from ..core.own_code import is_built_in
from ..core.paradigm import BaseParadigm
from ..core.query import Query, Task
from ..core.records import digest
from ..core.trials import Observation
from ..errors import LlmError
from .chains import chain_states

_LONGEST_REHEARSAL = 20_000  # Trials in a chain, for a stand-in who may never reach its end.
_MOST_TRIALS_COMPARED = 100_000
_GENERATORS = (np.random.Generator, np.random.RandomState, random.Random)

StandIn = Callable[[Query], str | None]


def _at_random(query: Query) -> str:
    options = query.trial.options or ("",)
    return options[int(query.draws.uniform("rehearsal", query.number) * len(options))]


def _correctly(query: Query) -> str:
    return query.trial.answer or _at_random(query)


def _wrongly(query: Query) -> str:
    return next((each for each in query.trial.options if each != query.trial.answer), "")


def _last_named(query: Query) -> str:
    return (query.trial.options or ("",))[-1]


def _in_turn(query: Query) -> str:
    options = query.trial.options or ("",)
    return options[query.number % len(options)]


class Rehearsal:
    """One paradigm, checked and counted once for all its subjects.

    Attributes:
        task: What the paradigm asks of a subject that reads only text.
        readable_by: The subjects' abilities and media for which its trials were found readable.
    """

    def __init__(self, paradigm: BaseParadigm) -> None:
        if not isinstance(paradigm, BaseParadigm):
            raise LlmError("run takes a paradigm, then a subject, such as load('gpt2')")
        paradigm.validate()  # Its settings, or its file of stimuli, may have been changed.
        self.paradigm = paradigm
        self.readable_by: set[tuple[frozenset[str], frozenset[str]]] = set()
        self.task = Task(
            name=paradigm.name,
            learning="in_context",
            media=frozenset(),
            placed_media=paradigm.placed_media,
            record=(),
            dry=True,
            shaping=paradigm.shaping,
            framing=paradigm.chat_framing,
            response_mode=paradigm.response_mode,
            max_new_tokens=paradigm.max_new_tokens,
            context=paradigm.policy,
            feedback=paradigm.feedback,
            closed_options=paradigm.closed_options,
            trainable=type(paradigm).prompt is BaseParadigm.prompt and not paradigm.placed_media,
            examples=paradigm.demonstrations,
            hypotheses=paradigm.hypotheses,
            question=paradigm.question,
            show=paradigm.show,
            answer_start=paradigm.answer_start,
            queries=self.queries,
        )

    def queries(
        self,
        stand_in: StandIn | None = None,
        task: Task | None = None,
        participants: Iterable[int] | None = None,
    ) -> Iterator[Query]:
        """Every query of the run, by default answered correctly or else at random."""
        respond = stand_in or _correctly
        for participant in participants or range(self.paradigm.n_participants):
            for state in chain_states(self.paradigm, task or self.task, participant):
                while state.has_more():
                    query = state.take()
                    yield query
                    state.advance(query, respond(query))

    @cached_property
    def n_trials(self) -> int:
        """Exact, unless the number of trials depends on the responses."""
        return self.paradigm.n_trials() or sum(1 for _ in self.queries())

    def longest_run(self) -> tuple[str, StandIn, int]:
        """Whether the length is "fixed", "varies" or is "unbounded"; who meets most; how many."""
        lengths: dict[StandIn, int] = {_correctly: self.n_trials}
        if is_built_in(type(self.paradigm)):
            return "fixed", _correctly, self.n_trials
        for stand_in in (_wrongly, _at_random, _last_named, _in_turn):
            lengths[stand_in] = 0
            for query in self.queries(stand_in):
                lengths[stand_in] += 1
                if query.number > _LONGEST_REHEARSAL + self.n_trials:
                    return "unbounded", _correctly, self.n_trials
        longest = max(lengths, key=lengths.__getitem__)
        return "varies" if len(set(lengths.values())) > 1 else "fixed", longest, lengths[longest]

    @cached_property
    def identical_participants(self) -> bool:
        """Whether some participants get the very same prompts, whatever they answer."""
        paradigm = self.paradigm
        in_order = paradigm.ordered and paradigm.feedback
        if paradigm.n_participants == 1 or not (paradigm.policy.n_visible == 0 or in_order):
            return False
        if self._adapts_to_responses():
            return False
        seen: list[list[str]] = [[] for _ in range(paradigm.n_participants)]
        for query in self.queries():
            studied = [(item.trial.digest, item.label) for item in query.chain.study]
            place = query.number if paradigm.policy.n_visible != 0 else None
            shown = [paradigm.preamble(query), studied, place, query.trial.digest]
            seen[query.key[0]].append(digest(shown))
        return len({tuple(sorted(trials)) for trials in seen}) < len(seen)

    def _adapts_to_responses(self) -> bool:
        """Whether trials follow from responses, so that participants part ways by themselves."""
        if is_built_in(type(self.paradigm)):
            return False

        def trials_met(stand_in: StandIn) -> list[str]:
            queries = islice(self.queries(stand_in, participants=[0]), _LONGEST_REHEARSAL)
            return [query.trial.digest for query in queries]

        usual = trials_met(_correctly)
        return any(trials_met(other) != usual for other in (_wrongly, _last_named))

    @cached_property
    def sample(self) -> list[Observation]:
        """The first participant's trials with their outcomes, once they are known to repeat.

        Raises:
            LlmError: If the paradigm has random numbers or state that a replay would not repeat.
        """
        paradigm = self.paradigm
        for name in dir(paradigm):
            if isinstance(inspect.getattr_static(paradigm, name), _GENERATORS):
                raise LlmError(
                    f"every participant would get the same numbers from {paradigm.name}.{name}; "
                    "take them from `draws.generator(...)` or `uniform`"
                )
        first, again = self._first_participant(), self._first_participant()
        if list(map(_course, first)) != list(map(_course, again)):
            raise LlmError(
                f"{paradigm.name} gave one participant other trials or outcomes when rehearsed "
                "twice. Take random numbers from `draws` and `uniform`, and keep state on `self`"
            )
        return first

    def _first_participant(self) -> list[Observation]:
        queries = list(islice(self.queries(participants=[0]), _MOST_TRIALS_COMPARED))
        return [query.past[query.number] for query in queries if query.number < len(query.past)]


def _course(seen: Observation) -> tuple[object, ...]:
    return seen.trial.digest, seen.outcome.amount, seen.outcome.text
