"""A figure of one or more analyses."""

import os
import tempfile
from collections.abc import Mapping
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from ..errors import VcdError
from ..latency.result import Analysis

if TYPE_CHECKING:
    from matplotlib.figure import Figure

_FORMATS = (".png", ".pdf", ".svg", ".jpg", ".jpeg", ".tif", ".tiff")
_MOST_VECTOR_POINTS = 5000


def check_plot(path: str | os.PathLike[str] | None) -> None:
    """Fail now on what would fail after a long read."""
    try:
        import matplotlib  # noqa: F401
    except ImportError as error:
        raise VcdError(
            'plots need matplotlib; in a clone, run pip install "./packages/contingency-vcd[plot]"'
        ) from error
    if path is not None and Path(path).suffix.lower() not in _FORMATS:
        raise VcdError(f"{path}: a figure's name must end in one of {', '.join(_FORMATS)}")
    if path is not None and not Path(path).parent.is_dir():
        raise VcdError(f"{path}: there is no such folder")


def plot_latency(
    results: Analysis | Mapping[str, Analysis], path: str | os.PathLike[str] | None = None
) -> "Figure":
    """Draw latency over time, its distribution and the pulse widths.

    Lower bounds are drawn as rings, and unanswered responses as crosses.

    Args:
        results: One analysis, or several by the name to show for each.
        path: Where to save the figure (.png, .pdf, .svg, .jpg or .tif). None saves nothing.

    Returns:
        The figure. pyplot's state is left alone.

    Raises:
        VcdError: matplotlib is not installed, or the file cannot be written.
    """
    check_plot(path)
    from matplotlib.figure import Figure
    from matplotlib.ticker import NullFormatter, StrMethodFormatter

    named = {"latency": results} if isinstance(results, Analysis) else results
    figure = Figure(figsize=(10, 6.5), layout="constrained")
    axes = figure.subplot_mosaic([["time", "time"], ["spread", "width"]])
    over_time, spread, width = axes["time"], axes["spread"], axes["width"]
    handles, labels = [], []
    for number, (name, each) in enumerate(named.items()):
        many = each.n_responses > _MOST_VECTOR_POINTS
        style: dict[str, Any] = {"color": f"C{number}", "rasterized": many, "markersize": 3}
        handles += over_time.plot(each.response_times_s, each.latencies_us / 1000, "o", **style)
        labels.append(f"{name} (n = {each.n_latencies})")
        if stats := each.latency_us:
            labels[-1] += f": median {stats.median / 1000:.4g} ms, p99 {stats.p99 / 1000:.4g} ms"
            ordered = np.sort(each.latencies_us)[: stats.count] / 1000
            shares = np.linspace(0, 100, stats.count + 1)
            spread.step(np.append(ordered[0], ordered), shares, where="post", **style)
        width.plot(each.pulse_times_s, each.widths_us / 1000, "o", **style)
        style["markersize"] = 6
        if each.n_doubtful:
            doubtful_ms = each.doubtful_latencies_us / 1000
            over_time.plot(each.response_times_s, doubtful_ms, "o", mfc="none", **style)
            labels[-1] += f"; lower bounds (\N{WHITE CIRCLE}): {each.n_doubtful}"
        if each.n_unanswered:
            top, along = np.full(each.n_unanswered, 0.98), over_time.get_xaxis_transform()
            over_time.plot(each.unanswered_times_s, top, "x", transform=along, **style)
            labels[-1] += f"; {each.n_unanswered} unanswered (\N{MULTIPLICATION SIGN})"

    shown = [each.latency_us for each in named.values() if each.latency_us]
    # A tail of stalls would flatten the rest on a linear axis; a log one cannot show 0.
    if shown and 0 < 10 * min(s.minimum for s in shown) < max(s.maximum for s in shown):
        over_time.set_yscale("log")
        spread.set_xscale("log")
        for axis in (over_time.yaxis, spread.xaxis):
            axis.set_major_formatter(StrMethodFormatter("{x:g}"))
            axis.set_minor_formatter(NullFormatter())
    over_time.margins(y=0.1)
    over_time.set(xlabel="Time in the recording (s)", ylabel="Latency (ms)")
    spread.set(xlabel="Latency (ms)", ylabel="Latencies at or below (%)", ylim=(0, 102))
    width.set(xlabel="Time in the recording (s)", ylabel="Feeder pulse width (ms)")
    width.ticklabel_format(useOffset=False)
    for panel in axes.values():
        panel.grid(alpha=0.3)
        panel.spines[["top", "right"]].set_visible(False)
    for text in figure.legend(handles, labels, loc="outside upper left", frameon=False).get_texts():
        text.set_parse_math(False)  # a file's name may hold dollar signs
    if path is not None:
        try:
            with tempfile.TemporaryDirectory(dir=Path(path).parent) as folder:
                # A failure halfway must not cost the figure that was there.
                figure.savefig(draft := Path(folder, Path(path).name), dpi=150)
                draft.replace(path)
        except OSError as error:
            raise VcdError(f"{path}: {error.strerror or error}") from error
    return figure
