"""Every command and public function, on a usual session and one ten times as long.

Then the command's start-up, and a sigrok session against sigrok-cli converting it.
"""

import json
import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from _inputs import lever_session, sigrok_session, sigrok_vcd
from _timing import fastest, show

import contingency_vcd as vcd

LATENCY = [shutil.which("contingency-vcd", path=Path(sys.executable).parent), "latency"]
REAL = Path(__file__).parents[4] / "shared" / "data" / "hil"


def job(*command):
    return lambda: subprocess.run(command, check=True, stdout=subprocess.DEVNULL)


def every_job(folder, n_responses):
    """Each job's time in seconds, by name."""
    path, host, figure = (Path(folder, name) for name in ("vr.vcd", "host.json", "vr.png"))
    summary = lever_session(path, n_responses)
    host.write_text(json.dumps(summary))
    late_report = {"lat_us": summary["device"]["lat_us"][2:]}
    late = {"reinforced": summary["reinforced"][7:], "device": late_report}
    capture = vcd.read_capture(path)
    result = vcd.analyze(capture)
    jobs = {
        "read_capture": lambda: vcd.read_capture(path),
        "parse_vcd": lambda: vcd.parse_vcd(path),
        "read_report": lambda: vcd.read_report(host),
        "analyze": lambda: vcd.analyze(capture),
        "analyze, with a summary": lambda: vcd.analyze(capture, device_report=summary),
        "analyze, aligning a summary": lambda: vcd.analyze(capture, device_report=late),
        "compare": lambda: vcd.compare(result, result),
        "Analysis.to_dict": result.to_dict,
        "plot_latency": lambda: vcd.plot_latency(result, figure),
        "signals": job(LATENCY[0], "signals", path),
        "latency": job(*LATENCY, path),
        "latency --device-report --json": job(*LATENCY, path, "--device-report", host, "--json"),
        "latency --plot": job(*LATENCY, path, "--plot", figure),
    }
    return dict(zip(jobs, fastest(*jobs.values(), rounds=2), strict=True))


with tempfile.TemporaryDirectory() as folder:
    # Both sides get cached bytecode, as they have after `pip install`.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    os.environ["PYTHONPYCACHEPREFIX"] = folder
    usual, large = every_job(folder, 3000), every_job(folder, 30_000)
    print(f"{'milliseconds':32}{'3,000 responses':>16}{'30,000':>10}")
    for name in usual:
        print(f"{name:32}{usual[name] * 1e3:16.1f}{large[name] * 1e3:10.1f}")

    if REAL.exists():
        small = [REAL / "crf200.vcd", "--device-report", REAL / "crf200_host.json"]
    else:
        sigrok_vcd(small := Path(folder, "small.vcd"), 0.01, 3, rig=True)
        small = [small]
    ours_s, imports_s = fastest(
        job(*LATENCY, *small), job(sys.executable, "-c", "import numpy, click"), rounds=15
    )
    print(
        f"latency on {small[0].name}: {ours_s:.3f} s; importing numpy and click {imports_s:.3f} s;"
        f" {ours_s / imports_s:.2f}x as long"
    )

    if not shutil.which("sigrok-cli"):
        sys.exit("sigrok-cli is not installed, so there is nothing to compare .sr files with")
    session = Path(folder, "rig.sr")
    for seconds, rounds in ((3, 3), (30, 2)):
        sigrok_session(session, seconds)
        convert = job("sigrok-cli", "-i", session, "-O", "vcd", "-o", Path(folder, "rig.vcd"))
        ours_s, sigrok_s = fastest(job(*LATENCY, session), convert, rounds=rounds)
        show(f"latency on {seconds} s at 24 MHz (.sr)", ours_s, "sigrok-cli to VCD", sigrok_s)
