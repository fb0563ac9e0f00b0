"""contingency-llm resume"""

from __future__ import annotations

from pathlib import Path
from typing import Any

import click

from . import options as flags
from . import shared


@click.command(cls=shared.Command)
@click.argument("folder", metavar="DIR", type=Path)
@flags.own_paradigm
@click.option("--stimuli", type=flags.FILE, help="Your rows, if the folder has only their hash.")
@flags.running
def resume(folder: Path, paradigm: str | None, stimuli: Path | None, **options: Any) -> None:
    """Finish a stored run, or each in a folder of them, with its stored settings."""
    from ..paradigms.stored import paradigm_class
    from ..resuming import resume as resume_runs

    where = flags.server_of(options) | flags.given(options, ["timeout_s", "device"])
    if options["prices"]:
        where["prices"] = {model: price for model, *price in options["prices"]}
    with shared.collected_warnings() as caught:
        runs = resume_runs(
            folder,
            paradigm=paradigm_class(paradigm) if paradigm else None,
            stimuli=stimuli,
            subject_options=where,
            progress=True,
            **flags.given(options, flags.LIMITS),
        )
    shared.show(runs, options["as_json"], caught)
