"""A whole session against a chamber: settings in, files and a summary out."""

from __future__ import annotations

import json
import os
from collections.abc import Callable
from contextlib import AbstractContextManager, ExitStack, closing
from datetime import datetime
from pathlib import Path
from typing import Any

from ..errors import DeviceError, HilError, LogError
from ..logs.files import Output, check_outputs
from ..logs.okl import format_header
from ..logs.summary import SUMMARY_VERSION, findings_of, warnings_of
from ..schedules.parser import parse_schedule
from ..schedules.session import Session
from ..wire.board import Board
from ..wire.clock import align
from ..wire.link import Link
from ..wire.protocol import LOG_CAPACITY, printable
from . import settings
from .loop import Loop, describe
from .realtime import realtime_thread, short_time_slice
from .signals import held_signals

FilePath = str | os.PathLike[str]


def run_crf(
    port: str | None = None,
    *,
    dsl: str = "CRF",
    reinforcers: int | None = None,
    session_time: float | None = None,
    duration: float | None = None,
    okl: FilePath | None = None,
    summary: FilePath | None = None,
    vcd: FilePath | None = None,
    overwrite: bool = False,
    max_duration: float | None = None,
    seed: int | None = None,
    subject_id: str | None = None,
    levers: bool = False,
    debounce: float | None = None,
    one_feeder: bool = False,
    switches: FilePath | None = None,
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
    warn: Callable[[str], object] = lambda warning: None,
) -> dict[str, Any]:
    """Run one session of any schedule on a chamber, as `contingency-hil run` does.

    Times are in seconds. Once the session has begun, a failure ends it and is named in the
    summary's "stopped". Ctrl-C and SIGTERM take effect once the files are complete.

    Args:
        port: A serial port, "sim" for the virtual chamber, or None for the one connected Teensy.
        dsl: The schedule, such as "FR 5" or "Conc(VI 30s, VI 90s, COD=2s)".
        reinforcers: End after this many. 200 if nothing else says when the session ends.
        session_time: End after this long. With `reinforcers`, the first to be reached ends it.
        duration: How long the feeder is on, up to 30. By default as `@reinforcer` says, or 0.05.
        okl: Where to write the session's log.
        summary: Where to write the summary, as JSON.
        vcd: Where to record the virtual chamber's pins.
        overwrite: Replace those files if they exist.
        max_duration: Give up after this long, as a finding. By default 600, or four hours with
            `levers`, or never if the session ends by time.
        seed: For random schedules and jitter. By default that of `@algorithm`, or one is drawn.
        subject_id: The subject's name in the log.
        levers: Take responses from the board's levers, in place of its simulated subject. An FT
            or DRO must then be longer than its reinforcer.
        debounce: A lever must have been up this long for a press to count. 0.01 by default.
        one_feeder: Both levers of a concurrent schedule pay at the first feeder.
        switches: A file that works the virtual chamber's levers. Each line holds the seconds,
            the lever (0 or 1), and 1 for closed or 0 for open.
        period: The simulated subject's time between responses. 0.3 by default.
        jitter: Vary that time uniformly by up to this much, either way.
        sensitivity: The simulated subject's a on a concurrent schedule, from 0 to 3. 1 by default.
        bias: Its b, as a ratio from 0.01 to 100. 1 by default.
        realtime: Ask for real-time scheduling, on Linux or macOS.
        spin: Read the port without sleeping, which takes a whole core.
        simulated_clock: Run the virtual chamber without waiting. This measures no latency.
        proto: The wire format: "json", or "rs", whose responses carry no time or number, and
            so are timed on arrival.
        baud: The port's rate. A Teensy ignores it.
        report_timeout: How long the board may take to answer, and a busy port to come free.
        progress: Is called with the count of reinforcers about once a second.
        warn: Is called with each warning about the schedule, just before the session begins. The
            summary holds them too.

    Returns:
        The summary. Its `findings` are empty if all went well. These are its keys.

        - `format_version` is 1.
        - `dsl`, `target_reinforcers`, `session_time_s`, `reinforcer_duration_s`, `levers`,
          `n_feeders`, `wire_format`, `spin`, `simulated_clock`, `seed` and `subject` are the
          settings. The last two are None if they were not used.
        - `finished` says whether the session ended as planned. `stopped` says why it ended early or
          has no report, or is None.
        - `findings` and `warnings` are the messages. Any finding makes the command exit with 1.
        - `n_reinforcers`, `n_responses` and `elapsed_s` are the host's totals.
          `n_reinforced_responses` leaves out the reinforcers that came by time alone.
        - `n_other_responses` counts responses outside the schedule, and `other_events` counts the
          board's other events by kind.
        - `n_commands_received`, `n_delayed_reinforcers` and `n_skipped_reinforcers` count the
          reinforcers that reached the board, that came over 50 ms late, and that were dropped. Of
          several that fall due by time alone during a stall, only one is given.
        - `reinforced` and `operandum` have an entry for each response that the board made, and
          `lost_seq` lists those whose line never arrived. `operandum` is None with one lever. All
          three are None if lost lines cannot be placed, as in the rs format. With no report, or on
          contingency-bench's firmware, a loss after the last line received is not seen; on that
          firmware in the rs format, no clean loss is.
        - `device` is the board's report, or None. Its `lat_us` times each command from the latest
          response, even one that time alone brought. At least `n_late_commands` of them came after
          a later response, and so are too short.
        - `n_bad_lines` counts unreadable or repeated lines, and `last_bad_line` quotes one.
          `n_implausible_stamps` counts lines with an impossible time.
        - `host_minus_device_ms` is each response's time in transit plus the clocks' offset. It is
          empty in the rs format.
        - `clock` comes from `n_pings` pings. The host's clock was `offset_ms` ahead when the
          board's read `at_device_s`, and that offset grew at `drift_ppm`. `offset_error_ms` and
          `drift_error_ppm` are hard bounds, from half a ping's round trip.
        - `firmware` is the board's identity. It and `clock` are None on contingency-bench's.
        - `realtime` is None unless it was asked for. It then holds `applied`, `reason` and macOS's
          `kern_return`.
        - `unsaved` is present only if the summary's file could not be written.

    Raises:
        HilError: The session never began, because of a setting, a file, the port or the board.
    """
    program = parse_schedule(dsl)
    session = settings.new_session(program, seed, reinforcers, duration, session_time)
    limit_s = settings.time_limit_s(session, max_duration, levers=levers)
    settings.check_line(proto, baud, report_timeout)
    if port != "sim" and (vcd or switches or simulated_clock):
        raise HilError("--vcd, --switches and --simulated-clock need --port sim")
    warnings = list(program.warnings)
    if levers:
        if (period, jitter, sensitivity, bias) != (None, None, None, None):
            raise HilError(
                "--period, --jitter, --sensitivity and --bias set the simulated subject, which "
                "--levers replaces"
            )
        traits = settings.lever_traits(session, proto, debounce, one_feeder)
        warnings += settings.lever_warnings(program)
    elif debounce is not None or one_feeder or switches:
        raise HilError("--debounce, --one-feeder and --switches need --levers")
    else:
        traits = settings.simulated_traits(session, period, jitter, sensitivity, bias)
    check_outputs([Path(path) for path in (okl, summary, vcd) if path], overwrite=overwrite)

    result: dict[str, Any] = {
        "format_version": SUMMARY_VERSION,
        "dsl": dsl,
        "target_reinforcers": session.target_reinforcers,
        "session_time_s": session.session_time_s,
        "reinforcer_duration_s": session.reinforcer_duration_s,
        "seed": session.seed if program.is_random or jitter else None,
        "subject": traits or None,
        "levers": bool(levers),
        "n_feeders": traits.get("operanda", 1),
        "wire_format": proto,
        "spin": spin,
        "simulated_clock": simulated_clock,
        "realtime": None,
    }
    failures: list[str] = []
    with held_signals(pass_on=True) as signals, ExitStack() as files, ExitStack() as line:

        def interrupted() -> bool:
            return bool(signals)

        if port == "sim":
            opening = _virtual_link(vcd, switches, failures, simulated_clock)
        else:
            opening = _serial_link(port, baud, report_timeout, interrupted)
        board = Board(line.enter_context(opening), report_timeout, interrupted)
        try:
            board.greet(proto, session.reinforcer_duration_s)
            board.configure(traits)
        except OSError as error:
            raise DeviceError(describe(error)) from error
        log, summary_file = (
            files.enter_context(closing(Output(Path(path), overwrite=overwrite))) if path else None
            for path in (okl, summary)
        )
        if log:
            log.write(_header(result, subject_id, program.n_operanda))
        for warning in warnings:
            warn(warning)
        loop = Loop(board, session, proto, log, progress, levers=levers)
        if not spin:
            line.enter_context(short_time_slice())
        if realtime:
            result["realtime"] = line.enter_context(realtime_thread(spin=spin))
        try:
            loop.run(limit_s, spin=spin and not simulated_clock)
        finally:
            line.close()
            result |= _outcome(board, session, loop)
            result["findings"] = findings_of(result) + failures
            result["warnings"] = warnings + warnings_of(result)
            try:
                if summary_file:
                    summary_file.write(json.dumps(result, allow_nan=False) + "\n")
            except LogError as error:
                result["unsaved"] = True
                result["findings"].append(str(error))
    return result


# Both import late, so that using the schedules alone does not load pyserial.
def _virtual_link(
    vcd: FilePath | None, switches: FilePath | None, failures: list[str], simulated_clock: bool
) -> AbstractContextManager[Link]:
    from ..wire.virtual import open_virtual

    recording, presses = (Path(path) if path else None for path in (vcd, switches))
    return open_virtual(recording, presses, failures, simulated_clock=simulated_clock)


def _serial_link(
    port: str | None, baud: int, wait_s: float, interrupted: Callable[[], bool]
) -> AbstractContextManager[Link]:
    from ..wire.ports import find_ports, open_port, the_teensy

    return open_port(port or the_teensy(find_ports()), baud, wait_s, interrupted)


def _header(result: dict[str, Any], subject_id: str | None, n_operanda: int) -> str:
    real_clock = "device" if result["wire_format"] == "json" else "monotonic"
    fields: dict[str, str | float | None] = {
        "session_name": "hil-crf",
        "clock_type": "simulated" if result["simulated_clock"] else real_clock,
        "session_start": 0.0,
        "subject_id": None if subject_id is None else str(subject_id),
        "wall_clock_start": datetime.now().astimezone().isoformat(timespec="milliseconds"),
    }
    meta = {"dsl": result["dsl"], "backend": "serial", "decision": "host", "operanda": n_operanda}
    for key in ("reinforcer_duration_s", "target_reinforcers", "session_time_s", "seed"):
        meta[key] = result[key]
    meta |= {f"subject_{key}": value for key, value in (result["subject"] or {}).items()}
    return format_header(fields, meta)


def _outcome(board: Board, session: Session, loop: Loop) -> dict[str, Any]:
    """The summary's keys that are known only at the end."""
    decoder = board.decoder
    outcome = {
        "finished": session.finished,
        "stopped": loop.stopped,
        "n_reinforcers": session.n_reinforcers,
        "n_responses": session.n_responses,
        "n_other_responses": loop.n_other_responses,
        "other_events": dict(loop.other_events),
        "elapsed_s": round(loop.elapsed_s, 3),
        "n_bad_lines": decoder.n_bad_lines,
        "last_bad_line": printable(decoder.last_bad_line) or None,
        "n_implausible_stamps": loop.n_implausible_stamps,
        "n_commands_received": board.n_reinforcers_taken,
        "n_delayed_reinforcers": loop.n_delayed_reinforcers,
        "n_skipped_reinforcers": session.n_skipped_reinforcers,
        "firmware": board.identity,
        "clock": align(board.clock.pings),
        "device": board.report,
    }
    several_operanda = session.program.n_operanda > 1 or loop.n_other_responses > 0
    responses = loop.ledger.summary(board.n_responses_made, decoder.n_bad_lines, several_operanda)
    n_merged = _n_merged_commands(board, session, responses["n_reinforced_responses"])
    return outcome | responses | {"n_late_commands": max(loop.ledger.n_overtaken, n_merged)}


def _n_merged_commands(board: Board, session: Session, n_reinforced_responses: int) -> int:
    """Two commands after one response make one entry in the report, so the first came late."""
    report = board.report
    if not report or board.n_reinforcers_taken not in (None, session.n_reinforcers):
        return 0
    if report["n"] == LOG_CAPACITY and not board.identity:  # The original does not say it is full.
        return 0
    return int(n_reinforced_responses - report["n"] - report.get("dropped", 0))
