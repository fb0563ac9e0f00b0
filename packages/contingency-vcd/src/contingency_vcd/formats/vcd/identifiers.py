"""Which variable each value change names."""

from collections.abc import Collection
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...capture import Bytes, Ints
from ..digits import windows

SPACES = range(9, 33)  # tab to space; NUL is left out, since a run of it means lost data


class Identifiers:
    """Looks up many identifiers at once, giving each one's slot.

    Wanted identifiers have the slots below `ignored`; one never declared gets `ignored + 1`.
    """

    def __init__(self, codes: dict[bytes, int], wanted: Collection[int]) -> None:
        self.numbers = sorted(set(wanted))
        self.ignored = len(self.numbers)
        slot_of = {number: slot for slot, number in enumerate(self.numbers)}
        slots = {code: slot_of.get(number, self.ignored) for code, number in sorted(codes.items())}
        dtype = np.min_scalar_type(4 * self.ignored + 7)  # leaves two bits for a level
        # Indexed by an identifier's first two bytes, the second a space if it has only one.
        self._short = np.full(1 << 16, self.ignored + 1, dtype)
        for code, slot in slots.items():
            if len(code) <= 2:
                self._short[[code[0] | byte << 8 for byte in code[1:] or SPACES]] = slot
        self._longest = max(map(len, slots), default=1)
        self._width = max(8, self._longest)
        self._keys = self._sortable(np.array([b"", *slots], f"S{self._width}"))
        self._slots = np.array([self.ignored + 1, *slots.values()], dtype)
        self.prefixes = {code[:n] for code in codes for n in range(1, len(code))}

    def _sortable(self, names: NDArray[Any]) -> NDArray[Any]:
        if self._width == 8:
            return names.view(">u8").astype(np.uint64).ravel()
        return names.view(f"S{self._width}").ravel()

    def of_one_character(self, codes: Bytes) -> NDArray[Any]:
        """The slots of identifiers that are each one byte."""
        return self._short[ord(" ") << 8 :].take(codes)

    def slots(self, buffer: Bytes, before: Ints, ends: Ints, tokens: Ints) -> NDArray[Any]:
        """Each of `tokens` lies between `before` and `ends`: one character, then an identifier."""
        before = before.take(tokens)
        pairs = np.multiply(buffer[3:].take(before), 256, dtype=np.uint16)
        pairs |= buffer[2:].take(before)
        slots = self._short.take(pairs)
        if self._longest == 1:
            return slots
        lengths = ends.take(tokens) - before
        lengths -= 2
        if len(long := np.flatnonzero(lengths > 2)):
            names = windows(buffer, before.take(long) + 2, self._width)
            names *= np.arange(self._width) < lengths.take(long)[:, None]
            keys = self._sortable(names)
            at = self._keys.searchsorted(keys, "right") - 1
            known = (self._keys.take(at) == keys) & (lengths.take(long) <= self._width)
            slots[long] = self._slots.take(at * known)
        return slots
