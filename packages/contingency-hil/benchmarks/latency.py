"""Response-to-command latency on the virtual chamber, against a polling host and one in C.

Hosts take turns, so that a change in the machine's state reaches all of them. POSIX only.
"""

import contextlib
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

import serial
from _chamber import latencies_us, median_and_p99

from contingency_hil import run_crf
from contingency_hil.wire.protocol import command, reinforcer_command
from contingency_hil.wire.virtual import build_chamber

ROUNDS, RESPONSES = 5, 400
PACE = {"period": 0.005, "jitter": 0.001}
DURATION_S = 0.001
OPENING = command("subject", **PACE) + command("sync", t=0)
FEED = reinforcer_command("json", 0, DURATION_S)


def polling_host(port, folder):
    """As contingency-bench's host is described: with nothing to read, sleep 1 ms."""
    with serial.Serial(port, timeout=0) as line, (folder / "log").open("w") as log:
        line.write(OPENING)
        pending, left = b"", RESPONSES
        while left > 0:
            chunk = line.read(4096)
            if not chunk:
                time.sleep(0.001)
            *lines, pending = (pending + chunk).split(b"\n")
            if any(json.loads(text)["kind"] == "response" for text in lines):
                line.write(FEED)
                left -= 1
                print(time.monotonic(), "response", left, file=log, flush=True)
        time.sleep(0.02)


def c_host(port, folder):
    subprocess.run([folder / "host", port, str(RESPONSES), OPENING, FEED], check=True)


def ours(**options):
    def host(port, folder):
        log = {"okl": folder / "log", "overwrite": True}
        summary = run_crf(
            port, reinforcers=RESPONSES, duration=DURATION_S, **PACE, **log, **options
        )
        assert summary["finished"] and not summary["findings"], summary["findings"]

    return host


def measure(host, folder):
    arguments = [build_chamber(), "--vcd", folder / "pins.vcd"]
    with subprocess.Popen(arguments, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as chamber:
        host(chamber.stdout.readline().decode().strip(), folder)
    return latencies_us(folder / "pins.vcd")


@contextlib.contextmanager
def busy_processes(count):
    started = [subprocess.Popen([sys.executable, "-c", "while True: pass"]) for _ in range(count)]
    try:
        yield
    finally:
        for process in started:
            process.kill()
            process.wait()


def main(folder):
    source = Path(__file__).with_name("_blocking_host.c")
    subprocess.run(["cc", "-O2", source, "-o", folder / "host"], check=True)
    hosts = {"polling": polling_host, "C": c_host, "default": ours(), "--spin": ours(spin=True)}
    if run_crf("sim", reinforcers=1, realtime=True)["realtime"]["applied"]:
        hosts["--realtime"] = ours(realtime=True)
    for state, load in (("idle", 0), ("loaded", os.cpu_count())):
        found = {name: [] for name in hosts}
        with busy_processes(load):
            for _ in range(ROUNDS):
                for name, host in hosts.items():
                    found[name] += measure(host, folder)
        median = {}
        for name, values in found.items():
            median[name], p99 = median_and_p99(values)
            print(
                f"{state:7}{name:11} n {len(values)}  median {median[name]:5.0f} us  p99 {p99:5} us"
            )
        waiting, spinning = median["polling"] / median["default"], median["--spin"] / median["C"]
        print(f"{state:7}polling / default {waiting:.2f} (target: at least 2.5)")
        print(f"{state:7}--spin / C        {spinning:.2f} (target: at most 1.2)")


with tempfile.TemporaryDirectory() as scratch:
    main(Path(scratch))
