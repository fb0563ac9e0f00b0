"""Compare the device's own latencies with the analyzer's.

The device's report has no times or numbers. Its entries are placed by their order where the counts
agree, and otherwise by the pattern of the latencies.
"""

import math

import numpy as np

from ..capture import Flags, Floats, Ints
from .align import align
from .events import Events
from .findings import Findings
from .report import Report
from .stats import median

_MISFIT_CHANCE = 0.05  # that the two disagree about one event, as when its marker was missed
_LEAST_ODDS = 100  # for an alignment, against its being chance


def device_differences(
    report: Report, events: Events, owed: Flags, resolution_us: float, findings: Findings
) -> Floats:
    """Analyzer minus device for each response, or an empty array if nothing can be compared."""
    device_us, analyzer_us = report.latencies_us, events.next_edge_us
    if device_us is None:
        if report.was_unanswered:
            findings.warn("the device did not report, so no difference is given")
        return np.empty(0)
    pairs = _placed(device_us, report.log_is_full, events, owed, resolution_us, findings)
    if pairs is None:
        return np.empty(0)
    markers, entries = pairs
    diffs_us = np.full(len(analyzer_us), np.nan)
    diffs_us[markers] = (analyzer_us[markers] - device_us[entries]).round(9)
    excess_us = diffs_us - median(diffs_us)
    is_far = (excess_us > analyzer_us / 2) & (excess_us > 1000 + 2 * resolution_us)
    findings.warn_of(
        events.responses[is_far & events.unusual],
        "pulse",
        "timed much shorter by the device; the recording may have missed a response marker there",
    )
    return diffs_us


def _placed(
    device_us: Floats,
    log_is_full: bool,
    events: Events,
    owed: Flags,
    resolution_us: float,
    findings: Findings,
) -> tuple[Ints, Ints] | None:
    """The markers and the device's entries that are one event."""
    analyzer_us, has_pulse, n_entries = events.next_edge_us, events.has_pulse, len(device_us)
    # The device logs each command, and one that comes while the feeder is on makes no edge.
    merged = ~has_pulse & (events.prolongs | (owed & events.in_feeding))
    last_merged = merged & ~np.append(merged[1:], False)
    logged = [np.ones_like(owed), has_pulse, has_pulse | last_merged, has_pulse | merged]
    lists = [np.flatnonzero(flags) for flags in logged]
    for markers in (*lists, np.flatnonzero(owed)):
        markers = markers[:n_entries] if log_is_full else markers
        if len(markers) == n_entries and _in_step(analyzer_us[markers], device_us, resolution_us):
            if log_is_full and has_pulse[markers[-1] + 1 :].any():
                findings.note("the device's log is full, so later pulses have no difference")
            # Those that are known to be owed are reported as unanswered.
            no_edge = markers[~(has_pulse | events.in_feeding | owed)[markers]]
            finding = "with a command in the device's report, but no pulse"
            findings.warn_of(events.responses[no_edge], "response", finding)
            return markers, np.arange(n_entries)

    counts = (
        f"the device report has {n_entries} entries{' (its log is full)' if log_is_full else ''}"
        f" and the recording {len(has_pulse)} response markers, {has_pulse.sum()} followed by a"
        " feeder edge"
    )
    advice = "Check that both come from one session"
    if n_entries and has_pulse.any():
        distinct = {len(each): each[: 2 * n_entries] if log_is_full else each for each in lists}
        if pairs := _by_pattern(list(distinct.values()), analyzer_us, device_us, resolution_us):
            markers, entries = pairs
            n_compared = has_pulse[markers].sum()
            # A pulse that the device did not time may be a test of the feeder.
            say = findings.warn if n_compared + merged.sum() < n_entries else findings.note
            say(
                f"{counts}; aligned by their latencies, {n_compared} of entries"
                f" {entries[0] + 1} to {entries[-1] + 1} were compared"
            )
            return pairs
        if len(has_pulse) == n_entries:
            findings.warn(f"the device's latencies do not follow the analyzer's. {advice}")
            return np.arange(n_entries), np.arange(n_entries)
    if n_entries or has_pulse.any():
        findings.warn(f"{counts}; they could not be aligned, so no difference is given. {advice}")
    return None


def _in_step(analyzer_us: Floats, device_us: Floats, resolution_us: float) -> bool:
    """Whether the two agree entry by entry, but for a steady offset such as a relay's delay."""
    known = ~np.isnan(analyzer_us)
    if not known.any():
        return False
    analyzer_us, differences = analyzer_us[known], (analyzer_us - device_us)[known]
    # Generous beside a real board's 2 to 9 us, and still far below a host's jitter.
    tolerance = 20 + 2 * resolution_us + 0.02 * analyzer_us
    tolerance += median(np.abs(analyzer_us - median(analyzer_us))) / 4
    misfits = np.abs(differences - median(differences)) > tolerance
    # A stray misfit is worth showing. Several in a row mean that the lists have slipped.
    most_misfits = max(1, len(misfits) // 10) if len(misfits) > 3 else 0
    return bool(misfits.sum() <= most_misfits and not (misfits[1:] & misfits[:-1]).any())


def _by_pattern(
    lists: list[Ints], analyzer_us: Floats, device_us: Floats, resolution_us: float
) -> tuple[Ints, Ints] | None:
    """The markers and entries that are one event, if they fit too well for chance.

    Each of `lists` holds the markers that the device may have logged.
    """
    timed = np.flatnonzero(~np.isnan(analyzer_us))
    jitter_us = median(np.abs(analyzer_us - median(analyzer_us)))
    if np.ptp(device_us) <= 2 * resolution_us and jitter_us <= 20 + 2 * resolution_us:
        # Neither has a pattern, but then every alignment gives the same differences.
        n = min(len(timed), len(device_us))
        return timed[:n], np.arange(n)
    # A steady offset shows at an end of the lists where they are still in step.
    few = min(len(timed), len(device_us), 15)
    ends = slice(few), slice(-few, None)
    offsets_us = [median(analyzer_us[timed[end]] - device_us[end]) for end in ends]
    best, best_total = None, math.log(_LEAST_ODDS * (len(analyzer_us) + len(device_us)))
    for offset_us in (0, *offsets_us):
        for markers in lists:
            ours, theirs, total = _aligned(
                analyzer_us[markers] - offset_us, device_us, resolution_us
            )
            n_timed = (~np.isnan(analyzer_us[markers[ours]])).sum()
            if total > best_total and 2 * n_timed >= min(len(timed), len(device_us)):
                best, best_total = (markers[ours], theirs), total
        if best:
            break
    return best


def _aligned(
    analyzer_us: Floats, device_us: Floats, resolution_us: float
) -> tuple[Ints, Ints, float]:
    """Score a pair by the log odds of being one event, against two at random. NaN scores 0."""
    sample_us = device_us[:: 1 + len(device_us) // 2000]

    def closeness(value_us: float, others_us: Floats) -> Floats:
        scale_us = 8 + resolution_us + 0.002 * abs(value_us)
        return np.exp(-np.minimum(np.abs(value_us - others_us) / scale_us, 50))

    def scores(index: int, part: slice) -> Floats:
        if math.isnan(value_us := analyzer_us[index]):
            return np.zeros(part.stop - part.start)
        by_chance = closeness(value_us, sample_us).mean() + 0.1 / len(sample_us)
        odds = closeness(value_us, device_us[part]) / by_chance
        # The weights add up to less than 1, which leaves the gaps their share of the chances.
        log_odds: Floats = np.log(_MISFIT_CHANCE + (1 - 3 * _MISFIT_CHANCE) * odds)
        return log_odds

    return align(len(analyzer_us), len(device_us), scores)
