"""Whether a server reads a prompt whole. Ollama cuts a long one, and does not say so.

The test is to send a prompt twice, once padded: the server's count of tokens must grow. It is made
on the longest prompt before the first trial, and again after a broken connection, since the server
may have been restarted with a smaller context. A trial's own prompt is tested before it is stored
if it is longer still, or if its count is lower than those of earlier prompts lead one to expect.

Short prompts are spared the test, except on Ollama, whose context can be set to any size. Ollama
also drops the start of a prompt when the reply fills the context, so there the reply must fit too.
"""

from __future__ import annotations

import math
import threading
import time
import warnings
from collections import deque
from collections.abc import Callable, Sequence
from string import digits, punctuation

import numpy as np

from ...core.query import Query, Task
from ...core.subject import Answer
from ...core.usage import Usage
from ...errors import LlmError, LlmWarning
from .failures import Rejected
from .negotiation import OLLAMA

# Sends a query after some padding, and gives the number of tokens that the server says it read.
CountTokens = Callable[[Query, str], int]

_PADDING_WORD = "padding "  # At least one token in any tokenizer.
_SHORT_BYTES, _SHORT_TOKENS = 512, 250  # Contexts in ordinary use are far larger.
_KINDS_OF_BYTES = (b" ", b"\n", digits.encode(), punctuation.encode(), bytes(range(128, 256)))
_N_RECENT = 64
_MOST_BYTES_PER_TOKEN = 10  # On average, over a prompt.
_REMEDY = "use fewer trials or --context window:K"


class CutCheck:
    """What is known of how much one run's server reads. Kept as `task.state(CutCheck)`."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._counts = _ExpectedCounts()
        self._cannot_test = False
        self._failure: LlmError | None = None
        # The server read this much when it was last tested.
        self._n_bytes, self._n_tokens, self._tested_at_s = 0, 0, -math.inf

    def begin(self, subject_name: str, task: Task, count_tokens: CountTokens) -> None:
        """Test the longest prompt of the rehearsal. LlmError is raised if it is cut or refused."""
        self._name = subject_name
        *_, self._longest = task.longest_queries()
        if len(_text(self._longest)) > _SHORT_BYTES:
            self._test_longest(self._longest, count_tokens)

    def confirm(
        self,
        query: Query,
        answer: Answer,
        usages: Sequence[Usage],
        broken_at_s: float,
        count_tokens: CountTokens,
    ) -> None:
        """Raise LlmError if the prompt of a trial that was just answered may have been cut.

        Args:
            query: The trial.
            answer: What the server answered.
            usages: The server's counts, for each of the trial's calls.
            broken_at_s: When a connection to the server last broke.
            count_tokens: Makes the calls of a test.
        """
        text, n_read = _text(query), usages[0].input_tokens
        makeup = _makeup(text + (answer.prefill or "").encode())
        is_ollama = answer.fingerprint == OLLAMA
        n_written = max(usage.output_tokens for usage in usages) if is_ollama else 0
        is_short = len(text) <= _SHORT_BYTES and n_read < _SHORT_TOKENS
        with self._lock:  # One test serves all the trials that are waiting for it.
            if self._failure:
                raise self._failure
            if is_ollama or not is_short:
                if broken_at_s > self._tested_at_s:
                    self._test_longest(self._longest, count_tokens)
                # A real prompt may be longer than any in the rehearsal.
                if len(text) > self._n_bytes or n_read + n_written >= self._n_tokens:
                    self._test_longest(query, count_tokens, n_written)
                elif n_read < self._counts.lowest(makeup):
                    self._test(query, count_tokens, n_written)
            if n_read:  # A missing count would widen the fit's error, and hide later cuts.
                self._counts.add(makeup, n_read)

    def _test_longest(self, query: Query, count_tokens: CountTokens, n_written: int = 0) -> None:
        """Test a prompt, and let it vouch for shorter ones from now on."""
        began_at_s, n_bytes = time.monotonic(), len(_text(query))
        if n_padded := self._test(query, count_tokens, n_written):
            self._longest, self._tested_at_s = query, began_at_s
            self._n_bytes = max(self._n_bytes, n_bytes + _n_spare_words(n_bytes))
            self._n_tokens = n_padded

    def _test(self, query: Query, count_tokens: CountTokens, n_written: int) -> int | None:
        """Raise LlmError unless there is room for a prompt, a reply's tokens, and some to spare.

        Returns:
            The tokens read of the padded prompt, or None if the server did not say.
        """
        if self._cannot_test:
            return None
        n_bytes = len(_text(query))
        n_spare = _n_spare_words(n_bytes)
        try:
            n_plain = count_tokens(query, "")
        except Rejected as error:
            raise LlmError(
                f"the longest prompt is refused ({error}); {_REMEDY}, or a lower --max-tokens"
            ) from None
        try:
            # The padding goes first, since that is what a server drops, by tokens or by messages.
            n_padded = count_tokens(query, _PADDING_WORD * (n_spare + n_written))
        except Rejected:
            self._cannot_test = True  # It refuses, and so does not cut.
            return None
        if not (n_plain and n_padded):
            message = f"{self._name} reports no token counts, so a cut prompt would go unnoticed"
            warnings.warn(message, LlmWarning, stacklevel=2)
            # A server that has ever given a count is tested again.
            self._cannot_test = not (n_plain or n_padded or self._counts.rows)
            return None
        if n_padded - n_plain < 0.75 * n_spare + n_written:
            reply = f" and {n_written:,} tokens of reply" if n_written else ""
            self._failure = LlmError(
                f"{self._name}'s server cuts prompts, and has too little room for trial "
                f"{query.number + 1}'s {n_bytes:,} bytes{reply}. Raise its context length (in "
                f"Ollama, num_ctx), or {_REMEDY}"
            )
            raise self._failure
        return n_padded


class _ExpectedCounts:
    """Predicts a prompt's tokens from its kinds of bytes, by least squares on recent prompts.

    For prompts that a template fills with numbers the fit is exact, so one lost token shows.
    """

    def __init__(self) -> None:
        self.rows = deque[list[int]](maxlen=_N_RECENT)

    def add(self, makeup: list[int], n_tokens: int) -> None:
        self.rows.append([*makeup, n_tokens])

    def lowest(self, makeup: list[int]) -> float:
        """The prediction, less 1.5 times the fit's worst error."""
        if not self.rows:
            return makeup[1] / _MOST_BYTES_PER_TOKEN
        rows = np.array(self.rows, dtype=float)
        makeups, counts = rows[:, :-1], rows[:, -1]
        weights = np.linalg.lstsq(makeups, counts, rcond=1e-9)[0]
        worst_error = np.abs(makeups @ weights - counts).max()
        return float(weights @ makeup - 1.5 * worst_error - 0.5)


def _n_spare_words(n_bytes: int) -> int:
    return 32 + n_bytes // 100


def _makeup(text: bytes) -> list[int]:
    """A constant, the length, and the number of bytes of each kind."""
    by_kind = [len(text) - len(text.translate(None, kind)) for kind in _KINDS_OF_BYTES]
    return [1, len(text), *by_kind]


def _text(query: Query) -> bytes:
    return ((query.task.framing.system or "") + query.prompt).encode()
