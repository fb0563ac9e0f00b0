"""Counts from MED-PC sessions: time.code values in one array, or an array for each event."""

import re
from collections import Counter
from collections.abc import Iterable
from dataclasses import dataclass, field, replace

import numpy as np

from ..arrays import Floats, Ints
from ..errors import MatchingError
from ..result import short_list
from ..tables.dates import DAY_S, seconds_of_day
from ..tables.formats.medpc import CODE_DIGITS, Array, Record
from .session import BOTH_FLAGS, EventCodes, Occurrences, SessionCounts, tally

TIME_UNITS_S = (1.0, 0.1, 0.01, 0.001)
LABELS = {"msn": "program", "experiment": "experiment", "group": "group", "box": "box"}
DECIMAL = re.compile(r"0?[.,](\d{1,6})")
LETTER = re.compile(r"([A-Z])(?:\((\d+)\))?", re.IGNORECASE)


def _is_array(text: bytes) -> bool:
    return not text.partition(b"\n")[0].strip()


def _spelt(millionths: int) -> str:
    return f".{millionths:0{CODE_DIGITS}}".rstrip("0").ljust(3, "0")


def contents(record: Record) -> str:
    """The codes that a session has, for a message."""
    coded, plain = [], []
    for letter, text in record.variables.items():
        if _is_array(text):
            array = Array(text)
            tallies = Counter(array.codes().tolist())
            n_values = np.count_nonzero(array.codes() + array.wholes(slice(None)))
            del tallies[0]
            if 1 < len(tallies) <= 60 and tallies.total() > 3 * len(tallies):
                listed = (f"{_spelt(code)} ({n})" for code, n in sorted(tallies.items()))
                coded.append(f"time.code values in array {letter}: {short_list(listed, 60)}")
            elif n_values:
                plain.append(f"{letter} ({n_values})")
    others = [f"{'other arrays' if coded else 'arrays'}: {short_list(plain, 26)}"] if plain else []
    return f"{record.file} has {'; '.join(coded + others) or 'no arrays'}"


def _duration_s(record: Record) -> float | None:
    start, end = (seconds_of_day(record.header.get(f"{at} time", "")) for at in ("start", "end"))
    return None if start is None or end is None else (end - start) % DAY_S


def _values(record: Record, code: str) -> Floats | int:
    """An array's values without its padding, or the total that the code names."""
    letter, _, element = code.upper().rstrip(")").partition("(")
    text = record.variables.get(letter)
    if text is None:
        raise MatchingError(f"there is no variable {letter}: {contents(record)}")
    try:
        values = Array(text).values()
    except ValueError:
        raise MatchingError(f"{record.file}: {letter} holds more than numbers") from None
    if not element and _is_array(text):
        # An array is saved at its full length, with zeros where nothing happened.
        return np.asarray(values[values != 0])
    total = values[int(element or 0) :][:1]
    if not len(total) or total[0] % 1 or total[0] < 0:
        raise MatchingError(f"{record.file}: {code} does not hold a count")
    return int(total[0])


def _variables(record: Record, codes: list[str]) -> dict[str, Occurrences]:
    values = {code: _values(record, code) for code in codes}
    arrays = {code: own for code, own in values.items() if not isinstance(own, int) and len(own)}
    # A first element may count the others. In one array alone, that could be a time by chance.
    counting = [code for code, own in arrays.items() if own[0] == len(own) - 1]
    events = {}
    for code, times in values.items():
        if isinstance(times, int):
            events[code] = Occurrences(times)
            continue
        if code in counting and (len(counting) == len(arrays) > 1 or times[0] > times[1]):
            times = times[1:]
        if (times[1:] < times[:-1]).any():
            raise MatchingError(
                f"{record.file}: array {code} does not hold rising times. If it holds totals, "
                f"name one, as in {code}(1); if time.code values, give a code such as .12"
            )
        events[code] = Occurrences(len(times), times, times)
    return events


@dataclass
class _Counter:
    """Counts sessions one at a time, in the file's own unit of time."""

    codes: EventCodes
    array: str | None
    decimals: dict[str, int]
    seen: set[str] = field(default_factory=set)
    arrays: dict[str, None] = field(default_factory=dict)

    def _coded_array(self, record: Record) -> tuple[Array, Ints] | None:
        """The array that holds the most of the codes."""
        wanted = np.array(list(self.decimals.values()))
        letters = [self.array] if self.array else [*self.arrays, *record.variables]
        best: dict[str, tuple[int, Array, Ints]] = {}
        for letter in dict.fromkeys(letters):
            array = Array(record.variables.get(letter, b""))
            codes = array.codes()
            n_found = sum(bool((codes == code).any()) for code in wanted)
            # Times in seconds have every decimal now and then; codes come again and again.
            sample = codes[:300][codes[:300] > 0]
            is_coded = len(sample) < 100 or 4 * len(set(sample.tolist())) < len(sample)
            if n_found and (is_coded or self.array):
                if letter in self.arrays and n_found == len(wanted):
                    return array, codes
                best[letter] = n_found, array, codes
        most = max((n_found for n_found, _, _ in best.values()), default=0)
        leaders = [letter for letter in best if best[letter][0] == most]
        leaders = [letter for letter in leaders if letter in self.arrays] or leaders
        if len(leaders) > 1:
            choices = " or ".join(f"--array {letter}" for letter in leaders)
            raise MatchingError(f"{record.file}: several arrays hold these codes; give {choices}")
        if not leaders:
            return None
        self.arrays[leaders[0]] = None
        return best[leaders[0]][1:]

    def _time_codes(self, record: Record) -> tuple[dict[str, Occurrences], float]:
        if not (coded := self._coded_array(record)):
            return dict.fromkeys(self.decimals, Occurrences(0, np.empty(0), np.empty(0))), 0
        array, codes = coded
        times = array.wholes(slice(None))
        places = {code: np.flatnonzero(codes == n) for code, n in self.decimals.items()}
        # Some programs store the time since the last event, which falls as often as it rises.
        # Only the user's codes can tell, as others may carry a setting in place of a time.
        steps = np.diff(times[np.sort(np.concatenate(list(places.values())))])
        if 2 * np.count_nonzero(steps < 0) > np.count_nonzero(steps > 0):
            times = np.cumsum(times)
        each = {code: Occurrences(len(at), at, times[at]) for code, at in places.items()}
        return each, float(times[codes > 0].max())

    def count(self, record: Record) -> tuple[SessionCounts, float]:
        """Also gives the time of the last event."""
        if self.decimals:
            events, last = self._time_codes(record)
        else:
            events = _variables(record, self.codes.all)
            last = max(
                (e.times[-1] for e in events.values() if e.n and e.times is not None), default=0
            )
        self.seen |= {code for code, one in events.items() if one.n or not self.decimals}
        header = record.header
        # MED-PC writes 0 where the experimenter typed nothing.
        subject = header.get("subject") if header.get("subject") not in ("", "0") else None
        labels = {name: header.get(key, "") for key, name in LABELS.items()}
        start = f"{header['start date']} {header.get('start time', '')}".strip()
        subject = subject or f"box {labels['box']}"
        counts = tally(events, self.codes, 1.0)
        return SessionCounts(record.file, subject, start, *counts, labels), last


def _decimals(codes: EventCodes, array: str | None, first: Record) -> dict[str, int]:
    """Each time.code decimal in millionths; nothing if the codes are the letters of variables."""
    if codes.all and all(map(LETTER.fullmatch, codes.all)):
        if array:
            raise MatchingError("--array goes with time.code decimals, not with arrays' letters")
        codes.check_distinct({code: code.upper() for code in codes.all})
        return {}
    matches = {code: match for code in codes.all if (match := DECIMAL.fullmatch(code))}
    if not matches or len(matches) < len(codes.all):
        raise MatchingError(
            f"raw MED-PC data need {BOTH_FLAGS}. The codes are either all time.code decimals, "
            f"as in left=.12, or all letters of arrays. {contents(first)}"
        )
    decimals = {code: int(match[1].ljust(CODE_DIGITS, "0")) for code, match in matches.items()}
    codes.check_distinct(decimals)
    return decimals


def _time_unit_s(ratios: list[float]) -> float | None:
    """The unit in which the last events come shortly before the sessions' ends."""
    typical = float(np.median(ratios)) if ratios else 0
    return next((unit for unit in TIME_UNITS_S if 0.7 < typical * unit < 1.02), None)


def count_records(
    records: Iterable[Record],
    codes: EventCodes,
    array: str | None,
    time_unit_s: float | None,
    notes: list[str],
    warnings: list[str],
) -> list[SessionCounts]:
    """The sessions in the order given, with their starts as they were written."""
    sessions: list[SessionCounts] = []
    ratios: dict[str, list[float]] = {}
    counter, example = None, None
    for record in records:
        counter = counter or _Counter(
            codes, array and array.upper(), _decimals(codes, array, record)
        )
        example = example or record
        session, last = counter.count(record)
        sessions.append(session)
        if last and (duration_s := _duration_s(record)):
            ratios.setdefault(session.labels["program"], []).append(last / duration_s)
    if counter is None or example is None:
        return []
    if absent := [code for code in codes.all if code not in counter.seen]:
        where = f" in array {array}" if array else ""
        raise MatchingError(
            f"no session has the code {short_list(absent)}{where}. {contents(example)}"
        )
    arrays = f", array {short_list(counter.arrays)}" if counter.arrays else ""
    notes.append(f"MED-PC{arrays}: {codes.note}")
    return _in_seconds(sessions, ratios, time_unit_s, notes, warnings)


def _in_seconds(
    sessions: list[SessionCounts],
    ratios: dict[str, list[float]],
    time_unit_s: float | None,
    notes: list[str],
    warnings: list[str],
) -> list[SessionCounts]:
    """`ratios` has, for each program, its sessions' last times over their lengths in seconds."""
    # Each program may keep time in its own way.
    usual = _time_unit_s([ratio for own in ratios.values() for ratio in own])
    units = {
        program: time_unit_s
        or _time_unit_s(own)
        or (usual if usual and np.median(own) * usual < 1.02 else None)
        for program, own in ratios.items()
    }
    if len(set(filter(None, units.values()))) > 1:
        odd = (f"{unit:g} s in {name}" for name, unit in units.items() if unit and unit != usual)
        warnings.append(
            f"the time unit seems to be {short_list(odd)}; if those sessions only ended long "
            "after their last event, give --time-unit SECONDS"
        )
    known = short_list(
        f"{unit:g}" for unit in dict.fromkeys([time_unit_s, *units.values()]) if unit
    )
    if known:
        origin = "" if time_unit_s else ", from the length of the sessions"
        notes.append(f"Time unit: {known} s{origin}")
        if time_unit_s and usual and usual != time_unit_s:
            warnings.append(f"the length of the sessions suggests --time-unit {usual:g}")
    for at, session in enumerate(sessions):
        unit = units.get(session.labels["program"], time_unit_s or usual)
        time_s = None
        if session.time_s and unit:
            time_s = {side: round(time * unit, 6) for side, time in session.time_s.items()}
        sessions[at] = replace(session, time_s=time_s)
    if any(one.time_s is None and one.changeovers is not None for one in sessions):
        warnings.append(
            "no time is given where the times go back, or where their unit is unknown; for the "
            "unit, give --time-unit SECONDS"
        )
    return sessions
