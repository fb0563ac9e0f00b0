"""A concurrent session's totals: one row of the table that the matching law is fitted to."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from datetime import datetime
from math import inf
from typing import NamedTuple

from ..errors import LogError
from .okl import LOST_REINFORCERS, LOST_RESPONSES, Event, Log


class Counts(NamedTuple):
    """One session's totals. Operanda 0 and 1 are the sides _1 and _2.

    Attributes:
        subject: The log's `subject_id`, or "unnamed".
        session: The label that `count_log` was given.
        schedule: The schedule's text, where the log has it.
        responses_1: Responses on the first side, with those made during a reinforcer.
        responses_2: The same on the second.
        reinforcers_1: Reinforcers on the first side.
        reinforcers_2: The same on the second.
        time_1_s: Time from each response on the first side to the next changeover or the end,
            less the time that a feeder was on.
        time_2_s: The same on the second.
        start: When the session began, in ISO 8601. Empty if the log does not say.
        incomplete: Why these totals may fall short of the session's. Empty for a sound log.
    """

    subject: str
    session: str
    schedule: str
    responses_1: int
    responses_2: int
    reinforcers_1: int
    reinforcers_2: int
    time_1_s: float
    time_2_s: float
    start: str = ""
    incomplete: str = ""


def count_log(log: Log, session: str) -> Counts:
    """Total a concurrent session, up to its end.

    Args:
        log: From `read_okl`.
        session: A label for the row and for any error, such as the file's name.

    Returns:
        The totals, and whether the log is incomplete.

    Raises:
        LogError: The log is not of a concurrent schedule on operanda 0 and 1, or its time goes
            back.
    """
    responses, reinforcers, time_s = [0, 0], [0, 0], [0.0, 0.0]
    side: int | None = None
    feeding, last_s = False, -inf
    # Without their ends, reinforcers can only be taken as instants.
    ends_are_logged = any(event.type == "reinforcer_end" for event in log.events)
    for event in log.events:
        if event.time_s < last_s:
            raise LogError(f"{session}: time goes back from {last_s} to {event.time_s} s")
        if side is not None and not feeding:
            time_s[side] += event.time_s - last_s
        last_s = event.time_s
        if event.type == "response" and not _is_outside_the_schedule(event, log):
            side = _side(event, session)
            responses[side] += 1
        elif event.type == "reinforcer_start":
            reinforcers[_side(event, session)] += 1
            feeding = ends_are_logged
        elif event.type == "reinforcer_end":
            feeding = False
        elif event.type == "state_change" and event.fields.get("to") == "FINISHED":
            break
    return Counts(
        subject=str(log.header.get("subject_id") or "unnamed"),
        session=session,
        schedule=str(log.meta.get("dsl", log.meta.get("schedule_dsl", ""))),
        responses_1=responses[0],
        responses_2=responses[1],
        reinforcers_1=reinforcers[0],
        reinforcers_2=reinforcers[1],
        time_1_s=round(time_s[0], 3),
        time_2_s=round(time_s[1], 3),
        start=str(log.header.get("wall_clock_start", "")),
        incomplete="; ".join(_shortfalls(log)),
    )


def in_session_order(rows: Iterable[Counts]) -> list[Counts]:
    """By start where every row has one. Otherwise by label, with day2 before day10."""

    def label_key(row: Counts) -> list[tuple[str, int]]:
        parts = re.findall(r"([^0-9]*)([0-9]*)", row.session)
        return [(text, int(digits or -1)) for text, digits in parts]

    by_label = sorted(rows, key=label_key)
    try:
        return sorted(by_label, key=lambda row: datetime.fromisoformat(row.start).timestamp())
    except ValueError:
        return by_label


def _is_outside_the_schedule(response: Event, log: Log) -> bool:
    operandum = response.fields.get("operandum")
    return log.meta.get("operanda") == 2 and type(operandum) is int and operandum >= 2


def _side(event: Event, session: str) -> int:
    operandum = event.fields.get("operandum")
    if type(operandum) is not int or operandum not in (0, 1):
        named = "no operandum" if operandum is None else f"operandum {operandum!r}"
        raise LogError(
            f"{session}: the {event.type} at {event.time_s} s has {named}; counts needs a "
            "concurrent schedule on operanda 0 and 1"
        )
    return operandum


def _shortfalls(log: Log) -> Iterator[str]:
    states, n_lost = set(), {LOST_RESPONSES: 0, LOST_REINFORCERS: 0}
    ids: dict[str, set[int]] = {"response": set(), "reinforcer_start": set()}
    for _, kind, fields in log.events:
        if kind in ids and type(fields.get("id")) is int:
            ids[kind].add(fields["id"])
        elif kind == "state_change":
            states.add(fields.get("to"))
        elif kind == "phase_enter" and (label := fields.get("label")) in n_lost:
            count = str(fields.get("name"))
            n_lost[label] += int(count) if count.isdecimal() and len(count) < 20 else 1
    if n_lost[LOST_RESPONSES]:
        yield f"{n_lost[LOST_RESPONSES]} response(s) lost on the line"
    if n_lost[LOST_REINFORCERS]:
        yield f"{n_lost[LOST_REINFORCERS]} reinforcer(s) never reached the board"
    # Writers number their rows from 0 or from 1.
    n_missing = sum(max(seen) - len(seen - {0}) for seen in ids.values() if seen)
    if n_missing > 0:
        yield f"{n_missing} row(s) missing from the log"
    if log.warnings or ("RUNNING" in states and "FINISHED" not in states):
        yield "ended early"
