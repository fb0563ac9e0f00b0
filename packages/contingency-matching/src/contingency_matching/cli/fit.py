from pathlib import Path
from typing import Any

import click

from .shared import (
    Command,
    check_output,
    event_options,
    file_options,
    format_options,
    given,
    monochrome_option,
    repeatable,
    report,
    row_options,
    trial_options,
)

SCALES = ["ratio", "log10", "ln", "log2", "proportion", "percent"]


@click.command(cls=Command)
@click.option("--behavior", nargs=2, metavar="COL COL", help="Responses; the numerator first.")
@click.option("--reinforcers", nargs=2, metavar="COL COL", help="Obtained reinforcers.")
@click.option("--time", nargs=2, metavar="COL COL", help="Time spent on each alternative.")
@click.option(
    "--term",
    nargs=3,
    multiple=True,
    metavar="NAME COL COL",
    help="Another ratio, such as amounts, for the concatenated law. Repeatable.",
)
@click.option("--ratios", nargs=2, metavar="COL COL", help="The behavior and reinforcer ratios.")
@click.option("--scale", type=click.Choice(SCALES), help="Of --ratios. [default: by their names]")
@click.option("--side", metavar="COL", help="With a row for each alternative: which one it is.")
@file_options
@row_options
@click.option("--compare", metavar="COL", help="Fit each value, and test their differences.")
@click.option("--keep-summaries", is_flag=True, help="Fit what looks like totals, means or 999s.")
@repeatable("--condition", "COL", "Sum each consecutive run of one value into a point.")
@repeatable("--session", "COL", "The sessions' numbers or dates, if the name does not say so.")
@click.option("--last", type=int, metavar="N", help="Sum only each condition's last N sessions.")
@click.option(
    "--min-sessions", type=int, metavar="N", help="Leave out shorter conditions. [default: --last]"
)
@repeatable("--sum-by", "COL", "Sum all rows with one value into a point, wherever they are.")
@click.option(
    "--unreinforced/--no-unreinforced",
    default=None,
    help="Also fit responses minus reinforcers. [default: if both are evidently counts]",
)
@click.option("--correction", type=float, help="Add this to every count (say 0.5), to keep zeros.")
@click.option("--binomial", is_flag=True, help="Fit by binomial regression, which keeps zeros.")
@click.option("--discriminability", is_flag=True, help="Also fit contingency discriminability.")
@click.option(
    "--successive/--independent",
    default=None,
    help="Whether rows are successive sessions. [default: if there is a session column]",
)
@click.option("--decimal", type=click.Choice([".", ","]), help="The file's decimal mark.")
@trial_options
@event_options
@click.option("--plot", type=Path, metavar="FILE", help="Write a PNG, SVG or PDF figure.")
@monochrome_option
@format_options
def fit(
    files: tuple[str, ...],
    plot: Path | None,
    monochrome: bool,
    as_json: bool,
    as_csv: bool,
    **options: Any,
) -> None:
    """Fit the matching law to counts, ratios, trials or raw files.

    FILES are CSV, TSV or Excel files, folders, or - for standard input. For a row per trial, give
    --choice and --reward, with --condition or --sum-by. For MED-PC files and tables of events,
    give --response and --reinforcer.
    """
    from ..fits.counts import fit_table

    check_output(as_json, as_csv, monochrome, plot)
    result = fit_table(files, **given(options))
    if plot:
        from ..output.files import save_figure
        from ..output.plot import plot_matching

        save_figure(plot_matching(result, monochrome=monochrome), plot, result.notes)
    found = any(one.fit.sensitivity is not None for one in result.fits)
    report(result, as_json, as_csv, found=found)
