"""The user's codes for events, and what is counted in one session."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np

from ..arrays import Bools, Floats, Ints
from ..errors import MatchingError
from ..result import INTERNAL, Result, short_list

# {"left": ".12"}, or ["left=.12"] as on the command line.
SideCodes = Mapping[str, str | float] | Sequence[str]
Tally = tuple[dict[str, int], dict[str, int], dict[str, float] | None, int | None]
BOTH_FLAGS = "--response SIDE=CODE and --reinforcer SIDE=CODE, each once for each side"


def _by_side(given: SideCodes, option: str, spellings: dict[str, str]) -> dict[str, list[str]]:
    if isinstance(given, Mapping):
        given = [f"{side}={code}" for side, code in given.items()]
    codes: dict[str, list[str]] = {}
    for text in [given] if isinstance(given, str) else given:
        side, _, code = (part.strip() for part in text.partition("="))
        if not side or not code:
            raise MatchingError(f"write --{option} as SIDE=CODE, such as left=.12, not {text!r}")
        codes.setdefault(spellings.setdefault(side.casefold(), side), []).append(code)
    return codes


@dataclass(frozen=True)
class EventCodes:
    """The codes of each side's responses and reinforcers. The first side is the numerator."""

    responses: dict[str, list[str]]
    reinforcers: dict[str, list[str]]

    @classmethod
    def of(cls, response: SideCodes, reinforcer: SideCodes) -> "EventCodes":
        spellings: dict[str, str] = {}
        responses = _by_side(response, "response", spellings)
        earned = _by_side(reinforcer, "reinforcer", spellings)
        if responses.keys() != earned.keys() or len(responses) == 1:
            raise MatchingError(
                f"give {BOTH_FLAGS}, with the same two or more sides; the responses have "
                f"{short_list(responses) or 'none'} and the reinforcers "
                f"{short_list(earned) or 'none'}"
            )
        return cls(responses, {side: earned[side] for side in responses})

    @property
    def all(self) -> list[str]:
        sides = [*self.responses.values(), *self.reinforcers.values()]
        return list(dict.fromkeys(code for codes in sides for code in codes))

    @property
    def shared(self) -> list[str]:
        """Reinforcer codes that serve every side, as one hopper between two levers does."""
        own = list(self.reinforcers.values())
        return [code for code in dict.fromkeys(own[0]) if all(code in codes for codes in own)]

    def check_distinct(self, meanings: Mapping[str, object]) -> None:
        """`meanings` says which event each code names, as .12 and .120 name the same one."""
        uses = [meanings[code] for codes in self.responses.values() for code in codes]
        own = [code for codes in self.reinforcers.values() for code in codes]
        uses += [
            meanings[code] for code in [*(c for c in own if c not in self.shared), *self.shared]
        ]
        if len(set(uses)) < len(uses):
            raise MatchingError(
                "a code is given twice; only a reinforcer's code may serve all sides at once"
            )

    @property
    def note(self) -> str:
        def listed(codes: dict[str, list[str]]) -> str:
            return ", ".join(f"{side}={'+'.join(own)}" for side, own in codes.items())

        credit = " (credited to the side of the last response)" if self.shared else ""
        return f"Responses {listed(self.responses)}; reinforcers {listed(self.reinforcers)}{credit}"


@dataclass(frozen=True)
class SessionCounts(Result):
    """One session. What its file does not tell is None.

    Attributes:
        file: The file that it came from.
        subject: The subject, as the file names it.
        start: When it began, as 2024-03-31T09:30:00 or 2024-03-31. Where the dates leave the order
            of day, month and year open, it is as the file writes it.
        responses: The count on each side.
        reinforcers: The count on each side.
        time_s: The time on each side. The gap between two responses belongs to the earlier one,
            and includes any time at the feeder.
        changeovers: How many responses followed one on another side.
        labels: What else the file says of the session, such as its program and box.
        opening: Its first events, by which a copy of its file is known.
    """

    file: str
    subject: str | None
    start: str | None
    responses: dict[str, int]
    reinforcers: dict[str, int]
    time_s: dict[str, float] | None
    changeovers: int | None
    labels: dict[str, str]
    opening: bytes = field(default=b"", repr=False, compare=False, metadata=INTERNAL)


@dataclass(frozen=True, eq=False)
class Occurrences:
    """One code's events. `ranks` order them among other codes' events; `times` have any unit."""

    n: int
    ranks: Floats | Ints | None = None
    times: Floats | None = None


def _is_logged_first(deliveries: Floats | None, responses: Floats | None, last: Ints) -> Bools:
    """Some programs log each reinforcer just before the response that earned it, at one time.

    `last` is the position of the response above each delivery.
    """
    if deliveries is None or responses is None:
        return np.zeros(len(last), dtype=bool)
    padded = np.append(responses, np.nan)  # What lies before the first and after the last.
    with_last, with_next = padded[last] == deliveries, padded[last + 1] == deliveries
    # On a coarse clock, the next response falls on the same tick now and then.
    return np.asarray(with_next & (with_next.sum() > max(with_last.sum(), 0.8 * len(last))))


def tally(events: Mapping[str, Occurrences], codes: EventCodes, time_unit_s: float | None) -> Tally:
    """Responses, reinforcers, time and changeovers, from the events of each code."""
    sides, shared = list(codes.responses), codes.shared
    responses = {side: sum(events[code].n for code in codes.responses[side]) for side in sides}
    earned = {
        side: sum(events[code].n for code in own if code not in shared)
        for side, own in codes.reinforcers.items()
    }
    pecks = [(at, events[code]) for at, side in enumerate(sides) for code in codes.responses[side]]
    ranked = [one.ranks for _, one in pecks if one.ranks is not None]
    hoppers = [ranks for code in shared if (ranks := events[code].ranks) is not None]
    if len(ranked) < len(pecks) or len(hoppers) < len(shared):
        if shared:
            raise MatchingError("a reinforcer that serves all sides needs the times of the events")
        return responses, earned, None, None
    merged = np.concatenate(ranked)
    order = np.argsort(merged, kind="stable")
    chosen = np.repeat([at for at, _ in pecks], [one.n for _, one in pecks])[order]
    timed = [one.times for _, one in pecks if one.times is not None]
    times = np.concatenate(timed)[order] if len(timed) == len(pecks) else None
    for code, ranks in zip(shared, hoppers, strict=True):
        last = np.searchsorted(merged[order], ranks, side="right") - 1
        last += _is_logged_first(events[code].times, times, last)
        for at, n in enumerate(np.bincount(chosen[last[last >= 0]]).tolist()):
            earned[sides[at]] += n
    changeovers = int(np.count_nonzero(chosen[1:] != chosen[:-1]))
    if time_unit_s is None or times is None:
        return responses, earned, None, changeovers
    gaps = np.diff(times)
    if -gaps[gaps < 0].sum() > 0.01 * gaps[gaps > 0].sum():  # The clock was reset.
        return responses, earned, None, changeovers
    spent = np.bincount(chosen[:-1], gaps, len(sides))
    time_s = dict(zip(sides, (spent * time_unit_s).round(6).tolist(), strict=True))
    return responses, earned, time_s, changeovers
