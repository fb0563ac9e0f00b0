"""Whole sessions on the virtual chamber. Real-time ones assert nothing that a stall would upset."""

import json
import os
import socket
import subprocess
from fractions import Fraction
from functools import partial
from importlib.metadata import entry_points

import click
import pytest
from click.testing import CliRunner

from contingency_hil import HilError, Session, parse_schedule, read_okl, run_crf
from contingency_hil.cli import main
from contingency_hil.wire import virtual
from contingency_hil.wire.board import Board

pytestmark = pytest.mark.usefixtures("chamber")
simulate = partial(run_crf, "sim", simulated_clock=True)


def times(log, kind):
    return [event.time_s for event in log.events if event.type == kind]


def test_the_log_of_a_crf_session_row_for_row(tmp_path):
    summary = simulate(reinforcers=2, okl=tmp_path / "new/a.okl", summary=tmp_path / "a.json")
    assert (tmp_path / "new/a.okl").read_text().split("# ---\n")[1].replace("\t", " ") == (
        "0.0 state_change IDLE RUNNING\n"
        "0.3 response 1 - 0.3\n0.3 reinforcer_start 1 1.0 -\n0.3 state_change RUNNING REINFORCING\n"
        "0.35 reinforcer_end 1 -\n0.35 state_change REINFORCING RUNNING\n"
        "0.6 response 2 - 0.6\n0.6 reinforcer_start 2 1.0 -\n0.6 state_change RUNNING REINFORCING\n"
        "0.65 reinforcer_end 2 -\n0.65 state_change REINFORCING RUNNING\n"
        "0.65 state_change RUNNING FINISHED\n"
    )
    assert json.loads((tmp_path / "a.json").read_bytes()) == summary
    assert summary == summary | {
        **{"dsl": "CRF", "target_reinforcers": 2, "reinforcer_duration_s": 0.05, "finished": True},
        **{"n_reinforcers": 2, "n_responses": 2, "elapsed_s": 0.65, "host_minus_device_ms": [0, 0]},
        **{"device": {"kind": "report", "n": 2, "lat_us": [0, 0]}, "realtime": None},
        **{"format_version": 1, "reinforced": [True, True], "lost_seq": [], "findings": []},
    }


@pytest.mark.parametrize("options", [{}, {"proto": "rs"}, {"spin": True}, {"realtime": True}])
def test_a_real_time_session_replays_to_the_same_reinforcers(tmp_path, options):
    dsl, okl = "Conc(VR 3, VI 0.03s LH 0.01s, COD=0.01s)", tmp_path / "a.okl"
    summary = run_crf(
        "sim", dsl=dsl, reinforcers=12, duration=0.002, period=0.005, okl=okl, **options
    )
    assert (
        summary["finished"] and summary["lost_seq"] == [] and summary["firmware"]["protocol"] == 1
    )
    assert len(summary["host_minus_device_ms"]) == (
        0 if "proto" in options else summary["n_responses"]
    )
    assert (summary["realtime"] is None) == ("realtime" not in options)
    assert abs(summary["clock"]["drift_ppm"]) <= summary["clock"]["drift_error_ppm"] + 1

    log = read_okl(okl)
    assert log.meta["seed"] == summary["seed"]
    replay = Session(
        parse_schedule(dsl),
        seed=summary["seed"],
        reinforcer_duration_s=0.002,
        target_reinforcers=12,
    )
    responses = [(e.time_s, e.fields["operandum"]) for e in log.events if e.type == "response"]
    assert [bool(replay.respond(*response)) for response in responses] == summary["reinforced"]
    assert [operandum for _, operandum in responses] == summary["operandum"]


def test_a_session_over_the_socket_that_windows_uses(monkeypatch):
    connections = []

    def connect(address, connect=socket.create_connection):
        connections.append(address[0])
        return connect(address)

    monkeypatch.setattr(socket, "create_connection", connect)
    monkeypatch.setattr(virtual, "open_virtual", partial(virtual.open_virtual, use_socket=True))
    summary = run_crf("sim", reinforcers=5, period=0.01, duration=0.001)
    assert summary["finished"] and summary["device"]["n"] >= 1 and connections == ["127.0.0.1"]


@pytest.mark.parametrize("proto", ["json", "rs"])
@pytest.mark.parametrize(
    "dsl", ["FR 3", "VI 1s", "DRL 0.3s", "Conc(VR 2, FI 1s, COD=0.5s)", "FT 1s"]
)
def test_the_pins_show_each_reinforcer_once_and_at_full_width(tmp_path, dsl, proto):
    files = {"okl": tmp_path / "a.okl", "vcd": tmp_path / "a.vcd"}
    summary = simulate(
        dsl=dsl, reinforcers=30, duration=0.29, jitter=0.2, seed=1, proto=proto, **files
    )
    rows = [line.split() for line in files["vcd"].read_text().splitlines() if line[0] == "#"][1:]
    rises, falls, markers = (
        [int(row[0][1:]) / 1e6 for row in rows if changes & set(row)]
        for changes in ({"1a", "1c"}, {"0a", "0c"}, {"1b", "1d"})
    )
    assert rises == pytest.approx(times(read_okl(files["okl"]), "reinforcer_start"), abs=2e-6)
    assert [b - a for a, b in zip(rises, falls, strict=True)] == pytest.approx(
        [0.29] * 30, abs=2e-6
    )
    assert len(markers) == len(summary["reinforced"])
    assert sum(summary["reinforced"]) == (0 if dsl == "FT 1s" else 30)


def test_a_session_longer_than_the_wrap_with_a_full_latency_log():
    summary = simulate(reinforcers=2003, period=2.5, max_duration=6000)
    assert summary["elapsed_s"] == 5007.55 and set(summary["host_minus_device_ms"]) == {0}
    assert (summary["device"]["n"], summary["device"]["dropped"]) == (2000, 3)
    assert "full" in summary["warnings"][0]


@pytest.mark.parametrize(("dsl", "shown"), [("CRF", True), ("FT 0.1s", False)])
def test_a_latency_is_shown_only_where_responses_earn_the_reinforcers(dsl, shown):
    options = ["--port", "sim", "--period", "0.02", "--duration", "0.001", "--reinforcers", "1"]
    result = CliRunner().invoke(main, ["run", *options, "--dsl", dsl])
    assert result.exit_code == 0 and ("Latency" in result.output) == shown


def test_the_time_limit_is_exit_1_and_the_log_just_ends(tmp_path):
    options = "run --port sim --simulated-clock --dsl EXT --max-duration 1 --okl".split()  # noqa: SIM905
    result = CliRunner().invoke(main, [*options, str(tmp_path / "a.okl")])
    assert result.exit_code == 1 and "0 of 200 reinforcers: the time limit" in result.output
    assert read_okl(tmp_path / "a.okl").events[-1][:2] == (0.9, "response")


@pytest.mark.parametrize(
    ("options", "n_reinforcers", "end_s"),
    [
        (["--session-time", "700.1"], 2333, 700.1),  # Past both defaults.
        (["--session-time", "7", "--dsl", "EXT"], 0, 7),
        (["--session-time", "7", "--reinforcers", "2"], 2, 0.65),
        (["--session-time", "1", "--duration", "2"], 1, 2.3),
        (
            ["--dsl", '@species("rat") @session_end(reinforcers=7) @reinforcer(duration=2s) CRF'],
            7,
            14.3,
        ),
        (["--dsl", "@session_end(time=1min) Mult(FT 4s, EXT, duration=15s)"], 7, 60),
    ],
)
def test_a_session_ends_well_as_its_options_and_annotations_say(
    tmp_path, options, n_reinforcers, end_s
):
    fixed = ["run", "--port", "sim", "--simulated-clock", "--okl", str(tmp_path / "a.okl")]
    assert CliRunner().invoke(main, [*fixed, *options]).exit_code == 0
    log = read_okl(tmp_path / "a.okl")
    assert len(times(log, "reinforcer_start")) == len(times(log, "reinforcer_end")) == n_reinforcers
    (end,) = [event for event in log.events if event.fields.get("to") == "FINISHED"]
    assert end.time_s == pytest.approx(end_s)


def test_a_warning_about_the_schedule_comes_once_and_before_the_session(monkeypatch):
    def start(board, start=Board.start):
        click.echo("begun", err=True)
        start(board)

    monkeypatch.setattr(Board, "start", start)
    options = ["--port", "sim", "--simulated-clock", "--reinforcers", "1", "--dsl", "FI 2"]
    said = CliRunner().invoke(main, ["run", *options]).stderr.splitlines()
    assert "no unit" in said[0] and said[1:] == ["begun"]


def test_a_repeated_option_is_refused():
    result = CliRunner().invoke(main, ["run", "--port", "sim", "--dsl", "CRF", "--dsl=FR 2"])
    assert result.exit_code == 2 and "--dsl is given more than once" in result.output


def test_the_original_commands_name_runs_the_same_command():
    options = ["--port", "sim", "--simulated-clock", "--reinforcers", "3", "--json"]
    (script,) = entry_points(name="contingency-bench-hil-crf")
    result = CliRunner().invoke(script.load(), options)
    assert result.exit_code == 0 and json.loads(result.output)["reinforced"] == [True] * 3


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ("--dsl Conc(CRF,CRF,CRF)", "chamber has two"),
        ("--dsl FR", "line 1, column 3"),
        ("--duration 31", "--duration"),
        ("--duration nan", "--duration"),
        ("--reinforcers 0", "at least 1"),
        ("--port old", "contingency-hil ports"),
        ("--session-time 0", "cannot last"),
        ("--session-time 60 --max-duration 50", "drop it"),
        ("--dsl CRF@session_end(reinforcers=4) --reinforcers 5", "drop one"),
        ("--dsl CRF@reinforcer(duration=1s) --duration 2", "drop one"),
        ("--dsl CRF@reinforcer(duration=1min)", "0 to 30"),
        ("--dsl CRF@sesion_end(time=1s)", "cannot obey @sesion_end"),
        ("--dsl CRF@reinforcer(magnitude=2)", "magnitude"),
        ('--dsl CRF@session_end(rule="both",time=1s,reinforcers=2)', "both"),
        ("--dsl CRF@reinforcer(4s)", "without duration="),
        ("--dsl CRF@session_end(time=2h)", "time unit"),
        ("--levers --dsl DRO2s --duration 4", "keep the feeder on"),
        ("--levers --dsl Conc(CRF,FT4s) --duration 4", "keep the feeder on"),
        ("--levers --dsl Mix(EXT,FT1s,duration=9s) --duration 4", "keep the feeder on"),
        ("--levers --period 1", "simulated subject"),
        ("--levers --proto rs", "json"),
        ("--levers --debounce 2", "--debounce"),
        ("--debounce 0.02", "need --levers"),
        ("--levers --switches old --vcd a.vcd", "old, line 1"),
        ("--seed -1", "seed"),
        ("--period 0", "--period"),
        ("--jitter 0.3", "--jitter"),
        ("--sensitivity 1", "concurrent"),
        ("--dsl Conc(CRF,CRF) --bias 0", "--bias"),
        ("--baud 134", "reboots"),
        ("--port absent --vcd a.vcd", "--port sim"),
        ("--port absent --okl old --overwrite", "absent"),
        ("--okl old", "--overwrite"),
        ("--summary old", "--overwrite"),
        ("--vcd old", "--overwrite"),
        ("--okl a --summary ./a", "file of their own"),
        ("--okl a --summary old/b", "cannot write"),
    ],
)
def test_bad_settings_are_exit_2_and_touch_no_file(tmp_path, monkeypatch, options, message):
    monkeypatch.chdir(tmp_path)
    (tmp_path / "old").write_text("data")
    port = [] if "--port" in options else ["--port", "sim"]
    result = CliRunner().invoke(main, ["run", *port, *options.split()])
    assert (
        result.exit_code == 2 and result.output.startswith("Error: ") and message in result.output
    )
    assert [(path.name, path.read_text()) for path in tmp_path.iterdir()] == [("old", "data")]


def test_the_chamber_is_built_once_and_a_missing_compiler_is_explained(
    chamber, monkeypatch, tmp_path
):
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.delenv("CXX", raising=False)
    assert virtual.build_chamber() == chamber
    monkeypatch.setenv("CONTINGENCY_CACHE", str(tmp_path))
    with pytest.raises(HilError, match=r"C\+\+17 compiler"):
        run_crf("sim")


def test_a_chamber_that_cannot_be_run_or_built_is_explained(chamber, monkeypatch, tmp_path):
    monkeypatch.setenv("CONTINGENCY_CACHE", str(tmp_path))
    (tmp_path / chamber.name).touch()
    with pytest.raises(HilError, match="delete it"):
        run_crf("sim")
    (tmp_path / chamber.name).unlink()
    monkeypatch.setenv("CXX", '"g++')
    with pytest.raises(HilError, match="CXX"):
        run_crf("sim")


def test_numbers_that_json_does_not_take_still_give_a_summary(tmp_path):
    class Seven:  # Like numpy's integers, it is no int.
        def __index__(self):
            return 7

    files = {"okl": tmp_path / "a.okl", "summary": tmp_path / "a.json"}
    numbers = {"reinforcers": Fraction(3), "duration": Fraction(1, 8), "period": Fraction(1)}
    simulate(dsl="VR 2", seed=Seven(), subject_id=4, **numbers, **files)
    summary = json.loads(files["summary"].read_bytes())
    assert (summary["seed"], summary["n_reinforcers"], summary["finished"]) == (7, 3, True)
    assert read_okl(files["okl"]).header["subject_id"] == "4"
    with pytest.raises(HilError, match="whole"):
        simulate(reinforcers=2.5)


@pytest.mark.skipif(os.name != "posix", reason="needs a pseudo-terminal")
def test_the_link_that_windows_uses_and_a_second_session_on_one_board(chamber, monkeypatch):
    from contingency_hil.wire import ports

    monkeypatch.setattr(ports, "CAN_SELECT", False)
    with subprocess.Popen([chamber], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as board:
        port = board.stdout.readline().decode().strip()
        for proto in ("rs", "json"):
            summary = run_crf(port, reinforcers=3, period=0.01, duration=0.001, proto=proto)
            assert summary["finished"] and not summary["findings"] and summary["device"]["n"] <= 3
