"""Lay the host's summary and the device's report over the responses in a recording."""

from dataclasses import dataclass, field

import numpy as np

from .align import find_shift, overlap
from .capture import Flags, Floats
from .report import Report

_NEIGHBOURS = 50  # responses on each side; few enough that the clocks drift apart very little


@dataclass
class Evidence:
    """What the report says of each recorded response."""

    owed: Flags  # reinforced, or not known to be otherwise
    sure: Flags
    lags_us: Floats | None = None
    device_diffs_us: Floats = field(default_factory=lambda: np.empty(0))
    warnings: list[str] = field(default_factory=list)


def lay_over(report: Report | None, next_edge_us: Floats, resolution_us: float) -> Evidence:
    """`next_edge_us` holds the time from each response to the next feeder edge, or NaN."""
    n = len(next_edge_us)
    evidence = Evidence(np.ones(n, np.bool_), np.zeros(n, np.bool_))
    if report is None or not n:
        return evidence
    shift = _compare_device(report, next_edge_us, resolution_us, evidence)
    if report.n_lost_lines:
        evidence.warnings.append(
            f"response lines that never reached the host: {report.n_lost_lines}"
        )
    if (reinforced := report.reinforced) is not None:
        first = _first_seq(report, reinforced, next_edge_us, shift)
        counts = f"the summary lists {len(reinforced)} responses and the recording holds {n}"
        if first is None:
            evidence.warnings.append(
                f"{counts}; they could not be aligned, so it was not used."
                " Look for a missed or an extra marker, or another session's summary"
            )
            return evidence
        if first or len(reinforced) != n:
            evidence.warnings.append(f"{counts}; the first recorded is the summary's seq {first}")
        ours, theirs = overlap(n, len(reinforced), first)
        evidence.owed[ours], evidence.sure[ours] = reinforced[theirs], True
    elif report.n_crf_responses == n and not shift:
        ours = theirs = slice(n)
        evidence.sure[:] = True
    else:
        return evidence
    if (delays := report.receipt_delays_us) is not None:
        # The quickest receipt nearby stands for the offset between the two clocks.
        wide = np.pad(delays, _NEIGHBOURS, "edge")
        nearby = np.lib.stride_tricks.sliding_window_view(wide, 2 * _NEIGHBOURS + 1)
        evidence.lags_us = np.zeros(n)
        evidence.lags_us[ours] = (delays - nearby.min(axis=1))[theirs]
    return evidence


def _compare_device(
    report: Report, next_edge_us: Floats, resolution_us: float, evidence: Evidence
) -> int | None:
    if (device_us := report.latencies_us) is None:
        if report.was_unanswered:
            evidence.warnings.append("the device did not report, so no difference is given")
        return None
    timed = np.flatnonzero(~np.isnan(next_edge_us))
    shift = find_shift(next_edge_us[timed], device_us, resolution_us)
    counts = (
        f"the device report has {len(device_us)} entries{' (its log is full)' * report.log_is_full}"
        f" and the recording {len(next_edge_us)} response markers"
    )
    if len(timed) != len(next_edge_us):
        counts += f", {len(timed)} followed by a feeder edge"
    if shift is None:
        if len(timed) or len(device_us):
            evidence.warnings.append(
                f"{counts}; they could not be aligned, so no difference is given."
                " Check that both come from one session"
            )
        return None
    ours, theirs = overlap(len(timed), len(device_us), shift)
    evidence.device_diffs_us = np.full(len(next_edge_us), np.nan)
    differences = next_edge_us[timed[ours]] - device_us[theirs]
    evidence.device_diffs_us[timed[ours]] = differences.round(9)
    expected = len(next_edge_us) if report.reinforced is None else len(timed)
    if shift or len(device_us) != expected:
        evidence.warnings.append(
            f"{counts}; aligned by their latencies, entries {theirs.start + 1} to {theirs.stop}"
            " were compared"
        )
    return shift


def _first_seq(
    report: Report, reinforced: Flags, next_edge_us: Floats, shift: int | None
) -> int | None:
    """The summary's number for the first recorded response, or None if it cannot be known."""
    seqs, timed = np.flatnonzero(reinforced), np.flatnonzero(~np.isnan(next_edge_us))
    if len(reinforced) == len(next_edge_us) and not shift:
        # Equal counts can be chance, so most pulses must follow the responses said to earn them,
        if report.n_timed_reinforcers or 2 * reinforced[timed].sum() >= len(timed):
            return 0
        # or else the host was mostly late: then no pulse is early, and the device agrees.
        is_never_early = len(timed) <= len(seqs) and (timed >= seqs[: len(timed)]).all()
        if is_never_early and (shift == 0 or report.latencies_us is None):
            return 0
    if shift is None or report.latencies_us is None:
        return None
    # Matching the patterns of reinforcement could explain a stall away as a shift, so the
    # device's entries are the anchor: entry k belongs to the k-th reinforced response.
    if shift > 0 and len(seqs) != len(report.latencies_us) and not report.log_is_full:
        return None
    ours, theirs = overlap(len(timed), min(len(seqs), len(report.latencies_us)), shift)
    if not len(offsets := seqs[theirs] - timed[ours]):
        return None
    # A stalled pulse follows a later marker than its own, so the largest offset is the true one.
    # It must hold at both ends: a missed or an extra marker moves every offset after it.
    agrees = offsets == offsets.max(0)
    return int(offsets[0]) if agrees[0] and agrees[-1] and agrees.mean() > 0.5 else None
