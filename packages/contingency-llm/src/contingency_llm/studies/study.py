"""A study: read from a file or made in Python, checked whole, then run under one budget."""

from __future__ import annotations

import os
import tomllib
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

from ..core.records import to_json
from ..core.subject import Subject
from ..engine.dry_run import plan_run
from ..engine.gate import Limits
from ..engine.identity import DEFAULT_PARENT, Identity, Out
from ..engine.progress import tell
from ..engine.runs import Cell, designs_of, raise_if_refused, run_cells
from ..errors import LlmError
from ..paradigms.base import Paradigm
from ..paradigms.stored import paradigm_class, summarize
from ..store.folder import folder_name, has_trials, read_records
from ..store.study_index import read_index, write_index
from ..subjects.lineup import check_models, make_subjects
from .crossing import cross, read_factors
from .folders import cell_folders, lower_participants
from .result import StudyPlan, StudyResult

_MAX_FILE_BYTES = 1_000_000


@contextmanager
def _at(place: object) -> Iterator[None]:
    try:
        yield
    except LlmError as error:
        raise LlmError(f"{place}: {error}") from None


class Study:
    """Models crossed with settings. Each combination is a cell, with a run folder of its own.

    A study has at most 500 cells, and keeps two files open for each while it runs.

    Args:
        models: Model IDs, such as "claude-haiku-4-5", or subjects.
        factors: The settings that are varied. For each, give a list of its levels, or a mapping
            from short names to them. A level that is itself a mapping sets several settings,
            whatever the factor is called, and an empty one keeps the defaults.
        paradigm: The name that `contingency-llm experiment` takes for a built-in paradigm, or
            your own class, or "FILE.py:CLASS", whose code is then run.
        **settings: What every cell has in common. These are the paradigm's own settings, such as
            `steps` and `n_participants`; `learning` and `record`, as in `run`; `thinking`,
            `effort` and `max_tokens` for API models; and `revision`, `dtype` and `chat` for `hf:`
            models. A model's setting can be a factor only if it suits every model.

    Attributes:
        name: Names the default folder, runs/NAME. It is that of the file, or "study".
        cells: Each model at each combination of levels.

    Raises:
        LlmError: If a model ID is unknown, or any cell's settings are unusable.
    """

    def __init__(
        self,
        models: Sequence[str | Subject],
        factors: Mapping[str, Sequence[Any] | Mapping[str, Any]] | None = None,
        paradigm: str | type[Paradigm] = "concurrent",
        **settings: object,
    ) -> None:
        self._set_up(
            "study", Path(), models, {} if factors is None else factors, paradigm, settings
        )

    @classmethod
    def from_file(cls, path: str | os.PathLike[str]) -> Study:
        """Read a study from a TOML file, whose keys are the arguments of `Study`.

        Args:
            path: The file. Paths in it start from its folder.

        Returns:
            The study, named after the file.

        Raises:
            LlmError: If it is unreadable or unusable. The message names the place.
        """
        path, study = Path(path), cls.__new__(cls)
        with _at(path):
            keys = _read_toml(path)
            factors, paradigm = keys.pop("factors", {}), keys.pop("paradigm", "concurrent")
            if "models" not in keys:
                raise LlmError('it needs a line such as models = ["simulated"], above [factors]')
            study._set_up(path.stem, path.parent, keys.pop("models"), factors, paradigm, keys)
        return study

    def _set_up(
        self,
        name: str,
        folder: Path,
        models: Any,
        factors: Any,
        paradigm: Any,
        settings: Mapping[str, Any],
    ) -> None:
        models = [models] if isinstance(models, str | Subject) else models
        if not isinstance(models, Sequence):
            raise LlmError("models is a list of model IDs")
        check_models(models)
        if isinstance(paradigm, str):
            paradigm = paradigm_class(str(folder / paradigm) if ":" in paradigm else paradigm)
        if not (isinstance(paradigm, type) and issubclass(paradigm, Paradigm)):
            raise LlmError("paradigm is a built-in paradigm's name, or FILE.py:CLASS")
        self.name = name
        self.cells = cross(paradigm, models, settings, read_factors(factors), folder)

    def _to_run(self, subjects: Sequence[Subject], paths: Sequence[Path]) -> list[Cell]:
        outs: list[Out] = [path.parent for path in paths] or [False] * len(subjects)
        return [
            Cell(cell.paradigm, subject, out, **cell.run_settings)
            for cell, subject, out in zip(self.cells, subjects, outs, strict=True)
        ]

    def _checked(
        self, out: Out, subject_options: Mapping[str, Any] | None
    ) -> tuple[list[Subject], Path | None, list[Path]]:
        """The subjects, the study's folder and the cells' folders, once every cell can run."""
        wanted = [(cell.model, cell.model_settings) for cell in self.cells]
        subjects = make_subjects(wanted, subject_options or {})
        identities, seen = [], dict[str, str]()
        designs = designs_of(self._to_run(subjects, []), dry=True)
        for cell, subject in zip(self.cells, subjects, strict=True):
            with _at(cell.label):
                identity = Identity(next(designs))
            identities.append(identity)
            whole = to_json([identity.manifest.to_json(), cell.paradigm.n_participants])
            for key in (whole, to_json([folder_name(subject.name).casefold(), cell.levels])):
                if key in seen:
                    raise LlmError(f"two cells are the same: {seen[key]}; and {cell.label}")
                seen[key] = cell.label
        if out is False:
            return subjects, None, []
        folder = DEFAULT_PARENT / folder_name(self.name) if out is None else Path(out)
        paths = cell_folders(folder, self.cells, identities)
        # As in `run`, a subject that may have been edited is reused only from a named folder.
        for identity, path in zip(identities, paths, strict=True):
            if out is None and not identity.is_declared and has_trials(path):
                raise LlmError(
                    f"{path} holds trials of your own subject, whose code may have changed. To "
                    f"reuse them pass out={str(folder)!r}; if not, name another folder"
                )
        return subjects, folder, paths

    def plan(self, out: Out = None, subject_options: Mapping[str, Any] | None = None) -> StudyPlan:
        """Rehearse every cell with stand-in responses. It needs no key, and writes nothing.

        Args:
            out: As in `run`. It is only read.
            subject_options: As in `run`.

        Returns:
            The plan. Print it for each cell's first prompt, trials, calls and cost.

        Raises:
            LlmError: If the study could not begin.
        """
        subjects, _, paths = self._checked(out, subject_options)
        plans = {
            cell.label: plan_run(cell.paradigm, subject, **cell.run_settings, out=False)
            for cell, subject in zip(self.cells, subjects, strict=True)
        }
        n_stored = dict.fromkeys(plans, 0)
        for cell, path in zip(self.cells, paths, strict=False):
            if has_trials(path):
                n_asked = cell.paradigm.n_participants
                n_stored[cell.label] = sum(r.participant < n_asked for r in read_records(path)[0])
        return StudyPlan(plans, n_stored)

    def run(
        self,
        out: Out = None,
        subject_options: Mapping[str, Any] | None = None,
        progress: bool = False,
        *,
        concurrency: int | None = None,
        requests_per_minute: float | None = None,
        max_calls: int | None = None,
        max_cost: float | None = None,
        keep_going: bool = False,
        allow_model_change: bool = False,
    ) -> StudyResult:
        """Run all cells at once. Trials that are already stored are not asked again.

        Args:
            out: The study's folder. The default is runs/NAME; False stores nothing.
            subject_options: `base_url`, `api_key`, `timeout_s`, `device`, and `prices` by model.
            progress: Whether to show a bar on a terminal.
            concurrency: The most calls in flight in all, or chains in a local model's batch.
            requests_per_minute: The most calls a minute in all, retries included.
            max_calls: Stop, resumably, after this many calls in all. Earlier starts count too.
            max_cost: Stop, resumably, before this many US dollars are spent in all.
            keep_going: Go on although nearly every answer is missed.
            allow_model_change: Go on although another model or provider begins to answer.

        Returns:
            Each cell's summary, with the estimates and the effects.

        Raises:
            LlmError: If any cell cannot begin. Nothing has then been spent on trials.
        """
        limits = Limits(
            concurrency, requests_per_minute, max_calls, max_cost, keep_going, allow_model_change
        )
        subjects, folder, paths = self._checked(out, subject_options)
        if folder:
            for path in sorted(filter(has_trials, read_index(folder).keys() - set(paths))):
                tell(f"{path} is no longer a cell of this study. It is kept, and left out.")
            write_index(folder, {p: c.levels for p, c in zip(paths, self.cells, strict=True)})
            for path, cell in zip(paths, self.cells, strict=True):
                lower_participants(path, cell.paradigm.n_participants)
        runs = run_cells(self._to_run(subjects, paths), limits, progress)
        raise_if_refused(runs)
        for cell, results in zip(self.cells, runs, strict=True):
            results.levels = cell.levels
        return StudyResult([summarize(results) for results in runs], folder)


def _read_toml(path: Path) -> dict[str, Any]:
    try:
        if path.stat().st_size > _MAX_FILE_BYTES:
            raise LlmError(f"a study file has at most {_MAX_FILE_BYTES:,} bytes")
        return tomllib.loads(path.read_text(encoding="utf-8-sig"))
    except OSError as error:
        raise LlmError(f"cannot read it: {error.strerror}") from None
    except UnicodeDecodeError:
        raise LlmError("save it as UTF-8") from None
    except (tomllib.TOMLDecodeError, RecursionError) as error:
        raise LlmError(f"not valid TOML: {error}") from None
