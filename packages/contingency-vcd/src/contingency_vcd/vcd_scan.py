"""One block of a VCD's body to arrays of changes. Pure, so blocks can be scanned in parallel.

Each step is a numpy call over all the tokens of the block. `take` with indexes is used throughout,
being several times as fast as a boolean mask.
"""

import re
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .capture import UNKNOWN, Bytes, Flags, Ints, differs_from_previous
from .digits import MARGIN, decimals, padded, windows
from .errors import quote
from .source import ANALOG_LINE

_SPACES = range(9, 33)  # tab to space; NUL is left out, since a run of it means lost data
_NO_LEVEL = 3
_LEVELS = np.full(256, _NO_LEVEL, np.uint8)
_LEVELS[list(b"01")] = 0, 1
_LEVELS[list(b"xXzZuUwWlLhH-")] = UNKNOWN
_DUMP_KEYWORDS = {b"$dumpvars", b"$dumpall", b"$dumpon", b"$dumpoff", b"$end"}
_WHOLE_TICK = re.compile(rb"#0*(\d{1,19})(?:\.0*)?")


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
                self._short[[code[0] | byte << 8 for byte in code[1:] or _SPACES]] = slot
        self._width = max([8, *map(len, slots)])
        self._keys = self._sortable(np.array([b"", *slots], f"S{self._width}"))
        self._slots = np.array([self.ignored + 1, *slots.values()], dtype)
        self.prefixes = {code[:n] for code in codes for n in range(1, len(code))}

    def _sortable(self, names: NDArray[Any]) -> NDArray[Any]:
        if self._width == 8:
            return names.view(">u8").astype(np.uint64).ravel()
        return names.view(f"S{self._width}").ravel()

    def slots(self, buffer: Bytes, starts: Ints, ends: Ints) -> NDArray[Any]:
        pairs = buffer[1:].take(starts).astype(np.uint16)
        pairs <<= 8
        pairs |= buffer.take(starts)
        slots = self._short.take(pairs)
        lengths = ends - starts
        if len(long := np.flatnonzero(lengths > 2)):
            names = windows(buffer, starts.take(long), self._width)
            names *= np.arange(self._width) < lengths.take(long)[:, None]
            keys = self._sortable(names)
            at = self._keys.searchsorted(keys, "right") - 1
            known = (self._keys.take(at) == keys) & (lengths.take(long) <= self._width)
            slots[long] = self._slots.take(at * known)
        return slots


@dataclass
class Scan:
    """The changes in `text[:stop]`, grouped by slot. Those before any timestamp have tick -1."""

    stop: int
    n_lines: int
    ticks: Ints
    levels: Bytes
    groups: list[tuple[int, int, int]] = field(default_factory=list)  # slot, from, to
    first_tick: int | None = None
    last_tick: int | None = None
    starts_with_change: bool = False
    ends_with_timestamp: bool | None = None  # None if there is neither a change nor a timestamp
    skipped_analog: bool = False
    fault: str | None = None  # what is wrong at `stop`
    unfinished: bool = False  # the fault could be the text being cut there


class _Fault(Exception):
    def __init__(self, offset: int, message: str, unfinished: bool) -> None:
        self.offset, self.message, self.unfinished = offset, message, unfinished


def scan(text: bytes, identifiers: Identifiers, now: int = 0) -> Scan:
    """Scan up to the first fault. `now` is the tick that the text may not go back from."""
    fault, skipped = None, 0
    while True:
        try:
            result = _Tokens(text).scan(identifiers, now)
        except _Fault as found:
            if fault is None and not skipped:
                text, skipped = ANALOG_LINE.subn(lambda line: b" " * len(line[0]), text)
                if skipped:
                    continue
            # The checks run kind by kind, so one of another kind may lie before this.
            text, fault = text[: found.offset], (found.message, found.unfinished and not fault)
        else:
            result.skipped_analog = bool(skipped)
            result.fault, result.unfinished = fault or (None, False)
            return result


class _Tokens:
    def __init__(self, text: bytes) -> None:
        self.size = len(text)
        self.is_closed = not text or text[-1] in _SPACES
        self.buffer = padded(text, b" ", b"" if self.is_closed else b" ")
        gaps = np.flatnonzero(_is_space(self.buffer))
        # A token lies strictly between `before` and `ends`.
        self.before, self.ends = gaps[:-1], gaps[1:]
        self.first = self.buffer[1:].take(self.before)
        if self.first.min(0, initial=255) <= _SPACES[-1]:
            self._keep(~_is_space(self.first))
        self.last_end = self.ends[-1] if len(self.ends) else 0

    def _keep(self, flags: Flags) -> None:
        kept = np.flatnonzero(flags)
        self.before, self.ends = self.before.take(kept), self.ends.take(kept)
        self.first = self.first.take(kept)

    def _word(self, token: int) -> bytes:
        return self.buffer[self.before[token] + 1 : self.ends[token]].tobytes()

    def _fault(self, token: int, message: str, *, if_cut_after: int | None = None) -> _Fault:
        unfinished = if_cut_after is not None and self.ends[if_cut_after] == self.last_end
        return _Fault(int(self.before[token]) + 1 - MARGIN, message, bool(unfinished))

    def _vector_values(self) -> Flags:
        """Flag `b1010`, `r2.5` and `sidle`, whose identifier is the next token."""
        lower = self.first | 0x20
        flags: Flags = (lower == ord("b")) | (lower == ord("r")) | (lower == ord("s"))
        # An identifier may begin with those letters too. In a run of them, every other is one.
        if len(follows := np.flatnonzero(flags[1:] & flags[:-1]) + 1):
            place = np.arange(len(follows))
            run_start = np.maximum.accumulate(place * differs_from_previous(follows - place))
            flags[follows[(place - run_start) % 2 == 0]] = False
        return flags

    def _drop_keywords(self, is_vector: Flags) -> Flags:
        """Remove the `$dump...` keywords, and other commands with all they hold."""
        is_dollar = self.first == ord("$")
        is_keyword = is_dollar.copy()
        is_keyword[1:] &= ~is_vector[:-1]
        if not is_keyword.any():
            return is_vector
        keep, opened = ~is_keyword, None
        for token in np.flatnonzero(is_dollar).tolist():
            if opened is not None:
                if self._word(token) == b"$end":
                    keep[opened : token + 1], opened = False, None
            elif is_keyword[token] and self._word(token) not in _DUMP_KEYWORDS:
                opened = token
        if opened is not None:
            raise self._fault(opened, f"{quote(self._word(opened))} has no $end", if_cut_after=-1)
        self._keep(keep)
        return is_vector[keep]

    def _timestamps(self, tokens: Ints, now: int) -> Ints:
        """The ticks of these tokens, after a -1 that stands for whatever came before."""
        ends = self.ends.take(tokens)
        lengths = ends - self.before.take(tokens)
        lengths -= 2
        values, odd = decimals(self.buffer, ends, lengths)
        for at in [] if odd is None else np.flatnonzero(odd).tolist():
            word = self._word(token := tokens[at])
            if not (whole := _WHOLE_TICK.fullmatch(word)) or int(whole[1]) >= 2**63:
                message = f"timestamp {quote(word)} is not a whole number of ticks below 2^63"
                raise self._fault(token, message, if_cut_after=token if word == b"#" else None)
            values[at] = int(whole[1])
        ticks = np.concatenate(([now], values))
        if (backwards := ticks[1:] < ticks[:-1]).any():
            at = int(backwards.argmax(0))
            message = f"time runs backwards, from #{ticks[at]} to #{ticks[at + 1]}"
            raise self._fault(tokens[at], message, if_cut_after=tokens[at])
        ticks[0] = -1
        return ticks

    def _changes(
        self, tokens: Ints, is_vector: Flags | None, identifiers: Identifiers
    ) -> tuple[NDArray[Any], Bytes]:
        """The slot and the level of the change that each of these tokens begins."""
        if is_vector is None:
            named_by, starts = tokens, self.before.take(tokens)
            starts += 2
            ends, values = self.ends.take(tokens), self.first.take(tokens)
        else:
            is_pair = is_vector.take(tokens)
            named_by = tokens + is_pair
            starts, ends = self.before.take(named_by) + 2 - is_pair, self.ends.take(named_by)
            # On a one-bit variable, a vector's last digit is the level.
            last_digits = self.buffer.take(self.ends.take(tokens) - 1)
            values = last_digits * is_pair + self.first.take(tokens) * ~is_pair
        slots, levels = identifiers.slots(self.buffer, starts, ends), _LEVELS.take(values)
        is_bad = levels == _NO_LEVEL
        if is_vector is not None:
            is_bad &= ~is_pair | (slots < identifiers.ignored)
        is_bad |= slots > identifiers.ignored
        if is_bad.any():
            at = int(is_bad.argmax(0))
            token, code = tokens[at], self.buffer[starts[at] : ends[at]].tobytes()
            if code and slots[at] > identifiers.ignored:
                if named_by[at] > token or levels[at] != _NO_LEVEL:
                    message = f"identifier {quote(code)} changes, but no $var declares it"
                    raise self._fault(token, message, if_cut_after=named_by[at])
            message = f"{quote(self._word(token))} is neither a value change nor a timestamp"
            raise self._fault(token, message, if_cut_after=named_by[at])
        if not self.is_closed and len(tokens) and ends[-1] == self.last_end:
            code = self.buffer[starts[-1] : ends[-1]].tobytes()
            if code in identifiers.prefixes:
                message = f"{quote(code)} may be the start of a longer identifier"
                raise self._fault(tokens[-1], message, if_cut_after=-1)
        return slots, levels

    def scan(self, identifiers: Identifiers, now: int) -> Scan:
        is_vector = self._drop_keywords(self._vector_values())
        is_time = self.first == ord("#")
        is_change = ~is_time
        if has_vectors := is_vector.any():
            if is_vector[-1]:
                message = f"the value {quote(self._word(-1))} has no identifier"
                raise self._fault(-1, message, if_cut_after=-1)
            is_time[1:] &= ~is_vector[:-1]
            is_change[1:] &= ~is_vector[:-1]
        times = self._timestamps(np.flatnonzero(is_time), now)
        tokens = np.flatnonzero(is_change)
        slots, levels = self._changes(tokens, is_vector if has_vectors else None, identifiers)
        # How many timestamps precede a change: its place, less the changes before it.
        n_times = np.flatnonzero(is_change[is_change | is_time]) if has_vectors else tokens
        n_times -= np.arange(len(tokens))

        order = slots.argsort(kind="stable")
        keys = (slots * 4 + levels).take(order)
        n_wanted = keys.searchsorted(keys.dtype.type(4 * identifiers.ignored))
        order, keys = order[:n_wanted], keys[:n_wanted]
        if not (is_new := differs_from_previous(keys)).all():
            kept = np.flatnonzero(is_new)
            order, keys = order.take(kept), keys.take(kept)
        starts = np.flatnonzero(differs_from_previous(keys >> 2))
        bounds = [*starts.tolist(), len(keys)]

        result = Scan(
            stop=self.size,
            n_lines=int(np.count_nonzero(self.buffer == ord("\n"))),
            ticks=times.take(n_times.take(order)),
            levels=(keys & 3).astype(np.uint8, copy=False),
            groups=list(zip((keys.take(starts) >> 2).tolist(), bounds, bounds[1:], strict=False)),
        )
        if len(times) > 1:
            result.first_tick, result.last_tick = int(times[1]), int(times[-1])
        if len(is_time):
            result.starts_with_change = not is_time[0]
            result.ends_with_timestamp = bool(is_time[-1])
        return result


def _is_space(characters: Bytes) -> Flags:
    shifted = characters - np.uint8(_SPACES[0])
    return np.less(shifted, len(_SPACES), out=shifted.view(np.bool_))
