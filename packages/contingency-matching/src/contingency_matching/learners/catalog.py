"""The built-in models by name, and a model put together with its terms and constraints."""

import functools
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from types import MappingProxyType
from typing import Any

import numpy as np

from ..arrays import Interval
from ..errors import MatchingError
from ..result import short_list
from .checking import check_model
from .model import Model, Parameter, Temperature, Values
from .recent import Lags, WinStayLoseShift
from .terms import COIN, HABITS, LAST_CHOICE, ORDER, SIDE
from .totals import (
    GreedyOnIncome,
    GreedyOnPayoff,
    MatchingToIncome,
    PayoffWithBonus,
    SoftmaxOnPayoff,
)
from .values import Bari2019, Forgetting, Hattori2019, PolicyCompression

LEARNER = PolicyCompression()
_RULES = (
    SoftmaxOnPayoff(),
    MatchingToIncome(),
    GreedyOnPayoff(),
    GreedyOnIncome(),
    PayoffWithBonus(),
    LEARNER,
    Forgetting(),
    Hattori2019(),
    Bari2019(),
    Lags(),
    WinStayLoseShift(),
)
#: The built-in rules, by name.
MODELS: Mapping[str, Model] = MappingProxyType({model.name: model for model in _RULES})
#: The terms that ignore reward and can be added to any rule, by name.
TERMS: Mapping[str, Model] = MappingProxyType(
    {term.name: term for term in (SIDE, ORDER, LAST_CHOICE, *HABITS)}
)


def _letters(name: str) -> str:
    return "".join(filter(str.isalnum, name.lower()))


def find_model(model: Model | str) -> Model:
    """A model itself, or the built-in one of that name. Case, spaces, - and _ do not count."""
    if isinstance(model, Model):
        if not type(model).__module__.startswith(f"{__package__}."):
            check_model(model)
        return model
    if not isinstance(model, str):
        raise MatchingError(f"a model is a name or an instance of Model, not {model!r}")
    known = {**MODELS, **TERMS, COIN.name: COIN}
    for name, built_in in known.items():
        if _letters(name) == _letters(model):
            return built_in
    raise MatchingError(f"there is no model {model!r}; use {short_list(known, len(known))}")


@dataclass(frozen=True)
class Rule:
    """Models whose logits add up, and all their parameters as constrained."""

    name: str
    parts: tuple[Model, ...]
    parameters: tuple[Parameter, ...]

    @property
    def uses_reward(self) -> bool:
        return any(part.uses_reward for part in self.parts)

    @functools.cached_property
    def by_name(self) -> dict[str, Parameter]:
        return {parameter.name: parameter for parameter in self.parameters}

    def plus(self, term: Model) -> "Rule":
        """This rule with one more term, unless it has it already."""
        if term in self.parts:
            return self
        if clash := [each.name for each in term.parameters if each.name in self.by_name]:
            raise MatchingError(f"{self.name} and {term.name} both have {short_list(clash)}")
        name = f"{self.name} + {term.name}"
        return Rule(name, (*self.parts, term), self.parameters + tuple(term.parameters))

    def in_units(self, reward_unit: float) -> "Rule":
        """This rule for rewards of that size, so that a change of unit changes no fit."""
        parameters = tuple(
            replace(
                each,
                low=each.low * min(1, reward_unit),
                high=each.high * max(1, reward_unit),
                default=each.default * reward_unit,
            )
            if each.in_reward_units
            else each
            for each in self.parameters
        )
        return replace(self, parameters=parameters)

    def constrained(self, fixed: Mapping[str, float], bounds: Mapping[str, Interval]) -> "Rule":
        """This rule with some parameters held at a value, and some kept within a range."""
        if both := fixed.keys() & bounds.keys():
            raise MatchingError(f"{short_list(sorted(both))} cannot be both fixed and bounded")
        parameters = dict(self.by_name)
        for name, value in fixed.items():
            self.check(name, value)
            parameters[name] = replace(parameters[name], default=float(value), fixed=True)
        for name, ends in bounds.items():
            if np.shape(ends) != (2,):
                raise MatchingError(f"the bounds of {name} must be (low, high), not {ends!r}")
            low, high = ends
            if low == 0 and isinstance(parameters.get(name), Temperature):
                low = parameters[name].low
            self.check(name, [low, high])
            if not low < high:
                raise MatchingError(f"the bounds of {name} must be low, then high: {low}, {high}")
            # A low bound of exactly 0 would stand for a learning rate's own floor.
            low = low or 1e-12
            parameters[name] = replace(parameters[name], low=low, high=high, fixed=False)
        return replace(self, parameters=tuple(parameters.values()))

    def check(self, name: str, values: Any) -> None:
        """Refuse a parameter that the rule lacks, or values outside its range."""
        if name not in self.by_name:
            raise MatchingError(
                f"{self.name} has no parameter {name!r}; it has {short_list(self.by_name, 30)}"
            )
        parameter, numbers = self.by_name[name], np.asarray(values)
        if (
            numbers.dtype.kind not in "iuf"
            or not ((numbers >= parameter.low) & (numbers <= parameter.high)).all()
        ):
            raise MatchingError(
                f"{name} must be between {parameter.low:g} and {parameter.high:g}, not {values}"
            )

    def logit(self, p: Values, memories: Sequence[Values], first_named: Any) -> Any:
        """The logit of the first option, from each part's memory."""
        return sum(
            self.by_name[name].to_weight(p[name]) * predictor
            for part, memory in zip(self.parts, memories, strict=True)
            for name, predictor in part.predictors(
                p, {**memory, "first_named": first_named}
            ).items()
        )


def assemble(
    model: Model | str, terms: Sequence[Model | str] = (), *, published_side: bool = True
) -> Rule:
    """A model with its own terms and these. Without `published_side`, it has no side bias yet."""
    main = find_model(model)
    rule = Rule(main.name, (main,), tuple(main.parameters))
    for term in main.terms:
        if published_side or term is not SIDE:
            rule = replace(rule.plus(term), name=main.name)
    for added in [terms] if isinstance(terms, str | Model) else terms:
        rule = rule.plus(find_model(added))
    return rule
