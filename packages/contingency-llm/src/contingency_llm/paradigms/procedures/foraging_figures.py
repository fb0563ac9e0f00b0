"""The figures of the foraging literature, for a subject alone or beside an animal."""

from __future__ import annotations

import textwrap
from collections.abc import Mapping
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

from ...analysis.summary import Figure
from .tracking import N_LAGS, OFFSETS, Tracking, block_ratios

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_STYLES = ({"color": "C0", "marker": "o"}, {"color": "C1", "marker": "s"})
_LEGEND_COLUMN = 32  # The characters that fit in half a figure's width.


def figures(subjects: Mapping[str, Tracking]) -> list[Figure]:
    """The figures that the data allow.

    Args:
        subjects: By the name in the legend; the subject first, then any animal.
    """
    own = next(iter(subjects.values()))
    drawn = []
    if np.isfinite(own.transition[0]).any():
        caption = "Choice around a reversal of the richer button, with 95% bands."
        drawn.append(Figure(caption, partial(_draw_transition, subjects), (5.2, 3.8)))
    if any(each.lags["rewarded_lag_1"].estimate is not None for each in subjects.values()):
        caption = (
            "How much each earlier choice speaks for repeating it, with 95% intervals: "
            "filled if it was rewarded, open if not."
        )
        drawn.append(Figure(caption, partial(_draw_lags, subjects), (5.2, 3.8)))
    if any(each.sensitivity.estimate is not None for each in subjects.values()):
        caption = (
            "Matching: a point for each block, less its session's mean. "
            "The dotted line is strict matching."
        )
        drawn.append(Figure(caption, partial(_draw_matching, subjects), (5.2, 4.4)))
    n_smoothed = 2 * int(own.course.lengths[0] // 40) + 1
    caption = f"The first session: the running share of button 1, over {n_smoothed} trials."
    return [*drawn, Figure(caption, partial(_draw_session, subjects, n_smoothed), (5.2, 3.8))]


def _legend(axes: Axes) -> None:
    handles, labels = axes.get_legend_handles_labels()
    axes.figure.legend(
        handles,
        [textwrap.fill(label, 2 * _LEGEND_COLUMN) for label in labels],
        loc="outside lower center",
        ncols=2 if all(len(label) <= _LEGEND_COLUMN for label in labels) else 1,
        frameon=False,
        fontsize=8,
    )


def _draw_transition(subjects: Mapping[str, Tracking], axes: Axes) -> None:
    for (name, tracking), style in zip(subjects.items(), _STYLES, strict=False):
        share, margin = tracking.transition
        low, high = np.clip([share - margin, share + margin], 0, 1)
        axes.fill_between(OFFSETS, low, high, color=style["color"], alpha=0.15, lw=0)
        axes.plot(OFFSETS, share, color=style["color"], marker=style["marker"], ms=3, label=name)
    axes.axhline(0.5, color="0.5", lw=0.8, ls=":")
    axes.axvline(0, color="0.5", lw=0.8, ls=":")
    axes.set(xlabel="Trials from the reversal", ylabel="Share on the newly richer button")
    axes.set_ylim(-0.03, 1.03)
    _legend(axes)


def _draw_lags(subjects: Mapping[str, Tracking], axes: Axes) -> None:
    lags = np.arange(1, N_LAGS + 1)
    for index, (name, tracking) in enumerate(subjects.items()):
        color, marker = _STYLES[index].values()
        for kind, line, face in (("rewarded", "-", color), ("unrewarded", "--", "white")):
            weights = [tracking.lags[f"{kind}_lag_{lag}"] for lag in lags]
            if weights[0].estimate is None:
                continue
            axes.errorbar(
                lags + 0.12 * (index - (len(subjects) - 1) / 2),
                np.array([weight.estimate for weight in weights]),
                [(w.ci[1] - w.ci[0]) / 2 if w.ci else 0 for w in weights],
                fmt=marker + line,
                color=color,
                mfc=face,
                lw=1.2,
                label=f"{name}, {kind}",
            )
    axes.axhline(0, color="0.5", lw=0.8, ls=":")
    axes.set(xlabel="Trials back", ylabel="Weight (log odds of repeating)", xticks=lags)
    _legend(axes)


def _draw_matching(subjects: Mapping[str, Tracking], axes: Axes) -> None:
    for (name, tracking), style in zip(subjects.items(), _STYLES, strict=False):
        course, (color, marker) = tracking.course, style.values()
        y, x = block_ratios(course, course.free)
        axes.plot(x, y, marker, color=color, ms=3.5, alpha=0.5, label=name)
        if (slope := tracking.sensitivity.estimate) is not None:
            ends = np.array([x.min(), x.max()])
            axes.plot(ends, slope * ends, color=color)
    axes.axline((0, 0), slope=1, color="0.5", lw=0.8, ls=":")
    axes.set(xlabel="log10 ratio of rewards obtained", ylabel="log10 ratio of choices")
    _legend(axes)


def _draw_session(subjects: Mapping[str, Tracking], n_smoothed: int, axes: Axes) -> None:
    own = next(iter(subjects.values())).course
    length = own.lengths[0]
    trials, set_ups = np.arange(1, length + 1), own.set_ups[0, :length]
    window = np.ones(n_smoothed)
    with np.errstate(invalid="ignore"):
        offered = set_ups[:, 0] / set_ups.sum(axis=1)
        axes.step(trials, offered, where="mid", color="0.3", lw=1, label="p1 / (p1 + p2)")
        for (name, tracking), style in zip(subjects.items(), _STYLES, strict=False):
            free, choices = tracking.course.free[0, :length], tracking.course.choices[0, :length]
            on_first = np.convolve(free & (choices == 0), window, "same")
            share = on_first / np.convolve(free, window, "same")
            axes.plot(trials, share, color=style["color"], lw=1.2, label=name)
    axes.set(xlabel="Trial", ylabel="Share on button 1", ylim=(-0.03, 1.03))
    _legend(axes)
