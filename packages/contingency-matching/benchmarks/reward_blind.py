"""Subjects that ignore reward, with 4 participants x 100 trials."""

import numpy as np
from _studies import REWARD_BLIND, blind_runs, false_alarms

N_RUNS = 500

rng = np.random.default_rng(0)
print(f"{N_RUNS} runs a row. Targets: above chance in at most 7%, a beta in at most 10%.")
for name, policy in REWARD_BLIND.items():
    above, given = false_alarms(blind_runs(policy, N_RUNS, rng))
    print(f"{name:<32} above chance {above:5.1%}   given a beta {given:5.1%}")
