"""The outcome of analysing one recording."""

from dataclasses import asdict, dataclass, field
from typing import Any

import numpy as np

from .capture import Floats
from .stats import Stats


@dataclass(frozen=True, eq=False)
class Analysis:
    """Counts and statistics, then arrays in which NaN marks a missing value.

    A warning is a finding that makes the command exit with 1; a note is not.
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
    doubtful_us: Stats | None
    width_us: Stats | None
    device_diff_us: Stats | None
    resolution_us: float | None
    duration_s: float
    warnings: list[str]
    notes: list[str]
    # One for each response. `device_diffs_us` is empty if no report was compared.
    response_times_s: Floats = field(repr=False)
    latencies_us: Floats = field(repr=False)
    doubtful_latencies_us: Floats = field(repr=False)
    device_diffs_us: Floats = field(repr=False)
    unanswered_times_s: Floats = field(repr=False)
    # One for each feeder pulse.
    pulse_times_s: Floats = field(repr=False)
    widths_us: Floats = field(repr=False)

    def to_dict(self) -> dict[str, Any]:
        """What `--json` prints: plain values, with None for NaN."""
        return {"format_version": 1} | {name: _plain(value) for name, value in vars(self).items()}


def _plain(value: object) -> object:
    if isinstance(value, np.ndarray):
        return [None if number != number else number for number in value.tolist()]
    return asdict(value) if isinstance(value, Stats) else value
