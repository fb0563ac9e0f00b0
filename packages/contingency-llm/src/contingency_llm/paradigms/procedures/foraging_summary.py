"""What a foraging run shows, alone or beside the animal whose schedule it had."""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from functools import partial
from typing import Any

import numpy as np

from ...analysis.estimates import Estimate
from ...analysis.results import Results
from ...analysis.summary import Summary, estimates_table
from ...analysis.tables import Table, counted, number, quoted_p
from ..concurrent.exports import trial_rows
from ..concurrent.sessions import sessions_of
from .animal import Animal
from .base import ALPHA, opening, quoted, quoted_share
from .foraging_figures import figures
from .reward_use import is_shuffled
from .tracking import (
    CORRECTION,
    MIN_BLOCK_PRESSES,
    N_LAGS,
    OFFSETS,
    Course,
    Tracking,
    track,
    track_animal,
)

ANIMAL = "animal"
_YOKED = (
    "If the rig prolonged a block until the animal chose well, that lowers only the animal's share "
    "on the richer button."
)
_NAMES = ("sensitivity", "rewarded_lag_1", "unrewarded_lag_1", "richer_share")


def course_of(results: Results) -> Course:
    """The finished participants' sessions, with the probabilities that their records hold."""
    sessions = sessions_of(results)
    n_participants, n_sessions, n_trials = sessions.choices.shape
    rows = {participant: row for row, participant in enumerate(sessions.participants)}
    set_ups = np.zeros((n_participants * n_sessions, n_trials, 2))
    lengths = np.zeros(len(set_ups), dtype=np.int64)
    for record in results.finished_only().stored:
        row = rows[record.participant] * n_sessions + record.chain
        set_ups[row, record.trial] = record.condition["p1"], record.condition["p2"]
        lengths[row] += 1
    choices = sessions.choices.reshape(-1, n_trials)
    named_first = sessions.named[..., 0].reshape(-1, n_trials).astype(np.int64)
    scores = sessions.probabilities
    return Course(
        choices,
        sessions.rewards.reshape(-1, n_trials).astype(float),
        np.zeros(choices.shape, dtype=bool),
        set_ups,
        results.paradigm["baited"],
        lengths,
        np.repeat(np.arange(n_participants), n_sessions),
        named_first if len(set(named_first[:, 0])) > 1 else None,
        None if scores is None else scores[..., 0].reshape(-1, n_trials),
        schedules_drawn=results.paradigm["like"] is None,
    )


def summarize_foraging(
    results: Results, procedure: Sequence[str], animal: Animal | None
) -> Summary:
    """The summary of a run in which the subject chose for itself.

    Args:
        results: The run.
        procedure: The methods' sentences on the schedule.
        animal: The animal whose schedule that was, if any.
    """
    course = course_of(results)
    n_trials = int(course.lengths.sum()) // max(len(results.finished), 1)
    like = f" like {animal.name}" if animal else ""
    design = (
        f"foraging{like}, {counted(len(results.finished), 'participant')} x {n_trials:,} trials"
    )
    if not course.free.any():
        nothing = Estimate(None, reason="no finished participant answered a trial")
        return Summary(results, dict.fromkeys(_NAMES, nothing), methods=procedure, design=design)
    own = track(course)
    lead, details = _verdict(own), _details(own)
    subjects = {results.subject: own}
    tables = [estimates_table(own.estimates)]
    if animal:
        other = subjects[f"{ANIMAL} ({animal.name})"] = track_animal(animal)
        differences = {name: own.estimates[name].minus(other.estimates[name]) for name in _NAMES}
        lead.insert(1, _beside(other, differences))
        tables = [_together(own, other, differences, animal)]
        details[ANIMAL] = _details(other) | {
            "name": animal.name,
            "estimates": _json(other.estimates),
        }
        details["minus_animal"] = _json(differences)
    return Summary(
        results,
        own.estimates,
        lead=[*opening(results), *lead],
        tables=[*tables, _lags_table(subjects), _rules_table(subjects)],
        figures=figures(subjects),
        methods=[*procedure, *_methods(own, animal)],
        exports={
            "trials": partial(_trial_rows, results),
            "lags": partial(_lag_rows, subjects),
            "transitions": partial(_transition_rows, subjects),
        },
        design=design,
        details=details,
    )


def _json(estimates: Mapping[str, Estimate]) -> dict[str, Any]:
    return {name: estimate.to_dict() for name, estimate in estimates.items()}


def _uses_reward(tracking: Tracking) -> bool | None:
    """None if there is no test, or if another measure suggests that it missed something."""
    if tracking.reward_p is None:
        return None
    if tracking.reward_p <= ALPHA:
        return True
    share = tracking.richer_share
    tracks = share.ci is not None and share.chance is not None and share.ci[0] > share.chance
    return None if tracks or tracking.rules.models[0].uses_reward else False


def _details(tracking: Tracking) -> dict[str, Any]:
    best = tracking.rules.models[0]
    return {
        "uses_reward": _uses_reward(tracking),
        "uses_reward_p": tracking.reward_p,
        "rule": best.name,
        "rule_parameters": best.to_dict()["parameters"],
        "lags": _json(tracking.lags),
        "intervals_over": tracking.course.units[0],
    }


def _verdict(own: Tracking) -> list[str]:
    uses_reward, rule = _uses_reward(own), own.rules.models[0]
    hint = "Its closest rule does" if rule.uses_reward else "It favours the richer button"
    use = {
        True: "yes. What its presses earn changes what it does later",
        None: f"unclear. {hint}, but the test, which can miss a slow learner, does not confirm it",
        False: "no sign of it. What its presses earned did not predict what it did later",
    }
    lines = ["Uses reward: not tested, as there were too few choices or they hardly varied."]
    if own.reward_p is not None:
        lines = [f"Uses reward: {use[uses_reward]} ({quoted_p(own.reward_p)})."]
    share, slope = own.richer_share, own.sensitivity
    if share.estimate is not None and share.chance is not None:
        line = f"Tracking: {quoted_share(share)} of its presses were on the richer button"
        lines.append(f"{line} (chance {share.chance:.0%}).")
    if slope.estimate is not None:
        chance = number(slope.chance, 2)
        lines.append(f"Sensitivity over blocks: {quoted(slope)} (chance {chance}; matching is 1).")
    lines.append(f"Closest rule: {rule.name}.")
    if uses_reward and not rule.uses_reward:
        lines[-1] += " That rule ignores reward, so reward's effect is weak or fits no rule here."
    return lines


def _beside(animal: Tracking, differences: Mapping[str, Estimate]) -> str:
    """In which measures the subject differs from the animal."""
    wordings = {
        "sensitivity": "is {} sensitive",
        "rewarded_lag_1": "is {} inclined to repeat a rewarded choice",
        "unrewarded_lag_1": "is {} inclined to repeat an unrewarded choice",
    }
    # Not the share on the richer button, which `_YOKED` explains.
    ends = {name: ci for name in wordings if (ci := differences[name].ci)}
    unlike = [
        wordings[name].format("more" if low > 0 else "less")
        for name, (low, high) in ends.items()
        if low > 0 or high < 0
    ]
    if unlike:
        finding = f"it {', and '.join(unlike)}"
    else:
        finding = (
            f"no clear difference in {len(ends)} measures" if ends else "too little to compare"
        )
    return f"Beside the animal: {finding}. The animal's closest rule: {animal.rules.best}."


def _together(
    own: Tracking, other: Tracking, differences: Mapping[str, Estimate], animal: Animal
) -> Table:
    rows, notes = [], []
    for name, difference in differences.items():
        pair = {"subject": own.estimates[name], ANIMAL: other.estimates[name]}
        label = str(pair[ANIMAL].label)
        rows.append([label, *map(quoted, pair.values()), quoted(difference)])
        if any(each.chance is not None for each in pair.values()):
            rows.append(["by chance", *(number(each.chance, 2) for each in pair.values()), ""])
        notes += [f"{label}, {who}: {each.reason}" for who, each in pair.items() if each.reason]
    tests = ["not tested" if p is None else quoted_p(p) for p in (own.reward_p, other.reward_p)]
    rows.append(["uses reward", *tests, ""])
    rows.append(["free choices", *(f"{each.course.free.sum():,}" for each in (own, other)), ""])
    notes.append(f"{animal.name}: {'. '.join(animal.notes)}.")
    notes.append(_YOKED)
    return Table("", ["[95% interval]", "subject", ANIMAL, "difference"], rows, notes)


def _lags_table(subjects: Mapping[str, Tracking]) -> Table:
    rows = [
        [str(weights[0].label), *map(quoted, weights)]
        for weights in zip(*(each.lags.values() for each in subjects.values()), strict=True)
    ]
    return Table("Lag weights [95% interval]", ["", *subjects], rows, report_only=True)


def _rules_table(subjects: Mapping[str, Tracking]) -> Table:
    behind = [{m.name: m.delta_bic for m in each.rules.models} for each in subjects.values()]
    rows = [[name, *(number(each[name], 1) for each in behind)] for name in behind[0]]
    return Table("Rules: BIC behind the best", ["rule", *subjects], rows, report_only=True)


def _methods(own: Tracking, animal: Animal | None) -> list[str]:
    course = own.course
    sentences = []
    if own.reward_p is not None:
        sentences.append(
            "Use of reward was tested by whether luck (a reward, less its known probability) "
            "predicted the next three choices."
        )
    if is_shuffled(course):
        sentences.append(
            "A second test shuffled the schedules among the participants, and asked whether "
            "choice leaned to the button that had been richer so far. The smaller p was doubled."
        )
    if own.sensitivity.estimate is not None:
        sentences.append(
            "The generalized matching law (Baum, 1974) was fitted by least squares to the choices "
            f"and obtained rewards, plus {CORRECTION:g}, of each block with {MIN_BLOCK_PRESSES} "
            "choices or more, with a bias for each session."
        )
    sentences.append(
        "A chance level is the median that the same choices give when shifted against the schedule."
    )
    terms = "a side bias" if course.named_first is None else "side and order biases"
    if own.lags["rewarded_lag_1"].estimate is not None:
        fitted = (
            "Choices" if course.p_first is None else "The subject's probabilities of each button"
        )
        sentences.append(
            f"{fitted} were regressed on the last {N_LAGS} rewarded and unrewarded choices "
            f"(Lau & Glimcher, 2005), with {terms}."
        )
    sentences += [
        f"Learning models, each with {terms}, were fitted to the choices and ranked by BIC.",
        f"Intervals are 95%, by a jackknife over {course.units[0]}.",
    ]
    if animal:
        sentences.append(
            "The animal's free choices were analysed in the same way, with a jackknife over "
            f"{track_animal(animal).course.units[0]}."
        )
    return sentences


def _trial_rows(results: Results) -> Iterator[dict[str, Any]]:
    for record, row in zip(results.records, trial_rows(results), strict=True):
        yield row | {"p1": record.condition["p1"], "p2": record.condition["p2"]}


def _lag_rows(subjects: Mapping[str, Tracking]) -> Iterator[dict[str, Any]]:
    for subject, tracking in subjects.items():
        for name, weight in tracking.lags.items():
            outcome, _, lag = name.partition("_lag_")
            low, high = weight.ci or (None, None)
            place = {"choices_of": subject, "outcome": outcome, "lag": int(lag)}
            yield place | {"weight": weight.estimate, "low": low, "high": high}


def _transition_rows(subjects: Mapping[str, Tracking]) -> Iterator[dict[str, Any]]:
    for subject, tracking in subjects.items():
        for offset, share, margin in zip(OFFSETS.tolist(), *tracking.transition, strict=True):
            if np.isfinite(share):
                ends = np.clip([share - margin, share + margin], 0, 1).tolist()
                low, high = ends if np.isfinite(margin) else (None, None)
                place = {"choices_of": subject, "trials_from_reversal": offset}
                yield place | {"share": float(share), "low": low, "high": high}
