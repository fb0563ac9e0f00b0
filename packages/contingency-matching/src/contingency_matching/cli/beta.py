from typing import Any

import click

from .shared import Command, given, json_option, report, simulation_options


# Unknown options pass through, so that a negative sensitivity is not taken for one.
@click.command(cls=Command, context_settings={"ignore_unknown_options": True})
@click.argument("sensitivity", type=float)
@click.option(
    "--trials", "n_trials", type=int, help="Trials per participant and condition. [default: 100]"
)
@click.option(
    "--participants",
    "n_participants",
    type=int,
    help="How many participants were summed. [default: 4]",
)
@simulation_options
@json_option
def beta(sensitivity: float, as_json: bool, **options: Any) -> None:
    """Look up the beta that gives an unreinforced SENSITIVITY.

    Describe the design that was run. With trial-level data, `learn` is more precise.
    The exit status is 1 if no single beta gives this sensitivity.
    """
    from ..benchmark.lookup import look_up_beta

    result = look_up_beta(sensitivity, **given(options))
    report(result, as_json, has_estimate=result.beta is not None)
