"""Claude, through the anthropic SDK, with a structured-output forced choice."""

from __future__ import annotations

import os
import re
from collections.abc import Sequence
from types import ModuleType
from typing import Any

from ...core.answers import CUT_OFF, REFUSED, UNREADABLE
from ...core.query import Query, Task
from ...core.subject import Call, Reply
from ...core.usage import CACHE_READ_FACTOR, Usage, claude_price
from ...engine.gate import with_retries
from ...errors import LlmError, LostReply
from .base import ROOM_TO_THINK, ApiClient, NotFound, Request, answer_schema, png_base64

# Only these take sampling settings, and only under the older API version.
_TAKES_SAMPLING = re.compile(r"claude-(opus-4-[56]|sonnet-4-6|haiku-4-5)(-\d{8})?")
_SAMPLING_VERSION = "2023-06-01"
# The API reports which kinds of thinking a model accepts, but not what it does by default.
_THINKS_BY_DEFAULT = re.compile(r"claude-(?!\w+-4-)")
_MISSES = {
    "end_turn": None,
    "stop_sequence": None,
    "refusal": REFUSED,
    "max_tokens": CUT_OFF,
    "model_context_window_exceeded": CUT_OFF,
}


class APILLMClient(ApiClient):
    """A Claude model. It gives one sampled answer per trial; the API has no probabilities."""

    abilities = frozenset({"text", "image", "generate"})
    provider, home = "ANTHROPIC", "https://api.anthropic.com"

    def __init__(self, model: str, **options: Any) -> None:
        super().__init__(model, **options)
        self.base_url = self.base_url.rstrip("/").removesuffix("/v1")  # The SDK adds it.
        given = self.price and self.price._replace(cache_read_factor=CACHE_READ_FACTOR)
        self.price = given or claude_price(model)

    def _key_from_environment(self) -> str | None:
        return super()._key_from_environment() or os.environ.get("ANTHROPIC_AUTH_TOKEN")

    def sdk(self) -> tuple[ModuleType, Any]:
        import anthropic

        return anthropic, anthropic.Anthropic

    def may_think(self) -> bool:
        return (
            self.thinking == "on" if self.thinking else bool(_THINKS_BY_DEFAULT.match(self.model))
        )

    def check_shaping(self, task: Task) -> None:
        changed = task.shaping.changed()
        if changed and not _TAKES_SAMPLING.fullmatch(self.model):
            raise LlmError(f"{self.name} takes no {' or '.join(changed)}; leave it unset")
        if changed.get("temperature", 1) > 1 or (changed and self.thinking == "on"):
            raise LlmError(f"{self.name} takes a temperature up to 1, and only with thinking off")

    def check(self, task: Task) -> None:
        super().check(task)
        if task.dry:
            return
        info = self._look_up()
        task.state(Request).fields = self._settle(task, info)
        if limit := info.get("max_input_tokens"):
            for query in task.longest_queries():
                # A token is at least a byte, so most prompts need no count.
                if len(query.prompt.encode()) > limit and (n_tokens := self._count(query)) > limit:
                    raise LlmError(
                        f"trial {query.number + 1}'s prompt has {n_tokens:,} tokens, and "
                        f"{self.name} reads {limit:,}; use fewer trials or --context window:K"
                    )

    def _free(self, send: Any) -> Any:
        return with_retries(lambda: self.request(send))

    def _look_up(self) -> dict[str, Any]:
        try:
            info = self._free(lambda: self.connection.models.retrieve(self.model))
        except NotFound as error:
            if self.at_home or f"model: {self.model}" in str(error):
                raise LlmError(f"the API knows no model {self.model!r}") from None
            return {}  # Another server need not describe its models.
        return dict(info.to_dict(warnings=False)) if hasattr(info, "to_dict") else {}

    def _count(self, query: Query) -> int:
        messages = [{"role": "user", "content": query.prompt}]
        count_tokens = self.connection.messages.count_tokens
        return int(
            self._free(lambda: count_tokens(model=self.model, messages=messages)).input_tokens
        )

    def _settle(self, task: Task, info: dict[str, Any]) -> dict[str, Any]:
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
        if task.response_mode == "choice":
            require("structured output, which the forced choice uses", can("structured_outputs"))
        limit, most = self.token_limit(task), info.get("max_tokens") or 10**9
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
        thinks = None if self.thinking else self.may_think()
        return {**task.state(Request).fields, "thinks_by_default": thinks}

    def reply(self, prompt: str) -> str:
        request = {"max_tokens": self.max_tokens or ROOM_TO_THINK}
        return with_retries(lambda: self._send([{"type": "text", "text": prompt}], request)).text

    def ask(self, query: Query) -> Reply:
        task, request = query.task, dict(query.task.state(Request).fields)
        if task.response_mode == "choice":
            forced = {"type": "json_schema", "schema": answer_schema(query.trial.options)}
            request["output_config"] = {**request.get("output_config", {}), "format": forced}
        # The cache needs an unchanged prefix that ends at a block's end: a block for each earlier
        # trial, and the mark on the last of them. A sliding window would only pay for writes.
        texts = [f"{block}\n" for block in query.blocks[:-1]] + [query.blocks[-1]]
        parts = [[part for part in query.parts(text) if part != "\n"] for text in texts]
        content = [[_content_block(part) for part in block] for block in parts]
        if len(content) > 1 and not task.context.n_visible:
            content[-2][-1]["cache_control"] = {"type": "ephemeral"}
        return self._send([part for block in content for part in block], request)

    def _send(self, content: Sequence[dict[str, Any]], request: dict[str, Any]) -> Reply:
        body = {"model": self.model, "messages": [{"role": "user", "content": content}], **request}
        sampling = request.keys() & {"temperature", "top_k", "top_p"}
        options = {"headers": {"anthropic-version": _SAMPLING_VERSION} if sampling else {}}
        # `post`, not `messages.create`, which takes no sampling settings and walks every block of
        # a long history in Python.
        message = self.request(
            lambda: self.connection.post("/v1/messages", body=body, cast_to=object, options=options)
        )
        try:
            text = "".join(block["text"] for block in message["content"] if block["type"] == "text")
            miss = _MISSES.get(message["stop_reason"], UNREADABLE)
            text = text or (message.get("stop_details") or {}).get("explanation") or ""
            counts = message.get("usage") or {}
            fresh, read, written, output = (
                int(counts.get(f"{name}_tokens") or 0)
                for name in ("input", "cache_read_input", "cache_creation_input", "output")
            )
        except (KeyError, TypeError, AttributeError, ValueError):
            raise LostReply(f"{self.name}: the reply is not a message") from None
        usage = self.priced(Usage(1, fresh + read + written, output, read, written))
        return Reply(self.redact(text), miss, usage=usage, model=message.get("model"))


def _content_block(part: Any) -> dict[str, Any]:
    if isinstance(part, str):
        return {"type": "text", "text": part}
    source = {"type": "base64", "media_type": "image/png", "data": png_base64(part)}
    return {"type": "image", "source": source}
