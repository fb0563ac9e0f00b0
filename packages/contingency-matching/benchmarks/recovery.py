"""Recover beta from one participant. Arguments choose the trial counts (default 50 200 1000)."""

import sys

import numpy as np
from _studies import BETAS, recovery, rms

N_RUNS = 1000


def row(label, n_runs, ours, as_zero, left_out, covered, target):
    lookups = (
        f"{rms(errors):7.3f} {rms(ours) / rms(errors):6.2f}" for errors in (as_zero, left_out)
    )
    print(
        f"{label:>6} {rms(ours):7.3f} {n_runs - len(ours):8} {covered.mean():7.1%}",
        *lookups,
        f"{n_runs - len(left_out):8}  {target}",
    )


for n_trials in map(int, sys.argv[1:] or (50, 200, 1000)):
    rng = np.random.default_rng(n_trials)
    print(f"\n{n_trials} trials, {N_RUNS} runs a cell; RMS error of ln beta")
    print("        -------- ours ---------  no line is 0   -- no line is left out")
    print("  beta   error  no beta  covers  lookup  ratio  lookup  ratio  no line  target")
    cells = [recovery(beta, n_trials, N_RUNS, rng) for beta in BETAS]
    for beta, cell in zip(BETAS, cells, strict=True):
        row(beta, N_RUNS, *cell, "ratio <= 0.2" * ((beta, n_trials) == (0.2, 200)))
    pooled = map(np.concatenate, zip(*cells, strict=True))
    row("pooled", N_RUNS * len(BETAS), *pooled, "ratio <= 0.5, covers 92 to 98%")
