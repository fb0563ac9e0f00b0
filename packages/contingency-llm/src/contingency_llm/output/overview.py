"""All runs together: the verdicts, the differences, one figure and two tables."""

from __future__ import annotations

import re
import textwrap
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from itertools import zip_longest
from typing import NamedTuple

import matplotlib.figure
from matplotlib.axes import Axes

from ..analysis import factors, tables
from ..analysis.estimates import Estimate
from ..analysis.factors import FactorEffect
from ..analysis.summary import Summary

MOST_PANELS = 3
_MOST_LISTED = 6
_COLOURS = ("#0072B2", "#D55E00", "#009E73", "#CC79A7", "#56B4E9", "#000000")  # Okabe and Ito's.
_LINE_IN, _MOST_LABEL_LINES = 0.14, 3


class Cell(NamedTuple):
    """An estimate in a table: its value, its interval, a remark, and whether it is bold."""

    value: str = ""
    interval: str = ""
    remark: str = ""
    is_marked: bool = False


class Grid(NamedTuple):
    """A table with a row per run or contrast, and a column per measure."""

    corner: str
    measures: list[str]
    rows: list[tuple[str, list[Cell]]]


def _grid(corner: str, rows: Sequence[tuple[str, Mapping[str, Cell]]]) -> Grid:
    """A measure that no row has a value for is left out."""
    measures = [name for _, cells in rows for name, cell in cells.items() if cell.value]
    measures = list(dict.fromkeys(measures))
    filled = [(label, [cells.get(name, Cell()) for name in measures]) for label, cells in rows]
    return Grid(corner, measures, filled if measures else [])


def _cell(each: Estimate, remark: str = "", is_marked: bool = False) -> Cell:
    interval = tables.interval(each.ci) if each.ci else ""
    return Cell(tables.number(each.estimate), interval, remark, is_marked)


def estimates_grid(summaries: Sequence[Summary]) -> Grid:
    """Every run's estimates. A measure on several scales gets a column for each."""
    rows = []
    for summary in summaries:
        cells = {
            factors.measure_name(key, each): _cell(each)
            for key, each in summary.estimates.items()
            if each.estimate is not None
        }
        rows.append((summary.results.label, cells))
    return _grid("subject", rows)


def effects_grid(effects: Sequence[FactorEffect]) -> Grid:
    """Every contrast's differences, marked where the interval leaves out 0."""
    rows: dict[str, dict[str, Cell]] = defaultdict(dict)
    for each in effects:
        if each.n_pairs:
            name = factors.measure_name(each.measure, each.difference)
            rows[each.contrast][name] = _cell(each.difference, _basis(each), each.is_clear)
    return _grid("difference", list(rows.items()))


def _basis(effect: FactorEffect) -> str:
    is_partial = effect.n_pairs < effect.n_matched
    return f"{effect.n_pairs} of {effect.n_matched} pairs" if is_partial else ""


def _effect_in_words(effect: FactorEffect) -> str:
    words = _in_words(effect.measure, effect.difference, "+")
    return ", in ".join(filter(None, [words, _basis(effect)]))


def _in_words(key: str, each: Estimate, sign: str = "") -> str:
    words = f"{factors.measure_name(key, each)} {each.estimate:{sign}z.3f}"
    return f"{words} [{tables.interval(each.ci)}]" if each.ci else words


def differences_in_words(effects: Sequence[FactorEffect]) -> list[tuple[str, str]]:
    """Each contrast with its clear differences. The factors take turns, the clear ones first."""
    by_contrast: dict[str, list[FactorEffect]] = defaultdict(list)
    for each in effects:
        by_contrast[each.contrast].append(each)
    by_factor: dict[str, list[tuple[str, str]]] = defaultdict(list)
    clear_first = sorted(by_contrast.values(), key=lambda own: not any(e.is_clear for e in own))
    for own in clear_first:
        if clear := [_effect_in_words(each) for each in own if each.is_clear]:
            words = "; ".join(clear) + "."
        elif compared := [each for each in own if each.difference.ci]:
            # Named, since some estimates, such as the order bias, are not compared.
            names = (factors.measure_name(each.measure, each.difference) for each in compared)
            words = f"No clear difference in these: {'; '.join(dict.fromkeys(names))}."
        else:
            words = "Cannot be told: no difference has an interval."
        by_factor[own[0].factor].append((own[0].contrast, words))
    return [row for turn in zip_longest(*by_factor.values()) for row in turn if row]


def tally(summaries: Sequence[Summary]) -> list[tuple[str, int]]:
    """How many of many runs have each verdict, leaving aside what is in brackets, such as p."""
    counts = Counter(re.sub(r" ?\([^()]*\)", "", verdict(each)[0]) for each in summaries)
    return counts.most_common() if len(summaries) > _MOST_LISTED >= len(counts) else []


def verdict(summary: Summary) -> list[str]:
    """The summary's own lead, or else its estimates in words."""
    if summary.lead:
        return list(summary.lead)
    lines = [
        _in_words(key, each)
        + ("" if each.p_value is None else f", {tables.quoted_p(each.p_value)}")
        for key, each in summary.estimates.items()
        if each.estimate is not None
    ]
    reasons = [each.reason for each in summary.estimates.values() if each.reason]
    return lines or [f"No estimate: {reasons[0]}." if reasons else "Nothing is estimated."]


def plotted_measures(summaries: Sequence[Summary]) -> list[str]:
    """The measures with a chance level come first. One on several scales has no common axis."""
    by_key: dict[str, list[Estimate]] = defaultdict(list)
    for summary in summaries:
        for key, each in summary.estimates.items():
            if each.estimate is not None:
                by_key[key].append(each)
    keys = [key for key, estimates in by_key.items() if len({e.scale for e in estimates}) == 1]
    return sorted(keys, key=lambda key: all(e.chance is None for e in by_key[key]))[:MOST_PANELS]


def forest(
    summaries: Sequence[Summary], measures: Sequence[str], rows: slice, label_width: int = 46
) -> matplotlib.figure.Figure:
    """A row per run and a panel per measure. The axes are scaled to all runs, whatever the rows."""
    shown = summaries[rows]
    labels = [_wrapped(each.results.label, label_width) for each in shown]
    lines = [line for label in labels for line in label.splitlines()]
    row_in = 0.1 + _LINE_IN * max(label.count("\n") + 1 for label in labels)
    width_in = 0.3 + 0.068 * max(map(len, lines)) + 2.1 * len(measures)
    width_in = max(width_in, 0.16 * label_width)  # The page stretches it, with its letters.
    canvas = matplotlib.figure.Figure(figsize=(width_in, 0.8 + row_in * max(len(shown), 2)))
    canvas.set_layout_engine("constrained", w_pad=0.08)
    panels = canvas.subplots(1, len(measures), squeeze=False)[0]
    models = factors.factors_of(summaries)[factors.MODEL]
    colours = [_COLOURS[models.index(each.results.subject) % len(_COLOURS)] for each in shown]
    for axes, key in zip(panels, measures, strict=True):
        everyone = [each.estimates.get(key, Estimate(None)) for each in summaries]
        _draw_panel(axes, key, everyone, rows, colours)
    panels[0].set_yticks(range(len(shown)), labels, fontsize=8.5)
    return canvas


def _wrapped(label: str, width: int) -> str:
    """A long label keeps its end, where the levels are."""
    lines = textwrap.wrap(label, width) or [""]
    if len(lines) > _MOST_LABEL_LINES:
        lines = [lines[0] + "…", *lines[1 - _MOST_LABEL_LINES :]]
    return "\n".join(lines)


def _draw_panel(
    axes: Axes, key: str, everyone: Sequence[Estimate], rows: slice, colours: Sequence[str]
) -> None:
    estimates = everyone[rows]
    for row, (each, colour) in enumerate(zip(estimates, colours, strict=True)):
        if row % 2:
            axes.axhspan(row - 0.5, row + 0.5, color="0.96", lw=0, zorder=0)
        if each.estimate is None:
            place = axes.get_yaxis_transform()
            style = {"ha": "center", "va": "center", "fontsize": 7, "color": "0.45"}
            axes.text(0.5, row, "no estimate", style, transform=place)
            continue
        if each.chance is not None:
            axes.plot([each.chance] * 2, [row - 0.5, row + 0.5], color="0.4", lw=1, ls=":")
        if each.ci:
            axes.plot(each.ci, [row, row], color=colour, lw=1.6)
        axes.plot(each.estimate, row, "o", color=colour, ms=5)
    known = [each for each in everyone if each.estimate is not None]
    ends = [x for e in known for x in (e.estimate, e.chance, *(e.ci or ())) if x is not None]
    if all(each.chance is None for each in known):  # Such as a difference, which is read against 0.
        axes.axvline(0, color="0.8", lw=0.8, zorder=0.5)
        ends.append(0)
    margin = 0.08 * (max(ends) - min(ends)) or 0.5
    axes.set(xlim=(min(ends) - margin, max(ends) + margin), ylim=(len(estimates) - 0.5, -0.5))
    axes.set_yticks([])
    axes.set_title(textwrap.fill(factors.measure_name(key, known[0]), 30), fontsize=9)
    axes.locator_params(axis="x", nbins=4)
    axes.tick_params(axis="x", labelsize=8)
    axes.tick_params(axis="y", length=0)
    axes.spines[["top", "right", "left"]].set_visible(False)
