"""Cost of the schedule engine, the log reader and start-up, at the usual size and ten times it."""

import subprocess
import sys
import tempfile
import timeit
from functools import partial
from pathlib import Path

from contingency_hil import Session, count_log, parse_schedule, read_okl
from contingency_hil.logs.okl import format_header, format_rows

PROGRAM = parse_schedule("Conc(VI 30s, VI 90s, COD=2s)")
HEADER = format_header({"session_name": "", "clock_type": "", "session_start": 0.0}, {})


def best_s(job):
    return min(timeit.repeat(job, number=1, repeat=5))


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

ours_s, floor_s = (
    best_s(partial(subprocess.run, [sys.executable, "-c", code], check=True, capture_output=True))
    for code in ("from contingency_hil.cli import main; main(['-h'])", "import click, serial")
)
print(f"--help {ours_s * 1e3:.0f} ms, {ours_s / floor_s:.1f} x importing click and pyserial")
