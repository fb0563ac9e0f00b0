from pathlib import Path
from typing import Any

import click

from . import shared
from .shared import Command, given, repeatable, report


def _by_name(ctx: click.Context, option: click.Parameter, given: Any) -> dict[str, Any] | None:
    values = {name: numbers[0] if len(numbers) == 1 else tuple(numbers) for name, *numbers in given}
    if len(values) < len(given):
        raise click.BadParameter("a parameter is named twice")
    return values or None


@click.command(cls=Command)
@shared.files_argument
@shared.trial_file_options
@click.option("--continuous", is_flag=True, help="Carry values over from session to session.")
@repeatable(
    "--carry-over",
    "COL",
    "Carry values over where this column of --by or --where changes within a session.",
)
@shared.date_option
@shared.group_options
@repeatable("--model", "NAME", "A model to rank, such as hattori2019. [default: all]")
@click.option(
    "--lags",
    type=int,
    metavar="N",
    help="How many trials back the model `lags` looks. [default: 5]",
)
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
@click.option(
    "--cross-validate",
    is_flag=True,
    help="Also score the models on held-out sessions, a fifth at a time.",
)
@click.option(
    "--by-trial",
    type=Path,
    metavar="FILE",
    help="Write each trial's values and prediction error as CSV.",
)
@click.option(
    "--plot",
    type=Path,
    metavar="FILE",
    help="Draw the choices against the model, as PNG, SVG or PDF.",
)
@click.option("--plot-lags", type=Path, metavar="FILE", help="Draw the weights of earlier trials.")
@shared.monochrome_option
@shared.format_options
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

    FILES are CSV, TSV, Excel, .npz or NWB files, folders, or - for standard input. Forced trials,
    trials with a free reward, and single trials that --where or --by leave out are learned
    from, but not scored. --plot and --by-trial use the model with the lowest summed BIC among
    those that you ask for. The exit status is 1 if every subject ignores reward.
    """
    from ..fits.trials import learn_table
    from ..output import files as written
    from ..output import learning
    from ..result import to_csv
    from ..tables.files import paths_in

    shared.check_output(as_json, as_csv, monochrome, plot, plot_lags)
    if by_trial:
        written.check_path(by_trial, ",scored,learning_model,")
        if by_trial.resolve() in [Path(name).resolve() for name in paths_in(files, []) or ()]:
            raise click.UsageError(f"cannot write {by_trial}: it is an input; give a new name")
    outputs = [path.resolve() for path in (by_trial, plot, plot_lags) if path]
    if len(set(outputs)) < len(outputs):
        raise click.UsageError("--by-trial, --plot and --plot-lags each need a file of their own")
    if plot_lags and options["model"] and "lags" not in map(str.lower, options["model"]):
        raise click.UsageError("--plot-lags needs --model lags among the models")
    result = learn_table(files, **given(options))
    if by_trial:
        with written.replacing(by_trial) as draft:
            draft.write_bytes(to_csv(result.trial_records(), result.notes).encode())
    for path, draw in ((plot, learning.plot_choices), (plot_lags, learning.plot_lags)):
        if path:
            written.save_figure(draw(result, monochrome=monochrome), path, result.notes)
    rankings = [one.comparison for one in result.fits]
    report(
        result, as_json, as_csv, has_estimate=any(r.models and not r.reward_blind for r in rankings)
    )
