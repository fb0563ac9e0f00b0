"""From a table of trials to a comparison of learning models for each subject."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from ..arrays import Bools, Interval, Ints
from ..errors import MatchingError
from ..learners.catalog import MODELS, find_model
from ..learners.comparison import LearnerComparison, compare_learners
from ..learners.fit import ModelFit
from ..learners.model import Model
from ..learners.recent import Lags
from ..learners.rules import MISSED
from ..learners.trials import Trials as ModelTrials
from ..result import short_list
from ..tables import selection
from ..tables.coding import Codes, Coding, Trials, read_trials
from ..tables.files import as_table
from ..tables.order import RunningOrder
from ..tables.remarks import without_footer, without_notes
from ..tables.selection import Names, as_list, combined, found_in, n_distinct, prefix, split
from ..tables.table import FILE, Table, flag
from .checks.divisions import Known
from .checks.history import History
from .checks.order import check_headings
from .checks.trials import check_columns
from .learned import GroupLearners, SubjectTrials, TableLearners, summarize
from .memory import Memory
from .sessions import find_sessions, in_trial_order

MAX_FOLDS = 5


def _apply_filters(table: Table, where: Names, memory: Memory) -> tuple[Table, Bools, list[str]]:
    """Drop the rows of other sessions and subjects, but keep a session's own to be learned from.

    Gives the table, its rows that pass every test, and the tests that pick among those.
    """
    whole: list[str] = []
    single: list[str] = []
    for test in as_list(where):
        name, sign, _ = selection.parse_filter(table, test)
        is_range = sign in selection.ORDERINGS
        is_within = memory.carries_over(name, selection.filtered(table, [test]), is_range)
        (single if is_within else whole).append(test)
    kept, scored = selection.filtered(table, whole), selection.filtered(table, where)
    if kept.all():
        return table, scored, single
    return table.take(np.flatnonzero(kept)), scored[kept], single


def _read_trials(table: Table, coding: Coding, scored: Bools) -> Trials:
    trials = read_trials(table, coding, scored)
    if (trials.rewards < 0).any():
        raise MatchingError(
            f"{table.place(trials.rewards.argmin())}: a reward is below 0, and these models take "
            "only amounts of 0 or more; give the codes that mean a reinforcer with --rewarded"
        )
    return replace(trials, forced=trials.forced | ~scored)


def _held_out(trials: SubjectTrials, comparison: LearnerComparison) -> dict[str, float] | None:
    """Each model is fitted without every fifth session in turn, and scored on those."""
    scored = ~trials.forced & (trials.choices != MISSED)
    sessions = list(dict.fromkeys(trials.sessions[scored].tolist()))
    if len(sessions) < 2:
        return None
    heights = dict.fromkeys((model.name for model in comparison.models), 0.0)
    for fold in range(n_folds := min(MAX_FOLDS, len(sessions))):
        tested = np.isin(trials.sessions, sessions[fold::n_folds])
        seen, unseen = trials.take(~tested), trials.take(tested)
        training = ModelTrials(
            seen.choices, seen.rewards, seen.sessions.tolist(), forced=seen.forced
        )
        for model in comparison.models:
            heights[model.name] += ModelFit(model.fit.rule, training).score(
                unseen.choices,
                unseen.rewards,
                sessions=unseen.sessions.tolist(),
                forced=unseen.forced,
            )
    return heights


def _models(model: Model | str | Sequence[Model | str], lags: int | None) -> list[Model]:
    asked = list(map(find_model, [model] if isinstance(model, str | Model) else model))
    if lags is None:
        return asked
    return [*(one for one in asked or MODELS.values() if one.name != Lags.name), Lags(lags)]


def _varying(table: Table, names: Sequence[str], groups: Ints) -> list[str]:
    """Without the columns that only restate the groups, as a laser's power does its being on."""
    n_groups = n_distinct(groups)
    return [n for n in names if n_distinct(combined(groups, table.cells[n].codes)) > n_groups]


def _own_trials(whole: SubjectTrials, lived: Ints, own: Ints) -> SubjectTrials:
    """Of the rows that a learner `lived` through, the sessions with its `own`, scored on those."""
    if len(own) == len(lived):
        return whole.take(lived)
    lived = lived[np.isin(whole.sessions[lived], whole.sessions[own])]
    others = ~np.isin(lived, own)
    return replace(whole.take(lived), forced=whole.forced[lived] | others, is_borrowed=others)


def _fit_subject(
    group: dict[str, str],
    trials: SubjectTrials,
    compare: Callable[..., LearnerComparison],
    cross_validate: bool,
    warnings: list[str],
) -> GroupLearners:
    _, firsts, sizes = np.unique(trials.sessions, return_index=True, return_counts=True)
    if lone := trials.row_numbers[firsts[sizes == 1]].tolist():
        warnings.append(f"{prefix(group)}row {short_list(lone)} is a session of only one trial")
    forced = trials.forced if trials.forced.any() else None
    sessions = trials.sessions.tolist()
    comparison = compare(trials.choices, trials.rewards, sessions=sessions, forced=forced)
    held_out = _held_out(trials, comparison) if cross_validate else None
    if cross_validate and not held_out:
        warnings.append(f"{prefix(group)}cross-validation needs two sessions or more")
    warnings += [prefix(group) + caution for caution in comparison.cautions]
    return GroupLearners(group, comparison, held_out, None, trials)


def _with_shown_model(fits: list[GroupLearners], asked: Sequence[str]) -> list[GroupLearners]:
    """One model is tabled and drawn for everyone: of those asked for, the best over all."""
    bics: dict[str, float] = {}
    for one in fits:
        for score in one.comparison.models:
            if not asked or score.name in asked:
                bics[score.name] = bics.get(score.name, 0) + score.bic
    shown = min(bics, key=bics.__getitem__, default=None)
    return [replace(one, shown=shown) if one.comparison.models else one for one in fits]


def learn_table(
    data: Any,
    *,
    choice: str | None = None,
    reward: Names | None = None,
    options: Codes = (),
    missed: Codes = (),
    rewarded: Codes = (),
    amounts: bool = False,
    forced: Names = (),
    free_reward: Names = (),
    trial: str | None = None,
    session: Names = (),
    continuous: bool = False,
    carry_over: Names = (),
    subject: Names = (),
    by: Names = (),
    pool: bool = False,
    where: Names = (),
    ignore: Names = (),
    model: Model | str | Sequence[Model | str] = (),
    lags: int | None = None,
    fix: Mapping[str, float] | None = None,
    bounds: Mapping[str, Interval] | None = None,
    bias: bool = False,
    initial_value: float = 0.0,
    cross_validate: bool = False,
    date_order: str | None = None,
    sheet: str | None = None,
    encoding: str | None = None,
) -> TableLearners:
    """Fit and rank learning models on a table of trials, as the `learn` command does.

    Values start afresh for each file, and for each value of the columns named session, day, date,
    run and task. Trials follow the trial column if there is one, and a number that repeats within
    a session is an error unless `session` or `continuous` is given. A reward on a missed trial is
    credited to neither option.

    Args:
        data: A path, a folder, a list of those, a data frame or a mapping of names to columns.
        choice: The column of choices. By default it is found by its name, as the reward is.
        reward: The column of rewards, or one for each side. A reward is 0, 1 or an amount.
        options: The two choice codes, first one first. By default they are sorted.
        missed: The choice codes of a missed trial. A blank is always one.
        rewarded: The reward codes that mean a reinforcer, where the column holds codes.
        amounts: The rewards are amounts, though they could be codes, as 1 and 2 could.
        forced: Columns of yes and no, or tests such as "type=forced", that mark the trials that
            teach the models but are not scored.
        free_reward: The column that marks free rewards, or one for each side. Such a trial is not
            scored, and its choice counts as rewarded if the reward was on that side.
        trial: The column of trial numbers or times, if its name does not say so.
        session: More columns for each of whose values the models keep a memory of their own.
        continuous: Carry the memory over from session to session.
        carry_over: Columns of `by` or `where` across whose changes within a session the memory
            goes on, as from before a drug to after it.
        subject: The columns that name the subject, if their own names do not say so.
        by: More columns whose values are fitted apart. If one goes to and fro within sessions, as
            a laser does, each fit still learns from the other trials, unless `session` names it.
        pool: Fit the subjects together.
        where: Tests that a row must pass, such as "session>=20". Trials that fail among those
            of a session that pass are still learned from, but are not scored.
        ignore: Columns to leave unused, even if they would change the answer.
        model: The models to rank, as names in `MODELS` or `Model` objects. The default is all.
            The reference learner and the rivals that ignore reward always take part.
        lags: How many trials back the model "lags" looks. The default is 5.
        fix: Parameters to hold, in every model that has them.
        bounds: Parameters to keep within (low, high), in every model that has them.
        bias: Give every model a side bias.
        initial_value: Where both values start.
        cross_validate: Also score each model on sessions that it was not fitted to. Every
            fifth session is held out in turn.
        date_order: "mdy", "dmy" or "ymd", where the dates leave it open.
        sheet: The sheet of a workbook.
        encoding: The encoding of text files. By default it is detected.

    Returns:
        Each subject's ranking, the group's, and how the table was read.

    Raises:
        MatchingError: The input cannot be used, or an unused column would change the answer. The
            message gives the options to choose from.
    """
    if continuous and session:
        raise MatchingError("use --session or --continuous, not both")
    models = _models(model, lags)
    warnings: list[str] = []
    table = without_footer(
        without_notes(as_table(data, sheet, encoding, warnings), warnings), warnings
    )
    asked = found_in(table, session)
    by, ignore, carried = (found_in(table, names) for names in (by, ignore, carry_over))
    memory = Memory(table, asked, subject, trial, ignore, carried, continuous)
    treatments = list(filter(memory.carries_over, by))
    table, scored, single = _apply_filters(table, where, memory)
    table = selection.without_columns(table, ignore)
    coding = Coding(choice, reward or None, options, missed, rewarded, amounts, forced, free_reward)
    trials = _read_trials(table, coding, scored)
    notes = [*table.notes, *selection.filter_notes(where)]
    if single:
        notes.append(f"Trials that fail {short_list(single)} are learned from, but not scored")
    if treatments:
        notes.append(f"Each fit also learns from the trials of another {short_list(treatments)}")
    everyone = np.ones(len(table), dtype=bool)
    order = RunningOrder.of(table, True, trial=trial, date_order=date_order)
    if order.trial is not None and (blank := np.isnan(order.trial)).any():
        raise MatchingError(f"{table.place(blank.argmax())}: the trial number is blank")
    subjects = selection.subject_columns(table, subject, [*asked, *order.names], per_trial=True)
    keys, apart = [*asked, *order.names], [name for name in by if name not in treatments]
    grouping = learners = selection.group_rows(table, by, subjects, pool, everyone, keys, warnings)
    if treatments:
        learners = selection.group_rows(table, apart, subjects, pool, everyone, keys, [])
    sessions, restarts = selection.label_rows(table, grouping.pooled, everyone), grouping.pooled
    if not continuous:
        own, names = find_sessions(table, trials, asked, learners.labels, grouping.names)
        sessions, restarts = combined(sessions, own), names + restarts
    used = [*trials.names, *grouping.columns, *restarts, *order.names]
    unused = [name for name in table.cells if name not in used]
    check_headings(table, unused)
    ordered: dict[int, Ints] = {}
    for _, rows in learners.groups:
        if continuous:
            parts = (rows[own] for own in split(sessions[rows]))
            rows = np.concatenate([order.sort(part, sessions) for part in parts])
        elif order.trial is not None:
            rows = in_trial_order(table, rows, sessions, order.trial, unused, strict=not session)
        ordered[learners.labels[rows[0]]] = rows
    history = History.of(trials, np.concatenate([*ordered.values()]), learners.labels, sessions)
    if (unused or treatments) and history:
        has_subject = bool(subjects or history.subjects.any())
        known = Known(has_subject, order.trial is not None, continuous, treatments, carried)
        checked = _varying(table, unused, grouping.labels) if treatments else unused
        check_columns(table, checked, trials, history, known)
    n_files = len(table.cells[FILE].levels) if FILE in restarts and FILE not in asked else 0
    if n_files > 1 and not (grouping.columns or pool):
        warnings.append(
            f"no column names a subject, so the {n_files} files are fitted as one subject's; "
            f"give {flag('subject', FILE)} for a fit to each, or --pool"
        )
    scope = f"for each {', '.join(restarts)}" if restarts else "once"
    notes += [*trials.notes, *grouping.notes, f"Values start at {initial_value:g} {scope}"]
    if order.trial is not None:
        notes.append(f"Trials in order of {order.names[-1]}")
    notes += selection.unused_notes(unused)

    compare = partial(
        compare_learners,
        models=models,
        fixed=fix,
        bounds=bounds,
        bias=bias,
        initial_value=initial_value,
        perseveration=True,
    )
    rewards = trials.rewards.astype(float)
    whole = SubjectTrials(
        trials.choices,
        rewards,
        sessions,
        trials.forced,
        table.row_numbers,
        ~everyone,
        trials.options,
    )
    fits = []
    for group, rows in grouping.groups:
        seen = _own_trials(whole, ordered[learners.labels[rows[0]]], rows)
        fits.append(_fit_subject(group, seen, compare, cross_validate, warnings))
    fits = _with_shown_model(fits, [one.name for one in models] if model else [])
    summary = tuple(summarize(fits, learners.unit))
    return TableLearners(tuple(fits), tuple(notes), tuple(warnings), summary)
