"""Simulated tables for `fit`. One that misleads comes with the options that read it rightly."""

import numpy as np
import pandas as pd

RATIOS = np.array([1 / 8, 1 / 3, 1, 3, 8])
TWO = RATIOS[[0, -1]]


def sessions(rng, slopes, biases, scatter=0.05, n_sessions=1, ratios=RATIOS):
    """Each bird `x` has the same conditions, with `scatter` in log10 units."""
    x, condition, session = np.indices((len(slopes), len(ratios), n_sessions)).reshape(3, -1)
    share = (ratios / (1 + ratios))[condition]
    earned = rng.poisson(200 * np.c_[share, 1 - share]) + 1
    logs = np.asarray(slopes)[x] * np.log10(earned[:, 0] / earned[:, 1]) + np.asarray(biases)[x]
    share = 1 / (1 + 10 ** -(logs + rng.normal(0, scatter, len(x))))
    counts = np.c_[rng.poisson(4000 * np.c_[share, 1 - share]), earned]
    frame = pd.DataFrame(counts, columns=["B1", "B2", "R1", "R2"])
    return frame.assign(x=x, condition=condition, n=session)


def birds(rng, slope_sd, bias_sd, n_birds=4, **options):
    slopes, biases = rng.normal(0.8, slope_sd, n_birds), rng.normal(0, bias_sd, n_birds)
    return sessions(rng, slopes, biases, **options).drop(columns="n")


def noisy_birds(rng, scatter=0.08, **options):
    return sessions(rng, [0.6, 0.8, 0.95], [0, 0, 0], scatter, **options).drop(columns="n")


def one_bird(rng, shuffled=False):
    frame = birds(rng, 0, 0, 1).iloc[:, :4]
    return frame.sample(frac=1, random_state=rng) if shuffled else frame


def one_side_held(rng):
    """The second side always pays about 30, and the first more in each condition."""
    earned = rng.poisson(np.c_[[8, 20, 45, 90, 150], [30] * 5]) + 1
    odds = (earned[:, 0] / earned[:, 1]) ** 0.8 * 10 ** rng.normal(0, 0.08, 5)
    made = rng.poisson(3000 * np.c_[odds, np.ones(5)] / (1 + odds[:, None]))
    return pd.DataFrame(np.c_[made, earned], columns=["B1", "B2", "R1", "R2"])


def with_running_total(rng, shuffled):
    frame, name = one_bird(rng, shuffled), rng.choice(["B1", "B2", "R1", "R2"])
    return frame.assign(**{name: frame[name].cumsum()}), {"data": frame}


def with_cell(frame, row, column, value):
    """The right reading is the one without that row."""
    frame.iloc[row, column] = value
    return frame, {"data": frame.drop(index=frame.index[row])}


def with_999(rng):
    """In place of the count that is nearest to it."""
    frame = one_bird(rng)
    return with_cell(frame, *np.unravel_index(abs(frame - 999).to_numpy().argmin(), (5, 4)), 999)


def with_code(rng, code, columns, n_sessions=1):
    """In any row, in one of these columns."""
    frame = birds(rng, 0, 0, 1, n_sessions=n_sessions).iloc[:, :4].copy()
    return with_cell(frame, rng.integers(len(frame)), rng.choice(columns), code)


def log_ratios(rng):
    """Reinforcer ratios from exactly -1 to 1."""
    x = np.linspace(-1, 1, 5)
    return pd.DataFrame({"log_resp": 0.8 * x + rng.normal(0, 0.05, 5), "log_reinf": x})


def with_factor(rng, slopes, scatter):
    """Four named birds, each with every condition at both levels of `x`."""
    own = (sessions(rng, rng.normal(0, 0.1) + np.array(slopes), [0, 0], scatter) for _ in range(4))
    return pd.concat(frame.drop(columns="n").assign(bird=n) for n, frame in enumerate(own))


def many_sessions(rng, bias_sd):
    return block_trials(rng, [1] * 24, rng.normal(0, bias_sd, 24))


def with_random_labels(rng):
    frame = birds(rng, 0, 0, 3).iloc[:, :4]
    return frame.assign(room=rng.integers(2, size=15), weight=rng.integers(400, 410, 15))


def with_staff(rng, n_birds):
    """Twenty sessions a condition, each with a weight and one of three people."""
    frame = birds(rng, 0.1, 0.05, n_birds, n_sessions=20, scatter=0.1).rename(columns={"x": "bird"})
    n_rows = len(frame)
    return frame.assign(staff=rng.integers(3, size=n_rows), grams=rng.integers(380, 400, n_rows))


def settling(rng):
    """Twelve sessions a condition, in which the slope rises to 0.8."""
    slopes = 0.8 - 0.6 * 0.5 ** np.arange(12)
    frame = sessions(rng, slopes, np.zeros(12)).drop(columns="n")
    return frame.sort_values(["condition", "x"]).rename(columns={"x": "session"})


def birds_as_sessions(rng):
    frame = sessions(rng, [0.5, 0.9, 0.7], [0.1, -0.1, 0]).drop(columns="n")
    return frame.sort_values(["condition", "x"]).rename(columns={"x": "session"})


def block_trials(rng, slopes, biases, forced=0.0):
    """Each `session` has ten blocks of 150 trials, in which choice follows the pay-offs."""
    session, block = np.indices((len(slopes), 10)).reshape(2, -1).repeat(150, axis=1)
    ratio = RATIOS[block % 5] ** 0.5
    odds = ratio ** np.asarray(slopes)[session] * 10 ** np.asarray(biases)[session]
    is_forced = rng.random(len(block)) < forced
    choice = rng.random(len(block)) > np.where(is_forced, 0.5, odds / (1 + odds))
    reward = rng.random(len(block)) < np.where(choice, 1, ratio) / (1 + ratio)
    columns = {"session": session, "block": block, "choice": choice, "reward": reward}
    return pd.DataFrame(columns).assign(x=1 * is_forced)


def blocks(rng, baited, learns):
    rows, choice, values = [], 0, np.zeros(2)
    for block in range(20):
        chances, armed = rng.permutation([(0.1, 0.5), (0.2, 0.4)][block % 2]), np.zeros(2, bool)
        for setups, luck in zip(rng.random((60, 2)) < chances, rng.random(60), strict=True):
            armed = armed & baited | setups
            second = 1 / (1 + np.exp(6 * (values[0] - values[1])))
            choice = int(luck < second if learns else choice ^ (luck < 0.08))
            rows.append((block, choice, int(armed[choice])))
            values[choice] += 0.2 * (armed[choice] - values[choice])
            armed[choice] = False
    return pd.DataFrame(rows, columns=["block", "choice", "reward"])
