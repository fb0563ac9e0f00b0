"""A subject from its name."""

from __future__ import annotations

import inspect
import os
import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import Any

from ..core.subject import Subject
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


def from_stored(
    settings: Mapping[str, Any],
    address: str | None,
    price: Sequence[float] | None,
    options: Mapping[str, Any],
) -> Subject | None:
    """The subject that a run folder describes, or None if it cannot be made from that alone.

    `options` are the user's for this start, such as `base_url`; `prices` holds a price by name.
    """
    name, kind = settings["name"], settings.get("kind")

    def taken(source: Mapping[str, Any], *names: str) -> dict[str, Any]:
        return {each: source[each] for each in names if each in source}

    if kind in ("simulated", "exemplar", "bayesian"):
        return _learner(kind)(**{key: value for key, value in settings.items() if key != "kind"})
    training = taken(settings, "learning_rate", "train_steps")
    if kind_of(name) == "hf":
        loading = taken(settings, "dtype", "chat", "processor_options") | taken(options, "device")
        commit = re.match(
            r"[0-9a-f]{40}", settings.get("weights", "")
        )  # The hub may have moved on.
        return from_id(name, **training, **loading, revision=commit and commit[0])
    if kind_of(name) == "lstm":
        return from_id(name, **training)
    if kind_of(name) not in ("claude", "openai"):
        return None
    asking = taken(settings, "max_tokens", "thinking", "effort") | {"base_url": address}
    asking |= taken(options, "base_url", "api_key", "timeout_s")
    subject = from_id(name, **asking)
    price = options.get("prices", {}).get(name, price)
    is_list_price = subject.price and price and list(subject.price[:2]) == list(price)
    return subject if is_list_price or not price else from_id(name, **asking, price=price)


def _hugging_face(model: Any, options: dict[str, Any]) -> Subject:
    subject: Subject = _neural("huggingface").HuggingFaceModel(model, **options)
    return subject


def load(model: Any, **options: Any) -> Subject:
    """Make a subject.

    Args:
        model: A model ID such as "claude-haiku-4-5" or "openai:NAME", a Hugging Face name or
            folder, or a model in memory.
        **options: Those of the subject's class: `APILLMClient`, `OpenAIClient`,
            `subjects.HuggingFaceModel` or `subjects.TorchModule`.

    Returns:
        The subject. No call is made, and no weights are read, until it is run.

    Raises:
        LlmError: If the model cannot be found, or an extra is not installed.
    """
    if isinstance(model, str) and kind_of(model):
        return from_id(model, **options)
    if isinstance(model, str | os.PathLike) or hasattr(model, "config"):
        return _hugging_face(model, options)
    subject: Subject = _neural("modules").TorchModule(model, **options)
    return subject
