"""From a capture to latencies, pulse widths and findings."""

import math
from collections.abc import Iterable, Mapping
from fractions import Fraction

import numpy as np

from .capture import UNKNOWN, Capture, Floats, Ints, resolve
from .errors import VcdError
from .pairing import NONE, next_pulse, pair
from .pulses import Pulses, idles_at
from .report import Report, ReportSource, read_report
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
        report = read_report(report)
    tick_us = capture.timescale_s * 10**6
    resolution_us = float(10**6 / capture.sample_rate_hz) if capture.sample_rate_hz else None
    warnings, notes = list(capture.warnings), []

    markers, feeder = _lines(capture, response_signal, feeder_signal, active_low, warnings)
    debounce_ticks = round(debounce_s * 1e6 / tick_us, 6)
    markers = markers.joined(markers.gaps < debounce_ticks)
    responses = markers.starts
    # A feeder that restarts at once for a new response has not bounced.
    feeder = feeder.joined((feeder.gaps < debounce_ticks) & feeder.gaps_without(responses))

    def latencies(pulse: Ints) -> Floats:
        values, has_one = np.full(len(responses), np.nan), pulse != NONE
        values[has_one] = _scaled(feeder.starts[pulse[has_one]] - responses[has_one], tick_us)
        return values

    following = next_pulse(responses, feeder.starts)
    evidence = lay_over(report, latencies(following), resolution_us or float(tick_us))
    lags = None if evidence.lags_us is None else evidence.lags_us / float(tick_us)
    pairing = pair(responses, feeder.starts, evidence.owed, evidence.sure, lags)
    paired, doubtful = pairing.pulse != NONE, pairing.doubtful
    latencies_us = latencies(np.where(doubtful, NONE, pairing.pulse))
    doubtful_us = latencies(np.where(doubtful, pairing.pulse, NONE))
    unanswered = evidence.owed & ~paired
    stalled = paired & (pairing.pulse != following)
    extra = np.ones(len(feeder.starts), np.bool_)
    extra[pairing.pulse[paired]] = False
    response_times_s = _scaled(responses, capture.timescale_s)
    pulse_times_s = _scaled(feeder.starts, capture.timescale_s)
    widths_us = np.where(feeder.whole, _scaled(feeder.ends - feeder.starts, tick_us), np.nan)

    def warn(times_s: Floats, noun: str, finding: str) -> None:
        if len(times_s):
            count = f"{len(times_s)} {noun}{'s' * (len(times_s) > 1)}"
            where = f"{'first ' * (len(times_s) > 1)}at {times_s[0]:.6f} s"
            warnings.append(f"{count} ({where}) {finding}")

    n_bounces = 0
    for line, pulses, times_s, suspect in (
        ("response", markers, response_times_s, True),
        ("feeder", feeder, pulse_times_s, extra[1:]),
    ):
        bounces = pulses.bounces(float(1000 / tick_us)) & suspect
        n_bounces += int(bounces.sum())
        gap_ms = math.floor(int(pulses.gaps[bounces].max(0, initial=0)) * tick_us / 1000) + 1
        advice = f"like contact bounce on the {line} line; --debounce {gap_ms}ms joins such pulses"
        warn(times_s[1:][bounces], "short gap", advice)
    if not len(responses):
        warnings.append(
            f"no response on {response_signal!r}; `contingency-vcd signals` shows which lines moved"
        )
    hint = (
        ""
        if evidence.sure.any()
        else "; give --device-report a host summary that lists `reinforced`"
    )
    warn(
        response_times_s[unanswered],
        "response",
        "unanswered: no feeder edge before the next response"
        + (hint and f"{hint} if the schedule is not CRF"),
    )
    warn(
        response_times_s[doubtful],
        "pairing",
        "doubtful, and left out of the latency: the pulse may be a late answer to an earlier"
        f" response{hint}",
    )
    warn(
        response_times_s[stalled],
        "response",
        "stalled: answered only after a later response, and paired by the host's summary",
    )
    if report is not None and 0 < extra.sum() <= report.n_timed_reinforcers:
        notes.append(f"feeder pulses that the schedule gave by time alone: {extra.sum()}")
    else:
        warn(pulse_times_s[extra], "feeder pulse", "with no response to answer")
    warnings += evidence.warnings

    wrong_width = np.zeros(len(widths_us), np.bool_)
    if expected_width_s is not None:
        errors_us = np.abs(widths_us - expected_width_s * 1e6).round(6)
        wrong_width = errors_us > round(width_tolerance_s * 1e6, 6)
        worst_us = widths_us[wrong_width][errors_us[wrong_width].argsort()[-1:]].sum()
        warn(
            pulse_times_s[wrong_width],
            "feeder width",
            f"more than {show_time(width_tolerance_s)} from {show_time(expected_width_s)}, the"
            f" worst {show_time(worst_us / 1e6)}; check the firmware's timing before the wiring",
        )
        if resolution_us and resolution_us > width_tolerance_s * 1e6:
            notes.append("one sample is longer than the width tolerance; record at a higher rate")
    if not feeder.whole.all():
        notes.append(f"feeder pulses with no recorded end, so no width: {(~feeder.whole).sum()}")

    latency = summarize(latencies_us)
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
    return Analysis(
        n_responses=len(responses),
        n_latencies=latency.count if latency else 0,
        n_feeder_pulses=len(feeder.starts),
        n_unreinforced=int((~evidence.owed).sum()),
        n_unanswered=int(unanswered.sum()),
        n_doubtful=int(doubtful.sum()),
        n_stalled=int(stalled.sum()),
        n_extra_pulses=int(extra.sum()),
        n_bounces=n_bounces,
        width_mismatches=int(wrong_width.sum()),
        latency_us=latency,
        doubtful_us=summarize(doubtful_us),
        width_us=summarize(widths_us),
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
        pulse_times_s=pulse_times_s,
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


def _scaled(ticks: Ints, tick: Fraction) -> Floats:
    # Dividing last gives 0.3 for three ticks of 0.1, where multiplying gives 0.30000000000000004.
    return ticks * float(tick.numerator) / float(tick.denominator)


def _lines(
    capture: Capture, response: str, feeder: str, active_low: Iterable[str], warnings: list[str]
) -> list[Pulses]:
    names = {"response": response, "feeder": feeder}
    full = {line: resolve(name, capture, capture.not_logic) for line, name in names.items()}
    if capture[response] is capture[feeder]:
        raise VcdError(f"{response!r} and {feeder!r} are one signal; name two different ones")
    inverted = {
        full.get(name) or resolve(name, full.values())
        for name in ([active_low] if isinstance(active_low, str) else active_low)
    }
    lines = []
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
        lines.append(Pulses.of(signal, active, capture.end_tick))
    return lines


def _over_budget(latency: Stats | None, budgets_us: Mapping[str, float]) -> list[str]:
    if latency is None:
        return ["there is no latency to hold against the budget"] if budgets_us else []
    return [
        f"the {name} latency, {value:.10g} us, is over its budget of {limit:.10g} us"
        for name, limit in budgets_us.items()
        if (value := getattr(latency, name)) > limit
    ]
