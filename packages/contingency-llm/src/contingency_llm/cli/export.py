"""contingency-llm export"""

from __future__ import annotations

from pathlib import Path

import click

from .shared import Command


@click.command(cls=Command)
@click.argument("folders", metavar="DIR...", nargs=-1, required=True, type=Path)
@click.option("-o", "--out", type=Path, help="The folder to write to.  [default: the first DIR]")
@click.option("--overwrite", is_flag=True, help="Replace tables that are there.")
def export(folders: tuple[Path, ...], out: Path | None, overwrite: bool) -> None:
    """Write trials.csv and counts.csv, which contingency-matching reads."""
    from ..analysis.results import load_all
    from ..output.export import export_tables

    runs = load_all(folders)
    for path in export_tables(runs, out or folders[0], overwrite):
        click.echo(path)
    for results in runs:
        if results.stopped:
            note = "is unfinished; counts cover only participants who finished"
            click.echo(f"Warning: {results.subject} {note}", err=True)
