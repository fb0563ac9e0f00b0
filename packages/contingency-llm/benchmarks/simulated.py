"""One simulated benchmark against a plain numpy loop, and the runner's cost per trial."""

import importlib
import subprocess
import sys
import tempfile
import time

import numpy as np

CONDITIONS = [(0.1, 0.9), (0.3, 0.7), (0.5, 0.5), (0.7, 0.3), (0.9, 0.1)]


def plain_sensitivity(beta, learning_rate, n_trials, generator):
    points = []
    for probabilities in CONDITIONS:
        values, set_up = np.zeros(2), np.zeros(2, dtype=bool)
        responses, reinforcers = np.zeros(2), np.zeros(2)
        for _ in range(n_trials):
            set_up |= generator.random(2) < probabilities
            weights = np.exp((values - values.max()) / beta)
            choice = generator.choice(2, p=weights / weights.sum())
            reward, set_up[choice] = set_up[choice], False
            values[choice] += learning_rate * (reward - values[choice])
            responses[choice] += 1
            reinforcers[choice] += reward
        unreinforced = responses - reinforcers
        if unreinforced.all() and reinforcers.all():
            points.append(
                np.log([reinforcers[0] / reinforcers[1], unreinforced[0] / unreinforced[1]])
            )
    return np.polyfit(*np.transpose(points), 1)[0] if len(points) > 1 else np.nan


def plain():
    """The procedure of contingency-bench: one subject, then a lookup over 20 betas."""
    generator, betas = np.random.default_rng(0), np.linspace(0.01, 1, 20)
    found = plain_sensitivity(0.2, 0.1, 200, generator)
    curve = np.array([plain_sensitivity(beta, 0.05, 1000, generator) for beta in betas])
    return betas[np.nanargmin(abs(curve - found))]


def first_call_s(n_participants):
    """In a fresh process, so that no calibration is cached; imports are left out."""
    for module in (
        "contingency_llm.paradigms.concurrent.benchmark",
        "contingency_matching.benchmark.analysis",
        "scipy.linalg",
        "scipy.special",
    ):
        importlib.import_module(module)
    from contingency_llm import run_benchmark

    start = time.perf_counter()
    if n_participants:
        run_benchmark(["m"], use_mock=True, steps_per_condition=200, n_participants=n_participants)
    else:
        plain()
    return time.perf_counter() - start


def main():
    best_s = {
        n: min(float(subprocess.check_output([sys.executable, __file__, str(n)])) for _ in range(5))
        for n in (0, 1, 4)
    }
    print(f"plain loop, one participant: {best_s[0]:.3f} s")
    for n in (1, 4):
        print(f"{n} participant(s): {best_s[n]:.3f} s, {best_s[0] / best_s[n]:.1f}x")

    import contingency_llm as cg

    class Instant(cg.BaseLLMClient):
        def reply(self, prompt):
            return "1"

    for steps in (500, 5_000, 50_000):
        paradigm = cg.paradigms.ConcurrentVI(steps=steps)
        with tempfile.TemporaryDirectory() as folder:
            start = time.perf_counter()
            n_trials = len(cg.run(paradigm, Instant(), out=folder).stored)
            per_trial_us = (time.perf_counter() - start) / n_trials * 1e6
        print(f"{n_trials:>9,} trials, prompted and stored: {per_trial_us:.1f} us each")


if __name__ == "__main__":
    print(first_call_s(int(sys.argv[1]))) if sys.argv[1:] else main()
