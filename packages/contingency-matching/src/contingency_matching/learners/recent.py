"""Rules that look only at the last few outcomes."""

from typing import Any

import numpy as np

from ..errors import check_count
from .model import Lapse, Model, Parameter, Values
from .terms import SIDE

DEFAULT_LAGS = 5


class WinStayLoseShift(Model):
    """Repeats a rewarded choice and leaves an unrewarded one, except on lapses."""

    name = "win-stay lose-shift"
    parameters = (Lapse(),)
    reach = 1

    def start(self, p: Values) -> Values:
        return {"next_choice": 0.0}

    def update(self, p: Values, memory: Values, first: Any, reward: Any) -> Values:
        return {"next_choice": (2 * first - 1) * np.where(reward > 0, 1.0, -1.0)}

    def predictors(self, p: Values, memory: Values) -> Values:
        return {"lapse": memory["next_choice"]}


class Lags(Model):
    """Logistic regression on the latest rewarded and unrewarded choices (Lau & Glimcher, 2005).

    A positive weight speaks for repeating that choice. A rewarded choice counts by its amount.

    Args:
        n_lags: How many trials back it looks.
    """

    name = "lags"
    terms = (SIDE,)

    def __init__(self, n_lags: int = DEFAULT_LAGS) -> None:
        self.reach = check_count("n_lags", n_lags)
        self._names = {
            kind: [f"{kind}_lag_{lag}" for lag in range(1, n_lags + 1)]
            for kind in ("rewarded", "unrewarded")
        }
        self.parameters = tuple(
            Parameter(name, -np.inf, np.inf, latest / 2**age)
            for kind, latest in (("rewarded", 1.5), ("unrewarded", -0.5))
            for age, name in enumerate(self._names[kind])
        )

    def start(self, p: Values) -> Values:
        return {parameter.name: 0.0 for parameter in self.parameters}

    def update(self, p: Values, memory: Values, first: Any, reward: Any) -> Values:
        side = 2 * first - 1
        shifted: dict[str, Any] = {}
        for kind, latest in (("rewarded", side * reward), ("unrewarded", side * (reward == 0))):
            names = self._names[kind]
            shifted |= dict(zip(names, [latest, *(memory[n] for n in names[:-1])], strict=True))
        return shifted

    def predictors(self, p: Values, memory: Values) -> Values:
        return {parameter.name: memory[parameter.name] for parameter in self.parameters}
