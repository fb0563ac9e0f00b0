"""Generated recordings: known content in any layout, and damage of any kind."""

import contextlib
import gzip
import io
import itertools
import json
from unittest import mock

import numpy as np
import pytest
from hypothesis import given
from hypothesis import strategies as st
from vcd_examples import HEADER, edges, read, rig, rig_text, session, sr_file

from contingency_vcd import VcdError, analyze, parse_vcd
from contingency_vcd.formats import source
from contingency_vcd.formats.vcd import scan
from contingency_vcd.formats.vcd.identifiers import Identifiers

CODES = ["!", "#", "$", "0", "b", "r", "s0", "b1", "!#", "#1", "abc", "$dump", "long_identifier"]


@st.composite
def dumps(draw):
    """A VCD's text, and the edges that its writer meant."""
    codes = draw(st.lists(st.sampled_from(CODES), min_size=2, max_size=6, unique=True))
    bus, *wires = codes
    words = f"$timescale 1 ns $end $var wire 8 {bus} bus $end".split()
    for index, code in enumerate(wires):
        words += f"$var wire 1 {code} w{index} $end".split()
    words += ["$enddefinitions", "$end"]
    now, history = 0, {code: [] for code in wires}
    for kind in draw(st.lists(st.integers(0, 9), max_size=50)):
        if kind < 3:
            now += draw(st.integers(0, 10 ** draw(st.sampled_from([1, 8, 16]))))
            words.append(f"#{now}")
        elif kind < 8:
            code, value = draw(st.sampled_from(wires)), draw(st.sampled_from("000111xZ-"))
            words += [f"b{value}", code] if kind == 7 else [value + code]
            history[code].append((now, value))
        elif kind == 8:
            words += [draw(st.sampled_from(["b1010", "B1x", "r-2.5", "sidle"])), bus]
        else:
            noise = ["$dumpvars", "$end", "$comment b $end", "$comment #0 1! $dumpon $end"]
            words += draw(st.sampled_from(noise)).split()
    spaces = itertools.cycle(
        draw(st.lists(st.sampled_from([" ", "\n", "\r\n", "\t "]), min_size=1))
    )
    meant = {
        f"w{index}": tuple(
            [tick for (_, a), (tick, b) in itertools.pairwise(history[code]) if a + b == step]
            for step in ("01", "10")
        )
        for index, code in enumerate(wires)
    }
    return "".join(word + next(spaces) for word in words), meant


class Dribble(io.BytesIO):
    """A pipe that delivers pieces of the given sizes."""

    def __init__(self, data, sizes):
        super().__init__(data)
        self.sizes = itertools.cycle(sizes)

    def read(self, size):
        return super().read(next(self.sizes))


def outcome(stream):
    try:
        capture = parse_vcd(stream)
    except VcdError as error:
        return str(error)
    return edges(capture), capture.warnings, capture.start_tick, capture.end_tick


@st.composite
def damaged(draw, data):
    data = bytearray(data)
    junk = st.sampled_from(
        [b" ", b"\n", b"#", b"$", b",", b".", b"-", b"b", b"9" * 20, b"e9", b'"']
    )
    for _ in range(draw(st.integers(1, 3))):
        at = len(data) - draw(st.integers(0, len(data)))
        data[at : at + draw(st.sampled_from([0, 1, 1, 4, 999]))] = draw(
            junk | st.binary(max_size=2)
        )
    return bytes(data)


@given(dumps(), st.integers(1, 40))
def test_a_dump_reads_as_meant_wherever_the_chunks_are_cut(dump, chunk):
    text, meant = dump
    capture = read(text)
    assert (edges(capture), capture.warnings) == (meant, ())
    with contextlib.closing(io.StringIO(text, newline="")) as stream:
        assert outcome(stream) == outcome(Dribble(text.encode(), [chunk]))
    assert edges(read(text, ["w0"], chunk=chunk)) == {"w0": meant["w0"]}
    with mock.patch.object(source, "CHUNK_BYTES", chunk):  # a file is read by another route
        assert edges(parse_vcd(io.BufferedReader(io.BytesIO(text.encode())))) == meant


@given(
    dumps().flatmap(lambda dump: damaged(dump[0].encode())),
    st.lists(st.integers(1, 30), min_size=1),
)
def test_the_cuts_change_no_error_or_warning_either(data, sizes):
    assert outcome(Dribble(data, sizes)) == outcome(io.BytesIO(data))


@given(dumps(), st.integers(0, 60))
def test_a_file_cut_anywhere_in_its_body_gives_a_prefix_of_its_edges(dump, n_lost):
    text, meant = dump
    body = text.index("$end", text.index("$enddefinitions") + 1) + 4
    for name, both in edges(read(text[: max(body, len(text) - n_lost)])).items():
        for got, want in zip(both, meant[name], strict=True):
            assert got == want[: len(got)]


@st.composite
def analyzer_lines(draw):
    """A body as sigrok writes it, whole or with one byte changed."""
    now, end = 10 ** draw(st.integers(5, 17)), draw(st.sampled_from(["\n", "\r\n"]))
    changes = st.sampled_from([" 0!", " 1!", ' 0"', ' 1"', " 0#", " 1#"])
    body = f"#{now} 0!{end}"
    for line in draw(st.lists(st.lists(changes, max_size=4), max_size=12)):
        now += draw(st.integers(0, 5000))
        body += f"#{now}{''.join(line)}{end}"
    at = draw(st.integers(0, len(body) - 1))
    changed = body[:at] + draw(st.sampled_from("\n\r #019x!%$.")) + body[at + 1 :]
    return body.encode(), changed.encode()


@given(analyzer_lines(), st.sets(st.integers(0, 2)))
def test_the_shortcut_for_an_analyzers_lines_agrees_with_the_general_scanner(bodies, wanted):
    def plain(found):
        return {key: np.asarray(value).tolist() for key, value in vars(found).items()}

    identifiers = Identifiers({b"!": 0, b'"': 1, b"#": 2, b"!!": 3}, wanted)
    assert scan.scan_regular(bodies[0], identifiers, 0)
    for body in bodies:
        quick = scan.scan(body, identifiers)
        with mock.patch.object(scan, "scan_regular", return_value=None):
            assert plain(quick) == plain(scan.scan(body, identifiers))


SEEDS = [
    rig_text(*session(3)[:2]).encode(),
    gzip.compress(rig_text(*session(3)[:2]).encode(), mtime=0),
    HEADER.encode("utf-16"),
    sr_file({1: [0, 2, 2, 0], 2: [1, 1, 0]}),
    b"Time [s],D0,D1\n-0.5,0,0\n0.000000001,0,1\n1e-3,1,X\n2.5,0,0\n",
    b"; Channels (2/8): D0, D1\n; Samplerate: 24 MHz\nnanoseconds,logic,logic\n41,0,0\n82,0,1\n",
    b"Time [s],D0,Time [s],D1\n0,0,0,0\n0.25,1,0.2,1\n,,0.21,0\n",
    b"Time [s],D0,D1\n2026-01-30T14:06:09.1+00:00,0,0\n2026-01-30T14:06:09.2+00:00,0,1\n",
    b"#Digilent WaveForms\n#Sample rate: 2e+03Hz\nTime (s),Data,D0,D1\n-1e-3,0,0,0\n0,2,0,1\n",
    b"Time(s), D0, D1\n0,0,0\n0,001,0,1\n0,0025,1,0\n",
    b"logic,logic\n0,0\n0,1\n1,0\n",
]


@pytest.mark.slow
@given(st.tuples(*map(damaged, SEEDS), st.binary()))
def test_damage_raises_only_the_packages_error(files):
    for data in files:
        try:
            result = analyze(read(data), expected_width_s=0.05)
        except VcdError as error:
            assert "\n" not in str(error)
        else:
            assert json.dumps(result.to_dict(), allow_nan=False)


SCALARS = st.none() | st.booleans() | st.integers() | st.floats() | st.sampled_from(["", "1", "a"])
VALUES = (
    SCALARS
    | st.lists(SCALARS | st.lists(SCALARS, max_size=2), max_size=5)
    | st.lists(st.integers(0, 1), min_size=3, max_size=5)
)
KEYS = ["reinforced", "lost_seq", "operandum", "n_reinforcers", "host_minus_device_ms", "lat_us"]


@given(
    st.dictionaries(st.sampled_from([*KEYS, "device", "dsl", "n_responses"]), VALUES, max_size=3)
)
def test_a_damaged_summary_raises_only_the_packages_error(changes):
    responses, pulses, _, summary = session(4)
    summary["lat_us"] = summary.pop("device")["lat_us"]
    with contextlib.suppress(VcdError):
        assert analyze(rig(responses, pulses), device_report=summary | changes).n_responses == 4
