"""A paradigm as one subject meets it, checked before anything is spent."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise

from ..core.own_code import is_built_in
from ..core.paradigm import BaseParadigm
from ..core.query import Query
from ..core.subject import Subject
from ..errors import LlmError
from .rehearsal import Rehearsal, StandIn

MAX_TRIALS = 10_000_000


class Design:
    """A paradigm with a subject that can do it.

    Args:
        paradigm: The paradigm, or its rehearsal if other subjects share that.
        subject: What answers.
        learning: As in `run`.
        record: As in `run`.
        dry: Whether the subject is checked without its key or its server.

    Raises:
        LlmError: If the subject cannot do it, or the paradigm cannot show what it seems to.
    """

    def __init__(
        self,
        paradigm: BaseParadigm | Rehearsal,
        subject: Subject,
        learning: str = "auto",
        record: str | Sequence[str] = (),
        dry: bool = False,
    ) -> None:
        rehearsal = paradigm if isinstance(paradigm, Rehearsal) else Rehearsal(paradigm)
        if not isinstance(subject, Subject):
            raise LlmError("run takes a paradigm, then a subject, such as load('gpt2')")
        self.rehearsal, self.paradigm, self.subject = rehearsal, rehearsal.paradigm, subject
        self.n_trials = rehearsal.n_trials
        if not 0 < self.n_trials <= MAX_TRIALS:
            raise LlmError(f"the run has {self.n_trials:,} trials; it needs 1 to {MAX_TRIALS:,}")
        learning = subject.learning_modes[0] if learning == "auto" else learning
        self.task = task = replace(
            rehearsal.task,
            learning=learning,
            media=frozenset() if learning == "weights" else subject.abilities & {"image", "audio"},
            record=(record,) if isinstance(record, str) else tuple(record),
            dry=dry,
            queries=self.rehearse,
            _states={},
        )
        Subject.check(subject, task)  # What it lacks comes before what the trials lack.
        reader = frozenset(subject.abilities), frozenset(task.media)
        if reader not in rehearsal.readable_by:
            self.paradigm.check_readable(task, subject)
            rehearsal.readable_by.add(reader)
        if not is_built_in(type(self.paradigm)):
            self._check_own_context()
        framing = task.framing
        if framing.turns and not any(len(framing.contents(q.prompt)) > 1 for q in self.rehearse()):
            raise LlmError(f"{task.name} shows no earlier answers that could be chat turns")
        subject.check(task)

    def rehearse(self, stand_in: StandIn | None = None) -> Iterator[Query]:
        """Every query of the run, as this subject would get it."""
        return self.rehearsal.queries(stand_in, self.task)

    def notes(self) -> list[str]:
        """Doubts about the design, which the results repeat."""
        paradigm, notes = self.paradigm, self.paradigm.notes()
        texts = paradigm.instructions, paradigm.personas, paradigm.system_prompt, paradigm.prefill
        if any(texts) and "text" not in self.subject.abilities:
            notes.append("the instructions and personas were not read: this subject reads no text")
        return notes

    def _check_own_context(self) -> None:
        """Refuse the defaults that would give the user's own paradigm plausible, wrong results."""
        paradigm = self.paradigm
        successive = [(seen, then) for seen, then in pairwise(self.rehearsal.sample) if then.number]
        if paradigm.policy.n_visible != 0:
            has_blocks = any(seen.trial.block != then.trial.block for seen, then in successive)
            if has_blocks and not _is_stated(paradigm, "context_spans_blocks"):
                raise LlmError(
                    f"{paradigm.name} has several blocks. Set context_spans_blocks = True to keep "
                    "the history from block to block, or False to begin each block afresh"
                )
        elif "text" in self.subject.abilities and not _is_stated(paradigm, "context"):
            outcomes = [seen.outcome for seen, _ in successive]
            if any(outcome.amount is not None or outcome.text for outcome in outcomes):
                raise LlmError(
                    f"{paradigm.name} has outcomes, which the default context never shows. Set "
                    "context to 'cumulative' or 'window:K'; or to 'isolated', if that is meant"
                )


def _is_stated(paradigm: BaseParadigm, name: str) -> bool:
    """Whether a setting was given, or a subclass changed or restated its default."""
    return name in vars(paradigm) or sum(name in vars(kind) for kind in type(paradigm).__mro__) > 1
