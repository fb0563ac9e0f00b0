"""`fit` on a million trials against pandas reading them, and `count` against MED-PC readers."""

import os
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

import contingency_matching as cm

PIGEONS = Path(__file__).resolve().parents[4] / "shared/data/matching"
CODES = "--response l=.12 --response r=.13 --reinforcer l=.54 --reinforcer r=.64"
# The child reports its own peak, which a forked parent's size would otherwise hide.
PEAK = """import atexit
def peak():
    print(next(n for n in open("/proc/self/status") if "VmHWM" in n).split()[1], file=sys.stderr)
import sys; atexit.register(peak)
"""
OURS = "from contingency_matching.cli import main; main()"
MEDPC2EXCEL = """from pathlib import Path
from medpc2excel.medpc_read import medpc_read
for path in Path(sys.argv[1]).glob("p*_raw"):
    ((events,),) = (day.values() for day in medpc_read(path, save=False)[0].values())
    (events.iloc[:, 0] % 1).round(2).value_counts()[0.12]"""


def measure(*jobs, repeats=3):
    """The least CPU seconds and megabytes of each job. They take turns, to share any load."""
    results = np.empty((repeats, len(jobs), 2))
    for repeat, at in np.ndindex(repeats, len(jobs)):
        code, *arguments = map(str, jobs[at])
        start = sum(os.times()[2:4])
        done = subprocess.run(
            [sys.executable, "-c", PEAK + code, *arguments], capture_output=True, check=True
        )
        results[repeat, at] = sum(os.times()[2:4]) - start, int(done.stderr.split()[-1]) / 1024
    return results.min(axis=0)


def trials(folder):
    run, row = cm.simulate_sessions(0.3, n_trials=200, n_participants=1000), np.arange(10**6)
    narrow = pd.DataFrame(
        {"block": row // 200, "choice": run.choices.ravel(), "reward": run.rewards.ravel()}
    )
    wide = narrow.assign(
        subject=[f"m{n}" for n in row // 50_000],
        session=row // 1000 % 50,
        trial=row % 1000,
        choice=np.array(["left", "right"])[narrow.choice],
        latency=np.random.default_rng(0).gamma(3, 0.2, len(row)).round(3),
    )
    for name, frame in (("3 columns", narrow), ("7 columns, 20 subjects", wide)):
        frame.to_csv(path := folder / "trials.csv", index=False)
        fit = OURS, "fit", path, "--choice", "choice", "--reward", "reward", "--condition", "block"
        ours, peer = measure(fit, ("import pandas; pandas.read_csv(sys.argv[1])", path))
        print(
            f"fit, a million trials, {name}: {ours[0]:.2f} s and {ours[1]:.0f} MB; pandas.read_csv "
            f"{peer[0]:.2f} s and {peer[1]:.0f} MB: {ours[0] / peer[0]:.2f}x the time (target 2x), "
            f"{ours[1] / peer[1]:.2f}x the memory (target 1.5x)"
        )


def medpc(folder):
    if not PIGEONS.is_dir() or sys.version_info < (3, 12):
        print("count is not timed: it needs the pigeons' files, and Python 3.12 for medpc2excel")
        return
    texts = [path.read_bytes() for path in sorted(PIGEONS.glob("p*_japede"))]
    for number in range(1000):
        text = texts[number % 2].replace(b"Subject: ", b"Subject: %d" % number)
        (folder / f"p{number}_raw").write_bytes(text)
    # medpc2excel learns from the MED-PC program which arrays to read.
    (folder / "japede_L_90_90_90_R_30_30_30.MPC").write_text("DIM A = 9999 \\ events\n")
    count = OURS, "count", folder, *CODES.split()
    ours, peer = measure(count, (MEDPC2EXCEL, folder), repeats=1)
    print(
        f"count, 1,000 MED-PC files: {ours[0]:.2f} s; medpc2excel {peer[0]:.2f} s: "
        f"{peer[0] / ours[0]:.1f}x (target 5x)"
    )


for benchmark in (trials, medpc):
    if benchmark.__name__ in sys.argv or len(sys.argv) == 1:
        with tempfile.TemporaryDirectory() as scratch:
            benchmark(Path(scratch))
