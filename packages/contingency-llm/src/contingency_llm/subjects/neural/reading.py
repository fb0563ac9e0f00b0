"""What a network is asked to read, and the plain way to read it: each sequence whole."""

from __future__ import annotations

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import torch

from ...core.shaping import log_total

Tokens = list[int]

_NEGLIGIBLE_NATS = 7.0  # A spelling this much less likely than another adds under 0.1%.
_LEAST_SHARE = 1e-7  # What float32 can tell of a difference between two probabilities.


@dataclass
class Cache:
    """The keys and values of the last prompt of some jobs that begin alike."""

    tokens: Tokens = field(default_factory=list)
    layers: dict[int, torch.Tensor] = field(default_factory=dict)  # (2, heads, capacity, width)


@dataclass
class Job:
    """A prompt and its continuations. A reader fills in `scores`, or `logits` if there are none.

    Attributes:
        prompt: The tokens before the continuations.
        continuations: Each option's plain spelling, in their order; then any other spellings.
        cache: Shared by jobs with a common start.
        owners: For each continuation, the option that it spells.
        longer: For each continuation that begins others, the shortest of those.
        n_merged: How many of the text's last tokens the continuations replace.
        inputs: What the processor made of images and audio.
        scores: For each continuation, its log probability.
        logits: Of the token after the prompt.
    """

    prompt: Tokens
    continuations: Sequence[Tokens] = ()
    cache: Cache = field(default_factory=Cache)
    owners: Sequence[int] = ()
    longer: Mapping[int, Sequence[int]] = field(default_factory=dict)
    n_merged: int = 0
    inputs: dict[str, Any] = field(default_factory=dict)
    scores: list[float] = field(default_factory=list)
    logits: torch.Tensor | None = None

    def __post_init__(self) -> None:
        self.owners = self.owners or range(len(self.continuations))

    @property
    def length(self) -> int:
        """In tokens, with the longest continuation."""
        return len(self.prompt) + max(map(len, self.continuations), default=0)

    def option_scores(self) -> list[float]:
        """Each option's log probability, summed over its spellings."""
        scores = list(self.scores)
        for index, longer in self.longer.items():  # "1" keeps what does not go on to "10".
            if scores[index] > -math.inf:
                going_on = sum(math.exp(self.scores[each] - scores[index]) for each in longer)
                scores[index] += math.log(max(1 - going_on, _LEAST_SHARE))
        by_option: dict[int, list[float]] = {}
        for owner, score in zip(self.owners, scores, strict=True):
            by_option.setdefault(owner, []).append(score)
        return [-math.inf if max(s) == -math.inf else log_total(s) for s in by_option.values()]


# (tokens, how many final positions, the job's inputs) -> logits of shape (positions, vocabulary)
Forward = Callable[[Tokens, int, dict[str, Any]], torch.Tensor]


def read_plainly(forward: Forward, jobs: Sequence[Job]) -> None:
    """Fill in the jobs' scores, with as few passes over each prompt as its options allow."""
    for job in jobs:
        if not job.continuations:
            job.logits = forward(job.prompt, 1, job.inputs)[-1]
        after: dict[tuple[int, ...], torch.Tensor] = {}  # Some tokens -> the next one's log p.
        for index, tokens in enumerate(job.continuations):
            starts = [tuple(tokens[:n]) for n in range(len(tokens))]
            known = sum(
                float(after[s][t]) for s, t in zip(starts, tokens, strict=True) if s in after
            )
            owner = job.owners[index]
            if starts[-1] in after:
                job.scores.append(known)
            elif index != owner and known < job.scores[owner] - _NEGLIGIBLE_NATS:
                job.scores.append(-math.inf)
            else:
                logits = forward(job.prompt + tokens[:-1], len(tokens), job.inputs)
                logs = logits.float().log_softmax(-1)
                after.update(zip(starts, logs, strict=True))
                job.scores.append(float(logs[range(len(tokens)), tokens].sum()))
