"""Simulation studies. The scripts run them in full, and the tests run small versions."""

import numpy as np

import contingency_matching as cm
from contingency_matching.law.line import lines

BETAS = (0.1, 0.2, 0.3, 0.5, 0.7, 1.0)
ORIGINAL_GRID = np.linspace(0.01, 1, 20)


def unreinforced_slopes(sessions):
    return lines(sessions.responses - sessions.reinforcers, sessions.reinforcers)[0]


def original_lookup(slopes, rng):
    """One fresh 1,000-trial simulation per beta at learning rate 0.05; the nearest slope wins.

    Its description leaves open what happens to a run with no line, so this gives both readings:
    such a run scores a slope of 0, or it is left out (which is kinder to the lookup).
    """
    design = {"n_trials": 1000, "n_participants": len(slopes), "learning_rate": 0.05}
    runs = [cm.simulate_sessions(b, **design, seed=rng, keep_trials=False) for b in ORIGINAL_GRID]
    curves = np.array([unreinforced_slopes(run) for run in runs])
    as_zero = np.abs(np.nan_to_num(curves) - np.nan_to_num(slopes)).argmin(axis=0)
    left_out = np.nan_to_num(np.abs(curves - slopes), nan=np.inf).argmin(axis=0)
    return ORIGINAL_GRID[as_zero], ORIGINAL_GRID[left_out[~np.isnan(slopes)]]


def recovery(beta, n_trials, n_runs, rng):
    """One participant a run: errors in ln beta (ours, both lookups), and whether ours covers."""
    runs = cm.simulate_sessions(beta, n_trials=n_trials, n_participants=n_runs, seed=rng)
    fits = [cm.fit_learner(*run) for run in zip(runs.choices, runs.rewards, strict=True)]
    fits = [fit for fit in fits if fit.beta is not None]
    ours = np.log([fit.beta / beta for fit in fits])
    covered = np.array([fit.beta_ci[0] <= beta <= fit.beta_ci[1] for fit in fits])
    as_zero, left_out = original_lookup(unreinforced_slopes(runs), rng)
    return ours, np.log(as_zero / beta), np.log(left_out / beta), covered


def rms(errors):
    return float(np.sqrt(np.mean(np.square(errors))))


def long_run(beta, rng):
    """What the estimates converge to as participants are added."""
    run = cm.simulate_sessions(beta, n_participants=40_000, seed=rng, keep_trials=False)
    counts = run.responses.sum(axis=0), run.reinforcers.sum(axis=0)
    return {
        "unreinforced": cm.fit_matching(*counts, unreinforced=True).sensitivity,
        "total": cm.fit_matching(*counts).sensitivity,
        "bias": 0.0,
        "beta": beta,
    }


def default_analyses(beta, n_runs, rng):
    # Without conditions the chance level and lookup are skipped; the intervals are the same.
    runs = (cm.simulate_sessions(beta, n_participants=4, seed=rng) for _ in range(n_runs))
    return [cm.analyze_choices(run.choices, run.rewards, None) for run in runs]


def _share(intervals, truth):
    return float(np.mean([ci is not None and ci[0] <= truth <= ci[1] for ci in intervals]))


def coverage(analyses, truth):
    """A missing interval counts as a miss."""
    return {
        "unreinforced": _share(
            [a.unreinforced.sensitivity_ci for a in analyses], truth["unreinforced"]
        ),
        "total": _share([a.total.sensitivity_ci for a in analyses], truth["total"]),
        "bias": _share([a.unreinforced.log10_bias_ci for a in analyses], truth["bias"]),
        "beta": _share([a.estimated_beta_ci for a in analyses], truth["beta"]),
    }


def difference_coverage(first, first_truth, second, second_truth):
    contrasts = [cm.compare_analyses(a, b) for a, b in zip(first, second, strict=True)]
    fields = ("sensitivity_unreinforced", "sensitivity_total", "log10_bias", "estimated_beta")
    return {
        name: _share(
            [getattr(c, field).ci for c in contrasts], first_truth[name] - second_truth[name]
        )
        for name, field in zip(first_truth, fields, strict=True)
    }


# P(button 1) from the counts of a subject's own choices so far and its last one (0.5 at first).
REWARD_BLIND = {
    "coin": lambda n1, n2, last: 0.5,
    "biased coin (70%)": lambda n1, n2, last: 0.7,
    "repeats its totals": lambda n1, n2, last: (n1 + 1) / (n1 + n2 + 2),
    "softmax on its shares": lambda n1, n2, last: 1 / (1 + np.exp(2 * (n2 - n1) / (n1 + n2 + 1))),
    "repeats its last choice (60%)": lambda n1, n2, last: 0.4 + 0.2 * last,
    "repeats its last choice (90%)": lambda n1, n2, last: 0.1 + 0.8 * last,
}


def blind_runs(policy, n_runs, rng, n_participants=4, n_trials=100):
    shape = (n_runs, n_participants, len(cm.DEFAULT_CONDITIONS))
    choices, rewards = np.zeros((2, *shape, n_trials), dtype=int)
    n1, last, set_up = np.zeros(shape), 0.5, np.zeros((*shape, 2), dtype=bool)
    for trial in range(n_trials):
        last = rng.random(shape) < policy(n1, trial - n1, last)
        set_up, paid = cm.bait_and_collect(
            set_up, cm.DEFAULT_CONDITIONS, rng.random(set_up.shape), np.stack([last, ~last], -1)
        )
        choices[..., trial], rewards[..., trial] = ~last, paid.any(axis=-1)
        n1 += last
    return list(zip(choices, rewards, strict=True))


def false_alarms(runs):
    """Shares of runs called above chance on either measure, and given a beta."""
    analyses = [cm.analyze_choices(*run, seed=seed) for seed, run in enumerate(runs)]
    above = [bool(a.total.chance.above or a.unreinforced.chance.above) for a in analyses]
    return np.mean(above), np.mean([a.estimated_beta is not None for a in analyses])
