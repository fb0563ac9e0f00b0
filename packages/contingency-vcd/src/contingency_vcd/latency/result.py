"""The outcome of analysing one recording."""

from dataclasses import asdict, dataclass, field
from typing import Any, TypeAlias

import numpy as np

from ..capture import Bytes, Floats
from .stats import Stats

Interval: TypeAlias = tuple[float | None, float | None]


@dataclass(frozen=True, eq=False)
class Analysis:
    """What `analyze` found: counts, statistics, and arrays in which NaN marks a missing value.

    `contingency-vcd latency --json` prints the same names, with null for None and NaN.

    Attributes:
        n_responses: Responses on all the levers.
        n_latencies: Responses with a pulse.
        n_feeder_pulses: Pulses on the feeder line.
        n_unreinforced: Responses with no pulse that are not known to be owed one.
        n_unanswered: Responses that were owed a pulse and got none.
        n_doubtful: Latencies that are only lower bounds, since the pulse may answer an earlier
            response. They count in `latency_us` too.
        n_stalled: Latencies that reach past a later response.
        n_extra_pulses: Pulses with no response left to answer.
        n_bounces: Gaps too short for a new event: under 10 ms, and under a twentieth of the usual
            interval on that line.
        width_mismatches: Pulses further from the expected width than the tolerance.
        latency_us: Statistics of every latency, or None if there is none.
        latency_ci_us: 95% intervals of its "median", "p95" and "p99". Each runs between two
            recorded values. An upper end needs 6, 72 and 368 latencies, and is None with fewer.
        lever_latency_us: The statistics of each lever, by its signal's name.
        doubtful_us: Statistics of the lower bounds alone.
        width_us: Statistics of the feeder's pulse widths.
        device_diff_us: Statistics of the analyzer's time minus the device's.
        resolution_us: One sample, or None if the rate is not known.
        duration_s: The recording's length.
        warnings: Findings, the capture's included. They make the command exit with 1.
        notes: Remarks, which do not.
        response_times_s: When each response was made.
        levers: For each response, its lever's place in `lever_latency_us`.
        latencies_us: For each response, its latency.
        doubtful_latencies_us: The same, but only where it is a lower bound.
        device_diffs_us: For each response, analyzer minus device. Empty if nothing was compared.
        unanswered_times_s: When each unanswered response was made.
        pulse_times_s: When each feeder pulse began.
        widths_us: Each feeder pulse's width, unless its end was not recorded.
    """

    n_responses: int
    n_latencies: int
    n_feeder_pulses: int
    n_unreinforced: int
    n_unanswered: int
    n_doubtful: int
    n_stalled: int
    n_extra_pulses: int
    n_bounces: int
    width_mismatches: int
    latency_us: Stats | None
    latency_ci_us: dict[str, Interval]
    lever_latency_us: dict[str, Stats | None]
    doubtful_us: Stats | None
    width_us: Stats | None
    device_diff_us: Stats | None
    resolution_us: float | None
    duration_s: float
    warnings: list[str]
    notes: list[str]
    response_times_s: Floats = field(repr=False)
    levers: Bytes = field(repr=False)
    latencies_us: Floats = field(repr=False)
    doubtful_latencies_us: Floats = field(repr=False)
    device_diffs_us: Floats = field(repr=False)
    unanswered_times_s: Floats = field(repr=False)
    pulse_times_s: Floats = field(repr=False)
    widths_us: Floats = field(repr=False)

    def to_dict(self) -> dict[str, Any]:
        """Give what `--json` prints.

        Returns:
            The attributes as plain values, with None for NaN, and `format_version`.
        """
        return {"format_version": 1} | {name: _plain(value) for name, value in vars(self).items()}


def _plain(value: object) -> object:
    if isinstance(value, np.ndarray):
        return [None if number != number else number for number in value.tolist()]
    if isinstance(value, dict):
        return {key: _plain(each) for key, each in value.items()}
    if isinstance(value, tuple):
        return list(value)
    return asdict(value) if isinstance(value, Stats) else value
