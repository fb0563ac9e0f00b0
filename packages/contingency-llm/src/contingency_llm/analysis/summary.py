"""What a run shows. The command line, the report and the export know nothing else of it."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from itertools import combinations
from typing import TYPE_CHECKING, Any

from .estimates import Estimate
from .results import Results
from .tables import Table, as_text, interval, number, p_value

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Row = Mapping[str, Any]
Export = Sequence[Row] | Callable[[], Iterable[Row]]


@dataclass(frozen=True)
class Figure:
    """A figure of a `Summary`, drawn only when a report is written.

    Args:
        caption: Shown below it.
        draw: Draws on the matplotlib axes that it is given. Labels may hold a model's text, so
            `$...$` is not typeset. Write characters such as β and ₁ instead.
        size_in: Its width and height, in inches.
    """

    caption: str
    draw: Callable[[Axes], object]
    size_in: tuple[float, float] = (5.2, 5.2)


@dataclass(frozen=True)
class Comparison:
    """One subject's estimates minus another's, from `compare`.

    Attributes:
        first: The first subject's name.
        second: The name of the subject that is subtracted.
        differences: Each difference with its interval, by the name of the estimate.
        unlike: How the two runs differ in more than their subject.
    """

    first: str
    second: str
    differences: Mapping[str, Estimate]
    unlike: list[str]

    def table(self) -> Table:
        """The differences as a table."""
        rows = [
            [each.label or name, number(each.estimate), interval(each.ci)]
            for name, each in self.differences.items()
        ]
        notes = [
            f"{each.label or name}: {each.reason}"
            for name, each in self.differences.items()
            if each.reason
        ]
        header = ["", "difference", "95% interval"]
        return Table(f"{self.first} minus {self.second}", header, rows, notes)

    def to_dict(self) -> dict[str, Any]:
        """The comparison as JSON."""
        differences = {
            name: {"difference": each.estimate, "ci": each.ci, "reason": each.reason}
            for name, each in self.differences.items()
        }
        return differences | {"models": [self.first, self.second], "unlike": self.unlike}


@dataclass(eq=False, repr=False)
class Summary:
    """What one subject's run shows. Print it for the verdict and the tables.

    `summarize` gives it, and your own `Paradigm.summarize` builds one. The command line, the
    report and the export show only what it holds. Each argument is kept as an attribute.

    Args:
        results: The run.
        estimates: The numbers, by name. Subjects are compared on them.
        lead: The verdict in plain words, a line each, shown first.
        tables: What is printed. The default is one table of the estimates.
        figures: What the report draws.
        methods: Sentences on the procedure and the analysis, for the report.
        exports: Rows by file name, without ".csv"; or a function that gives them, if they are
            many. Each row gets a `model` column. "trials" replaces the usual table of trials.
        cautions: What the reader must know about the estimates.
        design: A phrase that follows the subject's name. The default is the paradigm's name.
        details: Further keys of the JSON.
    """

    results: Results
    estimates: Mapping[str, Estimate] = field(default_factory=dict)
    lead: Sequence[str] = ()
    tables: Sequence[Table] = ()
    figures: Sequence[Figure] = ()
    methods: Sequence[str] = ()
    exports: Mapping[str, Export] = field(default_factory=dict)
    cautions: Sequence[str] = ()
    design: str = ""
    details: Mapping[str, Any] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.design = self.design or self.results.paradigm["name"]
        self.tables = self.tables or [estimates_table(self.estimates)]
        self.exports = {"trials": self.results.iter_rows, **self.exports}

    @property
    def warnings(self) -> list[str]:
        """The run's warnings, then the cautions."""
        return [*self.results.warnings, *self.cautions]

    def differences(self, other: Summary) -> Mapping[str, Estimate]:
        """Subtract another subject's estimates. Override it where some cannot be compared.

        Args:
            other: The summary of an independent run of the same paradigm.

        Returns:
            This subject's estimate minus the other's, for each name that both have.
        """
        shared = [name for name in self.estimates if name in other.estimates]
        return {name: self.estimates[name].minus(other.estimates[name]) for name in shared}

    def to_dict(self) -> dict[str, Any]:
        """The summary as JSON."""
        estimates = {name: each.to_dict() for name, each in self.estimates.items()}
        own = {"lead": list(self.lead), "estimates": estimates}
        return {**self.results.to_dict(), **own, **self.details}

    def __repr__(self) -> str:
        head = "\n".join([f"{self.results.heading}: {self.design}", *self.lead])
        body = "\n".join(filter(None, [as_text(self.tables), *self.results.notes()]))
        return head + ("\n\n" if self.lead else "\n") + body


def estimates_table(estimates: Mapping[str, Estimate], title: str = "") -> Table:
    """A row per estimate, with chance and p if any has them, and a note for each reason."""
    tested = any(e.chance is not None or e.p_value is not None for e in estimates.values())
    header = ["", "estimate", "95% interval", *(["chance", "p"] if tested else [])]
    rows, notes = [], []
    for name, each in estimates.items():
        cells = [number(each.estimate), interval(each.ci), number(each.chance)]
        rows.append([each.label or name, *cells, p_value(each.p_value)][: len(header)])
        if each.reason:
            notes.append(f"{each.label or name}: {each.reason}")
    return Table(title, header, rows, notes)


def compare(summaries: Sequence[Summary]) -> list[Comparison]:
    """Compare each pair of subjects.

    Args:
        summaries: The summaries of independent runs.

    Returns:
        Each pair's differences, the earlier minus the later. A pair that has none is left out.
    """
    comparisons = []
    for a, b in combinations(summaries, 2):
        differences = a.differences(b) if type(a) is type(b) else {}
        if any(each.estimate is not None for each in differences.values()):
            names = a.results.subject, b.results.subject
            comparisons.append(Comparison(*names, differences, a.results.unlike(b.results)))
    return comparisons


def warnings_of(summaries: Sequence[Summary]) -> list[str]:
    """Every summary's warnings, then how the runs differ."""
    warnings = [f"{each.results.subject}: {text}" for each in summaries for text in each.warnings]
    runs = [each.results for each in summaries if each.results.stored]
    for a, b in combinations(runs, 2):
        if a.paradigm["name"] == b.paradigm["name"] and (unlike := a.unlike(b)):
            warnings.append(f"{a.subject} and {b.subject} were not run alike: {'; '.join(unlike)}")
    return warnings
