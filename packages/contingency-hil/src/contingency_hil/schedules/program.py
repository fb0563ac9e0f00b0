"""A schedule as written, from which engines are built."""

from __future__ import annotations

import itertools
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from . import compound, simple
from .tree import RANDOM_KINDS, Leaf, Tree, concurrents, walk
from .values import values_of


@dataclass(frozen=True)
class Program:
    """What `parse_schedule` gives. `list_length` and `seed` are those of @algorithm."""

    text: str
    tree: Tree
    list_length: int
    seed: int | None
    warnings: tuple[str, ...]

    @cached_property
    def n_operanda(self) -> int:
        return max((len(node.components) for node in concurrents(self.tree)), default=1)

    @cached_property
    def is_random(self) -> bool:
        return any(node.kind in RANDOM_KINDS for node in walk(self.tree))

    def build(self, seed: int) -> simple.Schedule:
        """A new engine at time 0. Random components take seed, seed + 1, ... from the left."""
        return self._build(self.tree, itertools.count(seed))

    def _build(self, tree: Tree, seeds: Iterator[int]) -> simple.Schedule:
        if isinstance(tree, Leaf):
            return self._leaf(tree, next(seeds) if tree.kind in RANDOM_KINDS else 0)
        components = [self._build(component, seeds) for component in tree.components]
        if tree.kind == "Conc":
            return compound.Concurrent(components, tree)
        if tree.kind == "Alt":
            return compound.Alternative(components)
        if tree.kind == "Conj":
            return compound.Conjunctive(components)
        each_pays, signalled = tree.kind in ("Mult", "Mix"), tree.kind in ("Chain", "Mult")
        return compound.Sequential(components, each_pays=each_pays, signalled=signalled)

    def _leaf(self, leaf: Leaf, seed: int) -> simple.Schedule:
        values = values_of(leaf, self.list_length, seed)
        match leaf.kind:
            case "FR" | "VR" | "PR":
                return simple.Ratio(values, progressive=leaf.kind == "PR")
            case "RR":
                return simple.RandomRatio(leaf.value, seed)
            case "FI" | "VI" | "RI":
                return simple.Interval(values, leaf.hold_s)
            case "FT" | "VT" | "RT" | "DRO":
                return simple.Time(values, resetting=leaf.kind == "DRO")
            case "DRL":
                return simple.LowRate(leaf.value)
            case "DRH":
                return simple.HighRate(leaf.value)
        return simple.Schedule()
