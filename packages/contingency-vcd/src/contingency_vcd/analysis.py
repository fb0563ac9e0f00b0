"""From a capture to latencies, pulse widths and findings."""

import math
from collections.abc import Iterable, Mapping

import numpy as np

from .capture import Capture, Flags, Floats, Ints
from .errors import VcdError
from .lines import read_lines, scaled
from .pairing import NONE, Counts, next_pulse, pair
from .report import Report, ReportSource, operandum_of, read_report
from .result import Analysis
from .stats import MIN_FOR_P99, Stats, summarize
from .summary import lay_over
from .units import show_time

BUDGETS = ("median", "p95", "p99", "maximum")
MAX_DEBOUNCE_S = 1.0


def analyze(
    capture: Capture,
    *,
    response_signal: str = "D1",
    feeder_signal: str = "D0",
    device_report: ReportSource | Report | None = None,
    expected_width_s: float | None = None,
    width_tolerance_s: float = 0.0001,
    active_low: Iterable[str] = (),
    debounce_s: float = 0.0,
    budgets_us: Mapping[str, float] | None = None,
) -> Analysis:
    """Time each response to the feeder pulse that answers it.

    `device_report` is the device's report or the host's summary: a path, the parsed JSON, or the
    list of microseconds. `active_low` holds "response", "feeder" or their signals' names.
    `budgets_us` sets limits on the latency's "median", "p95", "p99" or "maximum".
    """
    check_options(expected_width_s, width_tolerance_s, debounce_s, budgets_us or {})
    if capture.timescale_s is None:
        option = "--timescale, such as 1us" if capture.format == "vcd" else "--sample-rate"
        raise VcdError(f"the recording does not say how long a tick is; give {option}")
    report = device_report
    if report is not None and not isinstance(report, Report):
        report = read_report(report, operandum_of(response_signal))
    tick_us = capture.timescale_s * 10**6
    resolution_us = float(10**6 / capture.sample_rate_hz) if capture.sample_rate_hz else None
    warnings, notes = list(capture.warnings), []

    lines = read_lines(capture, response_signal, feeder_signal, active_low, debounce_s, tick_us)
    responses, pulses, widths_us = lines.responses, lines.pulses, lines.widths_us
    warnings += lines.warnings

    def latencies(pulse: Counts, wanted: Flags) -> Floats:
        if not wanted.any():
            return np.full(len(responses), np.nan)
        return scaled(pulses[pulse] - responses, tick_us, wanted)

    following = next_pulse(responses, pulses)
    evidence = lay_over(
        report, latencies(following, following != NONE), resolution_us or float(tick_us)
    )
    lags = None if evidence.lags_us is None else evidence.lags_us / float(tick_us)
    pairing = pair(responses, pulses, evidence.owed, evidence.sure, lags)
    paired, doubtful = pairing.pulse != NONE, pairing.doubtful
    latencies_us = latencies(pairing.pulse, paired & ~doubtful)
    doubtful_us = latencies(pairing.pulse, doubtful)
    unanswered = evidence.owed & ~paired
    stalled = paired & (pairing.pulse != following)
    extra = np.ones(len(pulses), np.bool_)
    extra[pairing.pulse[paired]] = False
    del following, pairing
    latency, doubtful_stats, width = map(summarize, (latencies_us, doubtful_us, widths_us))

    def warn(ticks: Ints, where: Flags, noun: str, finding: str) -> None:
        if count := int(where.sum()):
            at = f"{'first ' * (count > 1)}at {int(ticks[where.argmax(0)]) * tick_us / 1e6:.6f} s"
            warnings.append(f"{count} {noun}{'s' * (count > 1)} ({at}) {finding}")

    n_bounces = 0
    for line, ticks, (is_short, short_gaps), suspect in (
        ("response", responses, lines.response_bounces, True),
        ("feeder", pulses, lines.feeder_bounces, extra[1:]),
    ):
        bounces = is_short & suspect
        gaps = short_gaps[bounces[is_short]]
        n_bounces += len(gaps)
        gap_ms = math.floor(int(gaps.max(0, initial=0)) * tick_us / 1000) + 1
        advice = f"like contact bounce on the {line} line; --debounce {gap_ms}ms joins such pulses"
        warn(ticks[1:], bounces, "short gap", advice)
    if _look_swapped(responses, pulses):
        warnings.append(
            "each feeder pulse comes just before a response; the lines may be swapped, so check"
            " --response-signal and --feeder-signal"
        )
    if not len(responses):
        warnings.append(
            f"no response on {response_signal!r}; `contingency-vcd signals` shows which lines moved"
        )
    has_outcomes = evidence.sure.any() or (report is not None and report.reinforced is not None)
    hint = "" if has_outcomes else "; give --device-report a host summary that lists `reinforced`"
    warn(
        responses,
        unanswered,
        "response",
        "unanswered: no feeder edge before the next response"
        + (hint and f"{hint} if the schedule is not CRF"),
    )
    warn(
        responses,
        doubtful,
        "pairing",
        "doubtful, and left out of the latency: the pulse may be a late answer to an earlier"
        f" response{hint}",
    )
    warn(
        responses,
        stalled,
        "response",
        "stalled: answered only after a later response, and paired by the host's summary",
    )
    if report is not None and 0 < extra.sum() <= report.n_timed_reinforcers:
        notes.append(f"feeder pulses that the schedule gave by time alone: {extra.sum()}")
    else:
        warn(pulses, extra, "feeder pulse", "with no response to answer")
    warnings += evidence.warnings

    wrong_width = np.zeros(len(widths_us), np.bool_)
    if expected_width_s is not None:
        errors_us = np.abs(widths_us - expected_width_s * 1e6).round(6)
        wrong_width = errors_us > round(width_tolerance_s * 1e6, 6)
        worst_us = widths_us[np.nanargmax(errors_us)] if wrong_width.any() else 0
        del errors_us
        warn(
            pulses,
            wrong_width,
            "feeder width",
            f"more than {show_time(width_tolerance_s)} from {show_time(expected_width_s)}, the"
            f" worst {show_time(worst_us / 1e6)}; check the firmware's timing before the wiring",
        )
        if resolution_us and resolution_us > width_tolerance_s * 1e6:
            notes.append("one sample is longer than the width tolerance; record at a higher rate")
    if n_open := len(pulses) - (width.count if width else 0):
        notes.append(f"feeder pulses with no recorded end, so no width: {n_open}")

    warnings += _over_budget(latency, budgets_us or {})
    if latency and latency.count < MIN_FOR_P99:
        notes.append(
            f"too few latencies for a p99: with {latency.count} it is just the maximum;"
            f" record at least {MIN_FOR_P99}"
        )
    if resolution_us is None:
        notes.append(
            "the file states no sample rate, so the resolution is unknown (at best one tick,"
            f" {show_time(capture.timescale_s)}); give --sample-rate"
        )
    response_times_s = scaled(responses, capture.timescale_s)
    return Analysis(
        n_responses=len(responses),
        n_latencies=latency.count if latency else 0,
        n_feeder_pulses=len(pulses),
        n_unreinforced=int((~evidence.owed).sum()),
        n_unanswered=int(unanswered.sum()),
        n_doubtful=int(doubtful.sum()),
        n_stalled=int(stalled.sum()),
        n_extra_pulses=int(extra.sum()),
        n_bounces=n_bounces,
        width_mismatches=int(wrong_width.sum()),
        latency_us=latency,
        doubtful_us=doubtful_stats,
        width_us=width,
        device_diff_us=summarize(evidence.device_diffs_us),
        resolution_us=resolution_us,
        duration_s=capture.duration_s or 0.0,
        warnings=warnings,
        notes=notes,
        response_times_s=response_times_s,
        latencies_us=latencies_us,
        doubtful_latencies_us=doubtful_us,
        device_diffs_us=evidence.device_diffs_us,
        unanswered_times_s=response_times_s[unanswered],
        pulse_times_s=scaled(pulses, capture.timescale_s),
        widths_us=widths_us,
    )


def check_options(
    width_s: float | None, tolerance_s: float, debounce_s: float, budgets_us: Mapping[str, float]
) -> None:
    if not all(
        0 <= value < math.inf for value in (width_s or 0, tolerance_s, *budgets_us.values())
    ):
        raise VcdError("widths, tolerances and budgets must be finite and not negative")
    if not 0 <= debounce_s < MAX_DEBOUNCE_S:
        raise VcdError(f"a debounce of {debounce_s:g} s is not under 1 s; write it like 5ms")
    if unknown := set(budgets_us) - set(BUDGETS):
        raise VcdError(f"no budget is called {unknown.pop()!r}; there are {', '.join(BUDGETS)}")


def _look_swapped(responses: Ints, pulses: Ints) -> bool:
    """Whether the lines alternate, feeder first, and the responses look like the answers."""
    if not 2 < len(responses) == len(pulses) or not (pulses < responses).all():
        return False
    to_response, to_pulse = (responses - pulses).mean(), (pulses[1:] - responses[:-1]).mean()
    return bool(to_response < to_pulse and (responses[:-1] < pulses[1:]).all())


def _over_budget(latency: Stats | None, budgets_us: Mapping[str, float]) -> list[str]:
    if latency is None:
        return ["there is no latency to hold against the budget"] if budgets_us else []
    return [
        f"the {name} latency, {value:.10g} us, is over its budget of {limit:.10g} us"
        for name, limit in budgets_us.items()
        if (value := getattr(latency, name)) > limit
    ]
