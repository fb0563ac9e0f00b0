"""A trial run of a user's model, since a slip in one would otherwise give a plausible fit."""

import functools

import numpy as np

from ..errors import MatchingError
from .memory import remember
from .model import Model, Parameter, Temperature, Values
from .trials import Trials


def _memories_one_by_one(model: Model, p: Values, trials: Trials) -> list[Values]:
    memories = [model.start(p)]
    for first, reward in zip(trials.first[:-1], trials.reward[:-1], strict=True):
        memories.append(model.update(p, dict(memories[-1]), first, reward))
        if set(memories[-1] or ()) != set(memories[0]):
            raise MatchingError(f"{model.name}: update() must return all that start() does")
    return memories


@functools.lru_cache(maxsize=64)
def check_model(model: Model) -> None:
    """Raise MatchingError unless the model's parts, and any fast path, agree with each other."""
    parameters = model.parameters
    if not isinstance(parameters, tuple | list) or not all(
        isinstance(each, Parameter) for each in parameters
    ):
        raise MatchingError(f"{model.name}: parameters must be a tuple of Parameter")
    if any(each.name == "beta" and not isinstance(each, Temperature) for each in parameters):
        raise MatchingError(
            f"{model.name}: beta is always a temperature here. Use Temperature(), or name a "
            "parameter that multiplies its predictor inverse_temperature"
        )
    rng, n_trials = np.random.default_rng(0), 24 + (model.reach or 0)
    trials = Trials(rng.integers(0, 2, n_trials), rng.integers(0, 2, n_trials))
    # A value inside each finite range, since a default of 0 can hide a slip.
    p = {
        each.name: each.default
        if each.fixed or np.isinf(each.high - each.low)
        else each.low + 0.3 * (each.high - each.low)
        for each in parameters
    }
    try:
        with np.errstate(all="ignore"):
            memories, at_once = (
                _memories_one_by_one(model, p, trials),
                remember(model, p, trials, 1),
            )
            predictors = model.predictors(p, {**at_once, "first_named": trials.first_named})
    except KeyError as error:
        raise MatchingError(f"{model.name} has no parameter or memory named {error}") from error
    for name, values in {**at_once, **predictors}.items():
        if not np.isfinite(values).all():
            raise MatchingError(f"{model.name}: {name} is not a finite number on every trial")
    for name, values in at_once.items():
        if not np.allclose(values[0], [memory[name] for memory in memories]):
            raise MatchingError(
                f"{model.name}: {name} does not follow update() with this `linear` or `reach`; "
                "leave them out"
            )
    if stray := set(predictors) - set(p):
        raise MatchingError(f"{model.name} has a predictor but no parameter {stray.pop()!r}")
