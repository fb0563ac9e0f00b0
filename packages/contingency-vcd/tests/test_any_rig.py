"""The pairing on generated rigs: its misses as well as its false alarms. `-s` shows the rates."""

import os

import numpy as np
import pytest
from simulated_rigs import SCHEDULES, SUMMARIES, make_rig

from contingency_vcd import analyze

N_RIGS = int(os.environ.get("CONTINGENCY_EXAMPLES", "150")) // 5  # for each schedule
each_summary = pytest.mark.parametrize(
    "summary",
    [*SUMMARIES[:2], *(pytest.param(each, marks=pytest.mark.slow) for each in SUMMARIES[2:])],
)


def rigs(summary, stall_chance=0.0):
    for number, schedule in enumerate(SCHEDULES):
        for seed in range(N_RIGS):
            yield make_rig([seed, number], schedule, summary, stall_chance)


def timed(rig):
    """The result, and for each timed pulse's start its latency and whether that is a bound."""
    result = analyze(rig.capture(), device_report=rig.summary)
    rows = zip(rig.responses, result.latencies_us, result.doubtful_latencies_us, strict=True)
    return result, {made + us: (us, bound == us) for made, us, bound in rows if not np.isnan(us)}


@each_summary
def test_a_healthy_rig_gets_every_latency_and_no_warning(summary):
    warnings, n_bounds, n_pulses = [], 0, 0
    for rig in rigs(summary):
        result, found = timed(rig)
        assert {start: us for start, (us, _) in found.items()} == {
            start: start - made for start, _, made in rig.pulses
        }
        if summary in ("ours", "totals only"):
            assert result.device_diff_us.count == len(rig.pulses)
            assert 2 <= result.device_diff_us.minimum <= result.device_diff_us.maximum <= 9
        warnings.append(result.warnings)
        n_bounds, n_pulses = n_bounds + result.n_doubtful, n_pulses + len(rig.pulses)
    print(f"\n{warnings.count([])} of {len(warnings)} quiet; {n_bounds} of {n_pulses} bounds")
    assert warnings.count([]) >= 0.99 * len(warnings), list(filter(None, warnings))
    assert n_bounds <= (0 if summary in ("ours", "outcomes only") else 0.01 * n_pulses)


@each_summary
@pytest.mark.parametrize("missed", ["marker", "pulse"])
def test_a_missed_marker_or_pulse_changes_no_other_latency(summary, missed):
    rng, n_warned, n_compared, n_rigs, n_misled_warned = np.random.default_rng(0), 0, 0, 0, 0
    for rig in rigs(summary):
        events = rig.responses if missed == "marker" else rig.pulses
        events.pop(rng.integers(len(events)))
        result, found = timed(rig)
        # A pulse whose own marker is gone can only be timed from the marker before, if at all.
        true = {start: start - made for start, _, made in rig.pulses if made in rig.responses}
        assert {start: found[start][0] for start in true} == true
        n_rigs, n_warned = n_rigs + 1, n_warned + bool(result.warnings)
        if found.keys() - true.keys():  # and that is never passed over in silence
            assert result.warnings or any("marker was missed" in note for note in result.notes)
            n_misled_warned += bool(result.warnings)
        if result.device_diff_us:
            diffs = dict(
                zip(rig.responses + result.latencies_us, result.device_diffs_us, strict=True)
            )
            n_compared += all(2 <= diffs[start] <= 9 for start in true)
    print(f"\nof {n_rigs}: {n_warned} warned, {n_compared} with every difference right")
    if summary:
        assert n_warned >= 0.9 * n_rigs
    else:
        assert n_warned - n_misled_warned <= 0.3 * n_rigs
    assert summary not in ("ours", "totals only") or n_compared >= 0.9 * n_rigs


@each_summary
def test_a_stall_is_timed_in_full_or_marked(summary):
    n_stalls, n_in_full, n_marked = 0, 0, 0
    for rig in rigs(summary, stall_chance=0.05):
        _, found = timed(rig)
        for start, _, made in rig.pulses:
            latency_us, is_bound = found.get(start, (0, False))
            assert latency_us <= start - made
            if rig.latest_before(start) != made:
                n_stalls += 1
                n_in_full += latency_us == start - made
                n_marked += latency_us == start - made or is_bound
    print(f"\nof {n_stalls} stalls, {n_marked} marked and {n_in_full} of those timed in full")
    assert n_stalls > 100 and n_marked >= 0.95 * n_stalls
