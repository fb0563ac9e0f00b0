"""A stored run's paradigm. No code that a folder names is imported: only built-in classes."""

from __future__ import annotations

import runpy
from contextlib import suppress
from pathlib import Path
from typing import Any

from .. import paradigms
from ..analysis.results import Results
from ..analysis.summary import Summary
from ..core.added_settings import value_before
from ..core.records import as_stored
from ..core.settings import settings_of
from ..errors import LlmError
from ..store.manifest import Manifest
from .base import Paradigm

# The names that the command line and a study file use.
BUILT_IN = {
    "concurrent": "ConcurrentVI",
    "foraging": "Foraging",
    "amounts": "Amounts",
    "melioration": "Melioration",
    "grammar": "ArtificialGrammar",
    "categories": "CategoryLearning",
    "rows": "Rows",
}


def paradigm_class(name: str) -> type[Paradigm]:
    """The paradigm that the user names: a built-in one, or FILE.py:CLASS."""
    if name in BUILT_IN:
        kind = getattr(paradigms, BUILT_IN[name])
    else:
        file, _, class_name = name.rpartition(":")
        if not Path(file).is_file():
            raise LlmError(f"unknown paradigm {name!r}; use {', '.join(BUILT_IN)} or FILE.py:CLASS")
        kind = runpy.run_path(file).get(class_name)
    if not (isinstance(kind, type) and issubclass(kind, Paradigm)):
        raise LlmError(f"{name} is no subclass of Paradigm")
    return kind


def built_in_class(manifest: Manifest) -> type[Paradigm]:
    """The built-in paradigm that a stored run's is, or derives from."""
    is_known = manifest.built_on in dir(paradigms)
    return getattr(paradigms, manifest.built_on) if is_known else Paradigm


def stored_settings(kind: type[Paradigm], manifest: Manifest) -> dict[str, Any]:
    """The settings with which a run was begun, apart from its stimuli, examples and effects."""
    settings: dict[str, Any] = {"n_participants": manifest.n_participants}
    for setting in settings_of(kind).values():
        if setting.name not in ("stimuli", "examples", *kind.free_settings):
            value = manifest.paradigm.get(setting.name, value_before(kind, setting.name))
            # An object such as a path or a table comes back from JSON as something else.
            is_default = as_stored(value) == as_stored(setting.default)
            settings[setting.name] = setting.default if is_default else value
    return settings


def summarize(results: Results, paradigm: type[Paradigm] | None = None) -> Summary:
    """Say what a run shows, whatever its paradigm.

    Args:
        results: From `run` or `load_results`.
        paradigm: Your own paradigm's class, for a run of it that was loaded from a folder.

    Returns:
        The paradigm's own summary. `.estimates[name]` has `.estimate` and `.ci`; print it for the
        tables. On concurrent schedules it is a `BenchmarkResult`.
    """
    manifest = results.manifest
    is_named = paradigm is not None and paradigm.__name__ == manifest.paradigm["name"]
    if isinstance(results.source, Paradigm) and not is_named:
        return _summary_by(results.source, results)
    kind = paradigm if paradigm and is_named else built_in_class(manifest)
    # Not through the constructor: a summary needs neither the stimuli nor the run's extras.
    source = kind.__new__(kind)
    vars(source).update(stored_settings(kind, manifest))
    with suppress(LlmError):
        source.validate()
    summary = _summary_by(source, results)
    if "summary" in manifest.own_code and not is_named:
        name = manifest.paradigm["name"]
        caution = (
            f"{name}'s own estimates, figures and tables are left out, as they need its code; "
            f"add --paradigm FILE.py:{name} (in Python, summarize(results, {name}))"
        )
        summary.cautions = [*summary.cautions, caution]
    return summary


def _summary_by(paradigm: Paradigm, results: Results) -> Summary:
    summary = paradigm.summarize(results)
    if not isinstance(summary, Summary):
        raise LlmError(f"{paradigm.name}.summarize must return a Summary, not {summary!r:.40}")
    return summary


def as_summary(run: Results | Summary) -> Summary:
    """A summary as it is, or a run's own."""
    return run if isinstance(run, Summary) else summarize(run)
