"""Response-to-command latency on the virtual chamber, against a polling host and one in C.

Hosts take turns, so that a change in the machine's state reaches all of them. POSIX only.
Do not run it under `nice`: how an ordinary process is scheduled is what it measures. An argument,
idle or loaded, runs that half alone.
"""

import contextlib
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from pathlib import Path

import serial
from _chamber import latencies_us, median_and_p99

from contingency_hil import run_crf
from contingency_hil.wire.protocol import command, reinforcer_command
from contingency_hil.wire.virtual import build_chamber

ROUNDS, RESPONSES = 10, 200
MOST_FOREIGN_SHARE = 0.1  # Of all cores. Rounds in which other programs took more are shown apart.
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
        yield started
    finally:
        for process in started:
            process.kill()
            process.wait()


def foreign_cpu_s(busy):
    """CPU time that programs other than this benchmark have taken. Only Linux tells."""
    if sys.platform != "linux":
        return 0.0
    ticks = [int(word) for word in Path("/proc/stat").read_text().split()[1:9]]
    taken = sum(ticks) - ticks[3] - ticks[4]  # Less the time idle or waiting for a disk.
    for process in busy:
        taken -= sum(map(int, Path(f"/proc/{process.pid}/stat").read_text().split()[13:15]))
    return taken / os.sysconf("SC_CLK_TCK") - sum(os.times()[:4])


def compare(state, hosts, n_busy, folder):
    latencies = defaultdict(lambda: defaultdict(list))
    shares = defaultdict(list)
    with busy_processes(n_busy) as busy:
        for _ in range(ROUNDS):
            for name, host in hosts.items():
                start_s, foreign_s = time.monotonic(), foreign_cpu_s(busy)
                values = measure(host, folder)
                core_s = (time.monotonic() - start_s) * os.cpu_count()
                share = (foreign_cpu_s(busy) - foreign_s) / core_s
                label = state if share <= MOST_FOREIGN_SHARE else f"{state}, disturbed"
                latencies[label][name] += values
                shares[label].append(share)
    for label, by_host in sorted(latencies.items()):
        print(f"{label} (other programs took {statistics.mean(shares[label]):.0%} of the cores)")
        report(by_host)


def report(by_host):
    median, p99 = {}, {}
    for name, values in by_host.items():
        median[name], p99[name] = median_and_p99(values)
        print(f"  {name:11} n {len(values):4}  median {median[name]:5.0f} us  p99 {p99[name]:5} us")
    if {"polling", "default"} <= median.keys():
        print(f"  polling / default, median {median['polling'] / median['default']:.2f}")
        print(f"  polling / default, p99    {p99['polling'] / p99['default']:.2f}")
    if {"--spin", "C"} <= median.keys():
        print(f"  --spin / C, median        {median['--spin'] / median['C']:.2f}")


def main(folder):
    source = Path(__file__).with_name("_blocking_host.c")
    subprocess.run(["cc", "-O2", source, "-o", folder / "host"], check=True)
    hosts = {"polling": polling_host, "C": c_host, "default": ours(), "--spin": ours(spin=True)}
    if run_crf("sim", reinforcers=1, realtime=True)["realtime"]["applied"]:
        hosts["--realtime"] = ours(realtime=True)
    for state, n_busy in (("idle", 0), ("loaded", os.cpu_count())):
        if state in sys.argv[1:] or len(sys.argv) == 1:
            compare(state, hosts, n_busy, folder)


with tempfile.TemporaryDirectory() as scratch:
    main(Path(scratch))
