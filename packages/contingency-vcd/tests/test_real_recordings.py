"""Files that other programs wrote, against values that other readers gave."""

import json
import subprocess

import numpy as np
import pytest
from vcd_examples import edges, read, rig_text, session

from contingency_vcd import VcdError, analyze, parse_vcd, read_capture


def test_every_sample_file_matches_the_other_readers(data):
    expected = json.loads((data / "vcd" / "expected.json").read_bytes())
    files = [path for path in (data / "vcd").iterdir() if path.suffix in (".vcd", ".sr")]
    assert {path.name for path in files} == set(expected)
    for path in files:
        want, whole = expected[path.name], read_capture(path)
        assert whole.tick_s == want["timescale_s"], path.name
        assert bool(whole.warnings) == (path.name == "sigrok-8mhz-jtag.vcd"), whole.warnings
        assert edges(read(path.read_bytes(), chunk=3001)) == edges(whole), path.name
        for capture in (whole, read_capture(path, list(want["signals"]))):
            for name, values in want["signals"].items():
                rising, falling = capture[name].rising, capture[name].falling
                assert rising.dtype == falling.dtype == np.int64
                ends = rising[[0, -1]].tolist() if len(rising) else [None, None]
                keys = "rising", "falling", "first_rising_tick", "last_rising_tick"
                assert [len(rising), len(falling), *ends] == [values[key] for key in keys], name


def test_the_teensy_recording_gives_its_authors_figures(teensy):
    path, summary, expected = teensy
    result = analyze(parse_vcd(path), device_report=summary, expected_width_s=0.05)
    assert result.latencies_us.tolist() == expected["latencies_us"]
    for stats, key in (
        (result.latency_us, "latency_us"),
        (result.width_us, "feeder_width_us"),
        (result.device_diff_us, "analyzer_minus_device_us"),
    ):
        assert list(vars(stats).values()) == list(expected[key].values())
    assert (result.warnings, result.n_doubtful, result.resolution_us) == ([], 0, 1)


@pytest.mark.parametrize(("first", "last"), [(1, 200), (37, 200), (0, 150), (90, 96), (190, 200)])
def test_a_part_of_the_teensy_recording_finds_its_place_in_the_report(teensy, first, last):
    path, summary, _ = teensy
    whole = parse_vcd(path)
    part = [whole[name].rising[first:last].tolist() for name in ("D1", "D0")]
    result = analyze(read(rig_text(*part)), device_report=summary)
    assert result.device_diff_us.count == last - first
    assert 2 <= result.device_diff_us.minimum <= result.device_diff_us.maximum <= 9
    assert f"entries {first + 1} to {last}" in result.warnings[-1]


def test_a_released_summary_serves_both_of_its_operanda(data):
    capture, n_latencies = read_capture(data / "released" / "p4.vcd"), 0
    for marker, feeder in (("D1", "D0"), ("D3", "D2")):
        lines = {"response_signal": marker, "feeder_signal": feeder}
        result = analyze(capture, device_report=data / "released" / "p4.json", **lines)
        assert (result.warnings, result.device_diff_us.maximum) == ([], 0)
        n_latencies += result.n_latencies
    assert n_latencies == 12


def test_a_saleae_export_with_iso_times(data):
    capture = read_capture(data / "vcd" / "logic2_iso8601.csv")
    assert [len(signal.rising) for signal in capture.values()] == [15, 113, 10]
    assert capture.duration_s == 0.013908435


def sigrok(program, *arguments):
    return subprocess.run([program, *arguments], check=True, capture_output=True).stdout


CSV_OPTIONS = ["", ":label=channel", ":label=off", ":time=true", ":time=true:dedup=true"]
CSV_OPTIONS += [":time=true:label=channel", ":time=true:label=off"]


@pytest.mark.parametrize(
    "megahertz", [*(pytest.param(n, marks=pytest.mark.slow) for n in (1, 4)), 24]
)
def test_all_that_sigrok_writes_holds_the_demo_drivers_samples(sigrok_cli, tmp_path, megahertz):
    demo = [sigrok_cli, "-d", "demo", "--config", f"samplerate={megahertz}m", "--samples", "10000"]
    demo += ["--channels", "D0,D1,D2"]
    # The reference is sigrok's own raw dump of the same fixed pattern.
    samples = np.frombuffer(sigrok(*demo, "-O", "binary"), np.uint8)
    sigrok(*demo, "-o", tmp_path / "demo.sr")
    captures = {"sr": read_capture(tmp_path / "demo.sr"), "vcd": read(sigrok(*demo, "-O", "vcd"))}
    # Straight from the demo driver, sigrok's CSV writer loses whole packets of samples.
    saved = [sigrok_cli, "-i", tmp_path / "demo.sr"]
    captures |= {options: read(sigrok(*saved, "-O", f"csv{options}")) for options in CSV_OPTIONS}
    for options in (":header=false", ":header=false:time=true"):
        captures[options] = read(sigrok(*saved, "-O", f"csv{options}"), sample_rate=megahertz * 1e6)
    for form, capture in captures.items():
        assert (capture.sample_rate_hz, capture.warnings) == (megahertz * 10**6, ()), form
        assert capture.duration_s == pytest.approx(0.01 / megahertz, rel=1e-6), form
        for bit in range(3):
            steps, signal = np.diff((samples >> bit & 1).astype(int)), capture[f"D{bit}"]
            for ticks, step in ((signal.rising, 1), (signal.falling, -1)):
                want = np.flatnonzero(steps == step) + 1
                assert len(want) > 100
                got = ticks * capture.tick_s * megahertz * 1e6
                np.testing.assert_allclose(got, want, rtol=0, atol=0.002, err_msg=form)


@pytest.mark.parametrize("form", ["vcd", "csv:time=true"])
def test_sigroks_analog_lines_are_skipped(sigrok_cli, form):
    demo = [sigrok_cli, "-d", "demo", "--samples", "50", "-O", form, "--channels"]
    mixed = read(sigrok(*demo, "D0,D1,A0"))
    assert edges(mixed) == edges(read(sigrok(*demo, "D0,D1")))
    assert "analog" in mixed.warnings[0]


def test_a_cut_period_without_a_rate_is_not_taken_for_the_time(sigrok_cli):
    demo = [sigrok_cli, "-d", "demo", "--samples", "50", "--channels", "D0,D1"]
    demo += ["-O", "csv:header=false:time=true", "--config"]
    for rate in ("800k", "4m", "24m"):
        assert read(sigrok(*demo, f"samplerate={rate}"), sample_rate=rate).end_tick == 50
        with pytest.raises(VcdError, match="--sample-rate"):
            analyze(read(sigrok(*demo, f"samplerate={rate}")))


def test_a_session_converted_by_sigrok_gives_the_same_latencies(sigrok_cli, tmp_path):
    responses, pulses, latencies, _ = session(3)
    (tmp_path / "in.vcd").write_text(rig_text(responses, pulses))
    sigrok(sigrok_cli, "-i", tmp_path / "in.vcd", "-o", tmp_path / "out.sr")
    again = sigrok(sigrok_cli, "-i", tmp_path / "in.vcd", "-O", "vcd")
    assert again.startswith(b"META")
    for capture in (read_capture(tmp_path / "out.sr"), read(again)):
        assert analyze(capture).latencies_us.tolist() == latencies.tolist()
