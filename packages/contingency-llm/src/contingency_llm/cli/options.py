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
LIMITS = (
    "concurrency",
    "requests_per_minute",
    "max_calls",
    "max_cost",
    "keep_going",
    "allow_model_change",
)
_MAX_TEMPLATE_BYTES = 1_000_000


def _all_of(*decorators: Callable[[F], F]) -> Callable[[F], F]:
    def decorate(command: F) -> F:
        for decorator in reversed(decorators):
            command = decorator(command)
        return command

    return decorate


def _option(flags: str, text: str, **how: Any) -> Callable[[F], F]:
    """An option from its flags, then any name for its parameter, and its help."""
    return click.option(*flags.split(), help=text, **how)


own_paradigm = _option(
    "--paradigm",
    "Your own paradigm's class, if the run used one. A run folder never makes code run.",
    metavar="FILE.py:CLASS",
)
# What is run.
design = _all_of(
    _option(
        "--model models",
        "The subject: claude-..., openai:NAME, hf:NAME, simulated, exemplar, bayesian or lstm. "
        "A learner takes settings, as in simulated:beta=0.2. Repeat it to compare subjects.",
        multiple=True,
        metavar="ID",
    ),
    _option(
        "--participants n_participants",
        "How many times each subject takes part, with new random draws. With two buttons an even "
        "number balances their order.  [default: the paradigm's; 4 in run]",
        type=int,
    ),
    _option("--seed", "Seeds every random draw.  [default: 0]", type=int),
    _option(
        "--context",
        "Which earlier trials a prompt shows: none (isolated), each button's counts (totals), all "
        "(full), or the last K (window:K).  [default: the paradigm's; totals in run]",
        metavar="POLICY",
    ),
    _option("--template", "A UTF-8 file with your own prompt, of at most 1 MB.", type=FILE),
    _option("--instructions", "Text placed before every prompt."),
    _option(
        "--persona personas",
        "Text that begins every prompt. Repeat it, and participants get the personas in turn.",
        multiple=True,
    ),
    _option("--system system_prompt", "The system prompt.  [default: the model's own]"),
    _option(
        "--prefill",
        "The first words of each answer, from which the model goes on; '' for none.  "
        "[default: the paradigm's]",
    ),
    _option(
        "--chat-turns",
        "Show earlier trials as turns of a chat, not as lines of one message.",
        is_flag=True,
        default=None,
    ),
    _option(
        "--spellings",
        "Whether an option's probability is summed over its letter cases and spacings.  "
        "[default: summed]",
        type=click.Choice(["summed", "exact"]),
    ),
    _option("--revision", "For hf: models, a branch, tag or commit on the hub.  [default: main]"),
    _option(
        "--dtype",
        "For hf: models, the precision; auto is that of the files.  "
        "[default: float32 where it fits]",
        type=click.Choice(["float32", "bfloat16", "float16", "auto"]),
    ),
    _option(
        "--chat/--no-chat",
        "For hf: models, whether to use the chat template.  [default: if there is one]",
        default=None,
    ),
    _option("--temperature", "Divides the options' log probabilities.  [default: 1]", type=float),
    _option("--top-k", "Draw from only this many likeliest options.  [default: all]", type=int),
    _option(
        "--top-p",
        "Draw from only the likeliest options that hold this probability.  [default: 1]",
        type=float,
    ),
    _option(
        "--thinking",
        "Whether an API model thinks before it answers.  [default: the model's own]",
        type=click.Choice(["on", "off"]),
    ),
    _option("--effort", "How hard it thinks, such as low or high.  [default: the model's own]"),
    _option(
        "--max-tokens",
        "The most tokens in an API model's reply, thinking included.  [default: 8192]",
        type=int,
    ),
    _option("--dry-run", "Show prompts, calls, tokens and cost, and call nothing.", is_flag=True),
    _option(
        "--out",
        "The folder that holds a run folder for each subject.  "
        "[default: runs/, but a simulated learner's trials are not stored]",
        type=click.Path(file_okay=False, path_type=Path),
    ),
)
# Where, how fast and how far. These can change when a run is resumed.
running = _all_of(
    _option(
        "--base-url",
        "The server for openai: models, or for Claude if there are none.  "
        "[default: the provider's]",
        metavar="URL",
    ),
    _option(
        "--api-key-env",
        "The environment variable that holds the key to send to --base-url.",
        metavar="VAR",
    ),
    _option(
        "--timeout timeout_s", "Seconds to wait for a whole reply.  [default: 600]", type=float
    ),
    _option("--device", "For hf: models, cpu, cuda or mps.  [default: auto]"),
    _option(
        "--concurrency",
        "The most calls in flight over all models, or chains in a local model's batch.  "
        "[default: 20 calls per model]",
        type=int,
    ),
    _option(
        "--requests-per-minute --rpm",
        "The most calls a minute over all models, retries included.  [default: no limit]",
        type=float,
    ),
    _option(
        "--max-calls",
        "Stop, resumably, after this many calls. Those of earlier starts count, and those that the "
        "server refused do not.  [default: no limit]",
        type=int,
    ),
    _option(
        "--max-cost",
        "Stop, resumably, before this many US dollars are spent, earlier starts included.  "
        "[default: no limit]",
        type=float,
        metavar="USD",
    ),
    _option(
        "--price prices",
        "A model's US dollars per million input and output tokens. Repeat it for each model.  "
        "[default: Claude's list prices]",
        type=(str, float, float),
        multiple=True,
        metavar="ID IN OUT",
    ),
    _option("--keep-going", "Go on although nearly every answer is missed.", is_flag=True),
    _option(
        "--allow-model-change",
        "Go on although another model or provider begins to answer.",
        is_flag=True,
    ),
    _option("--json as_json", "Print JSON instead of tables.", is_flag=True),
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


def subject_options(options: Options) -> Options:
    """How to reach the subjects: the address, key, time limit, device and prices."""
    chosen = given(options, ["base_url", "timeout_s", "device"])
    if variable := options["api_key_env"]:
        if not os.environ.get(variable):  # Not quoted: it may be the key itself.
            raise LlmError("--api-key-env must name an environment variable that is set")
        chosen["api_key"] = os.environ[variable]
    if options["prices"]:
        chosen["prices"] = {model: price for model, *price in options["prices"]}
    return chosen


def subjects_of(options: Options) -> list[Subject]:
    """The subjects that --model names."""
    from ..subjects.lineup import MODEL_SETTINGS, check_models, make_subjects, settings_for

    models, settings = options["models"], given(options, MODEL_SETTINGS)
    check_models(models)
    wanted = [(model, settings_for(model, models, settings)) for model in models]
    return make_subjects(wanted, subject_options(options))
