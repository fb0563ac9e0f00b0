"""contingency-llm resume"""

from __future__ import annotations

from pathlib import Path
from typing import Any

import click

from ..errors import LlmError
from . import options as flags
from . import shared
from .study import cells_not_begun


@click.command(cls=shared.Command)
@click.argument("folder", metavar="DIR", type=Path)
@flags.own_paradigm
@click.option(
    "--stimuli", type=flags.FILE, help="Your file of trials, if the folder has only their hash."
)
@flags.running
def resume(folder: Path, paradigm: str | None, stimuli: Path | None, **options: Any) -> None:
    """Finish stored runs with their stored settings.

    DIR is a run folder, a folder of them, or a study's folder. Stored trials are not asked again.
    """
    from ..analysis.results import add_levels
    from ..paradigms.stored import paradigm_class, summarize
    from ..resuming import resume as resume_runs
    from ..store.study_index import read_index
    from ..studies.result import StudyResult

    if lacking := cells_not_begun(folder):
        raise LlmError(lacking)
    with shared.collected_warnings() as caught:
        runs = resume_runs(
            folder,
            paradigm=paradigm_class(paradigm) if paradigm else None,
            stimuli=stimuli,
            subject_options=flags.subject_options(options),
            progress=True,
            **flags.given(options, flags.LIMITS),
        )
    if read_index(folder):
        add_levels(runs)
        shared.print_study(StudyResult(list(map(summarize, runs))), options["as_json"], caught)
        shared.exit_after(runs)
    shared.show(runs, options["as_json"], caught)
