"""The verdict on every subject, 500 runs each at the default design. It takes about an hour.

Arguments: the number of runs, then parts of the names of the subjects to run.
"""

import sys

from _subjects import BLIND, INSIDE, OUTSIDE
from _verdicts import analyses, scores

n_runs, wanted = int(sys.argv[1]) if sys.argv[1:] else 500, sys.argv[2:] or [""]
for family, subjects in (("inside", INSIDE), ("outside", OUTSIDE), ("blind", BLIND)):
    for name, subject in subjects.items():
        if any(part in name for part in wanted):
            row = scores(subject, analyses(subject, n_runs))
            cells = (f"{key} {value:.3f}" for key, value in row.items() if value is not None)
            print(f"{family}: {name}:", ", ".join(cells), flush=True)
