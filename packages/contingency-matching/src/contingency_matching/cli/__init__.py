"""The contingency-matching command. Each subcommand imports the library only when it runs."""

import click

from .. import __version__
from .beta import beta
from .count import count
from .fit import fit
from .learn import learn
from .plan import plan
from .shared import Commands, trial_file_options

__all__ = ["main", "trial_file_options"]


@click.group(
    cls=Commands,
    commands=[fit, count, learn, beta, plan],
    context_settings={"help_option_names": ["-h", "--help"]},
)
@click.version_option(__version__, prog_name="contingency-matching")
def main() -> None:
    """Fit the generalized matching law and learning models to choice data.

    Results go to standard output, and warnings to standard error. The exit status is 0 when there
    is an estimate, 1 when there is none at all, and 2 for input that cannot be used.
    """
