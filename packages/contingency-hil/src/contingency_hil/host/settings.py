"""Checking a session's settings, and settling those that options and annotations share."""

from __future__ import annotations

from math import ceil, inf, isclose

from ..errors import HilError
from ..schedules.program import Program
from ..schedules.session import Session
from ..schedules.tree import Leaf, Tree, concurrents, walk
from ..wire.protocol import MAX_FEEDER_S

DEFAULT_REINFORCERS, DEFAULT_DURATION_S, DEFAULT_MAX_DURATION_S = 200, 0.05, 600.0
DEFAULT_MAX_DURATION_WITH_LEVERS_S = 4 * 3600.0  # Longer than an animal's usual session.
DEFAULT_PERIOD_S, SHORTEST_GAP_S = 0.3, 0.0002
DEFAULT_DEBOUNCE_S = 0.01
_BOOTLOADER_BAUD = 134


def check_range(option: str, value: float, low: float, high: float) -> None:
    if not low <= value <= high:
        raise HilError(f"{option} must be from {low:g} to {high:g}, not {value:g}")


def check_line(proto: str, baud: int, report_timeout_s: float) -> None:
    check_range("--report-timeout", report_timeout_s, 0.001, 3600)
    if proto not in ("json", "rs"):
        raise HilError(f"--proto must be json or rs, not {proto!r}")
    if baud == _BOOTLOADER_BAUD or baud < 1:
        raise HilError(f"--baud must be above 0 and not {_BOOTLOADER_BAUD}, which reboots a Teensy")


def new_session(
    program: Program,
    seed: int | None,
    reinforcers: int | None,
    duration_s: float | None,
    session_time_s: float | None,
) -> Session:
    """A session that obeys both the options and the annotations, or an error."""
    if program.n_operanda > 2:
        raise HilError(f"the schedule has {program.n_operanda} operanda, and the chamber has two")
    if program.unsupported:
        raise HilError(
            f"the chamber cannot obey {', '.join(program.unsupported)}; check the spelling, or "
            "turn it into a comment with --"
        )
    terms = program.terms
    count = _agreed("--reinforcers", reinforcers, "@session_end", terms.target_reinforcers)
    duration_s = _agreed("--duration", duration_s, "@reinforcer", terms.reinforcer_duration_s)
    session_time_s = _agreed("--session-time", session_time_s, "@session_end", terms.session_time_s)
    if count is None and session_time_s is None:
        count = DEFAULT_REINFORCERS
    if count is not None and count % 1:
        raise HilError(f"--reinforcers must be a whole number, not {count:g}")
    duration_s = DEFAULT_DURATION_S if duration_s is None else duration_s
    check_range("the reinforcer's time (--duration)", duration_s, 0, MAX_FEEDER_S)
    return Session(
        program,
        seed=seed,
        reinforcer_duration_s=round(duration_s, 6),  # As the board will time it.
        target_reinforcers=None if count is None else int(count),
        session_time_s=session_time_s,
        record=True,
    )


def _agreed(option: str, given: float | None, annotation: str, noted: float | None) -> float | None:
    if given is None:
        return noted
    if noted is not None and not isclose(given, noted):
        raise HilError(f"{option} says {given} and {annotation} says {noted:g}; drop one of them")
    return float(given)  # JSON takes none of numpy's own number types.


def time_limit_s(session: Session, max_duration_s: float | None, *, levers: bool) -> float:
    """When to give up. A session that ends by time needs no such limit."""
    if max_duration_s is not None:
        check_range("--max-duration", max_duration_s, 0.001, inf)
    if session.session_time_s is None:
        default_s = DEFAULT_MAX_DURATION_WITH_LEVERS_S if levers else DEFAULT_MAX_DURATION_S
        return default_s if max_duration_s is None else max_duration_s
    if max_duration_s is not None and max_duration_s < session.session_time_s:
        raise HilError(
            f"--max-duration {max_duration_s:g} would give up before the session's "
            f"{session.session_time_s:g} s are over; drop it"
        )
    return inf


def lever_traits(
    session: Session, proto: str, debounce_s: float | None, one_feeder: bool
) -> dict[str, float]:
    """The `subject` command's fields for a real subject."""
    if proto == "rs":
        raise HilError("--levers needs --proto json, since rs gives no press its time")
    _check_feeder_rests(session.program.tree, session.reinforcer_duration_s)
    debounce_s = DEFAULT_DEBOUNCE_S if debounce_s is None else float(debounce_s)
    check_range("--debounce", debounce_s, 0, 1)
    # The board has a feeder for each of its operanda, and reads both levers in any case.
    n_feeders = 1 if one_feeder else session.program.n_operanda
    return {"levers": 1, "debounce": debounce_s, "operanda": n_feeders}


def _check_feeder_rests(tree: Tree, duration_s: float) -> None:
    """Refuse a timer that would run out during each of its own reinforcers, and so feed forever."""
    if isinstance(tree, Leaf):
        if tree.kind in ("FT", "DRO") and tree.value <= duration_s:
            raise HilError(
                f"{tree.kind} {tree.value:g}s would keep the feeder on: its time runs from the "
                f"onset of a reinforcer, which lasts {duration_s:g} s; lengthen it, or shorten "
                "the reinforcer"
            )
        return
    # Every other component starts again only when the feeder stops.
    for position, component in enumerate(tree.components):
        if tree.kind == "Conc" or position in tree.durations_s:
            _check_feeder_rests(component, duration_s)


def lever_warnings(program: Program) -> list[str]:
    if any(node.kind in ("Mult", "Chain") for node in walk(program.tree)):
        return ["the chamber has no stimulus lights, so Mult runs as Mix, and Chain as Tand"]
    return []


def simulated_traits(
    session: Session,
    period_s: float | None,
    jitter_s: float | None,
    sensitivity: float | None,
    bias: float | None,
) -> dict[str, float]:
    """The `subject` command's fields for the simulated one. Empty when the original's will do."""
    rules = concurrents(session.program.tree)
    if not rules and (sensitivity, bias) != (None, None):
        raise HilError("--sensitivity and --bias need a concurrent schedule, Conc(...)")
    if not rules and (period_s, jitter_s) == (None, None):
        return {}
    period_s, jitter_s = DEFAULT_PERIOD_S if period_s is None else period_s, jitter_s or 0.0
    check_range("--period", period_s, SHORTEST_GAP_S, 600)
    check_range("--jitter", jitter_s, 0, round(period_s - SHORTEST_GAP_S, 6))
    traits = {"period": float(period_s), "jitter": float(jitter_s)}
    if jitter_s:
        traits["seed"] = session.seed % 2**32
    if rules:
        traits["sensitivity"] = 1.0 if sensitivity is None else float(sensitivity)
        traits["bias"] = 1.0 if bias is None else float(bias)
        check_range("--sensitivity", traits["sensitivity"], 0, 3)
        check_range("--bias", traits["bias"], 0.01, 100)
        # A visit must outlast the changeover delay, or its side could never pay.
        cod_s = max(max([rule.cod_s, *rule.directed_cod_s.values()]) for rule in rules)
        visit = max(rule.frco for rule in rules) + ceil(cod_s / period_s) + 2
        traits |= {"operanda": 2, "visit": visit}
    return traits
