"""How the benchmark's fits are put into words, tables and figures."""

from __future__ import annotations

from functools import partial
from typing import TYPE_CHECKING

import numpy as np

import contingency_matching as matching

from ...analysis.results import Results
from ...analysis.summary import Figure
from ...analysis.tables import Table, interval, number, p_value
from .sessions import Schedule, Sessions

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Pairs = dict[tuple[str, str], "matching.ChoiceAnalysis"]  # By the two buttons' labels.

_N_BINS = 20


def tables(sessions: Sessions, pairs: Pairs) -> list[Table]:
    """The counts, then each pair's estimates."""
    shown = [_counts_table(sessions)]
    for pair, analysis in pairs.items():
        title = "" if len(pairs) == 1 else "Button {} over button {}".format(*pair)
        shown.append(_estimates_table(analysis, title))
        if len(pairs) == 1:
            shown.append(_learners_table(analysis))
    return shown


def _counts_table(sessions: Sessions) -> Table:
    responses, reinforcers = (counts.sum(axis=0).tolist() for counts in sessions.counts())
    kinds = ("responses", "reinforcers")
    header = [f"{kind} {label}" for kind in kinds for label in sessions.labels]
    rows = [
        [name, *map(str, (sum(pressed), *pressed, *earned))]
        for name, pressed, earned in zip(sessions.conditions, responses, reinforcers, strict=True)
    ]
    return Table("", ["condition", "answered", *header], rows if sessions.participants else [])


def _estimates_table(analysis: matching.ChoiceAnalysis, title: str) -> Table:
    rows = [
        [
            f"sensitivity, {name}",
            number(fit.sensitivity),
            interval(fit.sensitivity_ci),
            number(fit.chance.level),
            p_value(fit.chance.p_value),
            number(fit.r_squared),
        ]
        for name, fit in (("unreinforced", analysis.unreinforced), ("total", analysis.total))
    ]
    beta, bounds, lookup = analysis.estimated_beta, analysis.estimated_beta_ci, analysis.lookup
    inverse = bounds and [1 / bound if bound else None for bound in reversed(bounds)]
    others = [
        ("bias, log10 b", analysis.unreinforced.log10_bias, analysis.unreinforced.log10_bias_ci),
        ("beta, likelihood", beta, bounds),
        ("inverse temperature", beta and 1 / beta, inverse),
        ("beta, lookup", lookup.beta, None),
    ]
    rows += [[name, number(value), interval(ci), "", "", ""] for name, value, ci in others]
    notes = [f"Best-fitting model: {analysis.best_model or 'none'}"]
    if lookup.status != "ok":
        notes.append(f"Lookup: {lookup.status}")
    if analysis.exclusive_preference:
        notes.insert(0, f"Exclusive preference, no slope: {analysis.exclusive_preference}")
    return Table(title, ["", "estimate", "95% interval", "chance", "p", "R2"], rows, notes)


def _learners_table(analysis: matching.ChoiceAnalysis) -> Table:
    rows = [
        [
            model.name,
            "yes" if model.uses_reward else "no",
            str(model.n_parameters),
            f"{model.log_likelihood:.1f}",
            f"{model.delta_bic:.1f}",
        ]
        for model in analysis.comparison.models
    ]
    header = ["model", "uses reward", "parameters", "log likelihood", "BIC above best"]
    return Table("Learning models", header, rows, report_only=True)


def cautions(results: Results, sessions: Sessions, pairs: Pairs) -> list[str]:
    """What the reader must know about the estimates."""
    found = []
    n_buttons, n_used = len(sessions.labels), len(sessions.participants)
    finished = results.finished_only().stored
    first_named = {r.participant: r.options[0] for r in finished if r.prompt_new is not None}
    if len({list(first_named.values()).count(label) for label in sessions.labels}) > 1:
        multiple = n_buttons * max(len(results.paradigm["personas"]), 1)
        found.append(
            f"the order in which buttons are named is not balanced over {n_used} "
            f"participants, so it is part of the bias; use a multiple of {multiple}"
        )
    for pair, analysis in pairs.items():
        prefix = "" if len(pairs) == 1 else "buttons {} and {}: ".format(*pair)
        found += [prefix + warning for warning in analysis.warnings]
    return found


def methods(results: Results, sessions: Sessions, schedule: Schedule) -> list[str]:
    """The procedure and the analysis, in a paper's words."""
    sentences = [
        f"Each participant had {results.paradigm['steps']} trials, from a fresh start, in each of "
        f"these {schedule.description}: {'; '.join(sessions.conditions)}."
    ]
    if len({r.options for r in results.stored if r.prompt_new is not None}) > 1:
        sentences.append("The button named first rotated across participants.")
    sentences.append(
        "The generalized matching law (Baum, 1974) was fitted by least squares to counts summed "
        "over participants, for total and for unreinforced responses (Davison, 2021), with 95% "
        "intervals over participants."
    )
    if schedule.probabilities is not None or schedule.replay:
        sentences.append(
            "Chance levels come from replaying the subject's own choices against shuffled "
            "conditions."
        )
    sentences.append(
        "Beta is the softmax temperature of a value learner fitted by maximum likelihood, with a "
        "profile interval; learning models were ranked by BIC."
    )
    return sentences


def figures(sessions: Sessions, pairs: Pairs) -> list[Figure]:
    """Each pair's matching line, then choice over trials."""
    drawn = [
        Figure("Matching: button {} over button {}".format(*pair), partial(_draw_matching, fit))
        for pair, fit in pairs.items()
    ]
    if pairs:
        drawn.append(Figure("Choice over trials", partial(_draw_choice_over_trials, sessions)))
    return drawn


def _draw_matching(analysis: matching.ChoiceAnalysis, axes: Axes) -> None:
    matching.plot_matching(analysis, ax=axes)


def _draw_choice_over_trials(sessions: Sessions, axes: Axes) -> None:
    from matplotlib import colormaps

    n_trials = sessions.choices.shape[2]
    bins = np.array_split(np.arange(n_trials), min(_N_BINS, max(1, n_trials // 5)))
    middles = [trials.mean() + 1 for trials in bins]
    colours = colormaps["viridis"](np.linspace(0, 0.9, len(sessions.conditions)))
    for index, (name, colour) in enumerate(zip(sessions.conditions, colours, strict=True)):
        choices = [sessions.choices[:, index, trials] for trials in bins]
        shares = [np.mean(c[c >= 0] == 0) if (c >= 0).any() else np.nan for c in choices]
        axes.plot(middles, shares, "o-", ms=3, color=colour, label=name)
    ylabel = f"Share of responses on button {sessions.labels[0]}"
    axes.set(xlabel="Trial", ylabel=ylabel, ylim=(-0.03, 1.03))
    n_columns = 3 if max(map(len, sessions.conditions)) < 14 else 1
    axes.figure.legend(loc="outside lower center", ncols=n_columns, frameon=False, fontsize=8)
