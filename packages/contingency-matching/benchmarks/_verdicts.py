"""What the verdict says of one subject over many runs. The tests run small versions."""

import numpy as np
from _subjects import Subject, play
from scipy.special import expit

import contingency_matching as cm

MEASURES = ("unreinforced", "total")


def noisy_softmax(noise_sd):
    return Subject(lambda s: expit(s.payoff / 0.2 + s.rng.normal(0, noise_sd, s.payoff.shape)))


def analyses(subject, n_runs, seed=0, n_participants=4, n_trials=100, scored=False):
    runs = play(subject.policy, n_runs, np.random.default_rng(seed), n_participants, n_trials)
    return [
        cm.analyze_choices(
            choices,
            rewards,
            shown=subject.shown,
            named_first=np.arange(n_participants) % 2,
            probabilities=probabilities if scored else None,
            seed=number,
            n_shuffles=39,  # They only set the chance level, which is not scored here.
        )
        for number, (choices, rewards, probabilities) in enumerate(zip(*runs, strict=True))
    ]


def long_run(subject, n_runs=1000):
    """What the two sensitivities and the richer share converge to as participants are added."""
    choices, rewards, _ = play(subject.policy, n_runs, np.random.default_rng(99))
    pressed = np.stack([choices == 0, choices == 1], axis=-1)
    counts = pressed.sum(axis=(0, 1, 3)), (pressed * rewards[..., None]).sum(axis=(0, 1, 3))
    slopes = {m: cm.fit_matching(*counts, unreinforced=m != "total").sensitivity for m in MEASURES}
    return slopes, (counts[0][:2, 1].sum() + counts[0][3:, 0].sum()) / (0.8 * choices.size)


def share(flags):
    flags = list(flags)
    return float(np.mean(flags)) if flags else None


def covers(intervals, truth):
    return share(low <= truth <= high for low, high in intervals)


def differ(contrast):
    shown = ("rule_parameter", "sensitivity_unreinforced", "sensitivity_total", "log10_bias")
    intervals = [getattr(contrast, name).ci for name in ("richer_share", *shown)]
    return any(ci and not ci[0] <= 0 <= ci[1] for ci in intervals)


def scores(subject, found):
    """Shares of the runs. A coverage is among the runs that give that interval."""
    rules = [each.description for each in found]
    pairs = zip(found, [*found[1:], found[0]], strict=True)
    row = {
        "uses reward": share(each.uses_reward for each in found),
        "blind rule fits": share(rule.fits_well and not rule.uses_reward for rule in rules),
        "fits well": share(rule.fits_well for rule in rules),
        "gives beta": share(each.estimated_beta is not None for each in found),
        "differ": share(differ(cm.compare_analyses(a, b)) for a, b in pairs),
    }
    if subject.rule:
        row["right rule"] = share(rule.name == subject.rule for rule in rules)
    for name, truth in subject.truth.items():
        given = [rule for rule in rules if name in rule.parameters]
        row["median / truth"] = float(np.median([r.parameters[name] for r in given])) / truth
        row["covers"] = covers((rule.intervals[name] for rule in given), truth)
    slopes, richer_share = long_run(subject)
    row["richer share covers"] = covers((each.richer_share_ci for each in found), richer_share)
    for measure, truth in slopes.items():
        intervals = [ci for each in found if (ci := getattr(each, measure).sensitivity_ci)]
        row[f"{measure} given"] = len(intervals) / len(found)
        row[f"{measure} covers"] = None if truth is None else covers(intervals, truth)
        row[f"{measure} width"] = float(np.mean(np.diff(intervals))) if intervals else None
    return row
