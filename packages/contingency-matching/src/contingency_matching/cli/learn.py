from typing import Any

import click

from .shared import format_options, given, repeatable, report, table_options, trial_options


@click.command()
@trial_options
@repeatable(
    "--session",
    "COL",
    "Keep separate values for each value of this column. [default: session, day, date, run, task]",
)
@click.option("--continuous", is_flag=True, help="Carry values over from session to session.")
@table_options
@click.option("--bias", is_flag=True, help="Give every model a side bias.")
@click.option("--initial-value", type=float, help="Where both values start. [default: 0]")
@format_options
def learn(file: str, as_json: bool, as_csv: bool, **options: Any) -> None:
    """Fit and compare learning models on a table of trials.

    FILE is CSV, TSV, Excel or .npz, or - for standard input.
    """
    from ..fits.trials import learn_table

    result = learn_table(file, **given(options))
    report(result, as_json, as_csv, found=any(one.comparison.beta for one in result.fits))
