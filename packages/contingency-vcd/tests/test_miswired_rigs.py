"""Recordings whose named edges are not a response and its answer. None may pass in silence."""

from fractions import Fraction

import numpy as np
import pytest
from vcd_examples import read

from contingency_vcd import Capture, Signal, VcdError, analyze

each_seed = pytest.mark.parametrize("seed", range(5))


def line(starts_us, widths_us, first_level=0):
    ticks = np.append(0, np.column_stack([starts_us, starts_us + widths_us])).astype(np.int64)
    return Signal(ticks, ((np.arange(len(ticks)) + first_level) % 2).astype(np.uint8))


def inverted_from(start_us, signal):
    """A line that rests high, but is low until the box has power."""
    levels = np.append(0, 1 - signal.levels).astype(np.uint8)
    return Signal(np.concatenate([[0, start_us], signal.ticks[1:]]), levels)


def analysed(lines, **options):
    end = max(int(signal.ticks[-1]) for signal in lines.values()) + 300_000
    return analyze(Capture(lines, Fraction(1, 10**6), Fraction(10**6), 0, end, "vcd"), **options)


def session(seed, ratio=4):
    """Presses, how long each is held, and the pulses that come 12 to 14 ms after every fourth."""
    rng = np.random.default_rng(seed)
    gaps = rng.integers(250_000, 700_000, 201)
    presses = gaps[:-1].cumsum()
    earning = presses[ratio - 1 :: ratio]
    holds = (gaps[1:] * rng.uniform(0.3, 0.9, 200)).astype(int)
    return presses, holds, earning + rng.integers(12_000, 14_000, len(earning))


def warns(result, words):
    return any(words in warning for warning in result.warnings)


@each_seed
def test_an_inverted_marker_that_starts_low_is_questioned(seed):
    presses, _, pulses = session(seed)
    lines = {"D0": line(pulses, 50_000), "D1": inverted_from(100_000, line(presses, 5000))}
    assert warns(analysed(lines), "give --active-low response")
    mended = analysed(lines, active_low=["response"])
    assert mended.warnings == [] and mended.latency_us.minimum >= 12_000


@each_seed
def test_an_inverted_lever_that_is_mostly_held_is_found_by_its_other_edge(seed):
    presses, holds, pulses = session(seed)
    healthy = {"D0": line(pulses, 50_000), "D1": line(presses, holds)}
    assert analysed(healthy).warnings == []
    inverted = healthy | {"D1": line(presses, holds, first_level=1)}
    assert warns(analysed(inverted), "other edge of the response line")


@each_seed
def test_an_inverted_hopper_that_is_mostly_up_is_found_by_its_other_edge(seed):
    presses, _, pulses = session(seed, ratio=10)
    ends = presses[np.minimum(np.arange(17, 210, 10), 199)] + 100_000
    widths = ends - pulses + np.random.default_rng(seed).integers(0, 100_000, 20)
    healthy = {"D0": line(pulses, widths), "D1": line(presses, 1000)}
    assert analysed(healthy).warnings == []
    inverted = healthy | {"D0": line(pulses, widths, first_level=1)}
    assert warns(analysed(inverted), "other edge of the feeder line")


@each_seed
def test_a_marker_that_is_set_after_the_feeder_is_questioned(seed):
    presses, _, _ = session(seed)
    lines = {"D0": line(presses[3::4], 50_000), "D1": line(presses + 40, 1000)}
    assert warns(analysed(lines), "just before a response's marker")


def test_crosstalk_from_the_feeder_does_not_pass_as_a_quick_rig():
    presses, _, pulses = session(0)
    starts = np.sort(np.append(presses, pulses))
    markers = line(starts, np.where(np.isin(starts, pulses), 2, 1000))
    assert warns(analysed({"D0": line(pulses, 50_000), "D1": markers}), "50 spikes")
    # Markers that are all this brief are the rig's own.
    quick = analysed({"D0": line(presses + 1, 50_000), "D1": line(presses, 2)})
    assert (quick.warnings, quick.latency_us.maximum) == ([], 1)


@each_seed
def test_a_delay_past_later_responses_fails_and_a_shorter_one_does_not(seed):
    presses, _, pulses = session(seed)
    markers = line(presses, 1000)
    delayed = analysed({"D0": line(pulses + 1_500_000, 50_000), "D1": markers})
    assert warns(delayed, "spread across the gaps")
    assert analysed({"D0": line(pulses + 200_000, 50_000), "D1": markers}).warnings == []


def test_a_cue_light_that_stays_on_between_reinforcers_is_no_lever():
    presses, _, pulses = session(0)
    pulses[[4, 20, 31]] += 60_000
    light = line(np.delete(pulses, np.arange(2, 50, 3)) - 10, 100_000)
    result = analysed({"D0": line(pulses, 50_000), "D1": line(presses, 1000), "cue": light})
    assert result.warnings == []


@pytest.mark.parametrize(("digits", "is_rounded"), [(".2f", True), (".2E", True), (".4f", False)])
def test_times_that_a_spreadsheet_has_rounded_do_not_pass_as_no_latency(digits, is_rounded):
    rows = [(0, 0, 0), (1.4, 0, 1), (1.403, 1, 1), (1.45, 0, 0), (2, 0, 0)]
    text = "Time [s],D0,D1\n" + "".join(f"{s:{digits}},{d0},{d1}\n" for s, d0, d1 in rows)
    assert warns(analyze(read(text)), "may be rounded") == is_rounded


SAMPLES = "D0;D1\n0;0\n0;1\n0;0\n1;0\n0;0\n"


@pytest.mark.parametrize("rate", ["2,000 Hz", "2.000 Hz", "2,000 kHz", "2.000.000 Hz"])
def test_a_rate_with_a_thousands_mark_is_asked_for(rate):
    text = f"# Sample rate: {rate}\n{SAMPLES}"
    with pytest.raises(VcdError, match="give --sample-rate"):
        analyze(read(text))
    assert analyze(read(text, sample_rate="2kHz")).latency_us.median == 1000


@pytest.mark.parametrize("rate", ["2000 Hz", "2.000 kHz", "2,0 kHz", "0,002 MHz", "2 kS/s"])
def test_any_other_rate_is_read(rate):
    assert analyze(read(f"# Sample rate: {rate}\n{SAMPLES}")).latency_us.median == 1000
