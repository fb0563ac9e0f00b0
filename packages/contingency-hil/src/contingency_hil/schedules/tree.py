"""A parsed schedule. It never changes, so one tree serves any number of sessions."""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field

RANDOM_KINDS = frozenset({"VR", "VI", "VT", "RR", "RI", "RT"})


@dataclass(frozen=True)
class Leaf:
    """FR to RT, DRL, DRH, DRO, EXT or PR. CRF is FR 1."""

    kind: str
    value: float = 0.0  # Responses, or seconds. For PR, the first requirement.
    hold_s: float | None = None
    increment: int = 0  # The k-th requirement of PR is value * ratio**k + k * increment.
    ratio: float = 1.0


@dataclass(frozen=True)
class Compound:
    kind: str
    components: tuple[Leaf | Compound, ...]
    cod_s: float = 0.0
    directed_cod_s: Mapping[tuple[int, int], float] = field(default_factory=dict)  # (from, to)
    frco: int = 1
    # In Mult and Mix, by position. A component that is absent ends at its reinforcer.
    durations_s: Mapping[int, float] = field(default_factory=dict)


Tree = Leaf | Compound


def walk(tree: Tree) -> Iterator[Tree]:
    yield tree
    if isinstance(tree, Compound):
        for component in tree.components:
            yield from walk(component)


def concurrents(tree: Tree) -> list[Compound]:
    return [node for node in walk(tree) if isinstance(node, Compound) and node.kind == "Conc"]
