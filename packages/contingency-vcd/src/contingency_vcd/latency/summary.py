"""Lay the host's summary over the responses in a recording.

The summary holds no times, so its entries are taken in order where the counts agree. Otherwise they
are aligned by where the pulses fall, and the outcomes next to a gap are not used.
"""

from dataclasses import dataclass

import numpy as np

from ..capture import Flags, Floats, Ints
from .align import align
from .events import Events
from .findings import Findings
from .lines import scaled
from .report import Report

_NEIGHBOURS = 50  # responses on each side; few enough that the clocks drift apart very little
_PROMPT_SHARE = 0.1  # of the time since the response before
_MOST_COINCIDENCES = 2  # late pulses that happen to look like prompt answers to a later response
# Rows: a marker with no pulse or an unusual one, which may be anyone's; a marker with a usual one.
# Columns: an entry that was not reinforced; one that was.
_SCORES = np.array([[0.01, 0.01], [-3.0, 2.0]])


@dataclass
class Outcomes:
    """What the summary or the user says of each recorded response."""

    known: Flags  # whether anything is said
    owed: Flags  # known to be reinforced
    lags_us: Floats | None = None  # how late the host received it


def lay_over(report: Report | None, events: Events, crf: bool, findings: Findings) -> Outcomes:
    """Find which responses were owed a pulse. With `crf`, the user says that each was."""
    n = len(events.responses)
    outcomes = Outcomes(np.zeros(n, np.bool_), np.zeros(n, np.bool_))
    if report is not None and n:
        if report.n_lost_lines:
            findings.warn(f"response lines that never reached the host: {report.n_lost_lines}")
        if report.reinforced is None:
            in_step = report.n_responses == n
            if (report.n_responses or 0) > n:
                findings.warn(
                    f"the summary counts {report.n_responses} responses and the recording holds"
                    f" {n}. Look for a missed marker, or a recording of only part of the session"
                )
        else:
            in_step = _place(
                report.reinforced, report.n_timed_reinforcers, events, outcomes, findings
            )
        if in_step and (delays := report.receipt_delays_us) is not None:
            # The quickest receipt nearby stands for the offset between the two clocks.
            wide = np.pad(delays, _NEIGHBOURS, "edge")
            nearby = np.lib.stride_tricks.sliding_window_view(wide, 2 * _NEIGHBOURS + 1)
            outcomes.lags_us = delays - nearby.min(axis=1)
    if crf:
        outcomes.known[:] = outcomes.owed[:] = True
    return outcomes


def _place(
    reinforced: Flags, n_timed: int, events: Events, outcomes: Outcomes, findings: Findings
) -> bool:
    """Fill in `outcomes`, and say whether the entries and the markers match one for one."""
    n_markers, usual = len(events.responses), events.has_pulse & ~events.unusual
    if n_markers == len(reinforced) and (n_timed or not _has_slipped(usual & ~reinforced, events)):
        outcomes.known[:], outcomes.owed[:] = True, reinforced
        return True

    table = _SCORES[:, reinforced.astype(np.intp)]
    ours, theirs, _ = align(n_markers, len(reinforced), lambda i, part: table[int(usual[i]), part])
    confirmed = usual[ours] & reinforced[theirs]
    slips = np.diff(theirs - ours) != 0
    counts = f"the summary lists {len(reinforced)} responses and the recording holds {n_markers}"
    if (
        2 * len(ours) < max(min(n_markers, len(reinforced)), 1)
        or confirmed.sum() < 0.8 * usual[ours].sum()
        or slips.sum() > 2 + confirmed.sum() / 5
    ):
        findings.warn(
            f"{counts}; they could not be aligned, so its outcomes were not used."
            " Check that both come from one session"
        )
        return False

    starts_together = ours[0] == theirs[0] == 0
    ends_together = (ours[-1] + 1, theirs[-1] + 1) == (n_markers, len(reinforced))
    sure = _between_confirmations(confirmed, slips, starts_together, ends_together)
    outcomes.known[ours[sure]] = True
    outcomes.owed[ours[sure]] = reinforced[theirs[sure]]
    n_missing, n_unlisted = len(reinforced) - len(theirs), ours[-1] - ours[0] + 1 - len(ours)
    if n_missing or n_unlisted:
        findings.warn(
            f"{counts}; aligned by the pulses, they share {len(ours)}. Look for a missed or an"
            " extra marker, or a recording that holds only part of the session"
        )
    elif len(ours) < n_markers:
        findings.note(f"{counts}; the others came before or after the session")
    return len(ours) == n_markers == len(reinforced)


def _has_slipped(misplaced: Flags, events: Events) -> bool:
    """Whether too many pulses promptly follow responses that are said to have earned nothing."""
    markers: Ints = np.flatnonzero(misplaced[1:]) + 1
    gaps_us = scaled(events.responses[markers] - events.responses[markers - 1], events.tick_us)
    return bool((events.next_edge_us[markers] < _PROMPT_SHARE * gaps_us).sum() > _MOST_COINCIDENCES)


def _between_confirmations(
    confirmed: Flags, slips: Flags, starts_together: bool, ends_together: bool
) -> Flags:
    """Flag the pairs that a pulse confirms, and the stretches between them that hold no slip.

    A missed marker could lie anywhere in its stretch, and a wrong guess would invent a stall.
    """
    stretch = confirmed.cumsum() - confirmed
    is_whole = np.ones(confirmed.sum() + 1, np.bool_)
    is_whole[stretch[1:][slips]] = False
    is_whole[0] &= starts_together
    is_whole[-1] &= ends_together
    sure: Flags = is_whole[stretch] | confirmed
    return sure
