from typing import Any

import click

from .shared import (
    Command,
    date_option,
    event_options,
    file_options,
    files_argument,
    given,
    json_option,
    repeatable,
    report,
)


@click.command(cls=Command)
@files_argument
@event_options
@click.option(
    "--side",
    metavar="COL",
    help="An event table's sides, if its events do not name them. [default: the column that holds "
    "each SIDE]",
)
@date_option
@file_options
@repeatable("--by", "COL", "In an event table, start a new row of counts where this changes.")
@json_option
def count(files: tuple[str, ...], as_json: bool, **options: Any) -> None:
    """Count responses, reinforcers, time and changeovers in raw files.

    FILES are MED-PC files, tables with a row for each event (such as pyControl's and FED3's), or
    folders of them. It prints CSV that `fit` reads, with a row for each session, in date order.
    Run it without codes to see those that a file has.
    """
    from ..raw.counting import count_events

    report(count_events(files, **given(options)), as_json, not as_json, has_estimate=True)
