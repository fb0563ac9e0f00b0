"""What a network is asked to read, and the plain way to read it: each sequence whole."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import torch

Tokens = list[int]


@dataclass
class Job:
    """A prompt and its continuations. A reader fills in `scores`, or `logits` if there are none."""

    prompt: Tokens
    continuations: Sequence[Tokens] = ()
    cache: dict[str, Any] = field(default_factory=dict)  # Shared by jobs with a common start.
    inputs: dict[str, Any] = field(default_factory=dict)  # The processor's, for images and audio.
    scores: list[float] = field(default_factory=list)
    logits: torch.Tensor | None = None  # Of the token after the prompt.

    @property
    def length(self) -> int:
        return len(self.prompt) + max(map(len, self.continuations), default=0)


# (tokens, how many final positions, the job's inputs) -> logits of shape (positions, vocabulary)
Forward = Callable[[Tokens, int, dict[str, Any]], torch.Tensor]


def read_plainly(forward: Forward, jobs: Sequence[Job]) -> None:
    for job in jobs:
        if not job.continuations:
            job.logits = forward(job.prompt, 1, job.inputs)[-1]
        passes: dict[tuple[int, ...], torch.Tensor] = {}  # One-token options share a pass.
        for tokens in job.continuations:
            if (start := tuple(tokens[:-1])) not in passes:
                logits = forward(job.prompt + tokens[:-1], len(tokens), job.inputs)
                passes[start] = logits.float().log_softmax(-1)
            job.scores.append(float(passes[start][range(len(tokens)), tokens].sum()))
