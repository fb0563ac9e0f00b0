"""Results as tables of text cells, which the terminal and the report both show."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import TYPE_CHECKING, NamedTuple

from ..analysis.results import Results

if TYPE_CHECKING:
    from contingency_matching import ChoiceAnalysis

    from ..paradigms.concurrent.benchmark import BenchmarkResult, Comparison

NONE = "-"


class Table(NamedTuple):
    title: str
    header: Sequence[str] = ()
    rows: Sequence[Sequence[str]] = ()
    notes: Sequence[str] = ()


def as_text(tables: Iterable[Table]) -> str:
    from tabulate import tabulate

    parts = []
    for title, header, rows, notes in tables:
        align = ["left", *["right"] * (len(header) - 1)]
        body = rows and tabulate(rows, header, "plain", disable_numparse=True, colalign=align)
        parts.append("\n".join(str(line) for line in (title, body, *notes) if line))
    return "\n\n".join(parts)


def number(value: float | None, digits: int = 3) -> str:
    return NONE if value is None else f"{value:z.{digits}f}"


def interval(bounds: Sequence[float | None] | None, digits: int = 3) -> str:
    return (
        NONE if bounds is None or None in bounds else " to ".join(number(b, digits) for b in bounds)
    )


def p_value(value: float | None) -> str:
    return "<0.001" if value is not None and value < 0.001 else number(value)


def run_notes(results: Results) -> list[str]:
    notes = [f"Missed trials: {results.misses.total():,} of {len(results.stored):,}"]
    if (mass := results.option_mass) is not None:
        notes.append(
            f"Answers: {results.answer_mode}; the options held {mass:.1%} of the probability"
        )
    if results.usage.calls:
        notes.append(f"Used: {results.usage}")
    return notes


def heading(results: Results) -> str:
    subject = results.manifest["subject"]
    simulated = subject.get("kind") == "simulated"
    return results.subject + (f" (simulated, beta {subject['beta']:g})" if simulated else "")


def counts_table(result: BenchmarkResult) -> Table:
    sessions = result.sessions
    responses, reinforcers = (counts.sum(axis=0).tolist() for counts in sessions.counts())
    n_participants, n_conditions, n_trials = sessions.choices.shape
    header = [
        f"{kind} {label}" for kind in ("responses", "reinforcers") for label in sessions.labels
    ]
    rows = [
        [name, *map(str, (sum(pressed), *pressed, *earned))]
        for name, pressed, earned in zip(sessions.conditions, responses, reinforcers, strict=True)
    ]
    design = f"{n_participants} participants x {n_conditions} conditions x {n_trials} trials"
    return Table(design, ["condition", "answered", *header], rows if n_participants else [])


def estimates_table(analysis: ChoiceAnalysis, title: str = "") -> Table:
    rows = [
        [
            f"sensitivity, {name}",
            number(fit.sensitivity),
            interval(fit.sensitivity_ci),
            number(fit.chance.level),
            p_value(fit.chance.p_value),
            number(fit.r_squared),
        ]
        for name, fit in (("unreinforced", analysis.unreinforced), ("total", analysis.total))
    ]
    beta, bounds, lookup = analysis.estimated_beta, analysis.estimated_beta_ci, analysis.lookup
    inverse = bounds and [1 / bound if bound else None for bound in reversed(bounds)]
    others = [
        ("bias, log10 b", analysis.unreinforced.log10_bias, analysis.unreinforced.log10_bias_ci),
        ("beta, likelihood", beta, bounds),
        ("inverse temperature", beta and 1 / beta, inverse),
        ("beta, lookup", lookup.beta, None),
    ]
    rows += [[name, number(value), interval(ci), "", "", ""] for name, value, ci in others]
    notes = [f"Best-fitting model: {analysis.best_model or 'none'}"]
    if lookup.status != "ok":
        notes.append(f"Lookup: {lookup.status}")
    if analysis.exclusive_preference:
        notes.insert(0, f"Exclusive preference, no slope: {analysis.exclusive_preference}")
    return Table(title, ["", "estimate", "95% interval", "chance", "p", "R2"], rows, notes)


def benchmark_tables(result: BenchmarkResult) -> list[Table]:
    counts = counts_table(result)
    tables = [counts._replace(title=f"{heading(result.results)}: {counts.title}")]
    for pair, analysis in result.pairs.items():
        title = "" if result.analysis else "Button {} over button {}".format(*pair)
        tables.append(estimates_table(analysis, title))
    last = tables.pop()
    return [*tables, last._replace(notes=[*last.notes, *run_notes(result.results)])]


def comparison_table(comparison: Comparison) -> Table:
    found = comparison.differences
    differences = {
        "sensitivity, unreinforced": found.sensitivity_unreinforced,
        "sensitivity, total": found.sensitivity_total,
        "bias, log10 b": found.log10_bias,
        "beta, likelihood": found.estimated_beta,
    }
    rows = [[name, number(d.difference), interval(d.ci)] for name, d in differences.items()]
    title = f"{comparison.first} minus {comparison.second}"
    return Table(title, ["", "difference", "95% interval"], rows)


def learners_table(analysis: ChoiceAnalysis) -> Table:
    rows = [
        [
            m.name,
            "yes" if m.uses_reward else "no",
            str(m.n_parameters),
            f"{m.log_likelihood:.1f}",
            f"{m.delta_bic:.1f}",
        ]
        for m in analysis.comparison.models
    ]
    header = ["model", "uses reward", "parameters", "log likelihood", "BIC above best"]
    return Table("Learning models", header, rows)


def effects_table(results: Results) -> Table:
    rows, notes = [], []
    for name, effect in results.effects().items():
        if isinstance(effect, str):
            notes.append(f"{name}: no estimate: {effect}")
            continue
        means = [number(m, 4) for m in (*effect.means, effect.against) if m is not None]
        bounds = interval((effect.ci_low, effect.ci_high), 4)
        units = f"{max(effect.n_units)} {effect.ci_by}s"
        flag = "ceiling or floor" if effect.ceiling else ""
        rows.append(
            [
                name,
                " vs ".join(means),
                number(effect.difference, 4),
                bounds,
                p_value(effect.p_value),
                units,
                flag,
            ]
        )
        notes += [f"{name}: {effect.reason}"] * bool(effect.reason)
    header = ["effect", "means", "difference", "95% interval", "p", "over", ""]
    title = f"{heading(results)}: {results.paradigm['name']}"
    return Table(title, header, rows, notes + run_notes(results))
