"""The virtual chamber's files, through the commands of the packages that read them."""

import json
import math
import signal
import subprocess
import sys
import time
from pathlib import Path
from random import Random

import pytest

from contingency_vcd import analyze, read_capture

pytestmark = pytest.mark.usefixtures("chamber_compiler")


@pytest.mark.parametrize("proto", ["json", "rs"])
@pytest.mark.parametrize(("dsl", "ratio", "n"), [("CRF", 1, 4), ("FR 3", 3, 2)])
def test_a_recording_and_its_summary_pass_the_latency_analysis(run, tmp_path, dsl, ratio, n, proto):
    files = "--vcd run.vcd --summary host.json"
    options = f"--reinforcers {n} --proto {proto} {files}"
    run(f"contingency-hil run --port sim {options} --dsl", dsl)
    result = json.loads(
        run(
            "contingency-vcd latency run.vcd --device-report host.json --expected-width 0.05 --json"
        )
    )
    assert (result["n_responses"], result["n_latencies"]) == (n * ratio, n)
    assert result["warnings"] == []
    device_us = json.loads((tmp_path / "host.json").read_bytes())["device"]["lat_us"]
    assert [us for us in result["latencies_us"] if us is not None] == device_us


@pytest.mark.parametrize("report", ["", "--device-report host.json"])
def test_two_levers_on_one_hopper_with_presses_during_feeding(run, tmp_path, report):
    random, time_s, switches = Random(3), 0.0, ""
    for _ in range(300):
        time_s, lever = time_s + 0.15 + random.random() / 2, random.randrange(2)
        switches += f"{time_s:.4f} {lever} 1\n{time_s + 0.05:.4f} {lever} 0\n"
    (tmp_path / "presses").write_text(switches)
    run(
        "contingency-hil run --port sim --simulated-clock --levers --switches presses --one-feeder"
        f" --session-time {time_s + 2:.0f} --duration 1 --seed 1 --vcd run.vcd --summary host.json",
        *("--dsl", "Conc(VI 4s, VR 6, COD=0s)"),
    )
    levers = "--response-signal D1 --response-signal D3"
    result = json.loads(run(f"contingency-vcd latency run.vcd {levers} {report} --json"))
    summary = json.loads((tmp_path / "host.json").read_bytes())
    assert result["levers"] == summary["operandum"] and sum(summary["reinforced"]) > 20
    assert [us is not None for us in result["latencies_us"]] == summary["reinforced"]


@pytest.mark.skipif(sys.platform == "win32", reason="a process cannot be paused by a signal")
def test_a_host_that_is_paused_gets_its_full_latency(tmp_path):
    options = "--reinforcers 14 --period 0.1 --duration 0.02 --okl log --vcd vcd --summary json"
    command = [
        Path(sys.executable).with_name("contingency-hil"),
        "run",
        "--port",
        "sim",
        *options.split(),
    ]
    log = tmp_path / "log"
    with subprocess.Popen(command, cwd=tmp_path) as host:
        while host.poll() is None and not (log.exists() and "REINFORCING" in log.read_text()):
            time.sleep(0.01)
        host.send_signal(signal.SIGSTOP)
        time.sleep(0.6)
        host.send_signal(signal.SIGCONT)
    result = analyze(read_capture(tmp_path / "vcd"), device_report=tmp_path / "json")
    # A pause between reading a response and answering it leaves no late receipt to go by.
    assert result.latency_us.maximum > 450_000 or result.n_doubtful


@pytest.mark.parametrize(
    ("sensitivity", "bias"), [(0.6, 1.5), pytest.param(1.0, 1.0, marks=pytest.mark.slow)]
)
def test_the_fit_recovers_the_subjects_sensitivity_and_bias(run, sensitivity, bias):
    logs = []
    for seed, (first_s, second_s) in enumerate([(10, 90), (12, 36), (18, 18), (36, 12), (90, 10)]):
        logs.append(f"{first_s}-{second_s}.okl")
        run(
            f"contingency-hil run --port sim --simulated-clock --seed {10 * seed} --okl {logs[-1]} "
            f"--reinforcers 500 --max-duration 1e5 --sensitivity {sensitivity} --bias {bias}",
            *("--period", "1", "--dsl"),
            f"Conc(VI {first_s}s, VI {second_s}s, COD=1s)",
        )
    run("contingency-hil counts --out counts.csv", *logs)
    fits = json.loads(run("contingency-matching fit counts.csv --json"))["fits"]
    (total,) = [fit for fit in fits if fit["measure"] == "total"]
    assert total["n"] == 5
    assert total["sensitivity"] == pytest.approx(sensitivity, abs=0.05)
    assert total["log10_bias"] == pytest.approx(math.log10(bias), abs=0.05)
