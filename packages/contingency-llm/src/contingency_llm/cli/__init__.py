"""The contingency-llm command. Each subcommand imports its work only when it runs."""

import click

from .. import __version__
from .experiment import experiment
from .export import export
from .report import report
from .resume import resume
from .run import run
from .shared import HELP
from .study import study


@click.group(commands=[run, experiment, study, resume, report, export], context_settings=HELP)
@click.version_option(__version__, prog_name="contingency-llm")
def main() -> None:
    """Test language models as animals are tested.

    The exit status is 0 when the work is done, 1 when a run stopped early or had no usable answer,
    and 2 when the input is unusable.
    """
