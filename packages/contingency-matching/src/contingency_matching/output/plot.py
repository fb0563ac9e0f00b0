"""The matching plot: points, the fitted line and its band, and strict matching."""

from __future__ import annotations

import math
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from ..errors import MatchingError
from ..law.line import MatchingFit, t_quantile
from ..result import printable, show

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

    from ..benchmark.intervals import Sensitivity

MAX_PANELS = 100
# Colors that survive color blindness, and markers that survive grayscale.
STYLES = {
    "total": ("#0072B2", "o"),
    "unreinforced": ("#D55E00", "s"),
    "time": ("#009E73", "^"),
}


def new_figure() -> Figure:
    try:
        from matplotlib.figure import Figure
    except ImportError:
        raise MatchingError(
            "plots need matplotlib; from a clone of the repository, run: "
            'pip install "./packages/contingency-matching[plot]"'
        ) from None
    return Figure(layout="constrained", dpi=150)


def check_figure_path(path: Path) -> None:
    if path.suffix.lower() not in (".png", ".svg", ".pdf"):
        raise MatchingError(f"cannot write {path}: end its name in .png, .svg or .pdf")
    if not path.parent.is_dir():
        raise MatchingError(f"cannot write {path}: there is no folder {path.parent}")
    new_figure()


def save_figure(figure: Figure, path: Path) -> None:
    from matplotlib import rc_context

    try:
        # Journals refuse Type 3 fonts, which are matplotlib's default.
        with rc_context({"pdf.fonttype": 42}):
            figure.savefig(path, dpi=min(300, 4500 / figure.get_figwidth()))
    except OSError as error:
        raise MatchingError(f"cannot write {path}: {error.strerror}") from None


def _draw_fit(ax: Axes, measure: str, fit: MatchingFit | Sensitivity) -> None:
    color, marker = STYLES[measure]
    x, y = fit.points.T
    size = 28 if len(x) < 30 else 9
    slope = (
        f"a = {show(fit.sensitivity, digits=2)}, log$_{{10}}$ b = {show(fit.log10_bias, digits=2)}"
    )
    label = f"{measure}: {'no line' if fit.sensitivity is None else slope}"
    ax.scatter(
        x, y, size, marker=marker, facecolors="none", edgecolors=color, lw=0.8, label=label,
        alpha=1 if len(x) < 30 else 0.45,
        rasterized=len(x) > 5000,
    )  # fmt: skip
    if fit.sensitivity is None or fit.log10_bias is None:
        return
    grid = np.linspace(x.min(), x.max(), 50)
    fitted = fit.log10_bias + fit.sensitivity * grid
    ax.plot(grid, fitted, color=color, lw=1.4, zorder=3)
    if fit.band is not None:
        (bias, both), (_, sensitivity) = fit.band[0]
        variance = np.maximum(bias + 2 * both * grid + sensitivity * grid**2, 0)
        half = t_quantile(fit.band[1]) * np.sqrt(variance)
        ax.fill_between(grid, fitted - half, fitted + half, color=color, alpha=0.15, lw=0)
    if not isinstance(fit, MatchingFit) and (level := fit.chance.level) is not None:
        label = f"{measure} by chance: a = {show(level, digits=2)}"
        ax.plot(grid, fit.log10_bias + level * grid, color=color, lw=1, ls=":", label=label)


def _draw_panel(ax: Axes, title: str, fits: Mapping[str, Any], reach: float) -> None:
    ax.axhline(0, color="0.88", lw=0.6, zorder=0)
    ax.axvline(0, color="0.88", lw=0.6, zorder=0)
    for measure, fit in fits.items():
        _draw_fit(ax, measure, fit)
    ends = (-reach, reach)
    ax.plot(ends, ends, color="0.4", lw=0.8, ls="--", label="strict matching", zorder=1)
    ax.set(xlim=ends, ylim=ends, aspect="equal")
    ax.set_xlabel("log$_{10}$ reinforcer ratio")
    ax.set_ylabel("log$_{10}$ behavior ratio")
    if title:
        ax.set_title(printable(title)[:60], fontsize="medium", parse_math=False)
    ax.spines[["top", "right"]].set_visible(False)
    ax.locator_params(nbins=6, steps=[1, 2, 5, 10])
    # Under the axes, where it can hide no point.
    ax.legend(
        loc="upper center",
        bbox_to_anchor=(0.5, 0),
        borderaxespad=4.6,
        fontsize="small",
        frameon=False,
    )


def _panels(result: Any) -> list[tuple[str, Mapping[str, Any]]]:
    if isinstance(result, MatchingFit):
        return [("", {"total": result})]
    if isinstance(result, Mapping):
        return [(str(name), fits) for name, one in result.items() for _, fits in _panels(one)]
    if hasattr(result, "panels"):
        return list(result.panels())
    if hasattr(result, "unreinforced"):
        return [("", {"unreinforced": result.unreinforced, "total": result.total})]
    raise MatchingError(f"cannot draw a matching plot of a {type(result).__name__}")


def plot_matching(result: Any, *, ax: Axes | None = None) -> Figure:
    """Draw a MatchingFit, a TableFit, a ChoiceAnalysis, or a mapping of titles to them.

    Each subject gets a panel, and all panels share their scale. `ax` takes a single panel.
    """
    panels = _panels(result)
    limit = MAX_PANELS if ax is None else 1
    if not 1 <= len(panels) <= limit:
        raise MatchingError(f"cannot draw {len(panels)} panels (at most {limit}); select subjects")
    points = [fit.points for _, fits in panels for fit in fits.values()]
    reach = 1.12 * float(np.abs(np.concatenate(points)).max(initial=1))
    if ax is not None:
        _draw_panel(ax, *panels[0], reach)
        return ax.figure.figure
    figure = new_figure()
    n_columns = len(panels) if len(panels) <= 3 else math.ceil(math.sqrt(len(panels)))
    n_rows = math.ceil(len(panels) / n_columns)
    side = 4.4 if len(panels) == 1 else 3.5
    # Square axes leave the layout no slack, so each line of the legend needs its own height.
    n_entries = 1 + max(sum(1 + hasattr(f, "chance") for f in fits.values()) for _, fits in panels)
    figure.set_size_inches(side * n_columns, (side + 0.2 * n_entries + 0.3) * n_rows)
    for number, panel in enumerate(panels, 1):
        _draw_panel(figure.add_subplot(n_rows, n_columns, number), *panel, reach)
    return figure
