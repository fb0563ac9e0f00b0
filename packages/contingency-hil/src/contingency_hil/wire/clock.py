"""How the board's clock stands to the host's, from pings."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

from ..errors import DeviceError

RESOLUTION_S = 2e-6  # Each clock is read in whole microseconds.
STAMP_SLACK_S = 1.0  # A stamp further than this out of its place is not believed.
RESTARTED = "the board restarted, or another program stopped it"
_CRYSTAL_RATE_ERROR = 200e-6
# Beyond any oscillator and any tick of a clock, so that only a broken clock is refused.
_WORST_RATE_ERROR, _CLOCK_SLACK_S = 0.02, 0.02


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


class BoardClock:
    """A running estimate of the board's time, which tells the host when a timer is due.

    It only times the host's waking. What the schedule decides rests on the board's own stamps.
    """

    def __init__(self) -> None:
        self.offset_s = 0.0  # Host minus board. Both clocks start at `sync`.
        self.pings: list[Ping] = []
        self._stamped_s = 0.0

    def add_ping(self, ping: Ping) -> None:
        """Raises DeviceError if the board's clock cannot have run on from the ping before."""
        last = self.pings[-1] if self.pings else ping
        passed_s = ping.device_s - last.device_s
        least_s, most_s = ping.sent_s - last.received_s, ping.received_s - last.sent_s
        if passed_s < least_s * (1 - _WORST_RATE_ERROR) - _CLOCK_SLACK_S:
            raise DeviceError(RESTARTED)
        if passed_s > most_s * (1 + _WORST_RATE_ERROR) + STAMP_SLACK_S:
            raise DeviceError(
                f"the board's clock jumped {passed_s - most_s:.0f} s ahead; did the computer sleep?"
            )
        self.pings.append(ping)
        lowest_s, highest_s = ping.sent_s - ping.device_s, ping.received_s - ping.device_s
        self.offset_s = min(max(self.offset_s, lowest_s), highest_s)

    def add_stamp(self, device_s: float, received_s: float) -> None:
        """For a board that cannot ping: follow the quickest responses, and allow for drift."""
        drifted_s = self.offset_s + (received_s - self._stamped_s) * _CRYSTAL_RATE_ERROR
        self.offset_s, self._stamped_s = min(drifted_s, received_s - device_s), received_s
