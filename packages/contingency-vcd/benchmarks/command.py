"""The whole command: its start-up, and a sigrok session against sigrok-cli converting it."""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

from _inputs import sigrok_session, sigrok_vcd
from _timing import fastest, show

LATENCY = [shutil.which("contingency-vcd", path=Path(sys.executable).parent), "latency"]
REAL = Path(__file__).parents[4] / "shared" / "data" / "hil"


def job(*command):
    return lambda: subprocess.run(command, check=True, stdout=subprocess.DEVNULL)


with tempfile.TemporaryDirectory() as folder:
    # Both sides get cached bytecode, as they have after `pip install`.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    os.environ["PYTHONPYCACHEPREFIX"] = folder
    if REAL.exists():
        small = [REAL / "crf200.vcd", "--device-report", REAL / "crf200_host.json"]
    else:
        sigrok_vcd(small := Path(folder, "small.vcd"), 0.01, 3, rig=True)
        small = [small]
    ours_s, imports_s = fastest(
        job(*LATENCY, *small), job(sys.executable, "-c", "import numpy, click"), rounds=30
    )
    print(
        f"latency on {small[0].name}: {ours_s:.3f} s; importing numpy and click {imports_s:.3f} s;"
        f" {ours_s / imports_s:.2f}x as long (target under 1.5x)"
    )

    if not shutil.which("sigrok-cli"):
        sys.exit("sigrok-cli is not installed, so there is nothing to compare .sr files with")
    session = Path(folder, "rig.sr")
    for seconds, rounds in ((3, 3), (30, 2)):
        sigrok_session(session, seconds)
        convert = job("sigrok-cli", "-i", session, "-O", "vcd", "-o", Path(folder, "rig.vcd"))
        ours_s, sigrok_s = fastest(job(*LATENCY, session), convert, rounds=rounds)
        show(f"latency on {seconds} s at 24 MHz (.sr)", ours_s, "sigrok-cli to VCD", sigrok_s, 2)
