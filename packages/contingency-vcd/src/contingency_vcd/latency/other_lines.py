"""Whether a line that was not named is a lever: one that shares the feeder, or has its own."""

from collections.abc import Sequence
from fractions import Fraction

import numpy as np

from ..capture import Capture, Flags, Floats, Ints
from .findings import Findings
from .lines import MAX_EVENTS
from .outliers import short_gap, usual_limit
from .pulses import Pulses, idles_at, time_since
from .result import Analysis

SECOND_OPERANDUM = ("D3", "D2")  # the chamber's marker and feeder
_CHANGEOVER_S = 0.05  # an animal takes this long to move to another lever and press it
_LEAST_ERROR_S = 0.005  # two presses closer than this are not told apart
# A line is questioned if chance would seldom put its edges so close before the late pulses. Busy
# hosts often make a pulse somewhat late, but seldom by a whole gap between responses.
_CHANCE_IF_LATE, _CHANCE_IF_A_GAP_LATE, _CHANCE_FOR_A_NOTE = 1e-3, 0.15, 0.05
_CLOSE = 0.25  # an onset that chance places as well more often than this counts for nothing


def has_slow_pulses(result: Analysis) -> bool:
    """Whether some pulse comes so long after a response that the animal could have moved on."""
    slow_us = _slow_s(result.duration_s, result.n_responses) * 1e6
    return bool(result.n_extra_pulses or (result.latencies_us > slow_us).any())


def has_late_pulses(result: Analysis) -> bool:
    """Whether `judge_other_lines` would have any pulse to explain."""
    if has_slow_pulses(result):
        return True
    limit_us = usual_limit(result.latencies_us, _LEAST_ERROR_S * 1e6 / 2)
    return bool((result.latencies_us > limit_us).any())


def judge_other_lines(
    capture: Capture,
    levers: Sequence[str],
    feeder: str,
    responses: Ints,
    pulses: Ints,
    findings: Findings,
) -> None:
    """Point out the lines in the capture that explain pulses which the named levers do not."""
    named = [capture[name] for name in (*levers, feeder)]
    others = [name for name, signal in capture.signals.items() if signal not in named]
    if not others or not len(pulses):
        return
    tick_s, sample = float(findings.tick_s), _sample_ticks(capture)
    waits = time_since(responses, pulses)
    limit = usual_limit(waits[waits < np.inf], _LEAST_ERROR_S / tick_s / 2)
    is_late = (waits > limit) | (waits > _slow_s(capture.duration_s or 0, len(responses)) / tick_s)
    if not is_late.any():
        return
    usual = waits[waits <= usual_limit(waits[waits < np.inf], sample)]
    gaps_late = waits[is_late] / short_gap(responses)

    likely, possible = [], []
    for name in others:
        onsets, rests_high = _onsets(capture, name, findings.tick_s)
        if _follows_the_rig(onsets, responses, pulses, is_late):
            continue
        closeness = _closeness(capture, onsets, pulses[is_late], waits[is_late], usual)
        flags = f'--response-signal "{name}"' + (f' --active-low "{name}"' if rests_high else "")
        chance = _chance(closeness)
        if chance < _CHANCE_IF_LATE:
            likely.append(flags)
        elif _is_clock(onsets):
            continue
        elif _chance(closeness[gaps_late >= 1]) < _CHANCE_IF_A_GAP_LATE:
            likely.append(flags)
        # A changeover can be a little quicker than any two presses on the named lever.
        elif chance < _CHANCE_FOR_A_NOTE or any(closeness[gaps_late >= 0.8] < _CLOSE):
            possible.append(flags)
    if likely or possible:
        say = findings.warn if likely else findings.note
        given = [f'--response-signal "{name}"' for name in levers]
        say(
            "a pulse that comes long after a response comes just after an edge on another line"
            f"{'' if likely else ', perhaps by chance'}. If that is a lever which shares the"
            f" feeder, such latencies are too long; give {' '.join(given + (likely or possible))}"
        )


def has_second_operandum(capture: Capture) -> bool:
    """Whether D2 pulses in answer to D3, and not to D1. The capture holds those three lines."""
    if capture.timescale_s is None:
        return False
    first, second, pulses = (
        _onsets(capture, name, capture.timescale_s)[0] for name in ("D1", *SECOND_OPERANDUM)
    )
    closeness = _closeness(capture, second, pulses, time_since(first, pulses), usual=np.empty(0))
    return not _is_clock(second) and _chance(closeness) < _CHANCE_IF_LATE


def _slow_s(duration_s: float, n_responses: int) -> float:
    # A simulated subject can be far quicker than an animal.
    return min(_CHANGEOVER_S, duration_s / max(n_responses, 1) / 4)


def _sample_ticks(capture: Capture) -> float:
    tick_s, rate_hz = capture.timescale_s, capture.sample_rate_hz
    return float(1 / (tick_s * rate_hz)) if tick_s and rate_hz else 1


def _onsets(capture: Capture, name: str, tick_s: Fraction) -> tuple[Ints, bool]:
    """When a line leaves its resting level, debounced, and whether that level is high."""
    signal = capture[name]
    if not 1 < len(signal.ticks) <= 2 * MAX_EVENTS:
        return signal.ticks[:0], False
    rests_high = idles_at(signal, 1, capture.end_tick)
    pulses = Pulses.of(signal, int(not rests_high))
    return pulses.joined(pulses.short_gaps(tick_s)).starts, rests_high


def _is_clock(onsets: Ints) -> bool:
    gaps = np.diff(onsets)
    return len(gaps) > 2 and bool(gaps.max(0) < 1.2 * gaps.min(0))


def _follows_the_rig(onsets: Ints, responses: Ints, pulses: Ints, is_late: Flags) -> bool:
    """Whether the line is a step on the way from each response to its pulse.

    A command line, a frame clock or a late copy of the marker also comes just before late pulses.
    """
    if np.array_equal(onsets.searchsorted(pulses, "right"), np.arange(1, len(onsets) + 1)):
        return True  # one onset before each pulse, and no other
    is_step = time_since(onsets, pulses) <= time_since(responses, pulses)
    if (is_step & ~is_late).sum() > len(onsets) / 2:
        return True  # such as a cue light, which may stay on from one reinforcer to the next
    if is_step.mean() < 0.9:
        return False
    is_copy = any(abs(len(onsets) - len(each)) <= 1 for each in (responses, pulses))
    return is_copy or _is_clock(onsets) or bool(is_late.mean() < 0.5)


def _closeness(
    capture: Capture, onsets: Ints, pulses: Ints, waits: Floats, usual: Floats
) -> Floats:
    """For each pulse, the chance that an unrelated line would have an onset so well placed.

    An unrelated pulse falls anywhere between two onsets, however fast or bursty the line is. An
    onset is well placed if it is far closer than the response, which came `waits` before, or if it
    gives one of the rig's `usual` latencies. All times are in ticks.
    """
    sample, delays = _sample_ticks(capture), time_since(onsets, pulses)
    bounds = np.concatenate(([capture.start_tick], onsets, [capture.end_tick]))
    gaps = np.diff(bounds)[onsets.searchsorted(pulses, "right")] + sample
    chances: Floats = (delays + sample) / np.minimum(gaps, waits + sample)
    if len(usual):
        margin = np.ptp(usual) / 4 + sample  # the next value may lie just outside
        low, high = usual.min(0) - margin, usual.max(0) + margin
        fits = (low <= delays) & (delays <= high) & (waits > high)
        chances[fits] = np.minimum(chances, (high - low) / gaps)[fits]
    return chances


def _chance(closeness: Floats) -> float:
    """The chance that the best placed of these onsets are all coincidences."""
    best = np.sort(closeness[closeness < _CLOSE])
    # The chance that k of n pulses each meet a chance s is at most C(n, k) s^k.
    k = np.arange(1, len(best) + 1)
    log_chances = np.log((len(closeness) - k + 1) / k).cumsum() + k * np.log(best)
    return float(np.exp(log_chances.min(0, initial=0)))
