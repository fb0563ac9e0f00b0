"""What the user says about a recording. Every reader takes this and gives a `Capture`."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from fractions import Fraction

from .. import units
from ..errors import VcdError


@dataclass(frozen=True)
class Options:
    """`read_capture`'s arguments, parsed.

    Attributes:
        wanted: The signals to keep, or None for all. `capture.select` resolves these names.
        timescale_s: The unit of the file's times, if the user gave it.
        sample_rate_hz: The sample rate, if the user gave it.
        time_column: The label of a table's time column, if the user gave it.
        thresholds: The lower and upper level for each analog channel, by its name. The name ""
            stands for every other analog channel.
    """

    wanted: Sequence[str] | None = None
    timescale_s: Fraction | None = None
    sample_rate_hz: Fraction | None = None
    time_column: str | None = None
    thresholds: Mapping[str, tuple[float, float]] = field(default_factory=dict)

    def timescale(self, stated_s: Fraction | None) -> Fraction | None:
        """The file's timescale, or else the user's. They may not differ."""
        return _agreed(stated_s, self.timescale_s, "timescale", units.show_time)

    def sample_rate(self, stated_hz: Fraction | None) -> Fraction | None:
        """The file's sample rate, or else the user's. They may not differ."""
        return _agreed(stated_hz, self.sample_rate_hz, "sample rate", units.show_rate)


def _agreed(
    stated: Fraction | None, given: Fraction | None, what: str, show: Callable[[Fraction], str]
) -> Fraction | None:
    if given and stated and abs(given / stated - 1) > 1e-6:
        raise VcdError(f"its {what} is {show(stated)}, not {show(given)}; leave the option out")
    return stated or given
