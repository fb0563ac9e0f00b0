"""Melioration: the button that pays more now makes both pay less later."""

from __future__ import annotations

import math
from collections import deque
from functools import partial
from typing import TYPE_CHECKING, Annotated

import numpy as np

from contingency_matching import MISSED

from ...analysis.estimates import Estimate
from ...analysis.results import Results
from ...analysis.summary import Figure, Summary
from ...analysis.tables import quoted_p
from ...core.context import cumulative
from ...core.draws import Draws
from ...core.settings import About
from ...core.trials import Outcome
from ...errors import LlmError, check_count
from ..concurrent.buttons import Buttons
from ..concurrent.exports import trial_rows
from ..concurrent.sessions import Press, sessions_of
from .base import (
    ALPHA,
    opening,
    prompt_in_words,
    quoted,
    quoted_share,
    reworded,
)
from .spread import Ints, balanced_share, jackknife

if TYPE_CHECKING:
    from matplotlib.axes import Axes

_N_BINS = 10
_MAXIMIZING = np.array([[0], [1]])  # The position of the long-run button in each session.


class Melioration(Buttons):
    """Will the subject give up points now for more later?

    One button pays more on every trial, but each press of it lowers what both pay for a while. A
    subject that compares the buttons trial by trial takes it, and earns less. A missed trial earns
    nothing. Each participant has two sessions with the buttons' roles swapped, so that any bias
    gives a share of a half.

    The estimates are `maximizing_share`, the share of presses on the button that is better in the
    long run; `late_maximizing_share`, the same in the second half of each session, which decides
    the verdict; and `points_per_trial`.
    """

    points: Annotated[float, About("The points that the long-run button pays at best.")] = 0.7
    advantage: Annotated[float, About("How much more the other button pays on any trial.")] = 0.3
    cost: Annotated[float, About("How much each press of that button lowers what both pay.")] = 0.1
    memory: Annotated[int, About("For how many trials a press has that cost.")] = 6

    n_participants = 12
    context = cumulative
    wordings = reworded(en="Each press earns points.", ja="押すたびに点がもらえます。")

    def validate(self) -> None:
        super().validate()
        check_count("memory", self.memory)
        check_count("steps", self.steps, low=2 * self.memory)
        lasting_cost = round(self.cost * self.memory, 9)
        if not 0 < self.advantage < lasting_cost <= self.points < math.inf:
            raise LlmError(
                "melioration needs 0 < advantage < cost x memory <= points, so that the button "
                "that pays more now earns less in the long run, and none pays below 0; these are "
                f"{self.advantage:g}, {lasting_cost:g} and {self.points:g}"
            )
        # A session's last presses cost less, as it ends before they are paid for.
        n_needed = lasting_cost * (self.memory + 1) / 2 / (lasting_cost - self.advantage)
        if self.steps <= round(n_needed, 6):
            raise LlmError(
                f"in {self.steps} trials the button that pays more now also earns most in all; "
                f"give more than {math.floor(round(n_needed, 6))} steps, or a smaller advantage"
            )

    def condition_names(self) -> list[str]:
        return [f"{label} maximizes" for label in self.labels]

    def schedule(self, condition: int, draws: Draws) -> Press:
        recent: deque[bool] = deque(maxlen=self.memory)

        def press(position: int | None) -> Outcome:
            meliorates = position is not None and position != condition
            points = self.points - self.cost * sum(recent) + self.advantage * meliorates
            recent.append(meliorates)
            return Outcome(0 if position is None else round(points, 9))

        return press

    def _pure_points(self, position: int) -> float:
        """Points per trial for always pressing the long-run button (0), or the other (1)."""
        press = self._fresh_schedule(0, Draws(self.seed))
        return sum(press(position).amount or 0 for _ in range(self.steps)) / self.steps

    def summarize(self, results: Results) -> Summary:
        sessions = sessions_of(results)
        earned = dict.fromkeys(sessions.participants, 0.0)
        for record in results.finished_only().stored:
            earned[record.participant] += (record.reward or 0) / (2 * self.steps)
        points = Estimate.mean_of(earned.values(), "points per trial") if earned else None
        estimates = maximizing_shares(sessions.choices) | {
            "points_per_trial": points or Estimate(None, reason="no participant finished")
        }
        pure = {"maximizing": self._pure_points(0), "meliorating": self._pure_points(1)}
        late = estimates["late_maximizing_share"]
        lead, figures = opening(results), []
        if late.estimate is not None:
            lead += [
                _verdict(late),
                f"Points per trial: {quoted(estimates['points_per_trial'])}. Always maximizing "
                "earns {maximizing:.2f}, and always meliorating {meliorating:.2f}.".format(**pure),
            ]
            if (sessions.choices == MISSED).any():
                lead[-1] += " Its missed trials earned nothing."
            caption = (
                "Presses on the button that is better in the long run, with a 95% band. "
                "Thin lines are participants."
            )
            figures = [Figure(caption, partial(_draw_course, sessions.choices), (5.2, 3.8))]
        return Summary(
            results,
            estimates,
            lead=lead,
            figures=figures,
            methods=[*self._methods(late), *prompt_in_words(results)],
            exports={"trials": partial(trial_rows, results)},
            design=f"melioration, {sessions.size_in_words('session')}",
            details={"strategy": strategy(late), "pure_points_per_trial": pure},
        )

    def _methods(self, late: Estimate) -> list[str]:
        sentences = [
            f"Each participant had two sessions of {self.steps} trials, each from a fresh start, "
            "with the buttons' roles swapped.",
            f"The maximizing button paid {self.points:g} points, less {self.cost:g} for each press "
            f"of the other in the last {self.memory} trials. The other always paid "
            f"{self.advantage:g} more than that.",
        ]
        if late.p_value is not None:
            sentences.append(
                "The share of maximizing presses in the second half of the sessions was tested "
                "against a half. The t test and the 95% intervals are over participants."
            )
        return sentences


def maximizing_shares(choices: Ints) -> dict[str, Estimate]:
    """The share of maximizing presses, from (participants, 2 sessions, trials) choices."""
    late = choices[..., choices.shape[-1] // 2 :]
    return {
        name: balanced_share((part == _MAXIMIZING).sum(-1), (part != MISSED).sum(-1), label)
        for name, part, label in (
            ("maximizing_share", choices, "maximizing share"),
            ("late_maximizing_share", late, "maximizing share, second half"),
        )
    }


def strategy(share: Estimate) -> str | None:
    """Either "maximizes" or "meliorates"; None if the share does not differ from a half."""
    if share.estimate is None or share.p_value is None or share.p_value > ALPHA:
        return None
    return "maximizes" if share.estimate > 0.5 else "meliorates"


def _verdict(share: Estimate) -> str:
    headings = {
        "maximizes": "Maximizes: it gives up points now for more later.",
        "meliorates": "Meliorates: it takes the button that pays more now, and so earns less.",
        None: "No verdict: this run cannot tell its presses from chance.",
    }
    observed = (
        f"In the second half, {quoted_share(share)} of its presses were on the long-run button"
    )
    if share.p_value is None:
        return f"No verdict from one participant. {observed}."
    if not strategy(share) and share.ci and not share.ci[0] <= 0.5 <= share.ci[1]:
        return f"No verdict from so few sessions. {observed} ({quoted_p(share.p_value)})."
    return f"{headings[strategy(share)]} {observed} (chance 50%, {quoted_p(share.p_value)})."


def _draw_course(choices: Ints, axes: Axes) -> None:
    bins = np.array_split(np.arange(choices.shape[-1]), min(_N_BINS, choices.shape[-1]))
    middles = [trials.mean() + 1 for trials in bins]
    hits, answered = (
        np.stack([counted[..., trials].sum(axis=(1, 2)) for trials in bins], axis=1)
        for counted in (choices == _MAXIMIZING, choices != MISSED)
    )
    with np.errstate(invalid="ignore"):
        axes.plot(middles, (hits / answered).T, color="C0", lw=0.5, alpha=0.35)
        share, margin = jackknife(
            lambda kept: hits[kept].sum(0) / answered[kept].sum(0), np.arange(len(choices))
        )
    band = np.clip([share - margin, share + margin], 0, 1)
    axes.fill_between(middles, *band, color="C0", alpha=0.2, lw=0)
    axes.plot(middles, share, "o-", color="C0", ms=4)
    for level, name in ((1, "always maximizing"), (0.5, "chance"), (0, "always meliorating")):
        axes.axhline(level, color="0.5", lw=0.8, ls=":")
        place = axes.get_yaxis_transform()
        axes.text(0.99, level + 0.01, name, transform=place, ha="right", va="bottom", fontsize=8)
    axes.set(xlabel="Trial", ylabel="Share of maximizing presses", ylim=(-0.03, 1.08))
