"""The one runner: it advances chains, shapes, samples and hands on records."""

from __future__ import annotations

import threading
from collections import deque
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any

from ..core.answers import UNREADABLE, read_option
from ..core.draws import Draws
from ..core.protocols import Answer, Chain, Needs, Query, Reply
from ..core.records import Record, shared_length
from ..core.shaping import sample
from ..core.trials import Observation, Outcome
from ..errors import LlmError

MAX_TRIALS_PER_CHAIN = 2_000_000


class ChainState:
    """A chain under way, with its history. Stored trials are replayed, not asked."""

    def __init__(self, needs: Needs, chain: Chain, draws: Draws) -> None:
        self.needs, self.chain, self.draws = needs, chain, draws
        self.stored: dict[int, Record] = {}
        self.ahead = False  # Whether trials are issued before earlier ones are answered.
        self._past: list[Observation] = []
        self._memo: dict[str, Any] = {}
        self._block: int | None = None
        self._block_start = 0
        self._stored_prompt: tuple[str, ...] = ()
        self._waiting: list[Query] = []

    def replay(self) -> None:
        """Catch up with the stored trials now, so that a changed paradigm shows before any call."""
        if self.stored:
            self._waiting = self.pending(1)
            if self.stored and not self._waiting:
                raise LlmError(
                    "the paradigm has changed: it has fewer trials. Use a new run folder"
                )

    def pending(self, limit: int) -> list[Query]:
        queries, self._waiting = self._waiting, []
        limit = limit if self.ahead else 1
        while len(queries) < limit and (query := self._next_query()):
            if record := self.stored.pop(query.number, None):
                self._replay(query, record)
                continue
            queries.append(query)
            if self.ahead:
                self.advance(query, None)
        return queries

    def _next_query(self) -> Query | None:
        trial, number, paradigm = self.chain.next_trial(), len(self._past), self.needs.paradigm
        if trial is None:
            return None
        if number >= MAX_TRIALS_PER_CHAIN:
            raise LlmError(f"a chain has passed {MAX_TRIALS_PER_CHAIN:,} trials; does it end?")
        if len(trial.options) < 2 and paradigm.response_mode == "choice":
            raise LlmError(f"trial {trial.item!r} needs two or more options for a forced choice")
        if paradigm.feedback and trial.answer is None:
            raise LlmError(f"feedback shows the answer, but trial {trial.item!r} has none")
        if trial.block != self._block and not paradigm.context_spans_blocks:
            self._block, self._block_start = trial.block, number
        first, n_visible = self._block_start, paradigm.policy.n_visible
        if n_visible is not None:
            first = max(first, number - n_visible)
        return Query(
            trial, number, self.chain, self.draws, self.needs, self._memo, self._past, first
        )

    def advance(self, query: Query, response: str | None) -> Outcome:
        outcome = self.chain.outcome(response)
        label = query.trial.answer if self.needs.paradigm.feedback else response
        self._past.append(Observation(query.trial, label, response, outcome, query.number))
        return outcome

    def _replay(self, query: Query, record: Record) -> None:
        prompt = None if record.prompt_new is None else list(query.blocks[record.prompt_kept :])
        trial, outcome = query.trial, self.advance(query, record.response)
        for name, now, then in (
            ("stimulus, option or label", trial.digest, record.content),
            ("prompt", prompt, record.prompt_new),
            ("outcome", outcome.reinforced, record.reinforced),
        ):
            if now != then:
                raise LlmError(
                    f"the paradigm has changed: trial {record.trial + 1} of participant "
                    f"{record.participant + 1} now has another {name}. Use a new run folder"
                )

    def settle(self, query: Query, answer: Answer) -> Record:
        """Turn an answer into a response, let it have its outcome, and record both."""
        trial, paradigm, draws = query.trial, self.needs.paradigm, self.draws
        record = Record(
            draws.participant,
            draws.chain or 0,
            query.number,
            trial.block,
            trial.item,
            trial.condition,
            trial.options,
            trial.answer,
            trial.digest,
        )
        record.usage, record.model = answer.usage, answer.model
        if isinstance(answer, Reply):
            if answer.miss is None and paradigm.response_mode == "generate":
                record.response = paradigm.parse(answer.text, trial)
            elif answer.miss is None:
                record.response = read_option(answer.text, trial.options)
            record.text = answer.text
            record.miss = answer.miss or (UNREADABLE if record.response is None else None)
        else:
            if len(answer.log_probabilities) != len(trial.options):
                raise LlmError(f"the subject must score each of the options {trial.options}")
            record.scores = answer.log_probabilities
            record.shaped = paradigm.shaping.apply(record.scores)
            drawn = sample(record.shaped, draws.uniform("response", query.number))
            record.response = answer.decided or trial.options[drawn]
        if query.built is not None:
            record.prompt_kept = shared_length(self._stored_prompt, query.built)
            record.prompt_new = list(query.built[record.prompt_kept :])
            self._stored_prompt = query.built
        if self.ahead:
            self._past[query.number].response = record.response
        else:
            record.reinforced, _, record.data = self.advance(query, record.response)
        return record


def chain_states(needs: Needs) -> Iterator[ChainState]:
    paradigm = needs.paradigm
    for participant in range(paradigm.n_participants):
        draws = Draws(paradigm.seed, participant)
        for index, chain in enumerate(paradigm.chains(participant, draws)):
            yield ChainState(needs, chain, draws.of_chain(index))


def rehearse(needs: Needs) -> Iterator[Query]:
    """Every query of the run, answered correctly where there is an answer, else at random."""
    for state in chain_states(needs):
        while queries := state.pending(1):
            yield (query := queries[0])
            options = query.trial.options or ("",)
            drawn = options[int(state.draws.uniform("rehearsal", query.number) * len(options))]
            state.advance(query, query.trial.answer or drawn)


class Runner:
    """Runs the unfinished trials. Several threads may call `work` at once."""

    def __init__(
        self,
        needs: Needs,
        respond: Callable[[Sequence[Query]], Sequence[Answer]],
        append: Callable[[Record, Answer], None],
        stored: Iterable[Record] = (),
        *,
        batch_size: int = 1,
        lookahead: int = 1,
        overlap: bool = False,
    ) -> None:
        self._respond, self._append = respond, append
        self._batch_size, self._lookahead = batch_size, lookahead
        self._lock = threading.Lock()
        states = {(s.draws.participant, s.draws.chain): s for s in chain_states(needs)}
        for record in stored:
            if state := states.get((record.participant, record.chain)):
                state.stored[record.trial] = record
        paradigm = needs.paradigm
        isolated = paradigm.policy.n_visible == 0
        # Overlapping calls that share a history would miss the provider's prompt cache.
        ahead = (overlap and isolated) or (lookahead > 1 and (isolated or paradigm.feedback))
        for state in states.values():
            state.ahead = ahead and state.chain.open_loop
            state.replay()
        self._ready = deque(states.values())

    def work(self) -> None:
        while batch := self._take():
            answers = self._respond([query for _, query in batch])
            with self._lock:
                for (state, query), answer in zip(batch, answers, strict=True):
                    self._append(state.settle(query, answer), answer)
                # To the front: a stopped run then holds whole chains, and few caches are alive.
                self._ready.extendleft(state for state, _ in reversed(batch) if not state.ahead)

    def _take(self) -> list[tuple[ChainState, Query]]:
        batch: list[tuple[ChainState, Query]] = []
        taken: list[ChainState] = []
        with self._lock:
            while self._ready and len(taken) < self._batch_size:
                state = self._ready.popleft()
                if queries := state.pending(self._lookahead):
                    taken.append(state)
                    for query in queries:
                        batch.append((state, query))
            self._ready.extendleft(state for state in reversed(taken) if state.ahead)
        return batch
