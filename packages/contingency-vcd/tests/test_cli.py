import gzip
import json
import os
import subprocess
import sys
from importlib.metadata import entry_points, version
from pathlib import Path

import pytest
from click.testing import CliRunner
from vcd_examples import HEADER, rig, rig_text, session

from contingency_vcd import analyze, plot_latency
from contingency_vcd.cli import latency, main


@pytest.fixture(autouse=True)
def files(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name, every in (("crf", 1), ("fr5", 5)):
        responses, pulses, _, summary = session(20, every)
        Path(f"{name}.vcd").write_text(rig_text(responses, pulses))
        Path(f"{name}.json").write_text(json.dumps(summary), encoding="utf-16")


def run(line):
    return CliRunner().invoke(main, line, catch_exceptions=False)


def python(*arguments, **options):
    return subprocess.run([sys.executable, *arguments], capture_output=True, check=True, **options)


def test_json_has_the_fixed_keys():
    done = run("latency crf.vcd --device-report crf.json --expected-width 0.05 --json")
    result = json.loads(done.stdout)
    assert (done.exit_code, done.stderr, result["warnings"]) == (0, "", [])
    assert result["n_responses"] == result["n_latencies"] == result["n_feeder_pulses"] == 20
    assert result["latencies_us"] == session(20)[2].tolist()
    assert (result["device_diffs_us"], result["width_mismatches"]) == ([3] * 20, 0)
    for key in ("latency_us", "width_us", "device_diff_us"):
        assert list(result[key]) == ["count", "median", "p95", "p99", "minimum", "maximum"]


@pytest.mark.parametrize(
    ("line", "warning"),
    [
        ("crf.vcd --max-p99 4ms --max-median 4000 --expected-width 50ms", None),
        ("fr5.vcd --device-report fr5.json", None),
        ("crf.vcd --max-p99 1ms", "over its budget of 1000 us"),
        ("crf.vcd --max-latency 999", "the maximum latency"),
        ("crf.vcd --expected-width 0.04", "20 feeder widths"),
        ("crf.vcd --expected-width 0.04 --width-tolerance 0.01", None),
        ("fr5.vcd", None),
        ("fr5.vcd --crf", "16 responses (first at 0.300000 s) unanswered"),
        ("crf.vcd --device-report fr5.json", "the device report has 4 entries"),
    ],
)
def test_a_finding_exits_with_1(line, warning):
    done = run(f"latency {line}")
    assert done.exit_code == bool(warning) and "median" in done.stdout
    assert warning in done.stderr if warning else not done.stderr
    assert all(line.startswith("Warning: ") for line in done.stderr.splitlines())


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("latency gone.vcd", "gone.vcd: No such file"),
        ("latency crf.vcd --feeder-signal D7", "offers 'rig.D0', 'rig.D1'"),
        ("latency crf.vcd --device-report crf.vcd", "crf.vcd: the device report is not JSON"),
        ("latency crf.vcd fr5.vcd --device-report crf.json", "one --device-report for each"),
        ("latency crf.vcd --device-report gone.json", "no such device report"),
        ("latency crf.vcd --max-p99 soon", "--max-p99"),
        ("latency crf.vcd --plot crf.vcd", "must end in"),
        ("latency crf.vcd --plot no/such.png", "no such folder"),
        ("latency crf.vcd --feeder-signal D0 --feeder-signal D2", "--feeder-signal only once"),
        ("latency crf.vcd --max-p99 1ms --max-p99 9ms", "--max-p99 only once"),
        ("latency crf.vcd --response-signal D1 --response-signal rig.D1", "are one signal"),
        ("latency crf.vcd --threshold 1.5", "for CSV files"),
        ("latency crf.vcd --threshold 1.5 --threshold 2", "for each channel"),
        ("signals crf.json", "crf.json: line 1"),
    ],
)
def test_unusable_input_gives_one_message(line, message):
    done = run(line)
    assert (done.exit_code, done.stdout, done.stderr.count("\n")) == (2, "", 1)
    assert done.stderr.startswith("Error: ") and message in done.stderr


def test_recordings_side_by_side():
    done = run("latency crf.vcd fr5.vcd --device-report crf.json --device-report fr5.json")
    assert done.exit_code == 0
    assert "feeder pulses 20 4" in " ".join(done.stdout.split())
    result = json.loads(run("latency crf.vcd fr5.vcd --crf --json").stdout)
    assert [each["n_latencies"] for each in result["recordings"]] == [20, 4]
    first, second = (each["latency_us"]["median"] for each in result["recordings"])
    assert result["differences_us"]["fr5.vcd"]["median"]["estimate"] == second - first
    assert result["differences_us"]["fr5.vcd"]["p99"]["ci"] == [None, None]
    assert result["warnings"][0].startswith("fr5.vcd: ")


def test_signals_lists_edges():
    assert "rig.D0 0 4 4" in " ".join(run("signals fr5.vcd").stdout.split())
    listed = json.loads(run("signals fr5.vcd --json").stdout)
    assert (listed["sample_rate_hz"], listed["signals"][1]["rising"]) == (1e6, 20)


def test_a_real_pipe_on_a_console_that_is_not_utf8():
    piped = gzip.compress(HEADER.replace("D0", "給餌\x07").encode())
    western = os.environ | {"PYTHONIOENCODING": "cp1252"}
    done = python("-m", "contingency_vcd", "signals", "-", input=piped, env=western)
    assert rb"rig.\u7d66\u990c\x07" in done.stdout


def test_the_figure_holds_the_data():
    responses, pulses, true, _ = session(20)
    figure = plot_latency({"_a$^$": analyze(rig(responses, pulses[:-1]), crf=True)}, "figure.svg")
    over_time, spread, widths = (axes.lines[0].get_ydata() for axes in figure.axes)
    assert over_time[:-1].tolist() == (true[:-1] / 1000).tolist()
    assert (spread[-1], set(widths)) == (100, {50})
    assert figure.legends[0].get_texts()[0].get_text().count("; 1 unanswered") == 1
    assert run("latency crf.vcd fr5.vcd --plot both.png").exit_code == 0
    assert Path("both.png").read_bytes().startswith(b"\x89PNG")


def test_a_stall_leaves_the_other_latencies_a_readable_axis():
    responses, pulses, _, _ = session(20)
    figure = plot_latency(analyze(rig(responses, [*pulses[:18], pulses[19] + 100_000])))
    assert (figure.axes[0].get_yscale(), figure.axes[1].get_xscale()) == ("log", "log")


def test_a_missing_extra_says_what_to_install(monkeypatch):
    monkeypatch.setitem(sys.modules, "matplotlib", None)
    assert '"./packages/contingency-vcd[plot]"' in run("latency crf.vcd --plot a.png").stderr


def test_nothing_heavy_is_loaded_unasked():
    loaded = "; import sys; print({'click', 'matplotlib', 'numpy'} & set(sys.modules))"
    assert python("-c", "from contingency_vcd import *" + loaded).stdout.strip() == b"{'numpy'}"
    assert python("-c", "import contingency_vcd.cli" + loaded).stdout.strip() == b"{'click'}"


def test_the_old_command_name_and_the_version():
    assert entry_points(group="console_scripts")["contingency-bench-hil-latency"].load() is latency
    assert version("contingency-vcd") in run("--version").stdout
