"""How often an unused column is questioned: needlessly, and when it should be."""

import numpy as np
import pandas as pd

import contingency_matching as cm

RUNS = 200
RATIOS = np.array([1 / 8, 1 / 3, 1, 3, 8])


def is_questioned(function, data, **options):
    try:
        function(data, **options)
    except cm.MatchingError:
        return True
    return False


def birds(rng, slope_sd, bias_sd, n_birds=4):
    """Five conditions each, with a scatter of 0.05 log units."""
    earned = rng.poisson(
        200 * np.tile(np.c_[RATIOS, np.ones(5)] / (1 + RATIOS[:, None]), (n_birds, 1))
    )
    slope, bias = np.repeat(rng.normal([0.8, 0], [slope_sd, bias_sd], (n_birds, 2)), 5, axis=0).T
    ratio = 10 ** (
        slope * np.log10(earned[:, 0] / earned[:, 1]) + bias + rng.normal(0, 0.05, len(bias))
    )
    responses = rng.poisson(4000 * np.c_[ratio, np.ones(len(ratio))] / (1 + ratio[:, None]))
    frame = pd.DataFrame(np.c_[responses, earned], columns=["B1", "B2", "R1", "R2"])
    return frame.assign(x=np.repeat(range(n_birds), 5))


def trials(rng, forced=0.0, n_sessions=6, n_trials=100):
    """A forgetting learner with a habit, on blocks of 25 trials."""
    rows, rate, weight = [], rng.uniform(0.2, 0.6), rng.uniform(3, 7)
    for session in range(n_sessions):
        values, better, choice = np.zeros(2), rng.integers(2), 0
        for trial, (force, pick, luck) in enumerate(rng.random((n_trials, 3))):
            better ^= trial % 25 == 0
            logit = weight * (values[1] - values[0]) + 0.3 * (2 * choice - 1)
            choice = int(pick < (0.5 if force < forced else 1 / (1 + np.exp(-logit))))
            reward = int(luck < (0.75 if choice == better else 0.25))
            values[choice] += rate * (reward - values[choice])
            values[1 - choice] *= 0.9
            rows.append((session, trial, choice, reward, int(force < forced), int(better)))
    return pd.DataFrame(rows, columns=["session", "trial", "choice", "reward", "x", "better"])


def with_harmless_columns(rng):
    data = trials(rng)
    return data.assign(
        x=rng.integers(2, size=len(data)),
        correct=data.choice == data.better,
        stay=data.choice == data.choice.shift(),
        block=data.trial // 25,
        rt=rng.gamma(3, size=len(data)),
        room=data.session % 2,
    )


def interleaved(rng):
    data = trials(rng)
    data = data.assign(x=data.session % 2, session=data.session // 2)
    return data.sort_values(["session", "trial"]).drop(columns=["trial", "better"])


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


def learn(data):
    cm.learn_table(data, model="win-stay lose-shift")


def report(name, outcome):
    print(f"{name}: {np.mean([outcome(np.random.default_rng(seed)) for seed in range(RUNS)]):.1%}")


for name, function, make in [
    ("harmless: four identical birds", cm.fit_table, lambda rng: birds(rng, 0, 0)),
    (
        "birds with SDs of 0.15 in slope, 0.1 in bias",
        cm.fit_table,
        lambda rng: birds(rng, 0.15, 0.1),
    ),
    ("birds with half those SDs", cm.fit_table, lambda rng: birds(rng, 0.075, 0.05)),
    ("harmless: seven columns beside 600 trials", learn, with_harmless_columns),
    ("a quarter of the trials forced", learn, lambda rng: trials(rng, 0.25)),
    ("two interleaved tasks", learn, interleaved),
    (
        "unnamed sessions and trial numbers",
        learn,
        lambda rng: trials(rng).rename(columns={"session": "a", "trial": "b"}),
    ),
    (
        "unnamed sessions alone",
        learn,
        lambda rng: trials(rng).rename(columns={"session": "a"}).drop(columns="trial"),
    ),
]:
    report(f"questioned, {name}", lambda rng, f=function, make=make: is_questioned(f, make(rng)))

for baited in (False, True):
    for learns in (False, True):

        def follows(rng, baited=baited, learns=learns):
            result = cm.fit_table(blocks(rng, baited, learns), choice="choice", condition="block")
            return result.fits[0].chance.p_value <= 0.05

        report(
            f"p <= 0.05, {'learner' if learns else 'blind'}, {'baited' if baited else 'unbaited'}",
            follows,
        )
