"""The matching plot: points, the fitted line and its band, and strict matching."""

from __future__ import annotations

from collections.abc import Mapping
from typing import TYPE_CHECKING, Any

import numpy as np

from ..errors import MatchingError
from ..law.line import MatchingFit, t_quantile
from ..result import show
from .files import finish_panel, grid_of, new_figure

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure


MAX_PANELS = 100
# Colors that survive color blindness, and the markers and dashes that stand in for them.
STYLES = {
    "total": ("#0072B2", "o", "-"),
    "unreinforced": ("#D55E00", "s", "-."),
    "time": ("#009E73", "^", "--"),
}


def _equation(fit: Any) -> str:
    if fit.sensitivity is None:
        return "no line"
    sign = "−" if round(fit.log10_bias, 2) < 0 else "+"
    slope = show(fit.sensitivity, digits=2).replace("-", "−")
    r_squared = getattr(fit, "r_squared", None)
    explained = "" if r_squared is None else f", $R^2$ = {r_squared:.2f}"
    return f"$y$ = {slope}$x$ {sign} {abs(fit.log10_bias):.2f}{explained}"


def _chance_level(result: Any) -> float | None:
    return getattr(getattr(result, "chance", None), "level", None)


def _draw_fit(ax: Axes, measure: str, result: Any, monochrome: bool) -> None:
    """`result` is a line, or holds one as `fit`. Either may have a chance level."""
    fit = getattr(result, "fit", result)
    color, marker, dashes = STYLES[measure]
    color, dashes = ("black", dashes) if monochrome else (color, "-")
    x, y = fit.points.T
    size = 28 if len(x) < 30 else 9
    ax.scatter(
        x, y, size, marker=marker, facecolors="none", edgecolors=color, lw=0.8,
        alpha=1 if len(x) < 30 else 0.45,
        rasterized=len(x) > 5000,
    )  # fmt: skip
    label = f"{measure}: {_equation(fit)}"
    if fit.sensitivity is None or not len(x):
        ax.scatter([], [], size, marker=marker, facecolors="none", edgecolors=color, label=label)
        return
    grid = np.linspace(x.min(), x.max(), 50)
    fitted = fit.log10_bias + fit.sensitivity * grid
    # The marker is drawn only in the legend.
    style: dict[str, Any] = {"marker": marker, "markevery": [], "mfc": "none", "mew": 0.8}
    ax.plot(grid, fitted, color=color, lw=1.2, ls=dashes, zorder=3, label=label, **style)
    if fit.band is not None:
        (bias, both), (_, sensitivity) = fit.band[0]
        variance = np.maximum(bias + 2 * both * grid + sensitivity * grid**2, 0)
        half = t_quantile(fit.band[1]) * np.sqrt(variance)
        opacity = 0.08 if monochrome else 0.15
        ax.fill_between(grid, fitted - half, fitted + half, color=color, alpha=opacity, lw=0)
    if (level := _chance_level(result)) is not None:
        # The benchmark shuffles the conditions, and a table's pay-offs are dealt anew.
        how = "by chance" if hasattr(result, "group") else "shuffled"
        label = f"{measure} {how}: slope {show(level, digits=2).replace('-', '−')}"
        ax.plot(
            grid, fit.log10_bias + level * grid, color=color, lw=1, ls=":", label=label, **style
        )


def _draw_panel(
    ax: Axes, title: str, fits: Mapping[str, Any], reach: float, monochrome: bool
) -> None:
    ax.axhline(0, color="0.88", lw=0.6, zorder=0)
    ax.axvline(0, color="0.88", lw=0.6, zorder=0)
    for measure, fit in fits.items():
        _draw_fit(ax, measure, fit, monochrome)
    ends = (-reach, reach)
    dashes = "-" if monochrome else "--"
    ax.plot(ends, ends, color="0.6", lw=0.7, ls=dashes, label="strict matching", zorder=1)
    ax.set(xlim=ends, ylim=ends, aspect="equal")
    ax.set_xlabel("log$_{10}$ reinforcer ratio")
    terms = [
        name for one in fits.values() for name in getattr(getattr(one, "fit", one), "terms", ())
    ]
    ax.set_ylabel(f"log$_{{10}}$ behavior ratio{', less other terms' if terms else ''}")
    finish_panel(ax, title)
    ax.locator_params(nbins=6, steps=[1, 2, 5, 10])
    # Under the axes, where it can hide no point.
    place: dict[str, Any] = {
        "loc": "upper center",
        "bbox_to_anchor": (0.5, 0),
        "borderaxespad": 4.6,
    }
    ax.legend(fontsize="small", frameon=False, handlelength=3, **place)


def _panels(result: Any) -> list[tuple[str, Mapping[str, Any]]]:
    if isinstance(result, MatchingFit):
        return [("", {result.measure: result})]
    if isinstance(result, Mapping):
        return [(str(name), fits) for name, one in result.items() for _, fits in _panels(one)]
    if hasattr(result, "panels"):
        return list(result.panels())
    if hasattr(result, "unreinforced"):
        return [("", {"unreinforced": result.unreinforced, "total": result.total})]
    raise MatchingError(f"cannot draw a matching plot of a {type(result).__name__}")


def plot_matching(result: Any, *, ax: Axes | None = None, monochrome: bool = False) -> Figure:
    """Draw the points, the fitted lines with their equations and bands, and strict matching.

    Args:
        result: A `MatchingFit`, a `TableFit`, a `ChoiceAnalysis`, or a mapping of titles to them.
            Each subject gets a panel, and all panels share their scale.
        ax: Where to draw a single panel.
        monochrome: Tell the measures apart by marker and dashes, in black.

    Returns:
        The matplotlib figure.

    Raises:
        MatchingError: matplotlib is missing, or there are more than 100 panels.
    """
    panels = _panels(result)
    limit = MAX_PANELS if ax is None else 1
    if not 1 <= len(panels) <= limit:
        raise MatchingError(f"cannot draw {len(panels)} panels (at most {limit}); select subjects")
    points = [getattr(fit, "fit", fit).points for _, fits in panels for fit in fits.values()]
    reach = 1.12 * float(np.abs(np.concatenate(points)).max(initial=1))
    if ax is not None:
        _draw_panel(ax, *panels[0], reach, monochrome)
        return ax.figure.figure
    figure = new_figure()
    n_rows, n_columns = grid_of(len(panels))
    side = 4.4 if len(panels) == 1 else 3.5
    # Square axes leave the layout no slack, so each line of the legend needs its own height.
    n_entries = 1 + max(
        sum(1 + (_chance_level(f) is not None) for f in fits.values()) for _, fits in panels
    )
    figure.set_size_inches(side * n_columns, (side + 0.2 * n_entries + 0.3) * n_rows)
    for number, panel in enumerate(panels, 1):
        _draw_panel(figure.add_subplot(n_rows, n_columns, number), *panel, reach, monochrome)
    return figure
