"""Every command and public function, at the usual size and ten times it; and the start-up."""

import subprocess
import sys
import tempfile
import timeit
from functools import partial
from pathlib import Path

from contingency_hil import Session, count_log, fleshler_hoffman, parse_schedule, read_okl, run_crf
from contingency_hil.logs.okl import format_header, format_rows

PROGRAM = parse_schedule("Conc(VI 30s, VI 90s, COD=2s)")
HEADER = format_header({"session_name": "", "clock_type": "", "session_start": 0.0}, {})


def best_s(job, repeat=5):
    return min(timeit.repeat(job, number=1, repeat=repeat))


def command(*words):
    program = Path(sys.executable).with_name("contingency-hil")
    return partial(subprocess.run, [program, *words], check=True, capture_output=True)


def respond(n, record=False):
    session = Session(PROGRAM, seed=1, record=record)
    for second in range(n):
        session.respond(second, second // 7 % 2)
    return session


def split_only(path):
    return [line.split("\t") for line in path.read_text().splitlines()]


def count(path):
    return count_log(read_okl(path), "")


print(f"new session {best_s(lambda: [respond(0) for _ in range(1000)]) * 1e3:.0f} us")
with tempfile.TemporaryDirectory() as scratch:
    for n in (10_000, 100_000):
        rows = respond(n, record=True).rows
        (path := Path(scratch, "log.okl")).write_text(HEADER + format_rows(rows))
        count_s = best_s(partial(count, path))
        print(
            f"{n:7} responses: engine {best_s(partial(respond, n)) / n * 1e6:.1f} us each; "
            f"read and count {count_s / len(rows) * 1e6:.1f} us a row, "
            f"{count_s / best_s(partial(split_only, path)):.1f} x splitting the lines"
        )


def every_job(folder, scale):
    """Each job's time in seconds. At scale 1, a session lasts an hour at a response a second."""
    log, dsl, time_s = Path(folder, "run.okl"), "Conc(VI 20s, VR 30, COD=1s)", 3600 * scale
    settings = {"dsl": dsl, "session_time": time_s, "period": 1, "seed": 1, "okl": log}
    options = [f"--{key.replace('_', '-')}={value}" for key, value in settings.items()]
    jobs = {
        "parse_schedule": partial(parse_schedule, f"Mult({', '.join(['VI 9s'] * 10 * scale)})"),
        "fleshler_hoffman": partial(fleshler_hoffman.__wrapped__, 30, 12 * scale),
        "run_crf, simulated clock": partial(
            run_crf, "sim", simulated_clock=True, overwrite=True, **settings
        ),
        "run --simulated-clock": command(
            "run", "--port=sim", "--simulated-clock", "--overwrite", *options
        ),
        "read_okl and count_log": partial(count, log),
        "counts": command("counts", log),
        "ports": command("ports"),
    }
    return {name: best_s(job, repeat=2) for name, job in jobs.items()}


with tempfile.TemporaryDirectory() as scratch:
    usual, large = every_job(scratch, 1), every_job(scratch, 10)
print(f"{'milliseconds':26}{'usual size':>12}{'ten times':>12}")
for name in usual:
    print(f"{name:26}{usual[name] * 1e3:12.2f}{large[name] * 1e3:12.2f}")

ours_s, floor_s = (
    best_s(partial(subprocess.run, [sys.executable, "-c", code], check=True, capture_output=True))
    for code in ("from contingency_hil.cli import main; main(['-h'])", "import click, serial")
)
print(f"--help {ours_s * 1e3:.0f} ms, {ours_s / floor_s:.1f} x importing click and pyserial")
