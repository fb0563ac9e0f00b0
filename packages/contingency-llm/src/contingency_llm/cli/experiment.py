"""contingency-llm experiment"""

from __future__ import annotations

from typing import Any

import click

from ..errors import LlmError
from . import options as flags
from . import shared


@click.command(cls=shared.Command)
@click.argument("paradigm")
@click.option(
    "--stimuli", type=flags.FILE, help="Your rows: CSV, Excel, JSON, JSON Lines or Parquet."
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
@flags.design
@flags.running
def experiment(
    paradigm: str,
    assignments: tuple[str, ...],
    learning: str,
    record: tuple[str, ...],
    **options: Any,
) -> None:
    """Run grammar, categories, rows, or your own FILE.py:CLASS, and score its effects."""
    from ..paradigms.stored import paradigm_class

    if not options["models"]:
        raise LlmError("name a subject with --model, such as hf:gpt2, exemplar or bayesian")
    kind = paradigm_class(paradigm)
    settings = flags.paradigm_settings(options) | flags.given(options, ["stimuli"])
    for assignment in assignments:
        name, equals, text = assignment.partition("=")
        setting = kind.setting(name.replace("-", "_"))
        if not equals or setting.name in settings:
            raise LlmError(f"--set {assignment}: give {name} once, as NAME=VALUE")
        settings[setting.name] = setting.read(text)
    subjects = flags.subjects_of(options)
    shared.execute(kind(**settings), subjects, options, learning=learning, record=record)
