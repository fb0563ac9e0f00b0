"""A run's trials, packed for the page's reader (trials.js), which unpacks them on demand."""

from __future__ import annotations

import base64
import math
import zlib
from collections.abc import Iterator
from operator import attrgetter
from typing import Any, NamedTuple

from ..analysis.results import Results
from ..core.records import Record, to_json

_PIECE_CHARACTERS = 16_000  # The size is checked after each piece.


class Packed(NamedTuple):
    """JSON lines, gzipped and in base 64; and how many of the run's trials they hold."""

    text: str
    n_trials: int


def packed(results: Results, most_bytes: int) -> Packed:
    """The first participants' trials, until they fill about `most_bytes` of the page."""
    compressor = zlib.compressobj(wbits=31)
    data, n_trials = bytearray(), 0
    for piece in _pieces(results):
        data += compressor.compress("".join(piece).encode())
        data += compressor.flush(zlib.Z_SYNC_FLUSH)
        n_trials += len(piece)
        if len(data) * 4 / 3 > most_bytes:
            break
    return Packed(base64.b64encode(data + compressor.flush()).decode(), n_trials)


def _pieces(results: Results) -> Iterator[list[str]]:
    piece, size = [], 0
    # Within a chain the order of writing is kept: each prompt is a change to the one before it.
    for record in sorted(results.stored, key=attrgetter("participant", "chain")):
        piece.append(to_json(_shown(record)) + "\n")
        size += len(piece[-1])
        if size > _PIECE_CHARACTERS:
            yield piece
            piece, size = [], 0
    yield piece


def _shown(record: Record) -> dict[str, Any]:
    usage, prompt = record.usage, (record.prompt_kept, record.prompt_moved, record.prompt_new)
    used = (
        (usage.input_tokens, usage.output_tokens, usage.cost_usd) if usage and usage.calls else None
    )
    shown = {
        "participant": record.participant + 1,
        "chain": record.chain + 1,
        "trial": record.trial + 1,
        "item": record.item,
        "condition": ", ".join(f"{name} {value}" for name, value in record.condition.items()),
        "options": record.options,
        "percents": record.shaped and [round(100 * math.exp(each)) for each in record.shaped],
        "response": record.response,
        "answer": record.answer,
        "reward": record.reward,
        "miss": record.miss,
        "prefill": record.prefill,
        "reasoning": record.reasoning,
        "text": record.text,
        "usage": used,
        "prompt": None if record.prompt_new is None else prompt,
    }
    return {name: value for name, value in shown.items() if value is not None}
