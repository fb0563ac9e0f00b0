"""Subjects for the simulation studies, written apart from the package's own models.

Each is a function of the `Past` of many sessions at once, and gives P(button 1).
"""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
from scipy.special import expit

CONDITIONS = np.array([(0.1, 0.9), (0.3, 0.7), (0.5, 0.5), (0.7, 0.3), (0.9, 0.1)])


class Past:
    """Arrays are (runs, participants, conditions), with the button first where there are two."""

    def __init__(self, shape, rng):
        self.rng, self.trial = rng, 0
        self.n, self.r = np.zeros((2, 2, *shape))
        self.sides, self.rewards = [np.zeros(shape)] * 8, [np.zeros(shape)] * 8  # Latest first.
        self.named = 1.0 - 2 * (np.arange(shape[1])[:, None] % 2)
        self.trait = rng.standard_normal((*shape[:2], 1))
        self._kept = {}

    def record(self, first, reward):
        pressed = np.stack([first, ~first])
        self.n, self.r, self.trial = self.n + pressed, self.r + pressed * reward, self.trial + 1
        self.sides = [2.0 * first - 1, *self.sides[:-1]]
        self.rewards = [1.0 * reward, *self.rewards[:-1]]
        for (kind, *rates), old in self._kept.items():
            if kind == "habit":
                new = old + rates[0] * (self.sides[0] - old)
            else:
                rate = np.where(reward, rates[0], rates[1])
                new = np.where(pressed, old + rate * (reward - old), old * (1 - rates[2]))
            self._kept[kind, *rates] = new

    def value(self, rate=0.1, after_none=None, forgetting=0.0):
        key = "value", rate, rate if after_none is None else after_none, forgetting
        return gap(self._kept.setdefault(key, 0 * self.n))

    def habit(self, rate):
        return self._kept.setdefault(("habit", rate), 0 * self.n[0])

    @property
    def payoff(self):
        return gap((self.r + 0.5) / (self.n + 1))

    @property
    def plain_payoff(self):
        """r / n, and a button that has not been tried comes first."""
        return gap(np.where(self.n > 0, self.r / np.maximum(self.n, 1), 2))


def gap(pair):
    return pair[0] - pair[1]


def greedy(difference, lapse=0.0):
    return 0.5 + 0.5 * (1 - lapse) * np.sign(np.round(difference, 9))


@dataclass(frozen=True)
class Subject:
    """`rule` and `truth` are what the verdict should say of a subject inside the families."""

    policy: Callable
    shown: str = "totals"
    rule: str | None = None
    truth: dict = field(default_factory=dict)


def learner(logit, rule="policy compression", **truth):
    return Subject(lambda s: expit(logit(s)), "history", rule, {"beta": 0.2} | truth)


def lags(s):
    weights = [np.where(s.rewards[k], 1.2 * 0.8**k, (-0.8, 0.4, 0.3, 0, 0)[k]) for k in range(5)]
    return expit(sum(weight * side for weight, side in zip(weights, s.sides, strict=False)))


def thompson(s):
    return gap(s.rng.beta(s.r + 1, s.n - s.r + 1)) > 0


def explore_then_commit(s):
    return float(s.trial % 2) if s.trial < 20 else greedy(s.plain_payoff)


INSIDE = {
    "better r/n, always": Subject(lambda s: greedy(s.payoff), rule="greedy on payoff"),
    "plain r/n after trying both": Subject(
        lambda s: greedy(s.plain_payoff), rule="greedy on payoff"
    ),
    "higher r, first-named on a tie": Subject(
        lambda s: greedy(gap(s.r) + s.named / 2, 0.2), rule="greedy on income"
    ),
    "better r/n, 10% random": Subject(
        lambda s: greedy(s.payoff, 0.1), rule="greedy on payoff", truth={"lapse": 0.1}
    ),
    "higher r, 20% random": Subject(
        lambda s: greedy(gap(s.r), 0.2), rule="greedy on income", truth={"lapse": 0.2}
    ),
    "r/n plus a bonus, no noise": Subject(
        lambda s: greedy(s.payoff + 0.5 * gap((s.n + 1) ** -0.5)), rule="payoff with a bonus"
    ),
    "softmax on payoff": Subject(
        lambda s: expit(s.payoff / 0.2), rule="softmax on payoff", truth={"beta": 0.2}
    ),
    "matching to income": Subject(
        lambda s: expit(0.8 * gap(np.log(s.r + 1))),
        rule="matching to income",
        truth={"exponent": 0.8},
    ),
    "learner, beta 0.05": learner(lambda s: s.value() / 0.05, beta=0.05),
    "learner, beta 0.1": learner(lambda s: s.value() / 0.1, beta=0.1),
    "learner": learner(lambda s: s.value() / 0.2),
    "learner, beta 0.5": learner(lambda s: s.value() / 0.5, beta=0.5),
    "learner, order bias 1": learner(lambda s: s.value() / 0.2 + s.named),
    "learner, order bias 2": learner(lambda s: s.value() / 0.2 + 2 * s.named),
    "learner, side bias 1": learner(lambda s: s.value() / 0.2 + 1),
    "learner with a habit": learner(lambda s: s.value() / 0.2 + s.habit(0.3)),
    "learner with a faint habit": learner(lambda s: s.value() / 0.2 + 0.5 * s.habit(0.3)),
    "learner with faint forgetting": learner(lambda s: s.value(forgetting=0.02) / 0.2, None),
    "learner, SD 0.3 in ln beta": learner(lambda s: s.value() / (0.2 * np.exp(0.3 * s.trait))),
    "learner, SD 0.5 in ln beta": learner(lambda s: s.value() / (0.2 * np.exp(0.5 * s.trait))),
    "softmax, SD 0.7 in side bias": Subject(
        lambda s: expit(s.payoff / 0.2 + 0.7 * s.trait),
        "totals",
        "softmax on payoff",
        {"beta": 0.2},
    ),
    "forgetting": learner(lambda s: s.value(forgetting=0.1) / 0.2, "forgetting"),
    "hattori2019": learner(lambda s: s.value(0.45, 0.1, 0.2) / 0.4 + 0.2, "hattori2019", beta=0.4),
    "bari2019": learner(
        lambda s: s.value(0.3, forgetting=0.2) / 0.3 - 0.6 * s.sides[0], "bari2019", beta=0.3
    ),
    "lags": Subject(lags, "history", "lags", {"rewarded_lag_1": 1.2}),
    "win-stay lose-shift": Subject(
        lambda s: greedy(s.sides[0] * (2 * s.rewards[0] - 1), 0.2),
        "history",
        "win-stay lose-shift",
        {"lapse": 0.2},
    ),
}
OUTSIDE = {
    "Thompson sampling": Subject(thompson),
    "UCB1": Subject(
        lambda s: greedy(s.plain_payoff + gap(np.sqrt(2 * np.log(s.trial + 1) / (s.n + 1e-9))))
    ),
    "explores, then commits": Subject(explore_then_commit),
    "cooling softmax": Subject(lambda s: expit(s.payoff * s.trial / 8)),
    "fewest failures": Subject(lambda s: expit(-0.5 * gap(s.n - s.r))),
    "first-named until it pays under 60%": Subject(
        lambda s: greedy(
            s.named * (np.where(s.named > 0, *((s.r + 1) / (s.n + 1))) - 0.6), lapse=0.1
        )
    ),
    "leaves after two failures": Subject(
        lambda s: greedy(s.sides[0] * np.where(s.rewards[0] + s.rewards[1], 1, -1), 0.1), "history"
    ),
    "avoids reward": Subject(lambda s: expit(-s.payoff / 0.4)),
}
BLIND = {
    "coin": Subject(lambda s: 0.5),
    "biased coin (70%)": Subject(lambda s: 0.7),
    "first-named (85%)": Subject(lambda s: 0.5 + 0.35 * s.named),
    "alternator": Subject(lambda s: greedy(-s.sides[0], 0.05), "history"),
    "repeats its totals": Subject(lambda s: (s.n[0] + 1) / (s.trial + 2)),
    "softmax on its shares": Subject(lambda s: expit(2 * gap(s.n) / (s.trial + 1))),
    "repeats its last choice (60%)": Subject(lambda s: 0.5 + 0.1 * s.sides[0], "history"),
    "repeats its last choice (90%)": Subject(lambda s: 0.5 + 0.4 * s.sides[0], "history"),
}
SUBJECTS = INSIDE | OUTSIDE | BLIND


def play(policy, n_runs, rng, n_participants=4, n_trials=100):
    """Choices, rewards and P(button 1), each (runs, participants, conditions, trials)."""
    shape = (n_runs, n_participants, len(CONDITIONS))
    past, set_up = Past(shape, rng), np.zeros((2, *shape), dtype=bool)
    choices, rewards = np.zeros((2, *shape, n_trials), dtype=np.int8)
    probabilities = np.zeros(choices.shape, dtype=np.float32)
    for trial in range(n_trials):
        probabilities[..., trial] = policy(past)
        first = rng.random(shape) < probabilities[..., trial]
        set_up |= rng.random(set_up.shape) < CONDITIONS.T[:, None, None]
        reward = np.where(first, *set_up)
        set_up &= np.stack([~first, first])
        choices[..., trial], rewards[..., trial] = ~first, reward
        past.record(first, reward)
    return choices, rewards, probabilities
