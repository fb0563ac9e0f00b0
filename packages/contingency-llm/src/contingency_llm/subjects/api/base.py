"""What the API clients share: whose key goes where, and which failures pass."""

from __future__ import annotations

import base64
import io
import math
import os
import threading
import weakref
from collections.abc import Callable, Sequence
from contextlib import suppress
from functools import cached_property, partial
from types import ModuleType
from typing import Any, ClassVar, TypeVar
from urllib.parse import urlsplit

from ...core.media import Medium
from ...core.query import Query, Task
from ...core.subject import ANSWER_TOKENS, Answer, Call
from ...core.usage import Price, Usage, estimate_tokens
from ...engine.gate import with_retries
from ...errors import LlmError, LostReply, TransientError, check_count, printable
from ..client import BaseLLMClient
from .cutting import ReadWhole
from .deadline import Deadline
from .failures import Denied, NotFound, Rejected, after_a_paid_call, classify

T = TypeVar("T")

ROOM_TO_THINK = 8192  # Tokens. Thinking counts against the limit; unused room costs nothing.
_TURN_TOKENS = 5  # Around each message.
# Roughly what providers charge for an image. They scale a large one down.
_LEAST_IMAGE_TOKENS, _PIXELS_PER_TOKEN, _MOST_IMAGE_TOKENS = 85, 750, 4800
_NO_KEY = "no-key"
_OWN_HEADERS = ("host", "accept", "accept-encoding", "connection", "user-agent", "authorization")
_OWN_HEADER_PREFIXES = ("content-", "x-stainless-", "anthropic-version")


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
    """A model behind an SDK, whose own retries are off: the gate is the one layer that retries.

    Args:
        model: Its name at the provider.
        base_url: Another server than the provider's. It gets no key from the environment.
        api_key: The key to send.
        max_tokens: Room for a reply, thinking included.
        thinking: "on" or "off". The default is the model's own.
        effort: How hard to think, such as "low" or "high".
        price: US dollars per million tokens, in and out.
        timeout_s: The limit on one call.

    Raises:
        LlmError: If one of these is unusable.
    """

    concurrency: ClassVar[int | None] = 20
    provider: ClassVar[str]  # The prefix of its environment variables.
    home: ClassVar[str]
    schema_tokens: ClassVar[int]  # What the provider adds to a prompt for the answer's schema.
    settings_found = frozenset({"served"})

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
        if not 0 < timeout_s <= 86_400:
            raise LlmError(f"the time-out is above 0 s and at most a day, not {timeout_s}")
        if thinking not in (None, "on", "off"):
            raise LlmError(f"thinking is 'on' or 'off', not {thinking!r}")
        if price is not None and not (len(price) == 2 and all(0 <= p < 1e6 for p in price)):
            raise LlmError("a price is two numbers: US dollars per million tokens in and out")
        self.model = self.name = model
        self.max_tokens, self.thinking, self.effort = max_tokens, thinking, effort
        self.price = Price(*price) if price else None
        self.timeout_s = timeout_s
        # The provider's own variable pairs an address with its key, as in its SDK.
        paired = os.environ.get(f"{self.provider}_BASE_URL") or self.home
        self.base_url = _checked_address(base_url or paired)
        self.at_home = _origin(self.base_url) == _origin(self.home)
        self._key_belongs = self.at_home or _origin(self.base_url) == _origin(paired)
        own_key = self._key_from_environment() if self._key_belongs else None
        self._key = (api_key or own_key or "").strip()
        self._reached = False
        self._checking = threading.Lock()
        self._served: str | None = None
        self.server_kind: str | None = None  # As it calls itself: "vllm", "llamacpp".
        self.may_cut_prompts = not self.at_home

    def _key_from_environment(self) -> str | None:
        return os.environ.get(f"{self.provider}_API_KEY")

    def settings(self) -> dict[str, Any]:
        return {
            "kind": self.provider.lower(),
            "served": self._served,
            "max_tokens": self.max_tokens,
            "thinking": self.thinking,
            "effort": self.effort,
        }

    def address(self) -> str:
        return self.base_url

    def check(self, task: Task) -> None:
        super().check(task)
        if not task.dry and self.connection and not self.at_home:
            self._served = self._ask_what_is_served()

    def _ask_what_is_served(self) -> str | None:
        """llama.cpp answers to any name with whichever model it has loaded."""
        try:
            page = with_retries(lambda: self.request(self.connection.models.list))
        except (NotFound, Rejected, Denied):
            return None  # Another server need not list its models.
        listed = {getattr(each, "id", None): each for each in getattr(page, "data", None) or ()}
        self.server_kind = next((getattr(m, "owned_by", None) for m in listed.values()), None)
        if self.model in listed:
            return getattr(listed[self.model], "root", None)  # vLLM's, behind a served name.
        return next(iter(listed)) if len(listed) == 1 else None

    def sdk(self) -> tuple[ModuleType, Any]:
        """The SDK and its client class."""
        raise NotImplementedError

    @cached_property
    def connection(self) -> Any:
        sdk, client_class = self.sdk()
        if self.at_home and not self._key:
            raise LlmError(f"{self.name} needs a key: set {self.provider}_API_KEY")
        if not (self._key.isascii() and self._key.isprintable()):
            raise LlmError(f"the key for {self.name} holds characters that no key has")
        deadline = Deadline(self.timeout_s)
        hooks: dict[str, list[Any]] = {"request": [deadline.start], "response": [deadline.read]}
        if not self._key_belongs:
            hooks["request"].append(partial(_drop_ambient_headers, self._key))
        connection = client_class(
            api_key=self._key or _NO_KEY,
            base_url=self.base_url,
            max_retries=0,
            timeout=sdk.Timeout(self.timeout_s, connect=10),
            http_client=sdk.DefaultHttpxClient(event_hooks=hooks),
        )
        # Not `__del__`: in a reference cycle the sockets might be collected first, unclosed.
        weakref.finalize(self, connection.close)
        return connection

    @cached_property
    def _sdk_module(self) -> ModuleType:
        return self.sdk()[0]

    def post(self, path: str, body: dict[str, Any], **options: Any) -> Any:
        """Send JSON to a path under the base URL, and give the reply's JSON."""
        url = self.base_url.rstrip("/") + path  # The SDKs parse a relative one twice.
        return self.request(
            partial(self.connection.post, url, body=body, cast_to=object, **options)
        )

    def redact(self, text: str) -> str:
        # A shorter one is a placeholder such as "1" or "test", and may be part of an answer.
        return text.replace(self._key, "[key]") if len(self._key) >= 8 else text

    def request(self, send: Callable[[], T]) -> T:
        """Make one request, and say of a failure whether it passes."""
        sdk = self._sdk_module
        try:
            result = send()
        except TimeoutError:
            raise LostReply(f"{self.name}: no whole reply in {self.timeout_s:g} s") from None
        except sdk.APIStatusError as error:
            self._reached = True
            detail = self.quoted(getattr(error, "api_message", None) or error.message)
            raise classify(error, self.name, detail, bool(self._key)) from None
        except sdk.APIConnectionError as error:
            cause = type(error.__cause__).__name__
            if cause in ("TimeoutError", "ReadTimeout"):
                raise LostReply(f"{self.name}: no whole reply in {self.timeout_s:g} s") from None
            unsent = cause.startswith("Connect")
            if unsent and not self._reached:
                raise LlmError(f"{self.name}: cannot connect to {self.base_url}") from None
            kind = TransientError if unsent else LostReply
            raise kind(f"{self.name}: {error.message.partition('.')[0]}") from None
        except ValueError:
            raise LostReply(f"{self.name}: the reply is not valid JSON") from None
        self._reached = True
        return result

    def quoted(self, said: object) -> str:
        """A server's words, fit for one line of a message."""
        return " ".join(self.redact(printable(str(said))).split())[:300]

    def ask(self, query: Query) -> Answer:
        """Put one trial to the model."""
        raise NotImplementedError

    def measure(self, query: Query, padding: str) -> Answer:
        """Send a trial with padding before its first message, for the count of tokens read."""
        raise NotImplementedError

    def check_longest_prompt(self, task: Task, call: Call) -> None:
        """Only the server knows its context length; better to meet it now than at trial 900."""
        if not self.may_cut_prompts:
            return
        *_, longest = task.longest_queries()
        read_whole = task.state(ReadWhole)
        try:
            if not read_whole.covers(longest):
                read_whole.check(
                    self.name, longest, lambda p: call(lambda: self.measure(longest, p))
                )
        except Rejected as error:
            raise LlmError(
                f"the longest prompt is refused ({error}); use fewer trials, --context window:K "
                "or a lower --max-tokens"
            ) from None

    def respond(self, queries: Sequence[Query]) -> list[Answer]:
        return [self._ask_whole(query) for query in queries]

    def _ask_whole(self, query: Query) -> Answer:
        """A real prompt may be longer than any in the rehearsal. It is then checked in its turn."""
        answer, read_whole = self.ask(query), query.task.state(ReadWhole)
        if self.may_cut_prompts and answer.usage and not read_whole.covers(query, answer.usage):
            with self._checking, after_a_paid_call():
                if not read_whole.covers(query, answer.usage):
                    used = read_whole.check(self.name, query, partial(self.measure, query))
                    answer.usage = answer.usage.plus(used)
        return answer

    def token_limit(self, task: Task) -> int:
        brief = task.response_mode == "generate" and not self.may_think()
        return self.max_tokens or (task.max_new_tokens if brief else ROOM_TO_THINK)

    def likely_usage(self, query: Query) -> Usage:
        n_out = min(self.token_limit(query.task), ANSWER_TOKENS)
        return self.priced(Usage(1, self.likely_input_tokens(query), n_out))

    def likely_input_tokens(self, query: Query) -> int:
        """A rough count, with what the provider adds."""
        task = query.task
        messages = task.framing.messages(query.prompt, task.framing.prefill or "")
        n_tokens = sum(estimate_tokens(m["content"]) + _TURN_TOKENS for m in messages)
        images = [part for part in query.parts(query.prompt) if isinstance(part, Medium)]
        n_tokens += sum(map(task.state(_ImageTokens).of, images))
        forced = task.response_mode == "choice" and not task.framing.prefill
        return n_tokens + (self.schema_tokens if forced else 0)

    def most_usage(self, query: Query) -> Usage:
        # Text that is half as dense again, all of it written to the cache and none read.
        n_in = self.likely_input_tokens(query) * 3 // 2
        return self.priced(Usage(1, n_in, self.token_limit(query.task), cache_write_tokens=n_in))

    def may_think(self) -> bool:
        return self.thinking == "on" or (not self.thinking and bool(self.effort))


def _drop_ambient_headers(key: str, request: Any) -> None:
    """The SDKs add headers from the environment, which may hold the provider's secrets."""
    for name in list(request.headers):
        if name not in _OWN_HEADERS and not name.startswith(_OWN_HEADER_PREFIXES):
            del request.headers[name]
    if "authorization" in request.headers:
        request.headers["authorization"] = f"Bearer {key or _NO_KEY}"


def answer_schema(options: Sequence[str]) -> dict[str, Any]:
    return {
        "type": "object",
        "properties": {"answer": {"type": "string", "enum": list(options)}},
        "required": ["answer"],
        "additionalProperties": False,
    }


def png_base64(medium: Medium) -> str:
    file = io.BytesIO()
    medium.image().save(file, "PNG")
    return base64.b64encode(file.getvalue()).decode()


def _origin(url: str) -> tuple[str, str]:
    return urlsplit(url)[:2]


def _checked_address(url: str) -> str:
    with suppress(ValueError):
        parts = urlsplit(url)
        if parts.username or parts.query:
            raise LlmError("the base URL must hold no password or query; use --api-key-env")
        if parts.scheme in ("http", "https") and parts.hostname and parts.port != 0:
            return url
    raise LlmError("the base URL must look like http://localhost:8000/v1")
