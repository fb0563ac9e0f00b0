"""How closely choices track a changing schedule. A model and an animal both go through this."""

from __future__ import annotations

import functools
import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

import contingency_matching as matching
from contingency_matching import MISSED

from ...analysis.estimates import Estimate
from .animal import Animal
from .reward_use import reward_p_value
from .spread import Bools, Floats, Ints, jackknife, share_with_margin, with_margin

N_LAGS = 5
MIN_BLOCK_PRESSES = 10
CORRECTION = 0.5  # Added to a block's counts, so that one with a zero is kept.
OFFSETS = np.arange(-10, 31)  # Of the transition curve. 0 is the first trial after a reversal.
N_SHIFTS = 39
MIN_SESSIONS, N_STRETCHES = 4, 10
# A larger weight only says that the choice was as good as certain.
_LARGEST_WEIGHT = 10.0


@dataclass(frozen=True)
class Course:
    """Sessions as (sessions, trials) arrays, which end in missed trials if they are short.

    Attributes:
        choices: 0, 1 or MISSED.
        rewards: 1 or 0.
        forced: True for a trial that was no free choice.
        set_ups: (sessions, trials, 2) probabilities of reward.
        baited: Whether a reward waited until it was collected.
        lengths: Each session's number of trials.
        participants: Each session's participant, from 0.
        named_first: The button that each prompt named first, if that varied.
        p_first: The subject's own probability of button 1, if it gave one.
        schedules_drawn: Whether each participant had one session, on a schedule drawn at random.
    """

    choices: Ints
    rewards: Floats
    forced: Bools
    set_ups: Floats
    baited: bool
    lengths: Ints
    participants: Ints
    named_first: Ints | None = None
    p_first: Floats | None = None
    schedules_drawn: bool = False

    @classmethod
    def of_animal(cls, animal: Animal) -> Course:
        """An animal's own trials."""
        lengths = np.array([len(session.choices) for session in animal.sessions])
        shape = len(lengths), lengths.max()
        choices, rewards = np.full(shape, MISSED), np.zeros(shape)
        forced, set_ups = np.zeros(shape, dtype=bool), np.zeros((*shape, 2))
        for row, session in enumerate(animal.sessions):
            own = row, slice(lengths[row])
            choices[own], rewards[own], forced[own], set_ups[own] = session.arrays()
        return cls(
            choices, rewards, forced, set_ups, animal.baited, lengths, np.zeros_like(lengths)
        )

    @functools.cached_property
    def held(self) -> Bools:
        """The trials that took place."""
        return np.asarray(np.arange(self.choices.shape[1]) < self.lengths[:, None])

    @functools.cached_property
    def free(self) -> Bools:
        """The free choices, which are all that is counted."""
        return np.asarray((self.choices != MISSED) & ~self.forced)

    @functools.cached_property
    def blocks(self) -> Ints:
        """Each trial's block, numbered through all the sessions."""
        begins = np.ones(self.choices.shape, dtype=bool)
        begins[:, 1:] = (self.set_ups[:, 1:] != self.set_ups[:, :-1]).any(axis=2)
        return np.asarray((begins & self.held).cumsum().reshape(begins.shape) - 1)

    @functools.cached_property
    def units(self) -> tuple[str, Ints]:
        """What the intervals take as independent, and each free choice's unit (else -1)."""
        if len(np.unique(self.participants)) > 1:
            name, units = "participants", self.participants[:, None]
        elif self.free.any(axis=1).sum() >= MIN_SESSIONS:
            name, units = "sessions", np.arange(len(self.lengths))[:, None]
        else:
            n_before = self.free.cumsum().reshape(self.free.shape) - 1
            name = f"{N_STRETCHES} stretches of successive trials"
            units = n_before * N_STRETCHES // max(self.free.sum(), 1)
        return name, np.where(self.free, units, -1)


@dataclass(frozen=True)
class Tracking:
    """What one subject's foraging shows.

    Attributes:
        course: The trials.
        reward_p: How often a subject that ignores reward would look this much like a user,
            or None if the trials are too few to test.
        sensitivity: The matching law's slope over the blocks of a session.
        richer_share: The share of choices on the richer button, where the two differ.
        lags: The weights of `contingency_matching.Lags`, by name.
    """

    course: Course
    reward_p: float | None
    sensitivity: Estimate
    richer_share: Estimate
    lags: dict[str, Estimate]

    @property
    def estimates(self) -> dict[str, Estimate]:
        """The numbers on which subjects are compared."""
        latest = {name: self.lags[name] for name in ("rewarded_lag_1", "unrewarded_lag_1")}
        return {"sensitivity": self.sensitivity, **latest, "richer_share": self.richer_share}

    @functools.cached_property
    def rules(self) -> matching.LearnerComparison:
        """The learning models, ranked on these choices."""
        course = self.course
        return matching.compare_learners(
            course.choices,
            course.rewards,
            forced=course.forced if course.forced.any() else None,
            named_first=course.named_first,
            bias=True,
            perseveration=True,
        )

    @functools.cached_property
    def transition(self) -> tuple[Floats, Floats]:
        """The share on the newly richer button at each of `OFFSETS`, and its margin."""
        course = self.course
        places, sides, offsets = _around_reversals(course)
        hits = course.choices.ravel()[places] == sides

        def curve(kept: Bools) -> Floats:
            n_hits, n_all = (
                np.bincount(offsets[kept], weights[kept], len(OFFSETS))
                for weights in (hits, np.ones(len(hits)))
            )
            return np.where(n_all > 0, n_hits / np.maximum(n_all, 1), np.nan)

        return jackknife(curve, course.units[1].ravel()[places])


def track(course: Course) -> Tracking:
    """Measure a course that has at least one free choice."""
    values, margins = jackknife(functools.partial(_slope_and_share, course), course.units[1])
    chance = _chance_levels(course)
    sensitivity = with_margin(values[0], margins[0], "sensitivity over blocks", chance=chance[0])
    presses, _, sessions = block_counts(course, course.free)
    is_one_sided = 2 * (presses == 0).any(axis=1).sum() > len(presses)
    if sensitivity.estimate is None or is_one_sided or len(sessions) < len(set(sessions)) + 2:
        reason = f"too few blocks had {MIN_BLOCK_PRESSES} choices, with some of each button"
        sensitivity = Estimate(None, reason=reason, label=sensitivity.label)
    label = "share on the richer button"
    richer = share_with_margin(values[1], margins[1], label, chance=chance[1])
    if richer.estimate is None:
        richer = Estimate(None, reason="neither button was ever the richer", label=label)
    return Tracking(course, reward_p_value(course), sensitivity, richer, _lag_weights(course))


@functools.lru_cache(maxsize=4)
def track_animal(animal: Animal) -> Tracking:
    """An animal's own measures, which every subject of a run or a study is set beside."""
    return track(Course.of_animal(animal))


def block_counts(course: Course, kept: Bools) -> tuple[Floats, Floats, Ints]:
    """Of each block with enough kept choices: its choices, its rewards and its session."""
    cells = 2 * course.blocks[kept] + course.choices[kept]
    n_blocks = int(course.blocks.max()) + 1
    presses = np.bincount(cells, minlength=2 * n_blocks).reshape(-1, 2).astype(float)
    rewards = np.bincount(cells, course.rewards[kept], 2 * n_blocks).reshape(-1, 2).astype(float)
    is_long = presses.sum(axis=1) >= MIN_BLOCK_PRESSES
    sessions = np.searchsorted(course.blocks[:, -1], np.flatnonzero(is_long))
    return presses[is_long], rewards[is_long], sessions


def block_ratios(course: Course, kept: Bools) -> tuple[Floats, Floats]:
    """Each block's log10 ratio of choices, and of rewards, less its session's mean.

    A session's bias moves both ratios of all its blocks, which would pass for sensitivity.
    """
    presses, rewards, sessions = block_counts(course, kept)

    def centered(counts: Floats) -> Floats:
        ratios = np.log10((counts[:, 0] + CORRECTION) / (counts[:, 1] + CORRECTION))
        means = np.bincount(sessions, ratios)[sessions] / np.bincount(sessions)[sessions]
        return np.asarray(ratios - means)

    return centered(presses), centered(rewards)


def block_slope(course: Course, kept: Bools) -> float | None:
    """The matching law's sensitivity, with a point for each block."""
    choices, rewards = block_ratios(course, kept)
    return matching.estimate_matching_parameters(10**choices, 10**rewards).sensitivity


def _slope_and_share(course: Course, kept: Bools) -> list[float]:
    slope = block_slope(course, kept)
    first, second = np.moveaxis(course.set_ups, -1, 0)
    unequal = kept & (first != second)
    on_richer = course.choices[unequal] == (second > first)[unequal]
    return [math.nan if slope is None else slope, on_richer.mean() if unequal.any() else math.nan]


def _chance_levels(course: Course) -> list[float | None]:
    """The median of both measures, when each session's choices are shifted against its schedule.

    Choosing a button is what earns its rewards, so long runs of one choice give a slope above 0.
    """
    generator, held, shifted = np.random.default_rng(0), course.held, []
    trials, lengths = np.arange(held.shape[1]), course.lengths[:, None]
    for _ in range(N_SHIFTS):
        moved = (trials + generator.integers(lengths)) % lengths
        choices = np.where(held, np.take_along_axis(course.choices, moved, axis=1), MISSED)
        chances = matching.chance_of_reward(choices, course.set_ups, baited=course.baited)
        rewards = (generator.random(held.shape) < chances).astype(float)
        other = replace(course, choices=choices, rewards=rewards)
        shifted.append(_slope_and_share(other, other.free))
    known = [values[np.isfinite(values)] for values in np.transpose(shifted)]
    return [float(np.median(values)) if len(values) else None for values in known]


def _lag_weights(course: Course) -> dict[str, Estimate]:
    model = matching.Lags(N_LAGS)
    names = [parameter.name for parameter in model.parameters]

    def weights(kept: Bools) -> list[float]:
        fit = matching.fit_model(
            model,
            course.choices,
            course.rewards,
            forced=~kept,
            terms=() if course.named_first is None else ["order"],
            named_first=course.named_first,
            probabilities=course.p_first,
            n_starts=1,
        )
        return [fit.parameters[name] for name in names]

    estimates = {}
    values, margins = jackknife(weights, course.units[1])
    varies = _varies(course)
    for name, value, margin in zip(names, values, margins, strict=True):
        kind, _, lag = name.partition("_lag_")
        label = f"weight of {'an' if kind == 'unrewarded' else 'a'} {kind} choice, {lag} back"
        estimates[name] = with_margin(value, margin, label)
        if not varies or np.abs(values).max() > _LARGEST_WEIGHT:
            reason = "its choices are too regular, or too few, to give weights"
            estimates[name] = Estimate(None, reason=reason, label=label)
    return estimates


def _varies(course: Course) -> bool:
    """Whether it both stayed and switched, after a reward and after none."""
    if course.p_first is not None:
        return bool(course.free.sum() > 4 * N_LAGS and 0 < course.rewards.sum() < course.free.sum())
    before, now = course.choices[:, :-1], course.choices[:, 1:]
    kinds = 2 * (before == now) + (course.rewards[:, :-1] > 0)
    return len(np.unique(kinds[(before != MISSED) & course.free[:, 1:]])) == 4


def _around_reversals(course: Course) -> Sequence[Any]:
    """The trials near each reversal: their flat places, the newly richer side, and their offsets.

    A window stops at the reversal before it and at the one after it.
    """
    windows = [np.zeros((3, 0), dtype=np.int64)]
    for row, length in enumerate(course.lengths):
        lead = np.sign(np.diff(course.set_ups[row, :length], axis=1)[:, 0])
        unequal = np.flatnonzero(lead)
        reversals = unequal[1:][np.diff(lead[unequal]) != 0]
        edges = [0, *reversals, length]
        for before, at, after in zip(edges, edges[1:], edges[2:], strict=False):
            inside = np.flatnonzero((at + OFFSETS >= before) & (at + OFFSETS < after))
            places = row * course.choices.shape[1] + at + OFFSETS[inside]
            windows.append(np.array([places, np.full(len(inside), lead[at] > 0), inside]))
    return list(np.concatenate(windows, axis=1))
