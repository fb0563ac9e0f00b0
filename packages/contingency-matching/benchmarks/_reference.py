"""The peer: contingency-bench's procedure as its README describes it, one trial at a time."""

import numpy as np

CONDITIONS = [(0.1, 0.9), (0.3, 0.7), (0.5, 0.5), (0.7, 0.3), (0.9, 0.1)]


def session(beta, probabilities, n_trials, rng, learning_rate=0.1):
    values, set_up = np.zeros(2), np.zeros(2, dtype=bool)
    responses, reinforcers = np.zeros(2), np.zeros(2)
    for _ in range(n_trials):
        weights = 0.5 * np.exp((values - values.max()) / beta)
        choice = rng.choice(2, p=weights / weights.sum())
        set_up |= rng.random(2) < probabilities
        reward = float(set_up[choice])
        set_up[choice] = False
        values[choice] += learning_rate * (reward - values[choice])
        responses[choice] += 1
        reinforcers[choice] += reward
    return responses, reinforcers
