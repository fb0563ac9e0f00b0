"""The subjects of one command or study, each given the settings and options that it takes."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from typing import Any

from ..core.records import to_json
from ..core.subject import Subject
from ..errors import LlmError
from .loading import ID_FORMS, from_id, kind_of

Settings = Mapping[str, Any]

_API = ("claude", "openai")
# The settings that change a model's answers, and the kinds of model that have them.
MODEL_SETTINGS = {
    **dict.fromkeys(("thinking", "effort", "max_tokens"), _API),
    **dict.fromkeys(("revision", "dtype", "chat"), ("hf",)),
}


def _kind(model: str | Subject) -> str | None:
    return kind_of(model) if isinstance(model, str) else None


def check_models(models: Sequence[object]) -> None:
    """Raise LlmError for a mistyped ID, before any model is loaded."""
    for model in models:
        if not (isinstance(model, Subject) or (isinstance(model, str) and kind_of(model))):
            raise LlmError(f"unknown model {model!r:.80}; an ID is {ID_FORMS}")


def settings_for(
    model: str | Subject,
    models: Sequence[str | Subject],
    settings: Settings,
    varied: Collection[str] = (),
) -> Settings:
    """Pick out the model settings that one of the models takes.

    A setting may pass over this model if another takes it. One that a study varies may not, since
    its factor would then compare nothing.
    """
    own = {}
    label = model if isinstance(model, str) else model.name
    for name, kinds in MODEL_SETTINGS.items():
        if name not in settings:
            continue
        is_thinking_off = name == "thinking" and settings[name] == "off"  # True of all the others.
        if _kind(model) in kinds:
            own[name] = settings[name]
        elif name in ("thinking", "effort") and not is_thinking_off:
            raise LlmError(
                f"{label} cannot think first: {name} is for claude-... and openai: models"
            )
        elif name in varied or not (is_thinking_off or any(_kind(m) in kinds for m in models)):
            whose = "claude-... and openai:" if kinds == _API else "hf:"
            raise LlmError(f"{name} is a setting of {whose} models, which {label} is not")
    return own


def make_subjects(
    wanted: Sequence[tuple[str | Subject, Settings]], options: Settings
) -> list[Subject]:
    """Make a subject of each model with its settings. Equal ones are shared, to load weights once.

    `options` say how to reach them: `base_url`, `api_key`, `timeout_s`, `device`, and `prices`.
    """
    kinds = {_kind(model) for model, _ in wanted}
    served = "openai" if "openai" in kinds else "claude"  # A key must go to one server only.
    takers = {"base_url": (served,), "api_key": (served,), "timeout_s": _API, "device": ("hf",)}
    if unknown := sorted(options.keys() - {*takers, "prices"}):
        raise LlmError(f"subject_options has no {unknown[0]!r}; use {', '.join(takers)} or prices")
    if options.keys() & {"base_url", "api_key"} and served not in kinds:
        raise LlmError("--base-url and --api-key-env need a claude-... or openai: model")
    prices = options.get("prices", {})
    if unknown := sorted(prices.keys() - {model for model, _ in wanted if _kind(model) in _API}):
        raise LlmError(f"--price names {unknown[0]!r}, which is not among the paid models")

    made: dict[str, Subject] = {}

    def subject_of(model: str | Subject, settings: Settings) -> Subject:
        if isinstance(model, Subject):
            return model
        key = to_json([model, settings])
        if key not in made:
            taken = {n: value for n, value in options.items() if _kind(model) in takers.get(n, ())}
            if model in prices:
                taken["price"] = prices[model]
            made[key] = from_id(model, **settings, **taken)
        return made[key]

    return [subject_of(model, settings) for model, settings in wanted]
