"""Whether a server reads a prompt whole. Ollama cuts a long one, and tells only its own log.

The test is to send a prompt twice, once padded: the server's count of tokens must grow. It is made
on the longest prompt before the first trial. It is made again, before a trial is stored, whenever
the server's context may have shrunk since: after a broken connection, and after a count that is
lower than those of earlier prompts lead one to expect.
"""

from __future__ import annotations

import math
import threading
import time
import warnings
from collections import deque
from collections.abc import Callable
from string import digits, punctuation

import numpy as np

from ...core.query import Query, Task
from ...errors import LlmError, LlmWarning
from .failures import Rejected

# Sends a query after some padding, and gives the number of tokens that the server says it read.
CountTokens = Callable[[Query, str], int]

_PADDING_WORD = "padding "  # At least one token in any tokenizer.
_SAFE_BYTES, _SAFE_TOKENS = 512, 250  # No context is smaller.
_KINDS_OF_BYTES = (b" ", b"\n", digits.encode(), punctuation.encode(), bytes(range(128, 256)))
_N_RECENT = 64
_REMEDY = "use fewer trials or --context window:K"


class CutCheck:
    """What is known of how much one run's server reads. Kept as `task.state(CutCheck)`."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._counts = _ExpectedCounts()
        self._needs_no_test = False
        self._failure: LlmError | None = None
        # The server read this much when it was last tested.
        self._n_bytes, self._n_tokens, self._tested_at_s = _SAFE_BYTES, _SAFE_TOKENS, -math.inf

    def begin(self, subject_name: str, task: Task, count_tokens: CountTokens) -> None:
        """Test the longest prompt of the rehearsal. LlmError is raised if it is cut or refused."""
        self._name = subject_name
        *_, self._longest = task.longest_queries()
        if len(_text(self._longest)) > _SAFE_BYTES:
            self._test(self._longest, count_tokens)

    def confirm(
        self, query: Query, prefill: str, n_tokens: int, broken_at_s: float, count: CountTokens
    ) -> None:
        """Raise LlmError if the prompt of a trial that was just answered may have been cut.

        Args:
            query: The trial.
            prefill: The start of the answer, if one was sent.
            n_tokens: The server's count of the prompt's tokens.
            broken_at_s: When a connection to the server last broke.
            count: Makes the calls of a test.
        """
        answered_at_s, text = time.monotonic(), _text(query)
        if self._needs_no_test:
            return
        makeup = _makeup(text + prefill.encode())
        with self._lock:  # One test serves all the trials that are waiting for it.
            if len(text) <= _SAFE_BYTES and n_tokens < _SAFE_TOKENS:
                self._counts.add(makeup, n_tokens)
                return
            if self._failure:
                raise self._failure
            is_low = n_tokens < self._counts.lowest(makeup)
            doubted_at_s = answered_at_s if is_low else broken_at_s
            # A real prompt may be longer than any in the rehearsal.
            if len(text) > self._n_bytes or n_tokens >= self._n_tokens:
                self._longest = query
                self._test(query, count)
            elif self._tested_at_s <= doubted_at_s:
                self._test(self._longest, count)
                if n_tokens >= self._n_tokens:
                    self._test(query, count)
            self._counts.add(makeup, n_tokens)

    def _test(self, query: Query, count_tokens: CountTokens) -> None:
        began_at_s, n_bytes = time.monotonic(), len(_text(query))
        n_words = 32 + n_bytes // 100
        try:
            n_plain = count_tokens(query, "")
        except Rejected as error:
            raise LlmError(
                f"the longest prompt is refused ({error}); {_REMEDY}, or a lower --max-tokens"
            ) from None
        try:
            # The padding goes first, since that is what a server drops, by tokens or by messages.
            n_padded = count_tokens(query, _PADDING_WORD * n_words)
        except Rejected:
            self._needs_no_test = True  # It refuses, and so does not cut.
            return
        if not n_plain:
            message = f"{self._name} reports no token counts, so a cut prompt would go unnoticed"
            warnings.warn(message, LlmWarning, stacklevel=2)
            self._needs_no_test = True
        elif n_padded - n_plain < 0.75 * n_words:
            self._failure = LlmError(
                f"{self._name}'s server cuts prompts at about {n_padded:,} tokens, and trial "
                f"{query.number + 1}'s has {n_bytes:,} bytes. Raise its context length (in Ollama, "
                f"num_ctx), or {_REMEDY}"
            )
            raise self._failure
        self._n_bytes = max(self._n_bytes, n_bytes + n_words)
        self._n_tokens, self._tested_at_s = n_padded, began_at_s


class _ExpectedCounts:
    """Predicts a prompt's tokens from its kinds of bytes, by least squares on recent prompts.

    For prompts that a template fills with numbers the fit is exact, so one lost token shows.
    """

    def __init__(self) -> None:
        self._rows = deque[list[int]](maxlen=_N_RECENT)

    def add(self, makeup: list[int], n_tokens: int) -> None:
        self._rows.append([*makeup, n_tokens])

    def lowest(self, makeup: list[int]) -> float:
        """The prediction, less half as much again as the fit's worst error."""
        if not self._rows:
            return 0.0
        rows = np.array(self._rows, dtype=float)
        makeups, counts = rows[:, :-1], rows[:, -1]
        weights = np.linalg.lstsq(makeups, counts, rcond=1e-9)[0]
        worst_error = np.abs(makeups @ weights - counts).max()
        return float(weights @ makeup - 1.5 * worst_error - 0.5)


def _makeup(text: bytes) -> list[int]:
    """A constant, the length, and the number of bytes of each kind."""
    by_kind = [len(text) - len(text.translate(None, kind)) for kind in _KINDS_OF_BYTES]
    return [1, len(text), *by_kind]


def _text(query: Query) -> bytes:
    return ((query.task.framing.system or "") + query.prompt).encode()
