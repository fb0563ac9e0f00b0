"""A real animal's sessions: read from its file, and kept with the run's settings."""

from __future__ import annotations

import os
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass, replace
from itertools import groupby
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np

import contingency_matching as matching

from ...errors import LlmError, translating
from .spread import Bools, Floats, Ints

# The two columns of probabilities, and the options of `learn_table` that say how a file is read.
READING_OPTIONS = (
    *("choice", "reward", "options", "missed", "rewarded", "amounts", "forced", "free_reward"),
    *("probability", "trial", "session", "subject", "where", "ignore", "sheet", "encoding"),
)
# One reading of a file beats another if its rewards are this much likelier, in natural logarithms.
_CLEAR_LEAD = 5.0
_CODES = {0: "1", 1: "2", matching.MISSED: "-"}


class Block(NamedTuple):
    """Successive trials with the same two probabilities."""

    n_trials: int
    p1: float
    p2: float


@dataclass(frozen=True)
class Session:
    """One session, with a character per trial, so that it is small in run.json.

    Attributes:
        choices: 1, 2, or - for a missed trial.
        rewards: 1 or 0.
        forced: 1 for a trial that was no free choice.
        blocks: The schedule.
    """

    choices: str
    rewards: str
    forced: str
    blocks: tuple[Block, ...]

    @classmethod
    def of(cls, choices: Ints, rewards: Floats, forced: Bools, probabilities: Floats) -> Session:
        """A session from its arrays."""
        runs = groupby(map(tuple, probabilities.tolist()))
        return cls(
            "".join(_CODES[choice] for choice in choices.tolist()),
            "".join(np.where(rewards > 0, "1", "0")),
            "".join(np.where(forced, "1", "0")),
            tuple(Block(len(list(trials)), *pair) for pair, trials in runs),
        )

    def arrays(self) -> tuple[Ints, Floats, Bools, Floats]:
        """Choices, rewards, which trials were forced, and (trials, 2) probabilities."""
        positions = {code: position for position, code in _CODES.items()}
        blocks = np.array(self.blocks)
        return (
            np.array([positions[code] for code in self.choices]),
            np.array(list(self.rewards), dtype=float),
            np.array(list(self.forced)) == "1",
            np.repeat(blocks[:, 1:], blocks[:, 0].astype(int), axis=0),
        )


@dataclass(frozen=True)
class Animal:
    """One animal's trials and schedule.

    Attributes:
        name: Its file's name.
        baited: Whether its rewards waited until they were collected.
        sessions: In the file's order.
        notes: How the file was read.
    """

    name: str
    baited: bool
    sessions: tuple[Session, ...]
    notes: tuple[str, ...]

    def up_to(self, n_trials: int) -> Animal:
        """The same animal with only the first trials of each session."""
        if all(len(session.choices) <= n_trials for session in self.sessions):
            return self
        cut = [
            Session.of(
                choices[:n_trials], rewards[:n_trials], forced[:n_trials], set_ups[:n_trials]
            )
            for choices, rewards, forced, set_ups in map(Session.arrays, self.sessions)
        ]
        note = f"Of all these, only each session's first {n_trials} trials are used"
        return replace(self, sessions=tuple(cut), notes=(*self.notes, note))

    def to_json(self) -> dict[str, Any]:
        """What a run folder stores, so that it is resumed and reported without the file."""
        sessions = [
            asdict(session) | {"blocks": list(map(list, session.blocks))}
            for session in self.sessions
        ]
        return vars(self) | {"sessions": sessions, "notes": list(self.notes)}

    @classmethod
    def from_json(cls, stored: Mapping[str, Any]) -> Animal:
        """The inverse of `to_json`."""
        try:
            sessions = tuple(
                Session(**each | {"blocks": tuple(Block(*block) for block in each["blocks"])})
                for each in stored["sessions"]
            )
            return cls(stored["name"], stored["baited"], sessions, tuple(stored["notes"]))
        except (KeyError, TypeError):
            raise LlmError("like is the path of a file of trials") from None


def read_animal(
    path: str | os.PathLike[str], options: Mapping[str, Any], baited: bool | None
) -> Animal:
    """Read one animal's trials as `contingency-matching learn` does, with their probabilities.

    Args:
        path: The file.
        options: Any of `READING_OPTIONS`.
        baited: What to assume if the rewards do not show whether the schedule was baited.

    Raises:
        LlmError: If the file cannot be read, holds several animals or rewards of several sizes,
            or its rewards contradict its probabilities.
    """
    reading = dict(options)
    columns = reading.pop("probability", ())
    if unknown := sorted(reading.keys() - set(READING_OPTIONS)):
        known = ", ".join(READING_OPTIONS)
        raise LlmError(f"like_options has no {unknown[0]!r}; it takes {known}")
    name = Path(path).name
    with translating(matching.MatchingError):
        sheet, encoding = reading.pop("sheet", None), reading.pop("encoding", None)
        table = matching.read_table(path, sheet=sheet, encoding=encoding)
        columns = _probability_columns(table, columns)
        reading = _confirmed_codes(table, reading) | reading
        learned = matching.learn_table(table, model="policy compression", **reading)
        if len(learned.fits) > 1:
            pick = " ".join(
                f"--where {shlex.quote(f'{column}={value}')}"
                for column, value in learned.fits[0].group.items()
            )
            raise LlmError(f"{name} holds {len(learned.fits)} subjects; pick one, as with {pick}")
        trials = learned.fits[0].trials
        used = table.take(np.searchsorted(table.row_numbers, trials.row_numbers))
        probabilities = matching.read_numbers(used, columns)
    if (is_odd := ~((probabilities >= 0) & (probabilities <= 1)).all(axis=1)).any():
        raise LlmError(
            f"{used.place(is_odd.argmax())}: {' and '.join(columns)} must be probabilities, "
            "between 0 and 1"
        )
    if len(np.unique(trials.rewards[trials.rewards > 0])) > 1:
        raise LlmError(
            f"{name} has rewards of several sizes, but foraging pays one point; "
            "to count them alike, give each with --rewarded"
        )
    sessions = []
    for label in dict.fromkeys(trials.sessions.tolist()):
        own = trials.sessions == label
        sessions.append(
            Session.of(
                trials.choices[own], trials.rewards[own], trials.forced[own], probabilities[own]
            )
        )
    was_baited, note = _baiting(name, sessions, columns, baited)
    sides = ", ".join(f"{c} for choice {o}" for c, o in zip(columns, trials.options, strict=True))
    coding = [line for line in learned.notes if line.startswith(("Choices", "Only rows"))]
    return Animal(name, was_baited, tuple(sessions), (*coding, f"Probabilities: {sides}", note))


def _confirmed_codes(table: matching.Table, given: Mapping[str, Any]) -> dict[str, Any]:
    """The codes that the columns `choice` and `reward` leave in no doubt, as reading options.

    A foraging schedule has two options and rewards of one size. So of three choices, the only
    one that never pays is a miss, and a reward that always equals the choice names its side.
    """
    if given.keys() & {"choice", "reward", "options"}:
        return {}
    try:
        choices, rewards = matching.read_numbers(
            table, [table.find("choice"), table.find("reward")]
        ).T
    except matching.MatchingError:
        return {}  # Words and other columns are for `learn_table` to read, or to ask about.
    is_paid = (rewards > 0) & ~np.isnan(choices)
    paying = np.unique(choices[is_paid])
    others = np.setdiff1d(choices[~np.isnan(choices)], paying)
    codes: dict[str, Any] = {}
    if len(paying) == 2 and len(others) == 1:
        codes["missed"] = [f"{others[0]:g}"]
    if len(paying) == 2 and (rewards == choices)[is_paid].all() and not given.get("amounts"):
        codes["rewarded"] = [f"{code:g}" for code in paying]
    return codes


def _probability_columns(table: matching.Table, given: Sequence[str]) -> list[str]:
    """Columns that are found by their names are later checked against the rewards."""
    names = {name: "".join(filter(str.isalnum, name.casefold())) for name in table.cells}
    numbered = [name for short in ("p1", "p2") for name in names if names[name] == short]
    columns = given or numbered or [name for name in names if "prob" in names[name]]
    if isinstance(columns, str) or len(columns) != 2:
        raise LlmError(
            f"{table.source}: name the column of each option's reward probability, first one "
            f"first, with --probability COL --probability COL; it has {', '.join(names):.400}"
        )
    return [table.find(name) for name in columns]


def _baiting(
    name: str, sessions: Sequence[Session], columns: Sequence[str], assumed: bool | None
) -> tuple[bool, str]:
    """Whether the rewards show baiting, and a note. This also checks the columns against them."""
    # Log likelihoods, by whether it is baited and whether the columns are swapped.
    fits = np.zeros((2, 2))
    n_paid = n_scored = 0
    for choices, rewards, forced, probabilities in map(Session.arrays, sessions):
        scored = (choices != matching.MISSED) & ~forced
        n_paid, n_scored = n_paid + int(rewards[scored].sum()), n_scored + int(scored.sum())
        for baited, swapped in np.ndindex(2, 2):
            set_ups = probabilities[:, ::-1] if swapped else probabilities
            chances = matching.chance_of_reward(choices, set_ups, baited=bool(baited))
            fits[baited, swapped] += _log_likelihood(rewards[scored], chances[scored])
    if not n_scored:
        raise LlmError(f"{name} holds no free choice")
    (unbaited_fit, baited_fit), best = fits[:, 0], fits[:, 0].max()
    flat = _log_likelihood(np.arange(n_scored) < n_paid, np.full(n_scored, n_paid / n_scored))
    if fits[:, 1].max() > max(best, flat - _CLEAR_LEAD) + _CLEAR_LEAD:
        flags = " ".join(f"--probability {shlex.quote(column)}" for column in columns[::-1])
        raise LlmError(
            f"{name}: the rewards fit the probabilities the other way round; give {flags}"
        )
    if flat > best + 2 * _CLEAR_LEAD:
        raise LlmError(
            f"{name}: {' and '.join(columns)} do not predict the rewards; check --probability, "
            "and mark any free rewards with --free-reward"
        )
    if abs(baited_fit - unbaited_fit) > _CLEAR_LEAD:
        is_baited = bool(baited_fit > unbaited_fit)
        return is_baited, f"Its rewards show that it was {'' if is_baited else 'not '}baited"
    if assumed is None:
        raise LlmError(
            f"{name}: its rewards do not show whether they waited to be collected; "
            "give --set baited=true or --set baited=false"
        )
    return assumed, f"It is taken to have been {'' if assumed else 'un'}baited, as given"


def _log_likelihood(rewards: Any, chances: Floats) -> float:
    # A stray reward at a probability of 0 should not rule a reading out.
    return float(np.log(np.clip(np.where(rewards, chances, 1 - chances), 1e-3, 1)).sum())
