"""contingency-llm report"""

from __future__ import annotations

from pathlib import Path

import click

from .options import own_paradigm
from .shared import Command, printed_warnings, stored_summaries
from .study import warn_of_cells_not_begun


@click.command(cls=Command)
@click.argument("folders", metavar="DIR...", nargs=-1, required=True, type=Path)
@click.option(
    "-o", "--out", type=Path, help="The page to write.  [default: report.html in the first DIR]"
)
@click.option("--overwrite", is_flag=True, help="Replace a file that is not an earlier report.")
@click.option("--no-files", is_flag=True, help="Write no SVG, PDF, CSV or LaTeX beside the page.")
@own_paradigm
def report(
    folders: tuple[Path, ...],
    out: Path | None,
    overwrite: bool,
    no_files: bool,
    paradigm: str | None,
) -> None:
    """Write one HTML page about stored runs, and its figures and tables as files.

    DIR is a run folder, a folder of them, or a study's folder. The page needs no network.
    """
    from ..output.report import check_report_path, write_report

    if out:
        check_report_path(out, overwrite, not no_files)
    warn_of_cells_not_begun(folders)
    summaries = stored_summaries(folders, paradigm)
    with printed_warnings():
        click.echo(
            write_report(summaries, out or folders[0] / "report.html", overwrite, not no_files)
        )
