"""What is worth a warning or a note in the pairing, the widths and the latencies."""

from collections.abc import Mapping

import numpy as np

from ..capture import Flags, Floats, Ints
from ..units import show_time
from .events import Events
from .findings import Findings
from .intervals import QUANTILES, fewest_to_bound
from .lines import scaled
from .outliers import is_beyond_the_tail, short_gap
from .pairing import NONE, Pairing
from .report import Report
from .stats import MIN_FOR_P99, Stats, median, scatter
from .summary import Outcomes


def judge_pairing(
    report: Report | None,
    events: Events,
    outcomes: Outcomes,
    pairing: Pairing,
    stalled: Flags,
    unanswered: Flags,
    findings: Findings,
) -> None:
    """Report what is missing, late or unaccounted for."""
    responses = events.responses
    findings.warn_of(responses[unanswered], "response", "unanswered: owed a pulse, and given none")
    findings.warn_of(
        responses[stalled],
        "response",
        "stalled: answered only after a later response, and timed in full",
    )
    findings.warn_of(
        responses[pairing.lower_bound & ~pairing.only_slow],
        "response",
        "timed only as a lower bound: the host stalled, and the pulse may answer an earlier one",
    )
    findings.note_of(
        responses[pairing.only_slow],
        "response",
        "timed only as a lower bound: so far from the usual latency, the pulse may answer an"
        " earlier one. A summary that lists `reinforced` would tell",
    )
    findings.warn_of(
        responses[pairing.marker_missed & ~outcomes.known],
        "response",
        "with a slow pulse one short of the ratio; if the next marker was missed, that latency is"
        " too long",
    )
    if report is None:  # otherwise its counts or its latencies show a response that is missing
        _judge_gap_long_latencies(events, pairing, findings)
    _judge_pulse_count(report, events, outcomes, pairing, bool(unanswered.any()), findings)
    if not outcomes.known.any():
        _judge_unrelated_pulses(events, findings)


def _judge_pulse_count(
    report: Report | None,
    events: Events,
    outcomes: Outcomes,
    pairing: Pairing,
    any_unanswered: bool,
    findings: Findings,
) -> None:
    """Report pulses that nothing earned, and a total that falls short of the summary's."""
    responses, pulses, paired = events.responses, events.feeder.starts, pairing.pulse != NONE
    extra = np.ones(len(pulses), np.bool_)
    extra[pairing.pulse[paired]] = False
    unearned = paired & outcomes.known & ~outcomes.owed
    n_timed = report.n_timed_reinforcers if report else 0
    if 0 < extra.sum() + unearned.sum() <= n_timed:
        findings.note(
            f"the schedule gave {extra.sum() + unearned.sum()} pulses by time alone;"
            f" {unearned.sum()} of them count as latencies, though they answer no response"
        )
    else:
        findings.warn_of(pulses[extra], "feeder pulse", "with no response to answer")
        findings.warn_of(
            responses[unearned], "response", "followed by a pulse that the summary does not list"
        )
    if report and report.n_reinforcers and not any_unanswered:
        # A command that comes while the feeder is on makes no pulse of its own.
        is_merged = np.where(outcomes.known, outcomes.owed & events.in_feeding, events.prolongs)
        if len(pulses) + (is_merged & ~paired).sum() < report.n_reinforcers:
            findings.warn(
                f"the summary counts {report.n_reinforcers} reinforcers, and the recording holds"
                f" {len(pulses)} feeder pulses"
            )


def _judge_gap_long_latencies(events: Events, pairing: Pairing, findings: Findings) -> None:
    """Name the unusual latencies that are as long as a gap between responses."""
    latencies_us = events.next_edge_us
    is_long = events.unusual & ~pairing.on_count & ~pairing.marker_missed
    if not is_long.any():
        return
    gap_us = max(short_gap(events.responses) * float(events.tick_us), median(latencies_us))
    is_long &= latencies_us > gap_us
    if not is_long.any():
        return
    longest_us = float(latencies_us[is_long].max(0))
    stands_apart = is_beyond_the_tail(longest_us, latencies_us[latencies_us <= gap_us])
    say = findings.warn_of if stands_apart else findings.note_of
    say(
        events.responses[is_long],
        "response",
        f"with a latency as long as a gap between responses (up to {show_time(longest_us / 1e6)}),"
        " which counts in the statistics. Either the host stalled, or the latency is too long: a"
        " marker was missed, another lever shares the feeder, or the pulse came by time alone."
        " The host's summary (--device-report) would tell",
    )


def _judge_unrelated_pulses(events: Events, findings: Findings) -> None:
    """Say so if pulses often come well into the gap between one response and the next."""
    timed = np.flatnonzero(events.has_pulse[1:] & ~events.has_pulse[:-1]) + 1
    gaps_us = scaled(events.responses[timed] - events.responses[timed - 1], events.tick_us)
    latencies_us = events.next_edge_us[timed]
    if len(timed) < 5 or (latencies_us > gaps_us / 3).mean() <= 0.4:
        return
    # A steady latency may be a real delay. One that is scattered as widely as the gaps is not.
    is_scattered = scatter(latencies_us) > median(gaps_us) / 10
    say = findings.warn if is_scattered else findings.note
    say(
        "the pulses are spread across the gaps between responses, so they may not answer the"
        " latest ones. If another lever shares the feeder, give --response-signal for each; if"
        " reinforcers are delayed, give a summary that lists `reinforced`"
    )


def judge_widths(
    pulses: Ints,
    widths_us: Floats,
    expected_s: float | None,
    tolerance_s: float,
    resolution_us: float | None,
    findings: Findings,
) -> int:
    """Give the number of wrong widths."""
    if n_open := np.isnan(widths_us).sum():
        findings.note(f"feeder pulses with no recorded end, so no width: {n_open}")
    if expected_s is None:
        return 0
    if resolution_us and resolution_us > tolerance_s * 1e6:
        findings.note("one sample is longer than the width tolerance; record at a higher rate")
    errors_us = np.abs(widths_us - expected_s * 1e6).round(6)
    is_wrong = errors_us > round(tolerance_s * 1e6, 6)
    if is_wrong.any():
        worst_s = widths_us[np.nanargmax(errors_us)] / 1e6
        findings.warn_of(
            pulses[is_wrong],
            "feeder width",
            f"more than {show_time(tolerance_s)} from {show_time(expected_s)}, the worst"
            f" {show_time(worst_s)}; check the firmware's timing before the wiring",
        )
    return int(is_wrong.sum())


def judge_latency(
    latency: Stats | None, budgets_us: Mapping[str, float], findings: Findings
) -> None:
    """Hold the latency against its budgets, and say where there are too few values."""
    if latency is None:
        if budgets_us:
            findings.warn("there is no latency to hold against the budget")
        return
    for name, limit in budgets_us.items():
        if (value := getattr(latency, name)) > limit:
            findings.warn(
                f"the {name} latency, {value:.10g} us, is over its budget of {limit:.10g} us"
            )
    if latency.count < MIN_FOR_P99:
        findings.note(
            f"too few latencies for a p99: with {latency.count} it is just the maximum;"
            f" record at least {MIN_FOR_P99}"
        )
    needed = {name: fewest_to_bound(share) for name, share in QUANTILES.items()}
    if open_ended := [f"{n} for the {name}" for name, n in needed.items() if latency.count < n]:
        findings.note(f"an interval's upper end needs more latencies: {', '.join(open_ended)}")
