"""The `contingency-vcd` command. numpy is imported only once there is work to do."""

import functools
import io
import json
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from . import __version__, units
from .errors import VcdError

_SETTINGS = {"help_option_names": ["-h", "--help"], "show_default": True, "max_content_width": 100}
_version = click.version_option(__version__, prog_name="contingency-vcd")


class _Unusable(click.ClickException):
    exit_code = 2


class _Command(click.Command):
    """Gives any error as one message, and survives a console that is not UTF-8."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        try:
            # click would keep the last of a repeated option, and drop the others in silence.
            _, _, given = self.make_parser(ctx).parse_args(list(args))
            for option in given:
                is_single = isinstance(option, click.Option) and not option.is_flag
                if is_single and not option.multiple and given.count(option) > 1:
                    raise click.UsageError(f"give {option.opts[0]} only once")
            return super().parse_args(ctx, args)
        except click.UsageError as error:
            raise _Unusable(error.format_message()) from error

    def invoke(self, ctx: click.Context) -> Any:
        if isinstance(sys.stdout, io.TextIOWrapper):
            sys.stdout.reconfigure(errors="backslashreplace")
        try:
            return super().invoke(ctx)
        except VcdError as error:
            raise _Unusable(str(error)) from error
        except MemoryError as error:
            raise _Unusable("out of memory; leave out any line that is a clock") from error


def _seconds(text: str) -> float:
    return float(units.seconds(text))


def _microseconds(text: str) -> float:
    return float(units.seconds(text, bare="us") * 10**6)


def _threshold(text: str) -> tuple[str, tuple[float, float]]:
    name, _, levels = text.rpartition("=")
    low, _, high = levels.partition(":")
    return name.strip(), (units.volts(low), units.volts(high or low))


def _budget(flag: str, name: str) -> Callable[[Any], Any]:
    text = f"Exit with 1 if the {name} latency is over this, such as 5ms. A bare number is in us."
    return click.option(flag, name, type=_microseconds, metavar="TIME", help=text)


_time = functools.partial(click.option, type=_seconds, metavar="TIME")
_json = click.option("--json", "as_json", is_flag=True, help="Print JSON with every value.")


def _reading(command: Callable[..., None]) -> Callable[..., None]:
    """Add the options for what a file does not state, which the command gets as `reading`."""

    @click.option(
        "--timescale",
        type=lambda text: units.seconds(text, bare=""),
        metavar="TIME",
        help="The unit of the file's times, such as 1us, if it does not state one.",
    )
    @click.option(
        "--sample-rate",
        type=units.hertz,
        metavar="RATE",
        help="The sample rate, such as 24MHz, if the file does not state it.",
    )
    @click.option(
        "--time-column", metavar="NAME", help="The label of a CSV's time column, if it is unusual."
    )
    @click.option(
        "--threshold",
        type=_threshold,
        multiple=True,
        metavar="[NAME=]VOLTS",
        help="Read a CSV's analog traces as high above this level, such as 1.65. Two levels,"
        " such as 0.8:2, give hysteresis. Repeat it with NAME= to set single channels.",
    )
    @functools.wraps(command)
    def with_reading(**given: Any) -> None:
        reading = {key: given.pop(key) for key in ("timescale", "sample_rate", "time_column")}
        thresholds = given.pop("threshold")
        reading["threshold"] = dict(thresholds)
        if len(reading["threshold"]) < len(thresholds):
            raise VcdError("give one --threshold for each channel, as NAME=VOLTS")
        command(reading=reading, **given)

    return with_reading


@click.group(context_settings=_SETTINGS)
@_version
def main() -> None:
    """Check a rig's timing from a logic-analyzer recording (VCD, sigrok .sr or CSV)."""


@main.command(cls=_Command, context_settings=_SETTINGS)
@click.argument("files", nargs=-1, required=True, metavar="FILE...")
@click.option(
    "--device-report",
    "reports",
    multiple=True,
    metavar="JSON",
    help="The host's summary or the device's report, which shows missing pulses and times stalls in"
    " full. Give one for each FILE, or none. It is read after a piped recording ends.",
)
@click.option(
    "--response-signal",
    "levers",
    multiple=True,
    default=["D1"],
    metavar="NAME",
    help="The line that marks each response. Repeat it for levers that share the feeder.",
)
@click.option(
    "--feeder-signal", default="D0", metavar="NAME", help="The line that drives the feeder."
)
@click.option(
    "--crf", is_flag=True, help="Warn of any response outside feeding that gets no pulse."
)
@click.option(
    "--operandum",
    type=click.IntRange(0),
    metavar="N",
    help="Which lever of a summary these lines belong to, from 0.",
    show_default="1 for D3, all for several levers, else 0",
)
@click.option(
    "--active-low",
    multiple=True,
    metavar="LINE",
    help="A line that rests high: response, feeder or its signal's name. Repeatable.",
)
@_time(
    "--expected-width",
    "width_s",
    help="Warn of feeder pulses that do not last this long, such as 50ms.",
)
@_time(
    "--width-tolerance",
    "tolerance_s",
    default="100us",
    help="How far a pulse may be from --expected-width.",
)
@_time(
    "--debounce",
    "debounce_s",
    default="0",
    help="Join pulses closer than this, such as 5ms, and time from the first. Under 1 s.",
)
@_budget("--max-median", "median")
@_budget("--max-p95", "p95")
@_budget("--max-p99", "p99")
@_budget("--max-latency", "maximum")
@_reading
@click.option("--plot", metavar="FILE", help="Save a figure as .png, .pdf, .svg, .jpg or .tif.")
@_json
@_version
def latency(
    files: tuple[str, ...],
    reports: tuple[str, ...],
    levers: tuple[str, ...],
    feeder_signal: str,
    crf: bool,
    operandum: int | None,
    active_low: tuple[str, ...],
    width_s: float | None,
    tolerance_s: float,
    debounce_s: float,
    reading: dict[str, Any],
    plot: str | None,
    as_json: bool,
    **budgets: float | None,
) -> None:
    """Time each feeder pulse from the latest response.

    Each FILE is a VCD, a sigrok .sr or a CSV, and - is standard input. Several files are compared
    with the first. A TIME takes a unit (s, ms, us or ns); a bare number is in seconds, except in
    the --max options. Those are budgets, and they also fail if there is no latency to judge.

    The exit code is 1 after any warning, such as a stall or a missed budget, and 2 if the input
    cannot be used. Notes do not count. contingency-bench-hil-latency is the same command.
    """
    from .formats.read import read_capture
    from .formats.source import name_of
    from .latency.analysis import analyze, check_options
    from .latency.report import operandum_of, read_report
    from .output.text import labelled, latency_json, latency_tables
    from .second_look import look_again

    budgets_us = {name: limit for name, limit in budgets.items() if limit is not None}
    check_options(width_s, tolerance_s, debounce_s, budgets_us)
    if reports and len(reports) != len(files):
        raise VcdError(
            f"give one --device-report for each of the {len(files)} recordings, in order"
        )
    if len(set(files)) < len(files):
        raise VcdError("a recording is named twice")
    if plot:
        from .output.plot import check_plot, plot_latency

        check_plot(plot)
    if operandum is None:
        operandum = operandum_of(levers)

    if "-" not in files:
        # A recording piped in live ends only after the host has written its summary.
        for path in reports:
            if path != "-" and not Path(path).exists():
                raise VcdError(f"{path}: there is no such device report")

    results, lines = {}, [*levers, feeder_signal]
    for index, file in enumerate(files):
        capture = read_capture(file, lines, **reading)
        report = read_report(reports[index], operandum) if reports else None
        analyze_lines = functools.partial(
            analyze,
            response_signal=levers,
            feeder_signal=feeder_signal,
            device_report=report,
            crf=crf,
            expected_width_s=width_s,
            width_tolerance_s=tolerance_s,
            active_low=active_low,
            debounce_s=debounce_s,
            budgets_us=budgets_us,
        )
        try:
            result = analyze_lines(capture)
            del capture  # makes room for a second reading
            results[name_of(file)] = look_again(file, lines, reading, result, analyze_lines)
        except VcdError as error:
            raise VcdError(f"{name_of(file)}: {error}") from error

    warnings = labelled({name: result.warnings for name, result in results.items()})
    if as_json:
        click.echo(json.dumps(latency_json(results, warnings), allow_nan=False))
    else:
        click.echo(latency_tables(results))
    if plot:
        plot_latency(results, plot)
    _finish(warnings)


@main.command(cls=_Command, context_settings=_SETTINGS)
@click.argument("file")
@_reading
@_json
def signals(file: str, reading: dict[str, Any], as_json: bool) -> None:
    """List the signals in a recording, and count the edges of each.

    FILE is a VCD, a sigrok .sr or a CSV, and - is standard input.
    """
    from .formats.read import read_capture
    from .output.text import contents, contents_table

    capture = read_capture(file, **reading)
    click.echo(json.dumps(contents(capture)) if as_json else contents_table(capture))
    _finish(list(capture.warnings))


def _finish(warnings: list[str]) -> None:
    for warning in warnings:
        click.echo(f"Warning: {warning}", err=True)
    if warnings:
        sys.exit(1)
