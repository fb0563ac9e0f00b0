"""How often a table is questioned: needlessly, and when it should be. It takes two minutes."""

import sys
from functools import partial

import numpy as np
import pandas as pd

import contingency_matching as cm

SEEDS = range(1000, 1200)
RATIOS = np.array([1 / 8, 1 / 3, 1, 3, 8])
TWO = RATIOS[[0, -1]]


def is_questioned(function, data, **options):
    try:
        function(data, **options)
    except cm.MatchingError:
        return True
    return False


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
    return frame.assign(**{name: frame[name].cumsum()})


def with_999(rng):
    """In place of the count that is nearest to it."""
    frame = one_bird(rng)
    frame.iloc[np.unravel_index(abs(frame - 999).to_numpy().argmin(), frame.shape)] = 999
    return frame


def with_code(rng, code, columns, n_sessions=1):
    """In any row, in one of these columns."""
    frame = birds(rng, 0, 0, 1, n_sessions=n_sessions).iloc[:, :4]
    frame.loc[rng.integers(len(frame)), rng.choice(columns)] = code
    return frame


def log_ratios(rng, coded):
    """Reinforcer ratios from exactly -1 to 1. A code replaces one of the behavior's ratios."""
    x = np.linspace(-1, 1, 5)
    y = 0.8 * x + rng.normal(0, 0.05, 5)
    if coded:
        y[rng.integers(5)] = -1
    return {"log_resp": y, "log_reinf": x}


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


def block_trials(rng, slopes, biases):
    """Each `session` has ten blocks of 150 trials, in which choice follows the pay-offs."""
    session, block = np.indices((len(slopes), 10)).reshape(2, -1).repeat(150, axis=1)
    ratio = RATIOS[block % 5] ** 0.5
    odds = ratio ** np.asarray(slopes)[session] * 10 ** np.asarray(biases)[session]
    choice = rng.random(len(block)) > odds / (1 + odds)
    reward = rng.random(len(block)) < np.where(choice, 1, ratio) / (1 + ratio)
    return pd.DataFrame({"session": session, "block": block, "choice": choice, "reward": reward})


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
    if all(word in name for word in sys.argv[1:] if word != "accounting"):
        rate = np.mean([outcome(np.random.default_rng(seed)) for seed in SEEDS])
        print(f"{name}: {rate:.1%}", flush=True)


fit = cm.fit_table
summed = partial(fit, condition="condition")
steady = partial(fit, condition="condition", last=3)
counted = partial(fit, choice="choice", condition="block")
HARMLESS = [
    ("one bird, conditions from lean to rich", fit, one_bird),
    ("one bird, conditions in any order", fit, partial(one_bird, shuffled=True)),
    ("one bird, one side held and the other rising", fit, one_side_held),
    ("two random labels beside 15 conditions", fit, with_random_labels),
    ("two replications of five conditions", fit, lambda rng: birds(rng, 0, 0, 2)),
    ("four identical birds", fit, lambda rng: birds(rng, 0, 0)),
    ("eight identical birds", fit, lambda rng: birds(rng, 0, 0, 8)),
    ("four identical birds, scatter 0.1", fit, lambda rng: birds(rng, 0, 0, scatter=0.1)),
    ("four identical birds, two conditions each", fit, lambda rng: birds(rng, 0, 0, ratios=TWO)),
    ("one bird, scatter 0.2", fit, lambda rng: birds(rng, 0, 0, 1, scatter=0.2)),
    ("a true -1 among log ratios", fit, partial(log_ratios, coded=False)),
    ("named birds, replicated, scatter 0.15", fit, lambda rng: with_factor(rng, [0.8, 0.8], 0.15)),
    ("24 sessions of trials, SD of 0.05 in bias", counted, partial(many_sessions, bias_sd=0.05)),
    ("staff and weights, four named birds, steady state", steady, partial(with_staff, n_birds=4)),
    (
        "staff and weights, one unnamed bird",
        fit,
        lambda rng: with_staff(rng, 1).drop(columns="bird"),
    ),
    (
        "staff and weights, the same in steady state",
        steady,
        lambda rng: with_staff(rng, 1).drop(columns="bird"),
    ),
    ("sessions that settle, all summed", summed, settling),
    ("sessions that settle, the last three", steady, settling),
    ("four like sessions of trials", counted, lambda rng: block_trials(rng, [1] * 4, [0] * 4)),
    ("seven columns beside 600 trials", learn, with_harmless_columns),
]
HARMFUL = [
    ("four birds, SDs of 0.15 in slope, 0.1 in bias", fit, lambda rng: birds(rng, 0.15, 0.1)),
    ("four birds with half those SDs", fit, lambda rng: birds(rng, 0.075, 0.05)),
    ("three birds, slopes 0.6 to 0.95, scatter 0.08", fit, noisy_birds),
    ("the same with scatter 0.2", fit, partial(noisy_birds, scatter=0.2)),
    ("the same, 12 sessions a condition", fit, partial(noisy_birds, scatter=0.2, n_sessions=12)),
    ("the same, steady state", steady, partial(noisy_birds, scatter=0.2, n_sessions=12)),
    ("birds called session, steady state", steady, birds_as_sessions),
    (
        "birds called session, trials",
        counted,
        lambda rng: block_trials(rng, [1] * 3, [0.2, -0.2, 0]),
    ),
    ("24 birds called session, SD of 0.15 in bias", counted, partial(many_sessions, bias_sd=0.15)),
    ("four birds, two conditions each", fit, lambda rng: birds(rng, 0.15, 0.1, ratios=TWO)),
    (
        "named birds, a factor with slopes 0.6 and 0.9, scatter 0.15",
        fit,
        lambda rng: with_factor(rng, [0.6, 0.9], 0.15),
    ),
    ("-1 for a log ratio", fit, partial(log_ratios, coded=True)),
    ("1 for responses, 5 rows", fit, lambda rng: with_code(rng, 1, ["B1", "B2"])),
    ("5555 for reinforcers, 5 rows", fit, lambda rng: with_code(rng, 5555, ["R1", "R2"])),
    ("555 for reinforcers, 5 rows", fit, lambda rng: with_code(rng, 555, ["R1", "R2"])),
    ("555 for reinforcers, 15 rows", fit, lambda rng: with_code(rng, 555, ["R1", "R2"], 3)),
    ("one running total, lean to rich", fit, partial(with_running_total, shuffled=False)),
    ("one running total, any order", fit, partial(with_running_total, shuffled=True)),
    ("999 for the nearest count", fit, with_999),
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
]
for kind, tables in (("harmless", HARMLESS), ("harmful", HARMFUL)):
    for name, function, make in tables:
        label = f"{'learn' if function is learn else 'fit'} stops, {kind}: {name}"
        report(label, lambda rng, f=function, make=make: is_questioned(f, make(rng)))

for baited in (False, True):
    for learns in (False, True):

        def follows(rng, baited=baited, learns=learns):
            result = cm.fit_table(blocks(rng, baited, learns), choice="choice", condition="block")
            return result.fits[0].chance.p_value <= 0.05

        report(
            f"p <= 0.05, {'learner' if learns else 'blind'}, {'baited' if baited else 'unbaited'}",
            follows,
        )
