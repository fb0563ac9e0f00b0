"""A subject from its name."""

from __future__ import annotations

import inspect
import os
from collections.abc import Callable
from contextlib import suppress
from typing import Any

from ..core.protocols import Subject
from ..errors import LlmError, import_extra

ID_FORMS = "claude-..., openai:NAME, hf:NAME, simulated, exemplar, bayesian or lstm"


def _neural(module: str) -> Any:
    import_extra("torch", "local")
    return import_extra(f"{__package__}.neural.{module}", "local")


def _learner(kind: str) -> Callable[..., Subject]:
    from .bayesian import BayesianLearner
    from .exemplar import ExemplarLearner
    from .simulated import MockLLMClient

    learners = {
        "simulated": MockLLMClient,
        "exemplar": ExemplarLearner,
        "bayesian": BayesianLearner,
    }
    return learners.get(kind) or _neural("modules").LSTM


def _value(text: str) -> Any:
    for convert in (int, float):
        with suppress(ValueError):
            return convert(text)
    return text


def kind_of(model_id: str) -> str | None:
    kind, _, rest = model_id.partition(":")
    if model_id.startswith("claude-"):
        return "claude"
    named = kind in ("openai", "hf") and rest
    return kind if named or kind in ("simulated", "exemplar", "bayesian", "lstm") else None


def from_id(model_id: str, **options: Any) -> Subject:
    """Like `load`, but a mistyped ID is an error, not a download."""
    kind, rest = kind_of(model_id), model_id.partition(":")[2]
    if kind is None:
        raise LlmError(f"unknown model {model_id!r}; an ID is {ID_FORMS}")
    if kind == "claude":
        from .api.claude import APILLMClient

        return APILLMClient(model_id, **options)
    if kind == "openai":
        from .api.openai_compatible import OpenAIClient

        return OpenAIClient(rest, **options)
    if kind == "hf":
        return _hugging_face(rest, options)
    learner = _learner(kind)
    pairs = [pair.partition("=") for pair in rest.split(",") if pair]
    try:
        return learner(
            **{"name": model_id}
            | {k: v if k == "name" else _value(v) for k, _, v in pairs}
            | options
        )
    except TypeError:
        known = ", ".join(inspect.signature(learner).parameters)
        raise LlmError(
            f"{model_id!r}: write {kind}:NAME=VALUE,... with names from {known}"
        ) from None


def _hugging_face(model: Any, options: dict[str, Any]) -> Subject:
    subject: Subject = _neural("huggingface").HuggingFaceModel(model, **options)
    return subject


def load(model: Any, **options: Any) -> Subject:
    """A subject from a Hugging Face name or folder, a model ID, or a model in memory."""
    if isinstance(model, str) and kind_of(model):
        return from_id(model, **options)
    if isinstance(model, str | os.PathLike) or hasattr(model, "config"):
        return _hugging_face(model, options)
    subject: Subject = _neural("modules").TorchModule(model, **options)
    return subject
