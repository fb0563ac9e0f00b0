"""How often the 95% intervals hold the long-run value, with 4 participants x 100 trials."""

import numpy as np
from _studies import BETAS, coverage, default_analyses, difference_coverage, long_run

N_RUNS = 1000


def row(label, shares):
    print(f"{label:<16}", *(f"{name} {share:6.1%}" for name, share in shares.items()), sep="  ")


rng = np.random.default_rng(0)
print(f"{N_RUNS} runs a row. Target: at least 92%, and for beta itself at most 98%.")
cells = {beta: (default_analyses(beta, N_RUNS, rng), long_run(beta, rng)) for beta in BETAS}
for beta, cell in cells.items():
    row(f"beta {beta}", coverage(*cell))
for first, second in ((0.1, 0.2), (0.2, 0.3), (0.2, 0.5), (0.1, 1.0), (0.7, 1.0)):
    row(f"{first} minus {second}", difference_coverage(*cells[first], *cells[second]))
