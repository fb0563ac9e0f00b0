from pathlib import Path
from typing import Any

import click

from .shared import format_options, given, repeatable, report, table_options, trial_options


@click.command()
@click.option("--behavior", nargs=2, metavar="COL COL", help="Responses; the numerator first.")
@click.option("--reinforcers", nargs=2, metavar="COL COL", help="Obtained reinforcers.")
@click.option("--time", nargs=2, metavar="COL COL", help="Time spent on each alternative.")
@click.option(
    "--unreinforced/--no-unreinforced",
    default=None,
    help="Also fit responses minus reinforcers. [default: if both are evidently counts]",
)
@table_options
@repeatable("--condition", "COL", "Sum each consecutive run of one value into a point.")
@click.option("--last", type=int, metavar="N", help="Sum only the last N rows of each condition.")
@repeatable("--sum-by", "COL", "Sum all rows with one value into a point, wherever they are.")
@click.option("--correction", type=float, help="Add this to every term (say 0.5), to keep zeros.")
@click.option(
    "--successive/--independent",
    default=None,
    help="Whether rows are successive sessions. [default: if there is a session column]",
)
@click.option("--decimal", type=click.Choice([".", ","]), help="The file's decimal mark.")
@trial_options
@click.option("--plot", type=Path, metavar="FILE", help="Write a PNG, SVG or PDF figure.")
@format_options
def fit(file: str, plot: Path | None, as_json: bool, as_csv: bool, **options: Any) -> None:
    """Fit the matching law to a table of counts.

    FILE is CSV, TSV or Excel, or - for standard input. For a table with a row per trial, give
    --choice and --reward, with --condition or --sum-by.
    """
    from ..fits.counts import fit_table

    if plot:
        from ..output.plot import check_figure_path, plot_matching, save_figure

        check_figure_path(plot)
    result = fit_table(file, **given(options))
    if plot:
        save_figure(plot_matching(result), plot)
    found = any(one.fit.sensitivity is not None for one in result.fits)
    report(result, as_json, as_csv, found=found)
