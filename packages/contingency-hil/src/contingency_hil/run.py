"""A whole session against a chamber: settings in, files and a summary out."""

from __future__ import annotations

import json
import os
from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack, closing
from datetime import datetime
from math import ceil, inf
from pathlib import Path
from typing import Any

from .board import Board
from .errors import DeviceError, HilError, LogError
from .files import Output, check_outputs
from .link import Link
from .okl import format_header
from .protocol import MAX_FEEDER_S
from .realtime import realtime_thread
from .runner import Runner, describe
from .schedules.parser import parse_schedule
from .schedules.tree import concurrents
from .session import Session
from .signals import held_signals
from .summary import SUMMARY_VERSION, summarise

DEFAULT_PERIOD_S, SHORTEST_GAP_S = 0.3, 0.0002
_BOOTLOADER_BAUD = 134


def run_crf(
    port: str | None = None,
    *,
    dsl: str = "CRF",
    reinforcers: int = 200,
    duration: float = 0.05,
    okl: str | os.PathLike[str] | None = None,
    summary: str | os.PathLike[str] | None = None,
    vcd: str | os.PathLike[str] | None = None,
    overwrite: bool = False,
    max_duration: float = 600.0,
    seed: int | None = None,
    subject_id: str | None = None,
    period: float | None = None,
    jitter: float | None = None,
    sensitivity: float | None = None,
    bias: float | None = None,
    realtime: bool = False,
    spin: bool = False,
    simulated_clock: bool = False,
    proto: str = "json",
    baud: int = 115200,
    report_timeout: float = 5.0,
    progress: Callable[[int], object] = lambda n_reinforcers: None,
) -> dict[str, Any]:
    """Run any schedule on a chamber, and give the summary. Times are in seconds.

    The keywords are the options of `contingency-hil run`. `port` is a serial port, "sim" for the
    virtual chamber, or None for the one Teensy that is connected. `progress` is told the count of
    reinforcers about once a second.

    HilError means that the session never began. Once it has, a failure ends it and is named in
    the summary's "stopped". Ctrl-C and SIGTERM take effect once the files are complete.
    """
    program = parse_schedule(dsl)
    if program.n_operanda > 2:
        raise HilError(f"the schedule has {program.n_operanda} operanda, and the chamber has two")
    duration = float(duration)  # JSON takes none of numpy's own number types.
    _check_range("--duration", duration, 0, MAX_FEEDER_S)
    _check_range("--max-duration", max_duration, 0.001, inf)
    _check_range("--report-timeout", report_timeout, 0.001, 3600)
    if proto not in ("json", "rs"):
        raise HilError(f"--proto must be json or rs, not {proto!r}")
    if baud == _BOOTLOADER_BAUD or baud < 1:
        raise HilError(f"--baud must be above 0 and not {_BOOTLOADER_BAUD}, which reboots a Teensy")
    if port != "sim" and (vcd or simulated_clock):
        raise HilError("--vcd and --simulated-clock need --port sim")
    session = Session(
        program,
        seed=seed,
        reinforcer_duration_s=duration,
        target_reinforcers=reinforcers,
        record=True,
    )
    traits = _traits(session, period, jitter, sensitivity, bias)
    check_outputs([Path(path) for path in (okl, summary, vcd) if path], overwrite=overwrite)

    result: dict[str, Any] = {
        "format_version": SUMMARY_VERSION,
        "dsl": dsl,
        "target_reinforcers": int(reinforcers),
        "reinforcer_duration_s": duration,
        "seed": session.seed if program.is_random or jitter else None,
        "subject": traits or None,
        "wire_format": proto,
        "spin": spin,
        "simulated_clock": simulated_clock,
        "realtime": None,
        "warnings": list(program.warnings),
    }
    failures: list[str] = []
    with held_signals(pass_on=True) as signals, ExitStack() as files, ExitStack() as line:
        link = line.enter_context(_connect(port, baud, vcd, failures, simulated_clock))
        board = Board(link, report_timeout, lambda: bool(signals))
        _prepare(board, proto, duration, traits)
        log, summary_file = (
            files.enter_context(closing(Output(Path(path), overwrite=overwrite))) if path else None
            for path in (okl, summary)
        )
        if log:
            log.write(_header(result, subject_id, link.clock_type))
        runner = Runner(board, session, proto, log, progress)
        if realtime:
            result["realtime"] = line.enter_context(realtime_thread(spin=spin))
        try:
            runner.run(max_duration, spin=spin and not simulated_clock)
        finally:
            line.close()
            summarise(result, board, session, runner, failures)
            try:
                if summary_file:
                    summary_file.write(json.dumps(result, allow_nan=False) + "\n")
            except LogError as error:
                result["unsaved"] = True
                result["findings"].append(str(error))
    return result


def _check_range(option: str, value: float, low: float, high: float) -> None:
    if not low <= value <= high:
        raise HilError(f"{option} must be from {low:g} to {high:g}, not {value:g}")


def _traits(
    session: Session,
    period_s: float | None,
    jitter_s: float | None,
    sensitivity: float | None,
    bias: float | None,
) -> dict[str, float]:
    """The `subject` command's fields. Empty when the original's subject will do."""
    rules = concurrents(session.program.tree)
    if not rules and (sensitivity, bias) != (None, None):
        raise HilError("--sensitivity and --bias need a concurrent schedule, Conc(...)")
    if not rules and (period_s, jitter_s) == (None, None):
        return {}
    period_s, jitter_s = DEFAULT_PERIOD_S if period_s is None else period_s, jitter_s or 0.0
    _check_range("--period", period_s, SHORTEST_GAP_S, 600)
    _check_range("--jitter", jitter_s, 0, round(period_s - SHORTEST_GAP_S, 6))
    traits = {"period": float(period_s), "jitter": float(jitter_s)}
    if jitter_s:
        traits["seed"] = session.seed % 2**32
    if rules:
        traits["sensitivity"] = 1.0 if sensitivity is None else float(sensitivity)
        traits["bias"] = 1.0 if bias is None else float(bias)
        _check_range("--sensitivity", traits["sensitivity"], 0, 3)
        _check_range("--bias", traits["bias"], 0.01, 100)
        # A visit must outlast the changeover delay, or its side could never pay.
        cod_s = max(max([rule.cod_s, *rule.directed_cod_s.values()]) for rule in rules)
        visit = max(rule.frco for rule in rules) + ceil(cod_s / period_s) + 2
        traits |= {"operanda": 2, "visit": visit}
    return traits


def _connect(
    port: str | None,
    baud: int,
    vcd: str | os.PathLike[str] | None,
    failures: list[str],
    simulated_clock: bool,
) -> AbstractContextManager[Link]:
    # Imported late, so that using the schedules alone does not load pyserial.
    if port == "sim":
        from .virtual import open_virtual

        return open_virtual(Path(vcd) if vcd else None, failures, simulated_clock=simulated_clock)
    from .ports import find_ports, open_port, the_teensy

    return open_port(port or the_teensy(find_ports()), baud)


def _prepare(board: Board, proto: str, duration_s: float, traits: dict[str, float]) -> None:
    try:
        board.greet(proto, duration_s)
        if board.identity:
            board.configure(traits)
        elif traits:
            raise DeviceError(
                "this board runs the original firmware, which has one operandum and a fixed pace; "
                "upload firmware/teensy41 for Conc, --period and --jitter"
            )
    except OSError as error:
        raise DeviceError(describe(error)) from error


def _header(settings: dict[str, Any], subject_id: str | None, clock_type: str) -> str:
    fields: dict[str, str | float | None] = {
        "session_name": "hil-crf",
        "clock_type": clock_type,
        "session_start": 0.0,
        "subject_id": None if subject_id is None else str(subject_id),
        "wall_clock_start": datetime.now().astimezone().isoformat(timespec="milliseconds"),
    }
    meta = {"dsl": settings["dsl"], "backend": "serial", "decision": "host"}
    meta |= {key: settings[key] for key in ("reinforcer_duration_s", "seed")}
    meta |= {f"subject_{key}": value for key, value in (settings["subject"] or {}).items()}
    return format_header(fields, meta)
