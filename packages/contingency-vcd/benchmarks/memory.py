"""Peak memory on a 1 GB file, beyond the edges kept (9 bytes each). Linux only."""

import subprocess
import sys
import tempfile
from pathlib import Path

from _inputs import sigrok_vcd

JOB = """
import re, sys, time
import contingency_vcd as vcd
start = time.perf_counter()
capture = vcd.read_capture(sys.argv[1], sys.argv[2:] or None)
n_responses = vcd.analyze(capture).n_responses
kept = sum(each.ticks.nbytes + each.levels.nbytes for each in capture.values()) / 1e6
peak = int(re.search(r"VmHWM:\\s*(\\d+)", open("/proc/self/status").read())[1]) * 1024 / 1e6
print(f"{n_responses} responses in {time.perf_counter() - start:.2f} s, {kept:.0f} MB of edges"
      f" and {peak - kept:.0f} MB besides")
"""

with tempfile.TemporaryDirectory() as folder:
    path = Path(folder, "input.vcd")
    sigrok_vcd(path, 1000, 8, rig=True)
    print("1 GB, 2 of 8 channels:", end=" ", flush=True)
    subprocess.run([sys.executable, "-c", JOB, path, "D0", "D1"], check=True)
    print("1 GB, all 8 channels:", end=" ", flush=True)
    subprocess.run([sys.executable, "-c", JOB, path], check=True)
    print("1 GB, all 8 channels, from a pipe:", end=" ", flush=True)
    with subprocess.Popen(["cat", path], stdout=subprocess.PIPE) as cat:
        subprocess.run([sys.executable, "-c", JOB, "-"], stdin=cat.stdout, check=True)
    sigrok_vcd(path, 100, 2)
    print("100 MB of nothing but responses and feeder pulses:", end=" ", flush=True)
    subprocess.run([sys.executable, "-c", JOB, path], check=True)
