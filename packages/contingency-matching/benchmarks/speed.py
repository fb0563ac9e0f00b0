"""Bulk simulation, fit_learner and start-up, each against its peer, and how time scales."""

import subprocess
import sys
import sysconfig
import tempfile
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
        print(f"bulk, {name}: {1e7 / taken:,.0f} trials/s, {1e3 * loop / taken:.0f}x (target 400x)")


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
    print(f"ours {own * 1e3:.1f} ms, cpm {theirs * 1e3:.1f} ms: {theirs / own:.1f}x (target 4x)")


def count_table(path, n_groups):
    rng = np.random.default_rng(0)
    earned = rng.integers(5, 90, (5 * n_groups, 2))
    rows = np.c_[
        np.arange(5 * n_groups) // 5, earned * 10 + rng.integers(99, size=earned.shape), earned
    ]
    np.savetxt(path, rows, "%d", ",", header="subject,B1,B2,R1,R2", comments="")
    return path


def start_up(folder):
    command = [Path(sysconfig.get_path("scripts"), "contingency-matching"), "fit"]
    imports, fit = seconds(
        lambda: subprocess.run([sys.executable, "-c", "import numpy, scipy.special, click"]),
        lambda: subprocess.check_output([*command, count_table(folder / "small.csv", 2)]),
        repeats=9,
    )
    print(
        f"fit {fit:.3f} s, bare imports {imports:.3f} s: {fit / imports:.2f}x (target under 1.5x)"
    )


def scaling(folder):
    def per_trial(n):
        run = cm.simulate_sessions(0.3, n_trials=500, n_participants=n // 2500)
        columns = np.arange(n) // 500, run.choices.ravel(), run.rewards.ravel()
        path = folder / "trials.csv"
        np.savetxt(
            path, np.transpose(columns), "%d", ",", header="session,choice,reward", comments=""
        )
        jobs = lambda: cm.fit_learner(run.choices, run.rewards), lambda: cm.learn_table(path)
        return seconds(*jobs, repeats=1)

    def per_group(n):
        path = count_table(folder / "groups.csv", n)
        return seconds(lambda: str(cm.fit_table(path)), repeats=2)[0]

    for name, small, large in zip(
        ("fit_learner", "learn_table"), per_trial(10**5), per_trial(10**6), strict=True
    ):
        print(
            f"{name}: 100,000 trials {small:.2f} s, a million {large:.2f} s ({large / small:.1f}x)"
        )
    small, large = per_group(1000), per_group(10_000)
    print(f"fit_table: 1,000 groups {small:.2f} s, 10,000 {large:.2f} s ({large / small:.1f}x)")


bulk()
learner()
with tempfile.TemporaryDirectory() as scratch:
    start_up(Path(scratch))
    scaling(Path(scratch))
