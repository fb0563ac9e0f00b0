"""Which feeder pulse answers which response.

The next pulse is not always a response's own. If the host stalls for longer than the gap between
responses, the pulse that it owes to one follows a later one, and looks like a quick answer to it.
"""

from dataclasses import dataclass

import numpy as np

from .capture import Flags, Floats, Ints

NONE = -1
_MOST_LINGERING = 3


@dataclass(frozen=True)
class Pairing:
    """One entry for each response."""

    pulse: Ints  # the index of its pulse, or NONE
    doubtful: Flags  # that pulse may belong to an earlier response


def next_pulse(responses: Ints, pulses: Ints) -> Ints:
    """For each response, the first pulse from it on and before the next response, or NONE.

    This is what the device times, since it counts from the latest response.
    """
    following = pulses.searchsorted(responses)
    return np.where(np.diff(following, append=len(pulses)) > 0, following, NONE)


def pair(responses: Ints, pulses: Ints, owed: Flags, sure: Flags, lags: Floats | None) -> Pairing:
    """Pair the responses that are, or may be, `owed` a pulse; `sure` is where the host said so.

    `lags` is how many ticks late the host received each response, where that is known.
    """
    pulse, doubtful = np.full(len(responses), NONE), np.zeros(len(responses), np.bool_)
    if not len(due := np.flatnonzero(owed)):
        return Pairing(pulse, doubtful)
    following = pulses.searchsorted(responses[due])
    n_after = np.diff(following, append=len(pulses))  # pulses before the next response that is due
    # The queue of responses still waiting just before each one comes, and at the very end.
    balance = np.append(0, np.cumsum(1 - n_after))
    queue = balance - np.minimum.accumulate(balance)
    # Where the queue never gets back down, a pulse never came. Taking those responses out keeps
    # one lost command from putting every later pair out of step.
    never = np.minimum.accumulate(queue[::-1])[::-1]
    dropped = np.diff(never) > 0
    after_drop = np.append(False, dropped[:-1])
    ahead = (queue - never)[:-1]

    # A backlog is a run of responses from an empty queue to an empty queue. It is served in order,
    # if the host vouches for each response in it and no dropped one could claim a pulse.
    backlog = np.cumsum(ahead == 0) - 1
    in_order = np.bincount(backlog, ~sure[due] | after_drop) == 0
    if backlog[-1] > 0:
        # A host catches up at once. A backlog that lingers looks just the same as one lost
        # command and, later, one stray pulse.
        in_order &= np.bincount(backlog, (ahead > 0) & (n_after == 1)) <= _MOST_LINGERING
    in_order = in_order[backlog]
    has_pulse = np.where(in_order, ~dropped, n_after > 0)
    pulse[due] = np.where(has_pulse, following + ahead * in_order, NONE)
    doubtful[due] = has_pulse & ~in_order & (after_drop | (ahead > 0))

    if lags is not None:
        # If the host got the first of several responses only after the last was made, the one
        # pulse that follows is the first one's, and the other commands fell within it.
        first_dropped = np.maximum.accumulate(np.where(after_drop, 0, due))
        merged = after_drop & has_pulse & (np.bincount(backlog)[backlog] == 1)
        first, last = first_dropped[merged], due[merged]
        stalled = lags[first] > responses[last] - responses[first]
        first, last = first[stalled], last[stalled]
        pulse[first], pulse[last], doubtful[last] = pulse[last], NONE, False
    return Pairing(pulse, doubtful)
