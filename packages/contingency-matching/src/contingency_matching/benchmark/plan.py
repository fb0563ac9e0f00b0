"""How many trials and participants a precision needs, by simulating the reference learner."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from numpy.typing import ArrayLike

from ..arrays import Seed, generator
from ..errors import MatchingError, check_count
from ..law.fitting import fit_matching
from ..learners.reference import fit_learner
from ..learners.rules import DEFAULT_CONDITIONS, DEFAULT_LEARNING_RATE, check_conditions
from ..learners.simulate import Sessions, simulate_sessions
from ..result import Block, Result, show, to_csv
from .chance import ChanceLevel
from .sensitivity import over_participants

N_EXPERIMENTS = 200
ASSURANCE = 0.8
# Trials of the one large experiment whose interval for beta is scaled to each design.
PILOT_TRIALS = 50_000


@dataclass(frozen=True)
class Design(Result):
    """`half_width` is None when the design too often gives no interval."""

    n_participants: int
    n_trials: int
    total_trials: int
    half_width: float | None


@dataclass(frozen=True)
class Plan(Result):
    """How precise each design would be, and the smallest one that is precise enough.

    Attributes:
        measure: "unreinforced", "total" or "beta".
        precision: The half-width of the 95% interval that was asked for.
        beta: The temperature of the simulated subject.
        recommended: The design with the fewest trials in all that reaches `precision`, if any does.
        designs: Every design tried. Each has `n_participants`, `n_trials` per condition,
            `total_trials` and `half_width`, which is None if it too often gives no interval.
        warnings: A note if no design is enough.
    """

    measure: str
    precision: float
    beta: float
    recommended: Design | None
    designs: tuple[Design, ...]
    warnings: tuple[str, ...]

    def to_csv(self) -> str:
        """The designs as CSV text, a row each."""
        return to_csv([design.to_dict() for design in self.designs])

    def blocks(self) -> list[Block]:
        rows: dict[int, list[str]] = {}
        for design in self.designs:
            rows.setdefault(design.n_participants, []).append(show(design.half_width))
        trials = dict.fromkeys(f"{design.n_trials} trials" for design in self.designs)
        table = [["participants", *trials], *([str(n), *cells] for n, cells in rows.items())]
        what = f"the {self.measure} sensitivity, met in {ASSURANCE:.0%} of experiments"
        if self.measure == "beta":
            what = "ln beta, on average"
        blocks: list[Block] = [
            f"Half-width of the 95% interval for {what} (beta {self.beta:g})",
            table,
        ]
        if best := self.recommended:
            size = f"{best.n_participants} participants x {best.n_trials} trials per condition"
            blocks += ["", f"For +/-{self.precision:g}: {size} ({best.total_trials} trials in all)"]
        return blocks


def _sensitivity_width(run: Sessions, n_participants: int, unreinforced: bool) -> float:
    widths = []
    shape = (N_EXPERIMENTS, -1, *run.responses.shape[1:])
    counts = (
        array.reshape(shape)[:, :n_participants] for array in (run.responses, run.reinforcers)
    )
    for responses, earned in zip(*counts, strict=True):
        line = fit_matching(responses.sum(axis=0), earned.sum(axis=0), unreinforced=unreinforced)
        ci = over_participants(line, responses, earned, unreinforced, ChanceLevel()).sensitivity_ci
        widths.append((ci[1] - ci[0]) / 2 if ci else math.inf)
    return sorted(widths)[round(ASSURANCE * N_EXPERIMENTS) - 1]


def _beta_widths(run: Sessions, participants: Sequence[int]) -> list[float]:
    ci = fit_learner(run.choices, run.rewards).beta_ci
    width = math.log(ci[1] / ci[0]) / 2 if ci else math.inf
    return [width * math.sqrt(len(run.choices) / n) for n in participants]


def plan_experiment(
    precision: float,
    conditions: ArrayLike = DEFAULT_CONDITIONS,
    *,
    measure: str = "unreinforced",
    beta: float = 0.2,
    learning_rate: float = DEFAULT_LEARNING_RATE,
    trials: Sequence[int] = (50, 100, 200, 500, 1000),
    participants: Sequence[int] = (3, 4, 6, 8, 16, 32),
    seed: Seed = 0,
) -> Plan:
    """Find the smallest design whose 95% interval is at most `precision` on either side.

    For a sensitivity, it simulates 200 experiments of the reference learner per design, and gives
    the half-width that 80% of them meet. For beta, it fits one experiment of 50,000 trials per
    session length with `fit_learner`, and scales that interval by the square root of the number
    of participants.

    Args:
        precision: The largest half-width that is acceptable. For beta it is that of ln beta, so
            0.1 is about 10%.
        conditions: The pairs of set-up probabilities that will be run.
        measure: The "unreinforced" or "total" sensitivity, or "beta".
        beta: The temperature that the subject is expected to have.
        learning_rate: The learning rate that it is expected to have.
        trials: The numbers of trials per condition to try, each at most 100,000.
        participants: The numbers of participants to try, each at most 1,000.
        seed: For the simulations: a number, or a numpy generator.

    Returns:
        Every design's half-width, and the design to use.

    Raises:
        MatchingError: If a value is out of range, or a design is too large to simulate.
    """
    pairs, rng = check_conditions(conditions), generator(seed)
    if measure not in ("unreinforced", "total", "beta"):
        raise MatchingError(f"the measure must be unreinforced, total or beta, not {measure!r}")
    if not 0 < precision < math.inf:
        raise MatchingError(f"the precision must be above 0, such as 0.1, not {precision}")
    trials = sorted({check_count("the number of trials", n) for n in trials})
    sizes = sorted({check_count("the number of participants", n) for n in participants})
    if not trials or not sizes or sizes[-1] > 1000 or trials[-1] > 100_000:
        raise MatchingError("plan for 1 to 1,000 participants and 1 to 100,000 trials")
    designs = []
    for n_trials in reversed(trials):  # A design too large to simulate is refused first.
        per_participant, of_beta = n_trials * len(pairs), measure == "beta"
        n = math.ceil(PILOT_TRIALS / per_participant) if of_beta else N_EXPERIMENTS * sizes[-1]
        run = simulate_sessions(
            beta, pairs, n_trials, n, learning_rate=learning_rate, seed=rng, keep_trials=of_beta
        )
        if of_beta:
            widths = _beta_widths(run, sizes)
        else:
            widths = [_sensitivity_width(run, size, measure == "unreinforced") for size in sizes]
        for size, width in zip(sizes, widths, strict=True):
            designs.append(
                Design(size, n_trials, size * per_participant, width if width < math.inf else None)
            )
    designs.sort(key=lambda design: (design.n_participants, design.n_trials))
    enough = [d for d in designs if d.half_width is not None and d.half_width <= precision]
    best = min(enough, key=lambda d: (d.total_trials, d.half_width), default=None)
    advice = f"no design here reaches {precision:g}; try more --participants or --trials"
    return Plan(measure, precision, beta, best, tuple(designs), () if best else (advice,))
