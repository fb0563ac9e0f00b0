"""The options that the subcommands share, and the settings and subjects that they stand for."""

from __future__ import annotations

import os
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click

from ..errors import LlmError

if TYPE_CHECKING:
    from ..core.subject import Subject

F = TypeVar("F", bound=Callable[..., Any])
Options = dict[str, Any]

FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
_PARADIGM = ("n_participants", "seed", "context", "temperature", "top_k", "top_p", "instructions")
_FRAMING = ("system_prompt", "prefill", "chat_turns", "spellings")
_LOCAL = ("device", "revision", "dtype", "chat")
LIMITS = (
    "concurrency",
    "requests_per_minute",
    "max_calls",
    "max_cost",
    "keep_going",
    "allow_model_change",
)
_API = ("max_tokens", "thinking", "effort", "timeout_s")
_MAX_TEMPLATE_BYTES = 1_000_000


def _all_of(*decorators: Callable[[F], F]) -> Callable[[F], F]:
    def decorate(command: F) -> F:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return decorate


option = click.option
own_paradigm = option(
    "--paradigm", metavar="FILE.py:CLASS", help="The code of a run of your own paradigm."
)
# What is run.
design = _all_of(
    option(
        "--model",
        "models",
        multiple=True,
        metavar="ID",
        help="claude-..., openai:NAME, hf:NAME, or a learner. Repeat it to compare.",
    ),
    option(
        "--participants",
        "n_participants",
        type=int,
        help="Virtual participants.  [default: 4 in run, 1 in experiment]",
    ),
    option("--seed", type=int, help="Seeds every draw.  [default: 0]"),
    option(
        "--context",
        metavar="POLICY",
        help="Earlier trials shown: totals (run), isolated (experiment), full or window:K.",
    ),
    option("--template", type=FILE, help="A text file with your own prompt."),
    option("--instructions", help="Text placed before every prompt."),
    option(
        "--persona",
        "personas",
        multiple=True,
        help="Text placed first; dealt to participants in turn.",
    ),
    option("--system", "system_prompt", help="The system prompt.  [default: the model's own]"),
    option("--prefill", help="The start of each answer; '' for none.  [default: the paradigm's]"),
    option(
        "--chat-turns",
        is_flag=True,
        default=None,
        help="Show earlier trials as turns of a chat, not as lines of one message.",
    ),
    option(
        "--spellings",
        type=click.Choice(["summed", "exact"]),
        help="Whether an option counts in any letter case and spacing.  [default: summed]",
    ),
    option("--revision", help="For hf: models: a branch, tag or commit on the hub."),
    option(
        "--dtype",
        type=click.Choice(["float32", "bfloat16", "float16", "auto"]),
        help="For hf: models; auto is that of the files.  [default: float32 where it fits]",
    ),
    option(
        "--chat/--no-chat",
        default=None,
        help="For hf: models: use the chat template.  [default: if there is one]",
    ),
    option("--temperature", type=float, help="[default: 1]"),
    option("--top-k", type=int),
    option("--top-p", type=float),
    option("--thinking", type=click.Choice(["on", "off"]), help="[default: the model's own]"),
    option("--effort", help="Thinking effort, such as low or high."),
    option("--max-tokens", type=int, help="Room for a reply, thinking included.  [default: 8192]"),
    option("--dry-run", is_flag=True, help="Show prompts, calls, tokens and cost; call nothing."),
    option(
        "--out",
        type=click.Path(file_okay=False, path_type=Path),
        help="Holds a run folder per model.  [default: runs/]",
    ),
)
# Where, how fast and how far. These can change when a run is resumed.
running = _all_of(
    option(
        "--base-url",
        metavar="URL",
        help="The server for openai: models, or if there are none, for Claude.",
    ),
    option(
        "--api-key-env",
        metavar="VAR",
        help="The environment variable whose key --base-url may be sent.",
    ),
    option(
        "--timeout",
        "timeout_s",
        type=float,
        help="Seconds for one call.  [default: 600]",
    ),
    option("--device", help="For hf: models: cpu, cuda, mps.  [default: auto]"),
    option(
        "--concurrency",
        type=int,
        help="Calls in flight, or chains in a local batch.  [default: 20 per model]",
    ),
    option("--requests-per-minute", "--rpm", type=float, help="A cap over all models."),
    option(
        "--max-calls",
        type=int,
        help="Stop, resumably, when the runs have made this many calls.",
    ),
    option(
        "--max-cost",
        type=float,
        metavar="USD",
        help="Stop, resumably, before the runs cost this much.",
    ),
    option(
        "--price",
        "prices",
        type=(str, float, float),
        multiple=True,
        metavar="ID IN OUT",
        help="US dollars per million tokens.",
    ),
    option("--keep-going", is_flag=True, help="Go on when nearly every answer is missed."),
    option(
        "--allow-model-change",
        is_flag=True,
        help="Go on when another model or provider begins to answer.",
    ),
    option("--json", "as_json", is_flag=True, help="Print JSON."),
)


def given(options: Options, names: Iterable[str]) -> Options:
    """Those of the named options that the user gave."""
    return {name: options[name] for name in names if options[name] not in (None, ())}


def paradigm_settings(options: Options) -> Options:
    """The settings that every paradigm has."""
    settings = given(options, (*_PARADIGM, *_FRAMING, "personas"))
    if path := options["template"]:
        if path.stat().st_size > _MAX_TEMPLATE_BYTES:
            raise LlmError(f"{path}: a template has at most {_MAX_TEMPLATE_BYTES:,} bytes")
        try:
            settings["template"] = path.read_text(encoding="utf-8-sig").rstrip()
        except UnicodeDecodeError:
            raise LlmError(f"{path}: save the template as UTF-8") from None
        if not settings["template"]:
            raise LlmError(f"{path}: the template is empty")
    return settings


def server_of(options: Options) -> Options:
    """The address and the key that the user named."""
    server = given(options, ["base_url"])
    if variable := options["api_key_env"]:
        if not os.environ.get(variable):  # Not quoted: it may be the key itself.
            raise LlmError("--api-key-env must name an environment variable that is set")
        server["api_key"] = os.environ[variable]
    return server


def subject_options(options: Options) -> Options:
    """What `resume` and a study need to reach their subjects."""
    found = server_of(options) | given(options, ["timeout_s", "device"])
    if options["prices"]:
        found["prices"] = {model: price for model, *price in options["prices"]}
    return found


def subjects_of(options: Options) -> list[Subject]:
    """The subjects that --model names."""
    from ..subjects.loading import from_id, kind_of

    models, prices = options["models"], {model: price for model, *price in options["prices"]}
    kinds = [kind_of(model) for model in models]
    if unknown := sorted(prices.keys() - set(models)):
        raise LlmError(f"--price names {unknown[0]!r}, which is not among the models")
    if "hf" not in kinds and (local := list(given(options, _LOCAL[1:]))):
        raise LlmError(f"--{local[0]} needs an hf: model")
    served = "openai" if "openai" in kinds else "claude"
    server = server_of(options)
    subjects = []
    # Unknown IDs first, so that no model is loaded before a typing mistake is found.
    for model in [m for m in models if not kind_of(m)] + list(models):
        kind, settings = kind_of(model), {}
        if kind in ("claude", "openai"):
            settings = given(options, _API) | (server if kind == served else {})
            settings["price"] = prices.get(model)
        elif kind and (options["thinking"] == "on" or options["effort"]):
            raise LlmError(f"{model} is scored from its probabilities, and cannot think first")
        elif kind == "hf":
            settings = given(options, _LOCAL)
        subjects.append(from_id(model, **settings))
    if server and served not in kinds:
        raise LlmError("--base-url and --api-key-env need a claude-... or openai: model")
    return subjects
