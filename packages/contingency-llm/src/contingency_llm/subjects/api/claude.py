"""Claude, through the anthropic SDK, with a structured-output forced choice."""

from __future__ import annotations

import re
from functools import partial
from types import ModuleType
from typing import Any

from ...core.answers import CUT_OFF, REFUSED, UNREADABLE
from ...core.query import Query, Task
from ...core.subject import Call, Reply
from ...core.usage import CACHE_READ_FACTOR, Usage, claude_price, estimate_tokens
from ...engine.gate import with_retries
from ...errors import LlmError, LostReply
from .base import ROOM_TO_THINK, ApiClient, Request, answer_schema, png_base64
from .connection import Provider
from .failures import NotFound

# Only these take sampling settings, and only under the older API version.
_TAKES_SAMPLING = re.compile(r"claude-(opus-4-[56]|sonnet-4-6|haiku-4-5)(-\d{8})?")
_SAMPLING_VERSION = "2023-06-01"
# The API reports which kinds of thinking a model accepts, but not what it does by default.
_THINKS_BY_DEFAULT = re.compile(r"claude-(?!\w+-4-)")
_TAKES_PREFILL = re.compile(r"claude-haiku-4-5(-\d{8})?")
_PREFILLED_TOKENS = 32  # Room for the option that follows a prefill.
# A shorter prefix is not cached. For other models the higher figure is assumed.
_LEAST_CACHED_TOKENS, _LEAST_CACHED_ELSEWHERE = {"claude-haiku-5-5": 512}, 4096
_MISSES = {
    "end_turn": None,
    "stop_sequence": None,
    "refusal": REFUSED,
    "max_tokens": CUT_OFF,
    "model_context_window_exceeded": CUT_OFF,
}


def _import_sdk() -> ModuleType:
    import anthropic

    return anthropic


class _Caching:
    """Whether a run's prompts get a cache mark; None until that is worked out."""

    pays: bool | None = None


class APILLMClient(ApiClient):
    """A Claude model. It gives one sampled answer per trial, since the API has no probabilities.

    A JSON schema forces the answer to be one of the options. Only Haiku 4.5 takes a prefill, which
    then replaces the schema. Only Haiku 4.5, and Opus and Sonnet up to 4.6, take a temperature,
    top-k or top-p, and not a temperature together with a top-p.

    A growing history is marked for Claude's prompt cache, which works only past a minimum length.
    There is no mark under a window, or when the options change between trials.

    Args:
        model: Its ID, such as "claude-haiku-4-5".
        base_url: Another server than Anthropic's, or than that in ANTHROPIC_BASE_URL. It gets no
            key from the environment.
        api_key: The key to send. The default is ANTHROPIC_API_KEY, or else ANTHROPIC_AUTH_TOKEN.
            Anthropic's stored profiles are not used.
        max_tokens: Room for a reply, thinking included. The default is 8,192.
        thinking: "on" or "off". The default is the model's own.
        effort: How hard to think, such as "low" or "high".
        price: US dollars per million tokens, in and out. The default is the list price of January
            2027, and on another server it is unknown.
        timeout_s: The limit on one call. A reply that stalls part-way is given up within twice
            that.

    Raises:
        LlmError: If one of these is unusable.
    """

    _provider = Provider(
        "Anthropic",
        _import_sdk,
        "https://api.anthropic.com",
        ("ANTHROPIC_API_KEY", "ANTHROPIC_AUTH_TOKEN"),
    )
    _schema_tokens = 185

    def _adapt_to_model(self) -> None:
        connection, model = self._connection, self.model
        # The SDK adds "/v1" itself.
        connection.base_url = connection.base_url.rstrip("/").removesuffix("/v1")
        self._given_price = self.price and self.price._replace(cache_read_factor=CACHE_READ_FACTOR)
        # Another server may answer to Claude's name with any model, at any price.
        self.price = self._given_price or (claude_price(model) if connection.is_trusted else None)
        if _TAKES_PREFILL.fullmatch(model) and self.thinking != "on":
            self.abilities |= {"prefill"}

    def _may_think(self) -> bool:
        if self.thinking:
            return self.thinking == "on"
        return bool(_THINKS_BY_DEFAULT.match(self.model))

    def _check_shaping(self, task: Task) -> None:
        changed = task.shaping.changed()
        if changed and not _TAKES_SAMPLING.fullmatch(self.model):
            raise LlmError(f"{self.name} takes no {' or '.join(changed)}; leave it unset")
        if changed.get("temperature", 1) > 1 or (changed and self.thinking == "on"):
            raise LlmError(f"{self.name} takes a temperature up to 1, and only with thinking off")
        if {"temperature", "top_p"} <= changed.keys():
            raise LlmError(f"{self.name} takes a temperature or a top_p, not both")

    def check(self, task: Task) -> None:
        super().check(task)
        if task.dry:
            return
        info = self._look_up()
        self._may_cut_prompts = not info  # Claude itself refuses a prompt that is too long.
        if not info:
            self.price = self._given_price
        task.state(Request).fields = self._fixed_fields(task, info)
        if limit := info.get("max_input_tokens"):
            for query in task.longest_queries():
                # A token is at least a byte, so most prompts need no count.
                if len(query.prompt.encode()) > limit and (n_tokens := self._count(query)) > limit:
                    raise LlmError(
                        f"trial {query.number + 1}'s prompt has {n_tokens:,} tokens, and "
                        f"{self.name} reads {limit:,}; use fewer trials or --context window:K"
                    )

    def _look_up(self) -> dict[str, Any]:
        try:
            info = self._connection.free(
                partial(self._connection.client.models.retrieve, self.model)
            )
        except NotFound as error:
            if self._connection.at_home or f"model: {self.model}" in str(error):
                raise LlmError(f"the API knows no model {self.model!r}") from None
            return {}  # Another server need not describe its models.
        described = dict(info.to_dict(warnings=False)) if hasattr(info, "to_dict") else {}
        # Another server may describe a model of its own under this name, in OpenAI's form.
        return described if self._connection.at_home or "max_input_tokens" in described else {}

    def _count(self, query: Query) -> int:
        body = {"model": self.model, **_chat(query, marked=False)}
        count = partial(self._connection.client.messages.count_tokens, **body)
        return int(self._connection.free(count).input_tokens)

    def _fixed_fields(self, task: Task, info: dict[str, Any]) -> dict[str, Any]:
        """The request's fixed fields, checked against what the API says that the model can do."""

        def can(*path: str) -> bool:
            node = info.get("capabilities")
            for key in path if node else ():
                node = (node or {}).get(key) or {"supported": False}
            return not node or bool(node.get("supported"))

        def require(what: str, possible: bool) -> None:
            if not possible:
                raise LlmError(f"{self.name} cannot run with {what}")

        if info.get("lifecycle") == "retired":
            raise LlmError(f"{self.name} is retired")
        if task.response_mode == "choice" and not task.framing.prefill:
            require("structured output, which the forced choice uses", can("structured_outputs"))
        limit, most = self._token_limit(task), info.get("max_tokens") or 10**9
        require(f"--max-tokens above {most:,}", (self.max_tokens or 0) <= most)
        request: dict[str, Any] = {"max_tokens": min(limit, most)}
        if self.thinking:
            kinds = {"on": ("adaptive", "enabled"), "off": ("disabled", "between_tools")}
            accepted = [kind for kind in kinds[self.thinking] if can("thinking", "types", kind)]
            require(f"thinking {self.thinking}", bool(accepted))
            request["thinking"] = {"type": accepted[0]}
            if accepted[0] == "enabled":
                require("thinking on and --max-tokens under 2048", limit >= 2048)
                request["thinking"]["budget_tokens"] = request["max_tokens"] // 2
        if self.effort:
            require(f"effort {self.effort!r}", can("effort", self.effort))
            request["output_config"] = {"effort": self.effort}
        return request | task.shaping.changed()

    def prepare(self, task: Task, stored: dict[str, Any] | None, call: Call) -> dict[str, Any]:
        self._check_longest_prompt(task, call)
        thinks = None if self.thinking else self._may_think()
        return {**task.state(Request).fields, "thinks_by_default": thinks}

    def _token_limit(self, task: Task) -> int:
        if task.framing.prefill and task.response_mode == "choice":
            return self.max_tokens or _PREFILLED_TOKENS
        return super()._token_limit(task)

    def likely_usage(self, query: Query) -> Usage:
        usage, blocks = super().likely_usage(query), query.blocks
        n_marked = usage.input_tokens - estimate_tokens(blocks[-1])
        least = _LEAST_CACHED_TOKENS.get(self.model, _LEAST_CACHED_ELSEWHERE)
        if len(blocks) < 2 or n_marked < least or not _cache_pays(query.task):
            return usage
        n_new = estimate_tokens(blocks[-2]) if query.history else 0
        is_first = not query.number or n_marked - n_new < least
        n_written = n_marked if is_first else n_new
        cached = usage._replace(
            cache_read_tokens=n_marked - n_written, cache_write_tokens=n_written, cost_usd=None
        )
        return self.priced(cached)

    def reply(self, prompt: str) -> str:
        chat = {"messages": [{"role": "user", "content": prompt}]}
        limit = {"max_tokens": self.max_tokens or ROOM_TO_THINK}
        return with_retries(lambda: self._send(chat | limit)).text

    def _ask(self, query: Query, call: Call) -> Reply:
        return call(partial(self._send_padded, query, ""))

    def _send_padded(self, query: Query, padding: str) -> Reply:
        task, request = query.task, dict(query.task.state(Request).fields)
        choice, prefill = task.response_mode == "choice", task.framing.prefill
        if choice and not prefill:
            forced = {"type": "json_schema", "schema": answer_schema(query.trial.options)}
            request["output_config"] = {**request.get("output_config", {}), "format": forced}
        reply = self._send(_chat(query, _cache_pays(task), padding) | request)
        reply.prefill = prefill or None
        return reply

    def _send(self, request: dict[str, Any]) -> Reply:
        body = {"model": self.model, **request}
        sampling = request.keys() & {"temperature", "top_k", "top_p"}
        headers = {"anthropic-version": _SAMPLING_VERSION} if sampling else None
        # `post`, not `messages.create`, which takes no sampling settings and walks every block of
        # a long history in Python.
        message = self._connection.post(f"{self._connection.base_url}/v1/messages", body, headers)
        try:
            text = "".join(block["text"] for block in message["content"] if block["type"] == "text")
            thoughts = "".join(block.get("thinking") or "" for block in message["content"])
            reason = message["stop_reason"]
            if reason == "error" or not (reason or text):  # A gateway's, not the model's.
                raise LostReply(f"{self.name}: the server broke off its reply")
            miss = _MISSES.get(reason, UNREADABLE)
            text = text or (message.get("stop_details") or {}).get("explanation") or ""
            counts = message.get("usage") or {}
            fresh, read, written, output = (
                int(counts.get(f"{name}_tokens") or 0)
                for name in ("input", "cache_read_input", "cache_creation_input", "output")
            )
        except (KeyError, TypeError, AttributeError, ValueError):
            raise LostReply(f"{self.name}: the reply is not a message") from None
        usage = self.priced(Usage(1, fresh + read + written, output, read, written))
        reply = Reply(self._connection.redact(text), miss, usage=usage, model=message.get("model"))
        reply.reasoning = self._connection.redact(thoughts) or None
        if provider := message.get("provider"):
            reply.provider = str(provider)
        return reply


def _cache_pays(task: Task) -> bool:
    """A sliding window, or a schema that changes between trials, would only pay for writes."""
    caching = task.state(_Caching)
    if caching.pays is None:
        forced = task.response_mode == "choice" and not task.framing.prefill
        schema_changes = forced and any(map(_has_new_options, task.queries()))
        caching.pays = not (task.context.n_visible or schema_changes)
    return caching.pays


def _has_new_options(query: Query) -> bool:
    return query.number > 0 and query.trial.options != query.past[query.number - 1].trial.options


def _chat(query: Query, marked: bool, padding: str = "") -> dict[str, Any]:
    """A request's system prompt and messages.

    The cache needs an unchanged prefix that ends at a block's end. So each earlier trial is a
    block of its own, and the mark is on the last of them.
    """
    framing, blocks = query.task.framing, query.blocks
    answers = [framing.earlier_answer(block) for block in blocks]
    messages: list[dict[str, Any]] = []
    for index, (block, answer) in enumerate(zip(blocks, answers, strict=True)):
        role = "user" if answer is None else "assistant"
        goes_on = answer is None and answers[index + 1 : index + 2] == [None]
        text = ("" if index else padding) + (answer or block) + ("\n" if goes_on else "")
        content = [_content_block(part) for part in query.parts(text) if part != "\n"]
        if marked and index == len(blocks) - 2:
            content[-1]["cache_control"] = {"type": "ephemeral"}
        if not messages or messages[-1]["role"] != role:
            messages.append({"role": role, "content": []})
        messages[-1]["content"] += content
    if framing.prefill:
        messages.append({"role": "assistant", "content": framing.prefill})
    return {"messages": messages} | ({"system": framing.system} if framing.system else {})


def _content_block(part: Any) -> dict[str, Any]:
    if isinstance(part, str):
        return {"type": "text", "text": part}
    source = {"type": "base64", "media_type": "image/png", "data": png_base64(part)}
    return {"type": "image", "source": source}
