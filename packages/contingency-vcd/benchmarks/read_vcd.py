"""File to edge arrays against pywellen and vcdvcd. Arguments may pick: 2, 8, simulator."""

import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pywellen
import vcdvcd
from _inputs import sigrok_vcd, simulator_vcd
from _timing import fastest, show

from contingency_vcd import read_capture

MEGABYTES = 100


def edges(ticks, levels):
    step = np.diff(levels.astype(np.int8))
    return ticks[1:][step == 1], ticks[1:][step == -1]


def ours(path):
    return {name: (each.rising, each.falling) for name, each in read_capture(path).items()}


def pywellen_load(path):
    waveform = pywellen.Waveform(str(path))
    return {var.full_name: var.signal for var in waveform.all_vars() if var.is_1bit}


def pywellen_arrays(path):
    pair = np.dtype([("tick", np.int64), ("level", np.int8)])
    tables = {name: np.fromiter(each, pair) for name, each in pywellen_load(path).items()}
    return {name: edges(table["tick"], table["level"]) for name, table in tables.items()}


def first_read_s(setup, job, path):
    """The best of five new processes, imports aside."""
    code = f"import sys, time; {setup}; start = time.perf_counter(); kept = {job}"
    command = [sys.executable, "-c", f"{code}; print(time.perf_counter() - start)", path]
    return min(float(subprocess.check_output(command)) for _ in range(5))


def compare(path, what, is_sigrok):
    ours_s, load_s = fastest(lambda: ours(path), lambda: pywellen_load(path), rounds=9)
    show(what, ours_s, "pywellen loading", load_s)
    first_s = first_read_s("from contingency_vcd import read_capture as r", "r(sys.argv[1])", path)
    load = "[var.signal for var in pywellen.Waveform(sys.argv[1]).all_vars() if var.is_1bit]"
    load_s = first_read_s("import pywellen", load, path)
    show(f"{what}, first read", first_s, "pywellen loading", load_s)
    theirs = {}
    (arrays_s,) = fastest(lambda: theirs.update(pywellen_arrays(path)), rounds=1)
    for name, both in ours(path).items():
        assert all(map(np.array_equal, both, theirs[name])), name
    if is_sigrok:
        show(what, ours_s, "pywellen to arrays", arrays_s)
        show(what, ours_s, "vcdvcd", *fastest(lambda: vcdvcd.VCDVCD(str(path)), rounds=1))


with tempfile.TemporaryDirectory() as folder:
    path = Path(folder, "input.vcd")
    for kind in sys.argv[1:] or ["2", "8", "simulator"]:
        if kind == "simulator":
            simulator_vcd(path, MEGABYTES)
            compare(path, f"{MEGABYTES} MB, 400 wires and 200 buses", is_sigrok=False)
        else:
            sigrok_vcd(path, MEGABYTES, int(kind))
            compare(path, f"{MEGABYTES} MB, {kind} channels", is_sigrok=True)
