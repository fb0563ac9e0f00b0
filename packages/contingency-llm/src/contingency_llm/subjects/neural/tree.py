"""Reading shared prefixes once.

Jobs that share a cache become a prefix tree of tokens, in which each token attends to its
ancestors. Several trees are packed into one row, with no padding, and each keeps the keys and
values of its last prompt for the next trial. The model's weights are unchanged. Its attention
function is ours, which transformers lets a caller supply.
"""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from itertools import zip_longest
from typing import Any

import torch
from transformers import AttentionInterface

from ...core.records import shared_length
from .attention import ROOT, TreeAttention
from .reading import Job, Tokens

_ATTENTION = "contingency_tree"
TREE_TOKENS = 512  # A tree's attention is quadratic.
_PACK_TOKENS = 1024  # A pack's logits are large.


class _Tree:
    """The tokens of some jobs that their cache does not hold yet. Each is a node.

    Attributes:
        predictors: For each job, continuation and token, the node whose logits score that token.
        attend: The tree's attention.
    """

    def __init__(self, jobs: Sequence[Job]) -> None:
        self.jobs = jobs
        self.cache = jobs[0].cache
        # A prompt's last token is always read, since its logits are needed.
        self.n_cached = min(shared_length(self.cache.tokens, job.prompt[:-1]) for job in jobs)
        self.tokens: Tokens = []
        self.positions: list[int] = []
        self._parents: list[int] = []
        self._children: dict[tuple[int, int], int] = {}
        self.predictors: list[list[list[int]]] = []
        previous: Tokens = []
        path: list[int] = []
        # The last prompt goes in first, so that it lies in the cache in one piece.
        for job in reversed(jobs):
            fresh = job.prompt[self.n_cached :]
            path = path[: shared_length(previous, fresh)]
            path += self._grow(path[-1] if path else ROOT, fresh[len(path) :])
            previous = fresh
            ends = [[path[-1], *self._grow(path[-1], tokens[:-1])] for tokens in job.continuations]
            self.predictors.insert(0, ends or [[path[-1]]])
        self.attend = TreeAttention(self.cache, self.n_cached, self._parents, self.positions)

    def _grow(self, node: int, tokens: Tokens) -> list[int]:
        """The nodes of some tokens that follow a node. Those that are missing are added."""
        nodes = []
        for token in tokens:
            parent, node = node, self._children.setdefault((node, token), len(self.tokens))
            if node == len(self.tokens):
                self.tokens.append(token)
                self._parents.append(parent)
                self.positions.append(
                    self.n_cached if parent == ROOT else self.positions[parent] + 1
                )
            nodes.append(node)
        return nodes


@dataclass
class _Pack:
    """The trees of one pass, and what the model's layers have asked of their attention."""

    trees: Sequence[_Tree]
    n_layers: int = 0
    windowed: bool = False


_pack: ContextVar[_Pack] = ContextVar("pack")


def _attend(
    module: Any,
    query: torch.Tensor,
    key: torch.Tensor,
    value: torch.Tensor,
    attention_mask: Any,
    scaling: float | None = None,
    sliding_window: int | None = None,
    **others: Any,
) -> tuple[torch.Tensor, None]:
    if any(others.get(name) is not None for name in ("softcap", "s_aux", "position_bias")):
        raise NotImplementedError("more than plain attention")
    pack = _pack.get()
    attended, end = [], 0
    for tree in pack.trees:
        start, end = end, end + len(tree.tokens)
        own = [each[0, :, start:end].transpose(0, 1) for each in (query, key, value)]
        attended.append(tree.attend(pack.n_layers, own[0], own[1], own[2], scaling, sliding_window))
    pack.n_layers += 1
    pack.windowed |= bool(sliding_window)
    return torch.cat(attended)[None], None


AttentionInterface.register(_ATTENTION, _attend)


def _chunks(jobs: list[Job]) -> Iterator[list[Job]]:
    """Runs of jobs whose tree is small, in the order that puts like prompts together."""
    chunk: list[Job] = []
    previous, size = jobs[0].cache.tokens, 0
    for job in sorted(jobs, key=lambda job: job.prompt):
        fresh = len(job.prompt) - shared_length(previous, job.prompt)
        fresh += sum(len(tokens) - 1 for tokens in job.continuations)
        if chunk and size + fresh > TREE_TOKENS:
            yield chunk
            chunk, size = [], 0
        chunk.append(job)
        previous, size = job.prompt, size + fresh
    yield chunk


@contextmanager
def _finishing_only(model: Any, needed: torch.Tensor) -> Iterator[None]:
    """Run the last layer's feed-forward part, if it is a plain one, on these tokens alone.

    No attention follows it, so nothing reads what it gives for the others.
    """
    layers = getattr(model.get_decoder(), "layers", None)
    mlp = getattr(layers[-1], "mlp", None) if layers else None
    if mlp is None or not hasattr(mlp, "down_proj"):
        yield
        return
    whole: list[torch.Tensor] = []

    def narrow(_: Any, inputs: tuple[torch.Tensor, ...]) -> torch.Tensor:
        whole.append(inputs[0])
        return inputs[0][:, needed]

    def widen(_: Any, __: Any, output: torch.Tensor) -> torch.Tensor:
        return output.new_zeros(whole.pop().shape).index_copy_(1, needed, output)

    with mlp.register_forward_pre_hook(narrow), mlp.register_forward_hook(widen):
        yield


def _read_pack(model: Any, trees: Sequence[_Tree]) -> _Pack:
    """Read some trees in one pass of the model, and fill in their jobs."""
    rows: dict[int, int] = {}  # A node of the pack -> its row of logits.
    scored_rows: list[int] = []
    scored_tokens: Tokens = []
    first_rows, offset = [], 0
    for tree in trees:
        for job, predictors in zip(tree.jobs, tree.predictors, strict=True):
            first_rows.append(rows.setdefault(offset + predictors[0][0], len(rows)))
            for nodes, tokens in zip(predictors, job.continuations, strict=False):
                scored_rows += [rows.setdefault(offset + node, len(rows)) for node in nodes]
                scored_tokens += tokens
        offset += len(tree.tokens)
        tree.cache.tokens = []  # Until the pass has ended, its keys are half written.

    tokens = [token for tree in trees for token in tree.tokens]
    positions = [position for tree in trees for position in tree.positions]
    needed = torch.tensor(list(rows), device=model.device)
    pack = _Pack(trees)
    reset = _pack.set(pack)
    try:
        with _finishing_only(model, needed):
            logits = model(
                input_ids=torch.tensor([tokens], device=model.device),
                position_ids=torch.tensor([positions], device=model.device),
                logits_to_keep=needed,
                use_cache=False,
            ).logits[0]
    finally:
        _pack.reset(reset)
    values = iter(logits.float().log_softmax(-1)[scored_rows, scored_tokens].tolist())
    for job, row in zip((job for tree in trees for job in tree.jobs), first_rows, strict=True):
        job.scores = [sum(next(values) for _ in tokens) for tokens in job.continuations]
        job.logits = None if job.continuations else logits[row]
    for tree in trees:
        tree.cache.tokens = list(tree.jobs[-1].prompt)
    return pack


def read_as_trees(model: Any, jobs: Sequence[Job]) -> _Pack:
    """Fill in the jobs' scores. The last pack is returned for `reads_trees` to inspect."""
    by_cache: dict[int, list[Job]] = {}
    for job in jobs:
        by_cache.setdefault(id(job.cache), []).append(job)
    config = model.config.get_text_config()
    usual, config._attn_implementation = config._attn_implementation, _ATTENTION
    try:
        # A cache's next chunk starts from what its last one left, so it waits for the next round.
        for chunks in zip_longest(*map(_chunks, by_cache.values())):
            trees: list[_Tree] = []
            for tree in map(_Tree, filter(None, chunks)):
                if trees and sum(len(each.tokens) for each in (*trees, tree)) > _PACK_TOKENS:
                    _read_pack(model, trees)
                    trees = []
                trees.append(tree)
            pack = _read_pack(model, trees)
    finally:
        config._attn_implementation = usual
    return pack
