"""How well a subject that is shown an animal's trials predicts its next choice."""

from __future__ import annotations

import math
from functools import partial
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from scipy.special import softmax

from contingency_matching import MISSED

from ...analysis.estimates import Estimate
from ...analysis.results import Results
from ...analysis.summary import Figure, Summary, estimates_table
from ...analysis.tables import Table, counted
from .animal import Animal
from .base import opening, prompt_in_words, quoted, quoted_share
from .spread import Floats, jackknife, share_with_margin, with_margin
from .tracking import Course, Tracking, track_animal

if TYPE_CHECKING:
    from matplotlib.axes import Axes

# No prediction counts as surer than this, so that one trial cannot decide the ranking.
FLOOR = 1e-4
_LABELS = {
    "agreement": "share of the animal's choices predicted",
    "log_likelihood_per_trial": "log likelihood per trial",
    "lead_per_trial": "the same, minus the best learning model's",
}


class _Place(NamedTuple):
    """One row of the ranking."""

    name: str
    n_parameters: int
    log_likelihood: float
    bic: float
    is_subject: bool = False


def _predictions(results: Results, course: Course) -> tuple[Floats, bool]:
    """The subject's probability of each of the animal's choices, and whether all were scored.

    Participants, who are told of the buttons in different orders, are averaged. A sampled answer
    counts as certain, and a trial that no participant answered as a half.
    """
    places = [np.flatnonzero(row != MISSED) for row in course.choices]
    sums, counts = np.zeros((2, *course.choices.shape))
    records = [record for record in results.finished_only().stored if record.response is not None]
    for record in records:
        place = record.chain, places[record.chain][record.trial]
        if record.scores:
            shares = softmax(record.shaped or record.scores)
            sums[place] += shares[record.options.index(str(record.answer))]
        else:
            sums[place] += record.response == record.answer
        counts[place] += 1
    is_scored = all(record.scores for record in records)
    return np.where(counts > 0, sums / np.maximum(counts, 1), 0.5), is_scored


def summarize_following(results: Results, animal: Animal) -> Summary:
    """The summary of a run in which the subject was shown the animal's choices and rewards."""
    tracking = track_animal(animal)
    course = tracking.course
    design = f"following {animal.name}, {course.free.sum():,} choices"
    methods = [
        f"On each answered trial of {animal.name}, the subject was shown the animal's earlier "
        "choices and rewards in that session as its own, and was asked for the next press.",
        *prompt_in_words(results),
    ]
    if not results.finished or all(r.response is None for r in results.finished_only().stored):
        nothing = Estimate(None, reason="no finished participant answered a trial")
        return Summary(results, dict.fromkeys(_LABELS, nothing), methods=methods, design=design)
    predicted, is_scored = _predictions(results, course)
    estimates = _estimates(predicted, is_scored, tracking)
    agreement = estimates["agreement"]
    lead = [
        f"It predicts {quoted_share(agreement)} of the animal's choices; always naming the "
        f"animal's favourite would predict {agreement.chance:.0%}."
    ]
    methods.append(f"Intervals are 95%, by a jackknife over {course.units[0]}.")
    tables = [estimates_table(estimates)]
    figures: list[Figure] = []
    details: dict[str, Any] = {"rank": None, "ranking": []}
    if is_scored:
        ranking = _ranking(results.subject, predicted, tracking)
        rank = 1 + [place.is_subject for place in ranking].index(True)
        lead.insert(
            0,
            f"Ranks {rank} of {len(ranking)} as a model of this animal. Its log likelihood per "
            f"trial, minus that of the best learning model ({tracking.rules.best}), is "
            f"{quoted(estimates['lead_per_trial'], 3)}.",
        )
        tables.append(_ranking_table(ranking, animal))
        caption = "How much better than a coin each predicts the animal, after BIC's penalty."
        figures = [Figure(caption, partial(_draw_ranking, ranking, int(course.free.sum())))]
        details = {"rank": rank, "ranking": [place._asdict() for place in ranking]}
        methods.append(
            f"Its probability of the animal's choice, averaged over "
            f"{counted(len(results.finished), 'participant')} and at least {FLOOR:g}, gave a log "
            "likelihood. It was ranked by BIC, with no free parameter, among learning models with "
            "a side bias that were fitted to the same free choices."
        )
    return Summary(
        results,
        estimates,
        lead=[*opening(results), *lead],
        tables=tables,
        figures=figures,
        methods=methods,
        design=design,
        details=details,
    )


def _estimates(predicted: Floats, is_scored: bool, tracking: Tracking) -> dict[str, Estimate]:
    course = tracking.course
    best = tracking.rules.models[0].fit.by_trial(course.choices, course.rewards)["p_first"]
    own, rival = (
        np.log(np.maximum(p, FLOOR))
        for p in (predicted, np.where(course.choices == 0, best, 1 - best))
    )
    # A tie counts as half right.
    per_trial = np.stack([(1 + np.sign(np.round(predicted - 0.5, 9))) / 2, own, own - rival])
    values, margins = jackknife(lambda kept: per_trial[:, kept].mean(axis=1), course.units[1])
    on_first, labels = float(np.mean(course.choices[course.free] == 0)), list(_LABELS.values())
    estimates = [
        share_with_margin(values[0], margins[0], labels[0], chance=max(on_first, 1 - on_first)),
        with_margin(values[1], margins[1], labels[1], chance=math.log(0.5)),
        with_margin(values[2], margins[2], labels[2]),
    ]
    if not is_scored:
        reason = "a likelihood and a rank need probabilities, and this subject's answers were text"
        estimates[1:] = [Estimate(None, reason=reason, label=label) for label in labels[1:]]
    return dict(zip(_LABELS, estimates, strict=True))


def _ranking(subject: str, predicted: Floats, tracking: Tracking) -> list[_Place]:
    log_likelihood = float(np.log(np.maximum(predicted[tracking.course.free], FLOOR)).sum())
    places = [
        _Place(m.name, m.n_parameters, m.log_likelihood, m.bic) for m in tracking.rules.models
    ]
    places.append(_Place(subject, 0, log_likelihood, -2 * log_likelihood, is_subject=True))
    return sorted(places, key=lambda place: place.bic)


def _ranking_table(ranking: list[_Place], animal: Animal) -> Table:
    rows = [
        [
            f"{place.name} (the subject)" if place.is_subject else place.name,
            str(place.n_parameters),
            f"{place.log_likelihood:.1f}",
            f"{place.bic - ranking[0].bic:.1f}",
        ]
        for place in ranking
    ]
    header = ["model of the animal", "fitted parameters", "log likelihood", "BIC behind the best"]
    return Table("", header, rows, [f"{animal.name}: {'. '.join(animal.notes)}."])


def _draw_ranking(ranking: list[_Place], n_trials: int, axes: Axes) -> None:
    gains = [-place.bic / 2 / n_trials - math.log(0.5) for place in ranking]
    axes.barh(range(len(ranking)), gains, color=["C0" if p.is_subject else "0.7" for p in ranking])
    axes.set_yticks(range(len(ranking)), [place.name for place in ranking], fontsize=8)
    axes.invert_yaxis()
    axes.axvline(0, color="0.3", lw=0.8)
    axes.set_xlabel("Gain in log likelihood per trial")
