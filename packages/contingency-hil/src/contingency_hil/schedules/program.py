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
class Terms:
    """What a program's annotations ask of the session. Each is None unless they set it.

    Attributes:
        session_time_s: From `@session_end(time=...)`.
        target_reinforcers: From `@session_end(reinforcers=...)`.
        reinforcer_duration_s: From `@reinforcer(duration=...)`.
    """

    session_time_s: float | None = None
    target_reinforcers: int | None = None
    reinforcer_duration_s: float | None = None


@dataclass(frozen=True)
class Program:
    """A schedule that `parse_schedule` has read. One program serves any number of sessions.

    Attributes:
        text: The schedule as it was written.
        tree: Its structure.
        list_length: How many Fleshler-Hoffman values VR, VI and VT go through.
        seed: That of `@algorithm`, or None.
        warnings: What the text left open, and how that was taken.
        terms: The session's length and the reinforcer's, where annotations set them.
        unsupported: The annotations that cannot be obeyed. A chamber refuses to run with any.
    """

    text: str
    tree: Tree
    list_length: int
    seed: int | None
    warnings: tuple[str, ...]
    terms: Terms = Terms()
    unsupported: tuple[str, ...] = ()

    @cached_property
    def n_operanda(self) -> int:
        """How many levers or keys the schedule needs."""
        return max((len(node.components) for node in concurrents(self.tree)), default=1)

    @cached_property
    def is_random(self) -> bool:
        """Whether the seed matters."""
        return any(node.kind in RANDOM_KINDS for node in walk(self.tree))

    def build(self, seed: int) -> simple.Schedule:
        """Make the engine that a `Session` steps.

        Args:
            seed: Random components take seed, seed + 1, ... from the left.

        Returns:
            A new engine at time 0.
        """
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
        return compound.Sequential(components, tree)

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
