"""A run's results, computed from its records alone."""

from __future__ import annotations

import math
import os
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from itertools import combinations
from operator import attrgetter
from pathlib import Path
from statistics import fmean
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from ..core.records import Record, with_prompts
from ..core.usage import Usage, total
from ..errors import LlmError
from ..store.folder import (
    Manifest,
    differences,
    find_runs,
    read_manifest,
    read_records,
    recording_path,
)
from .contrast import Contrast, contrast
from .measures import row_of

if TYPE_CHECKING:
    import pandas

_LOW_OPTION_MASS = 0.1


@dataclass(repr=False, eq=False)
class Results:
    manifest: Manifest
    stored: Sequence[Record]  # In the order of writing.
    folder: Path | None = None
    recordings: Mapping[tuple[int, int, int], Mapping[str, NDArray[Any]]] = field(
        default_factory=dict
    )
    n_resumed: int = 0
    error: BaseException | None = None

    def __post_init__(self) -> None:
        self.subject: str = self.manifest["subject"]["name"]
        self.paradigm: dict[str, Any] = self.manifest["paradigm"]
        self.stopped: str | None = self.manifest.get("stopped")
        self._latest_rows: tuple[object, list[dict[str, Any]]] | None = None

    def __repr__(self) -> str:
        return f"<Results of {self.subject} on {self.paradigm['name']}: {len(self.stored)} trials>"

    @cached_property
    def records(self) -> list[Record]:
        """By participant, chain and trial."""
        return sorted(self.stored, key=attrgetter("participant", "chain", "trial"))

    @property
    def usage(self) -> Usage:
        return total([Usage(**self.manifest["setup_usage"]), *(r.usage for r in self.stored)])

    @property
    def misses(self) -> Counter[str]:
        return Counter(record.miss for record in self.stored if record.miss)

    @property
    def answering_models(self) -> list[str]:
        """What the provider said had answered."""
        return sorted({str(record.model) for record in self.stored if record.model})

    @property
    def answer_mode(self) -> str:
        """Whether choices were drawn from option probabilities or read from text."""
        modes = {
            "scored" if record.scores else "sampled" for record in self.stored if not record.miss
        }
        return " and ".join(sorted(modes)) or "none"

    @property
    def option_mass(self) -> float | None:
        """The mean probability that a real model gave to the options together."""
        masses = [sum(map(math.exp, r.scores)) for r in self.stored if r.scores and r.prompt_new]
        return fmean(masses) if masses else None

    @property
    def warnings(self) -> list[str]:
        found = list(self.manifest["notes"])
        if self.stopped:
            found.append(f"stopped after {len(self.stored):,} trials: {self.stopped}")
        if self.n_resumed:
            found.append(f"resumed {self.n_resumed:,} stored trials from {self.folder}")
        if misses := self.misses:
            kinds = ", ".join(f"{n:,} {kind.replace('_', ' ')}" for kind, n in misses.items())
            found.append(f"{misses.total():,} of {len(self.stored):,} trials were missed ({kinds})")
        if len(self.answering_models) > 1:
            found.append(f"more than one model answered: {', '.join(self.answering_models)}")
        if (mass := self.option_mass) is not None and mass < _LOW_OPTION_MASS:
            found.append(f"the options held only {mass:.2%} of the model's probability on average")
        return found

    def to_dict(self) -> dict[str, Any]:
        """How the run went, as JSON."""
        return {
            "model": self.subject,
            "n_trials": len(self.stored),
            "misses": dict(self.misses),
            "answer_mode": self.answer_mode,
            "option_mass": self.option_mass,
            "answering_models": self.answering_models,
            "usage": self.usage._asdict(),
            "folder": self.folder and str(self.folder),
            "stopped": self.stopped,
        }

    def rows(self, raw: bool = False, option: str | None = None) -> list[dict[str, Any]]:
        return [row_of(record, raw, option) for record in self.records]

    def _kept_rows(self, raw: bool, option: str | None) -> list[dict[str, Any]]:
        """Successive contrasts mostly read the same rows, which take longer than the contrast."""
        if self._latest_rows is None or self._latest_rows[0] != (raw, option):
            self._latest_rows = (raw, option), self.rows(raw, option)
        return self._latest_rows[1]

    def to_frame(self, raw: bool = False, option: str | None = None) -> pandas.DataFrame:
        try:
            import pandas
        except ModuleNotFoundError:
            raise LlmError("to_frame needs pandas (pip install pandas); rows() does not") from None
        return pandas.DataFrame(self.rows(raw, option))

    def prompts(self) -> list[str | None]:
        """Each trial's prompt, in the order of `records`. None where the subject read none."""
        by_key = {record.key: prompt for record, prompt in with_prompts(self.stored)}
        return [by_key[record.key] for record in self.records]

    def recording(self, name: str) -> Iterator[NDArray[Any]]:
        """Each trial's array, in the order of `records`, read when reached."""
        for record in self.records:
            arrays = self.recordings.get(record.key, {})
            if self.folder and (path := recording_path(self.folder, record)).exists():
                with np.load(path) as file:
                    arrays = dict(file)
            if name not in arrays:
                raise LlmError(
                    f"{name!r} was not recorded; there is {', '.join(arrays) or 'nothing'}"
                )
            yield arrays[name]

    def contrast(
        self,
        measure: str,
        by: str | None = None,
        levels: Sequence[Any] | None = None,
        *,
        option: str | None = None,
        against: float | None = None,
        where: Mapping[str, Any] | None = None,
        ci_by: str = "item",
        raw: bool = False,
    ) -> Contrast:
        """The first level minus the second, or one level minus `against`, over `ci_by` units."""
        if ci_by == "participant" and self.manifest["identical_participants"]:
            raise LlmError("some participants saw the very same prompts; use ci_by='item'")
        if measure == "option_probability" and option is None:
            raise LlmError("option_probability needs the `option` whose probability it is")
        return contrast(self._kept_rows(raw, option), measure, by, levels, against, where, ci_by)

    def effects(self) -> dict[str, Contrast | str]:
        """The paradigm's declared effects, or for each the reason why it has no estimate."""
        several = self.manifest["n_participants"] > 1
        unit = "participant" if several and not self.manifest["identical_participants"] else "item"
        found: dict[str, Contrast | str] = {}
        for effect in self.manifest["effects"]:
            arguments = {key: value for key, value in effect.items() if key != "name"}
            try:
                if self.stopped:
                    raise LlmError("the run is unfinished")
                found[effect["name"]] = self.contrast(**arguments, ci_by=unit)
            except LlmError as error:
                found[effect["name"]] = str(error)
        return found

    def unlike(self, other: Results) -> list[str]:
        """How two runs differ in more than their subject."""

        def method(results: Results) -> dict[str, Any]:
            subject, serving = results.manifest["subject"], results.manifest["serving"] or {}
            sampling = ("temperature", "top_p", "top_k", "min_p", "response_format")
            return {
                **results.paradigm,
                **{name: subject.get(name) for name in ("thinking", "effort", "max_tokens")},
                **{f"sent {name}": serving.get(name) for name in sampling},
                "thinking by default": serving.get("thinks_by_default"),
                "answers": results.answer_mode,
                "seed": None,
                "condition_names": None,
            }

        return list(differences(method(self), method(other), "{} {} vs {}"))


def load_results(path: str | os.PathLike[str]) -> Results:
    """Open a run folder. This needs no model, key or extra."""
    found = load_all([path])
    if len(found) > 1:
        names = ", ".join(str(results.folder) for results in found)
        raise LlmError(f"{path} holds several runs; name one of {names}")
    return found[0]


def load_all(paths: Iterable[str | os.PathLike[str]]) -> list[Results]:
    folders = {folder.resolve(): folder for path in paths for folder in find_runs(path)}
    found = [Results(read_manifest(f), read_records(f)[0], f) for f in folders.values()]
    n_named = Counter(results.subject for results in found)
    for results, folder in zip(found, folders, strict=True):
        if n_named[results.subject] > 1:
            results.subject += f" ({folder.parent.name}/{folder.name})"
    return found


def warnings_of(runs: Sequence[Results], summaries: Sequence[Any] = ()) -> list[str]:
    """Every run's warnings (or its summary's, which include them), then how the runs differ."""
    named = zip(runs, summaries or runs, strict=True)
    found = [f"{run.subject}: {warning}" for run, each in named for warning in each.warnings]
    return found + [
        f"{a.subject} and {b.subject} were not run alike: {'; '.join(unlike)}"
        for a, b in combinations(runs, 2)
        if a.stored
        and b.stored
        and a.paradigm["name"] == b.paradigm["name"]
        and (unlike := a.unlike(b))
    ]
