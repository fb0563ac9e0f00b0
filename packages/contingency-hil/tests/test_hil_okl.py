import csv
import io
import json

import pytest
from click.testing import CliRunner
from hypothesis import given, settings
from hypothesis import strategies as st

from contingency_hil import LogError, count_log, read_okl
from contingency_hil.cli import main
from contingency_hil.logs.okl import format_header, format_rows, note_rows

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
        **{"time_1_s": "2.5", "time_2_s": "5.0", "start": "", "incomplete": ""},
    }
    refused = CliRunner().invoke(main, ["counts", str(path), "-o", str(path), "--overwrite"])
    assert refused.exit_code == 2 and path.read_text(encoding="utf-8") == LOG


def test_counts_refuses_a_log_of_one_operandum(read):
    log = read(
        (format_header(FIELDS, {}) + format_rows([(1.0, "response", 1, None, None)])).encode()
    )
    with pytest.raises(LogError, match="concurrent"):
        count_log(log, "a")


@given(st.text(), st.text())
def test_any_note_comes_back(read, label, text):
    rows = format_rows(note_rows(1.0, f"board:{label}", text))
    fields = read((format_header(FIELDS, {}) + rows).encode()).events[0].fields
    assert (fields["label"], fields["name"]) == (f"board:{label}", text)


def counted(folder, logs):
    """The command's rows, for logs given as {name: (start, rows)}."""
    for name, (start, rows) in logs.items():
        header = format_header(FIELDS | {"wall_clock_start": start}, {})
        (folder / name).write_text(header + format_rows(rows))
    result = CliRunner().invoke(main, ["counts", "--json", *(str(folder / n) for n in logs)])
    assert result.exit_code == 0
    return json.JSONDecoder().raw_decode(result.stdout)[0]


def test_counts_puts_sessions_in_the_order_they_were_run(tmp_path):
    def order(starts):
        rows = counted(tmp_path, {name: (start, ROWS) for name, start in starts.items()})["counts"]
        return [(row["session"].rpartition("/")[2], row["start"]) for row in rows]

    # The second is the earlier, though neither its name nor its text says so.
    starts = {"r7_a": "2031-05-02T01:00:00+00:00", "r7_b": "2031-05-02T08:00:00+09:00"}
    assert order(starts) == list(starts.items())[::-1]
    undated = order(dict.fromkeys(["r7_s11", "r7_s3", "r7_s100"]))
    assert undated == [("r7_s3", ""), ("r7_s11", ""), ("r7_s100", "")]


@pytest.mark.parametrize(
    ("rows", "mark"),
    [
        (ROWS, ""),
        (ROWS[:-1], "ended early"),
        ([ROWS[0], *ROWS[2:]], "1 row(s) missing from the log"),
        (ROWS[2:], "2 row(s) missing from the log"),
        ([*note_rows(0.5, "host:lost_responses", "5"), *ROWS], "5 response(s) lost on the line"),
    ],
)
def test_counts_marks_a_log_that_falls_short(tmp_path, rows, mark):
    table = counted(tmp_path, {"a": (None, [(0.0, "state_change", "IDLE", "RUNNING"), *rows])})
    assert table["counts"][0]["incomplete"] == mark and bool(table["warnings"]) == bool(mark)


def test_a_response_after_the_end_is_not_counted(read):
    late = format_rows([(9.5, "response", 4, 0, 9.5)])
    assert count_log(read((LOG + late).encode()), "a") == count_log(read(LOG.encode()), "a")


def test_a_released_log_opens_whole_and_agrees_with_its_summary(data):
    log = read_okl(data / "released/p4.okl")
    summary = json.loads((data / "released/p4.json").read_bytes())
    lines = (data / "released/p4.okl").read_text().splitlines()
    assert len(log.events) == sum(not line.startswith("#") for line in lines)
    counts = count_log(log, "p4")
    assert (counts.responses_1, counts.responses_2) == tuple(
        map(summary["operandum"].count, (0, 1))
    )
    assert counts.reinforcers_1 + counts.reinforcers_2 == summary["n_reinforcers"]
    assert (counts.start, counts.incomplete) == (log.header["wall_clock_start"], "")
