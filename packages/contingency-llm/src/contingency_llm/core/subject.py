"""The contract of a subject, and the two forms of its answer."""

from __future__ import annotations

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, ClassVar, Protocol, TypeVar

from ..errors import LlmError
from .query import Query, Task
from .usage import Price, Usage, estimate_tokens

if TYPE_CHECKING:
    from numpy.typing import NDArray

ANSWER_TOKENS = 10


@dataclass(slots=True, kw_only=True)
class _Answered:
    """What either form of answer may carry besides. `Scores` explains the fields."""

    recordings: Mapping[str, NDArray[Any]] | None = None
    usage: Usage | None = None
    model: str | None = None
    provider: str | None = None
    fingerprint: str | None = None
    reasoning: str | None = None
    prefill: str | None = None


@dataclass(slots=True)
class Scores(_Answered):
    """A scored answer, from which the runner draws the response.

    Args:
        log_probabilities: One natural log per option, in their order. They need not be normalised.
        decided: The response, from a subject that has a decision rule of its own.
        recordings: The arrays that the task asked to record, by name.
        usage: What the call used.
        model: The model that the provider says answered.
        provider: Who served it, behind a gateway.
        fingerprint: The provider's mark of its weights and serving software.
        reasoning: What the model wrote before its answer.
        prefill: The start of the answer that it was given, and went on from.
    """

    log_probabilities: Sequence[float]
    decided: str | None = None


@dataclass(slots=True)
class Reply(_Answered):
    """A sampled answer, from which the runner reads the response.

    Args:
        text: What the subject wrote.
        miss: Why it is no answer ("refused", "cut_off"), where the provider says so.
        recordings: As in `Scores`.
        usage: As in `Scores`.
        model: As in `Scores`.
        provider: As in `Scores`.
        fingerprint: As in `Scores`.
        reasoning: As in `Scores`.
        prefill: As in `Scores`.
    """

    text: str
    miss: str | None = None


Answer = Scores | Reply
AnyAnswer = TypeVar("AnyAnswer", bound=Answer)


class Call(Protocol):
    """Makes one paid call within the run's retries, rate limit and budget, and counts its usage."""

    def __call__(self, send: Callable[[], AnyAnswer], /) -> AnyAnswer: ...


_LACKS = {
    "image": "read images, which the template places",
    "audio": "read audio, which the template places",
    "generate": "answer by free generation",
    "chat": "take a system prompt, or chat turns",
    "prefill": "go on from a prefill",
}


class Subject:
    """Anything that answers trials. Subclass it and write `respond`.

    Keep nothing about a participant on `self`: chains are interleaved, and a resumed run does not
    ask stored trials again. `query.state(Kind)` holds a cache for one chain.

    Attributes:
        name: In results and folder names. The default is the class's name.
        abilities: Any of "text", "features", "image", "audio", "generate", "chat" (a system
            prompt, and turns) and "prefill".
        learning_modes: The ways it can learn. The first is what "auto" picks.
        recordings: The names of the arrays that it can record.
        batch_size: Chains per call of `respond`.
        lookahead: Trials of an open-loop chain per call of `respond`.
        concurrency: Calls in flight by default, or None if it makes no calls. Calls carry one
            query each, and are retried and counted against budgets.
        price: What its tokens cost, if known.
        worth_storing: Whether its trials go to a run folder by default.
        runs_own_code: Whether it wraps an object of the user's, whose edits its settings miss.
        settings_before: For a key added to `settings()` in a later release, the value that runs
            stored without it had. For any other such key that value is None.
        settings_found: The keys of `settings()` that are found out, not chosen. None then means
            unknown, which matches any value.
    """

    name: str
    abilities: frozenset[str] = frozenset({"text"})
    learning_modes: tuple[str, ...] = ("in_context",)
    recordings: tuple[str, ...] = ()
    batch_size = 1
    lookahead = 1
    concurrency: ClassVar[int | None] = None
    price: Price | None = None
    worth_storing: ClassVar[bool] = True
    runs_own_code = False
    settings_before: ClassVar[Mapping[str, Any]] = {}
    settings_found: ClassVar[frozenset[str]] = frozenset()

    def __init_subclass__(cls) -> None:
        if "name" not in vars(cls):
            cls.name = cls.__name__

    def respond(self, queries: Sequence[Query]) -> Sequence[Answer]:
        """Answer some trials.

        Args:
            queries: The trials, each with its prompt and its visible history.

        Returns:
            A `Scores` or a `Reply` for each query, in their order.
        """
        raise NotImplementedError

    def respond_by_calls(self, query: Query, call: Call) -> Answer:
        """Answer one trial. This is how a subject that sets `concurrency` is asked.

        By default `respond` counts as one call. Override this if a trial may take several.

        Args:
            query: The trial.
            call: Takes a function that makes one call. It waits for the limits, runs the function,
                retries it if need be, and gives its answer.

        Returns:
            The answer, with the usage of all its calls.
        """
        return call(lambda: self.respond([query])[0])

    def settings(self) -> dict[str, Any]:
        """Declare all that decides its answers, as JSON values. They are stored, so give no key.

        Stored trials are reused only while these are the same. A subject of your own that lacks
        this method reuses them only if you name their folder.
        """
        return {}

    def address(self) -> str | None:
        """Give its server's address, or None. Trials from another are reused only on request."""
        return None

    def check(self, task: Task) -> None:
        """Refuse a task that it cannot do. This comes first in a run, and must spend nothing.

        Args:
            task: What the run asks.

        Raises:
            LlmError: If it lacks an ability, a way of learning or a recording that is needed.
        """
        wanted = set(task.placed_media)
        if task.response_mode == "generate":
            wanted.add("generate")
        if "text" in self.abilities and (task.framing.system or task.framing.turns):
            wanted.add("chat")
        if "text" in self.abilities and task.framing.prefill:
            wanted.add("prefill")
        if lacking := sorted(wanted - self.abilities):
            raise LlmError(f"{self.name} cannot {_LACKS[lacking[0]]}")
        if task.learning not in self.learning_modes:
            offered = " or ".join(self.learning_modes)
            raise LlmError(f"{self.name} cannot learn by {task.learning!r}, only by {offered}")
        if unknown := sorted(set(task.record) - set(self.recordings)):
            offered = ", ".join(self.recordings) or "nothing"
            raise LlmError(f"{self.name} cannot record {unknown[0]!r}; it records {offered}")

    def prepare(self, task: Task, stored: dict[str, Any] | None, call: Call) -> dict[str, Any]:
        """Settle how it will be asked, after `check` and before the first trial.

        Args:
            task: What the run asks.
            stored: What this method returned when the run was begun; None in a new run.
            call: Makes a paid call within the retries and budgets.

        Returns:
            JSON values, which the folder keeps as `serving`.
        """
        return {}

    def likely_usage(self, query: Query) -> Usage:
        """Estimate a trial's usage, for a dry run and for sharing a budget.

        Args:
            query: The trial.

        Returns:
            The tokens and the cost that are likely without thinking.
        """
        return self.priced(Usage(1, estimate_tokens(query.prompt), ANSWER_TOKENS))

    def most_usage(self, query: Query) -> Usage:
        """Bound a call's usage. A budget counts this until a call's cost is known.

        Args:
            query: The trial.

        Returns:
            The tokens and the cost if the reply fills its room.
        """
        return self.likely_usage(query)

    def priced(self, usage: Usage) -> Usage:
        """Work out a cost from `price`.

        Args:
            usage: The tokens of a call.

        Returns:
            The usage with its cost, where that was missing and can be known.
        """
        unpriced = usage.cost_usd is None and usage.input_tokens
        return self.price.charge(usage) if self.price and unpriced else usage

    def release(self) -> None:
        """Free what can be loaded again, since another subject needs the memory."""
