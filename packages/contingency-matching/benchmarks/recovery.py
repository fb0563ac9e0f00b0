"""Recover the reference learner's beta from one participant, beside contingency-bench's lookup.

Arguments: the runs at each beta (default 200), then the trial counts (default 50 200 1000).
"""

import sys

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
    return ORIGINAL_GRID[as_zero], np.where(np.isnan(slopes), np.nan, ORIGINAL_GRID[left_out])


def errors_in_ln_beta(beta, n_trials, n_runs, rng):
    """A row for each estimator, with NaN where it gives no beta."""
    runs = cm.simulate_sessions(beta, n_trials=n_trials, n_participants=n_runs, seed=rng)
    each = list(zip(runs.choices[:, None], runs.rewards[:, None], strict=True))
    verdicts = [cm.analyze_choices(*run, n_shuffles=39).estimated_beta for run in each]
    alone = [cm.fit_learner(*run).beta for run in each]
    lookups = original_lookup(unreinforced_slopes(runs), rng)
    return np.log(np.array([verdicts, alone, *lookups], dtype=float) / beta)


def report(label, errors):
    rms, none = np.sqrt(np.nanmean(errors**2, axis=1)), np.isnan(errors).mean(axis=1)
    print(
        f"{label:>6}", *(f"{a:8.3f} ({b:4.0%})" for a, b in zip(rms, none, strict=True)), flush=True
    )


n_runs, *trial_counts = map(int, sys.argv[1:] or [200])
for n_trials in trial_counts or (50, 200, 1000):
    rng = np.random.default_rng(n_trials)
    print(f"\n{n_trials} trials, {n_runs} runs a cell. RMS error of ln beta (runs with no beta)")
    print("  beta     the verdict     fit_learner  lookup, 0 kept  lookup, left out")
    cells = []
    for beta in BETAS:
        cells.append(errors_in_ln_beta(beta, n_trials, n_runs, rng))
        report(beta, cells[-1])
    report("pooled", np.concatenate(cells, axis=1))
