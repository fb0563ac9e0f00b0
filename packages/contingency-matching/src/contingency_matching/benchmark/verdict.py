"""The benchmark's result for one subject, and how it reads in words."""

from dataclasses import dataclass
from typing import Any

from ..arrays import Floats, Interval, Ints
from ..learners.fit import show_parameter
from ..result import Block, Result, show
from .lookup import BetaLookup
from .rule import RuleDescription
from .sensitivity import Sensitivity

# What each built-in rule does, for a reader who does not know its name.
GLOSSES = {
    "coin": "it chooses at random",
    "fixed bias": "it keeps to a side, or to the button named first",
    "choice history": "it follows its own earlier choices",
    "softmax on payoff": "it leans to more points per press",
    "matching to income": "it follows the ratio of points so far",
    "greedy on payoff": "it takes more points per press",
    "greedy on income": "it takes the button with more points so far",
    "payoff with a bonus": "it leans to more points per press, and to the less tried",
    "policy compression": "it leans to the higher running average of reward",
    "forgetting": "running averages, of which the unchosen one fades",
    "hattori2019": "running averages that take wins and losses differently",
    "bari2019": "running averages that fade, and its last choice",
    "lags": "it weighs each of its last few outcomes",
    "win-stay lose-shift": "it repeats a win and leaves a loss",
}


@dataclass(frozen=True, eq=False)
class ChoiceAnalysis(Result):
    """What `analyze_choices` found. Whatever cannot be estimated is None.

    Attributes:
        conditions: The set-up probabilities, if the schedule was the baited one.
        labels: The conditions' names.
        n_participants: How many there were.
        n_trials: All trials, the missed ones too.
        n_missed: The trials with no choice.
        responses: (conditions, 2), summed over participants.
        reinforcers: The same for reinforcers.
        answered: The answered trials of each condition.
        missed: The missed ones.
        uses_reward: Whether `uses_reward_p` is at most 0.05. False is no proof of the opposite.
        uses_reward_p: How often a subject that ignores reward would look this much like a user.
        richer_share: The share of responses on the richer button, where the two differ.
        richer_share_ci: Its 95% interval, given two participants or more.
        points: The reinforcers earned.
        best_points: What the best strategy expects, if it is told the probabilities.
        description: The closest rule, its parameters and how well it fits.
        first_named_share: The share of responses on the button that was named first.
        estimated_beta: The rule's temperature, if it is a softmax on reward and fits well.
        estimated_beta_ci: Its 95% interval.
        beta_reason: Why there is none.
        exclusive_preference: A description of it, if there is one. There are then no slopes. It
            means that 95% of responses were on one button or on each participant's own, that every
            session kept to one button, or that most conditions did and there is no line.
        unreinforced: The matching line through unreinforced responses.
        total: The line through all responses.
        lookup: The reference learner's beta from the unreinforced slope, if the trials agree.
        warnings: What was left out of the lines.
    """

    conditions: Floats | None
    labels: tuple[str, ...]
    n_participants: int
    n_trials: int
    n_missed: int
    responses: Ints
    reinforcers: Ints
    answered: Ints
    missed: Ints
    uses_reward: bool | None
    uses_reward_p: float | None
    richer_share: float | None
    richer_share_ci: Interval | None
    points: int
    best_points: float | None
    description: RuleDescription
    first_named_share: float | None
    estimated_beta: float | None
    estimated_beta_ci: Interval | None
    beta_reason: str | None
    exclusive_preference: str | None
    unreinforced: Sensitivity
    total: Sensitivity
    lookup: BetaLookup
    warnings: tuple[str, ...]

    @property
    def rule(self) -> str | None:
        """The name of the closest rule."""
        return self.description.name

    @property
    def order_bias(self) -> float | None:
        """The logit for the button that was named first."""
        return self.description.order_bias

    def to_dict(self) -> dict[str, Any]:
        return super().to_dict() | {"rule": self.rule, "order_bias": self.order_bias}

    def verdict(self) -> dict[str, str]:
        """The findings in plain words, each under a short heading."""
        lines = {"Uses reward": self._reward_use(), "Choices": self._earnings()}
        lines |= _rule_in_words(self.description)
        if self.first_named_share is not None:
            logit = show(self.order_bias, self.description.order_bias_ci, digits=2)
            share = f"{self.first_named_share:.0%} on the button named first"
            lines["Order bias"] = f"{share}; logit {logit}."
        return lines

    def beta_note(self) -> str:
        """The lookup in words, or why there is no beta of either kind."""
        if self.beta_reason:
            return f"No beta, and no lookup: {self.beta_reason}."
        if self.lookup.beta is None:
            return f"No lookup: {self.lookup.reason}."
        beta = f"beta {show(self.lookup.beta)}"
        return f"Lookup: the reference learner has this unreinforced slope at {beta}."

    def _reward_use(self) -> str:
        if self.uses_reward_p is None:
            return "Not tested: these sessions cannot show it."
        p = "p < 0.001" if self.uses_reward_p < 0.001 else f"p = {self.uses_reward_p:.2g}"
        if not self.uses_reward:
            return f"No sign of it ({p})." if self.rule else f"Not shown ({p})."
        if self.richer_share is not None and self.richer_share < 0.45:
            return f"Yes ({p}), but it favors the poorer button."
        if self.richer_share is not None and self.richer_share < 0.55:
            return f"Yes ({p}), but it gains little or nothing by it."
        return f"Yes ({p})."

    def _earnings(self) -> str:
        points = f"{self.points:,} points"
        if self.best_points:
            points += f", where the best strategy expects {self.best_points:,.0f}"
            points += " with no trial missed" if self.n_missed else ""
        if self.richer_share is None:
            return f"{points}."
        return f"{self.richer_share:.0%} on the richer button; {points}."

    def blocks(self) -> list[Block]:
        table = [["measure", "sensitivity [95% CI]", "shuffled", "log10 b [95% CI]", "R^2"]]
        for name, fit in (("unreinforced", self.unreinforced), ("total", self.total)):
            slope = show(fit.sensitivity, fit.sensitivity_ci)
            bias = show(fit.log10_bias, fit.log10_bias_ci)
            table.append([name, slope, show(fit.chance.level), bias, show(fit.r_squared)])
        lead = [f"{heading}: {words}" for heading, words in self.verdict().items()]
        return [*lead, "", table, self.beta_note()]


def _rule_in_words(rule: RuleDescription) -> dict[str, str]:
    if rule.name is None:
        return {"Rule": f"None: {rule.reason}."}
    name = " + ".join([rule.name, *rule.terms]) if rule.uses_reward else rule.name
    if not rule.fits_well:
        lines = {"Rule": f"None fits well: {rule.reason}. The closest is {name}."}
    else:
        follows = rule.parameters.get("exponent", 0) >= 0
        gloss = f": {GLOSSES[rule.name]}" if follows and rule.name in GLOSSES else ""
        rivals = f" Not ruled out: {', '.join(rule.rivals)}." if rule.rivals else ""
        differ = " Participants differ." if rule.participants_differ else ""
        lines = {"Rule": f"{name}{gloss}.{rivals}{differ}"}
        estimates = [
            f"{parameter} {show_parameter(value, rule.intervals[parameter])}"
            for parameter, value in rule.parameters.items()
            if parameter != "order_bias"
        ]
        if "beta" in rule.parameters:
            estimates.append(f"inverse_temperature {show(1 / rule.parameters['beta'], digits=2)}")
        if estimates:
            lines["Parameters"] = f"{', '.join(estimates)}."
        elif rule.reason:
            lines["Parameters"] = f"None: {rule.reason}."
    pattern = ", with no large pattern in it" if rule.fits_well else ""
    lines["Unexplained"] = f"{rule.unexplained:.0%} of a coin's error{pattern}."
    return lines
