"""One self-contained HTML page for one or several runs, and its figures and tables as files."""

from __future__ import annotations

import base64
import copy
import hashlib
import os
import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from importlib.resources import files as package_files
from pathlib import Path
from typing import Any

import jinja2

from ..analysis import factors
from ..analysis.results import Results
from ..analysis.summary import Summary
from ..analysis.tables import Table
from ..core.usage import total
from ..errors import LlmError
from ..paradigms.stored import as_summary
from ..store.files import replacing
from ..store.folder import folder_name
from . import methods, overview, trials
from .attachments import Attachments
from .drawing import drawn
from .export import as_csv
from .latex import as_latex
from .references import references

_SIGNATURE = b'<meta name="generator" content="contingency-llm">'
_N_MISS_EXAMPLES, _EXAMPLE_CHARACTERS = 5, 400
_MOST_RUNS_WITH_FIGURES = 24
_ROWS_PER_IMAGE = 24  # As many as fit on a sheet of A4.
_PHONE_LABEL_WIDTH = 26
_BYTES_OF_TRIALS = 6_000_000  # Shared by all runs, so that a page can still be sent by mail.


def write_report(
    runs: Sequence[Results | Summary],
    path: str | os.PathLike[str],
    overwrite: bool = False,
    files: bool = True,
) -> Path:
    """Write one HTML page with the verdicts, estimates, figures, methods and trials.

    The page needs no network, and prints on A4. The runs share 6 MB of it for their trials. With
    more than 24 runs, each run's own figures are left out. Outside a study, up to three runs are
    compared pair by pair, and more are compared with the first.

    Args:
        runs: Runs, their summaries, or a study's result.
        path: The file to write. An earlier report there is replaced.
        overwrite: Whether to replace a file that is not a report.
        files: Whether to fill a folder beside the page (report-files for report.html) with each
            figure as SVG and PDF, the tables as CSV and LaTeX, methods.txt, and the captions in
            contents.txt. A Japanese label needs a CJK font, and its PDF then has Type 3 fonts.

    Returns:
        The page's path.

    Raises:
        LlmError: If the name does not end in .html, or a file is in the way or cannot be written.
    """
    path = Path(path)
    check_report_path(path, overwrite, files)
    if not runs:
        raise LlmError("a report needs at least one run")
    attachments = Attachments(path if files else None)
    page = _page(_told_apart(list(map(as_summary, runs))), attachments)
    try:
        attachments.write()
        with replacing(path) as file:
            file.write(page)
    except OSError as error:
        raise LlmError(f"{path}: cannot write the report: {error.strerror}") from None
    return path


def check_report_path(path: Path, overwrite: bool, files: bool) -> None:
    """Raise LlmError unless `write_report` may write there."""
    if path.suffix.lower() not in (".html", ".htm"):
        raise LlmError(
            f"{path}: a report is a web page, so end its name in .html. For a PDF, print that page "
            "from a browser; each figure is written as a PDF beside it"
        )
    if not path.parent.is_dir():
        raise LlmError(f"{path}: cannot write the report: there is no folder {path.parent}")
    try:
        if path.exists() and not overwrite and _SIGNATURE not in path.read_bytes()[:200]:
            raise LlmError(f"{path} exists and is no report; add --overwrite or name another file")
        if files and not overwrite:
            Attachments(path).check_folder()
    except OSError as error:
        raise LlmError(f"{path}: cannot write the report: {error.strerror}") from None


def _told_apart(summaries: Sequence[Summary]) -> list[Summary]:
    """Copies with names for the page: short where that is clear, and numbered where one repeats."""
    names = {summary.results.subject for summary in summaries}
    short = {name: re.sub(r"^(hf|openai):[^ ]*/(?=[^ ])", "", name) for name in names}
    is_clear = len(set(short.values())) == len(names)
    renamed, n_named = [], Counter[str]()
    for summary in map(copy.copy, summaries):
        results = summary.results = copy.copy(summary.results)
        if is_clear:
            results.subject = short[results.subject]
        n_named[results.label] += 1
        if (number := n_named[results.label]) > 1:
            results.subject += f" ({number})"
        renamed.append(summary)
    return renamed


def _page(summaries: Sequence[Summary], attachments: Attachments) -> str:
    by_paradigm: dict[str, list[Summary]] = defaultdict(list)
    for summary in summaries:
        by_paradigm[summary.results.paradigm["name"]].append(summary)
    numbers = {summary: number for number, summary in enumerate(summaries, 1)}
    groups = [
        _group(name, alike, f"{folder_name(name)}-" if len(by_paradigm) > 1 else "", attachments)
        for name, alike in by_paradigm.items()
    ]
    paragraphs = methods.paragraphs(summaries)
    text = "\n\n".join(f"{heading}. {said}" if heading else said for heading, said in paragraphs)
    cited = references(text)
    attachments.add("methods.txt", "\n\n".join([text, *cited]) + "\n", "Methods and references")

    script = _resource("trials.js")
    environment = jinja2.Environment(autoescape=True, trim_blocks=True, lstrip_blocks=True)
    return environment.from_string(_resource("page.html")).render(
        title=_title(summaries),
        scope=_scope(summaries),
        groups=groups,
        numbers=numbers,
        warnings=factors.grouped_warnings(summaries),
        paragraphs=paragraphs,
        references=cited,
        sections=[_section(each, n, len(summaries), attachments) for each, n in numbers.items()],
        folder=attachments.folder and attachments.folder.name,
        style=_resource("page.css"),
        script=script,
        script_hash=base64.b64encode(hashlib.sha256(script.encode()).digest()).decode(),
    )


def _resource(name: str) -> str:
    return package_files(__package__).joinpath(name).read_text(encoding="utf-8")


def _title(summaries: Sequence[Summary]) -> str:
    models, *others = factors.factors_of(summaries).items()
    names = models[1]
    is_short = len(" and ".join(names)) <= 50 or len(names) == 1
    who = " and ".join(names) if len(names) <= 2 and is_short else f"{len(names)} subjects"
    return " × ".join([who, *(factor for factor, _ in others)])


def _scope(summaries: Sequence[Summary]) -> str:
    runs = [summary.results for summary in summaries]
    parts = list(dict.fromkeys(results.paradigm["name"] for results in runs))
    if len(designs := {summary.design for summary in summaries}) == 1 and not designs & set(parts):
        parts.append(("per run: " if len(runs) > 1 else "") + designs.pop())
    n_missed = sum(results.misses.total() for results in runs)
    parts.append(f"{sum(len(results.stored) for results in runs):,} trials, {n_missed:,} missed")
    if (used := total(results.usage for results in runs)).calls:
        parts.append(str(used))
    return " · ".join(parts)


def _group(
    name: str, summaries: Sequence[Summary], prefix: str, attachments: Attachments
) -> dict[str, Any]:
    """The runs of one paradigm, side by side."""
    effects = factors.factor_effects(summaries)
    grids = {
        "estimates": (overview.estimates_grid(summaries), list(factors.estimate_rows(summaries))),
        "effects": (overview.effects_grid(effects), [effect.to_dict() for effect in effects]),
    }
    for kind, (grid, rows) in grids.items():
        if grid.rows:
            attachments.add(f"{prefix}{kind}.csv", as_csv(rows), f"The {kind}")
            attachments.add(f"{prefix}{kind}.tex", as_latex(grid), f"The {kind}")
    return {
        "name": name,
        "verdicts": [(summary, overview.verdict(summary)) for summary in summaries],
        "tally": overview.tally(summaries),
        "n_unfinished": sum(bool(summary.results.stopped) for summary in summaries),
        "differences": overview.differences_in_words(effects),
        "figure": _overview_figure(summaries, f"{prefix}overview", attachments),
        **{kind: grid for kind, (grid, _) in grids.items()},
    }


def _overview_figure(
    summaries: Sequence[Summary], name: str, attachments: Attachments
) -> dict[str, Any] | None:
    measures = overview.plotted_measures(summaries)
    if not measures:
        return None
    caption = "Each subject's estimates, with 95% intervals where there are any."
    plotted = [summary.estimates.get(key) for summary in summaries for key in measures]
    if any(each and each.chance is not None for each in plotted):
        caption += " A dotted line marks a baseline, from guessing or shuffling; it is no test."
    parts = [slice(row, row + _ROWS_PER_IMAGE) for row in range(0, len(summaries), _ROWS_PER_IMAGE)]
    images = []
    for number, rows in enumerate(parts, 1):
        wide = overview.forest(summaries, measures, rows)
        narrow = overview.forest(summaries, measures[:1], rows, _PHONE_LABEL_WIDTH)
        file = name if len(parts) == 1 else f"{name}-{number}"
        images.append((attachments.figure(wide, file, caption), attachments.figure(narrow)))
    return {"caption": caption, "images": images}


def _section(
    summary: Summary, number: int, n_runs: int, attachments: Attachments
) -> dict[str, Any]:
    results = summary.results
    has_figures = n_runs <= _MOST_RUNS_WITH_FIGURES
    images = []
    for index, figure in enumerate(summary.figures if has_figures else (), 1):
        name = f"{number}-{folder_name(results.label)}-{index}"
        described = f"{results.label}: {figure.caption}"
        images.append((figure.caption, attachments.figure(drawn(figure), name, described)))
    return {
        "number": number,
        "summary": summary,
        "images": images,
        "lacks_figures": summary.figures and not has_figures,
        "tables": [*summary.tables, Table("", notes=results.notes())],
        "misses": _misses(results),
        "settings": methods.settings_table(results),
        "trials": trials.packed(results, _BYTES_OF_TRIALS // n_runs),
    }


def _misses(results: Results) -> Table:
    rows = []
    for kind, count in results.misses.most_common():
        by_text = {r.text or "": r for r in reversed(results.records) if r.miss == kind}
        examples = sorted(by_text.values(), key=lambda record: record.key)[:_N_MISS_EXAMPLES]
        for index, record in enumerate(examples):
            label = "" if index else f"{kind.replace('_', ' ')} ({count:,})"
            text, half = record.text or "(no text)", _EXAMPLE_CHARACTERS // 2
            if len(text) > _EXAMPLE_CHARACTERS:  # An answer is at a reply's end.
                text = f"{text[:half]} […] {text[-half:]}"
            place = "participant {}, session {}, trial {}".format(*(n + 1 for n in record.key))
            rows.append([label, place, text])
    return Table("Missed trials", ["reason", "for example", "reply"], rows)
