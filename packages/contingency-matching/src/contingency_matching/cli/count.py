from typing import Any

import click

from . import shared
from .shared import Command, given, repeatable, report


@click.command(cls=Command)
@shared.files_argument
@shared.event_options
@click.option(
    "--side",
    metavar="COL",
    help="An event table's sides, if its events do not name them. [default: the column that holds "
    "each SIDE]",
)
@shared.date_option
@shared.file_options
@repeatable("--by", "COL", "In an event table, start a new row of counts where this changes.")
@shared.json_option
def count(files: tuple[str, ...], as_json: bool, **options: Any) -> None:
    """Count responses, reinforcers, time and changeovers in raw files.

    FILES are MED-PC files, tables with a row for each event (such as pyControl's and FED3's), or
    folders of them. It prints CSV that `fit` reads, with a row for each session, in date order.
    Run it without codes to see those that a file has.
    """
    from ..raw.counting import count_events

    report(count_events(files, **given(options)), as_json, not as_json, has_estimate=True)
