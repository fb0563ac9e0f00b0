"""One trial as it is kept. Every result is computed from these."""

from __future__ import annotations

import hashlib
import json
import math
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from .usage import Usage


@dataclass(slots=True)
class Record:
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
    data: Mapping[str, Any] | None = None
    scores: Sequence[float] | None = None  # Raw log probabilities; None for a sampled answer.
    shaped: Sequence[float] | None = None
    miss: str | None = None
    text: str | None = None
    usage: Usage | None = None
    model: str | None = None
    # The prompt is the first `prompt_kept` blocks of the one last stored for this chain, then
    # `prompt_new`. A growing history so takes space linear in trials.
    prompt_kept: int = 0
    prompt_new: Sequence[str] | None = None

    @property
    def key(self) -> tuple[int, int, int]:
        return self.participant, self.chain, self.trial

    def to_json(self) -> str:
        fields = {name: getattr(self, name) for name in self.__slots__}
        for name in ("scores", "shaped"):  # JSON has no -inf.
            fields[name] = fields[name] and [v if v > -math.inf else None for v in fields[name]]
        fields["usage"] = self.usage and self.usage._asdict()
        return to_json({name: value for name, value in fields.items() if value is not None})

    @classmethod
    def from_json(cls, line: bytes) -> Record:
        record = cls(**{"item": None, "answer": None} | json.loads(line))
        record.options = tuple(record.options)
        for name in ("scores", "shaped"):
            if values := getattr(record, name):
                setattr(record, name, [-math.inf if v is None else v for v in values])
        if isinstance(record.usage, dict):
            record.usage = Usage(**record.usage)
        return record


def _plain(value: Any) -> Any:
    if hasattr(value, "describe"):
        return value.describe()
    if isinstance(value, Mapping):
        return dict(value)
    return value.tolist() if hasattr(value, "tolist") else str(value)


to_json = json.JSONEncoder(separators=(",", ":"), allow_nan=False, default=_plain).encode


def digest(value: Any) -> str:
    text = json.dumps(value, separators=(",", ":"), default=_plain)
    return hashlib.sha256(text.encode()).hexdigest()[:16]


def shared_length(a: Sequence[Any], b: Sequence[Any]) -> int:
    """The length of the common prefix of two sequences of the same type."""
    low, high = 0, min(len(a), len(b))
    while low < high:  # Slices compare in C, which beats one Python step per element.
        middle = (low + high + 1) // 2
        low, high = (middle, high) if a[low:middle] == b[low:middle] else (low, middle - 1)
    return low


def with_prompts(in_stored_order: Iterable[Record]) -> Iterator[tuple[Record, str | None]]:
    latest: dict[tuple[int, int], list[str]] = {}
    for record in in_stored_order:
        blocks = latest.setdefault((record.participant, record.chain), [])
        if record.prompt_new is None:
            yield record, None
        else:
            blocks[record.prompt_kept :] = record.prompt_new
            yield record, "\n".join(blocks)
