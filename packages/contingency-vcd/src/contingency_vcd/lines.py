"""A capture's response and feeder lines as events, the right way up and debounced."""

from collections.abc import Iterable
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from .capture import UNKNOWN, Capture, Flags, Floats, Ints, resolve
from .errors import VcdError
from .pulses import Pulses, idles_at


@dataclass(frozen=True)
class Lines:
    responses: Ints  # the tick at which each starts
    pulses: Ints
    widths_us: Floats  # NaN for a pulse with no recorded end
    response_bounces: tuple[Flags, Ints]  # as `Pulses.bounces` gives them
    feeder_bounces: tuple[Flags, Ints]
    warnings: list[str]


def scaled(ticks: Ints, tick: Fraction, known: Flags | None = None) -> Floats:
    """Ticks in the unit that `tick` is given in, and NaN where they are not `known`."""
    # Dividing last gives 0.3 for three ticks of 0.1, where multiplying gives 0.30000000000000004.
    values: Floats = np.multiply(ticks, float(tick.numerator))
    values /= float(tick.denominator)
    if known is not None:
        values[~known] = np.nan
    return values


def read_lines(
    capture: Capture,
    response_signal: str,
    feeder_signal: str,
    active_low: Iterable[str],
    debounce_s: float,
    tick_us: Fraction,
) -> Lines:
    names = {"response": response_signal, "feeder": feeder_signal}
    full = {line: resolve(name, capture, capture.not_logic) for line, name in names.items()}
    if capture[response_signal] is capture[feeder_signal]:
        raise VcdError(
            f"{response_signal!r} and {feeder_signal!r} are one signal; name two different ones"
        )
    inverted = {
        full.get(name) or resolve(name, full.values())
        for name in ([active_low] if isinstance(active_low, str) else active_low)
    }
    warnings, both = [], []
    for line, name in full.items():
        signal, active = capture[name], int(name not in inverted)
        if idles_at(signal, active, capture.end_tick):
            advice = "give" if active else "leave out"
            warnings.append(
                f"the {line} line starts {'high' if active else 'low'} and mostly stays so, which"
                f" would time the pulses' ends; if that is its resting level, {advice}"
                f" --active-low {line}"
            )
        if (signal.levels[1:] == UNKNOWN).any():
            warnings.append(f"the {line} line is unknown (x) at times, so edges may be missing")
        both.append(Pulses.of(signal, active))
    markers, feeder = both
    if debounce_ticks := round(debounce_s * 1e6 / tick_us, 6):
        markers = markers.joined(markers.gaps < debounce_ticks)
        # A feeder that restarts at once for a new response has not bounced.
        feeder = feeder.joined((feeder.gaps < debounce_ticks) & feeder.gaps_without(markers.starts))
    bounces = [each.bounces(float(1000 / tick_us)) for each in (markers, feeder)]
    widths_us = scaled(feeder.ends - feeder.starts, tick_us, feeder.whole)
    return Lines(markers.starts, feeder.starts, widths_us, bounces[0], bounces[1], warnings)
