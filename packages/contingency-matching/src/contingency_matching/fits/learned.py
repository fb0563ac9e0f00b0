"""What `learn` finds: each subject's ranking of models, and the group's."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from ..arrays import Bools, Floats, Interval, Ints
from ..errors import MatchingError
from ..learners.comparison import LearnerComparison
from ..learners.fit import ModelFit
from ..learners.rules import MISSED
from ..result import INTERNAL, Block, Result, plain, short_list, show, to_csv
from ..tables.selection import prefix
from ..tables.table import caseless, fold
from .groups import flat, mean_with_interval


@dataclass(frozen=True, eq=False)
class SubjectTrials:
    """One subject's trials in running order. `row_numbers` are their rows in the file.

    A trial that `is_borrowed` belongs to another fit, and is only learned from.
    """

    choices: Ints
    rewards: Floats
    sessions: Ints
    forced: Bools
    row_numbers: Ints
    is_borrowed: Bools
    options: tuple[str, str]

    def take(self, rows: Ints | Bools) -> "SubjectTrials":
        """Only these trials."""
        arrays = {name: values[rows] for name, values in vars(self).items() if name != "options"}
        return SubjectTrials(**arrays, options=self.options)


@dataclass(frozen=True)
class GroupLearners(Result):
    """One subject's models.

    Attributes:
        group: The values that pick out its rows, such as `{"mouse": "M1"}`.
        comparison: The ranking, with each model's fit.
        held_out: Each model's log likelihood on sessions that it was not fitted to, if asked for.
        shown: The model whose trials are tabled and drawn: of those asked for, the one with
            the lowest BIC summed over the subjects.
        trials: Its choices and rewards in running order, with their rows in the file.
    """

    group: dict[str, str]
    comparison: LearnerComparison
    held_out: dict[str, float] | None
    shown: str | None
    trials: SubjectTrials = field(repr=False, compare=False, metadata=INTERNAL)

    def fit_of(self, model: str | None = None) -> ModelFit:
        """Get one model's fit.

        Args:
            model: Its name. The default is `shown`.

        Returns:
            The fit, with its parameters and their intervals.

        Raises:
            MatchingError: That model was not fitted.
        """
        fits = {fold(one.name): one.fit for one in self.comparison.models}
        if (name := fold(model or self.shown or "")) not in fits:
            names = short_list(one.name for one in self.comparison.models) or "none"
            raise MatchingError(
                f"{prefix(self.group)}{model!r} was not fitted; the models are {names}"
            )
        return fits[name]

    def by_trial(self, model: str | None = None) -> dict[str, Floats]:
        """Get what a model holds before each trial.

        Args:
            model: Its name. The default is `shown`.

        Returns:
            The arrays of `ModelFit.by_trial`, in the order of `trials`.
        """
        own = self.trials
        sessions = own.sessions.tolist()
        return self.fit_of(model).by_trial(
            own.choices, own.rewards, sessions=sessions, forced=own.forced
        )

    def to_dict(self) -> dict[str, Any]:
        """Convert to strict JSON.

        Returns:
            `group`; the fields of the plain learner's `LearnerFit`; the same under
            `with_perseveration`; `best_model`; `reward_blind`; and `models`, best first, each
            with its `parameters`.
        """
        ranked = self.comparison
        ranking = {"best_model": ranked.best, "reward_blind": ranked.reward_blind}
        rivals = plain({"with_perseveration": ranked.with_perseveration, "models": ranked.models})
        for model in rivals["models"]:
            if model["name"] in (ranked.best, self.shown):
                model["intervals"] = plain(self.fit_of(model["name"]).intervals)
            if self.held_out:
                model["held_out_log_likelihood"] = plain(self.held_out[model["name"]])
        return {"group": self.group, **ranked.learner.to_dict(), **ranking, **rivals}

    def blocks(self) -> list[Block]:
        learner, (table, *estimates) = self.comparison.learner, self.comparison.blocks()
        if self.held_out and not isinstance(table, str):
            heights = (show(self.held_out[row[0]], digits=2) for row in table[1:])
            table = [
                [*row, cell] for row, cell in zip(table, ["held-out log L", *heights], strict=True)
            ]
        if self.shown and not any(str(line).startswith(f"{self.shown}") for line in estimates):
            fit = self.fit_of()
            cells = (f"{k} {show(v, fit.intervals[k])}" for k, v in fit.parameters.items())
            estimates.append(f"{self.shown}: {', '.join(cells)}")
        n_forced = int((self.trials.forced & (self.trials.choices != MISSED)).sum())
        unscored = f", {n_forced} more not scored" if n_forced else ""
        heading = f"{learner.n_trials} trials answered{unscored}, {learner.n_missed} missed"
        return [prefix(self.group) + heading, table, *estimates]


@dataclass(frozen=True)
class GroupModel(Result):
    """One model over the subjects of a group.

    Attributes:
        group: The values that these subjects share.
        name: The model.
        n: The subjects.
        n_best: For how many it has the lowest BIC.
        delta_bic: Its summed BIC, less the lowest such sum.
        held_out_log_likelihood: The sum over subjects, if all were cross-validated.
        parameters: The mean of the subjects' estimates. A temperature's is geometric.
        intervals: The 95% t interval of each mean.
    """

    group: dict[str, str]
    name: str
    n: int
    n_best: int
    delta_bic: float
    held_out_log_likelihood: float | None
    parameters: dict[str, float]
    intervals: dict[str, Interval]


def _means(fits: Sequence[ModelFit]) -> tuple[dict[str, float], dict[str, Interval]]:
    means, intervals = {}, {}
    for name in fits[0].parameters:
        values = np.array([fit.parameters.get(name, np.nan) for fit in fits])
        # A temperature at a bound only says that it is very high or very low.
        if not np.isfinite(values).all() or (
            name == "beta" and any(name in f.at_bound for f in fits)
        ):
            continue
        mean, _, ends = mean_with_interval((np.log(values) if name == "beta" else values).tolist())
        numbers = np.exp([mean, *ends]) if name == "beta" else np.array([mean, *ends])
        means[name], intervals[name] = float(numbers[0]), (float(numbers[1]), float(numbers[2]))
    return means, intervals


def summarize(fits: Sequence[GroupLearners], unit: str | None) -> Iterator[GroupModel]:
    """Over `unit`, separately for each value of the other columns. The best model comes first."""
    sets: dict[tuple[str, ...], list[GroupLearners]] = {}
    for one in fits:
        rest = tuple(caseless(value) for name, value in one.group.items() if name != unit)
        if one.comparison.models:
            sets.setdefault(rest, []).append(one)
    for members in (members for members in sets.values() if len(members) > 1):
        group = {name: value for name, value in members[0].group.items() if name != unit}
        names = [model.name for model in members[0].comparison.models]
        own = {name: [one.fit_of(name) for one in members] for name in names}
        bics = {name: sum(fit.bic for fit in own[name]) for name in names}
        for name in sorted(names, key=bics.__getitem__):
            heights = [one.held_out[name] for one in members if one.held_out]
            yield GroupModel(
                group,
                name,
                len(members),
                sum(one.comparison.best == name for one in members),
                bics[name] - min(bics.values()),
                sum(heights) if len(heights) == len(members) else None,
                *_means(own[name]),
            )


@dataclass(frozen=True)
class TableLearners(Result):
    """What `learn` prints. Its `--json` has these fields.

    Attributes:
        fits: Each subject's models.
        notes: How the table was read.
        warnings: What to look at.
        summary: Each model over the subjects, where there are several.
    """

    fits: tuple[GroupLearners, ...]
    notes: tuple[str, ...]
    warnings: tuple[str, ...]
    summary: tuple[GroupModel, ...] = ()

    def records(self) -> list[dict[str, Any]]:
        """Flatten the result for a data frame.

        Returns:
            A row for each subject, with each model's BIC and parameters.
        """
        rows = [one.to_dict() for one in self.fits]
        for row in rows:
            habit, models = row.pop("with_perseveration") or {}, row.pop("models")
            for name in ("beta", "beta_ci", "learning_rate"):
                row[f"perseveration_{name}"] = habit.get(name)
            row |= {f"bic {model['name']}": model["bic"] for model in models}
            for model in models:
                if "held_out_log_likelihood" in model:
                    row[f"held_out {model['name']}"] = model["held_out_log_likelihood"]
            # Where choices ignore reward, no parameter of learning is left to be quoted.
            if not row["reward_blind"]:
                row |= {f"{m['name']}: {k}": v for m in models for k, v in m["parameters"].items()}
        return list(map(flat, rows))

    def to_csv(self) -> str:
        """Convert to CSV.

        Returns:
            The `records`, with the notes in a last column, `read_as`.
        """
        return to_csv(self.records(), self.notes)

    def trial_records(self, model: str | None = None) -> list[dict[str, Any]]:
        """A row for each trial, with what a model held before it.

        Args:
            model: The model's name. By default the best of those asked for: over the group if
                there is one, so that every subject has the same columns.

        Returns:
            The subject, the `row` in the file, `session`, `choice`, `reward`, whether the trial
            was `scored`, the `learning_model`, and its `p_first`, values and `prediction_error`.
        """
        rows = []
        for one in (one for one in self.fits if one.shown):
            own, name = one.trials, one.fit_of(model).name
            columns = {
                "row": own.row_numbers,
                "session": np.cumsum(np.diff(own.sessions, prepend=-1) != 0),
                "choice": np.array([*own.options, None])[own.choices],
                "reward": own.rewards,
                "scored": (~own.forced & (own.choices != MISSED)).astype(int),
                "learning_model": np.full(len(own.choices), name),
            } | one.by_trial(model)
            group = {f"group_{k}" if k in columns else k: v for k, v in one.group.items()}
            cells = zip(*(plain(v[~own.is_borrowed]) for v in columns.values()), strict=True)
            rows += [group | dict(zip(columns, row, strict=True)) for row in cells]
        return rows

    def _summary(self) -> list[Block]:
        first = self.summary[0]
        has_held_out = any(one.held_out_log_likelihood is not None for one in self.summary)
        header = [*first.group, "model", "best for", "summed BIC - best"]
        table, lines = [[*header, "held-out log L"] if has_held_out else header], []
        shown = {one.shown for one in self.fits}
        for one in self.summary:
            row = [*one.group.values(), one.name, f"{one.n_best} of {one.n}"]
            row += [show(one.delta_bic, digits=1)]
            if has_held_out:
                row.append(show(one.held_out_log_likelihood, digits=2))
            table.append(row)
            if one.parameters and (one.delta_bic == 0 or one.name in shown):
                cells = (f"{k} {show(v, one.intervals[k])}" for k, v in one.parameters.items())
                lines.append(f"{prefix(one.group)}{one.name}, mean [95% CI]: {', '.join(cells)}")
        return ["", "Over the subjects, each counted once:", table, *lines]

    def blocks(self) -> list[Block]:
        blocks: list[Block] = [*self.notes]
        for one in self.fits:
            blocks += ["", *one.blocks()]
        return blocks + (self._summary() if self.summary else [])
