"""One chain under way: its queries, its replay from stored trials, and its records."""

from __future__ import annotations

from collections.abc import Iterator

from ..core.answers import REFUSED, UNREADABLE, read_opening, read_option
from ..core.chain import Chain
from ..core.draws import Draws
from ..core.own_code import separate_copy
from ..core.paradigm import BaseParadigm
from ..core.query import Query, Task
from ..core.records import Record, as_stored
from ..core.shaping import sample
from ..core.subject import Answer, Reply, Scores
from ..core.trials import MAX_TRIALS_PER_CHAIN, Observation, Outcome
from ..errors import LlmError, ParadigmChanged


class ChainState:
    """A chain with its history. Stored trials are replayed, not asked.

    Attributes:
        stored: The records that are still to be replayed, each with its prompt's hash, by trial.
        runs_ahead: Whether trials are issued before earlier ones are answered.
    """

    def __init__(self, paradigm: BaseParadigm, task: Task, chain: Chain, draws: Draws) -> None:
        self.paradigm, self.task, self.chain, self.draws = paradigm, task, chain, draws
        self.stored: dict[int, tuple[Record, int]] = {}
        self.runs_ahead = False
        self._past: list[Observation] = []
        self._subject_states: dict[type, object] = {}
        self._block: int | None = None
        self._block_start = 0
        self._stored_prompt: tuple[str, ...] = ()
        self._waiting: Query | None = None
        self._over = False
        self._generates = task.response_mode == "generate"

    def has_more(self) -> bool:
        """Whether a trial is still to be issued. This replays the stored trials before it.

        Raises:
            ParadigmChanged: If a stored trial is not what the paradigm gives now.
        """
        while self._waiting is None:
            query = self._next_query()
            if query is None:
                self._subject_states = {}
                if self.stored:
                    raise ParadigmChanged("the paradigm has changed: it has fewer trials")
                return False
            if query.number in self.stored:
                self._replay(query, *self.stored.pop(query.number))
                continue
            self._waiting = query
            if self.runs_ahead:
                self.advance(query, None)
        return True

    def take(self) -> Query:
        """Issue the trial that `has_more` found."""
        query, self._waiting = self._waiting, None
        assert query
        return query

    def take_ahead(self, limit: int) -> list[Query]:
        """Issue up to `limit` trials of a chain that runs ahead."""
        queries: list[Query] = []
        while len(queries) < limit and self.has_more():
            queries.append(self.take())
        return queries

    def _next_query(self) -> Query | None:
        trial = None if self._over else self.chain.next_trial()
        number, paradigm = len(self._past), self.paradigm
        if trial is None:
            self._over = True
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
            trial,
            number,
            self.chain,
            self.draws,
            self.task,
            self._past,
            first,
            paradigm.prompt,
            self._subject_states,
        )

    def advance(self, query: Query, response: str | None) -> Outcome:
        """Let a response have its outcome, and add both to the history."""
        response = self.chain.enacted(response)
        outcome = self.chain.outcome(response)
        if not isinstance(outcome, Outcome):
            raise LlmError(f"outcome() must return an Outcome(...), not {outcome!r:.40}")
        label = query.trial.answer if self.paradigm.feedback else response
        self._past.append(Observation(query.trial, label, response, outcome, query.number))
        return outcome

    def _replay(self, query: Query, record: Record, prompt_hash: int) -> None:
        def require(same: bool, what: str) -> None:
            if not same:
                raise ParadigmChanged(
                    f"the paradigm has changed: trial {record.trial + 1} of participant "
                    f"{record.participant + 1} now has another {what}"
                )

        require(query.trial.digest == record.content, "stimulus, option or label")
        if record.prompt_new is not None:
            require(hash(query.blocks) == prompt_hash, "prompt")
        if record.prefill:
            require(query.prefill == record.prefill, "start of its answer")
        own_parser = type(self.paradigm).parse is not BaseParadigm.parse
        if own_parser and self._generates and record.miss in (None, UNREADABLE):
            parsed = self.paradigm.parse(record.text or "", query.trial)
            require(parsed == record.response, "reading of its answer")
        outcome = self.advance(query, record.response)
        require(outcome.amount == record.reward, "outcome")
        if record.data and record.data != outcome.data:
            data = as_stored(outcome.data or {})
            require(all(data.get(key) == record.data[key] for key in record.data), "outcome")

    def settle(self, query: Query, answer: Answer) -> Record:
        """Turn an answer into a response, let it have its outcome, and record both."""
        if not isinstance(answer, Answer):
            raise LlmError("respond() must return one Scores or Reply for each query")
        trial, draws = query.trial, self.draws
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
        record.usage, record.model, record.reasoning = answer.usage, answer.model, answer.reasoning
        record.provider, record.fingerprint = answer.provider, answer.fingerprint
        record.prefill = answer.prefill
        if isinstance(answer, Reply):
            self._read_reply(answer, query, record)
        else:
            self._draw_response(answer, query, record)
        if query.built is not None:
            record.keep_prompt(query.built, self._stored_prompt)
            self._stored_prompt = query.built
        if self.runs_ahead:
            self._past[query.number].response = record.response
        else:
            outcome = self.advance(query, record.response)
            record.reinforced, record.data = outcome.reinforced, outcome.data
            if outcome.amount != outcome.reinforced:
                record.amount = outcome.amount
        return record

    def _read_reply(self, reply: Reply, query: Query, record: Record) -> None:
        record.text, miss = reply.text, reply.miss
        if reply.prefill and not self._generates and miss != REFUSED:
            record.response = read_opening(reply.text, query.trial.options)
            miss = None  # It was given room for the option alone, so it was not cut off.
        elif miss is None and self._generates:
            record.response = self.paradigm.parse(reply.text, query.trial)
        elif miss is None:
            record.response = read_option(reply.text, query.trial.options)
        record.miss = miss or (UNREADABLE if record.response is None else None)

    def _draw_response(self, scores: Scores, query: Query, record: Record) -> None:
        options = query.trial.options
        if len(scores.log_probabilities) != len(options):
            raise LlmError(f"the subject must score each of the options {options}")
        record.scores = list(map(float, scores.log_probabilities))
        record.shaped = self.task.shaping.apply(record.scores)
        drawn = sample(record.shaped, self.draws.uniform("response", query.number))
        record.response = scores.decided or options[drawn]


def chain_states(paradigm: BaseParadigm, task: Task, participant: int) -> Iterator[ChainState]:
    """One participant's chains, on that participant's own copy of the paradigm."""
    own, draws = separate_copy(paradigm), Draws(paradigm.seed, participant)
    for index, chain in enumerate(own.chains(participant, draws)):
        yield ChainState(own, task, chain, draws.of_chain(index))
