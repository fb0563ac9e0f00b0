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
    help="The estimate to plan for: a sensitivity, or ln beta, where 0.1 means about 10%. "
    "[default: unreinforced]",
)
@click.option("--beta", type=float, help="The beta of the subject that you expect. [default: 0.2]")
@click.option(
    "--trials",
    type=int,
    multiple=True,
    help="Trials per condition to try. Repeatable. [default: 50, 100, 200, 500, 1000]",
)
@click.option(
    "--participants",
    type=int,
    multiple=True,
    help="A group size to try. Repeatable. [default: 3, 4, 6, 8, 16, 32]",
)
@simulation_options
@format_options
def plan(as_json: bool, as_csv: bool, **options: Any) -> None:
    """Find how many trials and participants a precision needs.

    The exit status is 1 if no design that is tried reaches it.
    """
    from ..benchmark.plan import plan_experiment

    result = plan_experiment(**given(options))
    report(result, as_json, as_csv, has_estimate=result.recommended is not None)
