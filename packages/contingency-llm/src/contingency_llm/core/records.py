"""One trial as it is kept. Every result is computed from these."""

from __future__ import annotations

import hashlib
import json
import math
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from operator import attrgetter
from typing import Any

from .usage import Usage

_MOST_BLOCKS_PER_TRIAL = 3
_ADDRESS = re.compile(r" at 0x[0-9a-fA-F]+(?=>)")


@dataclass(slots=True)
class Record:
    """One line of trials.jsonl. docs/run-folders.md explains each field."""

    participant: int
    chain: int
    trial: int
    block: int
    item: str | None
    condition: Mapping[str, Any]
    options: Sequence[str]
    answer: str | None
    content: str  # A hash of the whole trial, stimulus included.
    response: str | None = None
    reinforced: bool | None = None
    amount: float | None = None  # Only where it is not simply 1 if reinforced, else 0.
    data: Mapping[str, Any] | None = None
    scores: Sequence[float] | None = None  # Raw log probabilities; None for a sampled answer.
    shaped: Sequence[float] | None = None
    miss: str | None = None
    text: str | None = None
    usage: Usage | None = None
    model: str | None = None
    provider: str | None = None
    fingerprint: str | None = None
    reasoning: str | None = None
    prefill: str | None = None
    # A prompt is stored as a change to the chain's previous one: its first `prompt_kept` blocks,
    # then its slice `prompt_moved` (what a sliding window still shows), then `prompt_new`.
    prompt_kept: int = 0
    prompt_moved: Sequence[int] | None = None
    prompt_new: Sequence[str] | None = None

    @property
    def reward(self) -> float | None:
        """The amount earned, or None where trials have no reward."""
        if self.amount is not None or self.reinforced is None:
            return self.amount
        return int(self.reinforced)

    def provenance(self) -> dict[str, str]:
        """Who answered and what they thought first, as the columns that have a value."""
        columns = {
            "answered_by": self.model,
            "provider": self.provider,
            "fingerprint": self.fingerprint,
            "reasoning": self.reasoning,
        }
        return {name: value for name, value in columns.items() if value is not None}

    def keep_prompt(self, blocks: tuple[str, ...], previous: tuple[str, ...]) -> None:
        """Store a prompt as its difference from the chain's previous one."""
        kept = self.prompt_kept = shared_length(previous, blocks)
        rest, n_moved = blocks[kept:], 0
        for start in range(kept + 1, min(len(previous), kept + 1 + _MOST_BLOCKS_PER_TRIAL)):
            if (n_shared := shared_length(previous[start:], rest)) > n_moved:
                n_moved, self.prompt_moved = n_shared, (start, start + n_shared)
        self.prompt_new = list(rest[n_moved:])

    def prompt_blocks(self, previous: tuple[str, ...]) -> tuple[str, ...]:
        """The prompt's blocks, given those of the chain's previous prompt."""
        moved = previous[slice(*self.prompt_moved)] if self.prompt_moved else ()
        return (*previous[: self.prompt_kept], *moved, *(self.prompt_new or ()))

    @property
    def key(self) -> tuple[int, int, int]:
        return self.participant, self.chain, self.trial

    def to_json(self) -> str:
        """The line to store. Fields with no value are left out."""
        pairs = zip(self.__slots__, _values_of(self), strict=True)
        fields = {name: value for name, value in pairs if value is not None}
        for name in ("scores", "shaped"):
            if name in fields:  # JSON has no -inf.
                fields[name] = [value if value > -math.inf else None for value in fields[name]]
        if self.usage:
            fields["usage"] = self.usage._asdict()
        return to_json(fields)

    @classmethod
    def from_json(cls, line: bytes) -> Record:
        """Read a line. Keys that a later release added are passed over."""
        fields = {"item": None, "answer": None} | json.loads(line)
        if not _FIELDS.issuperset(fields):
            fields = {name: value for name, value in fields.items() if name in _FIELDS}
        record = cls(**fields)
        if not all(type(number) is int for number in record.key):
            raise ValueError("participant, chain and trial must be whole numbers")
        record.options = tuple(record.options)
        for name in ("scores", "shaped"):
            if values := getattr(record, name):
                setattr(record, name, [-math.inf if v is None else v for v in values])
        if isinstance(record.usage, dict):
            record.usage = Usage.from_json(record.usage)
        return record


_FIELDS = frozenset(Record.__slots__)
_values_of = attrgetter(*Record.__slots__)


def _plain(value: Any) -> Any:
    """What JSON holds in place of an object. It is the same in every process."""
    if hasattr(value, "describe"):
        return value.describe()
    if isinstance(value, Mapping):
        return dict(value)
    if isinstance(value, set | frozenset):
        return sorted(value, key=repr)
    return value.tolist() if hasattr(value, "tolist") else _ADDRESS.sub("", str(value))


_strict_json = json.JSONEncoder(separators=(",", ":"), allow_nan=False, default=_plain).encode


def to_json(value: Any) -> str:
    """One line of JSON, in which a number that is not finite is null."""
    try:
        return _strict_json(value)
    except ValueError:
        text = json.dumps(value, default=_plain)
        return _strict_json(json.loads(text, parse_constant=lambda _: None))


def as_stored(value: Any) -> Any:
    """A value as it is read back from a run folder."""
    return json.loads(to_json(value))


def is_stored_whole(value: Any) -> bool:
    """Whether it holds no function or object of which only a name would be stored."""
    return not _ADDRESS.search(repr(value))


def digest(value: Any) -> str:
    """A short hash of a value, which is the same in every process."""
    text = json.dumps(value, separators=(",", ":"), default=_plain)
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def shared_length(a: Sequence[Any], b: Sequence[Any]) -> int:
    """The length of the common prefix of two sequences of the same type."""
    low, high = 0, min(len(a), len(b))
    while low < high:  # Slices compare in C, which beats one Python step per element.
        middle = (low + high + 1) // 2
        low, high = (middle, high) if a[low:middle] == b[low:middle] else (low, middle - 1)
    return low


def with_blocks(
    in_stored_order: Iterable[Record],
) -> Iterator[tuple[Record, tuple[str, ...] | None]]:
    """Each record with its prompt's blocks, or None where the subject read no prompt."""
    latest: dict[tuple[int, int], tuple[str, ...]] = {}
    for record in in_stored_order:
        if record.prompt_new is None:
            yield record, None
        else:
            chain = record.participant, record.chain
            latest[chain] = record.prompt_blocks(latest.get(chain, ()))
            yield record, latest[chain]


def with_prompts(in_stored_order: Iterable[Record]) -> Iterator[tuple[Record, str | None]]:
    """Each record with its prompt, or None where the subject read none."""
    for record, blocks in with_blocks(in_stored_order):
        yield record, None if blocks is None else "\n".join(blocks)
