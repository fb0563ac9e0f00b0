"""contingency-llm run"""

from __future__ import annotations

from typing import Any

import click

from .. import __version__
from ..errors import LlmError
from . import options as flags
from . import shared


@click.command(cls=shared.Command, context_settings=shared.HELP)
@click.option("--mock", is_flag=True, help="Run simulated subjects, which --model only names.")
@click.option(
    "--mock-beta",
    "betas",
    type=float,
    multiple=True,
    help="A simulated subject's beta; higher is more random. Repeat it for each.  "
    "[default: 0.2, 0.5]",
)
@click.option("--steps", type=int, help="Trials per participant and condition.  [default: 100]")
@click.option(
    "--condition",
    "conditions",
    type=(float, float),
    multiple=True,
    metavar="P1 P2",
    help="The probability that each button is set up on a trial. Repeat it for each condition.  "
    "[default: five, from 0.1 0.9 to 0.9 0.1]",
)
@click.option(
    "--dsl",
    multiple=True,
    help='A schedule in seconds, such as "Conc(VI 30s, VI 90s, COD=2s)", in place of --condition. '
    "Repeat it for each condition. It needs the schedules extra.",
)
@click.option(
    "--response-time",
    "response_time_s",
    type=float,
    help="Seconds per response with --dsl.  [default: 1]",
)
@click.option(
    "--language", type=click.Choice(["en", "ja"]), help="The prompt's language.  [default: en]"
)
@click.option(
    "--label",
    "labels",
    multiple=True,
    help="A button's name. Give it once for each button.  [default: 1, 2]",
)
@flags.design
@flags.running
@click.version_option(__version__, prog_name="contingency-llm")
def run(mock: bool, betas: tuple[float, ...], **options: Any) -> None:
    """Run the benchmark: does a model use reward, and by what rule?

    The model presses one of two buttons, which pay at different rates. The result is a verdict,
    with the matching law's sensitivity and bias. The same command resumes a run that stopped.
    """
    from ..paradigms.concurrent.benchmark import benchmark_paradigm, mock_subjects

    if not (mock or options["models"]):
        raise LlmError("name a model with --model, or try the simulated subject with --mock")
    if options["response_time_s"] is not None and not options["dsl"]:
        raise LlmError("--response-time needs --dsl")
    own = ("steps", "conditions", "dsl", "response_time_s", "language", "labels")
    paradigm = benchmark_paradigm(**flags.given(options, own), **flags.paradigm_settings(options))
    names = options["models"] or [f"subject-{n + 1}" for n in range(len(betas) or 2)]
    if betas and not (mock and len(betas) == len(names)):
        raise LlmError("--mock-beta needs --mock, and one value for each model")
    if mock:
        subjects = mock_subjects(names, dict(zip(names, betas, strict=False)))
    else:
        subjects = flags.subjects_of(options)

    if len(options["dsl"]) == 1:
        click.echo(
            "Warning: one schedule gives a rule, but no matching line and no test of reward",
            err=True,
        )

    shared.execute(paradigm, subjects, options)
