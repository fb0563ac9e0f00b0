"""The one runner: it picks the chains to advance, asks the subject, and hands on records."""

from __future__ import annotations

import heapq
import math
import threading
from collections import Counter
from collections.abc import Callable, Iterable, Sequence

from ..core.query import Query
from ..core.records import Record, with_blocks
from ..core.subject import Answer
from ..errors import LlmError, ParadigmChanged
from ..store.folder import TRIALS
from .chains import chain_states
from .design import Design

_Key = tuple[int, int]  # Participant and chain.


class Runner:
    """Runs the unfinished trials. Several threads may call `work` at once.

    Earlier participants go first, so that a stopped run holds as many whole ones as it can.

    Args:
        design: What is to be run.
        stored: The trials that are already there, which are checked against the design now.
        batch_size: Chains per call of the subject.
        lookahead: Trials per call, of a chain that can run ahead.
        overlap: Whether several calls are under way at once.

    Attributes:
        finished: The number of trials of each participant who has reached the end.
        n_done: The number of trials that each participant has answered.
    """

    def __init__(
        self,
        design: Design,
        stored: Iterable[Record],
        *,
        batch_size: int,
        lookahead: int,
        overlap: bool,
    ) -> None:
        paradigm = design.paradigm
        self._batch_size, self._lookahead = batch_size, lookahead
        self._planned = design.n_trials / paradigm.n_participants
        self._lock = threading.RLock()  # Taken directly, which is quicker than by its condition.
        self._changed = threading.Condition(self._lock)
        self._states = {
            (participant, state.draws.chain or 0): state
            for participant in range(paradigm.n_participants)
            for state in chain_states(paradigm, design.task, participant)
        }
        self.finished: dict[int, int] = {}
        self.n_done = Counter[int]()
        for record, blocks in with_blocks(stored):
            if record.participant < paradigm.n_participants:
                if record.key[:2] not in self._states:
                    raise ParadigmChanged("the paradigm has changed: it has fewer chains")
                self._states[record.key[:2]].stored[record.trial] = record, hash(blocks)
                self.n_done[record.participant] += 1

        isolated = paradigm.policy.n_visible == 0
        # Overlapping calls that share a history would miss the provider's prompt cache.
        ahead = (overlap and isolated) or (lookahead > 1 and (isolated or paradigm.feedback))
        for state in self._states.values():
            state.runs_ahead = ahead and state.chain.can_run_ahead()
        self._ready = [key for key, state in self._states.items() if state.has_more()]  # A heap.
        self._refuse_gaps()
        # For each participant, the chains that are ready and the trials that are being asked.
        self._n_open = Counter(participant for participant, _ in self._ready)
        self._under_way: set[int] = set()
        for participant in range(paradigm.n_participants):
            self._note_if_finished(participant)

    def _refuse_gaps(self) -> None:
        """A trial cannot be asked again once later ones have followed from its response."""
        for (participant, _), state in self._states.items():
            if state.stored and not state.chain.can_run_ahead():
                raise LlmError(
                    f"{TRIALS} lacks trial {min(state.stored)} of participant {participant + 1}, "
                    "but holds later ones that followed from it; it is damaged"
                )

    def work(
        self,
        respond: Callable[[Sequence[Query]], Sequence[Answer]],
        append: Callable[[Record, Answer], None],
        affordable: Callable[[], float],
        stopped: threading.Event,
    ) -> None:
        """Ask trials until none is left for this thread, or the run is stopped.

        Args:
            respond: Answers the queries.
            append: Keeps a record. It is called from one thread at a time.
            affordable: Gives the number of further trials that the budget is expected to buy.
            stopped: Set when the run is to end early.
        """
        while batch := self._take(affordable, stopped):
            answers = respond([query for _, query in batch])
            if len(answers) != len(batch):
                raise LlmError("respond() must return one Scores or Reply for each query")
            with self._lock:
                for (key, query), answer in zip(batch, answers, strict=True):
                    state, participant = self._states[key], key[0]
                    append(state.settle(query, answer), answer)
                    self.n_done[participant] += 1
                    if not state.runs_ahead and state.has_more():
                        heapq.heappush(self._ready, key)
                    else:
                        self._n_open[participant] -= 1
                        self._note_if_finished(participant)

    def _note_if_finished(self, participant: int) -> None:
        if not self._n_open[participant]:
            self.finished[participant] = self.n_done[participant]
            self._under_way.discard(participant)
            with self._lock:
                self._changed.notify_all()

    def _take(
        self, affordable: Callable[[], float], stopped: threading.Event
    ) -> list[tuple[_Key, Query]]:
        with self._lock:
            while self._ready and not stopped.is_set() and self._must_wait(affordable()):
                self._changed.wait(0.02)  # The first prices may show that all can go at once.
            if stopped.is_set():
                return []
            batch, ready_again = [], []
            for _ in range(min(self._batch_size, len(self._ready))):
                key = heapq.heappop(self._ready)
                state, participant = self._states[key], key[0]
                self._under_way.add(participant)
                if not state.runs_ahead:
                    batch.append((key, state.take()))
                    continue
                queries = state.take_ahead(self._lookahead)
                batch += [(key, query) for query in queries]
                self._n_open[participant] += len(queries) - 1
                if state.has_more():
                    ready_again.append(key)
                    self._n_open[participant] += 1
            for key in ready_again:
                heapq.heappush(self._ready, key)
            return batch

    def _must_wait(self, n_affordable: float) -> bool:
        """Whether the next participant would use up what the earlier ones need to finish."""
        if n_affordable == math.inf:
            return False
        participant = self._ready[0][0]
        earlier = [each for each in self._under_way if each < participant]
        n_needed = sum(max(self._planned - self.n_done[p], 0) for p in (*earlier, participant))
        return bool(earlier) and n_needed > n_affordable
