import csv
import io
import tracemalloc
from dataclasses import replace
from datetime import timedelta

import h5py
import numpy as np
import openpyxl
import pandas as pd
import pytest
from hypothesis import given
from hypothesis import strategies as st

import contingency_matching as cm
from contingency_matching.tables.cells import read_numbers
from contingency_matching.tables.formats import delimited
from contingency_matching.tables.table import from_columns

COUNTS = [
    ["subject", "resp_left", "resp_right", "reinf_left", "reinf_right"],
    ["Zoë", 1520, 480, 61.5, 19],
    ["Zoë", 1010, 985, 40, 41.25],
    ["Zoë", 430, 1610, 15, 66],
    ["Zoë", 1890, 240, 72, 8],
]
RUN = cm.simulate_sessions(0.2, [(0.2, 0.8)], 150, seed=1)
TRIALS = [["subject", "trial", "choice", "reward"]] + [
    ["Zoë", trial, ("left", "right")[choice], float(reward)]
    for trial, (choice, reward) in enumerate(zip(RUN.choices.flat, RUN.rewards.flat, strict=True))
]


def text_of(rows, separator=",", **options):
    text = io.StringIO()
    csv.writer(text, delimiter=separator, **options).writerows(rows)
    return text.getvalue()


def workbook(*sheets):
    book, data = openpyxl.Workbook(), io.BytesIO()
    for number, rows in enumerate(sheets):
        sheet = book.create_sheet(f"S{number}")
        for row in rows:
            sheet.append(row)
    book.save(data)
    return data.getvalue()


SAVED = {
    "semicolons and decimal commas": lambda r: text_of(r, ";").replace(".", ",").encode(),
    "tabs in UTF-16": lambda r: text_of(r, "\t").encode("utf-16"),
    "spaces": lambda r: text_of(r, " ").replace(" ", "   ").encode(),
    "byte order mark": lambda r: text_of(r, quoting=csv.QUOTE_ALL).encode("utf-8-sig"),
    "Windows-1252": lambda r: text_of(r).encode("cp1252"),
    "old Mac line ends": lambda r: text_of(r, lineterminator="\r").encode(),
    "titles": lambda r: text_of([["Study 1", "", "", ""], ["Run by", "K"], [], *r]).encode(),
    "empty rows": lambda r: text_of([*r[:3], [], [""] * 5, *r[3:], []]).encode(),
    "upper case": lambda r: text_of(r).upper().encode(),
    "joined files": lambda r: text_of([*r[:3], r[0], *r[3:]]).encode(),
    "totals and notes": lambda r: text_of([*r, ["Total", 9, 9, 9], ["See the log"]]).encode(),
    "index column": lambda r: pd.DataFrame(r[1:], columns=r[0]).to_csv().encode(),
    "Excel": lambda r: workbook([["About"], ["notes"]], [["Study 1"], [], *r]),
}


@pytest.mark.parametrize("form", SAVED)
def test_a_table_gives_the_same_result_however_it_was_saved(tmp_path, form):
    path = tmp_path / "table"
    path.write_bytes(SAVED[form](COUNTS))
    counts = np.array([row[1:] for row in COUNTS[1:]])
    total, _ = cm.fit_table(path).fits
    assert total.fit.sensitivity_ci == cm.fit_matching(counts[:, :2], counts[:, 2:]).sensitivity_ci
    assert [name.lower() for name in total.group.values()] == ["zoë"]
    path.write_bytes(SAVED[form](TRIALS))
    (learned,) = cm.learn_table(path, model="policy compression").fits
    assert learned.comparison.beta_ci == cm.fit_learner(RUN.choices, RUN.rewards).beta_ci


def test_data_frames_with_missing_values_and_an_index():
    frame = pd.DataFrame([*COUNTS[1:], ["Zoë", None, 1, 1, 1]], columns=COUNTS[0])
    for table in (frame, frame.convert_dtypes(), frame.set_index("subject"), frame.to_dict("list")):
        total = cm.fit_table(table).fits[0]
        assert (total.group, total.fit.n) == ({"subject": "Zoë"}, 4)
        assert str(total.fit.excluded[0]) == "row 5: resp_left is blank"


def test_two_header_rows(write):
    path = write(
        text_of(
            [
                ["", "Responses", "", "Reinforcers", ""],
                ["Bird", *["Left", "Right"] * 2],
                *COUNTS[1:],
            ]
        )
    )
    assert cm.fit_table(path).notes[0] == "Behavior: Responses Left / Responses Right"


def test_several_sheets_need_a_choice(tmp_path):
    path = tmp_path / "book.xlsx"
    path.write_bytes(workbook(COUNTS, COUNTS[:3]))
    with pytest.raises(cm.MatchingError, match="S0, S1; choose one with --sheet"):
        cm.read_table(path)
    assert len(cm.read_table(path, sheet="s1")) == 2


@pytest.mark.parametrize(
    "rows",
    [
        [["word"], ["NA"], ["word"], ["None"]],
        [["sentence"], ["The cat, it sat."], ["Dogs bark; cats do not."], ["So it goes"]],
        [["text", "label"], ['He said "no"\nand left', ""], ["a;b;c", "007"]],
    ],
)
def test_text_tables_are_kept_as_text(write, rows):
    table = cm.read_table(write(text_of(rows)))
    assert table.rows == [dict(zip(rows[0], row, strict=True)) for row in rows[1:]]


@given(st.text(st.characters(exclude_categories=["Cs", "Cc", "Cf"])))
def test_utf_8_is_never_taken_for_another_encoding(tmp_path_factory, text):
    path = tmp_path_factory.getbasetemp() / "text.csv"
    path.write_bytes(text_of([["name", "n"], [f"a{text}z", 1]]).encode())
    assert cm.read_table(path).rows == [{"name": f"a{text}z", "n": "1"}]


def test_japanese_windows_text(write):
    path = write("被験体,条件\nハト一号,左側の強化\n", "cp932")
    assert cm.read_table(path).rows == [{"被験体": "ハト一号", "条件": "左側の強化"}]


@pytest.mark.parametrize(
    ("cells", "separator", "numbers"),
    [
        (["1,234", "56"], ",", [1234, 56]),
        (["1.234", "56"], ",", [1.234, 56]),
        (["1.234", "5,6"], ";", [1234, 5.6]),
        (["1,234", "5.6"], "\t", [1234, 5.6]),
        (["1 234,5", "−2"], ";", [1234.5, -2]),
        (["1.234.567", "1e3"], ";", [1234567, 1000]),
        (["12:30", "1:00:05"], ",", [750, 3605]),
        (["$4.50", "１２"], ",", [4.5, 12]),
    ],
)
def test_number_spellings(cells, separator, numbers):
    table = replace(from_columns({"x": cells}), separator=separator)
    assert read_numbers(table, ["x"]).ravel().tolist() == numbers


def test_an_ambiguous_number_is_not_guessed():
    table = replace(from_columns({"x": ["56", "1.234"]}), separator=";")
    with pytest.raises(cm.MatchingError, match=r"row 2, column x: '1.234' .* --decimal"):
        read_numbers(table, ["x"])
    assert read_numbers(table, ["x"], ",")[1] == 1234


def test_points_that_may_mark_thousands(tmp_path, write):
    with pytest.raises(cm.MatchingError, match="--decimal"):
        read_numbers(cm.read_table(write("x,y\n1.780,2\n481,3\n")), ["x"])
    path = tmp_path / "book.xlsx"
    path.write_bytes(workbook([["x", "y"], [1.781, 2], [2.534, 3]]))
    assert read_numbers(cm.read_table(path), ["x"])[0] == 1.781
    path.write_bytes(workbook([["x", "y"], ["1.780", 2], ["2.534", 3]]))
    with pytest.raises(cm.MatchingError, match="--decimal"):
        read_numbers(cm.read_table(path), ["x"])


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "no data"),
        (b"a,b\n", "no data"),
        (b"a,a\n1,2\n", "more than one column named a"),
        (b"a,b\n1,2\n1,2\n1,2,3\n", "row 4: 3 cells under a header of 2"),
        (b'a,b\n1,2\n1,"2\n3,4\n', "row 3: .*quotes"),
        (b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR", "not text"),
        (b"PK\x03\x04broken", "not a readable workbook"),
    ],
)
def test_unreadable_files_name_the_cause(tmp_path, content, message):
    (tmp_path / "table").write_bytes(content)
    with pytest.raises(cm.MatchingError, match=message):
        cm.read_table(tmp_path / "table")


@pytest.mark.parametrize("names", [("カ", "ニ", "太郎", "右"), ("ラット1", "右"), ("右", "鈴木")])
def test_short_japanese_names_stay_apart(write, names):
    rows = [COUNTS[0], *([name, *row[1:]] for name in names for row in COUNTS[1:])]
    path = write(text_of(rows), "cp932")
    guessed = cm.fit_table(path, unreinforced=False)
    assert len(guessed.fits) == len(names) and "--encoding" in guessed.notes[0]
    result = cm.fit_table(path, unreinforced=False, encoding="cp932")
    assert tuple(one.group["subject"] for one in result.fits) == names


@pytest.mark.parametrize("ending", ["\n", "\r\n"])
@pytest.mark.parametrize(
    "oddity", ["", "blank line", "empty row", "quoted comma", "header", "long"]
)
def test_a_long_file_is_read_as_a_short_one_is(write, monkeypatch, ending, oddity):
    monkeypatch.setattr(delimited, "CHUNK_BYTES", 2**16)
    monkeypatch.setattr(delimited, "HEAD_BYTES", 20_000)
    names = ["", "é", '"x y"', " padded ", "a" * 9, "b" * 20]
    lines = ["n,name,t", *(f"{n},{names[n % 6]},{n / 7:.{n % 9}f}" for n in range(5000))]
    odd = {"blank line": "", "empty row": ",,", "quoted comma": '1,"a,b",2', "header": lines[0]}
    if oddity:
        lines.insert(4000, odd.get(oddity, f"1,{'z' * 99},2"))
    table = cm.read_table(write(ending.join(lines)))
    rows = [(n, row) for n, row in enumerate(csv.reader(lines), 1) if any(row) and row[0] != "n"]
    assert table.row_numbers.tolist() == [n for n, _ in rows]
    assert [list(row.values()) for row in table.rows] == [[c.strip() for c in r] for _, r in rows]


def test_the_encoding_can_be_named(write):
    path = write("имя,n\nЁж,1\n", "cp1251")
    assert cm.read_table(path, encoding="cp1251").rows == [{"имя": "Ёж", "n": "1"}]
    with pytest.raises(cm.MatchingError, match=r"not text in utf-8.*--encoding"):
        cm.read_table(path, encoding="utf-8")


def test_a_stray_cell_far_down_a_workbook(tmp_path):
    book = openpyxl.Workbook()
    for row in [[], *COUNTS]:
        book.active.append(row)
    book.active["B200000"], book.active["AZ1048576"] = 7, " "
    book.save(tmp_path / "book.xlsx")
    table = cm.read_table(tmp_path / "book.xlsx")
    assert table.row_numbers.tolist() == [3, 4, 5, 6, 200_000]
    assert table.columns["resp_left"] == ["1520", "1010", "430", "1890", "7"]
    book.active["XFD1048576"] = " "
    book.save(tmp_path / "book.xlsx")
    with pytest.raises(cm.MatchingError, match="as far as column XFD"):
        cm.read_table(tmp_path / "book.xlsx")


def test_durations_of_a_day_and_more_become_seconds(tmp_path):
    times = [timedelta(seconds=seconds) for seconds in (75.5, 90_061)]
    (tmp_path / "book.xlsx").write_bytes(workbook([["n", "t"], *enumerate(times)]))
    for table in cm.read_table(tmp_path / "book.xlsx"), from_columns(pd.DataFrame({"t": times})):
        assert read_numbers(table, ["t"]).ravel().tolist() == [75.5, 90_061]


def test_npz_vectors_of_any_shape_and_a_damaged_archive(tmp_path):
    path = tmp_path / "arrays.npz"
    np.savez_compressed(path, a=[[1, 2, 3]], b=[[4], [5], [6]], image=np.eye(3), weight=20)
    assert cm.read_table(path).columns == {"a": ["1", "2", "3"], "b": ["4", "5", "6"]}
    whole = path.read_bytes()
    path.write_bytes(whole[:55] + b"\xff" * 8 + whole[63:])
    with pytest.raises(cm.MatchingError, match=r"not an \.npz file"):
        cm.read_table(path)


def test_an_nwb_column_is_an_index_only_of_another(tmp_path):
    with h5py.File(tmp_path / "one.nwb", "w") as file:
        for name in "id", "block_index", "licks", "licks_index":
            file[f"intervals/trials/{name}"] = [1, 2]
    assert set(cm.read_table(tmp_path / "one.nwb").cells) == {"id", "block_index"}


def test_a_file_over_the_limit_is_refused_unread(tmp_path):
    with (tmp_path / "huge.csv").open("wb") as file:
        file.truncate(501_000_000)
    tracemalloc.start()
    with pytest.raises(cm.MatchingError, match="over 500 MB"):
        cm.read_table(tmp_path / "huge.csv")
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 10_000_000
