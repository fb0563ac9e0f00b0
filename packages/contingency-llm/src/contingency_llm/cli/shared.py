"""What the subcommands share: error handling, the options of a run, and its output."""

from __future__ import annotations

import io
import json
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterable, Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeVar

import click

from ..errors import LlmError

if TYPE_CHECKING:
    from ..analysis.results import Results
    from ..core.protocols import Subject
    from ..paradigms.base import Paradigm

F = TypeVar("F", bound=Callable[..., Any])
Options = dict[str, Any]

HELP = {"help_option_names": ["-h", "--help"], "max_content_width": 100}
FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
_PARADIGM = ("n_participants", "seed", "context", "temperature", "top_k", "top_p", "instructions")
_LIMITS = ("concurrency", "requests_per_minute", "max_calls", "max_cost", "keep_going")
_API = ("max_tokens", "thinking", "effort", "timeout_s")
_MAX_TEMPLATE_BYTES = 1_000_000


class Command(click.Command):
    def invoke(self, ctx: click.Context) -> Any:
        for stream in (sys.stdout, sys.stderr):
            if isinstance(stream, io.TextIOWrapper):
                stream.reconfigure(errors="backslashreplace")
        if threading.current_thread() is threading.main_thread():
            # A scheduler's SIGTERM keeps the calls in flight, as Ctrl-C does.
            usual = signal.signal(signal.SIGTERM, signal.default_int_handler)
            ctx.call_on_close(lambda: signal.signal(signal.SIGTERM, usual))
        try:
            return super().invoke(ctx)
        except LlmError as error:
            click.echo(f"Error: {error}", err=True)
            ctx.exit(2)
        except KeyboardInterrupt:
            click.echo("Interrupted. The same command resumes a stored run.", err=True)
            ctx.exit(1)


def run_options(command: F) -> F:
    option = click.option
    options = [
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
        option("--temperature", type=float, help="[default: 1]"),
        option("--top-k", type=int),
        option("--top-p", type=float),
        option("--thinking", type=click.Choice(["on", "off"]), help="[default: the model's own]"),
        option("--effort", help="Thinking effort, such as low or high."),
        option(
            "--max-tokens", type=int, help="Room for a reply, thinking included.  [default: 8192]"
        ),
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
            "--dry-run", is_flag=True, help="Show prompts, calls, tokens and cost; call nothing."
        ),
        option(
            "--out",
            type=click.Path(file_okay=False, path_type=Path),
            help="Holds a run folder per model.  [default: runs/]",
        ),
        option("--json", "as_json", is_flag=True, help="Print JSON."),
    ]
    for decorate in reversed(options):
        command = decorate(command)
    return command


def given(options: Options, names: Iterable[str]) -> Options:
    return {name: options[name] for name in names if options[name] not in (None, ())}


def paradigm_settings(options: Options) -> Options:
    settings = given(options, (*_PARADIGM, "personas"))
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


def subjects_of(options: Options) -> list[Subject]:
    from ..subjects.loading import from_id, kind_of

    models, prices = options["models"], {model: price for model, *price in options["prices"]}
    kinds = [kind_of(model) for model in models]
    for model in sorted(prices.keys() - set(models)):
        raise LlmError(f"--price names {model!r}, which is not among the models")
    served = "openai" if "openai" in kinds else "claude"
    server = given(options, ["base_url"])
    if variable := options["api_key_env"]:
        if not os.environ.get(variable):  # Not quoted: it may be the key itself.
            raise LlmError("--api-key-env must name an environment variable that is set")
        server["api_key"] = os.environ[variable]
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
            settings = given(options, ["device"])
        subjects.append(from_id(model, **settings))
    if server and served not in kinds:
        raise LlmError("--base-url and --api-key-env need a claude-... or openai: model")
    return subjects


def execute(
    paradigm: Paradigm, subjects: Sequence[Subject], options: Options, **how: Any
) -> list[Results]:
    """Run, or with --dry-run print the plan and leave."""
    from ..engine.dry_run import plan_run
    from ..engine.gate import Stop
    from ..engine.runs import run_all

    if options["dry_run"]:
        plans = [plan_run(paradigm, subject, **how) for subject in subjects]
        document = {"plans": [plan.to_dict() for plan in plans]}
        finish(options, document, lambda: "\n\n".join(map(str, plans)), paradigm.notes(), [])
    limits = given(options, _LIMITS)
    runs = run_all(paradigm, subjects, out=options["out"], progress=True, **how, **limits)
    errors = [results.error for results in runs if not results.stored]
    if (
        len(errors) == len(runs)
        and isinstance(errors[0], LlmError)
        and not isinstance(errors[0], Stop)
    ):
        raise errors[0]
    return runs


def finish(
    options: Options,
    document: Options,
    text: Callable[[], str],
    warnings: list[str],
    runs: Sequence[Results],
) -> None:
    if options["as_json"]:
        click.echo(json.dumps(document | {"warnings": warnings}, indent=2, allow_nan=False))
    else:
        click.echo(text())
    for warning in warnings:
        click.echo(f"Warning: {warning}", err=True)
    if any(results.stopped and results.folder for results in runs):
        click.echo("Every trial so far is stored; the same command resumes the run.", err=True)
    unanswered = any(results.misses.total() == len(results.stored) for results in runs)
    sys.exit(int(unanswered or any(results.stopped for results in runs)))
