"""A subject on the levers of the real firmware, with stalls and faults on the simulated clock."""

import json
import os
import signal
import subprocess
import sys
import time
from itertools import pairwise
from random import Random

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from contingency_hil import DeviceError, Session, count_log, parse_schedule, read_okl, run_crf
from contingency_hil.wire.board import Board
from contingency_hil.wire.virtual import SimulatedLink

pytestmark = pytest.mark.usefixtures("chamber")


def write_switches(path, presses, seed=0):
    """Each press is a time and a lever. Its switch chatters on closing and on release."""
    random, changes = Random(seed), []
    for time_s, lever in presses:
        for start_s, closed in ((time_s, 1), (time_s + 0.04, 0)):
            for bounce in range(2 * random.randrange(5) + 1):
                changes.append((start_s, lever, closed ^ bounce % 2))
                start_s += random.uniform(0.00002, 0.003)
    path.write_text("".join(f"{t:.6f} {lever} {state}\n" for t, lever, state in sorted(changes)))
    return path


def random_presses(seed, n_levers, until_s):
    random, presses, time_s, lever = Random(seed), [], 0.0, 0
    while (time_s := round(time_s + 0.09 + random.expovariate(2.5), 6)) < until_s:
        lever = random.randrange(n_levers) if random.random() < 0.4 else lever
        presses.append((time_s, lever))
    return presses


@pytest.fixture
def session(tmp_path):
    """Run with the host deaf for 1.2 s from each of `stalls_s`, and `edit` on what it hears."""

    def run(presses=None, stalls_s=(), edit=lambda chunk, link: chunk, **options):
        read, waiting = SimulatedLink.read, sorted(stalls_s)

        def faulty_read(link, wait_s):
            chunk = read(link, wait_s)
            if waiting and link.now_ns() / 1e9 >= waiting[0]:
                until_s = waiting.pop(0) + 1.2
                while (left_s := until_s - link.now_ns() / 1e9) > 1e-6:
                    chunk += read(link, left_s)
            return edit(chunk, link)

        if presses is not None:
            options |= {"levers": True, "switches": write_switches(tmp_path / "presses", presses)}
        files = {"okl": tmp_path / "a.okl", "vcd": tmp_path / "a.vcd", "overwrite": True}
        with pytest.MonkeyPatch.context() as patch:
            patch.setattr(SimulatedLink, "read", faulty_read)
            summary = run_crf("sim", simulated_clock=True, **files, **options)
        return summary, read_okl(files["okl"])

    return run


def rows(log, kind):
    return [(e.time_s, e.fields["operandum"] or 0) for e in log.events if e.type == kind]


def notes(log):
    return [(e.fields["label"], e.fields["name"]) for e in log.events if e.type == "phase_enter"]


def pulse_widths_us(folder, wire):
    lines = [line.split() for line in (folder / "a.vcd").read_text().splitlines() if line[0] == "#"]
    edges = [int(line[0][1:]) for line in lines[1:] if {f"0{wire}", f"1{wire}"} & set(line)]
    return [fall - rise for rise, fall in zip(edges[::2], edges[1::2], strict=True)]


def paid_by_definition(dsl, presses):
    """From the textbook, without the engine."""
    if dsl == "DRL 0.5s":
        return presses[:1] + [b for a, b in pairwise(presses) if b[0] - a[0] >= 0.5]
    if dsl == "DRH 0.3s":
        return [b for a, b in pairwise(presses) if b[0] - a[0] <= 0.3]
    paid, changed_s = presses[:1], -1
    for before, press in pairwise(presses):
        changed_s = press[0] if press[1] != before[1] else changed_s
        paid += [press] if press[0] - changed_s >= 0.6 else []
    return paid


DEFINED = ["DRL 0.5s", "DRH 0.3s", "Conc(CRF, CRF, COD=0.6s)"]
STALLS = st.lists(st.floats(0.1, 19), min_size=1, max_size=5)


@pytest.mark.parametrize("dsl", DEFINED)
@settings(max_examples=20)
@given(seed=st.integers(0, 999), stalls_s=STALLS)
def test_each_press_counts_once_and_is_judged_when_it_was_made(
    session, tmp_path, dsl, seed, stalls_s
):
    presses = random_presses(seed, parse_schedule(dsl).n_operanda, 20)
    summary, log = session(presses, stalls_s, dsl=dsl, session_time=20)
    assert summary["findings"] == [] and rows(log, "response") == presses
    assert rows(log, "reinforcer_start") == paid_by_definition(dsl, presses)
    # However late, each reinforcer is a whole pulse of its own.
    widths_us = pulse_widths_us(tmp_path, "a") + pulse_widths_us(tmp_path, "c")
    assert widths_us == [50_000] * summary["n_reinforcers"]


@settings(max_examples=40)
@given(
    st.sampled_from(
        ["DRO 1.3s", "VI 1s LH 0.3s", "Chain(FT 1s, FR 2)", "Mult(VI 1s, EXT, duration=3s)", "CRF"]
    ),
    st.integers(0, 999),
    STALLS,
)
def test_timers_wait_for_the_responses_made_before_them(session, dsl, seed, stalls_s):
    presses = random_presses(seed, 1, 22)
    _, log = session(presses, stalls_s, dsl=dsl, session_time=20, duration=0.25, seed=seed)
    engine = Session(parse_schedule(dsl), seed=seed, reinforcer_duration_s=0.25, session_time_s=20)
    expected = [each for press in presses for each in engine.respond(*press)] + engine.advance(99)
    given_s = [time_s for time_s, _ in rows(log, "reinforcer_start")]
    assert given_s == pytest.approx([each.time_s for each in expected], abs=1e-6)


# At its first response, however slowly the test itself runs.
STOPS_ITSELF = """
import signal
from contingency_hil.cli import main
from contingency_hil.host.ledger import Ledger

def add(ledger, *response, add=Ledger.add, **outcome):
    add(ledger, *response, **outcome)
    if len(ledger) == 1:
        signal.raise_signal(signal.SIGSTOP)

Ledger.add = add
main()
"""


@pytest.mark.skipif(not hasattr(signal, "SIGSTOP"), reason="needs SIGSTOP")
def test_a_host_that_is_really_stopped_decides_the_same(tmp_path):
    hosts = []
    for number, dsl in enumerate(DEFINED):
        presses = random_presses(9, parse_schedule(dsl).n_operanda, 3)
        okl, switches = tmp_path / f"{number}.okl", write_switches(tmp_path / str(number), presses)
        command = [sys.executable, "-c", STOPS_ITSELF, "run", "--port", "sim", "--levers"]
        command += ["--switches", switches, "--session-time", "3", "--dsl", dsl, "--okl", okl]
        hosts.append((subprocess.Popen(command, stdout=subprocess.DEVNULL), dsl, presses, okl))
    for host, *_ in hosts:
        assert os.WIFSTOPPED(os.waitpid(host.pid, os.WUNTRACED)[1])
    time.sleep(1.2)
    for host, *_ in hosts:
        host.send_signal(signal.SIGCONT)
    assert [host.wait(30) for host, *_ in hosts] == [0] * 3
    for _, dsl, presses, okl in hosts:
        log = read_okl(okl)
        assert rows(log, "response") == presses
        assert rows(log, "reinforcer_start") == paid_by_definition(dsl, presses)
        assert "host:late_reinforcer" in dict(notes(log))


def test_a_long_stall_of_the_host_is_not_taken_for_the_boards_silence(session, monkeypatch):
    unread, stalls_s = [], [8]

    def probe(board, now_s, probe=Board.probe):
        if now_s >= 2 and stalls_s:  # As when the disk hangs just before a ping.
            until_s = now_s + stalls_s.pop()
            while board.now_s() < until_s:
                assert not board.link.read(1)
            unread.append(b"")
        probe(board, now_s)

    def answer_a_moment_later(chunk, _):
        unread.append(chunk)
        return unread.pop(0)

    monkeypatch.setattr(Board, "probe", probe)
    summary, log = session([(11, 0)], edit=answer_a_moment_later, session_time=14)
    assert summary["findings"] == [] and rows(log, "reinforcer_start") == [(11, 0)]
    assert not stalls_s


def test_a_stall_that_the_boards_report_hides_is_pointed_out(session):
    summary, _ = session(stalls_s=[0.2], reinforcers=5)
    assert "understates" in summary["warnings"][0] and summary["lost_seq"] == []


def test_a_missing_report_is_a_finding(session):
    summary, _ = session(
        edit=lambda chunk, _: b"" if b'"report","n":1' in chunk else chunk, reinforcers=1
    )
    assert summary["finished"] and summary["device"] is None
    assert "no report" in summary["findings"][0]


@pytest.mark.parametrize(("noise", "message"), [(b"", "did not answer"), (b"OK\n", "garbage")])
def test_silence_or_garbage_at_the_start(session, tmp_path, noise, message):
    with pytest.raises(DeviceError, match=message):
        session(edit=lambda chunk, _: noise if chunk else b"")
    assert not (tmp_path / "a.okl").exists()


def test_a_real_subject_has_hours_to_earn_its_reinforcers(session):
    presses = [(500, 0), (1000, 0), (1500, 0)]
    summary, log = session(presses, dsl="@session_end(reinforcers=3) FI 7min")
    assert summary["findings"] == [] and rows(log, "reinforcer_start") == presses


def test_a_short_timer_that_waits_for_the_feeder_is_allowed(session):
    _, log = session([(1, 0)], dsl="Tand(CRF, DRO 1s)", duration=2, session_time=9)
    assert rows(log, "reinforcer_start") == [(2, 0)]


def test_a_reinforcer_lost_on_the_wire_marks_the_counts(session, monkeypatch):
    def write(link, data, write=SimulatedLink.write):
        write(link, b"" if b'"op": 1' in data else data)

    monkeypatch.setattr(SimulatedLink, "write", write)
    _, log = session([(1, 1), (2, 0), (3, 1)], dsl="Conc(CRF, CRF, COD=0s)", session_time=4)
    assert count_log(log, "a").incomplete == "2 reinforcer(s) never reached the board"


def test_free_reinforcers_that_fell_in_a_stall_are_not_all_made_up(session):
    summary, log = session([], [0.9], dsl="FT 0.25s", session_time=2.6)
    assert [time_s for time_s, _ in rows(log, "reinforcer_start")] == [
        0.25,
        0.5,
        0.75,
        1,
        2.25,
        2.5,
    ]
    assert notes(log) == [("host:late_reinforcer", "1.100"), ("host:skipped_reinforcers", "4")]
    assert "4 reinforcer(s)" in summary["findings"][0]


def test_presses_on_the_other_lever_and_during_the_last_reinforcer_are_logged(session):
    presses = [(1, 1), (2, 0), (3, 1), (4, 0), (4.5, 0)]
    summary, log = session(presses, dsl="FR 2", reinforcers=1, duration=1)
    assert rows(log, "response") == presses and rows(log, "reinforcer_start") == [(4, 0)]
    assert (summary["n_responses"], summary["n_other_responses"]) == (3, 2)
    assert summary["operandum"] == [1, 0, 1, 0, 0] and summary["findings"] == []


def test_two_levers_can_share_a_feeder(session, tmp_path):
    _, log = session([(1, 0), (2, 1)], dsl="Conc(CRF, CRF, COD=0s)", reinforcers=2, one_feeder=True)
    assert rows(log, "reinforcer_start") == [(1, 0), (2, 1)]
    assert [len(pulse_widths_us(tmp_path, wire)) for wire in "abcd"] == [2, 1, 0, 1]


def test_the_debounce_time_is_obeyed(session):
    presses = [(1, 0), (1.1, 0), (2, 0)]
    assert rows(session(presses, session_time=3, debounce=0.2)[1], "response") == [(1, 0), (2, 0)]


def test_presses_while_the_simulated_subject_runs_are_a_finding(session):
    press = b'{"kind":"ignored_press","op":0,"ts":0.300000}\n'
    summary, _ = session(edit=lambda chunk, _: chunk + press * (b"seq" in chunk), reinforcers=1)
    assert "--levers" in summary["findings"][0]


def test_events_of_other_kinds_are_logged_at_their_time(session):
    lick = {"kind": "lick", "ts": 0.55, "spout": "left"}

    def add_a_lick(chunk, _):
        return json.dumps(lick).encode() + b"\n" + chunk if b'"seq":1}' in chunk else chunk

    summary, log = session(edit=add_a_lick, reinforcers=3)
    (note,) = [event for event in log.events if event.type == "phase_enter"]
    assert (note.time_s, note.fields["label"]) == (0.55, "board:lick")
    assert json.loads(note.fields["name"]) == lick and summary["other_events"] == {"lick": 1}


def test_unreadable_lines_are_quoted(session):
    def garble(chunk, _):
        return b"".join(
            b"PRESS\x1b[2J left\n" if b"seq" in line else line for line in chunk.splitlines(True)
        )

    summary, log = session(edit=garble, max_duration=10)
    assert (
        r"33 unreadable or repeated line(s) were skipped, such as: PRESS\x1b[2J left"
        in summary["findings"][1]
    )
    assert notes(log).count(("board:unreadable", r"PRESS\x1b[2J left")) == 33


def test_lines_lost_on_the_wire_mark_the_counts(session):
    def lose(chunk, _):
        return b"" if any(b'"seq":%d}' % seq in chunk for seq in (1, 2, 5)) else chunk

    presses = [(second, second % 2) for second in range(1, 7)]
    _, log = session(presses, edit=lose, dsl="Conc(CRF, CRF, COD=0s)", session_time=7)
    assert count_log(log, "a").incomplete == "3 response(s) lost on the line"


@pytest.mark.parametrize("stamp", [b"9000.900000", b"0.600000", b"-700.000000"])
def test_an_impossible_stamp_does_not_move_the_schedule(session, stamp):
    summary, log = session(
        edit=lambda chunk, _: chunk.replace(b"0.900000", stamp), session_time=1.6
    )
    assert [time_s for time_s, _ in rows(log, "reinforcer_start")] == [0.3, 0.6, 0.9, 1.2, 1.5]
    assert "impossible time" in summary["warnings"][0]


@pytest.mark.parametrize("line", [b'{"cmd":"stop"}\n', b'{"cmd":"sync","t":0}\n'])
def test_a_board_that_leaves_the_session_ends_it_within_a_second(session, line):
    def interfere(chunk, link):
        if b'"seq":10}' in chunk:
            link.write(line)
        return chunk

    summary, _ = session(edit=interfere, session_time=100)
    assert "restarted" in summary["stopped"] and summary["elapsed_s"] < 3.3 + 1
    assert summary["clock"]["drift_ppm"] == 0 and summary["device"] is None


@pytest.fixture
def original_firmware(monkeypatch):
    """It ignores the commands that ours has added."""

    def write(link, data, write=SimulatedLink.write):
        lines = data.splitlines(keepends=True)
        write(link, b"".join(line for line in lines if b"identify" not in line))

    monkeypatch.setattr(SimulatedLink, "write", write)


@pytest.mark.usefixtures("original_firmware")
@pytest.mark.parametrize(
    ("dsl", "paid_s"), [("DRL 0.8s", [0.3]), ("DRO 0.8s", []), ("FT 1.3s", [1.3, 2.6])]
)
def test_the_original_firmwares_stamps_are_used_too(session, dsl, paid_s):
    summary, log = session(stalls_s=[0.5], dsl=dsl, session_time=3.1)
    assert summary["firmware"] is None and summary["finished"] and not summary["findings"]
    assert [time_s for time_s, _ in rows(log, "reinforcer_start")] == paid_s


@pytest.mark.usefixtures("original_firmware")
def test_a_restart_of_the_original_firmware_is_noticed(session):
    def restart(chunk, link):
        if b'"seq":10}' in chunk:
            link.write(b'{"cmd":"sync"}\n{"cmd":"stop"}\n')
        return chunk

    summary, _ = session(edit=restart, dsl="FR 3", session_time=100)
    assert "restarted" in summary["stopped"] and summary["elapsed_s"] < 3.3 + 1.1
