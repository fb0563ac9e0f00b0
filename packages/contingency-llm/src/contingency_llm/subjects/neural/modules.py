"""The bundled LSTM, and the user's own torch module."""

from __future__ import annotations

import copy
import re
import warnings
from collections.abc import Callable, Iterable, Sequence
from typing import Any

import torch

from ...core.query import Query, Task
from ...core.records import digest
from ...core.subject import Call
from ...errors import LlmError, LlmWarning, check_count
from .network import Network, seeded, weights_digest
from .reading import Tokens
from .recordings import ACTIVATIONS

_WORD = re.compile(r"\w+|[^\w\s]|\n")
_START, _UNKNOWN = 0, 1


class _Vocabulary:
    """The paradigm's own words, as a tokenizer."""

    def __init__(self, texts: Iterable[str]) -> None:
        words = {word for text in texts for word in _WORD.findall(text)}
        self.words = ["<start>", "<unknown>", *sorted(words | {"\n"})]
        self._ids = {word: index for index, word in enumerate(self.words)}

    def __len__(self) -> int:
        return len(self.words)

    def encode(self, text: str) -> Tokens:
        return [_START, *(self._ids.get(word, _UNKNOWN) for word in _WORD.findall(text))]

    def decode(self, tokens: Tokens) -> str:
        return " ".join(self.words[token] for token in tokens)


class _Words:
    """One run's tokenizer: the user's, or a vocabulary of the paradigm's words."""

    tokenizer: Any


class TorchModule(Network):
    """A causal module from token IDs (batch, positions) to logits (batch, positions, vocabulary).

    To learn in weights, the network starts afresh for each context, trains on the text of its
    observations, and then answers without them. That is the default for an untrained module. It
    records the same arrays as `HuggingFaceModel`.

    Args:
        module: A trained module, or a function that builds an untrained one from the size of the
            vocabulary.
        tokenizer: With `encode` and `decode`. A trained module needs it. The default is a
            vocabulary of the paradigm's own words.
        layers: The names of the submodules whose outputs are recorded as hidden states.
        readout: The name of the submodule that turns their output into logits, for the lens.
        learning_rate: Adam's. The default is 0.01, or 0.0001 for a trained module.
        train_steps: Steps of training on each context.
        name: In results and folder names.

    Raises:
        LlmError: If a trained module comes without its tokenizer.
    """

    def __init__(
        self,
        module: torch.nn.Module | Callable[[int], torch.nn.Module],
        tokenizer: Any = None,
        *,
        layers: Sequence[str] = (),
        readout: str | None = None,
        learning_rate: float | None = None,
        train_steps: int = 50,
        name: str = "module",
    ) -> None:
        super().__init__(name, isinstance(module, torch.nn.Module), learning_rate, train_steps)
        if not callable(module) or (self.pretrained and tokenizer is None):
            raise LlmError("give a module with its tokenizer, or a function that builds a module")
        self._source: Any = module
        self.runs_own_code = not isinstance(self, LSTM)
        self._tokenizer, self._layer_names, self._readout_name = tokenizer, layers, readout
        self._unknown_token = getattr(tokenizer, "unk_token_id", None) if tokenizer else _UNKNOWN
        self.recordings = ("logits",)
        if layers:
            self.recordings += ACTIVATIONS
        if layers and readout:
            self.recordings += ("logit_lens",)

    @property
    def worth_storing(self) -> bool:  # type: ignore[override]
        return self.pretrained

    def settings(self) -> dict[str, Any]:
        with torch.random.fork_rng(devices=[]):
            shown = self._source if self.pretrained else self._source(2)
        weights = weights_digest(shown) if self.pretrained else None
        return super().settings() | {"module": digest(repr(shown)), "weights": weights}

    def _check_tokens(self, task: Task) -> None:
        texts: set[str] = set()
        for query in task.queries():
            studied = [task.show(seen, task.media) for seen in query.observations]
            texts.update(query.blocks, query.trial.options, studied)
        task.state(_Words).tokenizer = self._tokenizer or _Vocabulary(texts)
        if not self.pretrained and task.learning == "in_context":
            message = f"{self.name} is untrained, so it cannot learn from its prompt"
            warnings.warn(message, LlmWarning, stacklevel=6)
        super()._check_tokens(task)

    def prepare(self, task: Task, stored: dict[str, Any] | None, call: Call) -> dict[str, Any]:
        now = {"vocabulary": digest(getattr(task.state(_Words).tokenizer, "words", None))}
        if stored not in (None, now):
            raise LlmError("the added participants change the vocabulary; use a new run folder")
        return now

    def _encode(self, texts: list[str], task: Task) -> list[Tokens]:
        return [list(task.state(_Words).tokenizer.encode(text)) for text in texts]

    def _decode(self, tokens: Tokens, task: Task) -> str:
        return str(task.state(_Words).tokenizer.decode(tokens))

    def _module(self, query: Query, fresh: bool = False) -> torch.nn.Module:
        if self.pretrained:
            module: torch.nn.Module = copy.deepcopy(self._source) if fresh else self._source
        else:
            with seeded(query):
                module = self._source(len(query.task.state(_Words).tokenizer))
        module.eval()
        return module

    def _batch_logits(self, module: Any, tokens: torch.Tensor) -> torch.Tensor:
        logits = module(tokens.to(next(module.parameters()).device))
        if not isinstance(logits, torch.Tensor) or logits.shape[:-1] != tokens.shape:
            raise LlmError(
                f"{self.name} must return logits of shape (batch, positions, vocabulary)"
            )
        return logits

    def _forward(
        self, module: Any, tokens: Tokens, n_last: int, inputs: dict[str, Any]
    ) -> torch.Tensor:
        return self._batch_logits(module, torch.tensor([tokens]))[0, -n_last:]

    def _part(self, module: torch.nn.Module, name: str | None) -> torch.nn.Module:
        parts = dict(module.named_modules())
        if name not in parts:
            raise LlmError(
                f"{self.name} has no part {name!r}; it has {', '.join(filter(None, parts))}"
            )
        part: torch.nn.Module = parts[name]
        return part

    def _layers(self, module: Any) -> list[torch.nn.Module]:
        return [self._part(module, name) for name in self._layer_names]

    def _readout(self, module: Any, states: torch.Tensor) -> torch.Tensor:
        logits: torch.Tensor = self._part(module, self._readout_name)(states)
        return logits


class _Lstm(torch.nn.Module):
    def __init__(self, n_words: int, embedding: int, hidden: int) -> None:
        super().__init__()
        self.embed = torch.nn.Embedding(n_words, embedding)
        self.lstm = torch.nn.LSTM(embedding, hidden, batch_first=True)
        self.head = torch.nn.Linear(hidden, n_words)

    def forward(self, tokens: torch.Tensor) -> Any:
        return self.head(self.lstm(self.embed(tokens))[0])


class LSTM(TorchModule):
    """A one-layer LSTM over the paradigm's own words, trained afresh on each context.

    Args:
        embedding: The width of a word's vector.
        hidden: The width of the state.
        learning_rate: Adam's. The default is 0.01.
        train_steps: Steps of training on each context.
        name: In results and folder names.
    """

    def __init__(
        self,
        embedding: int = 32,
        hidden: int = 64,
        learning_rate: float | None = None,
        train_steps: int = 50,
        name: str = "lstm",
    ) -> None:
        check_count("embedding", embedding)
        check_count("hidden", hidden)
        super().__init__(
            lambda n_words: _Lstm(n_words, embedding, hidden),
            layers=["lstm"],
            readout="head",
            learning_rate=learning_rate,
            train_steps=train_steps,
            name=name,
        )
