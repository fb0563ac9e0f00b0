"""The summary of a session that has ended."""

from __future__ import annotations

from typing import Any

from .board import Board
from .clock import align
from .runner import Runner
from .session import Session

SUMMARY_VERSION = 1
_LOG_CAPACITY = 2000


def summarise(
    result: dict[str, Any], board: Board, session: Session, runner: Runner, failures: list[str]
) -> None:
    """Add the outcome to `result`, which holds the settings. A finding means exit code 1."""
    n_bad_lines = board.decoder.n_bad_lines
    result |= {
        "finished": session.finished,
        "stopped": runner.stopped,
        "n_reinforcers": session.n_reinforcers,
        "n_responses": session.n_responses,
        "elapsed_s": round(runner.elapsed_s, 3),
        "n_bad_lines": n_bad_lines,
        "firmware": board.identity,
        "clock": align(board.pings),
        "device": board.report,
        **runner.ledger.summary(
            board.n_responses_made, n_bad_lines, session.program.n_operanda > 1
        ),
    }
    findings, warnings = [], result["warnings"]
    if runner.stopped:
        count = f"{session.n_reinforcers} of {session.target_reinforcers} reinforcers"
        findings.append(f"stopped after {count}: {runner.stopped}")
    if result["lost_seq"] is None:
        findings.append("responses were lost or damaged on the line, and there is no telling which")
    elif lost := result["lost_seq"]:
        findings.append(f"{len(lost)} response line(s) never arrived, from seq {lost[0]}")
    taken = board.n_reinforcers_taken
    if taken is not None and taken != session.n_reinforcers:
        findings.append(
            f"the board received {taken} of {session.n_reinforcers} reinforcer commands"
        )
    result["findings"] = findings + failures
    if n_bad_lines and not runner.stopped:
        warnings.append(f"{n_bad_lines} unreadable or repeated line(s) were skipped")

    report = board.report or {}
    # The original firmware does not say that its log is full.
    silently_full = report.get("n") == _LOG_CAPACITY and not board.identity
    n_untimed = 0
    if report and not silently_full and taken in (None, session.n_reinforcers):
        # Two commands after one response make one entry, so the first of them came late.
        n_untimed = result["n_reinforced_responses"] - report["n"] - report.get("dropped", 0)
    result["n_late_commands"] = n_late = max(runner.ledger.n_overtaken, n_untimed)
    if n_late:
        warnings.append(
            f"the host or the line stalled past the next response {n_late} time(s); the board "
            "times from the latest response, so its report understates those latencies"
        )
    if runner.n_other_operandum:
        warnings.append(f"{runner.n_other_operandum} response(s) on other operanda were skipped")
    if result["realtime"] and not result["realtime"]["applied"]:
        warnings.append(f"--realtime was not applied: {result['realtime']['reason']}")
    if report.get("dropped") or silently_full:
        warnings.append("the board's latency log is full: it holds the first 2,000 latencies only")
