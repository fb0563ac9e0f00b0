"""Per-trial measures, and a record as a row of a tidy table."""

from __future__ import annotations

import math
from typing import Any

from ..core.records import Record
from ..core.shaping import log_total, normalise

PROBABILITIES = ("option_probability", "answer_probability", "accuracy")
PROXY_FOR = dict.fromkeys(("surprisal", "answer_surprisal", "entropy"), "reaction time")
_BITS_PER_NAT = 1 / math.log(2)


def measures(record: Record, raw: bool = False, option: str | None = None) -> dict[str, Any]:
    """A sampled answer stands for its own probabilities (1 or 0), and has no surprisal."""
    values: dict[str, Any] = dict.fromkeys(
        (*PROBABILITIES, *PROXY_FOR, "answer_margin", "expected_option", "option_mass")
    )
    options, response, answer = record.options, record.response, record.answer
    if response is None:
        return values
    if answer is not None:
        values["accuracy"] = values["answer_probability"] = float(response == answer)
    p = {each: float(each == response) for each in options}
    if record.scores and record.shaped:
        logs = dict(zip(options, normalise(record.scores) if raw else record.shaped, strict=True))
        p = {each: math.exp(value) for each, value in logs.items()}
        values["option_mass"] = math.exp(log_total(record.scores))
        values["surprisal"] = -logs.get(response, -math.inf) * _BITS_PER_NAT
        values["entropy"] = sum(-p[each] * logs[each] for each in p if p[each]) * _BITS_PER_NAT
        if answer is not None:
            values["answer_probability"] = p[answer]
            values["answer_surprisal"] = -logs[answer] * _BITS_PER_NAT
            values["answer_margin"] = logs[answer] - max(logs[o] for o in options if o != answer)
    if options:
        values["expected_option"] = sum(index * p[each] for index, each in enumerate(options))
    values["option_probability"] = p.get(option) if option else None
    return values


def row_of(record: Record, who: dict[str, Any], raw: bool, option: str | None) -> dict[str, Any]:
    """`who` holds the participant's columns. Chains and trials count from 1, as in a paper."""
    row = {
        **who,
        "chain": record.chain + 1,
        "trial": record.trial + 1,
        "item": record.item,
        "options": list(record.options),
        "answer": record.answer,
        "response": record.response,
        "reinforced": record.reinforced,
        "reward": record.reward,
        "miss": record.miss,
        "text": record.text,
        "raw_scores": record.scores,
        "log_probabilities": record.scores and normalise(record.scores),
        "shaped_log_probabilities": record.shaped,
        **measures(record, raw, option),
        **record.provenance(),
    }
    if option is None:
        del row["option_probability"]
    own = {"block": record.block, **record.condition, **(record.data or {})}
    if record.reward is None or "reward" in own:
        del row["reward"]
    return row | {f"condition_{k}" if k in row else k: value for k, value in own.items()}
