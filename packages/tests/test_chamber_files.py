"""The virtual chamber's files, through the commands of the packages that read them."""

import json
import math

import pytest

pytestmark = pytest.mark.usefixtures("chamber_compiler")


@pytest.mark.parametrize("proto", ["json", "rs"])
@pytest.mark.parametrize(("dsl", "ratio", "n"), [("CRF", 1, 6), ("FR 5", 5, 2)])
def test_a_recording_and_its_summary_pass_the_latency_analysis(run, tmp_path, dsl, ratio, n, proto):
    files = "--vcd run.vcd --summary host.json"
    run(f"contingency-hil run --port sim --reinforcers {n} --proto {proto} {files} --dsl", dsl)
    result = json.loads(
        run(
            "contingency-vcd latency run.vcd --device-report host.json --expected-width 0.05 --json"
        )
    )
    assert (result["n_responses"], result["n_latencies"]) == (n * ratio, n)
    assert result["warnings"] == []
    device_us = json.loads((tmp_path / "host.json").read_bytes())["device"]["lat_us"]
    assert [us for us in result["latencies_us"] if us is not None] == device_us


@pytest.mark.parametrize(("sensitivity", "bias"), [(0.6, 1.5), (1.0, 1.0)])
def test_the_fit_recovers_the_subjects_sensitivity_and_bias(run, sensitivity, bias):
    logs = []
    for seed, (first_s, second_s) in enumerate([(10, 90), (12, 36), (18, 18), (36, 12), (90, 10)]):
        logs.append(f"{first_s}-{second_s}.okl")
        run(
            f"contingency-hil run --port sim --simulated-clock --seed {10 * seed} --okl {logs[-1]} "
            f"--reinforcers 1000 --max-duration 1e5 --sensitivity {sensitivity} --bias {bias}",
            *("--period", "1", "--dsl"),
            f"Conc(VI {first_s}s, VI {second_s}s, COD=1s)",
        )
    run("contingency-hil counts --out counts.csv", *logs)
    fits = json.loads(run("contingency-matching fit counts.csv --json"))["fits"]
    (total,) = [fit for fit in fits if fit["measure"] == "total"]
    assert total["n"] == 5
    assert total["sensitivity"] == pytest.approx(sensitivity, abs=0.05)
    assert total["log10_bias"] == pytest.approx(math.log10(bias), abs=0.05)
