"""Whether a line that was not named is a lever: one that shares the feeder, or has its own."""

from collections.abc import Sequence
from fractions import Fraction

import numpy as np

from ..capture import Capture, Flags, Floats, Ints
from .findings import Findings
from .lines import MAX_EVENTS
from .pulses import Pulses, idles_at
from .result import Analysis

SECOND_OPERANDUM = ("D3", "D2")  # the chamber's marker and feeder
_CHANGEOVER_S = 0.05  # no animal moves to another lever and presses it sooner
_CHANCE = 1e-4  # that a line which has nothing to do with the pulses is questioned


def has_slow_pulses(result: Analysis) -> bool:
    """Whether some pulse comes so long after a response that another lever could have earned it."""
    slow_us = _slow_s(result.duration_s, result.n_responses) * 1e6
    return bool(result.n_extra_pulses or (result.latencies_us > slow_us).any())


def judge_other_lines(
    capture: Capture,
    levers: Sequence[str],
    feeder: str,
    responses: Ints,
    pulses: Ints,
    findings: Findings,
) -> None:
    """Warn of the lines in the capture that explain pulses which the named levers do not."""
    named = [capture[name] for name in (*levers, feeder)]
    others = [name for name, signal in capture.signals.items() if signal not in named]
    if not others or not len(pulses):
        return
    waits = _since(responses, pulses)
    is_slow = waits > _slow_s(capture.duration_s or 0, len(responses)) / float(findings.tick_s)
    flags = []
    for name in others if is_slow.any() else []:
        onsets, is_active_low = _onsets(capture, name, findings.tick_s)
        if _follows_the_rig(onsets, responses, pulses, is_slow):
            continue
        if _leads(capture, onsets, pulses[is_slow], waits[is_slow]):
            flags.append(f'--response-signal "{name}"' + f' --active-low "{name}"' * is_active_low)
    if flags:
        given = [f'--response-signal "{name}"' for name in levers]
        findings.warn(
            "pulses that come long after a response come just after an edge on another line. If"
            " that is a lever which shares the feeder, these latencies are wrong; give "
            + " ".join(given + flags)
        )


def has_second_operandum(capture: Capture) -> bool:
    """Whether D2 pulses in answer to D3, and not to D1. The capture holds those three lines."""
    if capture.timescale_s is None:
        return False
    first, second, pulses = (
        _onsets(capture, name, capture.timescale_s)[0] for name in ("D1", *SECOND_OPERANDUM)
    )
    return not _is_clock(second) and _leads(capture, second, pulses, _since(first, pulses))


def _slow_s(duration_s: float, n_responses: int) -> float:
    # A simulated subject can be far quicker than an animal.
    return min(_CHANGEOVER_S, duration_s / max(n_responses, 1) / 4)


def _onsets(capture: Capture, name: str, tick_s: Fraction) -> tuple[Ints, bool]:
    """When a line leaves its resting level, debounced, and whether that level is high."""
    signal = capture[name]
    if not 1 < len(signal.ticks) <= 2 * MAX_EVENTS:
        return signal.ticks[:0], False
    rests_high = idles_at(signal, 1, capture.end_tick)
    pulses = Pulses.of(signal, int(not rests_high))
    is_bounce = pulses.short_gaps(float(1 / (1000 * tick_s)))
    return pulses.joined(is_bounce).starts, rests_high


def _since(events: Ints, ticks: Ints) -> Floats:
    """The time from the latest event to each tick; infinite before the first event."""
    since: Floats = ticks - np.append(-np.inf, events)[events.searchsorted(ticks, "right")]
    return since


def _is_clock(onsets: Ints) -> bool:
    gaps = np.diff(onsets)
    return len(gaps) > 2 and bool(gaps.max(0) < 1.2 * gaps.min(0))


def _follows_the_rig(onsets: Ints, responses: Ints, pulses: Ints, is_slow: Flags) -> bool:
    """Whether the line is a step on the way from each response to its pulse.

    A command line, a frame clock or a late copy of the marker also comes just before slow pulses.
    """
    if np.array_equal(onsets.searchsorted(pulses, "right"), np.arange(1, len(onsets) + 1)):
        return True  # one onset before each pulse, and no other
    if (_since(onsets, pulses) <= _since(responses, pulses)).mean() < 0.9:
        return False
    is_copy = any(abs(len(onsets) - len(each)) <= 1 for each in (responses, pulses))
    return is_copy or _is_clock(onsets) or bool(is_slow.mean() < 0.5)


def _leads(capture: Capture, onsets: Ints, pulses: Ints, waits: Floats) -> bool:
    """Whether pulses follow these onsets far sooner than `waits`, and than chance allows."""
    tick_s, rate_hz = capture.timescale_s, capture.sample_rate_hz
    sample = float(1 / (tick_s * rate_hz)) if tick_s and rate_hz else 1
    after = onsets.searchsorted(pulses, "right")
    gaps = np.diff(onsets, append=capture.end_tick)[after[after > 0] - 1]
    room = np.minimum(gaps, waits[after > 0]) + sample
    # An unrelated pulse falls anywhere between two onsets, however fast or bursty the line is.
    shares = np.sort((_since(onsets, pulses)[after > 0] + sample) / room)
    shares = shares[shares < 0.25]
    # The chance that k of n pulses fall within a share s is at most C(n, k) s^k.
    k = np.arange(1, len(shares) + 1)
    log_chances = np.log((len(pulses) - k + 1) / k).cumsum() + k * np.log(shares)
    return bool((log_chances < np.log(_CHANCE)).any())
