"""What the procedures share: their prompt, their payments and the parts of their summaries."""

from __future__ import annotations

from ...analysis.estimates import Estimate
from ...analysis.results import Results
from ...analysis.tables import interval, number
from ..concurrent import verdict
from ..concurrent.buttons import WORDINGS, Wording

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


def opening(results: Results) -> list[str]:
    """What must be said before any verdict, such as that the model is not answering."""
    return verdict.lead(results, {})
