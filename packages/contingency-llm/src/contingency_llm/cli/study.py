"""contingency-llm study"""

from __future__ import annotations

from pathlib import Path
from typing import Any

import click

from . import options as flags
from . import shared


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
    """Run models crossed with settings, under one budget, and write the report."""
    from ..studies.study import Study

    design, where = Study.from_file(file), flags.subject_options(options)
    if dry_run:
        plan = design.plan(out, where)
        notes = dict.fromkeys(note for cell in design.cells for note in cell.paradigm.notes())
        shared.print_results(plan.to_dict() if options["as_json"] else [plan], list(notes))
        return
    with shared.collected_warnings() as caught:
        result = design.run(out, where, progress=True, **flags.given(options, flags.LIMITS))
    shared.print_study(result, options["as_json"], caught)
    if result.folder and not no_report and any(each.results.finished for each in result):
        from ..output.report import write_report

        with shared.printed_warnings():
            shared.say(f"Report: {write_report(result, result.folder / 'report.html')}", err=True)
    shared.exit_after([each.results for each in result])
