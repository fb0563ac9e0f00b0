"""The protocol, the clock estimate, port choice and thread policies, each by itself."""

import ast
import os
import re
import sys
from importlib.util import resolve_name
from pathlib import Path
from random import Random

import pytest
from hypothesis import given
from hypothesis import strategies as st

import contingency_hil
from contingency_hil import DeviceError
from contingency_hil.host.ledger import unwrapped
from contingency_hil.host.realtime import realtime_thread, short_time_slice, time_constraint
from contingency_hil.wire.clock import BoardClock, Ping, align
from contingency_hil.wire.ports import Port, the_teensy
from contingency_hil.wire.protocol import (
    LONE_RESPONSE,
    Decoder,
    OtherLine,
    Response,
    reinforcer_command,
)

WIRE = (
    b'{"op":0,"ts":1.500000,"kind":"response","seq":0}\n\n'
    b'{"kind": "response", "op": "1", "ts": 2}\r\n'
    b'R 1\n[1]\n{"kind":"response","op":0,"ts":NaN}\n\xff\n{"kind":"report","n":2,"lat_us":[7]}\n'
    b'{"kind":"report","n":1,"lat_us":[7]}\n'
)


@given(st.lists(st.integers(0, len(WIRE)), max_size=6))
def test_where_the_stream_is_cut_changes_nothing(cuts):
    decoder, cuts = Decoder(), sorted(cuts)
    pieces = [WIRE[a:b] for a, b in zip([0, *cuts], [*cuts, None], strict=True)]
    messages = [message for piece in pieces for message in decoder.feed(piece)]
    assert messages == Decoder().feed(WIRE)
    assert [message for message in messages if not isinstance(message, OtherLine)] == [
        *(Response(0, 1.5, 0), Response(1, 2.0), Response(1)),
        {"kind": "report", "n": 1, "lat_us": [7]},
    ]
    assert decoder.n_bad_lines == 4


@given(st.data(), st.sampled_from(["json", "rs"]))
def test_what_the_shortcut_recognises_the_decoder_reads_alike(data, proto):
    line = data.draw(st.from_regex(LONE_RESPONSE[proto], fullmatch=True))
    (response,) = Decoder().feed(line)
    assert response.operandum == int(LONE_RESPONSE[proto].fullmatch(line)[1])


@pytest.mark.parametrize(
    "flood", [b"x" * 1_000_001, b"AT\r\n" * 101, b"[" * 99_999 + b"x\n" * 101], ids=range(3)
)
def test_a_flood_of_garbage_is_refused(flood):
    with pytest.raises(DeviceError, match="garbage"):
        Decoder().feed(flood)


def test_commands_are_spelled_as_the_original_hosts_spell_them():
    assert (
        reinforcer_command("json", 0, 0.05) == b'{"cmd": "reinforcer", "op": 0, "duration": 0.05}\n'
    )
    assert reinforcer_command("rs", 0, 0.05) == b"D 0 1\n"


@given(st.floats(-1, 1), st.floats(-200, 200), st.integers(0, 999))
def test_the_true_offset_and_drift_lie_within_the_bounds(offset_s, drift_ppm, seed):
    random, pings = Random(seed), []
    for device_s in range(60):
        host_s = offset_s + device_s * (1 + drift_ppm / 1e6)
        out_s, back_s = random.expovariate(1e4), 0.0005 + random.expovariate(1e3)
        pings.append(Ping(host_s - out_s, device_s, host_s + back_s))
    clock = align(pings)
    true_ms = offset_s * 1e3 + clock["at_device_s"] * drift_ppm / 1e3
    assert abs(clock["offset_ms"] - true_ms) <= clock["offset_error_ms"] < 0.6
    assert abs(clock["drift_ppm"] - drift_ppm) <= clock["drift_error_ppm"] < 50
    assert align(pings[:1])["drift_ppm"] is None


@pytest.mark.parametrize("drift_ppm", [-5000, 0, 5000])
def test_the_running_estimate_follows_a_poor_clock_through_slow_pings(drift_ppm):
    clock, random = BoardClock(), Random(4)
    for host_s in range(0, 3600, 2):
        back_s = 1.5 if random.random() < 0.1 else 0.001
        clock.add_ping(Ping(host_s - 0.001, host_s * (1 + drift_ppm / 1e6), host_s + back_s))
        assert clock.offset_s == pytest.approx(-host_s * drift_ppm / 1e6, abs=0.06)


@pytest.mark.parametrize(("device_s", "message"), [(0.4, "restarted"), (900, "sleep")])
def test_a_clock_that_jumps_is_no_drift(device_s, message):
    clock = BoardClock()
    clock.add_ping(Ping(7, 7, 7.001))
    with pytest.raises(DeviceError, match=message):
        clock.add_ping(Ping(8, device_s, 8.001))
    assert len(clock.pings) == 1


def test_the_original_firmwares_wrap_is_undone():
    assert (unwrapped(5.032704, 4300.001), unwrapped(4294.9, 4295.0)) == (4300, 4294.9)


def test_the_board_is_chosen_only_when_there_is_one():
    other, a, b = (Port(name, None, "7", "", name != "other") for name in ("other", "a", "b"))
    assert the_teensy([other, a]) == "a"
    for ports, message in [([other], "--port sim"), ([a, b], "a .serial 7., b")]:
        with pytest.raises(DeviceError, match=message):
            the_teensy(ports)


@pytest.mark.skipif(sys.platform != "linux", reason="Linux's scheduler")
def test_realtime_says_truly_whether_it_applied_and_is_undone():
    before = os.sched_getscheduler(0)
    with realtime_thread(spin=False) as outcome:
        assert (
            outcome["applied"]
            == (os.sched_getscheduler(0) == os.SCHED_FIFO)
            != bool(outcome["reason"])
        )
    assert os.sched_getscheduler(0) == before
    with realtime_thread(spin=True) as outcome:
        assert not outcome["applied"]


@pytest.mark.parametrize("result", [0, 4])
def test_the_mach_policy_is_in_mach_units(result):
    calls = []

    class LibSystem:
        def mach_timebase_info(self, timebase):
            timebase[:] = 125, 3  # Apple silicon.

        def mach_thread_self(self):
            return 259

        def thread_policy_set(self, thread, flavor, policy, count):
            calls.append((thread, flavor, list(policy)[:count]))
            return result

    with time_constraint(LibSystem()) as outcome:
        assert (outcome["applied"], outcome["kern_return"]) == (result == 0, result)
    assert calls == [(259, 2, [24000, 4800, 24000, 1]), (259, 1, [])][: 1 if result else 2]


def test_the_short_time_slice_is_granted_and_given_back():
    def slice_ns():
        report = Path("/proc/thread-self/sched")
        match = re.search(r"se\.slice\s*:\s*(\d+)", report.read_text() if report.exists() else "")
        return match and int(match[1])

    if not slice_ns() or tuple(map(int, re.findall(r"\d+", os.uname().release)[:2])) < (6, 12):
        pytest.skip("needs Linux 6.12")
    before = slice_ns(), os.nice(0)
    with short_time_slice():
        assert (slice_ns(), os.nice(0)) == (100_000, before[1])
    assert (slice_ns(), os.nice(0)) == before


def test_a_folder_imports_only_from_those_before_it():
    order = ["errors", "schedules", "wire", "logs", "host", "cli", "__init__"]
    source, crossings = Path(contingency_hil.__file__).parents[1], set()
    for path in source.glob("contingency_hil/**/*.py"):
        parts = path.relative_to(source).with_suffix("").parts
        for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
            names = [alias.name for alias in node.names] if isinstance(node, ast.Import) else []
            if isinstance(node, ast.ImportFrom):
                base = resolve_name("." * node.level + (node.module or ""), ".".join(parts[:-1]))
                names = [f"{base}.{alias.name}" for alias in node.names]
            ours = [name.split(".")[1] for name in names if name.startswith("contingency_hil.")]
            crossings |= {(parts[1], folder) for folder in ours}
    assert ("host", "wire") in crossings
    assert [(a, b) for a, b in crossings if order.index(b) > order.index(a)] == []
