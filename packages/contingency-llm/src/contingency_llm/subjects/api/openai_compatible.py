"""OpenAI, and the servers that speak its chat completions: vLLM, Ollama, llama.cpp."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import asdict
from functools import partial
from typing import Any

from ...core.framing import Frame, Message, as_messages, spaced
from ...core.query import Query, Task
from ...core.subject import Answer, Call, Reply, Scores
from ...engine.gate import with_retries
from ...errors import LlmError, LostReply, import_extra
from .base import ApiClient, Request, answer_schema, png_base64
from .completion import Completion, failure_in, read_completion
from .connection import Provider
from .failures import Denied, NotFound, Rejected, classify_in_reply
from .logprobs import Position, can_be_told_apart, scores_after_prefill, scores_in_reply
from .negotiation import (
    CONTINUING,
    LOGPROBS,
    OLLAMA,
    Fields,
    Send,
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
    """A chat model at OpenAI, or on a server with its protocol: vLLM, llama.cpp, Ollama.

    Before a run, short prompts find out which fields the server accepts and whether it goes on
    from a prefill. That takes one or two calls, or about ten if it refuses a field.

    After a prefill, vLLM scores the options by token ID, and other servers from their 20 likeliest
    tokens. An option of several tokens takes further calls. Temperature, top-k and top-p are then
    applied to the scores, as for a local model.

    Without a prefill, a JSON schema forces the answer. The trial is scored if the server lists
    every option as one token where the answer stands. Letter case is then always summed, and on
    vLLM the options hold nearly all the probability by construction. Under a schema the server
    applies any temperature, top-k or top-p, and every trial is then sampled. OpenAI and Ollama take
    no top-k.

    Servers other than OpenAI's are sent neutral sampling settings, which the run folder keeps.
    Those that Ollama ignores (top-k, min-p and the repetition penalty) are left out. On another
    server, an ignored field cannot be told from one that is obeyed. The server is also asked which
    model it has loaded, and a run is not resumed on another.

    Args:
        model: Its name on the server.
        base_url: Another server than OpenAI's, or than that in OPENAI_BASE_URL, such as
            "http://localhost:8000/v1". It gets no key from the environment.
        api_key: The key to send. The default is OPENAI_API_KEY.
        max_tokens: Room for a reply, thinking included. The default is 8,192, or less if the
            server refuses that.
        thinking: "on" or "off". The default is the model's own. A model that thinks gets no
            prefill.
        effort: How hard to think, such as "low" or "high".
        price: US dollars per million tokens, in and out. Cached tokens are charged in full and
            cache writes at 1.25 times, so a cost is an upper bound.
        timeout_s: The limit on one call. A reply that stalls part-way is given up within twice
            that.

    Raises:
        LlmError: If one of these is unusable.
    """

    _provider = Provider(
        "OpenAI",
        lambda: import_extra("openai", "openai"),
        "https://api.openai.com/v1",
        ("OPENAI_API_KEY",),
    )
    _name_prefix = "openai:"
    _schema_tokens = 40

    def _adapt_to_model(self) -> None:
        if self.thinking == "off" and self.effort:
            raise LlmError(f"{self.name} cannot have thinking off and an effort")
        if not self._connection.at_home and not self._may_think():
            self.abilities |= {"prefill"}

    def _may_think(self) -> bool:
        return super()._may_think() or (self._connection.at_home and not self.thinking)

    def _check_shaping(self, task: Task) -> None:
        if self._connection.at_home and task.shaping.top_k:
            raise LlmError(f"{self.name} takes no top_k; leave it unset")

    def prepare(self, task: Task, stored: Fields | None, call: Call) -> Fields:
        try:
            serving = task.state(Request).fields = stored or self._negotiate(task, call)
        except NotFound as error:
            raise LlmError(f"{error}. Check the model's name and the base URL (/v1)") from None
        self._check_longest_prompt(task, call)
        return serving

    def _negotiate(self, task: Task, call: Call) -> Fields:
        def send(messages: list[Message], fields: Fields) -> Completion:
            return call(partial(self._send, messages, fields, _PROBE_OPTIONS))

        effort = self.effort or {"on": "medium", "off": "none", None: None}[self.thinking]
        thinking = {"reasoning_effort": effort} if effort else {}
        limit = self._token_limit(task)
        # A small context refuses the full room; so does a model that has no such field.
        rooms = [limit] if self.max_tokens else [limit, *(r for r in (2048, 256) if r < limit)]
        asked = task.shaping.changed() | thinking
        fields, probe = accepted_fields(send, task, asked, rooms, self._connection.at_home)

        fields = self._fields_for_prefill(task, send, fields, probe) or fields
        if self._server_kind in ("vllm", "llamacpp"):
            fields |= self._frame(task, thinking, "prefill" in fields)
        return fields

    def _fields_for_prefill(
        self, task: Task, send: Send, fields: Fields, probe: Completion
    ) -> Fields | None:
        """The fields of a run whose answers are prefilled, or None if they will not be."""
        # These list probabilities from before sampling, so the likeliest path can be followed.
        is_known = self._server_kind in ("vllm", "llamacpp") or probe.fingerprint == OLLAMA
        by_default = is_known and "prefill" in self.abilities and not probe.reasoning
        if not (task.framing.prefill or (by_default and next(task.queries()).prefill)):
            return None
        # Under a schema's grammar the options would hold all the probability, by construction.
        dropped = ("response_format", *LOGPROBS)
        fields = {name: value for name, value in fields.items() if name not in dropped}
        if self._server_kind == "vllm":
            fields |= CONTINUING
        if goes_on_from_prefill(send, fields):
            scoring = None
            if is_known or probe.positions:
                scoring = LOGPROBS | {"temperature": 0 if is_known else 1}
            return fields | {"prefill": True, "scoring": scoring}
        if task.framing.prefill:
            raise LlmError(
                f"{self.name} does not go on from a prefill: it thinks first, or its template "
                "begins a new answer. Leave the prefill unset, or try --thinking off"
            )
        return None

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
        url = self.address().rstrip("/").removesuffix("/v1") + path
        return with_retries(partial(self._connection.post, url, {"model": self.model, **body}))

    def _rendered(self, fields: Fields, messages: list[Message]) -> str:
        """The text that the server's chat template makes of some messages."""
        body = fields | {"messages": messages}
        if self._server_kind == "llamacpp":
            return str(self._free("/apply-template", body)["prompt"])
        body |= CONTINUING if messages[-1]["role"] == "assistant" else {}
        tokens = self._free("/tokenize", body)["tokens"]
        return str(self._free("/detokenize", {"tokens": tokens})["prompt"])

    def reply(self, prompt: str) -> str:
        messages = [{"role": "user", "content": prompt}]
        return with_retries(lambda: self._send(messages, {}, ())).text

    def _send_padded(self, query: Query, padding: str) -> Completion:
        # With a trial's own room for the reply, which some servers count against the context.
        prefill, fields = _request(query)
        return self._send(_messages(query, prefill, padding), fields, query.trial.options)

    def _ask(self, query: Query, call: Call) -> Answer:
        options = query.trial.options
        prefill, fields = _request(query)
        if prefill and (scores := self._score_after_prefill(query, fields, call)):
            return scores
        reply = call(partial(self._send, _messages(query, prefill), fields, options))
        if prefill:
            reply.prefill = prefill
            if self._server_kind == "llamacpp":  # It repeats the prefill.
                reply.text = reply.text.removeprefix(prefill)
        elif not reply.miss and (logs := scores_in_reply(reply.text, reply.positions, options)):
            return _scored(reply, logs)
        return reply

    def _score_after_prefill(self, query: Query, fields: Fields, call: Call) -> Scores | None:
        """The options' raw log probabilities, which the runner shapes; None if one is unknown."""
        task, options, prefill = query.task, query.trial.options, query.prefill
        scoring = task.state(Request).fields["scoring"]
        if not (scoring and task.response_mode == "choice" and can_be_told_apart(options)):
            return None
        spellings = task.framing.spellings(options, spaced(prefill))
        unshaped = {name: value for name, value in fields.items() if name not in ("top_k", "top_p")}
        fields = with_limit(unshaped, _SCORED_TOKENS) | scoring
        if token_ids := self._token_ids(query, [prefill + s for each in spellings for s in each]):
            fields["logprob_token_ids"] = token_ids
        replies: list[Completion] = []

        def go_on(written: str) -> Sequence[Position] | None:
            reply = call(partial(self._send, _messages(query, prefill + written), fields, ()))
            replies.append(reply)
            n_first, n_now = (r.usage.input_tokens if r.usage else 0 for r in (replies[0], reply))
            # A template may trim the text that was added, or a tokenizer merge it.
            return None if written and n_now <= n_first else reply.positions

        logs = scores_after_prefill(go_on, spellings)
        return _scored(replies[-1], logs, prefill) if logs else None

    def _token_ids(self, query: Query, texts: list[str]) -> list[int]:
        """vLLM scores the tokens that it is given, even those outside its top 20."""
        if self._server_kind != "vllm":
            return []
        # Only the prefill's last word bears on them, and the rest may change with every trial.
        n_dropped = query.prefill.rfind(" ") + 1
        known, ends = query.task.state(_TokenIds), tuple(text[n_dropped:] for text in texts)
        if ends not in known:
            token_ids: set[int] = set()
            try:
                for text in ends:
                    body = {"prompt": text, "add_special_tokens": False}
                    token_ids.update(self._free("/tokenize", body)["tokens"])
            except _UNAVAILABLE:
                token_ids.clear()
            known[ends] = sorted(token_ids) if len(token_ids) <= _MOST_TOKEN_IDS else []
        return known[ends]

    def _send(self, messages: Sequence[Any], fields: Fields, options: Sequence[str]) -> Completion:
        body = {"model": self.model, "messages": messages, **fields}
        if "response_format" in fields:
            schema = {"name": "answer", "strict": True, "schema": answer_schema(options)}
            body["response_format"] = {"type": "json_schema", "json_schema": schema}
        received = self._connection.post(self.address().rstrip("/") + "/chat/completions", body)
        if failure := failure_in(received):
            raise classify_in_reply(
                failure, f"{self.name}: no answer: {self._connection.quote(failure)}"
            )
        try:
            reply = read_completion(received)
        except (LookupError, TypeError, AttributeError, ValueError):
            raise LostReply(f"{self.name}: the reply is not a chat completion") from None
        reply.text = self._connection.redact(reply.text)
        reply.reasoning = reply.reasoning and self._connection.redact(reply.reasoning)
        reply.usage = reply.usage and self.priced(reply.usage)
        return reply


def _request(query: Query) -> tuple[str, Fields]:
    """A trial's prefill, if the server goes on from one, and the fields of a sampled reply."""
    serving = query.task.state(Request).fields
    prefill = query.prefill if serving.get("prefill") else ""
    unsent = (*_NOT_SENT, *(() if prefill else CONTINUING))
    fields = {name: value for name, value in serving.items() if name not in unsent}
    if prefill and query.task.response_mode == "choice":  # Room for the option alone.
        fields = with_limit(fields, max(len(each.encode()) for each in query.trial.options) + 4)
    return prefill, fields


def _scored(reply: Reply, scores: Sequence[float], prefill: str | None = None) -> Scores:
    return Scores(
        scores,
        model=reply.model,
        provider=reply.provider,
        fingerprint=reply.fingerprint,
        reasoning=reply.reasoning,
        prefill=prefill,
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
