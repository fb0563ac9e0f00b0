"""Pulses earned by a response that the named lines lack. `-s` shows misses and false alarms."""

import os
from collections import Counter
from fractions import Fraction

import numpy as np
import pytest

from contingency_vcd import Capture, Signal, analyze

N_RIGS = int(os.environ.get("CONTINGENCY_EXAMPLES", "150")) // 5  # for each shape of latency
LATENCIES_US = {
    "tight": lambda rng, n: rng.uniform(700, 2200, n),
    "polling": lambda rng, n: rng.uniform(200, 10_200, n),
    "relay": lambda rng, n: rng.normal(20_000, 100, n),
    "busy": lambda rng, n: np.where(
        rng.random(n) < 0.04, rng.uniform(10_000, 90_000, n), rng.lognormal(7.6, 0.45, n)
    ),
    "lognormal": lambda rng, n: rng.lognormal(7.6, 1.2, n),
    "power law": lambda rng, n: 1000 * (1 + rng.pareto(1.3, n)),
}
NO_TAIL = ("tight", "polling", "relay")
each_shape = pytest.mark.parametrize("shape", LATENCIES_US)


def capture(**starts_us):
    """Pulses of 200 us at these times."""
    signals = {}
    for name, starts in starts_us.items():
        starts = np.unique(np.asarray(starts, np.int64))
        starts = starts[np.diff(starts, prepend=0) > 200]
        ticks = np.append(0, np.column_stack([starts, starts + 200]))
        signals[name] = Signal(ticks, (np.arange(len(ticks)) % 2).astype(np.uint8))
    end = max(int(signal.ticks[-1]) for signal in signals.values()) + 10**6
    return Capture(signals, Fraction(1, 10**6), Fraction(10**6), 0, end, "vcd")


def sessions(shape):
    """Bursts of presses on VR 5, with no pulse so late that it passes the next press."""
    for seed in range(N_RIGS):
        rng = np.random.default_rng([seed, list(LATENCIES_US).index(shape)])
        n = rng.integers(150, 700)
        gaps = 110_000 + rng.gamma(2, 80_000, n) + (rng.random(n) < 0.15) * rng.exponential(3e6, n)
        presses = gaps.cumsum().astype(int)
        latencies = LATENCIES_US[shape](rng, n).astype(int)
        earns = (rng.random(n) < 0.2) & (latencies < np.diff(presses, append=2 * presses[-1]))
        earns[0] = False
        yield rng, presses, np.flatnonzero(earns), (presses + latencies)[earns]


def bystanders(rng, presses, pulses):
    end = presses[-1]
    bouts = rng.uniform(0, end, end // 5_000_000)
    licks = np.arange(20) * 140_000
    return {
        "licks": bouts[:, None] + licks + rng.normal(0, 10_000, (len(bouts), 20)) + 50_000,
        "drinking": pulses[:, None] + rng.uniform(2e5, 6e5, (len(pulses), 1)) + licks[:8],
        "camera": np.arange(rng.integers(1, 33_333), end, 33_333),
        "second": np.arange(rng.integers(1, 10**6), end, 10**6),
        "light": np.arange(5000, end, 30_000_000),
        "beam": rng.uniform(1, end, end // 500_000),
        "release": presses + rng.uniform(40_000, 100_000, len(presses)),
    }


def verdict(result, words):
    for kind, findings in (("warned", result.warnings), ("noted", result.notes)):
        if any(words in finding for finding in findings):
            return kind
    return "silent"


@each_shape
@pytest.mark.parametrize(
    "n_earned", [1, *(pytest.param(n, marks=pytest.mark.slow) for n in (2, 5))]
)
def test_an_unnamed_lever_is_found_from_a_single_pulse(shape, n_earned):
    counts = Counter()
    for rng, presses, earners, pulses in sessions(shape):
        is_other = rng.random(len(presses)) < rng.uniform(0.05, 0.5)
        is_other[earners] = is_other[0] = False
        is_other[rng.choice(earners, n_earned, replace=False)] = True
        result = analyze(capture(D0=pulses, D1=presses[~is_other], left=presses[is_other]))
        counts[verdict(result, '--response-signal "left"')] += 1
        counts["exit 0"] += not result.warnings
        counts["no hint"] += "another lever" not in str(result) and "another line" not in str(
            result
        )
    print(f"\n{shape}, {n_earned} earned: {dict(counts)}")
    assert counts["warned"] >= 0.9 * N_RIGS and counts["no hint"] <= 0.01 * N_RIGS


@each_shape
def test_busy_lines_and_a_heavy_tail_do_not_fail_a_healthy_rig(shape):
    counts = Counter()
    for rng, presses, earners, pulses in sessions(shape):
        result = analyze(capture(D0=pulses, D1=presses, **bystanders(rng, presses, pulses)))
        assert result.latencies_us[earners].tolist() == (pulses - presses[earners]).tolist()
        counts["line " + verdict(result, "another line")] += 1
        counts["gap " + verdict(result, "as long as a gap")] += 1
        counts["exit 1"] += bool(result.warnings)
    print(f"\n{shape}, healthy: {dict(counts)}")
    assert counts["exit 1"] <= (0 if shape in NO_TAIL else 2 + 0.02 * N_RIGS)


@each_shape
def test_a_pulse_whose_marker_was_missed_is_named_and_still_counted(shape):
    counts = Counter()
    for rng, presses, earners, pulses in sessions(shape):
        missed = rng.choice(earners[~np.isin(earners - 1, earners)])
        result = analyze(capture(D0=pulses, D1=np.delete(presses, missed)))
        assert result.n_latencies == len(pulses)
        counts[verdict(result, "a marker was missed")] += 1
    print(f"\n{shape}, a marker missed: {dict(counts)}")
    assert counts["silent"] <= max(1, 0.02 * N_RIGS)
    assert shape not in NO_TAIL or counts["warned"] >= 0.95 * N_RIGS


def test_a_long_latency_that_a_count_or_a_summary_confirms_is_not_questioned():
    presses = np.arange(1, 61) * 300_000 + np.repeat([0, 10**6], [32, 28])
    pulses = presses[3::4] + np.where(np.arange(15) == 7, 700_000, 2000 + np.arange(15))
    on_ratio = analyze(capture(D0=pulses, D1=presses))
    assert (on_ratio.latency_us.maximum, on_ratio.warnings) == (700_000, [])

    kept = np.delete(np.arange(60), [0, 5, 6, 12, 17, 20, 21, 36, 41, 42, 49])
    varied = capture(D0=pulses, D1=presses[kept])
    assert verdict(analyze(varied), "a marker was missed") == "warned"
    assert analyze(varied, device_report={"reinforced": kept % 4 == 3}).warnings == []
