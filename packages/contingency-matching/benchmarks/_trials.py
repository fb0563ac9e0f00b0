"""Simulated tables for `learn`, each with an unused column `x`.

The subjects share no code with the package. Each table has one of them, and one of three lengths.
"""

import numpy as np
import pandas as pd

LENGTHS = (200, 600, 2000)
SESSION_TRIALS = 200


def subject(rng):
    """The learning rate, the weight of the values, forgetting, a habit, and win-stay lose-shift."""
    rate, weight = rng.uniform(0.2, 0.6), rng.uniform(3, 7)
    kinds = [
        (rate, weight, 0, 0, 0),
        (rate, weight, 0.1, 0.3, 0),
        (0.08, 1.5 * weight, 0, 0, 0),
        (0.15, weight, 0.15, 0, 0),
        (0.4, weight / 2, 0.2, 1.3, 0),
        (1, 0, 0, 0, 1.5),
    ]
    return kinds[rng.integers(len(kinds))]


def play(rng, memories, sharpness=1, lean=0, is_free=False):
    """Choices, rewards and the better side, which changes after 25 trials of the same memory."""
    rate, weight, forgetting, habit, repeat = subject(rng)
    states, rows = {}, []
    for memory, sharp, bias, free in np.broadcast(memories, sharpness, lean, is_free):
        values, better, side, reward, age = states.get(memory) or ([0, 0], rng.integers(2), 0, 0, 0)
        better ^= age % 25 == 24
        logit = weight * (values[1] - values[0]) + side * (habit + repeat * (2 * reward - 1))
        choice = int(rng.random() < 1 / (1 + np.exp(-sharp * logit - bias)))
        reward = int(free or rng.random() < (0.75 if choice == better else 0.25))
        values[choice] += rate * (reward - values[choice])
        values[1 - choice] *= 1 - forgetting
        states[memory] = values, better, 2 * choice - 1, reward, age + 1
        rows.append((choice, reward * (not free), better))
    return pd.DataFrame(rows, columns=["choice", "reward", "better"])


def table(rng, column, role=None, session_trials=SESSION_TRIALS):
    """`column` gives x from the trial numbers, and `role` says what x does to the subject."""
    trial = np.arange(rng.choice(LENGTHS))
    x = 1 * column(rng, trial)
    session = trial // (session_trials or len(trial))
    effects = {
        "forced": {"sharpness": 1 - x},
        "free_reward": {"is_free": x},
        "subject": {"sharpness": np.geomspace(1.2, 0.5, x.max() + 1)[x]},
        "condition": {"sharpness": np.where(x, 0.4, 1)},
        "dose": {"sharpness": np.geomspace(1, 0.25, x.max() + 1)[x]},
        "position": {"lean": 1.2 * (2 * x - 1)},
    }
    memories = session * len(trial) + x if role == "session" else session
    data = play(rng, memories, **effects.get(role, {})).drop(columns="better").assign(x=x)
    return data.assign(session=session) if session_trials else data


def with_worked_out_columns(rng):
    trial = np.arange(rng.choice(LENGTHS))
    data = play(rng, trial // SESSION_TRIALS).assign(session=trial // SESSION_TRIALS, trial=trial)
    return data.assign(
        correct=data.choice == data.better,
        stay=data.choice == data.choice.shift(),
        previous=(2 * data.choice + data.reward).shift(),
        score=data.groupby("session").reward.cumsum(),
        rt=rng.gamma(3, size=len(data)),
    )


def with_visits(rng, effect):
    """Twelve named subjects, each with two visits that differ by chance, and `effect` times."""
    visits = []
    for name in range(12):
        x = rng.permutation(2).repeat(100)
        sharpness = (rng.lognormal(0, 0.25, 2) * [1, effect])[x]
        session = np.arange(200) // 100
        visits.append(play(rng, session, sharpness).assign(subject=name, session=session, x=x))
    return pd.concat(visits).drop(columns="better")


def with_time_outs(rng):
    """A quarter of the trials with no reward are marked."""
    data = table(rng, at_random(0.25))
    return data.assign(x=data.x * (1 - data.reward))


def at_random(share):
    return lambda rng, trial: rng.random(len(trial)) < share


def one_of(n_levels):
    return lambda rng, trial: rng.integers(n_levels, size=len(trial))


def in_turn(n_trials, n_levels=10**6):
    return lambda rng, trial: trial // n_trials % n_levels


def in_parts(n_parts):
    return lambda rng, trial: n_parts * trial // len(trial)


def first_of(n_first, n_trials):
    return lambda rng, trial: trial % n_trials < n_first
