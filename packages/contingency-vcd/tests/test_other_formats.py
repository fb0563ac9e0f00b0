"""sigrok sessions and CSV exports."""

import gzip
import io
import zipfile

import pytest
from vcd_examples import edges, read, sr_file

from contingency_vcd import VcdError, analyze, formats, read_capture
from contingency_vcd.formats import sigrok

SALEAE = (
    "Time [s],feeder,lever\n-0.500000000,0,0\n0.000000000,0,1\n1.471132001,1,0\n2.000000000,1,0\n"
)
EDGES = {"feeder": ([1_471_132_001_000], []), "lever": ([0], [1_471_132_001_000])}


def test_session_parts_join_in_numeric_order_and_samples_may_straddle_them():
    samples = b"".join((value << 33).to_bytes(5, "little") for value in [0, 1, 1, 0, 0, 1, 0])
    parts = {n + 1: samples[3 * n : 3 * n + 3] for n in reversed(range(12))}
    capture = read(sr_file(parts, "unitsize = 5\n probe34 = a=b\nprobe99=off\nanalog3=A0"), chunk=4)
    assert edges(capture) == {"a=b": ([1, 5], [3, 6])}
    assert (capture.tick_s, capture.end_tick, capture.not_logic) == (None, 7, ("A0",))
    assert read(sr_file({1: [0]}, "unitsize=1\nprobe1=a"), sample_rate="4m").tick_s == 250e-9


def test_a_cut_session_gives_its_whole_parts():
    data = sr_file({1: [0, 1, 0], 2: [2, 0], 3: range(256)})
    capture = read(data[: data.index(b"logic-1-3") + 50])
    assert edges(capture) == {"D0": ([1], [2]), "D1": ([3], [4])}
    assert "cut off" in capture.warnings[0]


def test_a_small_session_cannot_unpack_to_gigabytes(monkeypatch):
    monkeypatch.setattr(sigrok, "MOST_CHANGES", 1000)
    with pytest.raises(VcdError, match="is a clock or floating"):
        read(sr_file({1: [0, 3] * 50_000}))


def test_unusable_sessions():
    other = io.BytesIO()
    with zipfile.ZipFile(other, "w") as archive:
        archive.writestr("meta.json", "{}")
    flipped = bytearray(sr_file({1: range(256)}))
    flipped[flipped.index(b"logic-1-1") + 99] ^= 1
    for data, message in [
        (sr_file({1: [0], 3: [1]}), "missing its samples 'logic-1-2'"),
        (sr_file({}, "analog1=A0"), "no logic channel"),
        (other.getvalue(), "no sigrok session"),
        (bytes(flipped), "damaged"),
    ]:
        with pytest.raises(VcdError, match=message):
            read(data)


@pytest.mark.parametrize(
    "saved",
    [
        lambda text: text,
        lambda text: text.rstrip(),
        lambda text: text.replace(",0", ",0.0").replace(",1", ",1.0"),
        lambda text: text.replace("Time [s]", "Time[s]").replace(",", ", "),
        lambda text: text.replace("132001", "132000999999999"),
        lambda text: text.replace("1.471132001", "1471.132001E-3").replace("2.000000000", "2"),
        lambda text: "; Sample rate: 1 GHz\n" + text.replace("Time [s]", "Time(s)"),
        lambda text: text.replace(",", ";").replace(".", ",").replace("\n", "\r\n"),
        lambda text: text.replace(",", "\t").encode("utf-16"),
        lambda text: text.replace("\n", "\r"),
        lambda text: "Rig 3, morning\n\n" + text.replace("\n", ",\n,,,\n\n"),
        lambda text: text.replace("feeder", '"feeder"').replace(",1,", ',"1",'),
    ],
)
@pytest.mark.parametrize("chunk", [64, 1 << 20])
def test_a_saleae_export_however_saved(saved, chunk):
    capture = read(saved(SALEAE), chunk=chunk)
    assert (edges(capture), capture.tick_s) == (EDGES, 1e-12)
    assert (capture.duration_s, capture.warnings) == (2.5, ())


def test_no_data_holds_no_edge_and_channels_may_be_named_by_digits():
    capture = read("Time(s), 0, 1\n0,0,X\n1e-12,X,0\n2e-12,1,1\n")
    assert edges(capture) == {"0": ([], []), "1": ([2], [])}


def test_a_development_sigrok_starts_at_zero_and_its_times_stand():
    capture = read("; Samplerate: 24 MHz\nTime,D0\n0,0\n41,1\n83,0\n125,1\n")
    assert (edges(capture), capture.tick_s) == ({"D0": ([41, 125], [83])}, 1e-9)


@pytest.mark.parametrize("label", ["samples", "Sample"])
def test_a_column_of_sample_numbers_is_divided_by_the_rate(label):
    capture = read(f"{label},D0,D1\n3,0,0\n4,0,1\n8,1,0\n12,0,0\n", sample_rate="4MHz")
    assert analyze(capture).latencies_us.tolist() == [1]


def test_rows_with_no_rate_need_one():
    with pytest.raises(VcdError, match="--sample-rate"):
        analyze(read("logic,logic\n0,0\n0,1\n1,1\n"))


@pytest.mark.parametrize("tail", ["2", "2.5,0", "2.5,0,"])
def test_a_cut_last_row_is_dropped_with_a_warning(tail):
    capture = read(SALEAE + tail)
    assert edges(capture) == EDGES and "cut off (line 6" in capture.warnings[0]


@pytest.mark.parametrize(
    ("text", "message"),
    [
        ("Time [s],a\n30/01/2026 03:04:05.1,0\n", "line 2: .* not an ISO 8601 time"),
        ("Time [s],a\n0,0\n1767322800.5,0\n", "line 3: .* too far"),
        ('Time [us],a\n0,0\n"1,500",1\n', "decimals or thousands"),
        ("Uptime,a\n0,0\n70,1\n", '--time-column "Uptime"'),
        ("name,type,start_time,duration,data\nSPI,result,0.1,0.2,0x01\n", "decoder's table"),
        ("Time [s],a\n0.0,3.3\n", "--threshold"),
        ("Time,a\n0.5,0\n", "name the time's unit"),
        ("Time,a\n0,0\n500,1\n", "give --timescale"),
        ("Time [s],a\n", "no rows"),
        ("samples,logic\n0,0\n0,1\n0,0\n", "line 3: the sample number repeats"),
        ("; Samplerate: 1 MHz\nmicroseconds,logic\n7,0\n", "not one sample period"),
        (SALEAE + "1.9,0,0\n", "line 6: time runs backwards"),
        (SALEAE + "\n3,0,2\n", "line 7: '2' is not a level .* in column 3"),
        (SALEAE + "3,0\n4,0,0\n", "line 6: '3,0' does not have 3 cells"),
        (SALEAE + "#VALUE!,0,0\n", "line 6: '#VALUE!' is not a time"),
    ],
)
def test_unusable_tables(text, message):
    with pytest.raises(VcdError, match=message):
        read(text)


READER = """
import io
from contingency_vcd import read_capture

def read(chunks, options):
    return read_capture(io.BytesIO(b"".join(chunks)[::-1]), options.wanted)
"""


@pytest.mark.parametrize("name", ["rig.dcv", "rig.DCV.gz"])
def test_a_new_format_is_one_file(tmp_path, monkeypatch, name):
    (tmp_path / "suffix_dcv.py").write_text(READER)
    monkeypatch.setattr(formats, "__path__", [*formats.__path__, str(tmp_path)])
    backwards = b"Time [s],a,b\n0,0,0\n1,1,0\n"[::-1]
    (tmp_path / name).write_bytes(gzip.compress(backwards) if "gz" in name else backwards)
    assert edges(read_capture(tmp_path / name, ["a"])) == {"a": ([10**12], [])}
