from pathlib import Path
from typing import Any

import click

from . import shared
from .shared import Command, given, repeatable, report

SCALES = ["ratio", "log10", "ln", "log2", "proportion", "percent"]


@click.command(cls=Command)
@shared.files_argument
@click.option(
    "--behavior",
    nargs=2,
    metavar="COL COL",
    help="The responses, numerator first. [default: by their names]",
)
@click.option(
    "--reinforcers",
    nargs=2,
    metavar="COL COL",
    help="The obtained reinforcers. [default: by their names]",
)
@click.option(
    "--time",
    nargs=2,
    metavar="COL COL",
    help="The time spent on each side. [default: by their names]",
)
@click.option(
    "--term",
    nargs=3,
    multiple=True,
    metavar="NAME COL COL",
    help="Another ratio for the concatenated law, such as each reinforcer's amount. Give delays "
    "with their sides swapped. Repeatable.",
)
@click.option(
    "--ratios",
    nargs=2,
    metavar="COL COL",
    help="The behavior ratio and the reinforcer ratio, in place of counts.",
)
@click.option(
    "--scale",
    type=click.Choice(SCALES),
    help="What --ratios hold. [default: by their names, where log means log10]",
)
@click.option(
    "--side",
    metavar="COL",
    help="The side of each row, in a table with a row for each side or event.",
)
@shared.file_options
@shared.where_option
@shared.group_options
@click.option(
    "--compare", metavar="COL", help="Fit each value of this column, and test the differences."
)
@click.option(
    "--keep-summaries",
    is_flag=True,
    help="Fit the numbers as they stand, even if they look like summary rows, copies, running "
    "totals, gross outliers, false starts or codes such as 999.",
)
@repeatable("--condition", "COL", "Sum each consecutive run of one value into a point.")
@repeatable("--session", "COL", "The sessions' numbers or dates, if the name does not say so.")
@click.option(
    "--last",
    type=int,
    metavar="N",
    help="Sum only each condition's last N sessions (rows, where it has no sessions). [default: "
    "all]",
)
@click.option(
    "--min-sessions",
    type=int,
    metavar="N",
    help="Leave out conditions with fewer sessions. [default: --last]",
)
@repeatable("--sum-by", "COL", "Sum all rows with one value into a point, wherever they are.")
@click.option(
    "--unreinforced/--no-unreinforced",
    default=None,
    help="Also fit responses minus reinforcers. [default: if both are evidently counts]",
)
@click.option(
    "--correction",
    type=float,
    help="Add this to every count, such as 0.5, to keep rows with a zero. [default: 0]",
)
@click.option("--binomial", is_flag=True, help="Fit by binomial regression, which keeps zeros.")
@click.option("--discriminability", is_flag=True, help="Also fit contingency discriminability.")
@click.option(
    "--successive/--independent",
    default=None,
    help="Whether the points are successive sessions, which get a robust interval. [default: if "
    "there is a session column and rows are not summed]",
)
@click.option(
    "--decimal",
    type=click.Choice([".", ","]),
    help="The file's decimal mark. [default: what the numbers show]",
)
@shared.date_option
@shared.coding_options
@shared.event_options
@click.option(
    "--plot",
    type=Path,
    metavar="FILE",
    help="Draw a panel for each subject, at most 100, as PNG, SVG or PDF.",
)
@shared.monochrome_option
@shared.format_options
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
    give --response and --reinforcer. The exit status is 1 if no subject has a line.
    """
    from ..fits.counts import fit_table

    shared.check_output(as_json, as_csv, monochrome, plot)
    result = fit_table(files, **given(options))
    if plot:
        from ..output.files import save_figure
        from ..output.plot import plot_matching

        save_figure(plot_matching(result, monochrome=monochrome), plot, result.notes)
    has_line = any(one.fit.sensitivity is not None for one in result.fits)
    report(result, as_json, as_csv, has_estimate=has_line)
