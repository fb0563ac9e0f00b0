"""What the procedures share: their prompt, their payments and the parts of their summaries."""

from __future__ import annotations

from collections.abc import Sequence

from contingency_matching import bait_and_collect

from ...analysis.estimates import Estimate
from ...analysis.results import Results
from ...analysis.tables import interval, number
from ...core.draws import Draws
from ...core.trials import Outcome
from ..concurrent import verdict
from ..concurrent.buttons import WORDINGS, Wording
from ..concurrent.sessions import Sessions

ALPHA = 0.05
_USUAL = {"en": "A press sometimes earns a point.", "ja": "押すと、ときどき点がもらえます。"}


def reworded(**consequences: str) -> dict[str, Wording]:
    """The benchmark's wording, with another account of what a press earns in each language."""
    return {
        language: wording._replace(
            instructions=wording.instructions.replace(_USUAL[language], consequences[language])
        )
        for language, wording in WORDINGS.items()
    }


class Feeder:
    """Sets up each button's reward with a probability that may change from trial to trial.

    Args:
        draws: The session's random numbers.
        baited: Whether a reward that is set up waits until it is collected.
        amounts: The points in each button's reward.
    """

    def __init__(self, draws: Draws, baited: bool, amounts: Sequence[float] = (1, 1)) -> None:
        self._draws, self._baited, self._amounts = draws, baited, amounts
        self._set_up = [False, False]
        self._trial = 0

    def press(self, probabilities: Sequence[float], position: int | None) -> Outcome:
        """Run one trial, on which the button at this position (None for a miss) is pressed."""
        points = 0.0
        for button, probability in enumerate(probabilities):
            uniform = self._draws.uniform(f"bait {button + 1}", self._trial)
            is_waiting = self._baited and self._set_up[button]
            self._set_up[button], paid = bait_and_collect(
                is_waiting, probability, uniform, position == button
            )
            points += paid * self._amounts[button]
        self._trial += 1
        return Outcome(points)


def baiting_in_words(baited: bool) -> str:
    """A sentence for the methods."""
    if baited:
        return "A reward that was set up was held until collected (baiting)."
    return "A reward that was not collected on its trial was lost (no baiting)."


def prompt_in_words(results: Results) -> list[str]:
    """What the methods must add about a prompt that shows no single trial."""
    read_prompts = any(record.prompt_new is not None for record in results.stored)
    if read_prompts and results.paradigm["context"] == "totals":
        return ["Each prompt showed only each button's presses and points so far in the session."]
    return []


def quoted(estimate: Estimate, digits: int = 2) -> str:
    """An estimate and its interval, inside a sentence."""
    ends = f" [{interval(estimate.ci, digits)}]" if estimate.ci else ""
    return number(estimate.estimate, digits) + ends


def quoted_share(estimate: Estimate) -> str:
    """A share and its interval as percentages, inside a sentence."""
    ends = " [{:.0%} to {:.0%}]".format(*estimate.ci) if estimate.ci else ""
    return f"{estimate.estimate:.0%}{ends}"


def quoted_p(p_value: float) -> str:
    """A p value, inside a sentence."""
    return "p < 0.001" if p_value < 0.001 else f"p = {p_value:.3f}"


def opening(results: Results) -> list[str]:
    """What must be said before any verdict, such as that the model is not answering."""
    return verdict.lead(results, {})


def participants(n: int) -> str:
    """A number of participants, in words."""
    return f"{n} participant{'s' * (n != 1)}"


def design_of(sessions: Sessions, unit: str = "conditions") -> str:
    """The size of a run, as a heading gives it."""
    n_participants, n_conditions, n_trials = sessions.choices.shape
    return f"{participants(n_participants)} x {n_conditions} {unit} x {n_trials} trials"
