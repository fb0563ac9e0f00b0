"""Differences between two subjects that were run independently."""

from dataclasses import dataclass

from ..arrays import Interval
from ..confidence import difference_interval
from ..result import Block, Result, show
from .sensitivity import Sensitivity
from .verdict import ChoiceAnalysis

# A reader calls two subjects different if any row says so. The rows amount to about three tests,
# so each interval is widened from 1.96 standard errors to 2.39, and together they hold in 95%.
JOINT = 2.39 / 1.96


@dataclass(frozen=True)
class Difference(Result):
    """The first subject's estimate minus the second's.

    Attributes:
        difference: The value, or None.
        ci: Its interval, or None.
        reason: Why either is None.
    """

    difference: float | None = None
    ci: Interval | None = None
    reason: str | None = None


@dataclass(frozen=True)
class Contrast(Result):
    """The first subject minus the second, with intervals that all hold at once in 95%.

    Attributes:
        richer_share: The difference in the share of responses on the richer button.
        sensitivity_unreinforced: That in the slope through unreinforced responses.
        sensitivity_total: That in the slope through all responses.
        log10_bias: That in the bias of the unreinforced line, log10 b.
        ln_bias: The same in natural logarithms.
        estimated_beta: That in beta. It is given only when one rule describes both subjects.
        parameter: The name of that rule's leading parameter, such as "beta" or "lapse".
        rule_parameter: The difference in it, which is far more precise than that in sensitivity.
    """

    richer_share: Difference
    sensitivity_unreinforced: Difference
    sensitivity_total: Difference
    log10_bias: Difference
    ln_bias: Difference
    estimated_beta: Difference
    parameter: str | None
    rule_parameter: Difference

    def blocks(self) -> list[Block]:
        shown = {
            self.parameter or "rule's parameter": self.rule_parameter,
            "share on the richer button": self.richer_share,
            "sensitivity, unreinforced": self.sensitivity_unreinforced,
            "sensitivity, total": self.sensitivity_total,
            "bias, log10 b": self.log10_bias,
        }
        rows = [[name, show(d.difference, d.ci), d.reason or ""] for name, d in shown.items()]
        return [[["", "first - second [95% CI]", ""], *rows]]


def _subtract(a: float, a_ci: Interval, b: float, b_ci: Interval) -> Difference:
    return Difference(a - b, difference_interval(a, a_ci, b, b_ci, JOINT))


def _of_lines(a: Sensitivity, b: Sensitivity, name: str) -> Difference:
    if a.reason or b.reason:
        return Difference(
            reason=f"{'first' if a.reason else 'second'} subject: {a.reason or b.reason}"
        )
    first, second = getattr(a, name), getattr(b, name)
    if a.ci_reason or b.ci_reason:
        return Difference(first - second, reason=a.ci_reason or b.ci_reason)
    return _subtract(first, getattr(a, f"{name}_ci"), second, getattr(b, f"{name}_ci"))


def _of_shares(a: ChoiceAnalysis, b: ChoiceAnalysis) -> Difference:
    if a.richer_share is None or b.richer_share is None:
        return Difference(reason="one of the two has no estimate")
    if a.richer_share_ci is None or b.richer_share_ci is None:
        return Difference(a.richer_share - b.richer_share, reason="one of the two has no interval")
    return _subtract(a.richer_share, a.richer_share_ci, b.richer_share, b.richer_share_ci)


def _of_rules(a: ChoiceAnalysis, b: ChoiceAnalysis) -> tuple[str | None, Difference]:
    first, second = a.description, b.description
    for which, rule in (("first", first), ("second", second)):
        if not (rule.uses_reward and rule.parameters):
            reason = rule.reason or "no sign that it uses reward"
            return None, Difference(reason=f"{which} subject: {reason}")
    if (first.name, first.fixed) != (second.name, second.fixed):
        return None, Difference(reason="not compared, as their closest rules are not the same")
    name = next(iter(first.parameters))
    return name, _subtract(
        first.parameters[name],
        first.intervals[name],
        second.parameters[name],
        second.intervals[name],
    )


def compare_analyses(a: ChoiceAnalysis, b: ChoiceAnalysis) -> Contrast:
    """Compare two subjects that were run independently on one design.

    Args:
        a: The first subject's analysis.
        b: The second's.

    Returns:
        `a` minus `b` in the share on the richer button, both sensitivities and bias, and in the
        rule's leading parameter if one rule describes both.
    """
    parameter, of_rules = _of_rules(a, b)
    no_beta = Difference(reason=of_rules.reason or f"{a.rule} has no temperature")
    return Contrast(
        richer_share=_of_shares(a, b),
        sensitivity_unreinforced=_of_lines(a.unreinforced, b.unreinforced, "sensitivity"),
        sensitivity_total=_of_lines(a.total, b.total, "sensitivity"),
        log10_bias=_of_lines(a.unreinforced, b.unreinforced, "log10_bias"),
        ln_bias=_of_lines(a.unreinforced, b.unreinforced, "ln_bias"),
        estimated_beta=of_rules if parameter == "beta" else no_beta,
        parameter=parameter,
        rule_parameter=of_rules,
    )
