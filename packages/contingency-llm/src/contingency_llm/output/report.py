"""One self-contained HTML page for one or several runs."""

from __future__ import annotations

import os
from collections.abc import Sequence
from importlib.resources import files
from pathlib import Path
from typing import Any

import jinja2

from ..analysis.results import Results, warnings_of
from ..core.records import with_prompts
from ..errors import LlmError
from ..paradigms.concurrent.benchmark import BenchmarkResult, compare, summarize
from ..paradigms.concurrent.sessions import is_benchmark
from . import figures, tables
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


def _overview(summaries: Sequence[BenchmarkResult]) -> tables.Table:
    def cell(value: float | None, bounds: Sequence[float | None] | None) -> str:
        return tables.number(value) + (f"\n{tables.interval(bounds)}" if bounds else "")

    rows = [
        [
            tables.heading(result.results),
            *(
                cell(fit.sensitivity, fit.sensitivity_ci)
                + f"\nchance {tables.number(fit.chance.level)}"
                for fit in (a.unreinforced, a.total)
            ),
            cell(a.unreinforced.log10_bias, a.unreinforced.log10_bias_ci),
            cell(a.estimated_beta, a.estimated_beta_ci),
            a.best_model or tables.NONE,
            f"{result.n_missed:,}",
        ]
        for result in summaries
        if (a := result.analysis)
    ]
    sensitivities = ["sensitivity, unreinforced", "sensitivity, total"]
    header = ["subject", *sensitivities, "bias, log10 b", "beta", "best model", "missed"]
    return tables.Table("Estimates, with 95% intervals", header, rows)


def _section(results: Results, summary: BenchmarkResult | Results) -> dict[str, Any]:
    if isinstance(summary, BenchmarkResult):
        shown = tables.benchmark_tables(summary)
        shown[0] = shown[0]._replace(title=tables.counts_table(summary).title)
        images = [
            ("Matching: button {} over button {}".format(*pair), figures.matching(analysis))
            for pair, analysis in summary.pairs.items()
        ]
        if summary.pairs:
            images.append(("Choice over trials", figures.choice_over_trials(summary.sessions)))
        shown += [tables.learners_table(summary.analysis)] if summary.analysis else []
    else:
        shown = [tables.effects_table(results)._replace(title=results.paradigm["name"])]
        drawn = {"Effects": figures.effects(results), "Learning": figures.learning_curves(results)}
        images = [(caption, image) for caption, image in drawn.items() if image]
    return {
        "heading": tables.heading(results),
        "images": images,
        "tables": shown,
        "misses": _misses(results),
        "methods": methods(results),
        "prompt": next((prompt for _, prompt in with_prompts(results.stored)), None),
    }


def write_report(
    runs: Sequence[Results], path: str | os.PathLike[str], overwrite: bool = False
) -> Path:
    """An earlier report at `path` is replaced; any other file only with `overwrite`."""
    path = Path(path)
    try:
        if path.exists() and not overwrite and _SIGNATURE not in path.read_bytes()[:200]:
            raise LlmError(f"{path} exists and is no report; add --overwrite or name another file")
        summaries = [summarize(results) if is_benchmark(results) else results for results in runs]
        benchmarks = [each for each in summaries if isinstance(each, BenchmarkResult)]
        environment = jinja2.Environment(autoescape=True, trim_blocks=True, lstrip_blocks=True)
        source = files(__package__).joinpath("page.html").read_text(encoding="utf-8")
        page = environment.from_string(source).render(
            overview=_overview(benchmarks),
            comparisons=[tables.comparison_table(each) for each in compare(benchmarks)],
            warnings=warnings_of(runs, summaries),
            sections=[_section(*each) for each in zip(runs, summaries, strict=True)],
        )
        path.write_text(page, encoding="utf-8", errors="backslashreplace")
    except OSError as error:
        raise LlmError(f"{path}: cannot write the report: {error.strerror}") from None
    return path
