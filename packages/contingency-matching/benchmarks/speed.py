"""Simulation and fit_learner against their peers, then every function on arrays at two sizes."""

import time
import warnings
from pathlib import Path

import _reference
import numpy as np
import pandas as pd
from cpm.applications.reinforcement_learning import RLRW
from cpm.optimisation import FminBound, minimise

import contingency_matching as cm

MOUSE = Path(__file__).resolve().parents[4] / "shared/data/matching/mouse_FOR01.npz"


def seconds(*jobs, repeats=5):
    """The best time of each job. They take turns, so that a busy moment hits them alike."""
    times = np.empty((repeats, len(jobs)))
    for repeat, at in np.ndindex(times.shape):
        start = time.perf_counter()
        jobs[at]()
        times[repeat, at] = time.perf_counter() - start
    return times.min(axis=0)


def bulk():
    rng = np.random.default_rng(0)
    loop, counts, trials = seconds(
        lambda: [_reference.session(0.2, pair, 2000, rng) for pair in _reference.CONDITIONS],
        lambda: cm.simulate_sessions(0.2, n_trials=200, n_participants=10_000, keep_trials=False),
        lambda: cm.simulate_sessions(0.2, n_trials=200, n_participants=10_000),
    )
    print(f"per-trial numpy loop: {1e4 / loop:,.0f} trials/s")
    for name, taken in (("counts only", counts), ("every trial kept", trials)):
        print(f"bulk, {name}: {1e7 / taken:,.0f} trials/s, {1e3 * loop / taken:.0f}x")


def one_session():
    if not MOUSE.exists():
        print("no mouse data: using a simulated session of the same length")
        run = cm.simulate_sessions(0.4, [(0.1, 0.4)], 670)
        return run.choices.ravel(), run.rewards.ravel()
    with np.load(MOUSE) as mouse:
        kept = (mouse["session"] == 20) & (mouse["choice"] > 0)
        return mouse["choice"][kept].astype(int) - 1, (mouse["reward"][kept] > 0).astype(int)


def learner():
    choices, rewards = one_session()
    columns = {"arm_left": 1, "arm_right": 2, "reward_left": rewards, "reward_right": rewards}
    data = pd.DataFrame(columns | {"response": choices, "observed": choices, "ppt": 1})

    def peer():
        model = RLRW(data=data, dimensions=2, parameters_settings=[[0.5, 0, 1], [5, 0, 20]])
        fit = FminBound(
            model=model,
            data=data.groupby("ppt"),
            minimisation=minimise.LogLikelihood.bernoulli,
            initial_guess=[[0.5, 1]],  # From its default start it stops at the coin-flip corner.
            ppt_identifier="ppt",
            approx_grad=True,
        )
        fit.optimise()
        return -float(fit.fit[0]["fun"])

    def ours():
        # cpm's model starts both values at 0.5.
        return cm.fit_learner(choices, rewards, initial_value=0.5).log_likelihood

    with warnings.catch_warnings(action="ignore"):
        print(f"log likelihood on {len(choices)} trials: cpm {peer():.4f}, ours {ours():.4f}")
        theirs, own = seconds(peer, ours, repeats=15)
    print(f"ours {own * 1e3:.1f} ms, cpm {theirs * 1e3:.1f} ms: {theirs / own:.1f}x")


def jobs(scale):
    """Each public function on the usual amount of data, times `scale`."""
    rng = np.random.default_rng(scale)
    earned = rng.integers(5, 90, (50 * scale, 2))
    counts = earned * 10 + rng.integers(99, size=earned.shape), earned
    pairs, n = [(0.05, 0.4), (0.2, 0.2), (0.3, 0.1), (0.6, 0.1)], 4 * scale
    run = cm.simulate_model("bari2019", {"beta": 0.3}, pairs, 125, n)
    trials, named_first = (run.choices, run.rewards), np.arange(n) % 2
    long = cm.simulate_model("bari2019", {"beta": 0.3}, pairs, 125 * scale, 4)
    many = cm.simulate_model("forgetting", {"beta": 0.3}, pairs, 500, 50 * scale)
    fit, analysis = cm.fit_model("bari2019", *trials), cm.analyze_choices(*trials, pairs)
    return {
        "fit_matching, 50 points": lambda: cm.fit_matching(*counts, successive=True),
        "fit_matching, binomial": lambda: cm.fit_matching(*counts, binomial=True),
        "fit_discriminability": lambda: cm.fit_discriminability(*counts),
        "simulate_sessions, 2,000 trials": lambda: cm.simulate_sessions(0.3, pairs, 125, n),
        "simulate_model": lambda: cm.simulate_model("hattori2019", None, pairs, 125, n),
        "fit_learner": lambda: cm.fit_learner(*trials),
        "fit_model, with intervals": lambda: cm.fit_model("hattori2019", *trials).intervals,
        "ModelFit.by_trial": lambda: fit.by_trial(*trials),
        "compare_learners": lambda: str(cm.compare_learners(*trials)),
        "luck_test": lambda: cm.luck_test(*trials, np.array(pairs)[:, None]),
        "analyze_choices, by participants": lambda: cm.analyze_choices(
            *trials, pairs, named_first=named_first
        ),
        "analyze_choices, by trials": lambda: cm.analyze_choices(long.choices, long.rewards, pairs),
        "analyze_choices, a window of 20": lambda: cm.analyze_choices(*trials, pairs, shown=20),
        "compare_analyses": lambda: cm.compare_analyses(analysis, analysis),
        "look_up_beta, 125 trials": lambda: cm.look_up_beta(0.2, pairs, 125 * scale, seed=rng),
        "plan_experiment, 100 trials": lambda: cm.plan_experiment(0.1, trials=[100 * scale]),
        "fit_learner, 100,000 trials": lambda: cm.fit_learner(many.choices, many.rewards),
        "fit_model, 100,000 trials": lambda: cm.fit_model(
            "hattori2019", many.choices, many.rewards
        ),
        "compare_learners, 100,000 trials": lambda: cm.compare_learners(many.choices, many.rewards),
    }


def scaling():
    usual, large = jobs(1), jobs(10)
    print(f"{'':36}{'usual':>10}{'10x data':>12}")
    for name in usual:
        small_s, large_s = seconds(usual[name], large[name], repeats=1)
        print(f"{name:36}{small_s:8.4f} s{large_s:10.4f} s{large_s / small_s:6.1f}x", flush=True)


bulk()
learner()
scaling()
