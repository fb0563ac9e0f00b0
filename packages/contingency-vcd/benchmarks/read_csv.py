"""CSV exports to edge arrays, against numpy.loadtxt merely loading the table."""

import tempfile
from pathlib import Path

import numpy as np
from _timing import fastest, show

from contingency_vcd import read_capture

rng = np.random.default_rng(0)
times_ns = np.cumsum(rng.integers(1, 10**5, 2_000_000)).tolist()
exports = {
    "Saleae, 2 million changes": "Time [s],D0,D1\n"
    + "".join(f"{ns / 1e9:.9f},{i & 1},{i >> 1 & 1}\n" for i, ns in enumerate(times_ns)),
    "sigrok, 10 million samples": "logic,logic\n" + ("0,1\n" * 500 + "1,0\n" * 500) * 10_000,
}
with tempfile.TemporaryDirectory() as folder:
    path = Path(folder, "input.csv")
    for what, text in exports.items():
        path.write_text(text)
        ours_s, numpy_s = fastest(
            lambda: read_capture(path),
            lambda: np.loadtxt(path, delimiter=",", skiprows=1),
            rounds=3,
        )
        show(what, ours_s, "numpy.loadtxt", numpy_s)
