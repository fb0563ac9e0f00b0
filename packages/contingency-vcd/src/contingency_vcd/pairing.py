"""Which feeder pulse answers which response.

The next pulse is not always a response's own. If the host stalls for longer than the gap between
responses, the pulse that it owes to one follows a later one, and looks like a quick answer to it.
"""

from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from numpy.typing import NDArray

from .capture import Flags, Floats, Ints

Counts: TypeAlias = NDArray[np.int32]  # half the memory, and a capture holds under 2^31 changes

NONE = -1
_MOST_LINGERING = 3


@dataclass(frozen=True)
class Pairing:
    """One entry for each response."""

    pulse: Counts  # the index of its pulse, or NONE
    doubtful: Flags  # that pulse may belong to an earlier response


def _following(responses: Ints, pulses: Ints) -> tuple[Counts, Counts]:
    """The first pulse from each response on, and how many come before the next response."""
    following = pulses.searchsorted(responses).astype(np.int32)
    return following, np.diff(following, append=np.int32(len(pulses)))


def _waiting(n_after: Counts) -> tuple[Flags, Counts]:
    """Which responses never get a pulse, and how many of the others wait ahead of each."""
    # The queue of responses still waiting just before each one comes, and at the very end.
    queue = np.append(np.int32(0), 1 - n_after).cumsum(dtype=np.int32)
    queue -= np.minimum.accumulate(queue)
    # Where the queue never gets back down, a pulse never came. Taking those responses out keeps
    # one lost command from putting every later pair out of step.
    never = np.minimum.accumulate(queue[::-1])[::-1]
    return never[1:] > never[:-1], (queue - never)[:-1]


def next_pulse(responses: Ints, pulses: Ints) -> Counts:
    """For each response, the first pulse from it on and before the next response, or NONE.

    This is what the device times, since it counts from the latest response.
    """
    following, n_after = _following(responses, pulses)
    following[n_after == 0] = NONE
    return following


def pair(responses: Ints, pulses: Ints, owed: Flags, sure: Flags, lags: Floats | None) -> Pairing:
    """Pair the responses that are, or may be, `owed` a pulse; `sure` is where the host said so.

    `lags` is how many ticks late the host received each response, where that is known.
    """
    pulse, doubtful = np.full(len(responses), NONE, np.int32), np.zeros(len(responses), np.bool_)
    if not owed.any():
        return Pairing(pulse, doubtful)
    following, n_after = _following(responses[owed], pulses)
    dropped, ahead = _waiting(n_after)
    after_drop = np.append(False, dropped[:-1])

    # A backlog is a run of responses from an empty queue to an empty queue. It is served in order,
    # if the host vouches for each response in it and no dropped one could claim a pulse.
    backlog = (ahead == 0).cumsum(dtype=np.int32) - 1
    in_order = np.ones(backlog[-1] + 1, np.bool_)
    in_order[backlog[~sure[owed] | after_drop]] = False
    if backlog[-1] > 0:
        # A host catches up at once. A backlog that lingers looks just the same as one lost
        # command and, later, one stray pulse.
        behind = backlog[(ahead > 0) & (n_after == 1)]
        later = behind[_MOST_LINGERING:]
        in_order[later[later == behind[: len(later)]]] = False
    in_order = in_order[backlog]
    has_pulse = np.where(in_order, ~dropped, n_after > 0)
    pulse[owed] = np.where(has_pulse, following + ahead * in_order, NONE)
    doubtful[owed] = has_pulse & ~in_order & (after_drop | (ahead > 0))

    if lags is not None:
        # If the host got the first of several responses only after the last was made, the one
        # pulse that follows is the first one's, and the other commands fell within it.
        due = np.flatnonzero(owed)
        first_dropped = np.maximum.accumulate(np.where(after_drop, 0, due))
        merged = after_drop & has_pulse & (np.bincount(backlog)[backlog] == 1)
        first, last = first_dropped[merged], due[merged]
        stalled = lags[first] > responses[last] - responses[first]
        first, last = first[stalled], last[stalled]
        pulse[first], pulse[last], doubtful[last] = pulse[last], NONE, False
    return Pairing(pulse, doubtful)
