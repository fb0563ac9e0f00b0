"""Whether a server reads a prompt whole. Ollama cuts a long one, and tells only its own log."""

from __future__ import annotations

import math
import warnings
from collections.abc import Callable

from ...core.query import Query
from ...core.subject import Answer
from ...core.usage import Usage
from ...errors import LlmError, LlmWarning
from .failures import Rejected

_PADDING_WORD = "padding "  # At least one token in any tokenizer.


class ReadWhole:
    """The size up to which a run's server is known to read every token. No context is smaller."""

    n_bytes: float = 512
    n_tokens: float = 250

    def covers(self, query: Query, usage: Usage | None = None) -> bool:
        """Whether a prompt is within that size, by its text and by the server's count if given."""
        n_tokens = usage.input_tokens / usage.calls if usage else 0
        return _n_bytes(query) <= self.n_bytes and n_tokens < self.n_tokens

    def check(self, name: str, query: Query, measure: Callable[[str], Answer]) -> Usage:
        """Send a prompt twice, once padded. The server's count of tokens must grow.

        The padding goes first, since that is what a server drops, by tokens or by whole messages.

        Args:
            name: The subject's name, for the message.
            query: The trial whose prompt is sent.
            measure: Sends it after the given padding.

        Returns:
            What the calls used.

        Raises:
            LlmError: If the server cuts the prompt, or would cut one that is a little longer.
        """
        n_bytes = _n_bytes(query)
        n_words = 32 + n_bytes // 100
        plain = measure("").usage or Usage()
        try:
            padded = measure(_PADDING_WORD * n_words).usage or Usage()
        except Rejected:
            self.n_bytes = self.n_tokens = math.inf  # It refuses, and so does not cut.
            return plain
        if not plain.input_tokens:
            message = f"{name} reports no token counts, so a cut prompt would go unnoticed"
            warnings.warn(message, LlmWarning, stacklevel=2)
            self.n_bytes = self.n_tokens = math.inf
        elif padded.input_tokens - plain.input_tokens < 0.75 * n_words:
            raise LlmError(
                f"{name}'s server cuts prompts at about {padded.input_tokens:,} tokens, and trial "
                f"{query.number + 1}'s has {n_bytes:,} bytes. Raise its context length (in Ollama, "
                "num_ctx), or use fewer trials or --context window:K"
            )
        self.n_bytes = max(self.n_bytes, n_bytes + n_words)
        self.n_tokens = max(self.n_tokens, padded.input_tokens)
        return plain.plus(padded)


def _n_bytes(query: Query) -> int:
    return len(query.prompt.encode()) + len((query.task.framing.system or "").encode())
