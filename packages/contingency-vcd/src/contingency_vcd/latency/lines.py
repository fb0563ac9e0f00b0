"""A capture's response and feeder lines as events, the right way up and debounced."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from ..capture import UNKNOWN, Bytes, Capture, Flags, Floats, Ints, resolve
from ..errors import VcdError
from .findings import Findings
from .pulses import Pulses, idles_at, share_at
from .wiring import judge_wiring

MAX_EVENTS = 5_000_000  # on one line; a day of responding ten times a second is under a million
MAX_LEVERS = 256


@dataclass(frozen=True)
class Lines:
    """Times are in ticks."""

    responses: Ints  # when each starts, on all the levers together
    levers: Bytes  # which lever made each
    feeder: Pulses
    n_bounces: int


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
    response_signals: Sequence[str],
    feeder_signal: str,
    active_low: Iterable[str],
    debounce_s: float,
    findings: Findings,
) -> Lines:
    """Find the responses and the feeder's pulses, and warn of lines that look wrong."""
    if not 0 < len(response_signals) <= MAX_LEVERS:
        raise VcdError(f"name from 1 to {MAX_LEVERS} response signals")
    given = [*response_signals, feeder_signal]
    names = [resolve(name, capture, capture.not_logic) for name in given]
    if len({id(capture[name]) for name in names}) < len(names):
        raise VcdError(f"two of {', '.join(map(repr, given))} are one signal; name different ones")
    roles = {"response": names[:-1], "feeder": names[-1:]}
    inverted = set()
    for line in [active_low] if isinstance(active_low, str) else active_low:
        inverted.update(roles.get(line) or [resolve(line, names)])
    labels = [*(response_signals if len(names) > 2 else ["response"]), "feeder"]

    # Saleae closes an export with a row of X, which hides no edge.
    closing_ticks = {int(capture[name].ticks[-1]) for name in names if len(capture[name].ticks)}
    pulses = []
    for label, name in zip(labels, names, strict=True):
        signal, active = capture[name], int(name not in inverted)
        if len(signal.ticks) > 2 * MAX_EVENTS:
            raise VcdError(f"{name!r} has over {MAX_EVENTS:,} pulses; is it a clock, or floating?")
        level = "high" if active else "low"
        starts_idle = idles_at(signal, active, capture.end_tick)
        # A recording may begin during a press, or before the box has power. A hopper, unlike a
        # lever, can really be on nearly all the time.
        if starts_idle or (name != names[-1] and share_at(signal, active, capture.end_tick) > 0.9):
            state = f"starts {level} and mostly stays so" if starts_idle else f"is mostly {level}"
            findings.warn(
                f"the {label} line {state}, which would time the pulses' ends;"
                " if that is its resting level,"
                f" {'give' if active else 'leave out'} --active-low {label}"
            )
        closes = len(closing_ticks) == 1 or capture.end_tick in signal.ticks[-1:]
        if (signal.levels[1 : -1 if closes else None] == UNKNOWN).any():
            findings.warn(f"the {label} line is unknown (x) at times, so edges may be missing")
        pulses.append(Pulses.of(signal, active))

    *markers, feeder = pulses
    debounce_ticks = round(debounce_s / findings.tick_s, 6)
    if debounce_ticks:
        markers = [each.joined(each.gaps < debounce_ticks) for each in markers]
    responses, levers = _merged([each.starts for each in markers])
    if debounce_ticks:
        # A feeder that restarts at once for a new response has not bounced.
        feeder = feeder.joined((feeder.gaps < debounce_ticks) & feeder.gaps_without(responses))

    n_bounces = 0
    for label, each in zip(labels, [*markers, feeder], strict=True):
        is_short = each.short_gaps(findings.tick_s)
        if each is feeder and is_short.any():
            is_short &= feeder.gaps_without(responses)
        if is_short.any():
            n_bounces += int(is_short.sum())
            gap_ms = math.floor(int(each.gaps[is_short].max(0)) * findings.tick_s * 1000) + 1
            advice = f"--debounce {gap_ms}ms joins such pulses, and times from the first contact"
            finding = f"like contact bounce on the {label} line; {advice}"
            findings.warn_of(each.starts[1:][is_short], "short gap", finding)
    advice = "`contingency-vcd signals` shows which lines moved"
    for name, each in zip(response_signals, markers, strict=True):
        if not len(each.starts):
            say = findings.note if len(responses) else findings.warn
            say(f"no response on {name!r}; {advice}")
    if len(responses) and not len(feeder.starts):
        findings.warn(f"no pulse on {feeder_signal!r}; {advice}")
    judge_wiring(labels, markers, responses, feeder, findings)
    return Lines(responses, levers, feeder, n_bounces)


def _merged(starts: list[Ints]) -> tuple[Ints, Bytes]:
    """The levers' responses in order of time, and the lever of each."""
    levers = np.repeat(np.arange(len(starts), dtype=np.uint8), [len(each) for each in starts])
    if len(starts) == 1:
        return starts[0], levers
    ticks = np.concatenate(starts)
    order = ticks.argsort(kind="stable")
    return ticks[order], levers[order]
