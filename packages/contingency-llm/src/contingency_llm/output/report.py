"""One self-contained HTML page for one or several runs."""

from __future__ import annotations

import base64
import io
import os
import re
from collections.abc import Sequence
from importlib.resources import files
from pathlib import Path
from typing import Any

import jinja2
import matplotlib.figure
import matplotlib.text

from ..analysis import tables
from ..analysis.estimates import Estimate
from ..analysis.results import Results
from ..analysis.summary import Figure, Summary, compare, warnings_of
from ..core.records import with_prompts
from ..errors import LlmError
from ..paradigms.stored import as_summary
from ..store.files import replacing
from .methods import methods

_SIGNATURE = b'<meta name="generator" content="contingency-llm">'
_N_MISS_EXAMPLES, _EXAMPLE_CHARACTERS = 5, 400


def _misses(results: Results) -> tables.Table:
    rows = []
    for kind, count in results.misses.most_common():
        texts = dict.fromkeys(r.text or "" for r in results.records if r.miss == kind)
        for index, text in enumerate(list(texts)[:_N_MISS_EXAMPLES]):
            shown = text[:_EXAMPLE_CHARACTERS] + "…" * (len(text) > _EXAMPLE_CHARACTERS)
            label = "" if index else f"{kind.replace('_', ' ')} ({count:,})"
            rows.append([label, shown or "(no text)"])
    return tables.Table("Missed trials", ["reason", "examples"], rows)


def _overview_cell(each: Estimate | None) -> str:
    if each is None:
        return ""
    lines = [tables.number(each.estimate)]
    if each.ci:
        lines.append(tables.interval(each.ci))
    if each.chance is not None:
        lines.append(f"chance {tables.number(each.chance)}")
    return "\n".join(lines)


def _overview(summaries: Sequence[Summary]) -> tables.Table:
    labels = {name: e.label or name for each in summaries for name, e in each.estimates.items()}
    rows = [
        [
            each.results.heading,
            *(_overview_cell(each.estimates.get(name)) for name in labels),
            f"{each.results.misses.total():,}",
        ]
        for each in summaries
        if each.estimates
    ]
    header = ["subject", *labels.values(), "missed"]
    return tables.Table("Estimates, with 95% intervals", header, rows)


def drawn(figure: Figure) -> matplotlib.figure.Figure:
    """A summary's figure, drawn."""
    canvas = matplotlib.figure.Figure(figsize=figure.size_in, layout="constrained")
    axes = canvas.subplots()
    axes.spines[["top", "right"]].set_visible(False)
    figure.draw(axes)
    # Labels hold users' and models' text, so dollar signs are typeset only around a subscript.
    for text in canvas.findobj(matplotlib.text.Text):
        if "$" in re.sub(r"\$_\{\d+\}\$", "", text.get_text()):
            text.set_parse_math(False)
    return canvas


def _embedded(figure: Figure) -> str:
    # As an image, an SVG runs no script, whatever a label holds.
    file = io.BytesIO()
    drawn(figure).savefig(file, format="svg", metadata={"Date": None})
    return "data:image/svg+xml;base64," + base64.b64encode(file.getvalue()).decode()


def _section(summary: Summary) -> dict[str, Any]:
    results = summary.results
    return {
        "heading": results.heading,
        "lead": [summary.design, *summary.lead],
        "images": [(figure.caption, _embedded(figure)) for figure in summary.figures],
        "tables": [*summary.tables, tables.Table("", notes=results.notes())],
        "misses": _misses(results),
        "methods": methods(summary),
        "prompt": next((prompt for _, prompt in with_prompts(results.stored)), None),
    }


def write_report(
    runs: Sequence[Results | Summary], path: str | os.PathLike[str], overwrite: bool = False
) -> Path:
    """Write one self-contained HTML page.

    Args:
        runs: Runs, or their summaries.
        path: The file to write. An earlier report there is replaced.
        overwrite: Whether to replace a file that is not a report.

    Raises:
        LlmError: If the file is in the way or cannot be written.
    """
    path = Path(path)
    try:
        if path.exists() and not overwrite and _SIGNATURE not in path.read_bytes()[:200]:
            raise LlmError(f"{path} exists and is no report; add --overwrite or name another file")
        summaries = list(map(as_summary, runs))
        environment = jinja2.Environment(autoescape=True, trim_blocks=True, lstrip_blocks=True)
        source = files(__package__).joinpath("page.html").read_text(encoding="utf-8")
        page = environment.from_string(source).render(
            overview=_overview(summaries),
            comparisons=[each.table() for each in compare(summaries)],
            warnings=warnings_of(summaries),
            sections=list(map(_section, summaries)),
        )
        with replacing(path) as file:
            file.write(page)
    except OSError as error:
        raise LlmError(f"{path}: cannot write the report: {error.strerror}") from None
    return path
