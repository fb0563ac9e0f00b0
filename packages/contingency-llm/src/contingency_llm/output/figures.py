"""The report's figures, as images inside the page."""

from __future__ import annotations

import base64
import io
from collections import defaultdict
from collections.abc import Sequence

import numpy as np
from matplotlib import colormaps, rc_context
from matplotlib.figure import Figure

from contingency_matching import ChoiceAnalysis, plot_matching

from ..analysis.results import Results
from ..paradigms.concurrent.sessions import Sessions

_SIZE_IN = (5.2, 5.2)
_N_BINS = 20


def _embedded(figure: Figure) -> str:
    # As an image, an SVG runs no script, whatever a label holds.
    file = io.BytesIO()
    figure.savefig(file, format="svg", metadata={"Date": None})
    return "data:image/svg+xml;base64," + base64.b64encode(file.getvalue()).decode()


def _figure(size_in: Sequence[float] = _SIZE_IN) -> Figure:
    return Figure(figsize=(size_in[0], size_in[1]), layout="constrained")


def matching(analysis: ChoiceAnalysis) -> str:
    figure = _figure()
    plot_matching(analysis, ax=figure.subplots())
    return _embedded(figure)


@rc_context({"text.parse_math": False})
def choice_over_trials(sessions: Sessions) -> str:
    figure = _figure()
    axes = figure.subplots()
    n_trials = sessions.choices.shape[2]
    bins = np.array_split(np.arange(n_trials), min(_N_BINS, max(1, n_trials // 5)))
    colours = colormaps["viridis"](np.linspace(0, 0.9, len(sessions.conditions)))
    for index, (name, colour) in enumerate(zip(sessions.conditions, colours, strict=True)):
        choices = [sessions.choices[:, index, trials] for trials in bins]
        shares = [np.mean(c[c >= 0] == 0) if (c >= 0).any() else np.nan for c in choices]
        axes.plot(
            [trials.mean() + 1 for trials in bins], shares, "o-", ms=3, color=colour, label=name
        )
    axes.set(
        xlabel="Trial",
        ylabel=f"Share of responses on button {sessions.labels[0]}",
        ylim=(-0.03, 1.03),
    )
    axes.spines[["top", "right"]].set_visible(False)
    figure.legend(
        loc="outside lower center",
        ncols=3 if max(map(len, sessions.conditions)) < 14 else 1,
        frameon=False,
        fontsize=8,
    )
    return _embedded(figure)


@rc_context({"text.parse_math": False})
def learning_curves(results: Results) -> str | None:
    """The probability of the correct answer by block, or by trial, in each chain."""
    rows = [row for row in results.rows() if row["answer_probability"] is not None]
    if not rows or results.paradigm["context"] == "isolated":
        return None
    step = "block" if len({str(row["block"]) for row in rows}) > 1 else "trial"
    curves: dict[str, dict[str, list[float]]] = defaultdict(lambda: defaultdict(list))
    for row in rows:
        name = f"Type {row['type']}" if results.paradigm.get("types") else f"Chain {row['chain']}"
        curves[name][str(row[step])].append(row["answer_probability"])
    figure = _figure((6.4, 4))
    axes = figure.subplots()
    for name, curve in curves.items():
        axes.plot(
            np.arange(len(curve)) + 1, [np.mean(v) for v in curve.values()], "o-", ms=3, label=name
        )
    axes.set(xlabel=step.capitalize(), ylabel="P(correct answer)", ylim=(-0.03, 1.03))
    axes.locator_params(axis="x", integer=True)
    axes.spines[["top", "right"]].set_visible(False)
    if len(curves) > 1:
        figure.legend(loc="outside right center", frameon=False)
    return _embedded(figure)


@rc_context({"text.parse_math": False})
def effects(results: Results) -> str | None:
    found = {name: e for name, e in results.effects().items() if not isinstance(e, str)}
    if not found:
        return None
    figure = _figure((5.2, 1 + 0.45 * len(found)))
    axes = figure.subplots()
    axes.axvline(0, color="0.6", lw=1)
    for row, effect in enumerate(found.values()):
        axes.plot(effect.difference, row, "o", color="C0")
        if effect.ci_low is not None and effect.ci_high is not None:
            axes.plot([effect.ci_low, effect.ci_high], [row, row], color="C0")
    axes.locator_params(axis="x", nbins=5)
    axes.set_yticks(range(len(found)), list(found))
    axes.set(xlabel="Difference, with its 95% interval", ylim=(len(found) - 0.5, -0.5))
    axes.spines[["top", "right"]].set_visible(False)
    return _embedded(figure)
