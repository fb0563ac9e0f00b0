"""Each function and command that reads files, at the usual size and at ten times that.

It prints processor seconds, and takes about a minute. Words after the name select the jobs.
"""

import contextlib
import io
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import numpy as np
import pandas as pd

import contingency_matching as cm

RNG = np.random.default_rng(0)
EVENTS = {"response": ["l=peck", "r=peck"], "reinforcer": ["l=food", "r=food"]}
CODES = {"response": ["l=.1", "r=.2"], "reinforcer": ["l=.3", "r=.4"]}


def sessions(n_birds):
    """Eight conditions of 25 sessions each, beside columns that the fit does not use."""
    bird, condition, day = np.indices((n_birds, 8, 25)).reshape(3, -1)
    share = np.array([0.1, 0.7, 0.3, 0.9, 0.5, 0.2, 0.8, 0.4])[condition]
    earned = RNG.poisson(60 * np.c_[share, 1 - share]) + 1
    odds = (earned[:, 0] / earned[:, 1]) ** 0.8 * RNG.lognormal(0, 0.2, len(day))
    made = RNG.poisson(3000 * np.c_[odds, np.ones(len(odds))] / (1 + odds[:, None]))
    counts = pd.DataFrame(np.c_[made, earned], columns=["B1", "B2", "R1", "R2"])
    dates = pd.Timestamp("2022-01-10") + pd.to_timedelta(25 * condition + day, "D")
    return counts.assign(
        bird=[f"P{n}" for n in bird],
        date=dates.strftime("%d/%m/%y"),
        condition=condition,
        grams=RNG.integers(380, 420, len(day)),
        staff=RNG.choice(["AK", "JM", "TO"], len(day)),
        sex=bird % 2,
    )


def trials(n_sessions):
    run = cm.simulate_sessions(0.25, n_trials=500, n_participants=n_sessions // 5)
    row = np.arange(run.choices.size)
    columns = {"session": row // 500, "trial": row % 500, "block": row // 100}
    columns |= {"choice": run.choices.ravel(), "reward": run.rewards.ravel()}
    return pd.DataFrame(columns | {"latency": RNG.gamma(3, 0.2, len(row)).round(3)})


def events(n_sessions):
    n = 3000 * n_sessions
    return pd.DataFrame(
        {
            "session": np.arange(n) // 3000,
            "time_s": RNG.exponential(1.2, (n_sessions, 3000)).cumsum(axis=1).round(2).ravel(),
            "what": RNG.choice(["peck", "food"], n, p=[0.95, 0.05]),
            "key": RNG.choice(["l", "r"], n),
        }
    )


def write_medpc(folder, n_files):
    folder.mkdir()
    codes = RNG.choice([0.1, 0.2, 0.3, 0.4], 3000, p=[0.5, 0.45, 0.03, 0.02])
    rows = "".join(f"{n}: {120 * n + code:.3f}\n" for n, code in enumerate(codes))
    for number, day in enumerate(pd.date_range("2022-01-10", periods=n_files)):
        (folder / str(number)).write_text(
            f"Start Date: {day:%m/%d/%y}\nEnd Date: {day:%m/%d/%y}\nSubject: P1\n"
            f"Start Time: 9:00:00\nEnd Time: 10:00:00\nMSN: conc\nA:\n{rows}"
        )


def command(*arguments):
    line = [sys.executable, "-m", "contingency_matching", *map(str, arguments)]
    subprocess.run(line, capture_output=True, check=True)


def jobs(folder, scale):
    """At scale 1: 1,200 sessions of counts, 5,000 trials, 30,000 events and 50 raw files."""
    counts, book, choices, log, raw = (
        folder / name for name in ("counts.csv", "counts.xlsx", "trials.csv", "log.csv", "raw")
    )
    frame = sessions(6 * scale)
    frame.to_csv(counts, index=False)
    frame.to_excel(book, index=False)
    trials(10 * scale).to_csv(choices, index=False)
    events(10 * scale).to_csv(log, index=False)
    write_medpc(raw, 50 * scale)
    table, steady = cm.read_table(counts), {"condition": "condition", "last": 5}
    few = {"model": ["hattori2019", "lags"]}
    fitted, learned = cm.fit_table(frame[:1200], **steady), cm.learn_table(choices, **few)
    return {
        "read_table, CSV": lambda: cm.read_table(counts),
        "read_table, workbook": lambda: cm.read_table(book),
        "read_numbers": lambda: cm.read_numbers(table, ["B1", "B2", "R1", "R2"]),
        "fit_table, sessions": lambda: cm.fit_table(counts),
        "fit_table, steady state, compared": lambda: cm.fit_table(counts, compare="sex", **steady),
        "fit_table, binomial": lambda: cm.fit_table(counts, binomial=True, discriminability=True),
        "fit_table, trials": lambda: cm.fit_table(choices, choice="choice", condition="block"),
        "learn_table, two models": lambda: cm.learn_table(choices, **few),
        "trial_records": learned.trial_records,
        "count_events, event table": lambda: cm.count_events(log, **EVENTS),
        "count_events, MED-PC": lambda: cm.count_events(raw, **CODES),
        "plot_matching, six birds": lambda: cm.plot_matching(fitted).savefig(io.BytesIO()),
        "plot_choices": lambda: cm.plot_choices(learned).savefig(io.BytesIO()),
        "plot_lags": lambda: cm.plot_lags(learned).savefig(io.BytesIO()),
        "command fit": lambda: command("fit", counts, "--condition", "condition", "--last", 5),
        "command count": lambda: command(
            "count", raw, *(f"--{kind}={code}" for kind in CODES for code in CODES[kind])
        ),
        "command learn, every model": lambda: command("learn", choices),
    }


def seconds(job):
    start = time.process_time() + sum(os.times()[2:4])
    job()
    return time.process_time() + sum(os.times()[2:4]) - start


def main():
    wanted = [word for word in sys.argv[1:] if word != "commands"]
    with contextlib.ExitStack() as stack:
        usual, large = (
            jobs(Path(stack.enter_context(tempfile.TemporaryDirectory())), scale)
            for scale in (1, 10)
        )
        for name, job in usual.items():
            if all(word in name for word in wanted):
                small = min(seconds(job), seconds(job))  # The first call also loads libraries.
                print(
                    f"{name}: {small:.3f} s; ten times the size {seconds(large[name]):.3f} s",
                    flush=True,
                )


if __name__ == "__main__":
    main()
