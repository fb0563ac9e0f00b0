"""A concurrent session's totals: one row of the table that the matching law is fitted to."""

from __future__ import annotations

from typing import NamedTuple

from .errors import LogError
from .okl import Log


class Counts(NamedTuple):
    subject: str
    session: str
    schedule: str
    responses_1: int
    responses_2: int
    reinforcers_1: int
    reinforcers_2: int
    time_1_s: float
    time_2_s: float


def count_log(log: Log, session: str) -> Counts:
    """Operanda 0 and 1 become _1 and _2. `session` labels the row, and any error.

    Time on a side runs from a response there to the next changeover, or to the last row,
    and leaves out the time that a feeder was on.
    """
    totals = {"response": [0, 0], "reinforcer_start": [0, 0]}
    time_s = [0.0, 0.0]
    side: int | None = None
    feeding, last_s = False, -float("inf")
    # Without their ends, reinforcers can only be taken as instants.
    timed = any(event.type == "reinforcer_end" for event in log.events)
    for now_s, kind, fields in log.events:
        if now_s < last_s:
            raise LogError(f"{session}: time goes back from {last_s} to {now_s} s")
        if side is not None and not feeding:
            time_s[side] += now_s - last_s
        last_s = now_s
        if kind in totals:
            operandum = fields.get("operandum")
            if type(operandum) is not int or operandum not in (0, 1):
                found = "no operandum" if operandum is None else f"operandum {operandum!r}"
                raise LogError(
                    f"{session}: the {kind} at {now_s} s has {found}; counts needs a concurrent "
                    "schedule on operanda 0 and 1"
                )
            totals[kind][operandum] += 1
            side = operandum if kind == "response" else side
        if kind in ("reinforcer_start", "reinforcer_end"):
            feeding = timed and kind == "reinforcer_start"
    responses, reinforcers = totals.values()
    return Counts(
        str(log.header.get("subject_id") or "unnamed"),
        session,
        str(log.meta.get("dsl", log.meta.get("schedule_dsl", ""))),
        responses[0],
        responses[1],
        reinforcers[0],
        reinforcers[1],
        round(time_s[0], 3),
        round(time_s[1], 3),
    )
