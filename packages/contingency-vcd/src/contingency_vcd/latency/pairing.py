"""Which feeder pulse answers which response.

A pulse answers the latest response unless there is evidence of a stall: a host that fell behind
for longer than the gap between responses. Then the summary may show whose the pulse is, which
lengthens its latency. If nothing shows that, the latency stands as a lower bound.

A stall needs an earlier response with no pulse, and one of these signs. `events.py` says which
latencies are unusual.

- The summary says that the latest response earned nothing, or that the earlier one reached the host
  only after the latest was made.
- The latency is unusual, and the earlier response was owed a pulse or a second pulse follows at
  once.
- Pulses come after a fixed number of responses but this one took more, and either its latency is
  unusual or the next took as many fewer.
- There is no such count and no summary, and the latency is unusual. A busy computer looks the same,
  so this sign alone gives a note and no warning.
"""

from dataclasses import dataclass

import numpy as np

from ..capture import Flags, Ints
from .events import Counts, Events
from .lines import scaled
from .stats import median
from .summary import Outcomes

NONE = -1
_LEAST_RATIOS = 5  # runs of responses between pulses, before a fixed ratio is inferred
_LEAST_REGULAR = 0.85  # the share of those runs that must have one length


@dataclass(frozen=True)
class Pairing:
    """One entry for each response."""

    pulse: Counts  # the index of its pulse, or NONE
    lower_bound: Flags  # that pulse may belong to an earlier response
    only_slow: Flags  # the sole evidence for that is a latency far from the usual one
    marker_missed: Flags  # that pulse seems to answer a later response that was not recorded
    on_count: Flags  # that pulse came after exactly the fixed ratio's number of responses


def pair(events: Events, outcomes: Outcomes) -> Pairing:
    """Give each response its pulse. No pulse that follows a response first goes untimed."""
    has_pulse = events.has_pulse
    pulse = np.where(has_pulse, events.first_pulse, np.int32(NONE))
    pairing = Pairing(pulse, *np.zeros((4, len(pulse)), np.bool_))
    if has_pulse.all():
        pairing.on_count[:] = True
    elif has_pulse.any():
        timed = np.flatnonzero(has_pulse)
        # A response made while the feeder is on gets no pulse of its own, unless that is late.
        waiting = ~has_pulse & ~events.in_feeding
        _mark_by_the_recording(events, outcomes, timed, waiting & ~outcomes.known, pairing)
        if events.prolongs.any():
            # This rig reinforces during feeding, so a command that left no trace may be late.
            traceless = ~has_pulse & events.in_feeding & ~events.prolongs
            traceless &= outcomes.owed | ~outcomes.known
            is_slow = (_since_last_pulse(traceless, timed) > 0) & events.unusual[timed]
            marked = timed[is_slow & ~pairing.lower_bound[timed]]
            pairing.lower_bound[marked] = pairing.only_slow[marked] = True
        _serve_backlogs(events, outcomes, timed, waiting & outcomes.owed, pairing)
    return pairing


def _since_last_pulse(flags: Flags, timed: Ints) -> Counts:
    """For each response with a pulse, the flags since the one before, its own included."""
    counts: Counts = np.diff(flags.cumsum(dtype=np.int32)[timed], prepend=np.int32(0))
    return counts


def _overtaken(events: Events, outcomes: Outcomes, earlier: Ints, latest: Ints | int) -> Flags:
    """Whether the host received each earlier response only after the latest was made."""
    if outcomes.lags_us is None:
        return np.zeros(len(earlier), np.bool_)
    gaps_us = (events.responses[latest] - events.responses[earlier]) * float(events.tick_us)
    overtaken: Flags = outcomes.lags_us[earlier] > gaps_us
    return overtaken


def _mark_by_the_recording(
    events: Events, outcomes: Outcomes, timed: Ints, may_wait: Flags, pairing: Pairing
) -> None:
    """Mark lower bounds where nothing says whether earlier responses were owed a pulse."""
    has_rival = _since_last_pulse(may_wait, timed) > 0
    unusual = events.unusual[timed]
    stalled = may_wait[timed - 1]
    stalled[stalled] = _overtaken(events, outcomes, timed[stalled] - 1, timed[stalled])
    for at in np.flatnonzero(has_rival & unusual & (events.n_pulses[timed] > 1)):
        stalled[at] |= events.follows_at_once(events.first_pulse[timed[at]] + 1)

    may_be_late = unusual
    if (surplus := _beyond_fixed_ratio(events, timed)) is not None:
        is_late, is_strict = _late_by_the_count(surplus, unusual)
        may_be_late = is_late & unusual
        if is_strict:
            stalled |= is_late
            pairing.on_count[timed] = surplus == 0
            is_short = (surplus == -1) & unusual & ~is_late & ~np.append(True, is_late[:-1])
            if is_short.any():
                # Without its own marker, a pulse is timed across a whole gap between responses.
                gap_us = median(scaled(np.diff(events.responses), events.tick_us))
                pairing.marker_missed[timed] = is_short & (events.next_edge_us[timed] > gap_us / 2)
    only_slow = has_rival & may_be_late & ~stalled
    pairing.lower_bound[timed] = has_rival & (stalled | only_slow)
    pairing.only_slow[timed] = only_slow
    # A host that is catching up gives its pulses back to back, each of them late.
    for at in np.flatnonzero(unusual[1:] & ~pairing.lower_bound[timed[1:]]) + 1:
        before, this = timed[at - 1], timed[at]
        if pairing.lower_bound[before] and events.follows_at_once(events.first_pulse[this]):
            pairing.lower_bound[this], pairing.only_slow[this] = True, pairing.only_slow[before]


def _late_by_the_count(surplus: Counts, unusual: Flags) -> tuple[Flags, bool]:
    """Flag the pulses that a fixed ratio shows to be late, and say whether its count is strict.

    The count says whether a pulse is on time, however slow it is. A late one ends a long run of
    responses, and if the host went on counting, a short run follows.
    """
    is_made_up = np.append(surplus[:-1] + surplus[1:] == 0, False)
    is_late = (surplus > 0) & (unusual | is_made_up)
    # A rich VI, or a ratio with pauses in extinction, ends long runs with prompt pulses too.
    is_strict = ((surplus > 0) & ~is_late).sum() < max(is_late.sum(), 2)
    for at in np.flatnonzero(unusual[1:] & ~is_late[1:]) + 1:
        is_late[at] = is_late[at - 1] and surplus[at - 1] + surplus[at] != 0
    return is_late, bool(is_strict)


def _beyond_fixed_ratio(events: Events, timed: Ints) -> Counts | None:
    """How many more responses than usual led to each pulse; None if there is no usual number."""
    if len(timed) <= _LEAST_RATIOS:
        return None
    # Some hosts count the responses made during feeding, and some do not.
    for counted in (~events.in_feeding, np.ones_like(events.in_feeding)):
        runs = _since_last_pulse(counted, timed)
        ratio = np.bincount(runs[1:]).argmax(0)
        if (runs[1:] == ratio).mean() >= _LEAST_REGULAR:
            surplus: Counts = runs - np.int32(ratio)
            if not events.unusual[timed[0]]:
                surplus[0] = 0  # responses before the session do not count towards its ratio
            return surplus
    return None


def _serve_backlogs(
    events: Events, outcomes: Outcomes, timed: Ints, waiting: Flags, pairing: Pairing
) -> None:
    """Look at each pulse that comes while an earlier response is known to be owed one."""
    # A command that comes while the feeder is on normally just prolongs that pulse.
    prolonging = outcomes.owed & events.in_feeding & ~events.has_pulse
    queueing = waiting | (prolonging & ~events.prolongs)  # once the host is behind
    served_to = 0
    for at in np.flatnonzero(_since_last_pulse(waiting | prolonging, timed) > 0).tolist():
        if at < served_to:
            continue
        start, latest = timed[at - 1] + 1 if at else 0, int(timed[at])
        is_unearned = outcomes.known[latest] and not outcomes.owed[latest]
        earlier = start + np.flatnonzero(waiting[start:latest])
        if not len(earlier) and is_unearned:
            earlier = start + np.flatnonzero(prolonging[start:latest])[-1:]
        if not len(earlier):
            continue
        overtaken = _overtaken(events, outcomes, earlier, latest)
        is_burst = events.n_pulses[latest] > 1 and events.follows_at_once(
            events.first_pulse[latest] + 1
        )
        if not (overtaken.any() or is_unearned or is_burst or events.unusual[latest]):
            continue  # a prompt answer to the latest response; the earlier pulses are missing
        served_to = _serve(events, outcomes, timed, at, queueing, earlier.tolist(), pairing)
        first = earlier[overtaken.argmax(0)]
        if overtaken.any() and (pairing.pulse[start : first + 1] == NONE).all():
            # Commands that arrive together make one pulse, which the first of them started.
            holder = first + (pairing.pulse[first : latest + 1] != NONE).argmax(0)
            pairing.pulse[first], pairing.pulse[holder] = pairing.pulse[holder], NONE
            pairing.lower_bound[first], pairing.lower_bound[holder] = first != earlier[0], False


def _serve(
    events: Events,
    outcomes: Outcomes,
    timed: Ints,
    at: int,
    waiting: Flags,
    queue: list[int],
    pairing: Pairing,
) -> int:
    """Pair one backlog, from `timed[at]` until the host catches up. Give the next `at`."""
    late: list[tuple[int, int]] = []  # a pulse, and the latest response before it
    while True:
        latest = int(timed[at])
        if outcomes.owed[latest] or not outcomes.known[latest]:
            queue.append(latest)
        first = int(events.first_pulse[latest])
        n_served = min(int(events.n_pulses[latest]), len(queue) - len(late))
        late += [(pulse, latest) for pulse in range(first, first + n_served)]
        pairing.pulse[latest] = NONE
        pairing.lower_bound[latest] = pairing.only_slow[latest] = False
        at += 1
        if len(late) == len(queue) or at == len(timed):
            break
        following = int(timed[at])
        if outcomes.owed[following] and not events.unusual[following]:
            break
        queue += (latest + np.flatnonzero(waiting[latest:following])).tolist()

    # With fewer pulses than responses, each takes the latest that it can: the least it may have
    # waited. Otherwise this is simply first come, first served.
    is_short = len(late) < len(queue)
    for pulse, latest in reversed(late):
        while queue[-1] > latest:
            queue.pop()
        response = queue.pop()
        pairing.pulse[response], pairing.lower_bound[response] = pulse, is_short
    return at
