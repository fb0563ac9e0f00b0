"""A paradigm as one subject meets it: rehearsed and checked before anything is spent."""

from __future__ import annotations

import inspect
import random
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cached_property
from itertools import islice

import numpy as np

from ..core.paradigm import BaseParadigm, is_built_in
from ..core.query import Query, Task
from ..core.records import digest
from ..core.subject import Subject
from ..errors import LlmError
from .chains import chain_states

MAX_TRIALS = 10_000_000
_LONGEST_REHEARSAL = 20_000  # Trials in a chain, for a stand-in who may never reach its end.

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


class Design:
    """A paradigm with a subject that can do it.

    Raises:
        LlmError: If the subject cannot, or the paradigm cannot show what it seems to.
    """

    def __init__(
        self,
        paradigm: BaseParadigm,
        subject: Subject,
        learning: str = "auto",
        record: str | Sequence[str] = (),
        dry: bool = False,
    ) -> None:
        if not isinstance(paradigm, BaseParadigm) or not isinstance(subject, Subject):
            raise LlmError("run takes a paradigm, then a subject, such as load('gpt2')")
        paradigm.validate()
        self.paradigm, self.subject = paradigm, subject
        learning = subject.learning_modes[0] if learning == "auto" else learning
        self.task = Task(
            name=paradigm.name,
            learning=learning,
            media=frozenset() if learning == "weights" else subject.abilities & {"image", "audio"},
            placed_media=paradigm.placed_media,
            record=(record,) if isinstance(record, str) else tuple(record),
            dry=dry,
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
            queries=self.rehearse,
        )
        if not 0 < self.n_trials <= MAX_TRIALS:
            raise LlmError(f"the run has {self.n_trials:,} trials; it needs 1 to {MAX_TRIALS:,}")
        Subject.check(subject, self.task)  # What it lacks comes before what the trials lack.
        paradigm.check_readable(self.task, subject)
        if not is_built_in(type(paradigm)):
            self._check_own_paradigm()
        framing = self.task.framing
        if framing.turns and not any(len(framing.contents(q.prompt)) > 1 for q in self.rehearse()):
            raise LlmError(f"{paradigm.name} shows no earlier answers that could be chat turns")
        subject.check(self.task)

    def rehearse(
        self,
        stand_in: StandIn = _correctly,
        participants: Iterable[int] | None = None,
    ) -> Iterator[Query]:
        """Every query of the run, by default answered correctly or else at random."""
        for participant in participants or range(self.paradigm.n_participants):
            for state in chain_states(self.paradigm, self.task, participant):
                while state.has_more():
                    yield (query := state.take())
                    state.advance(query, stand_in(query))

    @cached_property
    def n_trials(self) -> int:
        """Exact, unless the number of trials depends on the responses."""
        return self.paradigm.n_trials() or sum(1 for _ in self.rehearse())

    def longest_run(self) -> tuple[str, StandIn, int]:
        """Whether the length is "fixed", "varies" or is "unbounded"; who meets most; how many."""
        lengths: dict[StandIn, int] = {_correctly: self.n_trials}
        own = not is_built_in(type(self.paradigm))
        for stand_in in (_wrongly, _at_random, _last_named, _in_turn) if own else ():
            lengths[stand_in] = 0
            for query in self.rehearse(stand_in):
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
        seen: list[list[str]] = [[] for _ in range(paradigm.n_participants)]
        for query in self.rehearse():
            studied = [(item.trial.digest, item.label) for item in query.chain.study]
            place = query.number if paradigm.policy.n_visible != 0 else None
            shown = [paradigm.preamble(query), studied, place, query.trial.digest]
            seen[query.key[0]].append(digest(shown))
        return len({tuple(sorted(trials)) for trials in seen}) < len(seen)

    def notes(self) -> list[str]:
        """Doubts about the design, which the results repeat."""
        paradigm, notes = self.paradigm, self.paradigm.notes()
        texts = (
            paradigm.instructions or paradigm.personas or paradigm.system_prompt or paradigm.prefill
        )
        if texts and "text" not in self.subject.abilities:
            notes.append("the instructions and personas were not read: this subject reads no text")
        return notes

    def _check_own_paradigm(self) -> None:
        """Refuse the mistakes that would otherwise give plausible, wrong results."""
        paradigm = self.paradigm
        for name in dir(paradigm):
            if isinstance(inspect.getattr_static(paradigm, name), _GENERATORS):
                raise LlmError(
                    f"every participant would get the same numbers from {paradigm.name}.{name}; "
                    "take them from `draws.generator(...)` or `uniform`"
                )
        first, again = (list(islice(self.rehearse(participants=[0]), 100_000)) for _ in range(2))

        def course(queries: list[Query]) -> list[object]:
            seen = [query.past[query.number] for query in queries[:-1]]
            return [(each.trial.digest, each.outcome.amount, each.outcome.text) for each in seen]

        if course(first) != course(again):
            raise LlmError(
                f"{paradigm.name} gave one participant other trials or outcomes when rehearsed "
                "twice. Take random numbers from `draws` and `uniform`, and keep state on `self`"
            )
        outcomes = [query.past[query.number - 1].outcome for query in first if query.number]
        rewarded = any(outcome.amount is not None or outcome.text for outcome in outcomes)
        isolated = paradigm.policy.n_visible == 0
        if rewarded and isolated and "text" in self.subject.abilities:
            if not paradigm.is_stated("context"):
                raise LlmError(
                    f"{paradigm.name} has outcomes, which the default context never shows. Set "
                    "context to 'cumulative' or 'window:K'; or to 'isolated', if that is meant"
                )
        elif (
            not isolated
            and not paradigm.is_stated("context_spans_blocks")
            and any(
                query.number and query.trial.block != query.past[query.number - 1].trial.block
                for query in first
            )
        ):
            raise LlmError(
                f"{paradigm.name} has several blocks. Set context_spans_blocks = True to keep the "
                "history from block to block, or False to begin each block afresh"
            )
