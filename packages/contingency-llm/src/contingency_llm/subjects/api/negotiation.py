"""Finding out, with short prompts, what a chat-completions server accepts and what it obeys."""

from __future__ import annotations

import json
from collections.abc import Callable
from typing import Any

from ...core.framing import Message, as_messages
from ...core.query import Task
from ...errors import LlmError
from .completion import Completion
from .failures import Rejected

Fields = dict[str, Any]
Send = Callable[[list[Message], Fields], Completion]

LIMIT_NAMES = ("max_tokens", "max_completion_tokens")
LOGPROBS: Fields = {"logprobs": True, "top_logprobs": 20}
# vLLM goes on with the model's own last message only when told to.
CONTINUING: Fields = {"continue_final_message": True, "add_generation_prompt": False}
OLLAMA = "fp_ollama"

_PROBE, _PROBE_TOKENS = as_messages(None, ["Answer with the digit 1."]), 16
_STORY = as_messages(None, ["Tell me a story.", "Once upon a"])
_NEUTRAL: Fields = {"temperature": 1, "top_p": 1, "top_k": 0, "min_p": 0}
_NO_PENALTIES: Fields = {"repeat_penalty": 1, "repetition_penalty": 1}  # llama.cpp, vLLM
# `transformers serve` refuses top_k, and decodes greedily at any temperature unless told not to.
_TRANSFORMERS = {
    "generation_config": json.dumps({"do_sample": True, "top_k": 0, "repetition_penalty": 1.0})
}
_OLLAMA_IGNORES = {"top_k", "min_p", *_NO_PENALTIES}


def with_limit(fields: Fields, n_tokens: int) -> Fields:
    """The same fields with another limit on the reply, under the name that the server takes."""
    return fields | {name: n_tokens for name in LIMIT_NAMES if name in fields}


def _wanted_fields(task: Task, at_home: bool) -> list[Fields]:
    """Groups of fields that a run is better for, but can do without."""
    shaping = task.shaping.changed()
    wanted: list[Fields] = []
    if task.response_mode == "choice":
        wanted.append({"response_format": "json_schema"})
        # Servers differ on whether they report probabilities before or after shaping.
        if not shaping:
            wanted.append(LOGPROBS)
    if not at_home:
        wanted += [{name: value} for name, value in _NEUTRAL.items() if name not in shaping]
        wanted.append(_NO_PENALTIES)
    return wanted


def accepted_fields(
    send: Send, task: Task, asked: Fields, rooms: list[int], at_home: bool
) -> tuple[Fields, Completion]:
    """The most fields that the server accepts, and a reply that it gave to them.

    Args:
        send: Makes one call.
        task: The run.
        asked: What the user set, which must be accepted.
        rooms: Limits on the reply, to be tried in turn.
        at_home: Whether this is OpenAI itself, which is sent no sampling setting unasked.

    Raises:
        LlmError: If the server refuses, or is known to ignore, what the user set.
    """
    replies: list[Completion] = []

    def refusal(fields: Fields) -> Rejected | None:
        try:
            replies.append(send(_PROBE, fields))
        except Rejected as error:
            return error
        return None

    wanted = _wanted_fields(task, at_home)
    names = LIMIT_NAMES[::-1] if at_home else LIMIT_NAMES
    bases = [asked | {name: room} for name in names for room in rooms]
    fields = {name: value for group in wanted for name, value in group.items()} | bases[0]
    if first_refusal := refusal(fields):
        fields = next((base for base in bases if not refusal(base)), {})
        if not fields:
            given = f" with {asked}" if asked else ""
            raise LlmError(f"the server refuses even a plain request{given}: {first_refusal}")
        for group in wanted:
            if not refusal(with_limit(fields | group, _PROBE_TOKENS)):
                fields |= group
        lacks_top_k = not at_home and "top_k" not in fields
        if lacks_top_k and not refusal(with_limit(fields | _TRANSFORMERS, _PROBE_TOKENS)):
            fields |= _TRANSFORMERS
    if replies[-1].fingerprint == OLLAMA:
        if "top_k" in asked:
            raise LlmError("Ollama ignores top_k in a request; set it in the model's Modelfile")
        fields = {name: value for name, value in fields.items() if name not in _OLLAMA_IGNORES}
    return fields, replies[-1]


def goes_on_from_prefill(send: Send, fields: Fields) -> bool:
    """Whether the server continues the model's last message. Many close it and begin another."""
    try:
        reply = send(_STORY, with_limit(fields, 1) | {"temperature": 0})
    except Rejected:
        return False
    # A new answer would begin with "Once". vLLM was told to continue, and accepted that.
    told = CONTINUING.items() <= fields.items()
    return not reply.reasoning and (told or reply.text.rstrip().endswith("time"))
