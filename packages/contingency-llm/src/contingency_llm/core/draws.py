"""Random draws keyed by what they are for, so that the order of asking changes none."""

from __future__ import annotations

from hashlib import blake2b
from zlib import crc32

import numpy as np


class Draws:
    """The draws of one participant, or of one of that participant's chains."""

    def __init__(self, seed: int, participant: int = 0, chain: int | None = None) -> None:
        self.seed, self.participant, self.chain = seed, participant, chain
        self._key = f"{seed}/{participant}/{chain}"

    def of_chain(self, chain: int) -> Draws:
        return Draws(self.seed, self.participant, chain)

    def uniform(self, purpose: str, trial: int) -> float:
        """One number in [0, 1)."""
        # A hash, not a numpy generator, whose streams may change between versions: a stored
        # run must replay to the same reinforcers.
        digest = blake2b(f"{self._key}/{purpose}/{trial}".encode(), digest_size=8).digest()
        return (int.from_bytes(digest) >> 11) / 2**53

    def generator(self, purpose: str | int) -> np.random.Generator:
        """A fresh generator, for shuffling and for building stimuli."""
        code = crc32(purpose.encode()) if isinstance(purpose, str) else purpose
        chain = [] if self.chain is None else [self.chain + 1]
        return np.random.default_rng([self.seed, code, self.participant, *chain])
