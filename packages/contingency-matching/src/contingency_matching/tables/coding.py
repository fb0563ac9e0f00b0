"""From a table's own codes for choices and rewards to 0, 1, MISSED and amounts."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np

from ..arrays import Bools, Floats, Ints
from ..errors import MatchingError
from ..learners.rules import MISSED
from ..result import short_list
from .cells import as_number, code
from .column import Column
from .names import SIDE_PAIRS, named, neighboring_pairs, pairs_among, side_marks
from .selection import Names, as_list, found_in, parse_filter, passes
from .table import Table, flag, fold

Codes = str | float | Sequence[str | float]
CHOICES = ("choice", "choices", "response", "action")
FORCED = ("forced", "isforced", "forcedchoice", "forcedtrial")
NEVER_CHOSEN = "(never chosen)"
REWARDS = ("reward", "rewards", "rewarded", "reinforced", "reinforcer", "outcome")


def _listed(given: Codes) -> list[str]:
    return [code(given)] if isinstance(given, str | int | float) else list(map(code, given))


@dataclass(frozen=True)
class Coding:
    """What the user said about a table of trials. See `learn_table` for each field."""

    choice: str | None = None
    reward: Names | None = None
    options: Codes = ()
    missed: Codes = ()
    rewarded: Codes = ()
    amounts: bool = False
    forced: Names = ()
    free_reward: Names = ()


@dataclass(frozen=True, eq=False)
class Trials:
    """A `forced` trial teaches the subject but is not its choice. `names` are the columns used."""

    choices: Ints
    rewards: Floats
    forced: Bools
    options: tuple[str, str]
    names: list[str]
    notes: list[str]


def _among(column: Column, codes: Sequence[str]) -> Bools:
    return column.mapped(lambda cell: code(cell) in codes, bool)


def _seen(column: Column, rows: Bools) -> set[str]:
    present = np.zeros(len(column.levels), dtype=bool)
    present[column.codes[rows]] = True
    return {code(column.levels[at]) for at in np.flatnonzero(present).tolist()}


def is_set(column: Column) -> Bools:
    """True unless a cell is blank, 0, false or no."""
    return ~_among(column, ["", "0"])


def _is_yes_or_no(column: Column) -> bool:
    return not column.is_continuous and all(code(cell) in ("", "0", "1") for cell in column.levels)


def flag_pairs(table: Table, names: Sequence[str]) -> list[tuple[str, str]]:
    """The pairs, one column for each side, among those of these columns that hold yes or no."""
    flags = [name for name in names if _is_yes_or_no(table.cells[name])]
    marks = [*SIDE_PAIRS, *(side_marks(*pair) for pair in neighboring_pairs(flags))]
    return pairs_among(flags, marks)


def _only_choice(choice: Column, paid: Bools) -> str | None:
    """The one choice with which nearly all of these trials went."""
    counts = np.bincount(choice.codes[paid], minlength=1)
    is_one = counts.sum() >= 3 and counts.max() >= 0.98 * counts.sum()
    return code(choice.levels[counts.argmax()]) if is_one else None


def _confirmed_by_sides(table: Table, coding: Coding) -> Coding:
    """Find a reward for each side and the choice, by each reward going with only one choice."""
    given = found_in(table, coding.reward or ())
    pairs = [(given[0], given[1])] if given else flag_pairs(table, list(table.cells))
    choices = [table.find(coding.choice)] if coding.choice else list(table.cells)
    confirmed = []
    for pair in pairs:
        if not given and not any(stem in fold(pair[0]) for stem in ("rew", "reinf")):
            continue
        for name in choices:
            column = table.cells[name]
            if name in pair or column.is_continuous or len(column.levels) > 3:
                continue
            sides = [_only_choice(column, is_set(table.cells[paid])) for paid in pair]
            options = [side for side in sides if side]
            if len(set(options)) == 2:
                missed = coding.missed or sorted(set(map(code, column.levels)) - {*options, ""})
                confirmed.append(replace(coding, choice=name, reward=pair, missed=missed))
    return confirmed[0] if len(confirmed) == 1 else coding


def _find_columns(table: Table, coding: Coding) -> tuple[Coding, str, list[str]]:
    rewards = found_in(table, coding.reward or ()) or named(table, REWARDS)
    choices = [table.find(coding.choice)] if coding.choice else named(table, CHOICES)
    if not rewards or (not choices and len(as_list(coding.reward or ())) == 2):
        coding = _confirmed_by_sides(table, coding)
        rewards = found_in(table, coding.reward or ())
        choices = [table.find(coding.choice)] if coding.choice else choices
    for what, names in (("choice", choices), ("reward", rewards)):
        if len(names) != 1 and not (what == "reward" and coding.reward):
            raise MatchingError(
                f"{table.source}: cannot tell which column holds the {what}. "
                f"Its columns are {short_list(table.cells, 40)}. Name it with --{what} COL."
            )
    if len(rewards) > 2:
        raise MatchingError("give --reward once, or once for each side")
    if choices[0] in rewards:
        raise MatchingError("the choice and the reward must be different columns")
    return coding, choices[0], rewards


def _ask_about_third_code(
    table: Table, coding: Coding, choice: str, paid: Sequence[str], kept: Bools, codes: list[str]
) -> str:
    """The one code that no reward goes with is the missed trials'. Say what follows from that."""
    paying = _listed(coding.rewarded)
    columns = [table.cells[name] for name in paid]
    is_paid = np.any([_among(one, paying) if paying else is_set(one) for one in columns], axis=0)
    unpaid = sorted(set(codes) - _seen(table.cells[choice], kept & is_paid))
    if len(unpaid) != 1:
        return "Give the code of a missed trial with --missed"
    option = flag("missed", *unpaid)
    remedy = f"If {unpaid[0]}, which is never rewarded, marks a missed trial, give {option}"
    try:
        read_trials(table, replace(coding, missed=[*_listed(coding.missed), *unpaid]), kept)
    except MatchingError as error:
        remedy += f". Also, {str(error).removeprefix(f'{table.source}: ')}"
    return remedy


def _options(
    table: Table, choice: str, paid: Sequence[str], coding: Coding, kept: Bools
) -> list[str]:
    given, missed = _listed(coding.options), {"", *_listed(coding.missed)}
    codes = sorted(_seen(table.cells[choice], kept) - missed, key=lambda c: (as_number(c) or 0, c))
    if given and (len(set(given) - missed) != 2 or len(given) != 2):
        raise MatchingError("give two different options, neither of them a code for a missed trial")
    if len(codes) <= 2 and (not given or set(codes) <= set(given)):
        return given or [*codes, NEVER_CHOSEN, NEVER_CHOSEN][:2]
    if len(codes) > 3:
        remedy = (
            "These models have no place for more. To look at two of them, keep their trials "
            f"with {flag('where', f'{choice}={codes[0]},{codes[1]}')}"
        )
    else:
        remedy = _ask_about_third_code(table, coding, choice, paid, kept, codes)
    expected = f" ({short_list(given)})" if given else ""
    raise MatchingError(
        f"{table.source}: column {choice} holds {short_list(codes)}, but a choice is between two "
        f"options{expected}. {remedy}"
    )


def _amounts(
    table: Table,
    name: str,
    coding: Coding,
    choice: str,
    choices: Ints,
    answered: Bools,
    per_side: bool,
) -> Floats:
    """What one column says was paid on each trial."""
    column, paying = table.cells[name], _listed(coding.rewarded)
    seen = _seen(column, answered)
    # Where the codes that pay are stated, a blank or "none" can be the one that does not.
    if "" in seen and not per_side and (not paying or len(seen - set(paying)) > 1):
        raise MatchingError(
            f"{table.place((answered & _among(column, [''])).argmax())}: a choice has a blank "
            f"{name}; write 0 or 1, or if blanks and 'none' mean no reinforcer, give the codes "
            "that mean one with --rewarded"
        )
    holds = f"{table.source}: column {name} holds {short_list(sorted(seen))}"
    if paying:
        if len(seen - set(paying)) > 1 or (seen - {"0", ""} and not seen & set(paying)):
            raise MatchingError(
                f"{holds}, not {short_list(paying)} and one other code. "
                "Give each code that means a reinforcer with --rewarded"
            )
        return _among(column, paying).astype(np.float32)
    paid = sorted(seen - {"0", ""})
    if any(as_number(cell) is None for cell in paid):
        raise MatchingError(
            f"{holds}, not numbers. Give each code that means a reinforcer with --rewarded"
        )
    if set(paid) <= {"1"}:
        return _among(column, ["1"]).astype(np.float32)
    if not coding.amounts and len(paid) == 2:
        by_side = [_seen(column, answered & (choices == side)) - {"0", ""} for side in (0, 1)]
        is_code = paid == ["1", "2"] or set(paid) <= set(map(code, table.cells[choice].levels))
        names_sides = is_code and all(len(codes) == 1 for codes in by_side)
        if names_sides or not seen & {"0", ""}:
            flags = (" " if names_sides else " or ").join(flag("rewarded", cell) for cell in paid)
            raise MatchingError(
                f"{holds}, not 0 and 1. If these are codes, give those that mean a reinforcer, as "
                f"in {flags}; if amounts, --amounts"
            )
    amounts: Floats = column.mapped(lambda cell: as_number(code(cell)) or 0, float)
    if not coding.amounts and (doubt := _doubt_about(amounts[answered])):
        raise MatchingError(
            f"{table.source}: {name} {doubt}. Give each trial's own reward, or if these are its "
            "amounts, --amounts"
        )
    return amounts


def _doubt_about(amounts: Floats) -> str | None:
    """Why a column of numbers may not hold each trial's amount."""
    steps, sizes = np.diff(amounts), np.unique(amounts[amounts > 0])
    if len(sizes) > 5 and np.count_nonzero(steps > 0) > 4 * np.count_nonzero(steps < 0) + 5:
        return "keeps rising, as a running total does"
    is_nines = len(sizes) > 1 and not f"{sizes[-1]:g}".strip("9")
    if is_nines and sizes[-1] > 8 * sizes[-2]:
        return f"holds {sizes[-1]:g}, which looks like a code for a missing value"
    if 0 < np.mean(amounts < 0) < 0.1:
        return f"holds {amounts.min():g}, which looks like a code for a missing value"
    return None


def _on_chosen_side(
    columns: Sequence[Floats], names: Sequence[str], choices: Ints, options: Sequence[str]
) -> tuple[Floats, str]:
    """From one column, or from one for each side. Also gives the reading, for a note."""
    if len(columns) == 1:
        return columns[0], names[0]
    paid_when = np.array([[(c[choices == side] != 0).sum() for side in (0, 1)] for c in columns])
    marks = side_marks(*names)
    if np.trace(paid_when[::-1]) == 0 or np.trace(paid_when) == 0:
        swapped = np.trace(paid_when) == 0
    else:
        # Both sides pay whatever the choice, so only the names or their order can tell.
        swapped = tuple(options) == marks[::-1] or marks in [("r", "l"), ("righ", "lef")]
        swapped |= marks[0].isdecimal() and marks[0] > marks[1]
    first, second = (1, 0) if swapped else (0, 1)
    reading = f"{names[first]} for {options[0]}, {names[second]} for {options[1]}"
    return np.where(choices == 0, columns[first], columns[second]), reading


def _forced(table: Table, coding: Coding) -> tuple[Bools, list[str], list[str]]:
    """The forced trials, the columns that say so, and the tests applied."""
    tests = as_list(coding.forced)
    if not tests:
        tests = [name for name in named(table, FORCED) if _is_yes_or_no(table.cells[name])]
    forced, names = np.zeros(len(table), dtype=bool), []
    for test in tests:
        if test not in table.cells and set(test) & set("=<>"):
            names.append(parse_filter(table, test)[0])
            forced |= passes(table, test)
            continue
        names.append(table.find(test))
        column = table.cells[names[-1]]
        if is_set(column).all():
            raise MatchingError(
                f"{table.source}: {test} holds {short_list(column.levels)}, so every trial would "
                "be forced; name the value that means forced, as in "
                f"{flag('forced', f'{test}=VALUE')}"
            )
        forced |= is_set(column)
    return forced, names, tests


def _with_free_rewards(
    table: Table, names: Sequence[str], choices: Ints, options: Sequence[str], rewards: Floats
) -> tuple[Floats, Bools, str]:
    """The rewards with the free ones, the trials that offered one, and the reading for a note."""
    if len(names) > 2:
        raise MatchingError("give --free-reward once, or once for each side")
    given = [is_set(table.cells[name]).astype(np.float32) for name in names]
    gifts, reading = _on_chosen_side(given, names, choices, options)
    usual = np.median(rewards[rewards > 0]) if (rewards > 0).any() else 1
    return np.where(rewards == 0, gifts * usual, rewards), np.any(given, axis=0), reading


def read_trials(table: Table, coding: Coding, kept: Bools) -> Trials:
    """A blank choice is missed, and so is any other code in a row that is not `kept`."""
    if coding.amounts and coding.rewarded:
        raise MatchingError("use --amounts or --rewarded, not both")
    coding, choice, paid = _find_columns(table, coding)
    first, second = options = _options(table, choice, paid, coding, kept)
    places = {first: 0, second: 1}
    choices = table.cells[choice].mapped(lambda cell: places.get(code(cell), MISSED), np.int8)
    answered = kept & (choices != MISSED)
    columns = [
        _amounts(table, name, coding, choice, choices, answered, len(paid) > 1) for name in paid
    ]
    rewards, reading = _on_chosen_side(columns, paid, choices, options)
    if coding.rewarded and {first, second} <= set(_listed(coding.rewarded)) and len(paid) == 1:
        sides = table.cells[paid[0]].mapped(lambda cell: places.get(code(cell), MISSED), np.int8)
        if (elsewhere := answered & (rewards != 0) & (sides != choices)).any():
            raise MatchingError(
                f"{table.place(elsewhere.argmax())}: {paid[0]} names the side that was not "
                "chosen; give a column of the rewards that were obtained"
            )
    unanswered = kept & (choices == MISSED)
    if second == NEVER_CHOSEN and coding.missed and rewards[unanswered].any():
        raise MatchingError(
            f"{table.place((unanswered & (rewards != 0)).argmax())}: a missed trial has a reward, "
            "and only one option is left; check --missed"
        )
    if ((rewards != 0) & (rewards != 1) & answered).any():
        reading += f", amounts from {rewards[answered].min():g} to {rewards[answered].max():g}"
    elif len(paid) == 1:
        reading += f" = {short_list(_listed(coding.rewarded) or ['1'])}"
    codes = f", coded {short_list(_listed(coding.missed))}" if coding.missed else ""
    missed = f"{np.count_nonzero(unanswered)} missed{codes}"
    notes = [f"Choices: {choice} ({first} / {second}; {missed}). Rewards: {reading}"]
    if len(paid) == 1 and (n_unearned := np.count_nonzero(rewards[unanswered] > 0)):
        notes.append(f"{n_unearned} rewards on missed trials are credited to neither option")
    forced, marks, tests = _forced(table, coding)
    if tests:
        notes.append(f"Forced: {short_list(tests)} ({np.count_nonzero(forced)} trials, not scored)")
    if free := found_in(table, coding.free_reward):
        rewards, offered, reading = _with_free_rewards(table, free, choices, options, rewards)
        forced |= offered
        notes.append(f"Free rewards: {reading} ({np.count_nonzero(offered)} trials, not scored)")
    rewards[choices == MISSED] = 0
    return Trials(choices, rewards, forced, (first, second), [choice, *paid, *marks, *free], notes)
