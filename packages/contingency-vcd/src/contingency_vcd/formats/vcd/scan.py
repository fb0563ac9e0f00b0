"""One block of a VCD's body to arrays of changes. Pure, so blocks can be scanned in parallel.

Each step is a numpy call over all the tokens of the block. `take` with indexes is used throughout,
being several times as fast as a boolean mask.
"""

import re
from decimal import Decimal
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...capture import UNKNOWN, Bytes, Flags, Ints
from ...errors import quote
from ..digits import MARGIN, decimals, padded
from ..recorder import differs_from_previous
from ..source import ANALOG_LINE
from .changes import Scan, group_changes
from .identifiers import SPACES, Identifiers
from .regular import scan_regular

_NOT_A_BIT, _NO_VALUE = 3, 4
_LEVELS = np.full(256, _NO_VALUE, np.uint8)
_LEVELS[list(b"01")] = 0, 1
_LEVELS[list(b"xXzZuUwWlLhH-")] = UNKNOWN
_LEVELS[ord("r")] = _NOT_A_BIT
# What stands for a vector's value: its last digit, which on a one-bit variable is the level.
_AS_SCALAR = np.where(_LEVELS <= UNKNOWN, np.arange(256), ord("r")).astype(np.uint8)
_DUMP_KEYWORDS = {b"$dumpvars", b"$dumpall", b"$dumpon", b"$dumpoff", b"$end"}
_TIMESTAMP = re.compile(rb"#0*(\d{1,19})(?:\.(\d{0,9}?)0*)?")


class _Fault(Exception):
    def __init__(self, offset: int, message: str, unfinished: bool) -> None:
        self.offset, self.message, self.unfinished = offset, message, unfinished


def scan(text: bytes, identifiers: Identifiers, now: int = 0, places: int = 0) -> Scan:
    """Scan up to the first fault.

    The text may not go back from the tick `now`, which counts in the decimal place `places`.
    """
    if not places and (result := scan_regular(text, identifiers, now)):
        return result
    fault, skipped = None, 0
    while True:
        try:
            result = _Tokens(text).scan(identifiers, now, places)
        except _Fault as error:
            if fault is None and not skipped:
                text, skipped = ANALOG_LINE.subn(lambda line: b" " * len(line[0]), text)
                if skipped:
                    continue
            # The checks run kind by kind, so one of another kind may lie before this.
            text, fault = text[: error.offset], (error.message, error.unfinished and not fault)
        else:
            result.skipped_analog = bool(skipped)
            result.fault, result.unfinished = fault or (None, False)
            return result


class _Tokens:
    def __init__(self, text: bytes) -> None:
        self.size = len(text)
        self.is_closed = not text or text[-1] in SPACES
        self.buffer = padded(text, b" ", b"" if self.is_closed else b" ")
        # One scratch array serves three passes, which keeps it in the cache.
        shifted = self.buffer - np.uint8(SPACES[0])
        flags = shifted.view(np.bool_)
        gaps = np.flatnonzero(np.less(shifted, len(SPACES), out=flags))
        self.n_lines = int(np.count_nonzero(np.equal(self.buffer, ord("\n"), out=flags)))
        # A token lies strictly between `before` and `ends`.
        self.before, self.ends = gaps[:-1], gaps[1:]
        self.first = self.buffer[1:].take(self.before)
        if self.first.min(0, initial=255) <= SPACES[-1]:
            self._keep(self.first - np.uint8(SPACES[0]) >= len(SPACES))
        self._folded = gaps[:0], gaps[:0]  # where vector changes end, and where they begin
        self.last_end = self.ends[-1] if len(self.ends) else 0

    def _keep(self, flags: Flags) -> None:
        kept = np.flatnonzero(flags)
        self.before, self.ends = self.before.take(kept), self.ends.take(kept)
        self.first = self.first.take(kept)

    def _start(self, token: int) -> int:
        ends, before = self._folded
        at = ends.searchsorted(self.ends[token])
        is_folded = at < len(ends) and ends[at] == self.ends[token]
        return int(before[at] if is_folded else self.before[token]) + 1

    def _word(self, token: int) -> bytes:
        return self.buffer[self._start(token) : self.ends[token]].tobytes()

    def _fault(self, token: int, message: str, *, if_cut_after: int | None = None) -> _Fault:
        unfinished = if_cut_after is not None and self.ends[if_cut_after] == self.last_end
        return _Fault(self._start(token) - MARGIN, message, bool(unfinished))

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
        remaining: Flags = is_vector[keep]
        return remaining

    def _timestamps(self, tokens: Ints, now: int, places: int) -> tuple[Ints, int]:
        """The ticks of these tokens, after a -1 for whatever came before; and their decimals."""
        ends = self.ends.take(tokens)
        lengths = self.before.take(tokens)
        np.subtract(ends, lengths, out=lengths)
        lengths -= 2
        values, odd = decimals(self.buffer, ends, lengths)
        fractions = {}  # Scopy writes `#2500.5`
        for at in [] if odd is None else np.flatnonzero(odd).tolist():
            word = self._word(token := tokens[at])
            if not (number := _TIMESTAMP.fullmatch(word)) or int(number[1]) >= 2**63:
                message = f"timestamp {quote(word)} is no number below 2^63 with up to 9 decimals"
                raise self._fault(token, message, if_cut_after=token if word == b"#" else None)
            values[at] = int(number[1])
            if number[2]:
                fractions[at] = number[2]
        finest = max(places, max(map(len, fractions.values()), default=0))
        if finest and len(values):
            now *= 10 ** (finest - places)
            if now >= 2**63 or values.max(0) >= 2**63 // 10**finest:
                message = f"timestamps with {finest} decimals pass 2^63 ticks"
                raise self._fault(tokens[max(min(fractions, default=0), values.argmax(0))], message)
            values *= 10**finest
            for at, digits in fractions.items():
                values[at] += int(digits.ljust(finest, b"0"))
        ticks = np.concatenate(([now], values))
        if (backwards := ticks[1:] < ticks[:-1]).any():
            at = int(backwards.argmax(0))
            before = Decimal(int(ticks[at])) / 10**finest
            message = f"time runs backwards, from #{before} to {self._word(tokens[at]).decode()}"
            raise self._fault(tokens[at], message, if_cut_after=tokens[at])
        ticks[0] = -1
        return ticks, finest

    def _fold_vectors(self, is_vector: Flags) -> None:
        """Make each `b10 !` one token that reads like `0!`."""
        if not len(values := np.flatnonzero(is_vector)):
            return
        if is_vector[-1]:
            raise self._fault(-1, f"{quote(self._word(-1))} has no identifier", if_cut_after=-1)
        self._folded = self.ends[1:].take(values), self.before.take(values)
        self.first[1:][values] = _AS_SCALAR.take(self.buffer.take(self.ends.take(values) - 1))
        self._keep(~is_vector)
        self.before[values - np.arange(len(values))] -= 1

    def _changes(self, tokens: Ints, identifiers: Identifiers) -> tuple[NDArray[Any], Bytes]:
        """The slot and the level of each of these tokens."""
        slots = identifiers.slots(self.buffer, self.before, self.ends, tokens)
        values = self.first.take(tokens)
        if (levels := values - np.uint8(ord("0"))).max(0, initial=0) > 1:
            levels = _LEVELS.take(values)
        elif self.is_closed and slots.max(0, initial=0) <= identifiers.ignored:
            return slots, levels
        is_bad = (slots > identifiers.ignored) | (levels == _NO_VALUE)
        is_bad |= (levels == _NOT_A_BIT) & (slots < identifiers.ignored)
        if not is_bad.any() and (self.is_closed or not len(tokens)):
            return slots, levels
        at = int(is_bad.argmax(0)) if is_bad.any() else -1
        token = tokens[at]
        code = self.buffer[self.before[token] + 2 : self.ends[token]].tobytes()
        if not is_bad[at]:
            if self.ends[token] < self.last_end or code not in identifiers.prefixes:
                return slots, levels
            message = f"{quote(code)} may be the start of a longer identifier"
        elif code and slots[at] > identifiers.ignored and levels[at] != _NO_VALUE:
            message = f"identifier {quote(code)} changes, but no $var declares it"
        else:
            message = f"{quote(self._word(token))} is neither a bit's change nor a timestamp"
        raise self._fault(token, message, if_cut_after=token)

    def scan(self, identifiers: Identifiers, now: int, places: int) -> Scan:
        # A logic analyzer writes nothing but timestamps, 0 and 1.
        if self.first.max(0, initial=0) > ord("1") or (self.first == ord("$")).any():
            self._fold_vectors(self._drop_keywords(self._vector_values()))
        is_time = self.first == ord("#")
        times, places = self._timestamps(np.flatnonzero(is_time), now, places)
        tokens = np.flatnonzero(~is_time)
        slots, levels = self._changes(tokens, identifiers)

        order, levels, groups = group_changes(slots, levels, identifiers.ignored)

        # The timestamps before a change are the tokens before it, less the changes.
        n_times = tokens.take(order)
        n_times -= order
        result = Scan(
            stop=self.size,
            n_lines=self.n_lines,
            places=places,
            ticks=times.take(n_times),
            levels=levels,
            groups=groups,
        )
        if len(times) > 1:
            result.first_tick, result.last_tick = int(times[1]), int(times[-1])
        if len(is_time):
            result.starts_with_change = not is_time[0]
            result.ends_with_timestamp = bool(is_time[-1])
        return result
