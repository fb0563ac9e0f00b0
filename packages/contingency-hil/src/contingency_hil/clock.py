"""How the board's clock stands to the host's, from pings."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

RESOLUTION_S = 2e-6  # Each clock is read in whole microseconds.


class Ping(NamedTuple):
    sent_s: float
    device_s: float
    received_s: float

    @property
    def offset_s(self) -> float:
        return (self.sent_s + self.received_s) / 2 - self.device_s

    @property
    def error_s(self) -> float:
        """The board read its clock somewhere in the round trip, however uneven its two ways."""
        return (self.received_s - self.sent_s) / 2 + RESOLUTION_S


def align(pings: Sequence[Ping]) -> dict[str, float | None] | None:
    """Host minus device, from the quickest ping of the first third of the time and of the last.

    The errors are bounds, not standard errors. Drift is the mean rate between those two pings.
    """
    if not pings:
        return None
    start_s, end_s = pings[0].device_s, pings[-1].device_s
    third_s = abs(end_s - start_s) / 3
    early = min((p for p in pings if p.device_s <= start_s + third_s), key=lambda p: p.error_s)
    late = min((p for p in pings if p.device_s >= end_s - third_s), key=lambda p: p.error_s)
    span_s = late.device_s - early.device_s

    def ppm(change_s: float) -> float | None:
        return round(change_s / span_s * 1e6, 3) if span_s > 0 else None

    return {
        "n_pings": len(pings),
        "at_device_s": early.device_s,
        "offset_ms": round(early.offset_s * 1e3, 4),
        "offset_error_ms": round(early.error_s * 1e3, 4),
        "drift_ppm": ppm(late.offset_s - early.offset_s),
        "drift_error_ppm": ppm(late.error_s + early.error_s),
    }
