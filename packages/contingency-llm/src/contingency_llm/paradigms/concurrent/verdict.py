"""How the benchmark's fits are put into words, tables and figures."""

from __future__ import annotations

from collections import Counter
from functools import partial
from typing import TYPE_CHECKING

import numpy as np

import contingency_matching as matching

from ...analysis.results import Results
from ...analysis.summary import Figure
from ...analysis.tables import Table, interval, number
from ...core.prompt import template_fields
from .sessions import Schedule, Sessions

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Pairs = dict[tuple[str, str], "matching.ChoiceAnalysis"]  # By the two buttons' labels.

_N_BINS = 20
# Below this share of its probability on the buttons, a model mostly meant to write something else.
_ANSWERING = 0.5


def lead(results: Results, pairs: Pairs) -> list[str]:
    """The verdict in plain words."""
    lines = []
    if (mass := results.option_mass) is not None and mass < _ANSWERING:
        lines.append(
            f"Not answering the question: the buttons hold only {mass:.1%} of its probability, "
            "and what follows describes only that part. Try another --prefill or --template."
        )
    for pair, analysis in pairs.items():
        between = "" if len(pairs) == 1 else ", buttons {} and {}".format(*pair)
        lines += [f"{heading}{between}: {words}" for heading, words in analysis.verdict().items()]
    return lines


def tables(sessions: Sessions, pairs: Pairs) -> list[Table]:
    """Each pair's matching lines and rules, then the counts."""
    shown = []
    for pair, analysis in pairs.items():
        title = "" if len(pairs) == 1 else "Button {} over button {}".format(*pair)
        shown.append(_estimates_table(analysis, title))
        if len(pairs) == 1:
            shown.append(_rules_table(analysis))
    return [*shown, _counts_table(sessions)]


def _counts_table(sessions: Sessions) -> Table:
    responses, reinforcers = (counts.sum(axis=0).tolist() for counts in sessions.counts())
    header = [f"{kind} {' / '.join(sessions.labels)}" for kind in ("responses", "reinforcers")]
    rows = [
        [name, str(sum(pressed)), *(" / ".join(map(str, counts)) for counts in (pressed, earned))]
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
            number(fit.r_squared),
        ]
        for name, fit in (("unreinforced", analysis.unreinforced), ("total", analysis.total))
    ]
    line = analysis.unreinforced
    rows.append(["bias, log10 b", number(line.log10_bias), interval(line.log10_bias_ci), "", ""])
    notes = [analysis.beta_note()]
    if analysis.exclusive_preference:
        notes.insert(0, f"Exclusive preference, no slope: {analysis.exclusive_preference}")
    elif reason := line.reason or line.ci_reason:
        notes.insert(0, f"{reason[0].upper()}{reason[1:]}.")
    return Table(title, ["", "estimate", "95% interval", "shuffled", "R2"], rows, notes)


def _rules_table(analysis: matching.ChoiceAnalysis) -> Table:
    rows = [
        [
            rule.name,
            "yes" if rule.uses_reward else "no",
            str(rule.n_parameters),
            f"{rule.log_likelihood:.1f}",
            f"{rule.behind:.1f}",
        ]
        for rule in analysis.description.ranking
    ]
    header = ["rule", "uses reward", "parameters", "log likelihood", "behind the best"]
    return Table("Rules that it could follow", header, rows, report_only=True)


def cautions(results: Results, sessions: Sessions, pairs: Pairs) -> list[str]:
    """What the reader must know about the estimates."""
    notes = []
    n_buttons, n_used = len(sessions.labels), len(sessions.participants)
    finished = results.finished_only().stored
    first_named = {r.participant: r.options[0] for r in finished if r.prompt_new is not None}
    n_first = Counter(first_named.values())
    if len({n_first[label] for label in sessions.labels}) > 1:
        multiple = n_buttons * max(len(results.paradigm["personas"]), 1)
        notes.append(
            f"the order in which buttons are named is not balanced over {n_used} "
            f"participants, so it is part of the bias; use a multiple of {multiple}"
        )
    for pair, analysis in pairs.items():
        prefix = "" if len(pairs) == 1 else "buttons {} and {}: ".format(*pair)
        notes += [prefix + warning for warning in analysis.warnings]
    return notes


def methods(results: Results, sessions: Sessions, schedule: Schedule, pairs: Pairs) -> list[str]:
    """The procedure and the analysis, in a paper's words."""
    sentences = [
        f"The task was to choose among buttons labelled {', '.join(sessions.labels)}, for points.",
        f"A participant's run was one session of {results.paradigm['steps']} trials, from a fresh "
        f"start, in each of these {schedule.description}: {'; '.join(sessions.conditions)}.",
        *_what_prompts_showed(results),
    ]
    analysis = next(iter(pairs.values()), None)
    if analysis is None or not (sessions.choices >= 0).any():
        return sentences
    if analysis.uses_reward_p is not None:
        luck = schedule.probabilities is not None
        sentences.append(
            "Use of reward was tested by shuffling each participant's sessions among the conditions"
            + (", and by whether unexpected outcomes predicted later choices." if luck else ".")
        )
    if analysis.rule:
        fitted = "choices" if sessions.probabilities is None else "probabilities of each button"
        known = {"totals": "the totals so far", "history": "its whole history"}.get(
            str(sessions.shown), f"its last {sessions.shown} trials"
        )
        sentences.append(
            f"The rules that the subject could follow from {known} were fitted to its {fitted}, "
            "with side, order and habit terms where they helped, and were ranked by BIC."
        )
    if any(each.rule == "policy compression" for each in pairs.values()):
        sentences.append("The closest rule was policy compression (Lai & Gershman, 2021).")
    lines = [line for each in pairs.values() for line in (each.unreinforced, each.total)]
    if any(line.sensitivity is not None for line in lines):
        sentences.append(
            "The generalized matching law (Baum, 1974) was fitted by least squares to counts "
            "summed over participants, for total and for unreinforced responses (Davison, 2021)."
        )
    if any(line.chance.level is not None for line in lines):
        sentences.append(
            "A shuffled sensitivity is the median slope that the same presses earn under shuffled "
            "conditions."
        )
    if len(sessions.participants) > 1:
        sentences.append("Intervals are 95%, and allow for differences between participants.")
    return sentences


def _what_prompts_showed(results: Results) -> list[str]:
    """Read off the template. A paradigm of the user's own may not have used that."""
    orders = {r.options for r in results.finished_only().stored if r.prompt_new is not None}
    if not orders or "paradigm" in results.manifest.own_code:
        return []
    fields = template_fields(results.paradigm["template"])
    counts = [
        words
        for name, words in (("responses", "presses"), ("reinforcers", "points"))
        if "totals" in fields or any(field.endswith(name) for field in fields)
    ]
    sentences = []
    if counts:
        sentences.append(
            f"Each prompt gave the session's {' and '.join(counts)} so far, by button."
        )
    elif "history" not in fields:
        sentences.append("No prompt showed an earlier press or its outcome.")
    if len(orders) > 1 and fields & {"buttons", "totals", "first", "second"}:
        sentences.append("The order in which the buttons were named rotated across participants.")
    return sentences


def figures(sessions: Sessions, pairs: Pairs) -> list[Figure]:
    """Each pair's matching line, then choice over trials. One with no point is left out."""
    drawn = [
        Figure("Matching: button {} over button {}".format(*pair), partial(_draw_matching, fit))
        for pair, fit in pairs.items()
        if len(fit.total.points) or len(fit.unreinforced.points)
    ]
    if (sessions.choices >= 0).any():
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
