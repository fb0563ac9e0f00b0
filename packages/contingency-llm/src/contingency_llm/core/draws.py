"""Random draws keyed by what they are for, so that the order of asking changes none."""

from __future__ import annotations

from hashlib import blake2b
from zlib import crc32

import numpy as np


class Draws:
    """The random numbers of one participant, or of one of that participant's chains.

    Each number depends only on what it is for, so concurrency, batch size and resuming change none.

    Args:
        seed: The run's seed.
        participant: The participant's number, from 0.
        chain: The chain's number from 0, or None for the participant's own numbers.
    """

    def __init__(self, seed: int, participant: int = 0, chain: int | None = None) -> None:
        self.seed, self.participant, self.chain = seed, participant, chain
        self._key = f"{seed}/{participant}/{chain}"

    def of_chain(self, chain: int) -> Draws:
        """Narrow these draws to one chain.

        Args:
            chain: The chain's number, from 0.

        Returns:
            Numbers that are independent of every other chain's.
        """
        return Draws(self.seed, self.participant, chain)

    def uniform(self, purpose: str, trial: int) -> float:
        """Draw one number.

        Args:
            purpose: Any name. Different purposes give independent numbers.
            trial: The trial's number.

        Returns:
            A number in [0, 1), which is always the same for the same arguments.
        """
        # A hash, not a numpy generator, whose streams may change between versions: a stored
        # run must replay to the same reinforcers.
        digest = blake2b(f"{self._key}/{purpose}/{trial}".encode(), digest_size=8).digest()
        return (int.from_bytes(digest) >> 11) / 2**53

    def generator(self, purpose: str | int) -> np.random.Generator:
        """Make a generator, for shuffling and for building stimuli.

        Args:
            purpose: Any name or number. Different purposes give independent generators.

        Returns:
            A fresh NumPy generator, which always starts alike for the same purpose.
        """
        code = crc32(purpose.encode()) if isinstance(purpose, str) else purpose
        chain = [] if self.chain is None else [self.chain + 1]
        return np.random.default_rng([self.seed, code, self.participant, *chain])
