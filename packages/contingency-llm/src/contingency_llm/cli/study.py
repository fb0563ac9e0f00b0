"""contingency-llm study"""

from __future__ import annotations

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import click

from . import options as flags
from . import shared


def cells_not_begun(folder: Path) -> str | None:
    """A sentence on the cells that a study lists, but that have no run yet."""
    from ..store.folder import MANIFEST
    from ..store.study_index import read_index

    cells = read_index(folder)
    lacking = [cell for cell in cells if not (cell / MANIFEST).exists()]
    if not lacking:
        return None
    return (
        f"{folder} lacks {len(lacking)} of its {len(cells)} cells, such as {lacking[0]}; "
        "run `contingency-llm study` on its file again"
    )


def warn_of_cells_not_begun(folders: Sequence[Path]) -> None:
    """Say so if tables of these folders would show only a part of a study."""
    for sentence in filter(None, map(cells_not_begun, folders)):
        shared.say(f"Warning: {sentence}", err=True)


@click.command(cls=shared.Command)
@click.argument("file", metavar="FILE.toml", type=flags.FILE)
@click.option(
    "--out",
    type=click.Path(file_okay=False, path_type=Path),
    help="The study's folder.  [default: runs/FILE]",
)
@click.option("--dry-run", is_flag=True, help="Show prompts, calls and cost; call nothing.")
@click.option("--no-report", is_flag=True, help="Do not write report.html into the folder.")
@flags.running
def study(file: Path, out: Path | None, dry_run: bool, no_report: bool, **options: Any) -> None:
    """Run models crossed with settings, under one budget, and write the report.

    FILE.toml lists the `models`, any settings that all cells share, and under `[factors]` the
    settings that are varied. The same command resumes or extends the study.
    """
    from ..studies.study import Study

    design, access = Study.from_file(file), flags.subject_options(options)
    if dry_run:
        plan = design.plan(out, access)
        notes = dict.fromkeys(note for cell in design.cells for note in cell.paradigm.notes())
        shared.print_results(plan.to_dict() if options["as_json"] else [plan], list(notes))
        return
    with shared.collected_warnings() as caught:
        result = design.run(out, access, progress=True, **flags.given(options, flags.LIMITS))
    try:
        shared.print_study(result, options["as_json"], caught)
    finally:  # The reader may have closed the pipe, as `head` does.
        if result.folder and not no_report and any(each.results.finished for each in result):
            from ..output.report import write_report

            with shared.printed_warnings():
                page = write_report(result, result.folder / "report.html")
            shared.say(f"Report: {page}", err=True)
    shared.exit_after([each.results for each in result])
