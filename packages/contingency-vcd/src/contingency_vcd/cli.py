"""The `contingency-vcd` command. numpy is imported only once there is work to do."""

import functools
import io
import json
import sys
from collections.abc import Callable
from fractions import Fraction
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


def _seconds(text: str) -> float:
    return float(units.seconds(text))


def _microseconds(text: str) -> float:
    return float(units.seconds(text, bare="us") * 10**6)


def _budget(flag: str, name: str) -> Callable[[Any], Any]:
    text = f"Fail if the {name} latency is over this: 5ms, or microseconds."
    return click.option(flag, name, type=_microseconds, metavar="TIME", help=text)


_time = functools.partial(click.option, type=_seconds, metavar="TIME")
_json = click.option("--json", "as_json", is_flag=True, help="Print JSON with every value.")
_timescale = click.option(
    "--timescale",
    type=lambda text: units.seconds(text, bare=""),
    metavar="TIME",
    help="A tick's length, such as 1us, for a VCD that does not state it.",
)
_sample_rate = click.option(
    "--sample-rate",
    type=units.hertz,
    metavar="RATE",
    help="Such as 24MHz, for a file that does not state it.",
)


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
    help="The host's summary or the device's report. Repeat it, one for each FILE.",
)
@click.option("--response-signal", default="D1", metavar="NAME", help="The response marker.")
@click.option("--feeder-signal", default="D0", metavar="NAME", help="The feeder line.")
@click.option(
    "--operandum",
    type=click.IntRange(0),
    metavar="N",
    help="Whose lines these are, in a summary of two operanda.  [default: 1 for D3, else 0]",
)
@click.option(
    "--active-low",
    multiple=True,
    metavar="LINE",
    help="A line that rests high: response, feeder or its signal's name. Repeatable.",
)
@_time("--expected-width", "width_s", help="The commanded feeder time: 50ms, or seconds.")
@_time("--width-tolerance", "tolerance_s", default="0.0001", help="How far a width may be off.")
@_time("--debounce", "debounce_s", default="0", help="Join pulses closer than this, such as 5ms.")
@_budget("--max-median", "median")
@_budget("--max-p95", "p95")
@_budget("--max-p99", "p99")
@_budget("--max-latency", "maximum")
@_timescale
@_sample_rate
@click.option("--plot", metavar="FILE", help="Draw a figure (.png, .pdf or .svg).")
@_json
@_version
def latency(
    files: tuple[str, ...],
    reports: tuple[str, ...],
    response_signal: str,
    feeder_signal: str,
    operandum: int | None,
    active_low: tuple[str, ...],
    width_s: float | None,
    tolerance_s: float,
    debounce_s: float,
    timescale: Fraction | None,
    sample_rate: Fraction | None,
    plot: str | None,
    as_json: bool,
    **budgets: float | None,
) -> None:
    """Time each response to the feeder pulse that answers it.

    Several files are shown side by side, and - is standard input. Exits with 1 after a warning,
    such as an unanswered response or a missed budget, and with 2 if the input cannot be used.
    """
    from .analysis import analyze, check_options
    from .read import read_capture
    from .report import operandum_of, read_report
    from .source import name_of
    from .tables import latency_tables

    budgets_us = {name: limit for name, limit in budgets.items() if limit is not None}
    check_options(width_s, tolerance_s, debounce_s, budgets_us)
    if reports and len(reports) != len(files):
        raise VcdError(
            f"give one --device-report for each of the {len(files)} recordings, in order"
        )
    if len(set(files)) < len(files):
        raise VcdError("a recording is named twice")
    if plot:
        from .plot import check_plot, plot_latency

        check_plot(plot)
    if operandum is None:
        operandum = operandum_of(response_signal)

    if "-" not in files:
        # A recording piped in live ends only after the host has written its summary.
        for path in reports:
            if path != "-" and not Path(path).exists():
                raise VcdError(f"{path}: there is no such device report")

    results, lines = {}, [response_signal, feeder_signal]
    for index, file in enumerate(files):
        capture = read_capture(file, lines, timescale=timescale, sample_rate=sample_rate)
        report = read_report(reports[index], operandum) if reports else None
        try:
            results[name_of(file)] = analyze(
                capture,
                response_signal=response_signal,
                feeder_signal=feeder_signal,
                device_report=report,
                expected_width_s=width_s,
                width_tolerance_s=tolerance_s,
                active_low=active_low,
                debounce_s=debounce_s,
                budgets_us=budgets_us,
            )
        except VcdError as error:
            raise VcdError(f"{name_of(file)}: {error}") from error

    several = len(results) > 1
    warnings = [f"{name}: " * several + text for name in results for text in results[name].warnings]
    if as_json:
        each = [{"file": name} | result.to_dict() for name, result in results.items()]
        whole = {"format_version": 1, "recordings": each, "warnings": warnings}
        click.echo(json.dumps(whole if several else each[0], allow_nan=False))
    else:
        click.echo(latency_tables(results))
    if plot:
        plot_latency(results, plot)
    _finish(warnings)


@main.command(cls=_Command, context_settings=_SETTINGS)
@click.argument("file")
@_timescale
@_sample_rate
@_json
def signals(
    file: str, timescale: Fraction | None, sample_rate: Fraction | None, as_json: bool
) -> None:
    """List the signals in a recording, with their edges."""
    from .read import read_capture
    from .tables import contents, contents_table

    capture = read_capture(file, timescale=timescale, sample_rate=sample_rate)
    click.echo(json.dumps(contents(capture)) if as_json else contents_table(capture))
    _finish(list(capture.warnings))


def _finish(warnings: list[str]) -> None:
    for warning in warnings:
        click.echo(f"Warning: {warning}", err=True)
    if warnings:
        sys.exit(1)
