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
_json = click.option("--json", "as_json", is_flag=True, help="Print JSON.")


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


def _setting(flag: str, kind: Any, text: str, metavar: str | None = None) -> Callable[..., Any]:
    """An option of `run`, with the default of run_crf's keyword."""
    default = (run_crf.__kwdefaults__ or {})[flag[2:].replace("-", "_")]
    if kind is bool:
        return click.option(flag, is_flag=True, help=text)
    return click.option(flag, type=kind, default=default, help=text, metavar=metavar)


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
    "--port", help="Serial port, or sim for the virtual chamber.", show_default="a Teensy"
)
@_setting("--dsl", str, 'Schedule, such as "FR 5" or "Conc(VI 30s, VI 90s, COD=2s)".')
@_setting("--reinforcers", int, "End after this many.  [default: 200, unless it ends by time]")
@_setting("--session-time", float, "End after this long.", "SECONDS")
@_setting("--duration", float, "How long the feeder is on, up to 30.  [default: 0.05]", "SECONDS")
@_setting(
    "--max-duration",
    float,
    "Give up then.  [default: 600, 4 hours with --levers, never if it ends by time]",
    "SECONDS",
)
@_setting("--seed", int, "For random schedules and jitter. Drawn and recorded if not given.")
@_setting("--okl", _FILE, "Write the session log.")
@_setting("--summary", _FILE, "Write the summary JSON.")
@_setting("--vcd", _FILE, "Record the virtual chamber's pins.")
@_setting("--overwrite", bool, "Replace files that exist.")
@_setting("--subject-id", str, "Name the subject in the log.")
@_setting("--levers", bool, "Take responses from the levers, not from the simulated subject.")
@_setting(
    "--debounce", float, "A lever's least time up between presses.  [default: 0.01]", "SECONDS"
)
@_setting("--one-feeder", bool, "Both levers pay at the first feeder.")
@_setting("--switches", _FILE, "Work the virtual chamber's levers from this file.")
@_setting(
    "--period", float, "The simulated subject's time between responses.  [default: 0.3]", "SECONDS"
)
@_setting("--jitter", float, "Vary that time by up to this, either way.", "SECONDS")
@_setting("--sensitivity", float, "Its a on Conc, from 0 to 3.  [default: 1]")
@_setting("--bias", float, "Its b on Conc, as a ratio from 0.01 to 100.  [default: 1]")
@_setting("--spin", bool, "Use a whole core for the lowest latency.")
@_setting("--realtime", bool, "Ask for real-time scheduling (Linux, macOS).")
@_setting("--simulated-clock", bool, "Run the virtual chamber without waiting. Times nothing.")
@_setting("--proto", click.Choice(["json", "rs"]), "Wire format.")
@_setting("--baud", int, "A Teensy ignores it.")
@_setting("--report-timeout", float, "How long to wait for the board or a busy port.", "SECONDS")
@_json
@_version
def run(as_json: bool, **settings: Any) -> None:
    """Run one session. Exit 1 if it ended early, lost lines or got no report."""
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

    found = find_ports()
    if as_json:
        _print(json.dumps({"ports": [port._asdict() for port in found]}))
        return
    for port in found:
        what = f"Teensy, serial {port.serial_number}" if port.teensy else port.description
        _print(f"{port.port:24} {port.usb_id or '':9}  {what}")
    _print(f"{'sim':24} {'':9}  the virtual chamber")


@main.command(cls=_Command)
@click.argument("logs", nargs=-1, required=True, type=_FILE)
@click.option("-o", "--out", type=_FILE, help="Write the table here instead of printing it.")
@click.option("--overwrite", is_flag=True, help="Replace that file if it exists.")
@_json
def counts(logs: tuple[Path, ...], out: Path | None, overwrite: bool, as_json: bool) -> None:
    """Total concurrent sessions as CSV for `contingency-matching fit`, oldest first."""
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
