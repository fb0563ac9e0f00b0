"""A subject from its name."""

from __future__ import annotations

import inspect
import os
import re
from collections.abc import Callable, Mapping, Sequence
from contextlib import suppress
from typing import Any, TypedDict, Unpack

from ..core.subject import Subject
from ..errors import LlmError, import_extra

ID_FORMS = "claude-..., openai:NAME, hf:NAME, simulated, exemplar, bayesian or lstm"


class Options(TypedDict, total=False):
    """The keywords of `load`. Each kind of subject takes its own."""

    base_url: str | None
    api_key: str | None
    max_tokens: int | None
    thinking: str | None
    effort: str | None
    price: Sequence[float] | None
    timeout_s: float
    tokenizer: Any
    device: str
    dtype: str | None
    revision: str | None
    chat: bool | None
    processor_options: Mapping[str, Any] | None
    reuse_prefixes: bool
    pretrained: bool
    layers: Sequence[str]
    readout: str | None
    learning_rate: float | None
    train_steps: int
    name: str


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


def _number_or_text(text: str) -> Any:
    for convert in (int, float):
        with suppress(ValueError):
            return convert(text)
    return text


def kind_of(model_id: str) -> str | None:
    """Such as "claude", "hf" or "exemplar"; None if the text is no model ID."""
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
    settings: dict[str, Any] = {"name": model_id}
    for pair in filter(None, rest.split(",")):
        key, _, text = pair.partition("=")
        settings[key] = text if key == "name" else _number_or_text(text)
    try:
        return learner(**settings | options)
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
        # The hub's main branch may have moved on.
        commit = re.match(r"[0-9a-f]{40}", settings.get("weights", ""))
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


def _hugging_face(model: Any, options: Mapping[str, Any]) -> Subject:
    subject: Subject = _neural("huggingface").HuggingFaceModel(model, **options)
    return subject


def load(model: Any, **options: Unpack[Options]) -> Subject:
    """Make a subject.

    Args:
        model: A model ID such as "claude-haiku-4-5", "openai:NAME", "hf:NAME" or
            "exemplar:c=2,gamma=1"; a Hugging Face name or folder; or a model in memory.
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
