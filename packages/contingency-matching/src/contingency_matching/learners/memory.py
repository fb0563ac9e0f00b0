"""What a model remembers before each recorded trial. Every path runs the model's own `update`."""

import numpy as np

from ..arrays import Floats
from .model import Model, Values
from .totals import Totals
from .trials import Trials


def remember(model: Model, p: Values, trials: Trials, n_sets: int) -> dict[str, Floats]:
    """The memory as (n_sets, trials) arrays, for parameters that are numbers or (n_sets, 1)."""
    start = model.start(p)
    if not start:
        return {}
    if model.linear and (type(model).start, type(model).update) == (Totals.start, Totals.update):
        # The totals depend on no parameter, and many rules read them.
        trials.totals = trials.totals or _solved(model, p, trials, start, 1)
        return trials.totals
    if model.linear:
        return _solved(model, p, trials, start, n_sets)
    shape = n_sets, len(trials.index)
    memory = {name: np.full(shape, value, float) for name, value in start.items()}
    if model.reach is not None or trials.windowed:
        return _from_latest_trials(model, p, trials, memory)
    return _trial_by_trial(model, p, trials, memory)


def _trial_by_trial(
    model: Model, p: Values, trials: Trials, memory: dict[str, Floats]
) -> dict[str, Floats]:
    by_position = np.argsort(trials.position, kind="stable")
    for now in np.split(by_position, np.cumsum(np.bincount(trials.position))[:-1])[1:]:
        last = now - 1
        before = {name: values[:, last] for name, values in memory.items()}
        for name, after in model.update(p, before, trials.first[last], trials.reward[last]).items():
            memory[name][:, now] = after
    return memory


def _from_latest_trials(
    model: Model, p: Values, trials: Trials, memory: dict[str, Floats]
) -> dict[str, Floats]:
    """Every trial starts afresh and replays the few before it, all trials at once."""
    n_visible = int(trials.n_visible.max())
    for age in range(min(n_visible, model.reach or n_visible), 0, -1):
        after = model.update(p, memory, np.roll(trials.first, age), np.roll(trials.reward, age))
        visible = trials.n_visible >= age
        memory = {name: np.where(visible, after[name], old) for name, old in memory.items()}
    return memory


def _solved(
    model: Model, p: Values, trials: Trials, start: Values, n_sets: int
) -> dict[str, Floats]:
    """x[t] = kept[t] x[t - 1] + added[t] is a bidiagonal system, for all sessions end to end."""
    from scipy.linalg.lapack import dtbtrs

    first, reward, before = trials.previous_outcomes
    from_zero = model.update(p, dict.fromkeys(start, 0.0), first, reward)
    from_one = model.update(p, dict.fromkeys(start, 1.0), first, reward)
    kept, added = np.zeros((2, len(start), n_sets, len(first) + 1))
    for entry, name in enumerate(start):
        kept[entry, :, :-1] = from_one[name] - from_zero[name]
        added[entry, :, :-1], added[entry, :, -1:] = from_zero[name], start[name]
    # In LAPACK's band storage each coefficient lies beside one of the diagonal, which is all ones
    # and never read. The system is given transposed, for which the routine is a quarter faster.
    band = (-kept[..., None]).repeat(2, axis=-1).take(before, axis=2).reshape(-1, 2).T
    right_side = added.take(before, axis=2).reshape(-1, 1)
    solution, _ = dtbtrs(band, right_side, uplo="U", trans="T", diag="U", overwrite_b=True)
    values = solution.reshape(len(start), n_sets, -1)
    if trials.windowed:
        # Take away what is left of the trials before the window.
        oldest = np.arange(len(before)) - trials.n_visible
        log_kept = np.log(np.maximum(kept, 1e-16)).take(before, axis=2).cumsum(axis=2)
        left = np.exp(log_kept - log_kept[..., oldest])
        values = values - left * (values[..., oldest] - added[..., -1:])
    return dict(zip(start, values, strict=True))
