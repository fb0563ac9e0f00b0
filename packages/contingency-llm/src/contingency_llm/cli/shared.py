"""What the subcommands share: error handling, running, and printing what a run shows."""

from __future__ import annotations

import io
import json
import logging
import signal
import sys
import threading
import warnings
from collections import Counter
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from ..errors import LlmError, LlmWarning, printable
from .options import LIMITS, Options, given

if TYPE_CHECKING:
    from ..analysis.results import Results
    from ..analysis.summary import Summary
    from ..core.subject import Subject
    from ..paradigms.base import Paradigm
    from ..studies.result import StudyResult

HELP = {"help_option_names": ["-h", "--help"], "max_content_width": 100}


def say(text: str, err: bool = False) -> None:
    """Print text that may quote a model or a server."""
    click.echo(printable(text), err=err)


class _Notes(logging.Handler):
    def emit(self, record: logging.LogRecord) -> None:
        say(record.getMessage(), err=True)


class Command(click.Command):
    """Turns errors into one message and an exit status, and drops no option."""

    def parse_args(self, ctx: click.Context, args: list[str]) -> list[str]:
        _, _, in_order = self.make_parser(ctx).parse_args(list(args))
        for option, n_given in Counter(in_order).items():
            if n_given > 1 and not option.multiple and not getattr(option, "is_flag", False):
                raise click.UsageError(f"{option.opts[0]} is given {n_given} times; give it once")
        return super().parse_args(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        for stream in (sys.stdout, sys.stderr):
            if isinstance(stream, io.TextIOWrapper):
                stream.reconfigure(errors="backslashreplace")
        if threading.current_thread() is threading.main_thread():
            # A scheduler's SIGTERM keeps the calls in flight, as Ctrl-C does.
            usual = signal.signal(signal.SIGTERM, signal.default_int_handler)
            ctx.call_on_close(lambda: signal.signal(signal.SIGTERM, usual))
        logger, notes = logging.getLogger("contingency_llm"), _Notes()
        logger.addHandler(notes)
        ctx.call_on_close(lambda: logger.removeHandler(notes))
        try:
            return super().invoke(ctx)
        except LlmError as error:
            say(f"Error: {error}", err=True)
            ctx.exit(2)
        except KeyboardInterrupt:
            say("Interrupted. The same command resumes a stored run.", err=True)
            ctx.exit(1)


@contextmanager
def collected_warnings() -> Iterator[list[str]]:
    """Gives a list that holds, afterwards, the package's warnings. Others are shown as usual."""
    texts: list[str] = []
    with warnings.catch_warnings(record=True) as caught:
        warnings.simplefilter("always", LlmWarning)
        yield texts
    for each in caught:
        if each.category is LlmWarning:
            texts.append(str(each.message))
        else:
            warnings.showwarning(each.message, each.category, each.filename, each.lineno)


@contextmanager
def printed_warnings() -> Iterator[None]:
    """Prints the package's warnings afterwards, each once."""
    with collected_warnings() as caught:
        yield
    for text in dict.fromkeys(caught):
        say(f"Warning: {text}", err=True)


def execute(paradigm: Paradigm, subjects: Sequence[Subject], options: Options, **how: Any) -> None:
    """Run and print the summaries, or with --dry-run print the plans."""
    from ..engine.dry_run import plan_run
    from ..engine.runs import run_all

    if options["dry_run"]:
        plans = [plan_run(paradigm, subject, out=options["out"], **how) for subject in subjects]
        document = {"plans": [plan.to_dict() for plan in plans]}
        print_results(document if options["as_json"] else plans, paradigm.notes())
        return
    limits = given(options, LIMITS)
    with collected_warnings() as caught:
        runs = run_all(paradigm, subjects, out=options["out"], progress=True, **how, **limits)
    show(runs, options["as_json"], caught)


def show(runs: Sequence[Results], as_json: bool, caught: list[str]) -> None:
    """Print the runs' summaries and differences, and exit."""
    from ..analysis.summary import compare, warnings_of
    from ..analysis.tables import as_text
    from ..engine.runs import raise_if_refused
    from ..paradigms.stored import summarize

    raise_if_refused(runs)
    summaries = [summarize(results) for results in runs]
    comparisons = compare(summaries)
    shown: Options | list[object] = [*summaries, *(as_text([c.table()]) for c in comparisons)]
    if as_json:
        shown = {
            "results": [summary.to_dict() for summary in summaries],
            "comparisons": [comparison.to_dict() for comparison in comparisons],
        }
    print_results(shown, [*dict.fromkeys(caught), *warnings_of(summaries)])
    exit_after(runs)


def print_study(result: StudyResult, as_json: bool, caught: list[str]) -> None:
    """Print a study's estimates and effects."""
    print_results(
        result.to_dict() if as_json else [result], [*dict.fromkeys(caught), *result.warnings]
    )


def exit_after(runs: Sequence[Results]) -> None:
    """Exit with 1 if a run is unfinished or has no answer, and else with 0."""
    if any(results.stopped and results.folder for results in runs):
        say("Every trial so far is stored; the same command resumes the run.", err=True)
    unanswered = any(results.misses.total() == len(results.stored) for results in runs)
    sys.exit(int(unanswered or any(results.stopped for results in runs)))


def print_results(shown: Options | Sequence[object], cautions: list[str]) -> None:
    """Print JSON or tables, then the warnings."""
    if isinstance(shown, dict):
        click.echo(json.dumps(shown | {"warnings": cautions}, indent=2, allow_nan=False))
    else:
        say("\n\n".join(map(str, shown)))
    for caution in cautions:
        say(f"Warning: {caution}", err=True)


def stored_summaries(folders: Sequence[Path], own_paradigm: str | None) -> list[Summary]:
    """The summary of every run in the folders."""
    from ..analysis.results import load_all
    from ..paradigms.stored import paradigm_class, summarize

    runs = load_all(folders)
    kind = paradigm_class(own_paradigm) if own_paradigm else None
    if kind and kind.__name__ not in [results.paradigm["name"] for results in runs]:
        raise LlmError(f"none of these runs is of {kind.__name__}, which --paradigm names")
    summaries = [summarize(results, kind) for results in runs]
    for results in runs:
        if results.stopped:
            n_finished = f"{len(results.finished)} of {results.manifest.n_participants}"
            note = f"is unfinished ({results.stopped}); {n_finished} participants count"
            say(f"Warning: {results.label} {note}", err=True)
    own = {each.paradigm["name"] for each in runs if "summary" in each.manifest.own_code}
    for name in sorted(own - {kind and kind.__name__}):
        say(f"Warning: for {name}'s own summary add --paradigm FILE.py:{name}", err=True)
    return summaries
