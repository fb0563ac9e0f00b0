"""All that a subject is given: the task of a whole run, and one query per trial."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, TypeVar, cast

from .chain import Chain
from .context import Context
from .draws import Draws
from .framing import Framing
from .media import MARK, Medium
from .shaping import Shaping
from .trials import Hypotheses, Observation, Trial

T = TypeVar("T")


def _one_of(kind: type[T], made: dict[type, object]) -> T:
    if kind not in made:
        made[kind] = kind()
    return cast(T, made[kind])


@dataclass(eq=False)
class Task:
    """What one run asks of one subject, known before the first trial.

    Attributes:
        name: The paradigm's name, for messages.
        learning: How the subject is to learn, such as "in_context".
        media: The kinds of media that this subject is shown.
        placed_media: The kinds that the template places, which the subject must read.
        record: The names of the arrays to record on each trial.
        dry: True in a dry run, which needs no key and may call nothing.
        shaping: Temperature, top-k and top-p.
        framing: The system prompt, and how else a language model is asked.
        response_mode: "choice" or "generate".
        max_new_tokens: The limit on a generated answer.
        context: Which earlier trials a query shows.
        feedback: Whether earlier trials show their correct answer.
        closed_options: Whether an option is scored with its closing newline.
        trainable: Whether each trial is a plain text that weights can be trained on.
        examples: Demonstrations that come before every trial.
        hypotheses: Gives the space of a Bayesian learner, or None.
        question: Gives the text of a trial by itself, with the given kinds of media.
        show: Gives the text of an earlier trial, with the given kinds of media.
        answer_start: Gives the words with which the answer to a query would begin.
        queries: Gives all the run's queries, with stand-in responses.
    """

    name: str
    learning: str
    media: frozenset[str]
    placed_media: frozenset[str]
    record: tuple[str, ...]
    dry: bool
    shaping: Shaping
    framing: Framing
    response_mode: str
    max_new_tokens: int
    context: Context
    feedback: bool
    closed_options: bool
    trainable: bool
    examples: Sequence[Observation]
    hypotheses: Callable[[], Hypotheses | None]
    question: Callable[[Trial, frozenset[str]], str]
    show: Callable[[Observation, frozenset[str]], str]
    answer_start: Callable[[Query], str]
    queries: Callable[[], Iterator[Query]]
    _states: dict[type, object] = field(default_factory=dict)

    def state(self, kind: type[T]) -> T:
        """Keep an object of the subject's own for this run.

        Args:
            kind: A class that can be called with no arguments, as it is on first use.

        Returns:
            The same instance of it every time.
        """
        return _one_of(kind, self._states)

    def drop_states(self) -> None:
        """Free what the subject kept for this run."""
        self._states.clear()

    def longest_queries(self) -> Iterator[Query]:
        """Queries of doubling length, then the longest, so that a limit is met early."""
        longest, size, yielded = None, -1, 0
        for query in self.queries():
            if (length := sum(map(len, query.blocks))) > size:
                longest, size = query, length
                if size > 2 * yielded:
                    yielded = size
                    yield query
        if longest and size != yielded:
            yield longest


@dataclass(slots=True)
class Query:
    """One trial put to a subject. Its prompt is built only if asked for.

    Attributes:
        trial: The stimulus and the options.
        number: The trial's position in its chain, from 0.
        chain: The chain, for the paradigm's own prompt.
        draws: The chain's keyed random numbers.
        task: What the whole run asks.
        past: The chain's whole history, which grows. `history` is the part that is shown.
        first_visible: The position in `past` of the first trial that is shown.
        built: The prompt's blocks once they have been asked for, and None until then.
    """

    trial: Trial
    number: int
    chain: Chain
    draws: Draws
    task: Task
    past: list[Observation]
    first_visible: int
    _render: Callable[[Query], Sequence[str]]
    _states: dict[type, object]
    built: tuple[str, ...] | None = None

    def state(self, kind: type[T]) -> T:
        """Keep an object for this chain. It may only cache what the history holds.

        Args:
            kind: A class that can be called with no arguments, as it is on first use.

        Returns:
            The same instance of it every time.
        """
        return _one_of(kind, self._states)

    @property
    def key(self) -> tuple[int, int | None]:
        """The participant and the chain, from 0."""
        return self.draws.participant, self.draws.chain

    @property
    def history(self) -> list[Observation]:
        """The earlier trials that the context policy shows."""
        return self.past[self.first_visible : self.number]

    @property
    def observations(self) -> list[Observation]:
        """The examples, study items and visible earlier trials that there are to learn from."""
        return [*self.task.examples, *self.chain.study, *self.history]

    @property
    def blocks(self) -> tuple[str, ...]:
        """The prompt's parts, which newlines join."""
        if self.built is None:
            self.built = tuple(self._render(self))
        return self.built

    @property
    def prompt(self) -> str:
        """The text that a language model reads."""
        return "\n".join(self.blocks)

    @property
    def prefill(self) -> str:
        """The start of the answer, for a subject that can go on from one. It may be empty."""
        given = self.task.framing.prefill
        return self.task.answer_start(self) if given is None else given

    def parts(self, text: str) -> list[str | Medium]:
        """Cut text where it places an image or a sound.

        Args:
            text: The prompt, or part of it.

        Returns:
            Its texts and media in order. A medium has `kind`, `image()` and `waveform(rate_hz)`.
        """
        if not self.task.media or "⟦" not in text:
            return [text]
        trials = [self.trial, *(seen.trial for seen in self.observations)]
        media: Mapping[str, Any] = {
            medium.mark: medium for trial in trials for medium in trial.stimulus.media.values()
        }
        return [media.get(part, part) for part in MARK.split(text) if part]
