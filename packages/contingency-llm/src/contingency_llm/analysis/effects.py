"""The default summary: a paradigm's declared effects, and its learning curves."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import partial
from statistics import fmean
from typing import TYPE_CHECKING, Any

from .contrast import Contrast
from .estimates import Estimate
from .results import Results
from .summary import Figure, Summary
from .tables import Table, interval, number, p_value

if TYPE_CHECKING:
    from matplotlib.axes import Axes


@dataclass(frozen=True)
class Effect:
    """A named contrast that a paradigm estimates. List them in its setting `effects`.

    `Results.contrast` computes each one. Its interval is over participants if there are several,
    and otherwise over items.

    Args:
        name: In tables, and its key among the estimates.
        measure: The column that is averaged, such as "answer_probability".
        by: The column whose levels are compared.
        levels: The first level, and the second, which is subtracted.
        option: Whose probability "option_probability" is.
        against: A value to subtract, in place of a second level.
        where: Only trials that have these values in these columns count.
    """

    name: str
    measure: str
    by: str | None = None
    levels: Sequence[Any] | None = None
    option: str | None = None
    against: float | None = None
    where: Mapping[str, Any] | None = None


def summarize_effects(results: Results) -> Summary:
    """The declared effects, over the participants who finished."""
    estimates, details = {}, {}
    effects = results.effects()
    for name, effect in effects.items():
        if isinstance(effect, str):
            estimates[name] = Estimate(None, reason=effect)
            details[name] = {"difference": None, "reason": effect}
        else:
            low, high = effect.ci_low, effect.ci_high
            ci = None if low is None or high is None else (low, high)
            estimates[name] = Estimate(effect.difference, ci, effect.reason, p_value=effect.p_value)
            details[name] = effect.to_dict()

    figures = []
    if known := {name: each for name, each in estimates.items() if each.estimate is not None}:
        figures.append(
            Figure("Effects", partial(_draw_effects, known), (5.2, 1 + 0.45 * len(known)))
        )
    finished = results.finished_only()
    scored = any(record.answer is not None and not record.miss for record in finished.stored)
    if scored and results.paradigm["context"] != "isolated":
        figures.append(Figure("Learning", partial(_draw_learning, finished), (6.4, 4)))
    methods = [
        _in_words(declared, effect)
        for declared, effect in zip(results.manifest.effects, effects.values(), strict=False)
        if isinstance(effect, Contrast)
    ]
    return Summary(
        results,
        estimates,
        tables=[_effects_table(results, effects)],
        figures=figures,
        methods=methods,
        details={"effects": details},
    )


def _in_words(declared: Mapping[str, Any], effect: Contrast) -> str:
    measure = effect.measure.replace("_", " ")
    measure += f" of {declared['option']!r}" if declared["option"] else ""
    sides = [f"at {declared['by']} {level}" for level in effect.levels if declared["by"]]
    first, *others = sides or ["over all trials"]
    second = f"that {others[0]}" if others else f"{effect.against:g}"
    has_interval = effect.ci_low is not None
    return f"The effect {declared['name']!r} is the mean {measure} {first} minus {second}" + (
        f", with a 95% t interval over {effect.ci_by}s." if has_interval else "."
    )


def _effects_table(results: Results, effects: Mapping[str, Contrast | str]) -> Table:
    by_name = {effect["name"]: effect["by"] for effect in results.manifest.effects}
    rows, notes, measures = [], [], defaultdict[str, list[str]](list)
    for name, effect in effects.items():
        if isinstance(effect, str):
            notes.append(f"{name}: no estimate: {effect}")
            continue
        means = [number(mean, 4) for mean in effect.means]
        if by := by_name[name]:
            means = [f"{mean} ({by} {n})" for mean, n in zip(means, effect.levels, strict=True)]
        if effect.against is not None:
            means.append(f"{effect.against:g}")
        measures[effect.measure.replace("_", " ")].append(name)
        rows.append(
            [
                name,
                " vs ".join(means),
                number(effect.difference, 4),
                interval((effect.ci_low, effect.ci_high), 4),
                p_value(effect.p_value),
                f"{max(effect.n_units)} {effect.ci_by}s",
                "ceiling or floor" if effect.ceiling else "",
            ]
        )
        if effect.reason:
            notes.append(f"{name}: {effect.reason}")
    if len(measures) > 1:
        notes += [f"Means of {measure}: {'; '.join(names)}" for measure, names in measures.items()]
    means_of = f"mean {next(iter(measures))}" if len(measures) == 1 else "means"
    return Table(
        "", ["effect", means_of, "difference", "95% interval", "p", "over", ""], rows, notes
    )


def _draw_effects(estimates: Mapping[str, Estimate], axes: Axes) -> None:
    axes.axvline(0, color="0.6", lw=1)
    for row, each in enumerate(estimates.values()):
        axes.plot(each.estimate or 0.0, row, "o", color="C0")
        if each.ci:
            axes.plot(each.ci, [row, row], color="C0")
    axes.locator_params(axis="x", nbins=5)
    axes.set_yticks(range(len(estimates)), list(estimates))
    axes.set(xlabel="Difference, with its 95% interval", ylim=(len(estimates) - 0.5, -0.5))


def _draw_learning(results: Results, axes: Axes) -> None:
    """The probability of the correct answer by block, or by trial, in each chain."""
    rows = [row for row in results.rows() if row["answer_probability"] is not None]
    step = "block" if len({str(row["block"]) for row in rows}) > 1 else "trial"
    curves: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    for row in rows:
        name = f"Type {row['type']}" if results.paradigm.get("types") else f"Chain {row['chain']}"
        curves[name][str(row[step])].append(row["answer_probability"])
    for name, curve in curves.items():
        means = [fmean(values) for values in curve.values()]
        axes.plot(range(1, len(means) + 1), means, "o-", ms=3, label=name)
    axes.set(xlabel=step.capitalize(), ylabel="P(correct answer)", ylim=(-0.03, 1.03))
    axes.locator_params(axis="x", integer=True)
    if len(curves) > 1:
        axes.figure.legend(loc="outside right center", frameon=False)
