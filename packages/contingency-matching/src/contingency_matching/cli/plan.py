from typing import Any

import click

from .shared import Command, format_options, given, report, simulation_options


@click.command(cls=Command)
@click.option(
    "--precision", default=0.1, show_default=True, help="Half-width of the 95% interval wanted."
)
@click.option(
    "--measure",
    type=click.Choice(["unreinforced", "total", "beta"]),
    help="A sensitivity, or beta (then 0.1 means about 10%). [default: unreinforced]",
)
@click.option("--beta", type=float, help="Of the subject you expect. [default: 0.2]")
@click.option("--trials", type=int, multiple=True, help="A trial count to try. Repeatable.")
@click.option("--participants", type=int, multiple=True, help="A group size to try. Repeatable.")
@simulation_options
@format_options
def plan(as_json: bool, as_csv: bool, **options: Any) -> None:
    """Find how many trials and participants a precision needs."""
    from ..benchmark.plan import plan_experiment

    result = plan_experiment(**given(options))
    report(result, as_json, as_csv, found=result.recommended is not None)
