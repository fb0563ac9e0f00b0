import csv
import io

import pytest
from click.testing import CliRunner
from hypothesis import given, settings
from hypothesis import strategies as st

from contingency_hil import LogError, count_log, read_okl
from contingency_hil.cli import main
from contingency_hil.okl import format_header, format_rows

FIELDS = {"session_name": "s", "clock_type": "monotonic", "session_start": 0.0}
ROWS = [
    (1.0, "response", 1, 0, None),
    (2.0, "response", 2, 0, None),
    (2.0, "reinforcer_start", 1, 1.0, 0),
    (2.5, "reinforcer_end", 1, 0),
    (4.0, "response", 3, 1, 3.9),
    (9.0, "state_change", "RUNNING", "FINISHED"),
]
LOG = format_header(FIELDS | {"subject_id": "=1+1 ネ"}, {"dsl": "Conc(CRF,\nEXT)"}) + format_rows(
    ROWS
)


@pytest.fixture
def read(tmp_path):
    def read_bytes(content):
        (tmp_path / "log.okl").write_bytes(content)
        return read_okl(tmp_path / "log.okl")

    return read_bytes


def test_the_valid_conformance_files(data):
    logs = [read_okl(path) for path in sorted((data / "okl/valid").iterdir())]
    assert [len(log.events) for log in logs] == [3, 13, 6, 0, 3, 6]
    assert logs[0].events[2] == (3.0, "response", {"id": 2, "operandum": 0})
    assert logs[1].meta == {"schedule_dsl": "FR3", "replicate": True}
    assert logs[1].notes[1] == "subject lever-pressed during ITI"
    assert [event.fields["text"] for event in logs[2].events] == [
        *("plain", "with\ttab", "with\nnewline", "with\\backslash"),
        *("dash-as-string-", "double-dash--in-the-middle"),
    ]
    assert logs[4].events[2].fields == {"ratio": 2, "duration_sec": 2.0}


def test_the_invalid_conformance_files(data, read):
    faults = ["session_start", "OKL v9", "has 2 fields", "id is required", "mystery"]
    for path, fault in zip(sorted((data / "okl/invalid").iterdir()), faults, strict=True):
        with pytest.raises(LogError):
            read_okl(path)
        lines = path.read_bytes().splitlines(keepends=True)
        with pytest.raises(LogError, match=fault):  # Line 2 is a fault of its own.
            read(b"".join([lines[0], *lines[2:]]))


@given(st.text() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False))
def test_any_header_value_comes_back(read, value):
    back = read(format_header(FIELDS, {"key": value}).encode()).meta["key"]
    assert (back, type(back)) == (value, type(value))


def test_a_log_saved_on_windows_reads_the_same(read):
    assert read((LOG + "\n").replace("\n", "\r\n").encode("utf-8-sig")) == read(LOG.encode())
    with pytest.raises(LogError, match="UTF-8"):
        read(LOG.encode("utf-16"))


def test_a_log_cut_anywhere_in_its_body_gives_the_whole_rows(read):
    content = LOG.encode()
    events, body = read(content).events, content.index(b"---\n") + 4
    for cut in range(body, len(content)):
        log = read(content[:cut])
        assert log.events == events[: content.count(b"\n", body, cut)]
        assert bool(log.warnings) == (not content[:cut].endswith(b"\n"))


@settings(max_examples=300)
@given(st.integers(0, len(LOG)), st.binary(max_size=3), st.integers(0, 3))
def test_a_damaged_log_raises_only_our_error(read, at, junk, removed):
    try:
        counts = count_log(read(LOG.encode()[:at] + junk + LOG.encode()[at + removed :]), "log.okl")
    except LogError as error:
        assert "log.okl" in str(error)
    else:
        assert counts.responses_1 <= 3


def test_the_origin_under_each_convention(read):
    def origin_s(start_s, *rows):
        text = format_header(FIELDS | {"session_start": start_s}, {}) + format_rows(rows)
        return read(text.encode()).origin_s

    assert origin_s(5000.0, (5000.2, "state_change", "IDLE", "RUNNING")) == 5000.2
    assert origin_s(5000.0, (5001.0, "response", 1, None, None)) == 5000
    assert origin_s(5000.0, (1.0, "response", 1, None, None)) == 0


def test_counts_totals_each_side_and_keeps_text_as_text(tmp_path):
    (path := tmp_path / "a.okl").write_text(LOG, encoding="utf-8")
    result = CliRunner().invoke(main, ["counts", str(path), str(path)])
    (row,) = csv.DictReader(io.StringIO(result.stdout_bytes.decode()))
    assert row == {
        **{"subject": "'=1+1 ネ", "session": path.as_posix(), "schedule": "Conc(CRF, EXT)"},
        **{"responses_1": "2", "responses_2": "1", "reinforcers_1": "1", "reinforcers_2": "0"},
        **{"time_1_s": "2.5", "time_2_s": "5.0"},
    }
    refused = CliRunner().invoke(main, ["counts", str(path), "-o", str(path), "--overwrite"])
    assert refused.exit_code == 2 and path.read_text(encoding="utf-8") == LOG


def test_counts_refuses_a_log_of_one_operandum(read):
    log = read(
        (format_header(FIELDS, {}) + format_rows([(1.0, "response", 1, None, None)])).encode()
    )
    with pytest.raises(LogError, match="concurrent"):
        count_log(log, "a")
