"""contingency-llm report"""

from __future__ import annotations

from pathlib import Path

import click

from .options import own_paradigm
from .shared import Command, stored_summaries


@click.command(cls=Command)
@click.argument("folders", metavar="DIR...", nargs=-1, required=True, type=Path)
@click.option(
    "-o", "--out", type=Path, help="The page to write.  [default: report.html in the first DIR]"
)
@click.option("--overwrite", is_flag=True, help="Replace a file that is not an earlier report.")
@own_paradigm
def report(
    folders: tuple[Path, ...], out: Path | None, overwrite: bool, paradigm: str | None
) -> None:
    """Write one self-contained HTML page for one or several runs."""
    from ..output.report import write_report

    click.echo(
        write_report(
            stored_summaries(folders, paradigm), out or folders[0] / "report.html", overwrite
        )
    )
