"""What a session's summary has to tell the user. `run_crf` lists its keys."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from ..wire.protocol import IGNORED_PRESS, LOG_CAPACITY

SUMMARY_VERSION = 1


def findings_of(summary: Mapping[str, Any]) -> list[str]:
    """What went wrong. Any finding means exit code 1."""
    findings = []
    n_reinforcers, target = summary["n_reinforcers"], summary["target_reinforcers"]
    if summary["stopped"]:
        count = n_reinforcers if target is None else f"{n_reinforcers} of {target}"
        findings.append(f"stopped after {count} reinforcers: {summary['stopped']}")
    if _nothing_was_readable(summary):
        findings.append(f"no response could be read, and {_bad_lines(summary)}")
    if summary["lost_seq"] is None:
        findings.append("responses were lost or damaged on the line, and there is no telling which")
    elif lost := summary["lost_seq"]:
        findings.append(f"{len(lost)} response line(s) never arrived, from seq {lost[0]}")
    if (n_received := summary["n_commands_received"]) not in (None, n_reinforcers):
        findings.append(f"the board received {n_received} of {n_reinforcers} reinforcer commands")
    if n_skipped := summary["n_skipped_reinforcers"]:
        findings.append(
            f"{n_skipped} reinforcer(s) by time alone fell in a stall and were not given"
        )
    if n_presses := summary["other_events"].get(IGNORED_PRESS):
        findings.append(
            f"the levers were pressed {n_presses} time(s), but the responses in this session are "
            "the simulated subject's; pass --levers for a real one"
        )
    return findings


def warnings_of(summary: Mapping[str, Any]) -> list[str]:
    """What the user should know about a session that may still be sound."""
    warnings = []
    if summary["n_bad_lines"] and not _nothing_was_readable(summary):
        warnings.append(_bad_lines(summary))
    if n_late := summary["n_late_commands"]:
        warnings.append(
            f"the host or the line stalled past the next response {n_late} time(s); the board "
            "times from the latest response, so its report understates those latencies"
        )
        if summary["wire_format"] == "rs":
            warnings[-1] += ", and in the rs format those responses were judged as they arrived"
    if n_delayed := summary["n_delayed_reinforcers"]:
        warnings.append(
            f"{n_delayed} reinforcer(s) came over 50 ms late, since the host or the line stalled "
            "or the feeder was still busy; the log gives each delay"
        )
    if n_stamps := summary["n_implausible_stamps"]:
        warnings.append(f"{n_stamps} line(s) had an impossible time, and were timed on arrival")
    if n_other := summary["n_other_responses"]:
        warnings.append(
            f"{n_other} response(s) outside the schedule were logged and earned nothing"
        )
    if summary["realtime"] and not summary["realtime"]["applied"]:
        warnings.append(f"--realtime was not applied: {summary['realtime']['reason']}")
    report = summary["device"] or {}
    # The original firmware does not say that its log is full.
    if report.get("dropped") or (report.get("n") == LOG_CAPACITY and not summary["firmware"]):
        warnings.append("the board's latency log is full: it holds the first 2,000 latencies only")
    return warnings


def _nothing_was_readable(summary: Mapping[str, Any]) -> bool:
    return bool(summary["n_bad_lines"] and not summary["n_responses"])


def _bad_lines(summary: Mapping[str, Any]) -> str:
    text = f"{summary['n_bad_lines']} unreadable or repeated line(s) were skipped"
    return f"{text}, such as: {summary['last_bad_line']}" if summary["last_bad_line"] else text
