"""Beta from 500 scored trials against 2,000 sampled ones, with unexplained noise in the logits."""

import sys

import numpy as np
from _verdicts import analyses, covers, noisy_softmax

n_runs = int(sys.argv[1]) if sys.argv[1:] else 200
for noise_sd in (0, 0.5, 1):
    for label, design in (
        ("scored, 4 x 25", {"n_trials": 25, "scored": True}),
        ("scored, 1 x 100", {"n_participants": 1, "scored": True}),
        ("sampled, 4 x 100", {}),
    ):
        found = analyses(noisy_softmax(noise_sd), n_runs, **design)
        given = [each for each in found if each.estimated_beta]
        betas = np.array([each.estimated_beta for each in given])
        held = covers((each.estimated_beta_ci for each in given), np.median(betas))
        print(
            f"noise SD {noise_sd}, {label}: beta in {len(given) / n_runs:.0%}, median "
            f"{np.median(betas):.3f}, SD of ln beta {np.log(betas).std():.3f}, "
            f"the interval holds that median in {held:.0%}",
            flush=True,
        )
