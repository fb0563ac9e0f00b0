"""Attention within a prefix tree, where each token sees the cache and its own ancestors."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
import torch
from numpy.typing import NDArray

from .reading import Cache

ROOT = -1  # The parent of a token that follows the cache directly.
_BLOCK_TOKENS = 32


class _Layout(NamedTuple):
    """A tree's tokens in blocks of one size, each with the keys that some token of it sees."""

    keys: torch.Tensor | None  # (blocks, keys). None for one block with all the keys.
    mask: torch.Tensor  # (blocks, groups * tokens, keys), to be added to the scores.


class TreeAttention:
    """One tree's attention, for every layer of one pass.

    Args:
        cache: Holds the keys and values before the tree, and takes those of the tree.
        n_cached: How many of its tokens the tree follows.
        parents: For each token of the tree, the index of the one before it, or `ROOT`.
        positions: For each token of the tree, its position in its text.
    """

    def __init__(
        self, cache: Cache, n_cached: int, parents: Sequence[int], positions: Sequence[int]
    ) -> None:
        self._cache, self._n_cached = cache, n_cached
        self._parents, self._positions = parents, positions
        self._layouts: dict[tuple[int, int | None], _Layout] = {}

    def __call__(
        self,
        layer: int,
        query: torch.Tensor,
        key: torch.Tensor,
        value: torch.Tensor,
        scale: float | None,
        window: int | None,
    ) -> torch.Tensor:
        """Attend. All tensors are (tokens, heads, width); keys and values may have fewer heads."""
        n_tokens, n_heads, width = key.shape
        n_groups = query.shape[1] // n_heads
        if (n_groups, window) not in self._layouts:
            self._layouts[n_groups, window] = _layout(self._seen(window), n_groups, query)
        picked_keys, mask = self._layouts[n_groups, window]
        stored, n_blocks = self._store(layer, key, value), len(mask)
        if picked_keys is None:
            stored = stored[:, :, None]
        else:
            picked = stored.transpose(0, 2).index_select(0, picked_keys.view(-1))
            stored = picked.view(n_blocks, -1, n_heads, 2, width).permute(3, 2, 0, 1, 4)
            query = torch.nn.functional.pad(query, (0, 0, 0, 0, 0, -n_tokens % _BLOCK_TOKENS))
        # `stored` is now (2, heads, blocks, keys, width).
        # Heads that share keys are stacked as more queries, which saves copying the keys.
        stacked = query.reshape(n_blocks, -1, n_heads, n_groups, width).permute(0, 2, 3, 1, 4)
        keys, values = stored.transpose(1, 2)
        attended = torch.nn.functional.scaled_dot_product_attention(
            stacked.flatten(2, 3), keys, values, mask[:, None], scale=scale
        )
        by_token = attended.reshape(stacked.shape).permute(0, 3, 1, 2, 4)
        return by_token.reshape(query.shape)[:n_tokens]

    def _store(self, layer: int, key: torch.Tensor, value: torch.Tensor) -> torch.Tensor:
        """Add to the cache, and give all that it then holds: (2, heads, tokens, width)."""
        n_tokens, n_heads, width = key.shape
        start, end = self._n_cached, self._n_cached + n_tokens
        stored = self._cache.layers.get(layer)
        if stored is None or stored.shape[2] < end:
            grown = key.new_empty(2, n_heads, end + end // 4 + 64, width)
            if stored is not None:
                grown[:, :, :start] = stored[:, :, :start]
            stored = self._cache.layers[layer] = grown
        stored[0, :, start:end] = key.transpose(0, 1)
        stored[1, :, start:end] = value.transpose(0, 1)
        return stored[:, :, :end]

    def _seen(self, window: int | None) -> NDArray[np.bool_]:
        """Which keys each token of the tree sees: (tokens, cached tokens + tokens)."""
        n_cached, n_tokens = self._n_cached, len(self._parents)
        seen = np.zeros((n_tokens, n_cached + n_tokens), dtype=bool)
        seen[:, :n_cached] = True
        for node, parent in enumerate(self._parents):
            if parent != ROOT:
                seen[node] = seen[parent]
            seen[node, n_cached + node] = True
        if window:
            key_positions = np.array([*range(n_cached), *self._positions])
            seen &= key_positions > np.array(self._positions)[:, None] - window
        return seen


def _layout(seen: NDArray[np.bool_], n_groups: int, like: torch.Tensor) -> _Layout:
    """Blocks, if they leave out enough keys to pay for copying the rest, as in a bushy tree."""
    n_tokens, n_keys = seen.shape
    padded = np.pad(seen, ((0, -n_tokens % _BLOCK_TOKENS), (0, 0)), mode="edge")
    blocks = padded.reshape(-1, _BLOCK_TOKENS, n_keys)
    needed = blocks.any(axis=1)
    n_needed = needed.sum(axis=1).max()
    keys = None
    if n_needed < 0.6 * n_keys:
        needed_first = np.argsort(~needed, axis=1, kind="stable")[:, :n_needed]
        blocks = np.take_along_axis(blocks, needed_first[:, None], axis=2)
        keys = torch.tensor(needed_first, device=like.device)
    else:
        blocks = seen[None]
    hidden = torch.tensor(~blocks, device=like.device)
    mask = like.new_zeros(blocks.shape).masked_fill_(hidden, -torch.inf)
    return _Layout(keys, mask.repeat(1, n_groups, 1))
