"""contingency-llm report"""

from __future__ import annotations

from pathlib import Path

import click

from .shared import Command


@click.command(cls=Command)
@click.argument("folders", metavar="DIR...", nargs=-1, required=True, type=Path)
@click.option(
    "-o", "--out", type=Path, help="The page to write.  [default: report.html in the first DIR]"
)
@click.option("--overwrite", is_flag=True, help="Replace a file that is not an earlier report.")
def report(folders: tuple[Path, ...], out: Path | None, overwrite: bool) -> None:
    """Write one self-contained HTML page for one or several runs."""
    from ..analysis.results import load_all
    from ..output.report import write_report

    click.echo(write_report(load_all(folders), out or folders[0] / "report.html", overwrite))
