"""What the API clients share: their settings, their calls, and what those are likely to cost."""

from __future__ import annotations

import base64
import io
import math
from collections.abc import Callable, Sequence
from functools import partial
from typing import Any, ClassVar

from ...core.media import Medium
from ...core.query import Query, Task
from ...core.subject import ANSWER_TOKENS, Answer, AnyAnswer, Call, Reply
from ...core.usage import Price, Usage, estimate_tokens, total_to_store
from ...engine.gate import with_retries
from ...errors import LlmError, check_count
from ..client import BaseLLMClient
from .connection import Connection, Provider
from .cutting import CutCheck
from .failures import Denied, NotFound, Rejected

ROOM_TO_THINK = 8192  # Tokens. Thinking counts against the limit; unused room costs nothing.
_TURN_TOKENS = 5  # Around each message.
# Roughly what providers charge for an image. They scale a large one down.
_LEAST_IMAGE_TOKENS, _PIXELS_PER_TOKEN, _MOST_IMAGE_TOKENS = 85, 750, 4800


class Request:
    """The fields that every request of a run has. Kept as `task.state(Request)`."""

    fields: dict[str, Any]


class _ImageTokens(dict[str, int]):
    """By an image's digest, so that each is opened once."""

    def of(self, medium: Medium) -> int:
        if medium.digest not in self:
            n_tokens = _LEAST_IMAGE_TOKENS + math.prod(medium.image().size) // _PIXELS_PER_TOKEN
            self[medium.digest] = min(n_tokens, _MOST_IMAGE_TOKENS)
        return self[medium.digest]


class ApiClient(BaseLLMClient):
    """A model behind an SDK. `APILLMClient` and `OpenAIClient` explain the arguments."""

    abilities = frozenset({"text", "image", "generate", "chat"})
    concurrency: ClassVar[int | None] = 20
    settings_found = frozenset({"served"})
    _provider: ClassVar[Provider]
    _name_prefix: ClassVar[str] = ""
    _schema_tokens: ClassVar[int]  # What the provider adds to a prompt for the answer's schema.

    def __init__(
        self,
        model: str,
        *,
        base_url: str | None = None,
        api_key: str | None = None,
        max_tokens: int | None = None,
        thinking: str | None = None,
        effort: str | None = None,
        price: Sequence[float] | None = None,
        timeout_s: float = 600,
    ) -> None:
        if max_tokens is not None:
            check_count("max_tokens", max_tokens)
        if thinking not in (None, "on", "off"):
            raise LlmError(f"thinking is 'on' or 'off', not {thinking!r}")
        if price is not None and not (len(price) == 2 and all(0 <= p < 1e6 for p in price)):
            raise LlmError("a price is two numbers: US dollars per million tokens in and out")
        self.model, self.name = model, self._name_prefix + model
        self.max_tokens, self.thinking, self.effort = max_tokens, thinking, effort
        self.price = Price(*price) if price else None
        self._connection = Connection(self.name, self._provider, base_url, api_key, timeout_s)
        self._served: str | None = None
        self._server_kind: str | None = None  # As it calls itself: "vllm", "llamacpp".
        self._may_cut_prompts = not self._connection.at_home
        self._adapt_to_model()

    def _adapt_to_model(self) -> None:
        """Set what depends on the model and its address, such as its abilities and list price."""
        raise NotImplementedError

    def settings(self) -> dict[str, Any]:
        return {
            "kind": self._provider.name.lower(),
            "served": self._served,
            "max_tokens": self.max_tokens,
            "thinking": self.thinking,
            "effort": self.effort,
        }

    def address(self) -> str:
        return self._connection.base_url

    def check(self, task: Task) -> None:
        super().check(task)
        if not task.dry and self._connection.client and not self._connection.at_home:
            self._served = self._ask_what_is_served()

    def _ask_what_is_served(self) -> str | None:
        """llama.cpp answers to any name with whichever model it has loaded."""
        try:
            page = self._connection.free(self._connection.client.models.list)
        except (NotFound, Rejected, Denied):
            return None  # Another server need not list its models.
        listed = {getattr(each, "id", None): each for each in getattr(page, "data", None) or ()}
        self._server_kind = next((getattr(m, "owned_by", None) for m in listed.values()), None)
        if self.model in listed:
            return getattr(listed[self.model], "root", None)  # vLLM's, behind a served name.
        return next(iter(listed)) if len(listed) == 1 else None

    def _ask(self, query: Query, call: Call) -> Answer:
        """Put one trial to the model, making each request through `call`."""
        raise NotImplementedError

    def _send_padded(self, query: Query, padding: str) -> Reply:
        """Send a trial once, with some text before its first message."""
        raise NotImplementedError

    def _check_longest_prompt(self, task: Task, call: Call) -> None:
        """Only the server knows its context length; better to meet it now than at trial 900."""
        if self._may_cut_prompts:
            task.state(CutCheck).begin(self.name, task, partial(self._count_tokens_read, call))

    def _count_tokens_read(self, call: Call, query: Query, padding: str) -> int:
        usage = call(partial(self._send_padded, query, padding)).usage
        return usage.input_tokens if usage else 0

    def respond(self, queries: Sequence[Query]) -> list[Answer]:
        return [self.respond_by_calls(query, with_retries) for query in queries]

    def respond_by_calls(self, query: Query, call: Call) -> Answer:
        usages: list[Usage] = []

        def counted(send: Callable[[], AnyAnswer]) -> AnyAnswer:
            answer = call(send)
            usages.append(answer.usage or Usage())
            return answer

        answer = self._ask(query, counted)
        if self._may_cut_prompts:
            count_tokens = partial(self._count_tokens_read, counted)
            query.task.state(CutCheck).confirm(
                query, answer, usages, self._connection.broken_at_s, count_tokens
            )
        answer.usage = total_to_store(usages)
        return answer

    def _token_limit(self, task: Task) -> int:
        brief = task.response_mode == "generate" and not self._may_think()
        return self.max_tokens or (task.max_new_tokens if brief else ROOM_TO_THINK)

    def likely_usage(self, query: Query) -> Usage:
        n_out = min(self._token_limit(query.task), ANSWER_TOKENS)
        return self.priced(Usage(1, self._likely_input_tokens(query), n_out))

    def _likely_input_tokens(self, query: Query) -> int:
        """A rough count, with what the provider adds."""
        task = query.task
        messages = task.framing.messages(query.prompt, task.framing.prefill or "")
        n_tokens = sum(estimate_tokens(m["content"]) + _TURN_TOKENS for m in messages)
        images = [part for part in query.parts(query.prompt) if isinstance(part, Medium)]
        n_tokens += sum(map(task.state(_ImageTokens).of, images))
        forced = task.response_mode == "choice" and not task.framing.prefill
        return n_tokens + (self._schema_tokens if forced else 0)

    def most_usage(self, query: Query) -> Usage:
        # Text that is half as dense again, all of it written to the cache and none read.
        n_in = self._likely_input_tokens(query) * 3 // 2
        return self.priced(Usage(1, n_in, self._token_limit(query.task), cache_write_tokens=n_in))

    def _may_think(self) -> bool:
        return self.thinking == "on" or (not self.thinking and bool(self.effort))


def answer_schema(options: Sequence[str]) -> dict[str, Any]:
    """The JSON schema that forces a choice among the options."""
    return {
        "type": "object",
        "properties": {"answer": {"type": "string", "enum": list(options)}},
        "required": ["answer"],
        "additionalProperties": False,
    }


def png_base64(medium: Medium) -> str:
    """An image as both APIs take it."""
    file = io.BytesIO()
    medium.image().save(file, "PNG")
    return base64.b64encode(file.getvalue()).decode()
