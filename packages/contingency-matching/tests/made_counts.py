"""Made-up birds, and their slopes by the plain array function."""

import numpy as np
import pandas as pd

import contingency_matching as cm

EARNED = np.array([(14, 121), (33, 104), (70, 66), (101, 36), (125, 15), (52, 85)])


def bird(slope=0.8, bias=0.0, seed=0, earned=EARNED, extra=0.0):
    noise = np.random.default_rng(seed).normal(0, 0.02, len(earned))
    ratio = 10 ** (slope * np.log10(earned[:, 0] / earned[:, 1]) + bias + noise + extra)
    left = (3100 * ratio / (1 + ratio)).round().astype(int)
    counts = np.c_[left, 3100 - left + np.arange(len(left)) % 6 * 7, earned]
    return pd.DataFrame(counts, columns=["B1", "B2", "R1", "R2"])


def line(frame):
    return cm.fit_matching(frame[["B1", "B2"]], frame[["R1", "R2"]]).sensitivity


def slopes(data, **options):
    return [one.fit.sensitivity for one in cm.fit_table(data, unreinforced=False, **options).fits]


def stacked(name, frames):
    return pd.concat(
        [frame.assign(**{name: label}) for label, frame in frames.items()], ignore_index=True
    )


BIRDS = [bird(0.9, 0.1, 1), bird(0.55, -0.1, 2), bird(0.75, 0, 3)]
