"""Whether a model may read shared prefixes once: settled by comparing with a plain pass."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from typing import Any

import numpy as np
import torch

from .reading import Cache, Forward, Job, Tokens, read_plainly
from .tree import TREE_TOKENS, read_as_trees

_FAILURES = (NotImplementedError, RuntimeError, TypeError, ValueError, IndexError, AttributeError)


def reads_trees(model: Any, forward: Forward, tokens: Tokens) -> bool:
    """Whether trees give this model's own scores on a few tokens. Recurrent layers do not."""
    config = model.config.get_text_config()
    rope = str(getattr(config, "rope_parameters", ""))
    kinds = getattr(config, "layer_types", None)
    other_kinds = set(kinds or ()) - {"full_attention", "sliding_attention"}
    # With these, a token's keys depend on how long the text goes on after it.
    if other_kinds or "dynamic" in rope or "longrope" in rope:
        return False

    def jobs() -> list[Job]:
        cache, ends = Cache(), [tokens[:2], tokens[-3:]]
        return [Job(tokens[:4], ends, cache), Job(tokens[::-1], ends), Job(tokens, ends, cache)]

    plain, shared = jobs(), jobs()
    read_plainly(forward, plain)
    try:
        read_as_trees(model, shared[:1])
        pack = read_as_trees(model, shared[1:])
    except _FAILURES:
        return False
    windowed = getattr(config, "sliding_window", None) and (
        not kinds or "sliding_attention" in kinds
    )
    return (
        pack.n_layers == config.num_hidden_layers
        and (pack.windowed or not windowed)
        and _agree(model, [job.scores for job in plain], [job.scores for job in shared])
    )


def reads_long_trees(
    model: Any, forward: Forward, layers: torch.nn.ModuleList, tokens: Tokens
) -> bool:
    """Whether that still holds on a long prompt. Some masks change only past a window.

    Masks go by the kind of layer, so the first layers show this at a small part of the cost.
    """
    kinds = list(getattr(model.config.get_text_config(), "layer_types", None) or ())
    n_layers = max([2, *(kinds.index(kind) + 1 for kind in kinds)])
    with suppress(*_FAILURES), _only_first(layers, n_layers):
        return _agree_on(model, forward, tokens)
    with suppress(*_FAILURES):  # The model does not run with fewer layers.
        return _agree_on(model, forward, tokens)
    return False


@contextmanager
def _only_first(layers: torch.nn.ModuleList, n_layers: int) -> Iterator[None]:
    later = list(layers)[n_layers:]
    del layers[n_layers:]
    try:
        yield
    finally:
        layers.extend(later)


def _agree_on(model: Any, forward: Forward, tokens: Tokens) -> bool:
    cache = Cache()
    for end in [*range(TREE_TOKENS, len(tokens), TREE_TOKENS), len(tokens)]:
        job = Job(tokens[:end], cache=cache)
        read_as_trees(model, [job])
    assert job.logits is not None
    plain = forward(tokens, 1, {})[-1].float().log_softmax(-1)
    likeliest = plain.topk(min(20, len(plain))).indices
    shared = job.logits.float().log_softmax(-1)
    return _agree(model, plain[likeliest].tolist(), shared[likeliest].tolist())


def _agree(model: Any, plain: Any, shared: Any) -> bool:
    tolerance_nats = 2e-3 if model.dtype == torch.float32 else 0.5
    return bool(np.allclose(plain, shared, rtol=0, atol=tolerance_nats))
