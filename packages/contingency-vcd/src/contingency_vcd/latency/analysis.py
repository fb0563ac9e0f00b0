"""From a capture to latencies, pulse widths and findings."""

import math
from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from ..capture import Capture
from ..errors import VcdError
from ..units import show_time
from .device import device_differences
from .events import find_events
from .findings import Findings
from .intervals import quantile_intervals
from .judge import judge_latency, judge_pairing, judge_widths
from .lines import read_lines, scaled
from .other_lines import judge_other_lines
from .pairing import NONE, pair
from .report import Report, ReportSource, operandum_of, read_report
from .result import Analysis
from .stats import summarize
from .summary import lay_over

BUDGETS = ("median", "p95", "p99", "maximum")
MAX_DEBOUNCE_S = 1.0


def analyze(
    capture: Capture,
    *,
    response_signal: str | Sequence[str] = "D1",
    feeder_signal: str = "D0",
    device_report: ReportSource | Report | None = None,
    crf: bool = False,
    expected_width_s: float | None = None,
    width_tolerance_s: float = 0.0001,
    active_low: Iterable[str] = (),
    debounce_s: float = 0.0,
    budgets_us: Mapping[str, float] | None = None,
) -> Analysis:
    """Time each feeder pulse from the latest response, or from the one that a stall kept waiting.

    Args:
        capture: The recording. Its other lines are checked for a lever that was not named.
        response_signal: The response marker's name, or several for levers that share the feeder.
        feeder_signal: The feeder line's name.
        device_report: The host's summary or the device's report: a path, the parsed JSON, a list
            of the device's microseconds, or what `read_report` gave. "D3" is taken as a summary's
            second operandum; for another line, pass `read_report(path, operandum=1)`.
        crf: Every response made while the feeder is off is owed a pulse.
        expected_width_s: The commanded feeder time. Other widths get a warning.
        width_tolerance_s: How far a width may be from `expected_width_s`.
        active_low: The lines that rest high: "response", "feeder" or their signals' names.
        debounce_s: Join pulses that are closer than this, and time from the first. Under 1 s.
        budgets_us: Limits on the latency's "median", "p95", "p99" or "maximum". One that is
            missed gets a warning.

    Returns:
        The latencies, their statistics and the findings.

    Raises:
        VcdError: A signal is missing, a tick's length is unknown, or an option or the report
            cannot be used.
    """
    check_options(expected_width_s, width_tolerance_s, debounce_s, budgets_us or {})
    if capture.timescale_s is None:
        option = "--timescale, such as 1us" if capture.format == "vcd" else "--sample-rate"
        raise VcdError(f"the recording does not say how long a tick is; give {option}")
    levers = [response_signal] if isinstance(response_signal, str) else list(response_signal)
    report = device_report
    if report is not None and not isinstance(report, Report):
        report = read_report(report, operandum_of(levers))
    tick_us = capture.timescale_s * 10**6
    resolution_us = float(10**6 / capture.sample_rate_hz) if capture.sample_rate_hz else None
    precision_us = resolution_us or float(tick_us)
    findings = Findings(capture.timescale_s, list(capture.warnings))

    lines = read_lines(capture, levers, feeder_signal, active_low, debounce_s, findings)
    responses, feeder = lines.responses, lines.feeder
    judge_other_lines(capture, levers, feeder_signal, responses, feeder.starts, findings)
    commanded_s = expected_width_s or (report.reinforcer_duration_s if report else None)
    events = find_events(responses, feeder, tick_us, precision_us, commanded_s)
    outcomes = lay_over(report, events, crf, findings)
    pairing = pair(events, outcomes)
    paired = pairing.pulse != NONE
    unanswered = outcomes.owed & ~paired & ~events.in_feeding
    stalled = paired & (pairing.pulse != np.where(events.has_pulse, events.first_pulse, NONE))
    judge_pairing(report, events, outcomes, pairing, stalled, unanswered, findings)
    diffs_us = np.empty(0)
    if report is not None and len(responses):
        diffs_us = device_differences(report, events, outcomes.owed, precision_us, findings)

    latencies_us = events.next_edge_us
    latencies_us[~paired] = np.nan
    latencies_us[stalled] = scaled(
        feeder.starts[pairing.pulse[stalled]] - responses[stalled], tick_us
    )
    lower_bound = pairing.lower_bound
    del events, outcomes, pairing  # makes room for the result's arrays
    latency, intervals = summarize(latencies_us), quantile_intervals(latencies_us)
    by_lever = {
        name: summarize(latencies_us[lines.levers == number]) if len(levers) > 1 else latency
        for number, name in enumerate(levers)
    }
    widths_us = scaled(feeder.ends - feeder.starts, tick_us, feeder.whole)
    width = summarize(widths_us)
    n_wrong_widths = judge_widths(
        feeder.starts, widths_us, expected_width_s, width_tolerance_s, resolution_us, findings
    )
    judge_latency(latency, budgets_us or {}, findings)
    if resolution_us is None:
        findings.note(
            "the file states no sample rate, so the resolution is unknown (at best one tick,"
            f" {show_time(capture.timescale_s)}); give --sample-rate"
        )
        if capture.format == "csv":  # a spreadsheet saves only the digits that it shows
            findings.warn_of(
                responses[latencies_us == 0],
                "response",
                "with a pulse at the very same time, so the file's times may be rounded; save them"
                " with more digits, or give --sample-rate if the rig is quicker than one sample",
            )
    n_latencies, n_unanswered = int(paired.sum()), int(unanswered.sum())
    return Analysis(
        n_responses=len(responses),
        n_latencies=n_latencies,
        n_feeder_pulses=len(feeder.starts),
        n_unreinforced=len(responses) - n_latencies - n_unanswered,
        n_unanswered=n_unanswered,
        n_doubtful=int(lower_bound.sum()),
        n_stalled=int(stalled.sum()),
        n_extra_pulses=len(feeder.starts) - n_latencies,
        n_bounces=lines.n_bounces,
        width_mismatches=n_wrong_widths,
        latency_us=latency,
        latency_ci_us=intervals,
        lever_latency_us=by_lever,
        doubtful_us=summarize(latencies_us[lower_bound]),
        width_us=width,
        device_diff_us=summarize(diffs_us),
        resolution_us=resolution_us,
        duration_s=capture.duration_s or 0.0,
        warnings=findings.warnings,
        notes=findings.notes,
        response_times_s=scaled(responses, capture.timescale_s),
        levers=lines.levers,
        latencies_us=latencies_us,
        doubtful_latencies_us=np.where(lower_bound, latencies_us, np.nan),
        device_diffs_us=diffs_us,
        unanswered_times_s=scaled(responses[unanswered], capture.timescale_s),
        pulse_times_s=scaled(feeder.starts, capture.timescale_s),
        widths_us=widths_us,
    )


def check_options(
    width_s: float | None, tolerance_s: float, debounce_s: float, budgets_us: Mapping[str, float]
) -> None:
    """Refuse what `analyze` would, so that a command need not read a recording first."""
    if not all(
        0 <= value < math.inf for value in (width_s or 0, tolerance_s, *budgets_us.values())
    ):
        raise VcdError("widths, tolerances and budgets must be finite and not negative")
    if not 0 <= debounce_s < MAX_DEBOUNCE_S:
        raise VcdError(f"a debounce of {debounce_s:g} s is not under 1 s; write it like 5ms")
    if unknown := set(budgets_us) - set(BUDGETS):
        raise VcdError(f"no budget is called {unknown.pop()!r}; there are {', '.join(BUDGETS)}")
