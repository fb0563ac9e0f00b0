"""Things going wrong, with the real command and the real firmware behind a faulty cable."""

import contextlib
import json
import os
import select
import signal
import subprocess
import sys
import threading
import time
from pathlib import Path

import pytest
import serial
from click.testing import CliRunner

from contingency_hil import DeviceError, LogError, read_okl, run_crf
from contingency_hil.cli import main

pytestmark = pytest.mark.skipif(os.name != "posix", reason="needs pseudo-terminals and signals")
MAIN = "from contingency_hil.cli import main; main()"
QUICK = ["--period", "0.01", "--duration", "0.002", "--reinforcers", "100000"]


class Cable(threading.Thread):
    """Carries lines between a host and the chamber, through `to_host` and `to_board`."""

    def __init__(self, board_port):
        import tty

        super().__init__()
        self.to_host = self.to_board = lambda line: line
        self.commands, self.plugged = [], True
        self._host, self._kept_open = os.openpty()
        tty.setraw(self._kept_open)
        os.set_blocking(self._host, False)
        self.port = os.ttyname(self._kept_open)
        self._board = os.open(board_port, os.O_RDWR | os.O_NOCTTY)

    def run(self):
        tails = {self._host: b"", self._board: b""}
        while self.plugged:
            for end in select.select(list(tails), [], [], 0.01)[0]:
                *lines, tails[end] = (tails[end] + os.read(end, 4096)).split(b"\n")
                for line in lines:
                    if end == self._host:
                        self.commands.append(line)
                        os.write(self._board, self.to_board(line + b"\n"))
                    else:
                        with contextlib.suppress(BlockingIOError):
                            os.write(self._host, self.to_host(line + b"\n"))
        for end in (*tails, self._kept_open):
            os.close(end)


@pytest.fixture
def cable(chamber):
    with subprocess.Popen([chamber], stdin=subprocess.PIPE, stdout=subprocess.PIPE) as board:
        cable = Cable(board.stdout.readline().decode().strip())
        cable.start()
        yield cable
        cable.plugged = False
        cable.join()


def wait_for(condition):
    give_up = time.monotonic() + 30
    while not condition():
        assert time.monotonic() < give_up
        time.sleep(0.01)


@contextlib.contextmanager
def running(port, folder, *options, code=MAIN):
    """The command, once it has logged five reinforcers."""
    okl = folder / "a.okl"
    arguments = [
        "run",
        "--port",
        port,
        "--okl",
        okl,
        "--summary",
        folder / "a.json",
        *QUICK,
        *options,
    ]
    with subprocess.Popen(
        [sys.executable, "-Bc", code, *arguments],
        stdout=subprocess.PIPE,
        stderr=subprocess.PIPE,
        text=True,
        start_new_session=True,
        preexec_fn=lambda: signal.signal(signal.SIGINT, signal.SIG_DFL),  # A CI job may ignore it.
    ) as host:
        try:
            wait_for(lambda: okl.exists() and b"reinforcer_end\t5\t" in okl.read_bytes())
            yield host
        finally:
            host.kill()


def says_only(host, message):
    """Exit 1 and one line, apart from the stalls that a busy machine may add, and noise."""
    lines = host.communicate(timeout=30)[1].splitlines()
    lines = [line for line in lines if "stalled" not in line and "were skipped" not in line]
    assert host.returncode == 1 and len(lines) == 1 and message in lines[0], lines


def ended(host, folder, message):
    """The log and the summary agree. Gives the summary."""
    says_only(host, message)
    summary = json.loads((folder / "a.json").read_bytes())
    kinds = [event.type for event in read_okl(folder / "a.okl").events]
    assert not summary["finished"] and message in summary["stopped"]
    assert kinds.count("response") == summary["n_responses"]
    assert kinds.count("reinforcer_start") == summary["n_reinforcers"] >= 5
    return summary


def stopped(cable):
    started = cable.commands.index(b'{"cmd":"sync","t":0.0}')
    wait_for(lambda: b'{"cmd":"stop"}' in cable.commands[started:])


@pytest.mark.parametrize("name", ["SIGINT", "SIGTERM"])
def test_a_signal_stops_the_board_and_keeps_the_report(cable, tmp_path, name):
    with running(cable.port, tmp_path) as host:
        host.send_signal(getattr(signal, name))
        assert ended(host, tmp_path, "interrupted")["device"]["n"] >= 1
    stopped(cable)


@pytest.mark.usefixtures("chamber")
def test_ctrl_c_spares_the_virtual_chamber_and_its_recording(tmp_path):
    with running("sim", tmp_path, "--vcd", tmp_path / "a.vcd") as host:
        os.killpg(host.pid, signal.SIGINT)
        summary = ended(host, tmp_path, "interrupted")
    assert (tmp_path / "a.vcd").read_text().count(" 1b") == len(summary["reinforced"])


@pytest.mark.usefixtures("chamber")
def test_ctrl_c_reaches_a_script_after_the_files_are_complete(tmp_path):
    before = signal.signal(signal.SIGINT, signal.default_int_handler)
    with pytest.raises(KeyboardInterrupt):
        run_crf(
            "sim", summary=tmp_path / "a", progress=lambda _: signal.raise_signal(signal.SIGINT)
        )
    signal.signal(signal.SIGINT, before)
    assert json.loads((tmp_path / "a").read_bytes())["stopped"] == "interrupted"


@pytest.mark.usefixtures("chamber")
def test_after_kill_9_the_log_opens_and_the_chamber_ends(tmp_path):
    with running("sim", tmp_path, "--vcd", tmp_path / "a.vcd") as host:
        host.kill()
    assert len(read_okl(tmp_path / "a.okl").events) >= 25
    wait_for(lambda: (tmp_path / "a.vcd").read_bytes().endswith(b"\n"))


def test_a_virtual_chamber_that_falls_behind_its_switches_keeps_its_clock(chamber, tmp_path):
    (tmp_path / "presses").write_text("0.3 1 1\n0.35 1 0\n")
    arguments = [chamber, "--switches", tmp_path / "presses"]
    with (
        subprocess.Popen(arguments, stdin=subprocess.PIPE, stdout=subprocess.PIPE) as board,
        serial.Serial(board.stdout.readline().decode().strip(), timeout=30) as line,
    ):
        line.write(b'{"cmd":"sync","t":0}\n{"cmd":"ping"}\n')
        line.readline()
        board.send_signal(signal.SIGSTOP)
        time.sleep(0.5)
        line.write(b'{"cmd":"ping"}\n')
        time.sleep(0.05)
        board.send_signal(signal.SIGCONT)
        pong = next(message for message in map(json.loads, line) if message["kind"] == "pong")
    assert pong["ts"] >= 0.5


def test_a_command_delayed_past_the_next_response_is_pointed_out(cable):
    copies = iter([0, 2])  # The first waits for the second.
    cable.to_board = lambda line: line * next(copies) if b"reinforcer" in line else line
    options = ["--port", cable.port, "--reinforcers", "2", "--duration", "0.001"]
    result = CliRunner().invoke(main, ["run", *options])
    assert result.exit_code == 0 and "maximum over" in result.output
    assert "understates" in result.output


def test_a_reinforcer_command_that_never_arrived_is_a_finding(cable):
    first = iter([b""])
    cable.to_board = lambda line: next(first, line) if b"reinforcer" in line else line
    summary = run_crf(cable.port, reinforcers=3, period=0.01, duration=0.001)
    assert summary["findings"] == ["the board received 2 of 3 reinforcer commands"]


def test_a_half_line_from_the_last_session_does_not_hide_the_firmware(cable):
    half = iter([b'{"kind":"report","n":2000,"lat_us":[25'])
    cable.to_host = lambda line: next(half, b"") + line
    assert run_crf(cable.port, reinforcers=1)["firmware"]["protocol"] == 1


def test_a_file_that_another_session_makes_meanwhile_is_kept(cable, tmp_path):
    def make_it(line):
        if b"subject" in line:
            (tmp_path / "a.okl").write_text("theirs")
        return line

    cable.to_board = make_it
    with pytest.raises(LogError, match="exists"):
        run_crf(cable.port, reinforcers=1, okl=tmp_path / "a.okl")
    assert (tmp_path / "a.okl").read_text() == "theirs"


def test_the_summary_of_a_running_session_is_not_taken_over(cable, tmp_path):
    with running(cable.port, tmp_path), pytest.raises(LogError, match="--overwrite"):
        run_crf("sim", simulated_clock=True, summary=tmp_path / "a.json")


@pytest.mark.usefixtures("chamber")
@pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full")
def test_output_redirected_to_a_full_disk():
    arguments = [sys.executable, "-Ec", MAIN, "run", "--port", "sim", "--simulated-clock"]
    with Path("/dev/full").open("wb") as full:
        done = subprocess.run(arguments, stdout=full, stderr=subprocess.PIPE, text=True)
    assert done.returncode == 2
    assert done.stderr == "Error: cannot write the output: No space left on device\n"


def test_unplugging(cable, tmp_path):
    with running(cable.port, tmp_path) as host:
        cable.plugged = False
        assert ended(host, tmp_path, "unplugged")["device"] is None


@pytest.mark.parametrize(
    ("noise", "message"),
    [(b"", "did not answer"), (b"\xfe\x00junk\n", "garbage"), (b"\xaa" * 9, "garbage")],
)
def test_silence_or_garbage_in_a_session(cable, tmp_path, noise, message):
    with running(cable.port, tmp_path, "--report-timeout", "3") as host:
        cable.to_host = lambda line: noise
        ended(host, tmp_path, message)
    stopped(cable)


def test_a_busy_port(cable):
    with serial.Serial(cable.port, exclusive=True) as holder:
        with pytest.raises(DeviceError, match=r"busy.*ModemManager"):
            run_crf(cable.port, report_timeout=0.2)
        threading.Timer(0.3, holder.close).start()
        assert run_crf(cable.port, reinforcers=1, period=0.01)["finished"]


def test_a_second_open_of_the_port_does_no_harm(cable, tmp_path):
    with running(cable.port, tmp_path) as host:
        with pytest.raises(DeviceError, match="busy"):
            run_crf(cable.port, report_timeout=0.01)
        if os.geteuid() == 0:  # Nothing keeps root out.
            os.close(os.open(cable.port, os.O_RDWR | os.O_NOCTTY))
        else:
            with pytest.raises(OSError, match="busy"):
                os.open(cable.port, os.O_RDWR | os.O_NOCTTY)
        n_rows = len(read_okl(tmp_path / "a.okl").events)
        wait_for(lambda: len(read_okl(tmp_path / "a.okl").events) > n_rows + 25)
        host.terminate()
        assert ended(host, tmp_path, "interrupted")["lost_seq"] == []
    os.close(os.open(cable.port, os.O_RDWR | os.O_NOCTTY))


def test_an_interrupt_turns_the_feeder_off(cable, tmp_path):
    def interrupt_when_feeding(line):
        if b"reinforcer" in line:
            os.kill(os.getpid(), signal.SIGTERM)
        return line

    said = []
    cable.to_board, cable.to_host = interrupt_when_feeding, lambda line: said.append(line) or line
    arguments = ["--port", cable.port, "--duration", "20", "--okl", str(tmp_path / "a.okl")]
    assert CliRunner().invoke(main, ["run", *arguments]).exit_code == 1
    assert b'"reinforcers":1,"feeding":false' in said[-2]
    assert read_okl(tmp_path / "a.okl").events[-2].type == "reinforcer_end"


def test_firmware_without_levers_is_not_taken_for_one_with(cable):
    cable.to_board = lambda line: line.replace(b"levers", b"unknown")
    with pytest.raises(DeviceError, match="reads no levers"):
        run_crf(cable.port, levers=True)


def test_a_disk_that_fills(cable, tmp_path):
    # A limit on file size fails a write part-way, as a full disk does.
    code = "import resource; from contingency_hil.cli import main; "
    code += "resource.setrlimit(resource.RLIMIT_FSIZE, (4000, 4000)); main()"
    with running(cable.port, tmp_path, code=code) as host:
        says_only(host, "cannot write")
    assert len(read_okl(tmp_path / "a.okl").events) > 50
    assert json.loads((tmp_path / "a.json").read_bytes())["device"]["n"] >= 1
    stopped(cable)


@pytest.mark.usefixtures("chamber")
def test_a_table_that_cannot_be_written_leaves_the_old_one(tmp_path):
    run_crf("sim", dsl="Conc(CRF, CRF)", reinforcers=2, simulated_clock=True, okl=tmp_path / "a")
    (tmp_path / "table").write_text("old")
    code = f"import resource; resource.setrlimit(resource.RLIMIT_FSIZE, (50, 50)); {MAIN}"
    arguments = [sys.executable, "-Bc", code, "counts", "a", "-o", "table", "--overwrite"]
    assert subprocess.run(arguments, cwd=tmp_path, capture_output=True).returncode == 2
    assert (tmp_path / "table").read_text() == "old" and len(list(tmp_path.iterdir())) == 2


@pytest.mark.skipif(sys.platform != "linux", reason="needs /dev/full")
def test_a_disk_that_is_full_already(cable):
    with pytest.raises(LogError, match="No space"):
        run_crf(cable.port, okl="/dev/full")
    assert not any(b"sync" in line for line in cable.commands)
    summary = run_crf(
        "sim", reinforcers=2, simulated_clock=True, summary="/dev/full", vcd=os.devnull
    )
    assert summary["unsaved"] and "No space" in summary["findings"][0]
    summary = run_crf("sim", reinforcers=2, simulated_clock=True, vcd="/dev/full")
    assert "incomplete" in summary["findings"][0]


def test_lost_damaged_and_repeated_lines_are_accounted_for(cable):
    def damage(line):
        changed = {b'"seq":2}\n': b"", b'"seq":3}\n': line[9:], b'"seq":4}\n': line * 2}
        return changed.get(line[-9:], line)

    cable.to_host = damage
    summary = run_crf(cable.port, reinforcers=8, period=0.01, duration=0.001)
    assert (summary["lost_seq"], summary["n_bad_lines"]) == ([2, 3], 2)
    assert summary["reinforced"][2:4] == [False, False] and sum(summary["reinforced"]) == 8
    assert len(summary["reinforced"]) == summary["n_responses"] + 2
    assert summary["findings"] == ["2 response line(s) never arrived, from seq 2"]


def test_a_loss_in_the_rs_format_is_noticed_but_not_placed(cable):
    lines = iter([b"R 0\n", b""])
    cable.to_host = lambda line: next(lines, line) if line == b"R 0\n" else line
    summary = run_crf(cable.port, reinforcers=4, period=0.01, duration=0.001, proto="rs")
    assert summary["reinforced"] is summary["lost_seq"] is None and summary["findings"]


def test_a_slow_board_with_old_lines_in_its_buffer(cable):
    old = [
        b'nse","seq":7}\n{"op":0,"ts":9.0,"kind":"response","seq":8}\n{"kind":"report","n":0,"lat_us":[]}\n'
    ]
    cable.to_host = lambda line: (time.sleep(1.2) or old.pop()) + line if old else line
    summary = run_crf(cable.port, reinforcers=2, period=0.01, duration=0.001)
    assert summary["firmware"] and summary["finished"] and summary["n_bad_lines"] == 0
    assert summary["lost_seq"] == []


@pytest.mark.parametrize("proto", ["json", "rs"])
def test_the_original_firmware_is_driven_too(cable, proto):
    # The original acts on a line that holds one of these, and ignores any other.
    words = b'"reinforcer"', b'"proto"', b'"sync"', b'"stop"', b'"report"', b"D "
    cable.to_board = lambda line: line if any(word in line for word in words) else b""
    summary = run_crf(cable.port, reinforcers=2, proto=proto)
    assert summary["finished"] and summary["device"]["n"] >= 1 and not summary["findings"]
    assert summary["firmware"] is summary["clock"] is None
    with pytest.raises(DeviceError, match="original firmware"):
        run_crf(cable.port, period=0.1)
