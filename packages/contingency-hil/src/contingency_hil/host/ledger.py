"""Which responses arrived and which were reinforced, for lining up with a recording."""

from __future__ import annotations

from array import array
from itertools import pairwise
from typing import Any

from ..wire.protocol import Response

MAX_LOST = 1_000_000  # A larger jump in seq is a damaged number, not a loss.
_WRAP_S = 2**32 / 1e6


class Ledger:
    """Held in arrays, which the garbage collector never walks, so long sessions stay as quick."""

    def __init__(self) -> None:
        self.last_seq = -1
        self._seqs, self._operanda, self._reinforced = array("q"), array("h"), array("b")
        self._delays_ms = array("d")
        self._numbered = False
        self.n_overtaken = 0  # Reinforced responses that arrived together with the next one.
        self._reinforced_at_s: float | None = None

    def __len__(self) -> int:
        return len(self._seqs)

    def add(self, response: Response, now_s: float, reinforced: bool) -> None:
        self.n_overtaken += now_s == self._reinforced_at_s
        self._reinforced_at_s = now_s if reinforced else None
        self._numbered = response.seq is not None
        self.last_seq = self.last_seq + 1 if response.seq is None else response.seq
        self._seqs.append(self.last_seq)
        self._operanda.append(response.operandum)
        self._reinforced.append(reinforced)
        if response.device_time_s is not None:
            self._delays_ms.append(round((now_s - response.device_time_s) * 1e3, 3))

    def summary(self, n_made: int | None, n_bad_lines: int, with_operanda: bool) -> dict[str, Any]:
        """`n_made` is the board's own count, where it gave one."""
        summary: dict[str, Any] = dict.fromkeys(("reinforced", "lost_seq", "operandum"))
        summary["n_reinforced_responses"] = sum(self._reinforced)
        summary["host_minus_device_ms"] = self._delays_ms.tolist()
        total = self.last_seq + 1 if n_made is None else n_made
        if self._numbered or not self._seqs:
            in_order = all(a < b for a, b in pairwise([*self._seqs, total]))
            known = in_order and total - len(self._seqs) <= MAX_LOST
        else:
            known = n_bad_lines == 0 if n_made is None else n_made == len(self._seqs)
        if known:
            reinforced = [False] * total
            operanda: list[int | None] = [None] * total
            for seq, operandum, paid in zip(
                self._seqs, self._operanda, self._reinforced, strict=True
            ):
                reinforced[seq], operanda[seq] = bool(paid), operandum
            summary["reinforced"] = reinforced
            summary["lost_seq"] = [seq for seq, value in enumerate(operanda) if value is None]
            summary["operandum"] = operanda if with_operanda else None
        return summary


def unwrapped(device_time_s: float, now_s: float) -> float:
    """Undo the original firmware's fall back to the origin every 71.6 minutes."""
    return round(device_time_s + round((now_s - device_time_s) / _WRAP_S) * _WRAP_S, 6)
