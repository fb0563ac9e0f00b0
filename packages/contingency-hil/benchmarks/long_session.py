"""Does latency stay flat over 100,000 responses, with the log on?"""

import tempfile
from pathlib import Path

from _chamber import latencies_us, median_and_p99

from contingency_hil import run_crf

with tempfile.TemporaryDirectory() as scratch:
    okl, vcd = Path(scratch, "log.okl"), Path(scratch, "pins.vcd")
    summary = run_crf("sim", reinforcers=100_000, period=0.001, duration=0.0002, okl=okl, vcd=vcd)
    values = latencies_us(vcd)

print(f"{summary['n_responses']} responses, {len(summary['lost_seq'])} lost")
medians = []
for start in range(0, len(values), 10_000):
    median, p99 = median_and_p99(values[start : start + 10_000])
    medians.append(median)
    print(f"from {start:6}  median {median:4.0f} us  p99 {p99:5} us")
print(f"last tenth / first tenth {medians[-1] / medians[0]:.2f}")
