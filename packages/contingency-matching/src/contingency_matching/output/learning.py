"""Figures of learning: a subject's choices against its model, and the weights of earlier trials."""

from __future__ import annotations

from typing import TYPE_CHECKING

import numpy as np

from ..arrays import Floats
from ..errors import MatchingError
from ..fits.learned import GroupLearners, TableLearners
from ..learners.rules import MISSED
from ..result import printable
from ..tables.selection import title
from .files import finish_panel, grid_of, keep_as_text, new_figure

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

MAX_PANELS = 40
MAX_TRIALS_SHOWN = 1000
WINDOW = 11
BLUE, ORANGE = "#0072B2", "#D55E00"


def _subjects(result: TableLearners) -> list[GroupLearners]:
    fitted = [one for one in result.fits if one.shown]
    if not 1 <= len(fitted) <= MAX_PANELS:
        raise MatchingError(
            f"cannot draw {len(fitted)} subjects (at most {MAX_PANELS}); select some with --where"
        )
    return fitted


def _running_mean(values: Floats) -> Floats:
    """Over the known values in a window around each trial."""
    known, half = np.isfinite(values), WINDOW // 2
    sums, counts = (
        np.convolve(v, np.ones(WINDOW))[half:-half] for v in (np.nan_to_num(values), known)
    )
    return np.where(counts > 0, sums / np.maximum(counts, 1), np.nan)


def _draw_choices(ax: Axes, one: GroupLearners, model: str | None, monochrome: bool) -> None:
    own, name = one.trials, one.fit_of(model).name
    # Session by session, so that interleaved tasks do not blur each other.
    _, firsts, places = np.unique(own.sessions, return_index=True, return_inverse=True)
    order = np.argsort(firsts[places], kind="stable")[:MAX_TRIALS_SHOWN]
    choices, paid, trial = own.choices[order], own.rewards[order] > 0, np.arange(len(order)) + 1
    scored = (choices != MISSED) & ~own.forced[order]
    chosen = np.where(scored, choices == 0, np.nan)
    predicted = np.where(scored, one.by_trial(model)["p_first"][order], np.nan)
    starts = np.flatnonzero(np.diff(own.sessions[order])) + 1
    gray, color, dashes = ("0.55", "black", "--") if monochrome else ("0.15", ORANGE, "-")
    for label, values, style in (
        ("subject", chosen, (gray, "-")),
        (name, predicted, (color, dashes)),
    ):
        # A gap in the line at each new session, across which no mean runs.
        means = np.concatenate([_running_mean(part) for part in np.split(values, starts)])
        x, y = np.insert(trial, starts, 0), np.insert(means, starts, np.nan)
        ax.plot(x, y, color=style[0], ls=style[1], lw=1.1, label=label)
    ax.vlines(starts + 0.5, -0.16, 1.16, color="0.8", lw=0.6, zorder=0)
    for side, base, way in ((0, 1.04, 1), (1, -0.04, -1)):
        made = choices == side
        ends = base + way * np.where(paid[made], 0.11, 0.04)
        ax.vlines(trial[made], base, ends, color="black" if monochrome else BLUE, lw=0.5)
    cut = (
        f" (the first {len(order)} of {len(own.choices)})" if len(order) < len(own.choices) else ""
    )
    ax.set(xlim=(0, len(order) + 1), ylim=(-0.18, 1.18), yticks=[0, 0.5, 1], xlabel=f"trial{cut}")
    keep_as_text(ax.set_ylabel(f"P({printable(own.options[0])[:20]})"))
    finish_panel(ax, title(one.group))


def plot_choices(
    result: TableLearners, *, model: str | None = None, monochrome: bool = False
) -> Figure:
    """Draw each subject's choices beside its model's predictions, both as running means.

    Ticks above and below mark the choices of each option, and are long where one was rewarded.

    Args:
        result: From `learn_table`. A panel shows a subject's first 1,000 trials.
        model: The model's name. By default the best of those asked for.
        monochrome: Draw in black and gray.

    Returns:
        The matplotlib figure.

    Raises:
        MatchingError: matplotlib is missing, the model was not fitted, or there are more than 40
            subjects.
    """
    subjects, figure = _subjects(result), new_figure()
    figure.set_size_inches(7.5, 0.5 + 2.0 * len(subjects))
    for number, one in enumerate(subjects, 1):
        _draw_choices(figure.add_subplot(len(subjects), 1, number), one, model, monochrome)
    figure.legend(
        *figure.axes[0].get_legend_handles_labels(),
        loc="outside lower center",
        ncols=2,
        frameon=False,
        title=f"Means of {WINDOW} trials. A tick is a choice; a long one was rewarded.",
        title_fontsize="small",
        fontsize="small",
    )
    return figure


def _draw_lags(ax: Axes, one: GroupLearners, monochrome: bool) -> None:
    fit = one.fit_of("lags")
    styles = ("rewarded", BLUE, "o", "-", -0.06), ("unrewarded", ORANGE, "s", "--", 0.06)
    for kind, color, marker, dashes, shift in styles:
        color = "black" if monochrome else color
        names = [name for name in fit.parameters if name.startswith(f"{kind}_lag_")]
        lags = np.array([int(name.rpartition("_")[2]) for name in names])
        weights = [fit.parameters[name] for name in names]
        fill = color if kind == "rewarded" else "white"
        (line,) = ax.plot(
            lags + shift, weights, dashes, color=color, lw=1.1, label=f"{kind} choice"
        )
        line.set(marker=marker, markerfacecolor=fill, markersize=5)
        low, high = np.clip([fit.intervals[name] for name in names], -20, 20).reshape(-1, 2).T
        ax.vlines(lags + shift, low, high, color=color, lw=0.8, zorder=1)
    ax.axhline(0, color="0.8", lw=0.6, zorder=0)
    ax.locator_params(axis="x", integer=True)
    ax.set(xlabel="trials back", ylabel="log odds of repeating it [95% CI]")
    finish_panel(ax, title(one.group))


def plot_lags(result: TableLearners, *, monochrome: bool = False) -> Figure:
    """Draw how much each earlier choice, rewarded or not, weighs on the next one.

    Args:
        result: From `learn_table`, with "lags" among its models, as it is by default.
        monochrome: Draw in black.

    Returns:
        The matplotlib figure, with a panel for each subject on one scale.

    Raises:
        MatchingError: matplotlib is missing, "lags" was not fitted, or there are more than 40
            subjects.
    """
    subjects, figure = _subjects(result), new_figure()
    n_rows, n_columns = grid_of(len(subjects))
    figure.set_size_inches(0.6 + 3.2 * n_columns, 0.4 + 3.0 * n_rows)
    for number, one in enumerate(subjects, 1):
        first = figure.axes[0] if figure.axes else None
        _draw_lags(figure.add_subplot(n_rows, n_columns, number, sharey=first), one, monochrome)
    handles, labels = figure.axes[0].get_legend_handles_labels()
    figure.legend(
        handles, labels, loc="outside lower center", ncols=2, frameon=False, fontsize="small"
    )
    return figure
