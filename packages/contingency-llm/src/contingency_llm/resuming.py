"""Finishing stored runs as they were begun."""

from __future__ import annotations

import os
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import Any

from .analysis.effects import Effect
from .analysis.results import Results
from .core.subject import Subject
from .engine.gate import Limits
from .engine.runs import Cell, run_cells
from .errors import LlmError
from .paradigms.base import Paradigm
from .paradigms.stored import built_in_class, stored_settings
from .store.folder import find_runs, read_manifest
from .store.inputs import read_inputs
from .store.manifest import Manifest
from .subjects.loading import from_stored


def resume(
    path: str | os.PathLike[str],
    *,
    subjects: Sequence[Subject] = (),
    paradigm: type[Paradigm] | None = None,
    stimuli: Any = None,
    subject_options: Mapping[str, Any] | None = None,
    progress: bool = False,
    concurrency: int | None = None,
    requests_per_minute: float | None = None,
    max_calls: int | None = None,
    max_cost: float | None = None,
    keep_going: bool = False,
    allow_model_change: bool = False,
) -> list[Results]:
    """Finish stored runs with their stored settings, whatever the defaults are now.

    Stored trials are not asked again, and a finished run is only read.

    Args:
        path: A run folder, or a folder of them.
        subjects: Subjects to use in place of the stored ones of the same name. You must give your
            own, since a run folder never makes code run.
        paradigm: Your own paradigm's class, for the same reason.
        stimuli: The run's rows, if the folder has only their hash.
        subject_options: Keywords of `load` that are not stored or have changed, such as
            `base_url`, `api_key` and `device`.
        progress: Whether to show a bar on a terminal.
        concurrency: The most calls in flight in all, or chains in a local model's batch.
        requests_per_minute: The most calls a minute in all, retries included.
        max_calls: Stop, resumably, after this many calls in all. Earlier starts count too.
        max_cost: Stop, resumably, before this many US dollars are spent in all.
        keep_going: Go on although nearly every answer is missed.
        allow_model_change: Go on although another model or provider begins to answer.

    Returns:
        Each run's results. Those of one that ended early again have `.stopped` set.

    Raises:
        LlmError: If a run cannot be rebuilt. Nothing has then been spent.
    """
    limits = Limits(
        concurrency, requests_per_minute, max_calls, max_cost, keep_going, allow_model_change
    )
    folders = find_runs(path)
    manifests = [read_manifest(folder) for folder in folders]
    given = {subject.name: subject for subject in subjects}
    if unknown := sorted(given.keys() - {manifest.subject["name"] for manifest in manifests}):
        raise LlmError(f"{path} holds no run of {unknown[0]!r}")
    if paradigm and paradigm.__name__ not in [manifest.paradigm["name"] for manifest in manifests]:
        raise LlmError(f"{path} holds no run of {paradigm.__name__}")
    if stimuli is not None and not any(manifest.paradigm["stimuli"] for manifest in manifests):
        raise LlmError(f"{path} holds no run that had stimuli")
    _check_options(path, manifests, subject_options or {})
    cells = [
        Cell(
            _paradigm_of(folder, manifest, paradigm, stimuli),
            given.get(manifest.subject["name"]) or _subject_of(folder, manifest, subject_options),
            folder,
            manifest.learning,
            manifest.record,
        )
        for folder, manifest in zip(folders, manifests, strict=True)
    ]
    return run_cells(cells, limits, progress)


def _check_options(
    path: str | os.PathLike[str], manifests: Sequence[Manifest], options: Mapping[str, Any]
) -> None:
    """An option that applies to no run would be dropped, and a key must go to one server only."""
    addresses = {manifest.address for manifest in manifests} - {None}
    if options.keys() & {"base_url", "api_key"} and len(addresses) != 1:
        raise LlmError(
            f"--base-url and --api-key-env need runs on one server; {path} has {len(addresses)}"
        )
    names = {manifest.subject["name"] for manifest in manifests}
    if unknown := sorted(options.get("prices", {}).keys() - names):
        raise LlmError(f"--price names {unknown[0]!r}, which is not among the models")


def _subject_of(folder: Path, manifest: Manifest, options: Mapping[str, Any] | None) -> Subject:
    subject = None
    if "subject" not in manifest.own_code:
        subject = from_stored(manifest.subject, manifest.address, manifest.price, options or {})
    if subject is None:
        raise LlmError(
            f"{folder}: {manifest.subject['name']} was made in Python, so resume it there: "
            f"resume({str(folder)!r}, subjects=[...])"
        )
    return subject


def _paradigm_of(
    folder: Path, manifest: Manifest, own: type[Paradigm] | None, stimuli: Any
) -> Paradigm:
    name = manifest.paradigm["name"]
    if own and own.__name__ == name:
        kind = own
    elif "paradigm" in manifest.own_code:
        raise LlmError(f"{folder}: {name} is your own code; add --paradigm FILE.py:{name}")
    else:
        kind = built_in_class(manifest)
    settings = stored_settings(kind, manifest) | read_inputs(folder, manifest)
    if manifest.paradigm["stimuli"]:
        settings["stimuli"] = settings["stimuli"] if stimuli is None else stimuli
        if settings["stimuli"] is None:
            raise LlmError(f"{folder} holds only a hash of its stimuli; give them with --stimuli")
    return kind(**settings, effects=[Effect(**effect) for effect in manifest.effects])
