"""Amounts: how often a button pays, and how much, vary apart."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from itertools import product
from typing import TYPE_CHECKING, Annotated

import numpy as np

import contingency_matching as matching

from ...analysis.estimates import Estimate
from ...analysis.results import Results
from ...analysis.summary import Figure, Summary, estimates_table
from ...analysis.tables import quoted_p
from ...core.context import cumulative
from ...core.draws import Draws
from ...core.settings import About
from ...errors import LlmError, translating
from ..concurrent import verdict
from ..concurrent.baited import Feeder
from ..concurrent.buttons import Buttons
from ..concurrent.exports import count_rows, trial_rows
from ..concurrent.sessions import Press, sessions_of
from . import base
from .base import ALPHA, quoted, quoted_share
from .spread import Bools, Floats, Ints, balanced_share, jackknife, with_margin

if TYPE_CHECKING:
    from matplotlib.axes import Axes

Pairs = Sequence[Sequence[float]]
CORRECTION = 0.5  # Added to every count, so that a condition with a zero is kept.
# Small counts bias the slopes by up to half a standard error, which a jackknife does not show.
WIDENING = 1.1
_LABELS = {"rate_sensitivity": "sensitivity to rate", "amount_sensitivity": "sensitivity to amount"}


class Amounts(Buttons):
    """Does the subject weigh how much a button pays, as well as how often?

    Every pair of probabilities is crossed with every pair of amounts, and each of these conditions
    is one session. Each pair comes both ways round, so that a bias cannot pass for sensitivity.

    The estimates `rate_sensitivity` and `amount_sensitivity` are the slopes of the concatenated
    matching law. It is fitted to presses and rewarded presses, summed over participants, with a
    half added to each. Small counts bias the slopes, so their intervals are widened by a tenth.

    The verdict tests `richer_share`, the share of presses on the button with the higher
    probability x points. It is "unclear" if that test finds nothing but a sensitivity is not 0.
    """

    probabilities: Annotated[
        Pairs, About("Pairs of set-up probabilities. Give each both ways round.")
    ] = (
        (0.15, 0.6),
        (0.375, 0.375),
        (0.6, 0.15),
    )
    amounts: Annotated[Pairs, About("Pairs of points per reward. Give each both ways round.")] = (
        (1, 3),
        (3, 1),
    )
    baited: Annotated[bool, About("Whether a reward waits until it is collected.")] = True

    n_participants = 8
    steps = 60
    context = cumulative
    wordings = base.reworded(
        en="A press sometimes earns one or more points.",
        ja="押すと、ときどき点がもらえます。点数はボタンによって違うことがあります。",
    )

    def validate(self) -> None:
        with translating(matching.MatchingError):
            self.probabilities = matching.check_probabilities(self.probabilities).tolist()
        self.probabilities = _mirrored("probabilities", self.probabilities)
        self.amounts = _mirrored("amounts", self.amounts)
        self._conditions = list(product(self.probabilities, self.amounts))
        super().validate()

    def condition_names(self) -> list[str]:
        return [
            f"{p1:g} x {points_1:g} vs {p2:g} x {points_2:g}"
            for (p1, p2), (points_1, points_2) in self._conditions
        ]

    def schedule(self, condition: int, draws: Draws) -> Press:
        probabilities, amounts = self._conditions[condition]
        return partial(Feeder(draws, self.baited, amounts).press, probabilities)

    def summarize(self, results: Results) -> Summary:
        sessions = sessions_of(results)
        responses, reinforcers = sessions.counts()
        conditions = np.array(self._conditions)
        estimates = measure_amounts(responses, reinforcers, conditions)
        figures = []
        if estimates["rate_sensitivity"].estimate is not None:
            caption = (
                "Choice against obtained rewards, with the fitted line at each pair of amounts."
            )
            counts = responses.sum(axis=0), reinforcers.sum(axis=0), conditions[:, 1]
            figures = [Figure(caption, partial(_draw_lines, *counts), (5.2, 4.4))]
        return Summary(
            results,
            estimates,
            lead=[*base.opening(results), *_verdict(estimates)],
            tables=[estimates_table(estimates), *verdict.tables(sessions, {})],
            figures=figures,
            methods=[*self._methods(estimates), *base.prompt_in_words(results)],
            exports={
                "trials": partial(trial_rows, results),
                "counts": partial(count_rows, results, sessions),
            },
            cautions=verdict.cautions(results, sessions, {}),
            design=f"amounts, {sessions.size_in_words()}",
            details={"uses_reward": _uses_reward(estimates)},
        )

    def _methods(self, estimates: dict[str, Estimate]) -> list[str]:
        sentences = [
            f"Each participant had {self.steps} trials, from a fresh start, in each of these pairs "
            f"of set-up probability x points: {'; '.join(self.condition_names())}.",
            base.baiting_in_words(self.baited),
        ]
        if estimates["richer_share"].p_value is not None:
            sentences.append(
                "Use of reward was tested by a t test, over participants, of the share of presses "
                "on the button with the higher probability x points."
            )
        if (rate := estimates["rate_sensitivity"]).estimate is not None:
            sentences.append(
                "The concatenated matching law was fitted by least squares "
                f"to presses and obtained rewards, summed over participants, plus {CORRECTION:g}."
            )
            if rate.ci:
                sentences.append(
                    f"Its 95% intervals are {WIDENING:g} times those of a jackknife over "
                    "participants, to allow for the bias of small counts."
                )
        return sentences


def _mirrored(name: str, pairs: Pairs) -> list[list[float]]:
    """The pairs as numbers. With each one's mirror image, a bias cannot pass for sensitivity."""
    try:
        numbers = [[float(first), float(second)] for first, second in pairs]
    except (TypeError, ValueError):
        raise LlmError(f"{name} is a list of pairs of numbers, not {pairs!r:.60}") from None
    if not all(0 < number < math.inf for pair in numbers for number in pair):
        raise LlmError(f"{name} must be above 0, as the law takes their ratios: {numbers}")
    is_balanced = sorted(numbers) == sorted(pair[::-1] for pair in numbers)
    if not is_balanced or all(first == second for first, second in numbers):
        raise LlmError(f"{name} needs unequal pairs, each also the other way round: {numbers}")
    return numbers


def _fit(responses: Ints, reinforcers: Ints, amounts: Floats) -> matching.MatchingFit:
    terms = {"amount": amounts}
    return matching.fit_matching(responses, reinforcers, correction=CORRECTION, terms=terms)


def measure_amounts(responses: Ints, reinforcers: Ints, conditions: Floats) -> dict[str, Estimate]:
    """The two sensitivities, and the share of presses on the richer button.

    Args:
        responses: As (participants, conditions, 2).
        reinforcers: The rewarded presses, likewise.
        conditions: As (conditions, probability or amount, 2).
    """
    worth = conditions.prod(axis=1)
    is_unequal = ~np.isclose(worth[:, 0], worth[:, 1])
    on_richer = responses[:, np.arange(len(worth)), worth.argmax(axis=1)]
    richer = balanced_share(
        on_richer[:, is_unequal], responses[:, is_unequal].sum(axis=2), "share on the richer button"
    )

    def sensitivities(kept: Bools) -> list[float]:
        fit = _fit(responses[kept].sum(axis=0), reinforcers[kept].sum(axis=0), conditions[:, 1])
        if fit.sensitivity is None:
            return [math.nan, math.nan]
        return [fit.sensitivity, fit.terms["amount"].sensitivity]

    values, margins = jackknife(sensitivities, np.arange(len(responses)))
    estimates = {
        name: with_margin(value, WIDENING * margin, label, chance=0.0)
        for (name, label), value, margin in zip(_LABELS.items(), values, margins, strict=True)
    }
    is_one_sided = (responses.sum(axis=0) == 0).any(axis=1)
    if 2 * is_one_sided.sum() >= len(conditions) or np.isnan(values).any():
        reason = "too few conditions had presses on both buttons, and rewards that varied"
        estimates = {
            name: replace(each, estimate=None, reason=reason) for name, each in estimates.items()
        }
    return estimates | {"richer_share": richer}


def _uses_reward(estimates: dict[str, Estimate]) -> bool | None:
    """None if it was not tested, or if the test finds nothing but a sensitivity is not 0."""
    if (p_value := estimates["richer_share"].p_value) is None:
        return None
    if p_value <= ALPHA:
        return True
    slopes = [ends for name in _LABELS if (ends := estimates[name].ci)]
    return None if any(low > 1e-9 or high < -1e-9 for low, high in slopes) else False


def _verdict(estimates: dict[str, Estimate]) -> list[str]:
    richer, (rate, amount) = estimates["richer_share"], map(estimates.__getitem__, _LABELS)
    if richer.estimate is None:
        return []
    share = f"{quoted_share(richer)} of its presses were on the button that offers more points"
    if richer.p_value is None:
        lines = [f"Uses reward: not tested with one participant. {share}."]
    else:
        answer = {True: "yes", None: "unclear", False: "no sign of it"}[_uses_reward(estimates)]
        lines = [f"Uses reward: {answer}. {share} (chance 50%, {quoted_p(richer.p_value)})."]
    if rate.estimate is not None:
        lines.append(
            f"Sensitivity: {quoted(rate)} to how often a button pays, and {quoted(amount)} to how "
            "much (0 is indifference, and 1 is matching)."
        )
    return lines


def _draw_lines(responses: Ints, reinforcers: Ints, amounts: Floats, axes: Axes) -> None:
    fit = _fit(responses, reinforcers, amounts)
    assert fit.sensitivity is not None and fit.log10_bias is not None
    x, y = (np.log10(np.divide(*(counts + CORRECTION).T)) for counts in (reinforcers, responses))
    for index, (first, second) in enumerate(np.unique(amounts, axis=0)):
        own = (amounts == (first, second)).all(axis=1)
        height = fit.log10_bias + fit.terms["amount"].sensitivity * math.log10(first / second)
        ends = np.array([x[own].min(), x[own].max()])
        axes.plot(ends, height + fit.sensitivity * ends, color=f"C{index}", lw=1.2)
        label = f"{first:g} : {second:g}"
        axes.plot(x[own], y[own], "os^Dv"[index % 5], color=f"C{index}", label=label)
    axes.axhline(0, color="0.5", lw=0.8, ls=":")
    axes.set(xlabel="log10 ratio of rewards obtained", ylabel="log10 ratio of presses")
    axes.legend(title="Points per reward", frameon=False)
