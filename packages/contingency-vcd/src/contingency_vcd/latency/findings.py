"""The warnings and notes that the steps of an analysis gather."""

from dataclasses import dataclass, field
from fractions import Fraction

from ..capture import Ints


@dataclass
class Findings:
    """A warning makes the command exit with 1, so a healthy rig gets only notes."""

    tick_s: Fraction
    warnings: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)

    def warn(self, text: str) -> None:
        self.warnings.append(text)

    def note(self, text: str) -> None:
        self.notes.append(text)

    def warn_of(self, ticks: Ints, noun: str, finding: str) -> None:
        """Warn of the events at these ticks, if there are any."""
        if len(ticks):
            self.warn(f"{self._counted(ticks, noun)} {finding}")

    def note_of(self, ticks: Ints, noun: str, remark: str) -> None:
        """Note the events at these ticks, if there are any."""
        if len(ticks):
            self.note(f"{self._counted(ticks, noun)} {remark}")

    def _counted(self, ticks: Ints, noun: str) -> str:
        first_s = float(int(ticks[0]) * self.tick_s)
        if len(ticks) == 1:
            return f"1 {noun} (at {first_s:.6f} s)"
        return f"{len(ticks)} {noun}s (first at {first_s:.6f} s)"
