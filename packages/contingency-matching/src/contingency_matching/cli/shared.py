"""Options, output and errors that the subcommands share."""

import io
import json
import sys
import warnings
from collections.abc import Callable
from typing import Any

import click

from ..errors import MatchingError

WARNINGS_SHOWN = 30
Decorator = Callable[[Callable[..., None]], Callable[..., None]]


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


table_options = together(
    click.argument("file"),
    repeatable("--by", "COL", "Fit each value of this column. A subject column is always used."),
    click.option("--pool", is_flag=True, help="Fit subjects together, apart from --by columns."),
    repeatable("--where", "TEST", 'Keep rows such as "phase=A,B", "bird!=p4" or "session>=20".'),
    click.option("--sheet", metavar="NAME", help="The sheet of a workbook."),
)
trial_options = together(
    click.option("--choice", metavar="COL", help="Each trial's choice."),
    click.option("--reward", metavar="COL", help="Each trial's reward, 0 or 1."),
    click.option(
        "--options", nargs=2, metavar="A B", help="The two choice codes, first one first."
    ),
    repeatable("--missed", "CODE", "A choice code for a missed trial; a blank is always one."),
    repeatable("--rewarded", "CODE", "A reward code that means a reinforcer, if not just 1."),
)
simulation_options = together(
    click.option(
        "--condition",
        "conditions",
        type=(float, float),
        multiple=True,
        metavar="P1 P2",
        help="Set-up probabilities. Repeatable. [default: the benchmark's five]",
    ),
    click.option("--learning-rate", type=float, help="Of the simulated learner. [default: 0.1]"),
    click.option("--seed", type=int, help="Of the simulation. [default: 0]"),
)
json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")
format_options = together(
    json_option, click.option("--csv", "as_csv", is_flag=True, help="Print CSV.")
)


def given(options: dict[str, Any]) -> dict[str, Any]:
    """The options that the user set; the library holds the defaults."""
    return {name: value for name, value in options.items() if value is not None and value != ()}


def report(result: Any, as_json: bool, as_csv: bool = False, *, found: bool) -> None:
    """Print a result and its warnings. Exit with 1 when it holds no estimate."""
    from ..result import printable

    if as_json and as_csv:
        raise MatchingError("use --json or --csv, not both")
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
    if not found:
        sys.exit(1)
