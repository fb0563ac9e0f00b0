"""Options, output and errors that the subcommands share."""

import io
import json
import sys
import warnings
from collections import Counter
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from ..errors import MatchingError

WARNINGS_SHOWN = 30
Decorator = Callable[[Callable[..., None]], Callable[..., None]]


class Command(click.Command):
    """Refuses an option that is given twice, where click would keep only the last."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        given = self.make_parser(ctx).parse_args(list(args))[2]
        for option, n_times in Counter(given).items():
            if n_times > 1 and not option.multiple:
                raise click.UsageError(f"{option.opts[0]} is given {n_times} times; give it once")
        return super().parse_args(ctx, args)


class Commands(click.Group):
    def invoke(self, ctx: click.Context) -> Any:
        for stream in (sys.stdout, sys.stderr):
            if isinstance(stream, io.TextIOWrapper):
                stream.reconfigure(errors="backslashreplace")
        warnings.formatwarning = lambda message, *_, **__: f"Warning: {message}\n"
        try:
            return super().invoke(ctx)
        except (MatchingError, click.UsageError) as error:
            from ..result import printable

            text = error.format_message() if isinstance(error, click.UsageError) else str(error)
            click.echo(f"Error: {printable(text)}", err=True)
            ctx.exit(2)


def together(*options: Decorator) -> Decorator:
    def decorate(command: Callable[..., None]) -> Callable[..., None]:
        for option in reversed(options):
            command = option(command)
        return command

    return decorate


def repeatable(flag: str, metavar: str, text: str) -> Decorator:
    return click.option(flag, metavar=metavar, multiple=True, help=f"{text} Repeatable.")


files_argument = click.argument("files", nargs=-1, required=True)
file_options = together(
    repeatable("--subject", "COL", "The subject's column, if its name does not say so."),
    repeatable("--ignore", "COL", "Leave this column unused, even if it would change the answer."),
    click.option(
        "--sheet", metavar="NAME", help="The sheet of a workbook that has several tables."
    ),
    click.option(
        "--encoding",
        metavar="NAME",
        help="The encoding of text files, such as cp1252. [default: detected]",
    ),
)
date_option = click.option(
    "--date-order",
    type=click.Choice(["mdy", "dmy", "ymd"]),
    help="The order of month, day and year. [default: what the dates show]",
)
where_option = repeatable(
    "--where",
    "TEST",
    'Keep only the rows that pass a test, such as "phase=A,B", "bird!=P4" or "session>=20".',
)
group_options = together(
    repeatable("--by", "COL", "Fit each value of this column apart, as each subject is."),
    click.option(
        "--pool", is_flag=True, help="Fit the subjects together. --by columns stay apart."
    ),
)
coding_options = together(
    click.option("--choice", metavar="COL", help="Each trial's choice. [default: by its name]"),
    click.option(
        "--reward",
        metavar="COL",
        multiple=True,
        help="Each trial's reward: 0, 1 or an amount. If each side has its own column, give it "
        "twice. [default: by its name]",
    ),
    click.option(
        "--options",
        nargs=2,
        metavar="A B",
        help="The two choice codes, in order. [default: sorted]",
    ),
    repeatable("--missed", "CODE", "A choice code that marks a missed trial. A blank always does."),
    repeatable(
        "--rewarded", "CODE", "A reward code that means a reinforcer, if that is not just 1."
    ),
    click.option("--amounts", is_flag=True, help="Rewards such as 1 and 2 are amounts, not codes."),
    repeatable("--forced", "COL[=VALUE]", "Marks forced trials, which are not scored."),
    click.option(
        "--free-reward",
        metavar="COL",
        multiple=True,
        help="Marks trials with a free reward, which are not scored. If each side has its own "
        "column, give it twice.",
    ),
)
event_options = together(
    repeatable(
        "--response",
        "SIDE=CODE",
        "One side's responses in raw files. CODE is a time.code decimal (left=.12), a MED-PC "
        "variable (left=L, left=C(1)) or an event (left=poke). The first side is the numerator.",
    ),
    repeatable(
        "--reinforcer",
        "SIDE=CODE",
        "One side's reinforcers. A code given for every side goes to the last response's side.",
    ),
    click.option(
        "--array",
        metavar="LETTER",
        help="MED-PC's time.code array. [default: the one that holds the codes]",
    ),
    click.option(
        "--time-unit",
        type=float,
        metavar="SECONDS",
        help="The unit of the raw times. [default: from the sessions' length, or a name such as "
        "time_ms]",
    ),
    click.option(
        "--event",
        metavar="COL",
        help="An event table's events. [default: the column that holds the codes]",
    ),
    click.option(
        "--event-time",
        metavar="COL",
        help="An event table's times. [default: the column that keeps rising]",
    ),
)


def trial_file_options(command: Callable[..., None]) -> Callable[..., None]:
    """Add the options that say how to read a file of trials, for any click command.

    Args:
        command: The command's function. It gets them under the names of `learn_table`'s keywords.

    Returns:
        The same function.
    """
    trial = click.option(
        "--trial", metavar="COL", help="The trials' numbers or times, if the name does not say so."
    )
    session = repeatable(
        "--session",
        "COL",
        "Values start afresh for each value of this column, as they do for session, day, date, "
        "run and task.",
    )
    return together(coding_options, trial, session, where_option, file_options)(command)


monochrome_option = click.option("--monochrome", is_flag=True, help="Draw in black and white.")
simulation_options = together(
    click.option(
        "--condition",
        "conditions",
        type=(float, float),
        multiple=True,
        metavar="P1 P2",
        help="The probability per trial that each side is baited. Repeatable. [default: the "
        "benchmark's five]",
    ),
    click.option(
        "--learning-rate", type=float, help="The simulated learner's learning rate. [default: 0.1]"
    ),
    click.option("--seed", type=int, help="The seed of the simulation. [default: 0]"),
)
json_option = click.option(
    "--json", "as_json", is_flag=True, help="Print strict JSON, at full precision."
)
format_options = together(
    json_option, click.option("--csv", "as_csv", is_flag=True, help="Print CSV, at full precision.")
)


def given(options: dict[str, Any]) -> dict[str, Any]:
    """The options that the user set; the library holds the defaults."""
    return {name: value for name, value in options.items() if value is not None and value != ()}


def check_output(
    as_json: bool, as_csv: bool, monochrome: bool = False, *plots: Path | None
) -> None:
    """Before the work starts."""
    if as_json and as_csv:
        raise MatchingError("use --json or --csv, not both")
    if monochrome and not any(plots):
        raise MatchingError("--monochrome needs a figure to draw; give --plot FILE")
    for path in filter(None, plots):
        from ..output.files import check_figure_path

        check_figure_path(path)


def report(result: Any, as_json: bool, as_csv: bool = False, *, has_estimate: bool) -> None:
    """Print a result and its warnings. Exit with 1 when it holds no estimate."""
    from ..result import printable

    check_output(as_json, as_csv)
    if as_json:
        click.echo(json.dumps(result.to_dict(), allow_nan=False))
    elif as_csv:
        click.echo(result.to_csv().encode(), nl=False)
    else:
        click.echo(str(result))
    shown = list(result.warnings[:WARNINGS_SHOWN])
    if len(result.warnings) > WARNINGS_SHOWN:
        shown.append(f"{len(result.warnings) - WARNINGS_SHOWN} more; --json lists them all")
    for warning in shown:
        click.echo(f"Warning: {printable(warning)}", err=True)
    if not has_estimate:
        sys.exit(1)
