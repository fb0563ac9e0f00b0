"""What the recording shows by itself: each pulse, timed from the latest response."""

from dataclasses import dataclass
from fractions import Fraction
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from ..capture import Flags, Floats, Ints
from .lines import scaled
from .outliers import OUTLYING_DEVIATIONS
from .pulses import Pulses
from .stats import median

Counts: TypeAlias = NDArray[np.int32]  # half the memory, and a capture holds under 2^31 changes

# A late pulse may land anywhere between two responses, so it seldom has the rig's usual latency.
# This and OUTLYING_DEVIATIONS trade stalls that are missed against jitter taken for one.
_UNUSUAL_SHARE = 0.01  # of the time since the response before


@dataclass(frozen=True)
class Events:
    """Times are in ticks. Every array but `feeder`'s has an entry for each response."""

    responses: Ints
    feeder: Pulses
    tick_us: Fraction
    first_pulse: Counts  # the index of the first pulse from this response on
    n_pulses: Counts  # how many come before the next response
    next_edge_us: Floats  # the time to the first of those, or NaN; this is what a device times
    unusual: Flags  # that time is far from this rig's usual one
    in_feeding: Flags  # made while the feeder was on
    prolongs: Flags  # and that pulse then lasted a whole width more, as after a new command

    @property
    def has_pulse(self) -> Flags:
        return self.n_pulses > 0

    def follows_at_once(self, pulse: int) -> bool:
        """Whether this pulse starts within a pulse's width of the end of the one before."""
        starts, ends = self.feeder.starts, self.feeder.ends
        return bool(starts[pulse] - ends[pulse - 1] < ends[pulse - 1] - starts[pulse - 1])


def find_events(
    responses: Ints, feeder: Pulses, tick_us: Fraction, resolution_us: float, width_s: float | None
) -> Events:
    """Time the first pulse after each response. `width_s` is the commanded width, if known."""
    first_pulse = feeder.starts.searchsorted(responses).astype(np.int32)
    n_pulses = np.diff(first_pulse, append=np.int32(len(feeder.starts)))
    next_edge_us = np.full(len(responses), np.nan)
    unusual, in_feeding, prolongs = np.zeros((3, len(responses)), np.bool_)
    if len(feeder.starts) and len(responses):
        in_feeding = (first_pulse > 0) & (feeder.ends[first_pulse - 1] > responses)
        if not feeder.whole[-1]:
            in_feeding |= first_pulse == len(feeder.starts)
        if in_feeding.any() and feeder.whole.any():
            shortest = (feeder.ends - feeder.starts)[feeder.whole].min(0)
            shortest = min(shortest, width_s * 1e6 / tick_us) if width_s else shortest
            prolongs = in_feeding & (feeder.ends[first_pulse - 1] - responses > shortest)
        next_edge_us = scaled(
            feeder.starts.take(first_pulse, mode="clip") - responses, tick_us, n_pulses > 0
        )
        deviations_us = np.abs(next_edge_us - median(next_edge_us))
        unusual = deviations_us > OUTLYING_DEVIATIONS * median(deviations_us) + 2 * resolution_us
        later = np.flatnonzero(unusual[1:]) + 1
        gaps_us = scaled(responses[later] - responses[later - 1], tick_us)
        unusual[later] = deviations_us[later] > _UNUSUAL_SHARE * gaps_us
    return Events(
        responses,
        feeder,
        tick_us,
        first_pulse,
        n_pulses,
        next_edge_us,
        unusual,
        in_feeding,
        prolongs,
    )
