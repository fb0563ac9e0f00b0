"""What a study shows, and what it would cost."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Any

from ..analysis import factors
from ..analysis.summary import Summary
from ..analysis.tables import Table, as_text
from ..core.usage import Usage, total
from ..engine.dry_run import Plan


class StudyResult(list[Summary]):
    """Each cell's summary, model by model. Print it, or hand it to `write_report`.

    A cell's levels are in its `.results.levels`, and why it ended early in `.results.stopped`.

    Args:
        summaries: The cells' summaries.
        folder: Where the study is stored, if anywhere.
    """

    def __init__(self, summaries: Sequence[Summary], folder: Path | None = None) -> None:
        super().__init__(summaries)
        self.folder = folder

    @property
    def estimates(self) -> list[dict[str, Any]]:
        """The rows of estimates.csv, with the model, each factor, the measure and its estimate."""
        return list(factors.estimate_rows(self))

    @cached_property
    def effects(self) -> list[factors.FactorEffect]:
        """Each level of each factor minus its first level. The model is a factor too.

        Each effect has `factor`, `level`, `baseline` and `measure`, and its `difference` is an
        `Estimate`.
        """
        return factors.factor_effects(self)

    @property
    def warnings(self) -> list[str]:
        """What the reader must know, each thing once."""
        return factors.grouped_warnings(self)

    def to_dict(self) -> dict[str, Any]:
        """The study as JSON."""
        return {
            "estimates": self.estimates,
            "effects": [effect.to_dict() for effect in self.effects],
            "results": [{"levels": each.results.levels, **each.to_dict()} for each in self],
        }

    def __repr__(self) -> str:
        verdicts = [f"{each.results.label}: {each.lead[0]}" for each in self if each.lead]
        used = total(each.results.usage for each in self)
        tables = [
            Table("", notes=verdicts),
            factors.cells_table(self),
            factors.effects_table(self.effects),
            Table("", notes=[f"Used: {used}"] if used.calls else []),
        ]
        return as_text(tables)


@dataclass(frozen=True)
class StudyPlan:
    """What a study would do.

    Attributes:
        plans: Each cell's plan, by its model and levels.
        n_stored: For each cell, the trials that are already there. The plans count them too.
    """

    plans: Mapping[str, Plan]
    n_stored: Mapping[str, int]

    @property
    def usage(self) -> Usage:
        """An estimate for all cells, which assumes no thinking."""
        return total(plan.usage for plan in self.plans.values())

    @property
    def most_cost_usd(self) -> float | None:
        """The cost if every reply fills its room; None if that is unknown."""
        costs = [plan.most_cost_usd for plan in self.plans.values()]
        return None if None in costs else sum(filter(None, costs))

    def to_dict(self) -> dict[str, Any]:
        """The plan as JSON, with each cell's prompts."""
        plans = [
            {"cell": cell, **plan.to_dict(), "n_stored": self.n_stored[cell]}
            for cell, plan in self.plans.items()
        ]
        return {"plans": plans, "usage": self.usage._asdict(), "most_cost_usd": self.most_cost_usd}

    def __str__(self) -> str:
        prompts: dict[str, str] = {}
        rows = []
        for cell, plan in self.plans.items():
            if plan.first_prompt:
                system = plan.system and f"(system) {plan.system}"
                prefill = plan.prefill and f"(start of its answer) {plan.prefill}"
                prompts.setdefault(
                    "\n".join(filter(None, [system, plan.first_prompt, prefill])), cell
                )
            bound = {"fixed": "", "varies": "up to ", "unbounded": "no end; at least "}[plan.length]
            cost = "unknown" if plan.usage.cost_usd is None else f"${plan.usage.cost_usd:,.4f}"
            counts = (self.n_stored[cell], plan.usage.calls)
            rows.append([cell, f"{bound}{plan.n_trials:,}", *(f"{n:,}" for n in counts), cost])
        notes = [f"{len(rows)} cells, {sum(p.n_trials for p in self.plans.values()):,} trials"]
        if not self.usage.calls:
            notes.append("No API calls.")
        else:
            notes.append(f"Estimate, with what is stored and without thinking: {self.usage}")
            if self.most_cost_usd is not None:
                notes.append(f"If every reply used all its tokens: ${self.most_cost_usd:,.2f}")
            elif self.usage.cost_usd is None:
                notes.append("A price is unknown; give it with --price.")
        shown = [
            Table(f"First prompt of {cell}:", notes=[f"  | {line}" for line in prompt.splitlines()])
            for prompt, cell in prompts.items()
        ]
        return as_text(
            [*shown, Table("", ["cell", "trials", "stored", "calls", "cost"], rows, notes)]
        )
