"""The benchmark's tables of trials and of counts, which contingency-matching reads."""

from __future__ import annotations

import math
from collections.abc import Iterator
from typing import Any

from ...analysis.results import Results
from ...core.shaping import log_total
from .sessions import Sessions

Row = dict[str, Any]


def _condition_names(results: Results) -> list[str]:
    # Numbered, so that the A and the A of an A-B-A design stay apart.
    return [f"c{n} ({name})" for n, name in enumerate(results.paradigm["condition_names"], 1)]


def trial_rows(results: Results) -> Iterator[Row]:
    """Every stored trial. Buttons are numbered from 1, in the order of the labels."""
    labels, conditions = results.paradigm["labels"], _condition_names(results)
    for record in results.records:
        shaped = record.shaped
        row = {
            **results.participant_columns(record.participant),
            "condition": conditions[record.chain],
            "session": record.participant * len(conditions) + record.chain + 1,
            "trial": record.trial + 1,
            "choice": record.response and labels.index(record.response) + 1,
            "reward": record.reward or 0,
            "named_first": labels.index(record.options[0]) + 1,
            "p_button_1": shaped and math.exp(shaped[record.options.index(labels[0])]),
            "option_mass": record.scores and math.exp(log_total(record.scores)),
            "miss": record.miss,
            "text": record.text,
            **record.provenance(),
        }
        yield row | {f"data_{k}" if k in row else k: v for k, v in (record.data or {}).items()}


def count_rows(results: Results, sessions: Sessions) -> Iterator[Row]:
    """Each finished participant's responses and reinforcers in each condition."""
    counts = dict(zip(("responses", "reinforcers"), sessions.counts(), strict=True))
    for row, participant in enumerate(sessions.participants):
        for column, condition in enumerate(_condition_names(results)):
            cells = {
                f"{kind}_{button}": count
                for kind, table in counts.items()
                for button, count in enumerate(table[row, column].tolist(), 1)
            }
            yield {**results.participant_columns(participant), "condition": condition, **cells}
