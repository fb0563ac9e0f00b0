"""OpenAI, and the servers that speak its chat completions: vLLM, Ollama, llama.cpp."""

from __future__ import annotations

import json
import math
from collections.abc import Sequence
from contextlib import suppress
from types import ModuleType
from typing import Any

from ...core.answers import CUT_OFF, REFUSED, fold, read_option
from ...core.query import Query, Task
from ...core.subject import Answer, Call, Reply, Scores
from ...core.usage import Usage
from ...engine.gate import with_retries
from ...errors import LlmError, LostReply, import_extra
from .base import ApiClient, NotFound, Rejected, Request, answer_schema, png_base64

Fields = dict[str, Any]

_PROBE, _PROBE_OPTIONS, _PROBE_TOKENS = "Answer with the digit 1.", ("1", "2"), 16
_NEUTRAL: Fields = {"temperature": 1, "top_p": 1, "top_k": 0, "min_p": 0}
_NO_PENALTIES: Fields = {"repeat_penalty": 1, "repetition_penalty": 1}  # llama.cpp, vLLM
# `transformers serve` refuses top_k, and decodes greedily at any temperature unless told not to.
_TRANSFORMERS = {"do_sample": True, "top_k": 0, "repetition_penalty": 1.0}
_ABSENT_LOGPROB = -9999.0
_MOST_CHARACTERS_PER_TOKEN, _LEAST_CONTEXT_TOKENS = 8, 1000


class _LongestRead:
    """The most tokens that the server has read in a chain, and that prompt's length."""

    n_tokens = length = 0


class OpenAIClient(ApiClient):
    """A chat model. A trial is scored where the reply has every option's probability."""

    abilities = frozenset({"text", "image", "generate"})
    provider, home = "OPENAI", "https://api.openai.com/v1"

    def __init__(self, model: str, **options: Any) -> None:
        super().__init__(model, **options)
        self.name = f"openai:{model}"
        if self.thinking == "off" and self.effort:
            raise LlmError(f"{self.name} cannot have thinking off and an effort")

    def sdk(self) -> tuple[ModuleType, Any]:
        openai = import_extra("openai", "openai")
        return openai, openai.OpenAI

    def may_think(self) -> bool:
        return super().may_think() or (self.at_home and not self.thinking)

    def check_shaping(self, task: Task) -> None:
        if self.at_home and task.shaping.top_k:
            raise LlmError(f"{self.name} takes no top_k; leave it unset")

    def prepare(self, task: Task, stored: Fields | None, call: Call) -> Fields:
        try:
            fields = task.state(Request).fields = stored or self._negotiate(task, call)
        except NotFound as error:
            raise LlmError(f"{error}. Check the model's name and the base URL (/v1)") from None
        for query in () if stored else task.longest_queries():
            longest = query
        if not stored and len(longest.prompt.encode()) > _LEAST_CONTEXT_TOKENS and not self.at_home:
            # Only the server knows its context length; better to meet it now than at trial 900.
            try:
                call(lambda: self.ask(longest))
            except Rejected as error:
                raise LlmError(
                    f"the longest prompt is refused ({error}); use fewer trials, --context "
                    "window:K or a lower --max-tokens"
                ) from None
        return fields

    def _negotiate(self, task: Task, call: Call) -> Fields:
        """Find out, with a short prompt, which fields this server and model accept."""

        def refusal(fields: Fields) -> Rejected | None:
            try:
                call(lambda: self._send(_PROBE, fields, _PROBE_OPTIONS)[0])
            except Rejected as error:
                return error
            return None

        shaping = task.shaping.changed()
        effort = self.effort or {"on": "medium", "off": "none", None: None}[self.thinking]
        asked: Fields = shaping | ({"reasoning_effort": effort} if effort else {})
        wanted: list[Fields] = []
        if task.response_mode == "choice":
            wanted.append({"response_format": "json_schema"})
            # Servers differ on whether they report probabilities before or after shaping.
            wanted += [] if shaping else [{"logprobs": True, "top_logprobs": 20}]
        if not self.at_home:
            wanted += [{name: value} for name, value in _NEUTRAL.items() if name not in shaping]
            wanted.append(_NO_PENALTIES)

        names = ["max_tokens", "max_completion_tokens"][:: -1 if self.at_home else 1]
        limit = self.token_limit(task)
        # A small context refuses the full room; so does a model that has no such field.
        rooms = [limit] if self.max_tokens else [limit, *(r for r in (2048, 256) if r < limit)]
        bases = [asked | {name: room} for name in names for room in rooms]
        fields = {name: value for group in wanted for name, value in group.items()} | bases[0]
        if first_refusal := refusal(fields):
            fields = next((base for base in bases if not refusal(base)), {})
            if not fields:
                given = f" with {asked}" if asked else ""
                raise LlmError(f"the server refuses even a plain request{given}: {first_refusal}")
            short = {name: _PROBE_TOKENS for name in names if name in fields}
            for group in wanted:
                fields |= {} if refusal(fields | group | short) else group
            if not self.at_home and "top_k" not in fields:
                group = {"generation_config": json.dumps(_TRANSFORMERS)}
                fields |= {} if refusal(fields | group | short) else group
        return fields

    def reply(self, prompt: str) -> str:
        return with_retries(lambda: self._send(prompt, {}, ()))[0].text

    def ask(self, query: Query) -> Answer:
        parts, options = query.parts(query.prompt), query.trial.options
        content = query.prompt if parts == [query.prompt] else [_content_part(p) for p in parts]
        reply, tokens = self._send(content, query.task.state(Request).fields, options)
        if reply.usage and not self.at_home:
            self._check_not_truncated(query, reply.usage.input_tokens)
        if tokens and not reply.miss:
            with suppress(KeyError, TypeError, ValueError):  # Probabilities in name only.
                if scores := option_scores(reply.text, tokens, options):
                    return Scores(scores, usage=reply.usage, model=reply.model)
        return reply

    def _check_not_truncated(self, query: Query, n_tokens: int) -> None:
        """Ollama cuts a prompt that passes its context, and tells only its own log."""
        length = len(query.prompt)
        longest = query.state(_LongestRead)
        if n_tokens > longest.n_tokens:
            longest.n_tokens, longest.length = n_tokens, length
        stuck = query.task.context.name == "cumulative" and length > longest.length + 200
        sparse = length > _MOST_CHARACTERS_PER_TOKEN * n_tokens
        if n_tokens >= _LEAST_CONTEXT_TOKENS and (stuck or sparse):
            raise LlmError(
                f"{self.name} read only {n_tokens:,} tokens of a prompt of {length:,} characters, "
                "so the server cuts prompts; raise its context length"
            )

    def _send(self, content: Any, fields: Fields, options: Sequence[str]) -> tuple[Reply, Any]:
        body = {"model": self.model, "messages": [{"role": "user", "content": content}], **fields}
        if "response_format" in fields:
            schema = {"name": "answer", "strict": True, "schema": answer_schema(options)}
            body["response_format"] = {"type": "json_schema", "json_schema": schema}
        completion = self.request(
            lambda: self.connection.post("/chat/completions", body=body, cast_to=object)
        )
        try:
            choice = completion["choices"][0]
            message, counts = choice["message"], completion.get("usage") or {}
            text = str(message.get("refusal") or message.get("content") or "")
            misses = {"length": CUT_OFF, "content_filter": REFUSED}
            miss = REFUSED if message.get("refusal") else misses.get(choice.get("finish_reason"))
            usage = Usage(
                input_tokens=int(counts.get("prompt_tokens") or 0),
                output_tokens=int(counts.get("completion_tokens") or 0),
                cache_read_tokens=(counts.get("prompt_tokens_details") or {}).get("cached_tokens")
                or 0,
            )
            tokens = (choice.get("logprobs") or {}).get("content")
        except (LookupError, TypeError, AttributeError, ValueError):
            raise LostReply(f"{self.name}: the reply is not a chat completion") from None
        model = completion.get("model")
        return Reply(self.redact(text), miss, usage=self.priced(usage), model=model), tokens


def option_scores(
    text: str, tokens: Sequence[Fields], options: Sequence[str]
) -> list[float] | None:
    """Each option's log probability at the token where the reply names its answer.

    None unless all are known: an option that the server left out is unknown, not impossible.
    """

    def word(token: Fields) -> str:
        return fold(token["token"]).strip(' *"')

    answer, words = read_option(text, options), [fold(option) for option in options]
    if answer is None or any(a != b and b.startswith(a) for a in words for b in words):
        return None  # With "1" and "10", the token 1 may begin either.
    places = [token for token in tokens if word(token) == fold(answer)]
    if len(places) != 1 or len(set(words)) < len(words):
        return None
    masses = dict.fromkeys(words, 0.0)
    for other in places[0]["top_logprobs"]:
        if word(other) in masses and _ABSENT_LOGPROB < other["logprob"] <= 0:
            masses[word(other)] += math.exp(other["logprob"])
    if not all(masses.values()) or sum(masses.values()) > 1.001:
        return None
    return [math.log(mass) for mass in masses.values()]


def _content_part(part: Any) -> Fields:
    if isinstance(part, str):
        return {"type": "text", "text": part}
    return {"type": "image_url", "image_url": {"url": f"data:image/png;base64,{png_base64(part)}"}}
