"""contingency-llm experiment"""

from __future__ import annotations

import json
import runpy
import warnings
from pathlib import Path
from typing import Any

import click

from ..errors import LlmError, LlmWarning
from . import shared

_BUILT_IN = {"grammar": "ArtificialGrammar", "categories": "CategoryLearning", "rows": "Rows"}


def _paradigm_class(name: str) -> Any:
    from .. import paradigms

    if name in _BUILT_IN:
        return getattr(paradigms, _BUILT_IN[name])
    file, _, class_name = name.rpartition(":")
    if not Path(file).is_file():
        raise LlmError(f"unknown paradigm {name!r}; use {', '.join(_BUILT_IN)} or FILE.py:CLASS")
    if not (found := runpy.run_path(file).get(class_name)):
        raise LlmError(f"{file} defines no {class_name}")
    return found


def _setting(assignment: str, paradigm: type) -> tuple[str, Any]:
    name, equals, text = assignment.partition("=")
    name = name.replace("-", "_")
    default = getattr(paradigm, name, None)
    try:
        if not equals:
            raise ValueError
        if isinstance(default, bool):
            return name, {"true": True, "false": False}[text.lower()]
        if isinstance(default, int | float) or name == "top_k":
            return name, json.loads(text)
    except (KeyError, ValueError):
        raise LlmError(
            f"--set {assignment}: write NAME=VALUE, with a value like {default!r}"
        ) from None
    listed = isinstance(default, tuple | list) and name != "examples"
    return name, [part.strip() for part in text.split(",")] if listed else text


@click.command(cls=shared.Command)
@click.argument("paradigm")
@click.option(
    "--stimuli", type=shared.FILE, help="Your rows: CSV, Excel, JSON, JSON Lines or Parquet."
)
@click.option(
    "--set",
    "assignments",
    multiple=True,
    metavar="NAME=VALUE",
    help="Any other setting of the paradigm, such as test=probability or types=I,VI.",
)
@click.option(
    "--learning",
    default="auto",
    type=click.Choice(["auto", "in_context", "weights", "exemplar", "posterior"]),
)
@click.option(
    "--record", multiple=True, help="Such as hidden_states, logit_lens, similarity or posterior."
)
@shared.run_options
def experiment(
    paradigm: str,
    assignments: tuple[str, ...],
    learning: str,
    record: tuple[str, ...],
    **options: Any,
) -> None:
    """Run grammar, categories, rows, or your own FILE.py:CLASS, and score its effects."""
    from ..analysis.results import warnings_of
    from ..output.tables import as_text, effects_table

    if not options["models"]:
        raise LlmError("name a subject with --model, such as hf:gpt2, exemplar or bayesian")
    kind = _paradigm_class(paradigm)
    settings = shared.paradigm_settings(options) | shared.given(options, ["stimuli"])
    design = kind(**settings | dict(_setting(each, kind) for each in assignments))
    subjects = shared.subjects_of(options)
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", LlmWarning)
        runs = shared.execute(design, subjects, options, learning=learning, record=record)

    def as_json(effect: Any) -> Any:
        return (
            {"difference": None, "reason": effect} if isinstance(effect, str) else effect.to_dict()
        )

    document = [
        results.to_dict() | {"effects": {n: as_json(e) for n, e in results.effects().items()}}
        for results in runs
    ]
    found = [str(each.message) for each in caught if each.category is LlmWarning]
    found += warnings_of(runs)
    shared.finish(
        options, {"results": document}, lambda: as_text(map(effects_table, runs)), found, runs
    )
