import gzip
import io
from fractions import Fraction

import pytest
from vcd_examples import HEADER, edges, read

from contingency_vcd import VcdError, parse_vcd, read_capture
from contingency_vcd.formats import recorder

BODY = '#0 0! 0"\n#10 1"\n#25 1! 0"\n#70 0!\n#99\n'
EDGES = {"rig.D0": ([25], [70]), "rig.D1": ([10], [25])}


def declaring(*variables):
    return "".join(f"$var {each} $end " for each in variables) + "$enddefinitions $end\n"


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: text.replace(" ", "\n"),
        lambda text: text.replace("\n", " "),
        lambda text: text.replace("\n", "\r\n").replace(" ", " \t"),
        lambda text: text.replace("\n", "\r"),
        lambda text: text.rstrip(),
        lambda text: "META samplerate: 1000000\nLast login: $HOME\n" + text,
        lambda text: text.replace("\n", "\r\n").encode("utf-16"),
        lambda text: text.encode("utf-8-sig"),
        lambda text: b"$date M\xe4rz $end $attrbegin misc 07 $end " + text.encode(),
        lambda text: gzip.compress(text[:99].encode()) + gzip.compress(text[99:].encode()),
        lambda text: text.replace("#10 ", "$comment #3 1! b $end #10.0 $dumpall "),
        lambda text: text.replace("1!", "b1 !").replace("#70", "#70 #70"),
    ],
)
@pytest.mark.parametrize("chunk", [7, 1 << 20])
def test_however_it_is_saved_it_reads_the_same(saved, chunk):
    capture = read(saved(HEADER + BODY), chunk=chunk)
    assert (edges(capture), capture.warnings, capture.duration_s) == (EDGES, (), 99e-6)


def test_a_path_and_a_text_stream_read_alike(tmp_path):
    (path := tmp_path / "run.vcd").write_text(HEADER + BODY)
    assert edges(parse_vcd(path)) == edges(parse_vcd(io.StringIO(HEADER + BODY))) == EDGES
    assert list(parse_vcd(str(path), "D1")) == ["rig.D1"]


@pytest.mark.parametrize(
    ("text", "seconds"),
    [("1us", "1e-6"), ("\n244\nns\n", "244e-9"), ("0.001fs", "1e-18"), ("10 s", "10")],
)
def test_timescales_are_exact(text, seconds):
    assert read(HEADER.replace("1 us", text)).timescale_s == Fraction(seconds)


def test_a_missing_timescale_can_be_given_but_a_stated_one_not_contradicted():
    unknown = HEADER.replace("1 us", "0ps") + BODY
    assert read(unknown).tick_s is None
    assert read(unknown, timescale="10ns").tick_s == read(unknown, timescale=1e-8).tick_s == 1e-8
    with pytest.raises(VcdError, match="timescale is 1 us, not 10 ns"):
        read(HEADER, timescale="10ns")


def test_only_a_direct_step_between_0_and_1_is_an_edge():
    body = "1! #1 1! #2 x! #3 0! #4 Z! #5 1! #6 0! 1! 0! #7 H! #8 1! #9 0!"
    assert edges(read(HEADER + body))["rig.D0"] == ([6], [6, 6, 9])


def test_ticks_keep_every_digit():
    ticks = [9, 10**8 - 1, 10**8, 2**53 + 1, 10**18 - 1, 2**63 - 1]
    body = "".join(f"#{tick} 1! 0!\n" for tick in ticks)
    assert read(HEADER + "0! " + body)["D0"].rising.tolist() == ticks


@pytest.mark.parametrize("chunk", [5, 20, 1 << 20])
def test_fractional_timestamps_make_the_tick_finer(chunk):
    text = HEADER + '#2 0! 0"\n#10 1"\n#25.5 1!\n#30 0"\n#70.1250 0!\n#99\n'
    for capture in (read(text, chunk=chunk), read(text.replace("1 us", "0ps"), timescale="1us")):
        assert edges(capture) == {"rig.D0": ([25_500], [70_125]), "rig.D1": ([10_000], [30_000])}
        assert (capture.tick_s, capture.duration_s) == (1e-9, 97e-6)


def test_a_vcds_own_text_is_parsed_and_never_echoed():
    assert edges(parse_vcd(HEADER + BODY)) == EDGES
    with pytest.raises(VcdError) as error:
        read_capture(HEADER + BODY * 100)
    assert len(str(error.value)) < 120


def test_names():
    capture = read(
        "$scope module a $end $var wire 1 ! clk $end $var wire 1 # feeder out [0:0] $end"
        " $var wire 1 % bus [2] $end $var wire 8 & data [7:0] $end $upscope $end"
        " $scope module b $end $var odd 1 ! clk $end $upscope $end $scope module $end "
        + declaring("wire 1 ( twin", "wire 1 ) twin")
    )
    assert list(capture) == ["a.clk", "a.feeder out", "a.bus [2]", "b.clk", "twin (1)", "twin (2)"]
    assert capture["a.clk"] is capture["b.clk"]
    assert capture["Bus[2]"] is capture["a.bus [2]"]
    assert "feeder out" in capture and "out" not in capture
    for name, message in [
        ("clk", "could be 'a.clk', 'b.clk'"),
        ("data", "not a one-bit"),
        ("twin", r"offers .*'twin \(1\)'"),
    ]:
        with pytest.raises(VcdError, match=message):
            capture[name]


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("#5\n#6.2.1\n", "line 9: timestamp '#6.2.1'"),
        ("#5\n#3.2 1!\n", "line 9: time runs backwards, from #5 to #3.2"),
        ("#5.5\n#5 1!\n", "line 9: time runs backwards, from #5.5 to #5"),
        ("#9000000000000000000\n#9000000000000000000.5 1!\n", "line 9: .* pass 2"),
        ("#5\n#9223372036854775808 1!\n", "line 9: timestamp"),
        ("#5\n#4\n1!\n", "line 9: time runs backwards, from #5 to #4"),
        ("#5 1!\n\n1%\n#6\n", "line 10: identifier '%'"),
        ("b10\n%\n#6\n", "line 8: identifier '%'"),
        ("#5 2!\n#6\n", "line 8: '2!' is neither"),
        ("r1.5 !\n#6\n", "line 8: 'r1.5 !' is neither"),
        ("#5\n\0\0\0\0\n#6\n", r"line 9: '\\x00"),
    ],
)
@pytest.mark.parametrize("chunk", [1, 1 << 20])
def test_a_fault_is_reported_with_its_line(body, message, chunk):
    with pytest.raises(VcdError, match=message):
        read(HEADER + body, chunk=chunk)


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "empty"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", "binary"),
        (b"sigrok-cli: no devices found.\n", "line 1: 'sigrok-cli: no dev"),
        (HEADER[:-12], "line 7: the header is cut off"),
        (HEADER.replace("1 us", "1 parsec"), "line 2: '1 parsec' is not a time"),
        (HEADER.replace("D0 $end", "D0"), "line 4: expected"),
        ("$scope module m $end " * 300, "nested"),
        (HEADER + "0" * 9_000_000, "8 MB"),
        (HEADER + "$comment " + ("word" * 200 + "\n") * 12_000, r"line 8: '\$comment' has no"),
    ],
    ids=range(9),
)
def test_what_is_no_recording_is_refused(content, message):
    with pytest.raises(VcdError, match=message):
        read(content)


@pytest.mark.parametrize("tail", ["#", "#9", "#9\r\n", "1", "b10", "b10 ", "1%", "$comment so"])
def test_a_cut_last_token_is_dropped_with_a_warning(tail):
    capture = read(HEADER + BODY + tail)
    assert edges(capture) == EDGES
    assert "cut off at line 13" in capture.warnings[0]


def test_a_cut_identifier_is_not_taken_for_a_shorter_one():
    text = declaring("wire 1 ! a", "wire 1 !! b") + "0! 0!! #5 1!"
    assert edges(read(text))["a"] == ([], []) and read(text).warnings
    assert edges(read(text + "\n"))["a"] == ([5], [])


def test_only_sigrok_is_expected_to_close_its_files():
    killed = HEADER + BODY.removesuffix("#99\n")
    assert read(killed).warnings == ()
    assert "incomplete" in read("$version libsigrok 0.5.2 $end\n" + killed).warnings[0]


def test_analog_lines_hold_no_changes_even_when_cut():
    capture = read(HEADER + BODY.replace("#70", "A0: 1 V DC\nb1: -1.50 mV\n#70") + "A0: -10.0")
    assert edges(capture) == EDGES
    assert ["analog" in capture.warnings[0], "cut off" in capture.warnings[1]] == [True, True]


def test_a_cut_gzip_stream_gives_what_it_holds():
    body = "".join(f"#{tick} {tick % 2}!\n" for tick in range(5000))
    packed = gzip.compress((HEADER + body).encode())
    capture = read(packed[: len(packed) // 2])
    rising = capture["D0"].rising.tolist()
    assert len(rising) > 500 and rising == list(range(1, 2 * len(rising), 2))
    assert "gzip data is cut off" in capture.warnings[0]


def test_many_signals_survive_their_arrays_being_moved(monkeypatch):
    monkeypatch.setattr(recorder, "_MOVE_AT_ONCE", 7)
    body = "".join(
        f"#{t} " + " ".join(f"{t % 2}n{i}" for i in range(300)) + "\n" for t in range(99)
    )
    text = declaring(*(f"wire 1 n{i} w{i}" for i in range(300))) + body
    want = list(range(1, 99, 2)), list(range(2, 99, 2))
    assert list(edges(read(text, chunk=2000)).values()) == [want] * 300
    monkeypatch.setattr(recorder, "MAX_CHANGES", 1000)
    with pytest.raises(VcdError, match="more than 1,000 changes"):
        read(text)
