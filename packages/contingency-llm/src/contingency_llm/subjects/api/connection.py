"""The way to a server: whose key goes where, and which failures pass."""

from __future__ import annotations

import math
import os
import time
import weakref
from collections.abc import Callable
from contextlib import suppress
from functools import cached_property, partial
from types import ModuleType
from typing import Any, NamedTuple, TypeVar
from urllib.parse import urlsplit

from ...engine.gate import with_retries
from ...errors import LlmError, LostReply, TransientError, printable
from .deadline import Deadline
from .failures import classify

T = TypeVar("T")

_NO_KEY = "no-key"
_OWN_HEADERS = ("host", "accept", "accept-encoding", "connection", "user-agent", "authorization")
_OWN_HEADER_PREFIXES = ("content-", "x-stainless-", "anthropic-version")


class Provider(NamedTuple):
    """A company whose SDK and protocol are used.

    Attributes:
        name: As the SDK's client class is named.
        import_sdk: Gives the SDK, which takes a second to import.
        home: The address of its own API.
        key_variables: The environment variables that may hold its key.
    """

    name: str
    import_sdk: Callable[[], ModuleType]
    home: str
    key_variables: tuple[str, ...]


class Connection:
    """An SDK's client, with its own retries off: the gate is the one layer that retries.

    Attributes:
        base_url: The server's address.
        at_home: Whether that is the provider's own.
        is_trusted: Whether the provider's key belongs there: it is the provider's own address, or
            the one that the provider's environment variable names, as in its SDK.
        broken_at_s: When a connection last broke, by `time.monotonic`. The server may have been
            restarted then.
    """

    def __init__(
        self,
        subject_name: str,
        provider: Provider,
        base_url: str | None,
        api_key: str | None,
        timeout_s: float,
    ) -> None:
        if not 0 < timeout_s <= 86_400:
            raise LlmError(f"the time-out is above 0 s and at most a day, not {timeout_s}")
        self._name, self._provider, self._timeout_s = subject_name, provider, timeout_s
        usual_url = os.environ.get(f"{provider.name.upper()}_BASE_URL") or provider.home
        self.base_url = _checked_address(base_url or usual_url)
        self.at_home = _origin(self.base_url) == _origin(provider.home)
        self.is_trusted = self.at_home or _origin(self.base_url) == _origin(usual_url)
        if self.is_trusted and not api_key:
            api_key = next(filter(None, map(os.environ.get, provider.key_variables)), None)
        self._key = (api_key or "").strip()
        self._was_reached = False
        self.broken_at_s = -math.inf

    @cached_property
    def _sdk(self) -> ModuleType:
        return self._provider.import_sdk()

    @cached_property
    def client(self) -> Any:
        """The SDK's client. LlmError is raised if the key is missing or unusable."""
        sdk = self._sdk
        if self.at_home and not self._key:
            raise LlmError(f"{self._name} needs a key: set {self._provider.key_variables[0]}")
        if not (self._key.isascii() and self._key.isprintable()):
            raise LlmError(f"the key for {self._name} holds characters that no key has")
        deadline = Deadline(self._timeout_s)
        hooks: dict[str, list[Any]] = {"request": [deadline.start], "response": [deadline.read]}
        if not self.is_trusted:
            hooks["request"].append(partial(_drop_ambient_headers, self._key))
        client = getattr(sdk, self._provider.name)(
            api_key=self._key or _NO_KEY,
            base_url=self.base_url,
            max_retries=0,
            timeout=sdk.Timeout(self._timeout_s, connect=10),
            http_client=sdk.DefaultHttpxClient(event_hooks=hooks),
        )
        # Not `__del__`: in a reference cycle the sockets might be collected first, unclosed.
        weakref.finalize(self, client.close)
        return client

    def post(self, url: str, body: dict[str, Any], headers: dict[str, str] | None = None) -> Any:
        """Send JSON once, and give the reply's JSON. The SDKs would parse a relative URL twice."""
        options = {"headers": headers} if headers else {}
        return self._request(
            partial(self.client.post, url, body=body, cast_to=object, options=options)
        )

    def free(self, send: Callable[[], T]) -> T:
        """Make a request through `client` that costs nothing, with retries."""
        return with_retries(lambda: self._request(send))

    def _request(self, send: Callable[[], T]) -> T:
        """Make one request, and turn its failure into an error that says whether it passes."""
        too_late = f"{self._name}: no whole reply in {self._timeout_s:g} s"
        try:
            result = send()
        except TimeoutError:
            raise LostReply(too_late) from None
        except self._sdk.APIStatusError as error:
            self._was_reached = True
            if error.status_code in (502, 504):  # A proxy's connection to the server broke.
                self.broken_at_s = time.monotonic()
            detail = self.quote(getattr(error, "api_message", None) or error.message)
            raise classify(error, self._name, detail, bool(self._key)) from None
        except self._sdk.APIConnectionError as error:
            self.broken_at_s = time.monotonic()
            cause = type(error.__cause__).__name__
            if cause in ("TimeoutError", "ReadTimeout"):
                raise LostReply(too_late) from None
            unsent = cause.startswith("Connect")
            if unsent and not self._was_reached:
                raise LlmError(f"{self._name}: cannot connect to {self.base_url}") from None
            kind = TransientError if unsent else LostReply
            raise kind(f"{self._name}: {error.message.partition('.')[0]}") from None
        except ValueError:
            raise LostReply(f"{self._name}: the reply is not valid JSON") from None
        self._was_reached = True
        return result

    def redact(self, text: str) -> str:
        """The text without the key."""
        # A shorter one is a placeholder such as "1" or "test", and may be part of an answer.
        return text.replace(self._key, "[key]") if len(self._key) >= 8 else text

    def quote(self, said: object) -> str:
        """A server's words, fit for one line of a message."""
        return " ".join(self.redact(printable(str(said))).split())[:300]


def _drop_ambient_headers(key: str, request: Any) -> None:
    """The SDKs add headers from the environment, which may hold the provider's secrets."""
    for name in list(request.headers):
        if name not in _OWN_HEADERS and not name.startswith(_OWN_HEADER_PREFIXES):
            del request.headers[name]
    if "authorization" in request.headers:
        request.headers["authorization"] = f"Bearer {key or _NO_KEY}"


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
