"""What passes between the runner, a chain and a subject."""

from __future__ import annotations

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import TYPE_CHECKING, Any, ClassVar

from ..errors import LlmError
from .media import MARK, Medium
from .records import digest
from .trials import Observation, Outcome, Trial
from .usage import Price, Usage

if TYPE_CHECKING:
    from numpy.typing import NDArray

    from ..paradigms.base import Paradigm
    from .draws import Draws


class Chain:
    """The trials that share a history. Subclass it for trials that depend on earlier responses."""

    study: Sequence[Observation] = ()  # Seen by every trial, whatever the context policy.
    open_loop = False  # True if no trial or outcome depends on a response: trials can then overlap.

    def next_trial(self) -> Trial | None:
        raise NotImplementedError

    def outcome(self, response: str | None) -> Outcome:
        """The outcome of the latest trial. A missed trial has the response None."""
        return Outcome()


@dataclass(slots=True)
class Scores:
    """A scored answer: one log probability per option, not necessarily normalised."""

    log_probabilities: Sequence[float]
    decided: str | None = None  # Set by a subject with a decision rule of its own.
    recordings: Mapping[str, NDArray[Any]] | None = None
    usage: Usage | None = None
    model: str | None = None


@dataclass(slots=True)
class Reply:
    """A sampled answer. `miss` is set where the provider says that it is no answer."""

    text: str
    miss: str | None = None
    recordings: Mapping[str, NDArray[Any]] | None = None
    usage: Usage | None = None
    model: str | None = None


Answer = Scores | Reply


@dataclass
class Needs:
    """What a run asks of a subject, known before the first trial."""

    paradigm: Paradigm
    learning: str
    media: frozenset[str] = frozenset()  # The kinds that this subject is shown.
    record: tuple[str, ...] = ()
    dry: bool = False  # A dry run needs no key.
    memo: dict[str, Any] = field(default_factory=dict)  # The subject's cache for this run.

    def queries(self) -> Iterator[Query]:
        """The run's queries, with stand-in responses."""
        from ..engine.runner import rehearse

        return rehearse(self)

    @cached_property
    def n_trials(self) -> int:
        """Exact, unless the number of trials depends on the responses."""
        return self.paradigm.n_trials() or sum(1 for _ in self.queries())

    @cached_property
    def identical_participants(self) -> bool:
        """Whether some participants get the very same prompts, whatever they answer."""
        paradigm = self.paradigm
        in_order = paradigm.ordered and paradigm.feedback
        if paradigm.n_participants == 1 or not (paradigm.policy.n_visible == 0 or in_order):
            return False
        seen: list[list[str]] = [[] for _ in range(paradigm.n_participants)]
        for query in self.queries():
            studied = [(item.trial.digest, item.label) for item in query.chain.study]
            place = query.number if paradigm.policy.n_visible != 0 else None
            shown = [paradigm.preamble(query), studied, place, query.trial.digest]
            seen[query.key[0]].append(digest(shown))
        return len({tuple(sorted(trials)) for trials in seen}) < len(seen)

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
    """One trial put to a subject. Its prompt is built only if asked for."""

    trial: Trial
    number: int  # Position in the chain, from 0.
    chain: Chain
    draws: Draws
    needs: Needs
    memo: dict[str, Any]  # The subject's cache for this chain, dropped when the chain ends.
    past: list[Observation]  # The chain's whole history, which grows; see `history`.
    first_visible: int
    built: tuple[str, ...] | None = None

    @property
    def key(self) -> tuple[int, int | None]:
        return self.draws.participant, self.draws.chain

    @property
    def history(self) -> list[Observation]:
        """The earlier trials that the context policy shows."""
        return self.past[self.first_visible : self.number]

    @property
    def observations(self) -> list[Observation]:
        """All there is to learn from: examples, study items and visible earlier trials."""
        return [*self.needs.paradigm.demonstrations, *self.chain.study, *self.history]

    @property
    def blocks(self) -> tuple[str, ...]:
        """The prompt's parts, which newlines join."""
        if self.built is None:
            self.built = tuple(self.needs.paradigm.prompt(self))
        return self.built

    @property
    def prompt(self) -> str:
        return "\n".join(self.blocks)

    def parts(self, text: str) -> list[str | Medium]:
        """Some of the prompt's text, cut where it places an image or a sound."""
        if not self.needs.media or "⟦" not in text:
            return [text]
        trials = [self.trial, *(seen.trial for seen in self.observations)]
        media = {m.mark: m for trial in trials for m in trial.stimulus.media.values()}
        return [media.get(part, part) for part in MARK.split(text) if part]


Call = Callable[[Callable[[], Answer]], Answer]

LACKS = {
    "text": "read text, which instructions and personas are",
    "image": "read images, which the template places",
    "audio": "read audio, which the template places",
    "generate": "answer by free generation",
}


class Subject:
    """Anything that answers trials. Its state is only a cache of the history it is shown."""

    name: str
    abilities: frozenset[str] = frozenset({"text"})  # Also features, image, audio and generate.
    learning_modes: tuple[str, ...] = ("in_context",)  # The first is what "auto" picks.
    recordings: tuple[str, ...] = ()
    batch_size = 1  # Chains per call of `respond`.
    lookahead = 1  # Trials of an open-loop chain per call.
    concurrency: ClassVar[int | None] = None  # Calls in flight by default; None if it makes none.
    price: Price | None = None
    real: ClassVar[bool] = True  # A real model's trials go to a run folder by default.

    def settings(self) -> dict[str, Any]:
        """What decides its answers. A run folder refuses to resume when this changes."""
        return {}

    def address(self) -> str | None:
        """Where it is served. Another address is another subject, unless the user says not."""
        return None

    def check(self, needs: Needs) -> None:
        """Raise LlmError if it cannot do the run. This spends nothing."""
        paradigm = needs.paradigm
        wanted = set(paradigm.placed_media)
        if paradigm.instructions or paradigm.personas:
            wanted.add("text")
        if paradigm.response_mode == "generate":
            wanted.add("generate")
        for ability in sorted(wanted - self.abilities):
            raise LlmError(f"{self.name} cannot {LACKS[ability]}")
        if needs.learning not in self.learning_modes:
            offered = " or ".join(self.learning_modes)
            raise LlmError(f"{self.name} cannot learn by {needs.learning!r}, only by {offered}")
        for recording in sorted(set(needs.record) - set(self.recordings)):
            offered = ", ".join(self.recordings) or "nothing"
            raise LlmError(f"{self.name} cannot record {recording!r}; it records {offered}")
        paradigm.check_readable(needs, self)

    def prepare(self, needs: Needs, before: dict[str, Any] | None, call: Call) -> dict[str, Any]:
        """Settle how it will be asked, given how it was `before`; make paid calls through `call`.

        The result is stored with the run.
        """
        return {}

    def respond(self, queries: Sequence[Query]) -> Sequence[Answer]:
        raise NotImplementedError

    def priced(self, usage: Usage) -> Usage:
        """The usage with its cost, where that is missing and can be known."""
        unpriced = usage.cost_usd is None and usage.input_tokens
        return self.price.charge(usage) if self.price and unpriced else usage

    def release(self) -> None:
        """Free what can be loaded again, since another subject needs the memory."""
