"""The contingency-hil command."""

from __future__ import annotations

import contextlib
import csv
import io
import json
import statistics
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any

import click

from .errors import HilError
from .host.run import run_crf
from .host.signals import held_signals
from .logs.counts import Counts, count_log, in_session_order
from .logs.files import check_outputs, write_derived
from .logs.okl import read_okl

_CONTEXT = {"help_option_names": ["-h", "--help"], "show_default": True}
_FILE = click.Path(dir_okay=False, path_type=Path)
_version = click.version_option(package_name="contingency-hil")
_json = click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")


class _Command(click.Command):
    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        # click would keep the last of a repeated option, and drop the others unsaid.
        _, _, given = self.make_parser(ctx).parse_args(list(args))
        for option in given:
            if isinstance(option, click.Option) and not option.is_flag and given.count(option) > 1:
                raise click.UsageError(f"{option.opts[-1]} is given more than once", ctx)
        return super().parse_args(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except HilError as error:
            click.echo(f"Error: {error}", err=True)
            ctx.exit(2)


def _setting(
    flag: str, kind: Any, text: str, metavar: str | None = None, usual: str | None = None
) -> Callable[..., Any]:
    """An option of `run`, with the default of run_crf's keyword. `usual` puts a None in words."""
    if kind is bool:
        return click.option(flag, is_flag=True, help=text)
    default = (run_crf.__kwdefaults__ or {})[flag[2:].replace("-", "_")]
    return click.option(
        flag, type=kind, default=default, help=text, metavar=metavar, show_default=usual or True
    )


def _seconds(flag: str, text: str, usual: str | None = None) -> Callable[..., Any]:
    return _setting(flag, float, text, "SECONDS", usual)


def _print(text: str) -> None:
    """In UTF-8, whatever the console or pipe."""
    try:
        click.echo(text.encode(errors="replace"))
    except BrokenPipeError:
        raise
    except OSError as error:
        with contextlib.suppress(OSError):  # Or Python would try again as it exits.
            sys.stdout.close()
        raise HilError(f"cannot write the output: {error.strerror}") from error


def _warn(messages: list[str]) -> None:
    for message in messages:
        click.echo(f"Warning: {message}", err=True)


@click.group(context_settings=_CONTEXT)
@_version
def main() -> None:
    """Run schedules of reinforcement against an operant chamber, real or virtual."""


@main.command(cls=_Command, context_settings=_CONTEXT)
@click.option(
    "--port", help="The serial port, or sim for the virtual chamber.", show_default="the one Teensy"
)
@_setting("--dsl", str, 'The schedule, such as "FR 5" or "Conc(VI 30s, VI 90s, COD=2s)".')
@_setting("--reinforcers", int, "End after this many reinforcers.", usual="200, if no time is set")
@_seconds("--session-time", "End after this long, or at --reinforcers if that comes first.")
@_seconds("--duration", "How long the feeder is on for a reinforcer, up to 30.", "0.05")
@_seconds(
    "--max-duration",
    "Give up after this long, and exit with 1.",
    "600; 4 hours with --levers; never with --session-time",
)
@_setting("--seed", int, "The seed of random schedules and jitter.", usual="drawn, and recorded")
@_setting("--okl", _FILE, "Write the log of every event here.")
@_setting("--summary", _FILE, "Write the summary here, as JSON.")
@_setting("--vcd", _FILE, "Record the virtual chamber's pins here, as a VCD.")
@_setting("--overwrite", bool, "Replace those files if they exist.")
@_setting("--subject-id", str, "The subject's name in the log.")
@_setting("--levers", bool, "Take responses from the levers, not from the simulated subject.")
@_seconds("--debounce", "A press counts once the lever has been up this long, up to 1.", "0.01")
@_setting("--one-feeder", bool, "Pay both levers of Conc at the first feeder.")
@_setting(
    "--switches",
    _FILE,
    "Work the virtual chamber's levers from this file. The line 2.5 0 1 closes lever 0 at 2.5 s, "
    "and 2.6 0 0 opens it.",
)
@_seconds("--period", "The simulated subject's time between responses.", "0.3")
@_seconds("--jitter", "Vary --period uniformly by up to this much, either way.", "0")
@_setting("--sensitivity", float, "The simulated subject's sensitivity on Conc, 0 to 3.", usual="1")
@_setting("--bias", float, "Its bias on Conc, as a ratio from 0.01 to 100.", usual="1")
@_setting("--spin", bool, "Read the port without sleeping. This needs a free core.")
@_setting(
    "--realtime",
    bool,
    "Ask for real-time scheduling on Linux (needs ulimit -r 10 or CAP_SYS_NICE) or macOS. A "
    "refusal is a warning. It never applies with --spin.",
)
@_setting("--simulated-clock", bool, "Run the virtual chamber without waiting. Times no latency.")
@_setting(
    "--proto", click.Choice(["json", "rs"]), "The wire format. In rs, responses have no time."
)
@_setting("--baud", int, "The port's rate in bits a second. A Teensy ignores it.")
@_seconds("--report-timeout", "How long to wait for the board, or for a busy port.")
@_json
@_version
def run(as_json: bool, **settings: Any) -> None:
    """Run one session of a schedule on a chamber.

    The exit code is 2 if the session could not begin. It is 1 if the session ended early, lost
    responses or reinforcers, or got no report from the board; a warning then says why, and the
    files hold everything up to that moment. A summary that cannot be saved is printed.
    contingency-bench-hil-crf is the same command.
    """
    on_terminal = sys.stderr.isatty()
    shown: list[str] = []

    def progress(n_reinforcers: int) -> None:
        if on_terminal:
            click.echo(f"Reinforcers  {n_reinforcers}\r", nl=False, err=True)

    def warn(warning: str) -> None:
        shown.append(warning)
        _warn([warning])

    with held_signals(pass_on=False):
        summary = run_crf(**settings, progress=progress, warn=warn)
    if on_terminal:
        click.echo(" " * 24 + "\r", nl=False, err=True)
    # A summary that could not be saved is printed, so that it is not lost.
    as_json = as_json or "unsaved" in summary
    try:
        _print(json.dumps(summary, allow_nan=False) if as_json else _describe(summary))
    finally:
        _warn([text for text in summary["warnings"] if text not in shown] + summary["findings"])
    sys.exit(1 if summary["findings"] else 0)


def _describe(summary: dict[str, Any]) -> str:
    simulated, target = summary["simulated_clock"], summary["target_reinforcers"]
    lines = {
        "Schedule": summary["dsl"],
        "Seed": summary["seed"],
        "Reinforcers": f"{summary['n_reinforcers']}" + (f" of {target}" if target else ""),
        "Responses": summary["n_responses"],
        "Elapsed": f"{summary['elapsed_s']:.3f} s" + (" (simulated)" if simulated else ""),
    }
    # The board also times a reinforcer that time alone brought, and that is no latency.
    all_earned = summary["n_reinforced_responses"] == summary["n_reinforcers"]
    if all_earned and not simulated and (latencies_us := (summary["device"] or {}).get("lat_us")):
        maximum = f"{'over ' if summary['n_late_commands'] else ''}{max(latencies_us)}"
        lines["Latency"] = (
            f"median {statistics.median(latencies_us):.0f} us, maximum {maximum} us "
            f"(response to command, as the board timed {len(latencies_us)})"
        )
    if not simulated and (clock := summary["clock"]) and clock["drift_ppm"] is not None:
        lines["Clock"] = (
            "host minus board {offset_ms:.3f} +/- {offset_error_ms:.3f} ms, "
            "drift {drift_ppm:.1f} +/- {drift_error_ppm:.1f} ppm".format(**clock)
        )
    return "\n".join(f"{label:12} {text}" for label, text in lines.items() if text is not None)


@main.command(cls=_Command)
@_json
def ports(as_json: bool) -> None:
    """List the serial ports, and mark each Teensy."""
    from .wire.ports import find_ports

    connected = find_ports()
    if as_json:
        _print(json.dumps({"ports": [port._asdict() for port in connected]}))
        return
    for port in connected:
        what = f"Teensy, serial {port.serial_number}" if port.teensy else port.description
        _print(f"{port.port:24} {port.usb_id or '':9}  {what}")
    _print(f"{'sim':24} {'':9}  the virtual chamber")


@main.command(cls=_Command)
@click.argument("logs", nargs=-1, required=True, type=_FILE)
@click.option("-o", "--out", type=_FILE, help="Write the table here instead of printing it.")
@click.option("--overwrite", is_flag=True, help="Replace that file if it exists.")
@_json
def counts(logs: tuple[Path, ...], out: Path | None, overwrite: bool, as_json: bool) -> None:
    """Total the logs of concurrent sessions as CSV.

    The table is for `contingency-matching fit`. Each of LOGS gives one row, the oldest first. Text
    that a spreadsheet would take for a formula gets a leading apostrophe.
    """
    if out:
        if out.resolve() in {path.resolve() for path in logs}:
            raise HilError(f"{out} is one of the logs; give the table another name")
        check_outputs([out], overwrite=overwrite)
    rows, warnings = [], []
    for path in {path.resolve(): path for path in logs}.values():
        log = read_okl(path)
        rows.append(count_log(log, path.as_posix()))
        warnings += log.warnings
    rows = in_session_order(rows)
    warnings += [f"{row.session} is incomplete: {row.incomplete}" for row in rows if row.incomplete]
    if as_json:
        text = json.dumps({"counts": [row._asdict() for row in rows], "warnings": warnings}) + "\n"
    else:
        table = io.StringIO()
        csv.writer(table, lineterminator="\n").writerows(
            [Counts._fields, *([_as_text(cell) for cell in row] for row in rows)]
        )
        text = table.getvalue()
    if out:
        write_derived(out, text)
    else:
        _print(text.removesuffix("\n"))
    _warn(warnings)


def _as_text(cell: object) -> object:
    """On one line, and never a formula to a spreadsheet."""
    if not isinstance(cell, str):
        return cell
    text = " ".join(cell.split())
    return f"'{text}" if text.startswith(("=", "+", "-", "@")) else text
