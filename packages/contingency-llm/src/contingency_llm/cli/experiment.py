"""contingency-llm experiment"""

from __future__ import annotations

from typing import Any

import click

from contingency_matching.cli import trial_file_options

from ..errors import LlmError
from . import options as flags
from . import shared


@click.command(cls=shared.Command)
@click.argument("paradigm")
@click.option(
    "--stimuli",
    type=flags.FILE,
    help="Your own trials, as CSV, Excel, JSON, JSON Lines or Parquet.",
)
@click.option(
    "--set",
    "assignments",
    multiple=True,
    metavar="NAME=VALUE",
    help="Any other setting of the paradigm, such as test=probability or types=I,VI. "
    "Repeat it for several.",
)
@click.option(
    "--learning",
    default="auto",
    help="How the subject learns from earlier trials.  [default: auto, its usual way]",
    type=click.Choice(["auto", "in_context", "weights", "exemplar", "posterior"]),
)
@click.option(
    "--record",
    multiple=True,
    help="An array to store for each trial, such as hidden_states, logit_lens, similarity or "
    "posterior. Repeat it for several.",
)
@flags.design
@flags.running
@click.option(
    "--like",
    type=flags.FILE,
    help="For foraging: run through the sessions in this file of an animal's trials, and compare "
    "the two. The options after --follow say how to read it.",
)
@click.option("--follow", is_flag=True, help="Predict the animal's choices, instead of choosing.")
@click.option(
    "--probability",
    metavar="COL",
    multiple=True,
    help="The column of a side's reward probability. Give it once for each side.  "
    "[default: p1, p2]",
)
@trial_file_options
def experiment(
    paradigm: str,
    assignments: tuple[str, ...],
    learning: str,
    record: tuple[str, ...],
    **options: Any,
) -> None:
    """Run another built-in paradigm, or your own.

    PARADIGM is foraging, amounts, melioration, grammar, categories, rows, or FILE.py:CLASS.

    The API reference lists each paradigm's settings, and so does a command such as
    `python -m pydoc contingency_llm.paradigms.Foraging`.
    """
    from ..core.settings import find_setting, settings_of
    from ..paradigms.procedures.animal import READING_OPTIONS
    from ..paradigms.stored import paradigm_class

    if not options["models"]:
        raise LlmError("name a subject with --model, such as hf:gpt2, exemplar or bayesian")
    kind = paradigm_class(paradigm)
    settings = flags.paradigm_settings(options) | flags.given(options, ["stimuli"])
    animal = {name: options[name] for name in ("like", "follow") if options[name]}
    if reading := {name: options[name] for name in READING_OPTIONS if options[name]}:
        animal["like_options"] = reading
    if animal and "like" not in settings_of(kind):
        raise LlmError("--like, --follow and the options that read an animal's file need foraging")
    settings |= animal
    for assignment in assignments:
        name, equals, text = assignment.partition("=")
        setting = find_setting(kind, name.replace("-", "_"))
        if not equals or setting.name in settings:
            raise LlmError(f"--set {assignment}: give {name} once, as NAME=VALUE")
        settings[setting.name] = setting.read(text)
    subjects = flags.subjects_of(options)
    shared.execute(kind(**settings), subjects, options, learning=learning, record=record)
