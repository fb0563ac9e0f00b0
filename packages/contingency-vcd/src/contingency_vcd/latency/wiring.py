"""Signs that the named edges are not those of a response and the pulse that answers it."""

from collections.abc import Sequence
from fractions import Fraction

import numpy as np

from ..capture import Floats, Ints
from .findings import Findings
from .pulses import Pulses, time_since
from .stats import median, scatter

_FEWEST_PULSES = 5  # for a pattern among them to mean anything
_MOST_PULSES = 1000  # more add time and no certainty
_SHORTEST_PRESS_S = 0.02
_LONGEST_LEAD_S = 0.01  # no animal reacts to a pulse so quickly
_LONGEST_SPIKE_S = 20e-6


def judge_wiring(
    labels: Sequence[str],
    markers: Sequence[Pulses],
    responses: Ints,
    feeder: Pulses,
    findings: Findings,
) -> None:
    """Warn of lines that look swapped, out of order, inverted or coupled to each other.

    `labels` holds what --active-low calls each of the markers, and then the feeder.
    """
    for label, marker in zip(labels, markers, strict=False):
        findings.warn_of(
            _spikes_at_pulses(marker, feeder.starts, findings.tick_s),
            "spike",
            f"on the {label} line as the feeder turns on. If that is crosstalk, it hides the real"
            " response and the latency is too short; separate or shield the wires",
        )
    if _look_swapped(responses, feeder.starts):
        findings.warn(
            "each feeder pulse comes just before a response; the lines may be swapped, so check"
            " --response-signal and --feeder-signal"
        )
        return
    if len(feeder.starts) < _FEWEST_PULSES or not len(responses):
        return
    step = len(feeder.starts) // _MOST_PULSES + 1
    starts, ends = feeder.starts[::step], feeder.ends[::step]
    waits = time_since(responses, starts)
    if _markers_trail(responses, starts, waits, findings.tick_s):
        findings.warn(
            "most feeder pulses start just before a response's marker, so they are timed from the"
            " response before. If the rig sets the marker after it starts the feeder, record the"
            " lever itself"
        )
    elif _SHORTEST_PRESS_S < median(waits) * findings.tick_s < np.inf:
        releases = np.sort(np.concatenate([marker.ends for marker in markers]))
        for lines, other_waits in (
            ("response line", time_since(releases, starts)),
            ("feeder line", time_since(responses, ends)),
            ("response and feeder lines", time_since(releases, ends)),
        ):
            if _fit_far_better(other_waits, waits):
                findings.warn(
                    f"the latencies are far shorter and steadier by the other edge of the {lines};"
                    " check which lines rest high, and give --active-low for those alone"
                )
                break


def _spikes_at_pulses(marker: Pulses, pulses: Ints, tick_s: Fraction) -> Ints:
    """The starts of markers that are far briefer than the rest, and coincide with a pulse's."""
    widths, longest = marker.ends - marker.starts, _LONGEST_SPIKE_S / tick_s
    spikes = marker.starts[marker.whole & (widths < min(longest, widths.max(0, initial=0) / 20))]
    coinciding: Ints = spikes[pulses.searchsorted(spikes + longest) > pulses.searchsorted(spikes)]
    return coinciding


def _markers_trail(responses: Ints, pulses: Ints, waits: Floats, tick_s: Fraction) -> bool:
    """Whether most pulses are far closer to the next response than to the latest."""
    leads = responses.take(responses.searchsorted(pulses, "right"), mode="clip") - pulses
    is_ahead = (leads > 0) & (leads < np.minimum(waits / 10, _LONGEST_LEAD_S / tick_s))
    return bool(is_ahead.mean() > 0.6)


def _fit_far_better(candidates: Floats, waits: Floats) -> bool:
    """Whether the candidates are under a quarter as long as the waits, and as scattered."""
    return 4 * median(candidates) < median(waits) and 4 * scatter(candidates) < scatter(waits)


def _look_swapped(responses: Ints, pulses: Ints) -> bool:
    """Whether each response follows a pulse of its own sooner than any pulse follows it."""
    if not 2 < len(responses) <= len(pulses) or pulses[0] >= responses[0]:
        return False
    before = pulses.searchsorted(responses) - 1
    if (before[1:] == before[:-1]).any():
        return False
    to_response = (responses - pulses[before]).mean()
    return bool(to_response < (pulses[before[:-1] + 1] - responses[:-1]).mean())
