"""A run's results, computed from its records alone."""

from __future__ import annotations

import copy
import math
import os
from collections import Counter
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from operator import attrgetter
from pathlib import Path
from statistics import fmean
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import NDArray

from ..core.framing import Frame, Framing
from ..core.paradigm import BaseParadigm
from ..core.records import Record, with_prompts
from ..core.usage import Usage, total
from ..errors import LlmError
from ..store.folder import TRIALS, find_runs, read_run, recording_path
from ..store.manifest import Manifest, differences
from ..store.study_index import read_index
from .contrast import Contrast, contrast
from .measures import row_of
from .tables import counted

if TYPE_CHECKING:
    import pandas

_LOW_OPTION_MASS = 0.1


@dataclass(repr=False, eq=False)
class Results:
    """One subject's run: its trials, and how it went. `run` and `load_results` give it.

    For its estimates call `summarize`, and for a table of its trials `rows`.

    Attributes:
        manifest: The run's settings.
        stored: The records, in the order of writing.
        folder: Where they are kept, if anywhere.
        recordings: The arrays of a run that has no folder. Read them with `recording`.
        n_resumed: How many trials were reused from the folder, not asked in this call.
        error: What ended this call early.
        source: The paradigm object that was run; None in results loaded from a folder.
        levels: In a study, its level of each factor.
        subject: The subject's name.
        paradigm: The paradigm's name and settings.
        finished: The participants, from 0, whose trials are all there.
        stopped: Why some are not, or None.
    """

    manifest: Manifest
    stored: Sequence[Record]
    folder: Path | None = None
    recordings: Mapping[tuple[int, int, int], Mapping[str, NDArray[Any]]] = field(
        default_factory=dict
    )
    n_resumed: int = 0
    error: BaseException | None = None
    source: BaseParadigm | None = None
    levels: Mapping[str, str] | None = None

    def __post_init__(self) -> None:
        manifest = self.manifest
        self.subject: str = manifest.subject["name"]
        self.paradigm: dict[str, Any] = manifest.paradigm
        self._latest_rows: tuple[object, list[dict[str, Any]]] | None = None
        n_stored = Counter(record.participant for record in self.stored)
        lengths = {p: n for p, n in manifest.finished.items() if p < manifest.n_participants}
        self.finished = sorted(p for p, n in lengths.items() if n_stored[p] == n)
        self.stopped: str | None = None
        if len(self.finished) < manifest.n_participants:
            lacking = f"{TRIALS} should hold {sum(lengths.values()):,} trials; was it cut?"
            is_cut = len(self.finished) < len(lengths)
            self.stopped = lacking if is_cut else manifest.stopped or "the run has not finished"

    @property
    def label(self) -> str:
        """The subject's name, and in a study its levels."""
        return ", ".join([self.subject, *map(" ".join, (self.levels or {}).items())])

    @property
    def heading(self) -> str:
        """The label, with the subject's beta if it is the simulated learner."""
        subject = self.manifest.subject
        is_simulated = subject.get("kind") == "simulated" and "beta" in subject
        is_unsaid = is_simulated and "beta=" not in self.subject
        return self.label + (f" (simulated, beta {subject['beta']:g})" if is_unsaid else "")

    def finished_only(self) -> Results:
        """The same run with only the trials of participants who finished."""
        if not self.stopped:
            return self
        finished = set(self.finished)
        whole = copy.copy(self)
        whole.stored = [record for record in self.stored if record.participant in finished]
        whole._latest_rows = None
        vars(whole).pop("records", None)
        return whole

    def __repr__(self) -> str:
        return f"<Results of {self.subject} on {self.paradigm['name']}: {len(self.stored)} trials>"

    @cached_property
    def records(self) -> list[Record]:
        """The trials in order of participant, chain and trial.

        A record's attributes are the keys of trials.jsonl, and `reward`, the amount that it earned.
        """
        return sorted(self.stored, key=attrgetter("participant", "chain", "trial"))

    @property
    def usage(self) -> Usage:
        """The calls, tokens and cost of all the run's starts."""
        return total([self.manifest.setup_usage, *(r.usage for r in self.stored)])

    @property
    def misses(self) -> Counter[str]:
        """The number of missed trials, by reason."""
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
        # Scores that sum to more than 1 were never probabilities.
        return fmean(masses) if masses and max(masses) < 1.01 else None

    def notes(self) -> list[str]:
        """Lines on how the run went, shown under its tables."""
        notes = [f"Missed trials: {self.misses.total():,} of {len(self.stored):,}"]
        if (mass := self.option_mass) is not None:
            notes.append(
                f"Answers: {self.answer_mode}; the options held {mass:.1%} of the probability"
            )
        if (usage := self.usage).calls:
            notes.append(f"Used: {usage}")
        return notes

    @property
    def warnings(self) -> list[str]:
        """What the reader must know about the run."""
        warnings = list(self.manifest.notes)
        if self.stopped:
            warnings.append(f"stopped after {len(self.stored):,} trials: {self.stopped}")
            warnings.append(
                f"the estimates use the {counted(len(self.finished), 'participant')} who finished"
                if self.finished
                else "no participant finished, so there is no estimate"
            )
        if self.n_resumed:
            warnings.append(f"resumed {self.n_resumed:,} stored trials from {self.folder}")
        if self.manifest.n_lost:
            warnings.append(
                f"up to {self.manifest.n_lost:,} more calls got no reply, and may be billed"
            )
        if misses := self.misses:
            kinds = ", ".join(f"{n:,} {kind.replace('_', ' ')}" for kind, n in misses.items())
            warnings.append(
                f"{misses.total():,} of {len(self.stored):,} trials were missed ({kinds})"
            )
        if len(self.answering_models) > 1:
            warnings.append(f"more than one model answered: {', '.join(self.answering_models)}")
        if (mass := self.option_mass) is not None and mass < _LOW_OPTION_MASS:
            warnings.append(
                f"the options held only {mass:.2%} of the model's probability on average, so it "
                "was not answering the question; a cue or --prefill can lead up to them"
            )
        return warnings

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
            "n_finished": len(self.finished),
        }

    def participant_columns(self, participant: int) -> dict[str, Any]:
        """Give the columns that say who a row of a table is about.

        Args:
            participant: The participant's number, from 0.

        Returns:
            `participant`, counted from 1, and `persona` if there are personas.
        """
        columns: dict[str, Any] = {"participant": participant + 1}
        if personas := self.paradigm["personas"]:
            columns["persona"] = personas[participant % len(personas)]
        return columns

    def iter_rows(self, raw: bool = False, option: str | None = None) -> Iterator[dict[str, Any]]:
        """Go through the `rows` without keeping them all in memory.

        Args:
            raw: Take the measures from the scores before temperature, top-k and top-p.
            option: Add this option's probability, as `option_probability`.

        Yields:
            Each trial's row.
        """
        for record in self.records:
            yield row_of(record, self.participant_columns(record.participant), raw, option)

    def rows(self, raw: bool = False, option: str | None = None) -> list[dict[str, Any]]:
        """Give a row for each trial, with its response, condition labels and measures.

        These are the measures. One that a trial does not have is None.

        - `accuracy` is 1 if the response was the correct answer, and otherwise 0.
        - `answer_probability` and `option_probability` are the subject's probabilities of the
          correct answer and of `option`. For an answer read from text they are 1 or 0.
        - `surprisal` (of the response), `answer_surprisal` and `entropy` are in bits, and
          `answer_margin` is the correct answer's lead over its best rival in nats. They need a
          subject that gives probabilities.
        - `expected_option` is the mean position of the response among the options, from 0.
        - `option_mass` is the probability that the model gave to all the options together.

        Args:
            raw: Take the measures from the scores before temperature, top-k and top-p.
            option: Add this option's probability, as `option_probability`.

        Returns:
            The rows, in which participants, chains and trials count from 1.
        """
        return list(self.iter_rows(raw, option))

    def _kept_rows(self, raw: bool, option: str | None) -> list[dict[str, Any]]:
        """Successive contrasts mostly read the same rows, which take longer than the contrast."""
        if self._latest_rows is None or self._latest_rows[0] != (raw, option):
            counted = self.finished_only() if self.finished else self
            self._latest_rows = (raw, option), counted.rows(raw, option)
        return self._latest_rows[1]

    def to_frame(self, raw: bool = False, option: str | None = None) -> pandas.DataFrame:
        """Give the `rows` as a pandas data frame.

        Args:
            raw: Take the measures from the scores before temperature, top-k and top-p.
            option: Add this option's probability, as `option_probability`.

        Returns:
            A frame with a row for each trial.

        Raises:
            LlmError: If pandas is not installed.
        """
        try:
            import pandas
        except ModuleNotFoundError:
            raise LlmError("to_frame needs pandas (pip install pandas); rows() does not") from None
        return pandas.DataFrame(self.rows(raw, option))

    def prompts(self) -> list[str | None]:
        """Each trial's prompt, in the order of `records`. None where the subject read none."""
        by_key = {record.key: prompt for record, prompt in with_prompts(self.stored)}
        return [by_key[record.key] for record in self.records]

    def model_inputs(self) -> list[str | None]:
        """All the text that the model read before each answer, in the order of `records`.

        That includes its chat template, any system turn that this inserts, and the prefill. An
        image or a sound appears as its mark. None where the server does not show its template.
        """
        stored = (self.manifest.serving or {}).get("frame")
        if not stored:
            return [None] * len(self.records)
        frame, framing = Frame(**stored), Framing(turns=bool(self.paradigm.get("chat_turns")))
        return [
            prompt and frame.fill(framing.contents(prompt), record.prefill or "")
            for record, prompt in zip(self.records, self.prompts(), strict=True)
        ]

    def recording(self, name: str) -> Iterator[NDArray[Any]]:
        """Read an array that was recorded on each trial.

        Args:
            name: One of the names that `run` was given as `record`.

        Yields:
            Each trial's array, in the order of `records`.

        Raises:
            LlmError: If it was not recorded.
        """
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
        """Compare a measure between two levels of a column, or one level with a fixed value.

        The measure is first averaged within each unit, which `ci_by` names. The 95% interval is a
        paired t interval if the levels share their units, and Welch's if they share none. Missed
        trials are left out. In a stopped run only finished participants count, if there are any.

        Args:
            measure: One of the measures of `rows`, or any other column of numbers.
            by: The column whose levels are compared.
            levels: The two levels; by default the column's only two, in sorted order.
            option: Whose probability "option_probability" is.
            against: A value to subtract, in place of a second level.
            where: Only trials that have these values in these columns count.
            ci_by: The column that names the units of the t interval.
            raw: Use the scores before temperature, top-k and top-p.

        Returns:
            The first level minus the second, or minus `against`, with its interval.

        Raises:
            LlmError: If a column is missing, or there are too few units.
        """
        if ci_by == "participant" and self.manifest.identical_participants:
            raise LlmError("some participants saw the very same prompts; use ci_by='item'")
        if measure == "option_probability" and option is None:
            raise LlmError("option_probability needs the `option` whose probability it is")
        return contrast(self._kept_rows(raw, option), measure, by, levels, against, where, ci_by)

    def effects(self) -> dict[str, Contrast | str]:
        """The paradigm's declared effects, or for each the reason why it has no estimate."""
        several = len(self.finished) > 1
        unit = "participant" if several and not self.manifest.identical_participants else "item"
        effects: dict[str, Contrast | str] = {}
        for effect in self.manifest.effects:
            arguments = {key: value for key, value in effect.items() if key != "name"}
            try:
                if not self.finished:
                    raise LlmError("no participant finished")
                effects[effect["name"]] = self.contrast(**arguments, ci_by=unit)
            except LlmError as error:
                effects[effect["name"]] = str(error)
        return effects

    def unlike(self, other: Results) -> list[str]:
        """Find how two runs differ in more than their subject and seed.

        Args:
            other: The other run.

        Returns:
            A phrase for each setting that differs.
        """

        def method(results: Results) -> dict[str, Any]:
            subject, serving = results.manifest.subject, results.manifest.serving or {}
            sampling = ("temperature", "top_p", "top_k", "min_p", "response_format")
            return {
                **results.paradigm,
                **{name: subject.get(name) for name in ("thinking", "effort", "max_tokens")},
                **{f"sent {name}": serving.get(name) for name in sampling},
                "thinking by default": serving.get("thinks_by_default"),
                "answers": results.answer_mode,
                "prefill": results.stored[0].prefill if results.stored else None,
                "seed": None,
                "condition_names": None,
            }

        return list(differences(method(self), method(other), "{} {} vs {}"))


def load_results(path: str | os.PathLike[str]) -> Results:
    """Open a run folder. This needs no model, key or extra.

    Args:
        path: The run folder, or a folder that holds exactly one.

    Returns:
        The run, with all its stored trials.

    Raises:
        LlmError: If there is no run, or several, or a file is damaged.
    """
    runs = load_all([path])
    if len(runs) > 1:
        names = ", ".join(str(results.folder) for results in runs)
        raise LlmError(f"{path} holds several runs; name one of {names}")
    return runs[0]


def add_levels(runs: Sequence[Results]) -> None:
    """Give the runs that are a study's cells their levels, and only the study's participants."""
    folders = {results.folder.resolve(): results for results in runs if results.folder}
    for above in {parent for folder in folders for parent in folder.parents[:2]}:
        for cell, levels in read_index(above).items():
            if cell in folders:
                results, n_asked = folders[cell], folders[cell].manifest.n_participants
                results.levels = levels
                results.stored = [r for r in results.stored if r.participant < n_asked]


def load_all(paths: Iterable[str | os.PathLike[str]]) -> list[Results]:
    """Every run in or directly under the paths. Subjects that share a name get their folder's."""
    folders = {folder.resolve(): folder for path in paths for folder in find_runs(path)}
    runs = [Results(*read_run(folder), folder) for folder in folders.values()]
    add_levels(runs)
    n_named = Counter(results.label for results in runs)
    for results, folder in zip(runs, folders, strict=True):
        if n_named[results.label] > 1:
            results.subject += f" ({folder.parent.name}/{folder.name})"
    return runs
