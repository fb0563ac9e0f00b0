"""contingency-llm export"""

from __future__ import annotations

from pathlib import Path

import click

from .options import own_paradigm
from .shared import Command, stored_summaries
from .study import warn_of_cells_not_begun


@click.command(cls=Command)
@click.argument("folders", metavar="DIR...", nargs=-1, required=True, type=Path)
@click.option("-o", "--out", type=Path, help="The folder to write to.  [default: the first DIR]")
@click.option("--overwrite", is_flag=True, help="Replace tables that are there.")
@own_paradigm
def export(
    folders: tuple[Path, ...], out: Path | None, overwrite: bool, paradigm: str | None
) -> None:
    """Write the trials and the estimates of stored runs as CSV files.

    DIR is a run folder, a folder of them, or a study's folder. The files are trials.csv,
    estimates.csv, and the paradigm's other tables, such as counts.csv.
    """
    from ..output.export import export_tables

    warn_of_cells_not_begun(folders)
    for path in export_tables(stored_summaries(folders, paradigm), out or folders[0], overwrite):
        click.echo(path)
