"""How often a table is questioned needlessly, and how wrong the answer is when it should have been.

It takes about ten minutes. Arguments are words that pick the kinds of table.
"""

import sys
from functools import partial

import _trials as trials
import numpy as np
from _counts import (
    TWO,
    birds,
    birds_as_sessions,
    block_trials,
    blocks,
    log_ratios,
    many_sessions,
    noisy_birds,
    one_bird,
    one_side_held,
    settling,
    with_999,
    with_cell,
    with_code,
    with_factor,
    with_random_labels,
    with_running_total,
    with_staff,
)
from _trials import at_random, first_of, in_parts, in_turn, one_of

import contingency_matching as cm

# The thresholds were set on seeds 1000 to 1199.
SEEDS = range(5000, 5200)


def fit(data, **options):
    """The slope and its interval. Of several fits, the mean slope."""
    fits = [one.fit for one in cm.fit_table(data, **options).fits if one.measure == "total"]
    slopes = [one.sensitivity for one in fits if one.sensitivity is not None]
    return (np.mean(slopes), fits[0].sensitivity_ci) if slopes else (None, None)


def learn(data, **options):
    """The beta of `forgetting` and its interval. Of several fits, the group's, or a median."""
    result = cm.learn_table(data, model="forgetting", **options)
    fits = [one.fit_of("forgetting") for one in result.fits]
    for one in fits if len(fits) == 1 else result.summary:
        if one.name == "forgetting" and "beta" in one.parameters:
            return one.parameters["beta"], one.intervals["beta"]
    return np.median([one.parameters["beta"] for one in fits]), None


def answer(function, data):
    try:
        return function(data)
    except cm.MatchingError:
        return None


def stops(function, make, rng):
    return {"stops": answer(function, make(rng)) is None}


def misses(function, make, rng):
    """An answer is off if its slope is 0.05 from the right one, or its beta 15%."""
    data, right = make(rng)
    given, is_off, is_outside = answer(function, data), False, False
    if given and given[0] is not None:
        (value, interval), (wanted, _) = given, function(**{"data": data, **right})
        is_beta = function is learn
        is_off = (
            not wanted / 1.15 <= value <= 1.15 * wanted if is_beta else abs(value - wanted) > 0.05
        )
        is_outside = is_off and not (interval and interval[0] <= wanted <= interval[1])
    return {"stops": not given, "off": is_off, "off, and outside its interval": is_outside}


def follows(baited, learns, rng):
    result = cm.fit_table(blocks(rng, baited, learns), choice="choice", condition="block")
    return {"p <= 0.05": result.fits[0].chance.p_value <= 0.05}


def report(name, outcome):
    if all(word in name for word in sys.argv[1:] if word != "accounting"):
        runs = [outcome(np.random.default_rng(seed)) for seed in SEEDS]
        rates = (f"{key} {np.mean([run[key] for run in runs]):.1%}" for key in runs[0])
        print(f"{name}: {'; '.join(rates)}", flush=True)


def labeled(column, role=None, **options):
    return partial(trials.table, column=column, role=role, **options)


def needing(make, **right):
    # The column of a filter needs no more questions.
    return lambda rng: (make(rng), right | ({"ignore": "x"} if "where" in right else {}))


def with_role(role, column, **options):
    return needing(labeled(column, role, **options), **{role: "x"})


def unnamed(make, **options):
    return needing(partial(make, **options), subject="x")


summed = partial(fit, condition="condition")
steady = partial(fit, condition="condition", last=3)
counted = partial(fit, choice="choice", condition="block")
RESPONSES, REINFORCERS = (0, 1), (2, 3)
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
    ("a true -1 among log ratios", fit, log_ratios),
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
    ("columns worked out from the choices", learn, trials.with_worked_out_columns),
    ("a mark on some trials with no reward", learn, trials.with_time_outs),
    ("two visits of twelve subjects", learn, partial(trials.with_visits, effect=1)),
    ("a label in turns", learn, labeled(in_turn(1, 2))),
    ("one of two labels", learn, labeled(one_of(2))),
    ("one of four labels", learn, labeled(one_of(4))),
    ("one of ten labels", learn, labeled(one_of(10))),
    ("a mark on 4% of the trials", learn, labeled(at_random(0.04))),
    ("blocks of 25 trials", learn, labeled(in_turn(25))),
    ("blocks of 50 trials, no sessions", learn, labeled(in_turn(50), session_trials=None)),
    ("two rooms in turn", learn, labeled(in_turn(50, 2), session_trials=50)),
    ("two stages", learn, labeled(in_parts(2), session_trials=50)),
]
HARMFUL = [
    (
        "four birds, SDs of 0.15 in slope, 0.1 in bias",
        fit,
        unnamed(birds, slope_sd=0.15, bias_sd=0.1),
    ),
    ("four birds with half those SDs", fit, unnamed(birds, slope_sd=0.075, bias_sd=0.05)),
    ("three birds, slopes 0.6 to 0.95, scatter 0.08", fit, unnamed(noisy_birds)),
    ("the same with scatter 0.2", fit, unnamed(noisy_birds, scatter=0.2)),
    ("the same, 12 sessions a condition", fit, unnamed(noisy_birds, scatter=0.2, n_sessions=12)),
    ("the same, steady state", steady, unnamed(noisy_birds, scatter=0.2, n_sessions=12)),
    (
        "birds called session, steady state",
        steady,
        needing(birds_as_sessions, subject="session", last=None),
    ),
    (
        "birds called session, trials",
        counted,
        needing(lambda rng: block_trials(rng, [1] * 3, [0.2, -0.2, 0]), subject="session"),
    ),
    (
        "24 birds called session, SD of 0.15 in bias",
        counted,
        needing(partial(many_sessions, bias_sd=0.15), subject="session"),
    ),
    (
        "four birds, two conditions each",
        fit,
        unnamed(birds, slope_sd=0.15, bias_sd=0.1, ratios=TWO),
    ),
    (
        "named birds, a factor with slopes 0.6 and 0.9, scatter 0.15",
        fit,
        needing(partial(with_factor, slopes=[0.6, 0.9], scatter=0.15), where="x=0"),
    ),
    (
        "a quarter of the trials forced",
        counted,
        needing(lambda rng: block_trials(rng, [1] * 2, [0] * 2, 0.25), forced="x"),
    ),
    ("-1 for a log ratio", fit, lambda rng: with_cell(log_ratios(rng), rng.integers(5), 0, -1)),
    ("1 for responses, 5 rows", fit, lambda rng: with_code(rng, 1, RESPONSES)),
    ("5555 for reinforcers, 5 rows", fit, lambda rng: with_code(rng, 5555, REINFORCERS)),
    ("555 for reinforcers, 5 rows", fit, lambda rng: with_code(rng, 555, REINFORCERS)),
    ("555 for reinforcers, 15 rows", fit, lambda rng: with_code(rng, 555, REINFORCERS, 3)),
    ("one running total, lean to rich", fit, partial(with_running_total, shuffled=False)),
    ("one running total, any order", fit, partial(with_running_total, shuffled=True)),
    ("999 for the nearest count", fit, with_999),
    ("a quarter of the trials forced", learn, with_role("forced", at_random(0.25))),
    ("a tenth of the trials forced", learn, with_role("forced", at_random(0.1))),
    ("the first 8 of 40 trials forced", learn, with_role("forced", first_of(8, 40))),
    ("free rewards on a tenth of the trials", learn, with_role("free_reward", at_random(0.1))),
    ("two tasks in turns", learn, with_role("session", in_turn(1, 2))),
    ("four tasks at random", learn, with_role("session", one_of(4))),
    ("two tasks in runs of 20", learn, with_role("session", in_turn(20, 2))),
    ("games of 5 trials", learn, with_role("session", in_turn(5))),
    ("games of 20 trials", learn, with_role("session", in_turn(20))),
    ("unnamed sessions of 100", learn, with_role("session", in_turn(100), session_trials=None)),
    (
        "a laser on 30% of the trials",
        learn,
        needing(labeled(at_random(0.3), "condition"), where="x=0"),
    ),
    (
        "a drug in half of each session",
        learn,
        needing(labeled(in_turn(100, 2), "condition"), where="x=0"),
    ),
    (
        "a drug in one of two visits",
        learn,
        needing(partial(trials.with_visits, effect=0.5), where="x=0"),
    ),
    ("ten powers of a laser", learn, needing(labeled(one_of(10), "dose"), where="x<5")),
    ("a bias to an option's position", learn, needing(labeled(one_of(2), "position"), where="x=0")),
    ("two unnamed learners", learn, with_role("subject", in_parts(2), session_trials=50)),
    ("four unnamed learners", learn, with_role("subject", in_parts(4), session_trials=50)),
]
for kind, tables, outcome in (("harmless", HARMLESS, stops), ("harmful", HARMFUL, misses)):
    for name, function, make in tables:
        command = "learn" if function is learn else "fit"
        report(f"{command}, {kind}: {name}", partial(outcome, function, make))
for baited in (False, True):
    for learns in (False, True):
        name = f"{'learner' if learns else 'blind'}, {'baited' if baited else 'unbaited'}"
        report(f"chance level: {name}", partial(follows, baited, learns))
