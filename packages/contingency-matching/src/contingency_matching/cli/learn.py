from pathlib import Path
from typing import Any

import click

from .shared import (
    Command,
    check_output,
    file_options,
    format_options,
    given,
    monochrome_option,
    repeatable,
    report,
    row_options,
    trial_options,
)


def _by_name(ctx: click.Context, option: click.Parameter, given: Any) -> dict[str, Any] | None:
    values = {name: numbers[0] if len(numbers) == 1 else tuple(numbers) for name, *numbers in given}
    if len(values) < len(given):
        raise click.BadParameter("a parameter is named twice")
    return values or None


@click.command(cls=Command)
@trial_options
@click.option("--trial", metavar="COL", help="Trial numbers or times, if the name does not say so.")
@repeatable(
    "--session",
    "COL",
    "Keep separate values for each value of this column, as for session, day, date, run and task.",
)
@click.option("--continuous", is_flag=True, help="Carry values over from session to session.")
@file_options
@row_options
@repeatable("--model", "NAME", "A model to rank, such as hattori2019. [default: all]")
@click.option("--lags", type=int, metavar="N", help="Trials that `lags` looks back. [default: 5]")
@click.option(
    "--fix",
    type=(str, float),
    multiple=True,
    callback=_by_name,
    metavar="NAME VALUE",
    help="Hold a parameter, in every model that has it. Repeatable.",
)
@click.option(
    "--bounds",
    type=(str, float, float),
    multiple=True,
    callback=_by_name,
    metavar="NAME LOW HIGH",
    help="Keep a parameter within a range. Repeatable.",
)
@click.option("--bias", is_flag=True, help="Give every model a side bias.")
@click.option("--initial-value", type=float, help="Where both values start. [default: 0]")
@click.option("--cross-validate", is_flag=True, help="Also score models on held-out sessions.")
@click.option(
    "--by-trial", type=Path, metavar="FILE", help="Write values and prediction errors as CSV."
)
@click.option("--plot", type=Path, metavar="FILE", help="Draw the choices against the model.")
@click.option("--plot-lags", type=Path, metavar="FILE", help="Draw the weights of earlier trials.")
@monochrome_option
@format_options
def learn(
    files: tuple[str, ...],
    by_trial: Path | None,
    plot: Path | None,
    plot_lags: Path | None,
    monochrome: bool,
    as_json: bool,
    as_csv: bool,
    **options: Any,
) -> None:
    """Fit and compare learning models on a table of trials.

    FILES are CSV, TSV, Excel, .npz or NWB files, folders, or - for standard input.
    """
    from ..fits.trials import learn_table
    from ..output import files as written
    from ..output import learning
    from ..result import to_csv

    check_output(as_json, as_csv, monochrome, plot, plot_lags)
    if by_trial:
        written.check_table_path(by_trial, "learning_model")
    if plot_lags and options["model"] and "lags" not in options["model"]:
        raise click.UsageError("--plot-lags needs --model lags among the models")
    result = learn_table(files, **given(options))
    if by_trial:
        with written.replacing(by_trial) as draft:
            draft.write_bytes(to_csv(result.trial_records(), result.notes).encode())
    for path, draw in ((plot, learning.plot_choices), (plot_lags, learning.plot_lags)):
        if path:
            written.save_figure(draw(result, monochrome=monochrome), path, result.notes)
    rankings = [one.comparison for one in result.fits]
    report(result, as_json, as_csv, found=any(r.models and not r.reward_blind for r in rankings))
