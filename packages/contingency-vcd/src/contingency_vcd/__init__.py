"""Response-to-reinforcer latency from logic-analyzer recordings."""

import importlib
from typing import TYPE_CHECKING

from .errors import VcdError

if TYPE_CHECKING:
    from .capture import Capture, Signal
    from .formats.read import parse_vcd, read_capture
    from .latency.analysis import analyze
    from .latency.intervals import Difference, compare
    from .latency.report import Report, read_report
    from .latency.result import Analysis
    from .latency.stats import Stats
    from .output.plot import plot_latency

__version__ = "0.2.0"
__all__ = [
    "Analysis",
    "Capture",
    "Difference",
    "Report",
    "Signal",
    "Stats",
    "VcdError",
    "analyze",
    "compare",
    "parse_vcd",
    "plot_latency",
    "read_capture",
    "read_report",
]

_MODULES = {
    "Analysis": "latency.result",
    "Capture": "capture",
    "Difference": "latency.intervals",
    "Report": "latency.report",
    "Signal": "capture",
    "Stats": "latency.stats",
    "analyze": "latency.analysis",
    "compare": "latency.intervals",
    "parse_vcd": "formats.read",
    "plot_latency": "output.plot",
    "read_capture": "formats.read",
    "read_report": "latency.report",
}


def __getattr__(name: str) -> object:
    # On first use, so that `--help` does not wait for numpy.
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(importlib.import_module(f".{_MODULES[name]}", __name__), name)


def __dir__() -> list[str]:
    return __all__
