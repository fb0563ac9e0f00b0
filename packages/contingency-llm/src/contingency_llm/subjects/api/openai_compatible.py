"""OpenAI, and the servers that speak its chat completions: vLLM, Ollama, llama.cpp."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import nullcontext, suppress
from dataclasses import asdict
from functools import partial
from types import ModuleType
from typing import Any

from ...core.framing import Frame, Message, as_messages, spaced
from ...core.query import Query, Task
from ...core.subject import Answer, Call, Reply, Scores
from ...core.usage import total
from ...engine.gate import with_retries
from ...errors import LlmError, LostReply, import_extra
from .base import ApiClient, Request, answer_schema, png_base64
from .completion import Completion, failure_in, read_completion
from .failures import Denied, NotFound, Rejected, after_a_paid_call, classify_in_reply
from .logprobs import Position, can_be_told_apart, scores_after_prefill, scores_in_reply
from .negotiation import (
    CONTINUING,
    LOGPROBS,
    OLLAMA,
    Fields,
    accepted_fields,
    goes_on_from_prefill,
    with_limit,
)

_PROBE_OPTIONS = ("1", "2")
_NOT_SENT = ("prefill", "scoring", "frame")  # What `serving` holds besides a request's fields.
_SCORED_TOKENS = 2  # A space and a digit. A longer option takes further calls.
_MOST_TOKEN_IDS = 256  # vLLM's limit.
_UNAVAILABLE = (NotFound, Rejected, Denied, LookupError, TypeError)


class _TokenIds(dict[tuple[str, ...], list[int]]):
    """For each set of texts, the tokens that vLLM writes them with."""


class OpenAIClient(ApiClient):
    """A chat model. A trial is scored where the server gives every option's probability.

    Args:
        model: Its name on the server.
        **options: `base_url`, `api_key`, `max_tokens`, `thinking`, `effort`, `price` and
            `timeout_s`, as `ApiClient` explains them.
    """

    abilities = frozenset({"text", "image", "generate", "chat"})
    provider, home = "OPENAI", "https://api.openai.com/v1"
    schema_tokens = 40

    def __init__(self, model: str, **options: Any) -> None:
        super().__init__(model, **options)
        self.name = f"openai:{model}"
        if self.thinking == "off" and self.effort:
            raise LlmError(f"{self.name} cannot have thinking off and an effort")
        if not self.at_home and not self.may_think():
            self.abilities |= {"prefill"}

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
            serving = task.state(Request).fields = stored or self._negotiate(task, call)
        except NotFound as error:
            raise LlmError(f"{error}. Check the model's name and the base URL (/v1)") from None
        self.check_longest_prompt(task, call)
        return serving

    def _negotiate(self, task: Task, call: Call) -> Fields:
        def send(messages: list[Message], fields: Fields) -> Completion:
            replies = []

            def attempt() -> Reply:
                replies.append(self._send(messages, fields, _PROBE_OPTIONS))
                return replies[-1].reply

            call(attempt)
            return replies[-1]

        effort = self.effort or {"on": "medium", "off": "none", None: None}[self.thinking]
        thinking = {"reasoning_effort": effort} if effort else {}
        limit = self.token_limit(task)
        # A small context refuses the full room; so does a model that has no such field.
        rooms = [limit] if self.max_tokens else [limit, *(r for r in (2048, 256) if r < limit)]
        asked = task.shaping.changed() | thinking
        fields, probe = accepted_fields(send, task, asked, rooms, self.at_home)

        # These list probabilities from before sampling, so the likeliest path can be followed.
        known = self.server_kind in ("vllm", "llamacpp") or probe.reply.fingerprint == OLLAMA
        by_default = known and "prefill" in self.abilities and not probe.reply.reasoning
        if task.framing.prefill or (by_default and next(task.queries()).prefill):
            # Under a schema's grammar the options would hold all the probability, by construction.
            free = {n: v for n, v in fields.items() if n != "response_format" and n not in LOGPROBS}
            free |= CONTINUING if self.server_kind == "vllm" else {}
            if goes_on_from_prefill(send, free):
                lists = known or bool(probe.positions)
                scoring = LOGPROBS | {"temperature": 0 if known else 1} if lists else None
                fields = free | {"prefill": True, "scoring": scoring}
            elif task.framing.prefill:
                raise LlmError(
                    f"{self.name} does not go on from a prefill: it thinks first, or its template "
                    "begins a new answer. Leave the prefill unset, or try --thinking off"
                )
        if self.server_kind in ("vllm", "llamacpp"):
            fields |= self._frame(task, thinking, "prefill" in fields)
        return fields

    def _frame(self, task: Task, thinking: Fields, prefills: bool) -> Fields:
        """What the server's template puts around the messages, if the server shows that."""
        render = partial(self._rendered, thinking)
        chat = as_messages("Pelican", ["Which?", "That"] if prefills else ["Which?"])
        with suppress(*_UNAVAILABLE):
            if task.framing.system and "Pelican" not in render(chat):
                remedy = " before a prefill; try --prefill ''" if prefills else ""
                raise LlmError(f"{self.name}'s chat template drops a system prompt{remedy}")
        with suppress(LlmError, *_UNAVAILABLE):
            return {"frame": asdict(Frame.of_template(render, task.framing, prefills))}
        return {}

    def _free(self, path: str, body: Fields) -> Any:
        """A request that runs no model, to a path beside /v1."""
        url = self.base_url.rstrip("/").removesuffix("/v1") + path
        post = partial(
            self.connection.post, url, body={"model": self.model, **body}, cast_to=object
        )
        return with_retries(lambda: self.request(post))

    def _rendered(self, fields: Fields, messages: list[Message]) -> str:
        """The text that the server's chat template makes of some messages."""
        body = fields | {"messages": messages}
        if self.server_kind == "llamacpp":
            return str(self._free("/apply-template", body)["prompt"])
        body |= CONTINUING if messages[-1]["role"] == "assistant" else {}
        tokens = self._free("/tokenize", body)["tokens"]
        return str(self._free("/detokenize", {"tokens": tokens})["prompt"])

    def reply(self, prompt: str) -> str:
        messages = [{"role": "user", "content": prompt}]
        return with_retries(lambda: self._send(messages, {}, ())).reply.text

    def measure(self, query: Query, padding: str) -> Reply:
        # With a trial's own room for the reply, which some servers count against the context.
        prefill, fields = _request(query)
        return self._send(_messages(query, prefill, padding), fields, query.trial.options).reply

    def ask(self, query: Query) -> Answer:
        prefill, fields = _request(query)
        if prefill:
            return self._ask_after_prefill(query, fields)
        options = query.trial.options
        reply, positions = self._send(_messages(query), fields, options)
        scores = None if reply.miss else scores_in_reply(reply.text, positions, options)
        return _scored(reply, scores) if scores else reply

    def _ask_after_prefill(self, query: Query, fields: Fields) -> Answer:
        task, prefill = query.task, query.prefill
        scoring = task.state(Request).fields["scoring"]
        replies: list[Reply] = []
        scores = None
        if scoring and task.response_mode == "choice" and can_be_told_apart(query.trial.options):
            scores = self._score(query, fields, scoring, replies)
        if not scores:
            self._go_on(query, prefill, fields, replies)
            if self.server_kind == "llamacpp":  # It repeats the prefill.
                replies[-1].text = replies[-1].text.removeprefix(prefill)
        reply = replies[-1]
        reply.usage, reply.prefill = total(each.usage for each in replies), prefill
        return _scored(reply, scores) if scores else reply

    def _go_on(
        self, query: Query, begun: str, fields: Fields, replies: list[Reply]
    ) -> Sequence[Position]:
        """Make one of a trial's calls, add its reply to `replies`, and give its tokens."""
        with after_a_paid_call() if replies else nullcontext():
            reply, positions = self._send(_messages(query, begun), fields, ())
        replies.append(reply)
        return positions

    def _score(
        self, query: Query, fields: Fields, scoring: Fields, replies: list[Reply]
    ) -> list[float] | None:
        """The options' raw log probabilities, which the runner shapes. Calls go into `replies`."""
        prefill = query.prefill
        spellings = query.task.framing.spellings(query.trial.options, spaced(prefill))
        unshaped = {name: value for name, value in fields.items() if name not in ("top_k", "top_p")}
        fields = with_limit(unshaped, _SCORED_TOKENS) | scoring
        if token_ids := self._token_ids(query, [prefill + s for each in spellings for s in each]):
            fields["logprob_token_ids"] = token_ids

        def go_on(written: str) -> Sequence[Position] | None:
            positions = self._go_on(query, prefill + written, fields, replies)
            first, latest = replies[0].usage, replies[-1].usage
            n_first, n_now = (usage.input_tokens if usage else 0 for usage in (first, latest))
            # A template may trim the text that was added, or a tokenizer merge it.
            return None if written and n_now <= n_first else positions

        return scores_after_prefill(go_on, spellings)

    def _token_ids(self, query: Query, texts: list[str]) -> list[int]:
        """vLLM scores the tokens that it is given, even those outside its top 20."""
        if self.server_kind != "vllm":
            return []
        # Only the prefill's last word bears on them, and the rest may change with every trial.
        n_dropped = query.prefill.rfind(" ") + 1
        known, ends = query.task.state(_TokenIds), tuple(text[n_dropped:] for text in texts)
        if ends not in known:
            found: set[int] = set()
            try:
                for text in ends:
                    body = {"prompt": text, "add_special_tokens": False}
                    found.update(self._free("/tokenize", body)["tokens"])
            except _UNAVAILABLE:
                found.clear()
            known[ends] = sorted(found) if len(found) <= _MOST_TOKEN_IDS else []
        return known[ends]

    def _send(self, messages: Sequence[Any], fields: Fields, options: Sequence[str]) -> Completion:
        body = {"model": self.model, "messages": messages, **fields}
        if "response_format" in fields:
            schema = {"name": "answer", "strict": True, "schema": answer_schema(options)}
            body["response_format"] = {"type": "json_schema", "json_schema": schema}
        received = self.post("/chat/completions", body)
        if failure := failure_in(received):
            raise classify_in_reply(failure, f"{self.name}: no answer: {self.quoted(failure)}")
        try:
            completion = read_completion(received)
        except (LookupError, TypeError, AttributeError, ValueError):
            raise LostReply(f"{self.name}: the reply is not a chat completion") from None
        reply = completion.reply
        reply.text = self.redact(reply.text)
        reply.reasoning = reply.reasoning and self.redact(reply.reasoning)
        reply.usage = reply.usage and self.priced(reply.usage)
        return completion


def _request(query: Query) -> tuple[str, Fields]:
    """A trial's prefill, if the server goes on from one, and the fields of a sampled reply."""
    serving = query.task.state(Request).fields
    prefill = query.prefill if serving.get("prefill") else ""
    unsent = (*_NOT_SENT, *(() if prefill else CONTINUING))
    fields = {name: value for name, value in serving.items() if name not in unsent}
    if prefill and query.task.response_mode == "choice":  # Room for the option alone.
        fields = with_limit(fields, max(len(each.encode()) for each in query.trial.options) + 4)
    return prefill, fields


def _scored(reply: Reply, scores: Sequence[float]) -> Scores:
    return Scores(
        scores,
        usage=reply.usage,
        model=reply.model,
        provider=reply.provider,
        fingerprint=reply.fingerprint,
        reasoning=reply.reasoning,
        prefill=reply.prefill,
    )


def _messages(query: Query, prefill: str = "", padding: str = "") -> list[Fields]:
    messages: list[Fields] = list(query.task.framing.messages(padding + query.prompt, prefill))
    for message in messages:
        if (parts := query.parts(message["content"])) != [message["content"]]:
            message["content"] = [_content_part(part) for part in parts]
    return messages


def _content_part(part: Any) -> Fields:
    if isinstance(part, str):
        return {"type": "text", "text": part}
    return {"type": "image_url", "image_url": {"url": f"data:image/png;base64,{png_base64(part)}"}}
