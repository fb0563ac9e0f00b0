"""Response-to-reinforcer latency from logic-analyzer recordings."""

import importlib
from typing import TYPE_CHECKING

from .errors import VcdError

if TYPE_CHECKING:
    from .analysis import analyze
    from .capture import Capture, Signal
    from .plot import plot_latency
    from .read import parse_vcd, read_capture
    from .report import Report, read_report
    from .result import Analysis
    from .stats import Stats

__version__ = "0.1.0"
__all__ = [
    "Analysis",
    "Capture",
    "Report",
    "Signal",
    "Stats",
    "VcdError",
    "analyze",
    "parse_vcd",
    "plot_latency",
    "read_capture",
    "read_report",
]


def __getattr__(name: str) -> object:
    # On first use, so that `--help` does not wait for numpy.
    if name in __all__:
        for module in ("capture", "read", "stats", "result", "report", "analysis", "plot"):
            if found := vars(importlib.import_module(f".{module}", __name__)).get(name):
                globals()[name] = found
                return found
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
