import tracemalloc
from fractions import Fraction

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from vcd_examples import HEADER, PERIOD, read, rig, rig_text, session

from contingency_vcd import Capture, Signal, VcdError, analyze, read_report
from contingency_vcd.latency.stats import summarize


def latencies(result):
    return result.to_dict()["latencies_us"]


def at(*periods):
    return [round(each * PERIOD) for each in periods]


def warned(result, text):
    return any(text in warning for warning in result.warnings)


@given(st.lists(st.integers(0, 10**6), min_size=1, max_size=300))
def test_statistics_agree_with_numpy(values):
    stats = summarize(np.array(values, float))
    assert stats.median == np.median(values)
    assert [stats.p95, stats.p99] == np.percentile(values, [95, 99], method="higher").tolist()


@pytest.mark.parametrize(("n", "too_few"), [(100, True), (101, False)])
def test_too_few_for_a_p99_is_a_note(n, too_few):
    responses = at(*range(1, n + 1))
    result = analyze(rig(responses, [each + 1 + i for i, each in enumerate(responses)]))
    assert (result.latency_us.p99 == result.latency_us.maximum) == too_few
    assert any("just the maximum" in note for note in result.notes) == too_few
    assert result.warnings == []


def test_the_resolution_is_a_sample_and_not_a_tick():
    text = HEADER.replace("1 MHz", "4 MHz").replace("1 us", "10 ns") + '0! 0" #100 1" #125 1! #999'
    result = analyze(read(text))
    assert (result.resolution_us, latencies(result)) == (0.25, [0.25])
    assert analyze(read(text.partition("\n")[2])).resolution_us is None


def test_an_edge_in_the_same_sample_is_a_latency_of_zero():
    assert latencies(analyze(rig(at(1, 2), at(1, 2)))) == [0, 0]


def test_a_fixed_ratio_needs_no_summary():
    responses, pulses, true, summary = session(73, every=7)
    for report in (None, summary, summary["device"]):
        result = analyze(rig(responses, pulses), device_report=report)
        assert (result.warnings, result.n_unreinforced, result.n_doubtful) == ([], 63, 0)
        assert result.latencies_us[6::7].tolist() == true.tolist()
    assert set(result.device_diffs_us[6::7]) == {3}


def test_a_slow_tail_on_a_fixed_ratio_counts_against_the_budget_and_is_no_stall():
    responses, pulses, true, _ = session(120, every=4)
    pulses[11] += 37_000
    result = analyze(rig(responses, pulses), budgets_us={"p99": 6000})
    assert (result.latency_us.maximum, result.n_doubtful) == (true[11] + 37_000, 0)
    assert len(result.warnings) == 1 and warned(result, "over its budget")


@pytest.mark.parametrize(
    ("late", "reinforced", "with_summary", "n_bounds"),
    [
        # The second of these responses comes during the reinforcer's pause, and earns nothing.
        ([22.2], [1, 0, 1], [360_000, None, 3000], 0),
        # The host catches up, with one pulse for each.
        ([22.2, 22.4], [1, 1, 1], [360_000, 120_000, 3000], 0),
        ([22.2, 23.3, 23.5], [1, 1, 1], [360_000, 390_000, 150_000], 0),
        # A command is lost, or two fell within one pulse: even the summary cannot tell.
        ([22.2], [1, 1, 1], [None, 60_000, 3000], 1),
    ],
)
def test_a_stall_is_timed_in_full_or_as_a_lower_bound(late, reinforced, with_summary, n_bounds):
    responses, pulses, _, _ = session(20)
    late = late if late[-1] > 23 else [*late, 23.01]
    capture = rig(responses + at(21, 22, 23), pulses + at(*late))
    result = analyze(capture, device_report={"reinforced": [1] * 20 + reinforced})
    assert (latencies(result)[20:], result.n_doubtful) == (with_summary, n_bounds)
    assert warned(result, "stalled")
    alone = analyze(capture)
    assert alone.latencies_us[21] == alone.doubtful_latencies_us[21] == 60_000
    assert warned(alone, "lower bound") and alone.latency_us.maximum >= 60_000


def test_each_pulse_of_a_host_that_is_catching_up_is_a_lower_bound():
    responses, pulses, _, _ = session(20)
    result = analyze(rig(responses + at(21, 22, 23), pulses + at(22.9, 23.15)))
    assert result.doubtful_latencies_us[21:].tolist() == [270_000, 45_000]


CRF_TOTALS = {"n_responses": 4, "n_reinforcers": 4}


@pytest.mark.parametrize(
    "known", [{"dsl": "CRF", "n_responses": 4}, CRF_TOTALS, {"reinforced": [True] * 4}]
)
def test_the_hosts_receipt_times_tell_a_stall_from_a_lost_command(known):
    capture = rig(at(1, 2, 3, 4), at(1.01, 3.01, 4.01))
    for delays, want in (([7, 308, 9, 7], [303_000, None]), ([7, 8, 9, 7], [None, 3000])):
        summary = known | {"host_minus_device_ms": delays, "device": None}
        assert latencies(analyze(capture, device_report=summary)) == [3000, *want, 3000]


def test_totals_that_show_crf_settle_a_host_that_catches_up():
    capture = rig(at(1, 2, 3, 4), at(1.01, 3.01, 3.3, 4.01))
    crf = CRF_TOTALS | {"device": None}
    assert latencies(analyze(capture, device_report=crf)) == [3000, 303_000, 90_000, 3000]
    for other in (crf | {"n_reinforcers": 3}, crf | {"dsl": "VI 1s"}):
        assert latencies(analyze(capture, device_report=other)) == [3000, None, 3000, 3000]


@pytest.mark.parametrize("where", [1, 31, 101, 151, 196])
@pytest.mark.parametrize("fault", ["missed", "extra"])
def test_a_missed_or_an_extra_marker_invents_no_stall(fault, where):
    responses, pulses, true, summary = session(200, every=5)
    responses[where : where + 1] = [] if fault == "missed" else at(where + 1, where + 1.3)
    result = analyze(rig(responses, pulses), device_report=summary)
    assert result.n_stalled == 0 and "the recording holds" in str(result.warnings + result.notes)
    assert set(latencies(result)) <= {None, *true.tolist()}


def test_equal_counts_alone_do_not_align_a_summary():
    responses, pulses, true, summary = session(200, every=5)
    later = analyze(rig(responses[2:] + at(201, 202), pulses), device_report=summary)
    assert later.latencies_us[2:198:5].tolist() == true.tolist()
    rng = np.random.default_rng(0)
    result = analyze(rig(responses, pulses), device_report={"reinforced": rng.random(200) < 0.2})
    assert result.latencies_us[4::5].tolist() == true.tolist() and warned(result, "were not used")


def test_presses_before_and_after_the_session_are_no_finding():
    responses, pulses, true, summary = session(90, every=3)
    result = analyze(rig(at(0.2, 0.6) + responses + at(95), pulses), device_report=summary)
    assert (result.warnings, result.latencies_us[4:92:3].tolist()) == ([], true.tolist())


def test_a_delayed_reinforcer_gets_its_full_latency_from_the_summary():
    responses, pulses, true, summary = session(52, every=5)
    capture = rig(responses, [each + 450_000 for each in pulses])
    result = analyze(capture, device_report={"reinforced": summary["reinforced"]})
    assert result.latencies_us[4::5].tolist() == (true + 450_000).tolist()
    assert "may not answer the latest" in str(analyze(capture).notes)


def test_a_response_is_unanswered_only_if_someone_says_that_it_was_owed():
    responses, pulses, true, summary = session(10)
    capture = rig(responses, pulses[:4] + pulses[5:])
    for options in ({}, {"crf": True}, {"device_report": summary}):
        result = analyze(capture, **options)
        assert latencies(result) == [*true[:4], None, *true[5:]]
        assert (result.n_unanswered, result.n_doubtful) == (len(options), 0)
        assert bool(result.warnings) == bool(options)


def test_a_feeder_that_never_moves_is_a_finding():
    assert warned(analyze(rig(at(1, 2, 3), [])), "no pulse on 'D0'")


@pytest.mark.parametrize("seed", range(20))
@pytest.mark.parametrize("listed", [True, False])
def test_with_most_pulses_missing_the_rest_keep_their_latency_and_difference(seed, listed):
    responses, pulses, true, summary = session(140, seed=seed)
    kept = np.sort(np.random.default_rng(seed).permutation(140)[:21])
    capture = rig(responses, [pulses[each] for each in kept])
    result = analyze(capture, device_report=summary if listed else summary["device"])
    assert result.latencies_us[kept].tolist() == true[kept].tolist()
    assert result.device_diffs_us[kept].tolist() == [3] * 21
    assert (result.n_latencies, result.n_doubtful, result.n_unanswered) == (21, 0, 119 * listed)
    assert result.warnings


def test_levers_share_a_hopper():
    text = rig_text(at(1, 3, 4), at(1.01, 2.02, 4.01, 5.03)).replace(
        "$upscope", "$var wire 1 % right $end $upscope"
    )
    header, body = text.split("$enddefinitions $end\n")
    presses = [f"#{t} 1%\n" for t in at(2, 5)] + [f"#{t} 0%\n" for t in at(0, 2.1, 5.1)]
    lines = sorted(body.splitlines(True) + presses, key=lambda line: int(line[1:].split()[0]))
    capture = read(f"{header}$enddefinitions $end\n{''.join(lines)}")
    summary = {"reinforced": [1, 1, 0, 1, 1], "operandum": [0, 1, 0, 0, 1]}
    for report in (None, summary):
        result = analyze(capture, response_signal=["D1", "right"], device_report=report)
        assert (latencies(result), result.warnings) == ([3000, 6000, None, 3000, 9000], [])
        assert result.levers.tolist() == summary["operandum"]
        assert [each.median for each in result.lever_latency_us.values()] == [3000, 7500]
    with pytest.raises(VcdError, match="--response-signal for each"):
        analyze(capture, device_report=summary | {"n_feeders": 1})


def test_swapped_lines_are_named():
    capture = rig(*session(10)[:2])
    assert warned(analyze(capture, response_signal="D0", feeder_signal="D1"), "swapped")
    responses, pulses, _, _ = session(10)
    assert not warned(analyze(rig(responses[1:], pulses[:-1])), "swapped")


def test_the_analysis_needs_little_memory_beyond_its_result():
    n = 200_000
    starts = PERIOD * np.arange(n)
    levels = (np.arange(2 * n + 1) % 2).astype(np.uint8)
    signals = {
        name: Signal(np.append(0, np.add.outer(starts, offsets)), levels)
        for name, offsets in (("D1", [10, 1000]), ("D0", [2010, 52_010]))
    }
    capture = Capture(signals, Fraction(1, 10**6), None, 0, n * PERIOD, "vcd")
    tracemalloc.start()
    result = analyze(capture, expected_width_s=0.05)
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert result.n_latencies == n and peak < 70 * n


def test_a_lost_command_and_a_stray_pulse_do_not_shift_the_pairs_between():
    responses, pulses, true, summary = session(30)
    result = analyze(rig(responses, pulses[:5] + pulses[6:] + at(20.5)), device_report=summary)
    kept = ~np.isnan(result.latencies_us)
    assert kept.sum() == 29 and (result.latencies_us[kept] == true[kept]).all()
    assert (result.n_unanswered, result.n_extra_pulses) == (1, 1)


@given(st.lists(st.tuples(st.booleans(), st.sampled_from([0, 0, 0, 1, 2, 5])), min_size=1))
def test_any_queueing_host_gets_its_true_latencies_or_a_warning(script):
    responses, pulses, true = at(*range(1, len(script) + 1)), [0], []
    for response, (reinforced, stall) in zip(responses, script, strict=True):
        if reinforced:
            pulses.append(max(response + 2000 + stall * PERIOD, pulses[-1] + 20_000))
        true.append(pulses[-1] - response if reinforced else None)
    capture = rig(responses, pulses[1:], width=10_000)
    result = analyze(capture, device_report={"reinforced": [each for each, _ in script]})
    # These stalls end in step with the responses. That may hide one, but never invents one.
    longest = max(filter(None, true), default=0)
    assert all(got is None or got <= longest for got in latencies(result))
    assert latencies(result) == true or result.warnings


@given(st.sampled_from([1, 5]), st.integers(0, 40), st.integers(60, 100), st.integers(0, 99))
def test_a_late_start_or_an_early_end_is_aligned(every, first, last, seed):
    responses, pulses, _, summary = session(100, every, seed)
    responses = responses[first:last]
    pulses = [each for each in pulses if responses[0] < each < responses[-1] + PERIOD]
    result = analyze(rig(responses, pulses), device_report=summary)
    assert (result.device_diff_us.minimum, result.device_diff_us.maximum) == (3, 3)
    assert (result.n_latencies, result.n_unanswered) == (len(pulses), 0)
    assert bool(result.warnings) == (len(responses) < 100)


def test_a_late_start_is_aligned_with_a_full_log_even_at_the_same_length():
    responses, pulses, _, summary = session(2010)
    report = summary["device"]["lat_us"][:2000]
    result = analyze(rig(responses[10:], pulses[10:]), device_report=report)
    assert (result.device_diff_us.count, result.device_diff_us.maximum) == (1990, 3)
    assert warned(result, "log is full")


@pytest.mark.parametrize("seed", range(1, 30))
def test_another_sessions_report_is_never_passed_as_this_ones(seed):
    responses, pulses, _, _ = session(60)
    other = session(45 + seed, seed=seed)[3]["device"]
    result = analyze(rig(responses, pulses), device_report=other)
    assert warned(result, "both come from one session")
    assert (result.device_diff_us is not None) == (len(other["lat_us"]) == 60)


@pytest.mark.parametrize("relay_us", [0, 8000])
def test_the_report_is_aligned_across_gaps(relay_us):
    responses, pulses, _, summary = session(120)
    kept = [i for i in range(120) if i not in (20, 21, 64, 116)]
    capture = rig([responses[i] for i in kept], [pulses[i] + relay_us for i in kept])
    report = summary["device"]["lat_us"]
    result = analyze(capture, device_report=report[:90] + report[91:])
    assert result.device_diff_us.count == 115
    assert result.device_diff_us.minimum == result.device_diff_us.maximum == 3 + relay_us


def test_a_steady_offset_and_a_stray_disagreement_are_shown():
    responses, pulses, true, _ = session(60)
    offset = analyze(rig(responses, pulses), device_report=true - 500)
    assert (offset.device_diff_us.median, offset.warnings) == (500, [])
    true[7] -= 400
    assert analyze(rig(responses, pulses), device_report=true).device_diff_us.maximum == 400


def test_each_operandum_takes_its_part_of_a_concurrent_summary():
    summary = {"reinforced": [1, 1, 0, 1], "operandum": [0, 1, 0, 0], "lat_us": [2999, 77, 5999]}
    result = analyze(rig(at(1, 3, 4), at(1.01, 4.02)), device_report=summary)
    assert (latencies(result), result.warnings) == ([3000, None, 6000], [])
    assert read_report(summary, operandum=1).latencies_us.tolist() == [77]
    second = read(rig_text(at(2), [2 * PERIOD + 80]).replace("D1", "D3"))
    result = analyze(second, response_signal="D3", device_report=summary)
    assert (result.device_diffs_us.tolist(), result.warnings) == ([3], [])


def test_lost_lines_are_findings_and_timed_reinforcers_are_not():
    summary = {"reinforced": [False, False], "n_reinforcers": 1, "lat_us": [150_000]}
    capture = rig(at(1, 2), at(2.5))
    result = analyze(capture, device_report=summary)
    assert (result.warnings, result.n_extra_pulses, result.n_latencies) == ([], 0, 1)
    assert "by time alone" in result.notes[0]
    assert warned(analyze(capture, device_report=summary | {"lost_seq": [1]}), "never reached")


def test_a_device_that_did_not_report_is_a_finding_but_a_bare_list_of_outcomes_is_not():
    capture, summary = rig(at(1), at(1.01)), {"reinforced": [True]}
    assert analyze(capture, device_report=summary).warnings == []
    assert warned(analyze(capture, device_report=summary | {"device": None}), "did not report")


def test_pulses_with_no_response_are_counted():
    result = analyze(rig(at(1, 2), at(0.5, 1.01, 1.5, 2.01)))
    assert (latencies(result), result.n_extra_pulses) == ([3000, 3000], 2)
    assert warned(result, "2 feeder pulses (first at 0.150000 s) with no response")


def test_bounce_is_found_and_debouncing_times_from_the_first_contact():
    presses = [(0, 200), (500, 80_000), (80_400, 80_600)]
    responses = [(t + a, t + b) for t in at(1, 2, 3) for a, b in presses]
    pulses = [(t + a, t + b) for t in at(1, 2, 3) for a, b in [(2000, 2100), (2300, 52_000)]]
    bouncing = analyze(rig(responses, pulses))
    assert bouncing.n_bounces == 9 and warned(bouncing, "--debounce 1ms")
    clean = analyze(rig(responses, pulses), debounce_s=0.001, expected_width_s=0.05)
    assert (latencies(clean), clean.warnings) == ([2000] * 3, [])


def test_the_suggested_debounce_covers_a_slow_lever():
    presses = [(t + a, t + b) for t in at(1, 2, 3) for a, b in [(0, 80_000), (86_000, 86_500)]]
    assert warned(analyze(rig(presses, at(1.01, 2.01, 3.01))), "--debounce 7ms")


def test_a_fast_subject_and_a_feeder_that_restarts_are_not_bounce():
    responses = list(range(2000, 40_000, 2000))
    capture = rig(responses, [each + 100 for each in responses], width=1900)
    for debounce_s in (0, 0.0005):
        result = analyze(capture, debounce_s=debounce_s)
        assert (result.warnings, result.n_latencies) == ([], 19)


def test_active_low_lines():
    capture = rig(at(1, 2), at(1.01, 2.01), inverted='"')
    assert warned(analyze(capture), "give --active-low response")
    for name in ("response", "D1"):
        result = analyze(capture, active_low=[name])
        assert (latencies(result), result.warnings) == ([3000, 3000], [])
    assert warned(analyze(capture, active_low=["D1", "D0"]), "leave out --active-low feeder")


def test_widths_are_checked_and_an_open_pulse_has_none():
    pulses = [
        (t, t + w) for t, w in zip(at(1, 2, 3, 4), [50_100, 49_899, 50_000, 9e9], strict=True)
    ]
    result = analyze(rig(at(1, 2, 3, 4), pulses, end=5 * PERIOD), expected_width_s=0.05)
    assert (result.width_mismatches, result.width_us.count, result.n_feeder_pulses) == (1, 3, 4)
    assert warned(result, "the worst 49.899 ms")


def test_a_silent_or_unknown_line_is_a_finding():
    result = analyze(read(HEADER + '0! 0" #5 x" #9 1" #99'), budgets_us={"p99": 5})
    assert [warned(result, text) for text in ("no response", "unknown", "budget")] == [True] * 3


@pytest.mark.parametrize(
    "options",
    [
        {"feeder_signal": "D1"},
        {"debounce_s": 5},
        {"expected_width_s": float("nan")},
        {"budgets_us": {"p90": 1}},
        {"active_low": ["D7"]},
        {"device_report": {"format_version": 2, "device": None}},
    ],
)
def test_unusable_options(options):
    with pytest.raises(VcdError):
        analyze(rig(at(1), at(1.01)), **options)


@pytest.mark.parametrize(("skipped", "is_stall"), [({20}, True), ({5, 11, 20, 33}, False)])
def test_a_slow_pulse_is_a_stall_only_where_the_count_is_strict(skipped, is_stall):
    """On a rich VI nearly every response earns, and the one after an unreinforced one is prompt."""
    responses, pulses, _, _ = session(60)
    pulses[21] += 40_000
    result = analyze(rig(responses, [each for i, each in enumerate(pulses) if i not in skipped]))
    assert (result.n_doubtful, bool(result.warnings)) == (1, is_stall)


def test_a_fixed_ratio_shows_that_a_reinforced_marker_was_missed():
    responses, pulses, _, _ = session(80, every=4)
    assert analyze(rig(responses[:38] + responses[39:], pulses)).warnings == []
    assert warned(analyze(rig(responses[:39] + responses[40:], pulses)), "marker was missed")


def test_a_report_with_no_pattern_is_not_laid_over_latencies_that_have_one():
    responses, pulses, _, _ = session(30)
    result = analyze(rig(responses, pulses), device_report=[640, 641, 640])
    assert result.device_diff_us is None and warned(result, "could not be aligned")
