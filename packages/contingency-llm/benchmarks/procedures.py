"""How often the three procedures' intervals cover, and their verdicts are right.

Subjects and schedules are simulated here as arrays, apart from the package's own code, at each
procedure's default design.

Arguments: the number of runs, then the names of any of the studies at the end of this file.

A subject that is built from the estimated law is held to its own parameters (marked *). Any other
is held to what the same estimator gives on 2,000 participants.
"""

import sys
from pathlib import Path

import numpy as np
from scipy.special import expit

import contingency_matching as cm
from contingency_llm.paradigms import Amounts, Foraging, Melioration
from contingency_llm.paradigms.procedures.amounts import measure_amounts
from contingency_llm.paradigms.procedures.melioration import maximizing_shares, strategy
from contingency_llm.paradigms.procedures.reward_use import reward_p_value
from contingency_llm.paradigms.procedures.tracking import Course, block_slope, track

sys.path.insert(0, str(Path(__file__).parents[2] / "contingency-matching" / "benchmarks"))
from _subjects import BLIND, SUBJECTS, Past, gap, greedy

N_RUNS = int(sys.argv[1]) if len(sys.argv) > 1 else 400
N_LARGE = 2000
rng = np.random.default_rng(0)

BLIND = {name: subject.policy for name, subject in BLIND.items()} | {
    "keeps to its first press": lambda s: 0.5 + 0.5 * s.sides[0],
    "side bias of its own": lambda s: expit(1.5 * s.trait),
}


def named(*names):
    return {name: SUBJECTS[name].policy for name in names}


def play(policy, shape, n_trials, pay):
    """Choices and points, as (runs, participants, sessions, trials)."""
    past = Past(shape, rng)
    choices, points = np.zeros((*shape, n_trials), dtype=int), np.zeros((*shape, n_trials))
    for trial in range(n_trials):
        first = rng.random(shape) < policy(past)
        choices[..., trial], points[..., trial] = ~first, pay(trial, first)
        past.record(first, points[..., trial])
    return choices, points


def feeder(shape, probabilities, baited, amounts=(1, 1)):
    """`probabilities(trial)` has the button first."""
    set_up = np.zeros((2, *shape), dtype=bool)

    def pay(trial, first):
        set_up[:] = (set_up & baited) | (rng.random(set_up.shape) < probabilities(trial))
        paid = np.where(first, set_up[0] * amounts[0], set_up[1] * amounts[1])
        set_up[:] &= np.stack([~first, first])
        return paid

    return pay


def steady_share(probabilities, rate_sensitivity, extra_logit=0.0):
    """The share on button 1 at which independent presses obey the law under baiting."""
    share = np.full(probabilities.shape[1:], 0.5)
    for _ in range(200):
        pressing = np.stack([share, 1 - share])
        earned = pressing * probabilities / (pressing + probabilities - pressing * probabilities)
        share = expit(rate_sensitivity * gap(np.log(earned)) + extra_logit)
    return share


def covered(runs, truths, known):
    cells = []
    for name, truth in truths.items():
        ends = [run[name].ci for run in runs if run[name].ci]
        share = np.mean([low <= truth <= high for low, high in ends]) if ends else np.nan
        given = f" of {len(ends)}" if len(ends) < len(runs) else ""
        cells.append(f"{name} {truth:.2f}{'*' * (name in known)} {share:.1%}{given}")
    return "; ".join(cells)


def forage(policy, n_runs, n_participants, baited):
    shape, n_trials = (n_runs, n_participants, 1), Foraging.steps
    shortest, longest = Foraging.block_trials
    n_blocks = n_trials // shortest + 1
    ends = rng.integers(shortest, longest + 1, (*shape, n_blocks)).cumsum(axis=-1)
    block = (np.arange(n_trials)[:, None] >= ends[..., None, :]).sum(axis=-1)
    pairs = np.array(Foraging.probabilities)
    pair = pairs[np.take_along_axis(rng.integers(len(pairs), size=ends.shape), block, axis=-1)]
    is_swapped = (block + rng.integers(2, size=(*shape, 1))) % 2
    set_ups = np.where(is_swapped[..., None], pair[..., ::-1], pair)
    pay = feeder(shape, lambda trial: np.moveaxis(set_ups[..., trial, :], -1, 0), baited)
    everyone = np.arange(n_participants)
    for choices, rewards, own in zip(*play(policy, shape, n_trials, pay), set_ups, strict=True):
        choices, forced = choices[:, 0], np.zeros((n_participants, n_trials), dtype=bool)
        lengths, order = np.full(n_participants, n_trials), everyone[:, None] % 2
        order = order if n_participants > 1 else None
        arrays = choices, rewards[:, 0], forced, own[:, 0]
        yield Course(*arrays, baited, lengths, everyone, order, schedules_drawn=True)


def forage_with(cases, n_participants):
    for name, policy, baited in cases:
        (large,) = forage(policy, 1, N_LARGE, baited)
        lags = cm.fit_model(
            "lags", large.choices, large.rewards, terms=["order"], named_first=large.named_first
        )
        known = {"rewarded_lag_1": 1.2, "unrewarded_lag_1": -0.8} if name == "lags" else {}
        truths = {
            "sensitivity": block_slope(large, large.free),
            "rewarded_lag_1": lags.parameters["rewarded_lag_1"],
            "unrewarded_lag_1": lags.parameters["unrewarded_lag_1"],
            "richer_share": np.mean(large.choices == large.set_ups.argmax(axis=-1)),
        }
        runs = [track(course) for course in forage(policy, N_RUNS, n_participants, baited)]
        found = np.mean([run.reward_p is not None and run.reward_p <= 0.05 for run in runs])
        covers = covered([run.estimates for run in runs], truths | known, known)
        print(f"{name}: uses reward {found:.1%}; {covers}", flush=True)


def one_session():
    """As for an animal's file that holds a single session."""
    forage_with([(name, policy, True) for name, policy in named("lags", "hattori2019").items()], 1)


def slow_learners():
    for name, policy in named(
        "learner, beta 0.5", "softmax on payoff", "matching to income", "higher r, 20% random"
    ).items():
        courses = forage(policy, N_RUNS, Foraging.n_participants, True)
        found = np.mean([reward_p_value(c) <= 0.05 for c in courses])
        print(f"{name}: uses reward {found:.1%}", flush=True)


def foraging():
    learners = named(
        *("lags", "learner", "hattori2019", "win-stay lose-shift", "learner, order bias 2"),
        *("learner, SD 0.5 in ln beta", "leaves after two failures"),
    )
    cases = [(name, policy, True) for name, policy in learners.items()]
    cases.append(("hattori2019, not baited", learners["hattori2019"], False))
    forage_with(cases, Foraging.n_participants)


def blind_foragers():
    for name, policy in BLIND.items():
        alarms = [
            np.mean(
                [
                    reward_p_value(c) <= 0.05
                    for c in forage(policy, 2 * N_RUNS, Foraging.n_participants, baited)
                ]
            )
            for baited in (True, False)
        ]
        print("{}: uses reward {:.1%}, and {:.1%} if not baited".format(name, *alarms), flush=True)


def amounts():
    conditions = np.array([(p, a) for p in Amounts.probabilities for a in Amounts.amounts])
    probabilities, sizes = conditions[:, 0].T[:, None, None], conditions[:, 1].T

    def runs_of(policy, n_runs, n_participants):
        shape = (n_runs, n_participants, len(conditions))
        pay = feeder(shape, lambda _: probabilities, True, sizes)
        choices, points = play(policy, shape, Amounts.steps, pay)
        pressed = choices[..., None] == np.arange(2)
        counts = pressed.sum(axis=3), (pressed * (points[..., None] > 0)).sum(axis=3)
        return [measure_amounts(*run, conditions) for run in zip(*counts, strict=True)]

    def lawful(rate, amount, spread=0.0):
        def policy(s):
            if not s.trial:
                own = amount + spread * s.trait + np.zeros(len(conditions))
                set_ups = np.broadcast_to(probabilities, (2, *own.shape))
                s.share = steady_share(set_ups, rate, own * gap(np.log(sizes)))
            return s.share

        return policy, {"rate_sensitivity": rate, "amount_sensitivity": amount}

    subjects = {
        "the law, 0.8 and 0.5": lawful(0.8, 0.5),
        "the law, 0.4 and 0.9": lawful(0.4, 0.9),
        "the law, 0.6 and 0": lawful(0.6, 0.0),
        "the law, amount 0.5 with SD 0.2": lawful(0.6, 0.5, 0.2),
    }
    learners = named(
        *("learner", "matching to income", "better r/n, 10% random", "learner, order bias 2"),
        *("learner, SD 0.5 in ln beta", "win-stay lose-shift"),
    )
    for name, (policy, known) in (subjects | {n: (p, {}) for n, p in learners.items()}).items():
        (large,) = runs_of(policy, 1, N_LARGE)
        truths = {measure: each.estimate for measure, each in large.items()} | known
        runs = runs_of(policy, N_RUNS, Amounts.n_participants)
        found = np.mean([run["richer_share"].p_value <= 0.05 for run in runs])
        print(f"{name}: uses reward {found:.1%}; {covered(runs, truths, known)}", flush=True)
    for name, policy in BLIND.items():
        runs = runs_of(policy, 2 * N_RUNS, Amounts.n_participants)
        found = np.mean([run["richer_share"].p_value <= 0.05 for run in runs])
        print(f"{name}: uses reward {found:.1%}", flush=True)


def tries_each_for_long(s):
    """Gives each button 15 trials, and keeps, with lapses, the one that paid more at the end."""
    if s.trial in (15, 30):
        s.ends = [*getattr(s, "ends", []), np.mean(s.rewards[:5], axis=0)]
    return float(s.trial < 15) if s.trial < 30 else greedy(gap(s.ends), 0.1)


def climbs(s):
    """Tries a higher or lower share of button 1 for 12 trials, and moves toward what paid more."""
    if not s.trial:
        s.logit, s.earlier = np.zeros((2, *s.n[0].shape))
    elif s.trial % 24 == 12:
        s.earlier = np.mean(s.rewards[:6], axis=0)
    elif s.trial % 24 == 0:
        s.logit = s.logit + 10 * (s.earlier - np.mean(s.rewards[:6], axis=0))
    return expit(s.logit + (1.5 if s.trial % 24 < 12 else -1.5))


def melioration():
    design, long_run_is_first = Melioration, np.array([True, False])

    def runs_of(policy, n_runs, n_participants):
        shape, recent = (n_runs, n_participants, 2), []

        def pay(trial, first):
            meliorates = first != long_run_is_first
            lowered = design.points - design.cost * sum(recent[-design.memory :])
            recent.append(meliorates)
            return lowered + design.advantage * meliorates

        return list(map(maximizing_shares, play(policy, shape, design.steps, pay)[0]))

    subjects = {
        "meliorates": named(
            *("learner", "learner, beta 0.5", "learner, SD 0.5 in ln beta", "softmax on payoff"),
            "better r/n, 10% random",
        )
        | {"told, 25%": lambda s: np.where(long_run_is_first, 0.25, 0.75)},
        "maximizes": {
            "tries each for long": tries_each_for_long,
            "climbs the overall rate": climbs,
            "told, 75%": lambda s: np.where(long_run_is_first, 0.75, 0.25),
        },
        None: BLIND,
    }
    for expected, policies in subjects.items():
        for name, policy in policies.items():
            runs = runs_of(policy, 2 * N_RUNS, design.n_participants)
            verdicts = [strategy(run["late_maximizing_share"]) for run in runs]
            shares = (
                f"{v} {verdicts.count(v) / len(runs):.1%}" for v in ("meliorates", "maximizes")
            )
            (large,) = runs_of(policy, 1, N_LARGE)
            known = {"maximizing_share": float(name[-3:-1]) / 100} if "told" in name else {}
            truths = {measure: each.estimate for measure, each in large.items()} | known
            covers = covered(runs, truths, known) if expected else ""
            print(f"{name}: {', '.join(shares)}; {covers}", flush=True)


if __name__ == "__main__":
    for procedure in (melioration, amounts, foraging, blind_foragers, slow_learners, one_session):
        if procedure.__name__ in sys.argv[2:] or not sys.argv[2:]:
            print(f"\n{procedure.__name__}", flush=True)
            procedure()
