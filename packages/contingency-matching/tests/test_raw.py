"""Raw files, written here as the instruments write them, against counts made by a plain loop."""

import itertools
import json

import numpy as np
import pandas as pd
import pytest

import contingency_matching as cm

DECIMALS = {"L": ".21", "R": ".3", "l": ".005", "r": ".06"}
CODED = {"response": {"red": ".21", "green": ".30"}, "reinforcer": {"red": ".005", "green": "0.06"}}
NAMED = {"response": ["red=L", "green=R"], "reinforcer": ["red=pay L", "green=pay R"]}


def events(share=0.6, seed=0, n=300):
    """(hundredths of a second, kind), over ten minutes."""
    rng, made = np.random.default_rng(seed), []
    for tick in np.sort(rng.choice(np.arange(1, 60_000), n, replace=False)).tolist():
        side = "L" if rng.random() < share else "R"
        made += [(tick, side), *[(tick, side.lower())] * (rng.random() < 0.2)]
    return made


def assert_counts(counted, made, tolerance=1e-6):
    kinds = [kind for _, kind in made]
    assert list(counted.responses.values()) == [kinds.count("L"), kinds.count("R")]
    assert list(counted.reinforcers.values()) == [kinds.count("l"), kinds.count("r")]
    spent, changeovers = {"L": 0, "R": 0}, 0
    for (start, side), (end, following) in itertools.pairwise(e for e in made if e[1].isupper()):
        spent[side] += (end - start) / 100
        changeovers += side != following
    assert list(counted.time_s.values()) == pytest.approx(list(spent.values()), abs=tolerance)
    assert counted.changeovers == changeovers


def assert_sessions(counted, *made):
    for one, own in zip(counted.sessions, made, strict=True):
        assert_counts(one, own)


def stamped(made, start, form="%m/%d/%Y %H:%M:%S"):
    frame = event_frame(made)
    moments = pd.Timestamp(start) + pd.to_timedelta(frame.pop("t_ms"), "ms")
    return frame.assign(when=moments.dt.strftime(form))


def session(arrays, subject="H7", date="12/30/23", program="conc"):
    text = (
        f"\n\nStart Date: {date}\nEnd Date: {date}\nSubject: {subject}\nExperiment: 0\nGroup: 0\n"
        f"Box: 2\nStart Time:  9:55:00\nEnd Time: 10:05:04\nMSN: {program}\nB:       4.000\n"
    )
    for letter, values in arrays.items():
        text += f"{letter}:\n"
        for at in range(0, len(values), 5):
            text += f"{at:6}:" + "".join(f"{value:13.3f}" for value in values[at : at + 5]) + "\n"
    return text + "\\ weighed 412.21 g\n"


def coded(made, relative=False):
    ticks = [tick for tick, _ in made]
    ticks = np.diff(ticks, prepend=0) if relative else ticks
    values = [tick + float(DECIMALS[kind]) for tick, (_, kind) in zip(ticks, made, strict=True)]
    return {"C": [3, 1], "K": [*values, 0, 0, 0]}


@pytest.mark.parametrize("relative", [False, True])
@pytest.mark.parametrize(("ending", "encoding"), [("\r\n", "cp1252"), ("\n", "utf-16")])
def test_time_codes_in_several_sessions_of_a_file(write, relative, ending, encoding):
    late, early = events(seed=1), events(seed=2)
    text = session(coded(late, relative), "Zoë", "01/02/24") + session(coded(early, relative))
    counted = cm.count_events(write(f"File: C:\\x{text}".replace("\n", ending), encoding), **CODED)
    assert [(s.subject, s.start) for s in counted.sessions] == [
        ("H7", "2023-12-30T09:55:00"),
        ("Zoë", "2024-01-02T09:55:00"),
    ]
    for one, made in zip(counted.sessions, (early, late), strict=True):
        assert_counts(one, made)


def test_an_array_for_each_event(write):
    made = events()
    arrays = {
        letter: [0, *(tick / 100 for tick, kind in made if kind == wanted), 0, 0, -987.987, 5]
        for letter, wanted in zip("LRXY", "LRlr", strict=True)
    }
    arrays["Z"] = [*sorted(tick / 100 for tick, kind in made if kind.islower()), 0]
    path, sides = write(session(arrays | {"C": [9, 4, 7]})), ["a=L", "b=r"]
    for earned in (["a=X", "b=Y"], ["a=Z", "b=Z"]):
        assert_counts(cm.count_events(path, response=sides, reinforcer=earned).sessions[0], made)
    with pytest.raises(cm.MatchingError, match=r"C does not hold rising times.*C\(1\)"):
        cm.count_events(path, response=sides, reinforcer=["a=X", "b=C"])
    with pytest.raises(cm.MatchingError, match=r"no variable Q.*arrays: L \("):
        cm.count_events(path, response=sides, reinforcer=["a=X", "b=Q"])


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"response": ["red=.21", "green=.31"]}, r"code \.31.*\.21 \(\d+\), \.30 \("),
        ({"response": ["red=.21", "green=.210"]}, "given twice"),
        ({"response": ["red=.21", "blue=.3"]}, "same two or more sides"),
        ({"response": ["red=21", "green=30"]}, "time.code decimals"),
        ({"response": [".21", ".3"]}, "SIDE=CODE"),
        ({"array": "C"}, "in array C"),
        ({"time_unit": 0}, "above 0"),
    ],
)
def test_wrong_codes_are_answered_with_the_files_own(write, options, message):
    with pytest.raises(cm.MatchingError, match=message):
        cm.count_events(write(session(coded(events()))), **CODED | options)


def test_a_folder_goes_through_count_or_straight_to_fit(run, tmp_path):
    folder = tmp_path / "raw"
    (folder / "backup").mkdir(parents=True)
    (folder / "notes.txt").write_text("The hopper jammed.")
    for day, share in enumerate([0.2, 0.2, 0.5, 0.5, 0.8, 0.8], 1):
        boxes = (
            session(coded(events(share, 10 * day + box)), f"H{box}", f"03/0{day}/24", share)
            for box in (1, 2)
        )
        (folder / f"{9 - day}").write_text("".join(boxes))
    (folder / "backup" / "8").write_text((folder / "8").read_text())
    flags = "--response red=.21 --response green=.3 --reinforcer red=.005 --reinforcer green=.06"
    counted = run("count", folder, *flags.split())
    assert "counted once" in counted.stderr and "notes.txt" in counted.stderr
    steady = "--condition", "program", "--last", 2, "--json"
    direct = json.loads(run("fit", folder, *flags.split(), *steady).stdout)["fits"]
    piped = json.loads(run("fit", "-", *steady, stdin=counted.stdout).stdout)["fits"]
    assert direct == piped and [fit["n"] for fit in direct] == [3] * 6
    first = json.loads(run("count", folder, *flags.split(), "--json").stdout)["sessions"][0]
    assert first.keys() >= {"file", "subject", "start", "responses", "time_s", "changeovers"}


def test_sides_keep_the_users_spelling_and_order():
    frame = pd.concat([event_frame(events(share, 3)) for share in (0.2, 0.5, 0.7)])
    codes = {"response": ["Right=R", "Left=L"], "reinforcer": ["left=pay L", "right=pay R"]}
    assert list(cm.count_events(frame, **codes).sessions[0].reinforcers) == ["Right", "Left"]
    assert "Behavior: responses_Right / responses_Left" in cm.fit_table(frame, **codes).notes


def event_frame(made):
    names = {"l": "pay L", "r": "pay R"}
    return pd.DataFrame(
        {"t_ms": [10 * t for t, _ in made], "was": [names.get(k, k) for _, k in made]}
    )


@pytest.mark.parametrize("sort", [None, "backwards", "by event"])
def test_an_event_table_in_any_order(sort):
    frame = event_frame(made := events()).reset_index()
    frame = {None: frame, "backwards": frame[::-1], "by event": frame.sort_values(["was", "t_ms"])}[
        sort
    ]
    assert_counts(cm.count_events(frame, **NAMED).sessions[0], made)


def test_sessions_and_boxes_in_one_event_table():
    first, second = events(0.3, 1), events(0.7, 2)
    both = pd.concat([event_frame(first).assign(Kiste="a"), event_frame(second).assign(Kiste="b")])
    mixed = both.sort_values("t_ms", kind="stable")
    with pytest.raises(cm.MatchingError, match="--subject Kiste"):
        cm.count_events(mixed, **NAMED)
    for counted in (
        cm.count_events(both, **NAMED),
        cm.count_events(mixed, subject="Kiste", **NAMED),
    ):
        own = sorted(counted.sessions, key=lambda one: one.responses["red"])
        for one, made in zip(own, (first, second), strict=True):
            assert_counts(one, made)
    with pytest.raises(cm.MatchingError, match=r"called Q; .* was has L \(\d+\), R \("):
        cm.count_events(both, **NAMED | {"response": ["red=L", "green=Q"]})


def test_pycontrol(write):
    rows = ["time\ttype\tsubtype\tcontent", "0.000\tinfo\tsubject_id\tm12"]
    rows += [
        "0.000\tinfo\tstart_time\t2024-05-06T14:00:01.250",
        '0.000\tvariable\trun_start\t{"p": 1}',
    ]
    for tick, kind in (made := events()):
        if kind.isupper():
            rows += [f"{tick / 100:.3f}\t{source}\t\tpoke_{kind}" for source in ("event", "print")]
        else:
            rows.append(f"{tick / 100:.3f}\tstate\t\treward_{kind}")
    codes = {"response": ["l=poke_L", "r=poke_R"], "reinforcer": ["l=reward_l", "r=reward_r"]}
    (counted,) = cm.count_events(write("\n".join(rows)), **codes).sessions
    assert_counts(counted, made)
    assert (counted.subject, counted.start) == ("m12", "2024-05-06T14:00:01")


def test_fed3_has_one_hopper_and_blocks(write):
    made = [(tick * 100, kind) for tick, kind in events()]
    rows, n_left = (
        ["MM:DD:YYYY hh:mm:ss,Device_Number,Prob_left,Event,Active_Poke,Left_Poke_Count"],
        0,
    )
    for tick, kind in made:
        n_left += kind == "L"
        moment = pd.Timestamp("2024-03-04 20:00") + pd.Timedelta(seconds=tick // 100)
        event = {"L": "Left", "R": "Right"}.get(kind, "Pellet")
        rows.append(
            f"{moment:%m/%d/%Y %H:%M:%S},3,{[80, 20][tick // 2_000_000 % 2]},{event},Left,{n_left}"
        )
    codes = {
        "response": ["left=Left", "right=Right"],
        "reinforcer": ["left=Pellet", "right=Pellet"],
    }
    path = write("\n".join(rows))
    with pytest.raises(cm.MatchingError, match="--condition Prob_left"):
        cm.fit_table(path, **codes)
    (counted,) = cm.count_events(path, ignore="Prob_left", **codes).sessions
    assert_counts(counted, made, 0.01)
    assert counted.start.startswith("2024-03-04T20:")
    assert cm.fit_table(path, condition="Prob_left", **codes).fits[0].fit.n == 3


KEYS = {"response": {"a": "ka", "b": "kb"}, "reinforcer": {"a": "fa", "b": "fb"}}
ROUND = ["ka", "ka", "fa", "kb", "ka", "kb", "fb"]


def test_a_night_ends_a_session_and_a_pause_is_pointed_out():
    def counted(*starts):
        stamps = [f"{start}:{3 * n:02}:00" for start in starts for n in range(7)]
        events = {"quand": stamps, "quoi": ROUND * 2, "salle": [1] * 4 + [2] * 10}
        return cm.count_events(events, **KEYS)

    days = counted("2022-06-14 09", "2022-06-15 09")
    assert [one.time_s for one in days.sessions] == [{"a": 720, "b": 180}] * 2
    assert "Not used in counting: salle" in days.notes and not days.warnings
    assert "pause of over an hour" in counted("2022-06-14 09", "2022-06-14 14").warnings[0]


def test_offsets_are_not_counted_as_responses():
    events = {"quoi": [name for name in ROUND * 5 for _ in "12"], "etat": ["on", "off"] * 35}
    with pytest.raises(cm.MatchingError, match="etat takes turns"):
        cm.count_events(events, **KEYS)


def test_a_session_with_other_reinforcer_codes_is_pointed_out():
    other = [name.replace("f", "g") for name in ROUND]
    events = {"session": [1] * 21 + [2] * 21, "quoi": ROUND * 3 + other * 3}
    assert any("no reinforcer" in text for text in cm.count_events(events, **KEYS).warnings)


def starts(folder, dates, **options):
    for name, date in dates.items():
        (folder / name).write_text(session(coded(events()), date=date))
    sessions = cm.count_events(folder, **CODED, **options).sessions
    return [(one.file[-1], one.start.replace("T", " ").split()[0]) for one in sessions]


@pytest.mark.parametrize("form", ["%y/%m/%d", "%d/%m/%y", "%m/%d/%y"])
def test_daily_sessions_show_how_their_dates_are_written(tmp_path, form):
    days = dict(zip("dcba", pd.date_range("2024-03-04", periods=4), strict=True))
    written = {name: day.strftime(form) for name, day in days.items()}
    assert starts(tmp_path, written) == [(name, str(day.date())) for name, day in days.items()]


def test_dates_in_doubt_stay_as_written_until_they_are_settled(tmp_path):
    assert starts(tmp_path, {"a": "03/05/24"}) == [("a", "03/05/24")]
    assert "--date-order dmy (for 2024-05-03)" in cm.count_events(tmp_path, **CODED).notes[-1]
    with pytest.raises(cm.MatchingError, match=r"order of the sessions depends.*--date-order mdy"):
        starts(tmp_path, {"b": "04/01/24"})
    assert starts(tmp_path, {}, date_order="dmy") == [("b", "2024-01-04"), ("a", "2024-05-03")]
    (tmp_path / "b").rename(tmp_path / "!2024-04-01_b")
    assert starts(tmp_path, {}) == [("a", "2024-03-05"), ("b", "2024-04-01")]


def test_an_event_tables_dates_are_not_guessed_either():
    table = {"date": ["04/01/2024"] * 14 + ["03/05/2024"] * 14, "quoi": ROUND * 4}
    with pytest.raises(cm.MatchingError, match="--date-order"):
        cm.count_events(table, **KEYS)
    first, _ = cm.count_events(table, date_order="mdy", **KEYS).sessions
    assert first.start.startswith("2024-03-05")


@pytest.mark.parametrize("food_has_side", [True, False])
def test_an_event_table_with_a_column_of_sides(food_has_side):
    made = events()
    keys = {"L": "Red", "R": "Green"} | ({"l": "Red", "r": "Green"} if food_has_side else {})
    rows = [(t / 100, "peck" if k.isupper() else "food", keys.get(k, "")) for t, k in made]
    rows += [(600.5, "peck", "white"), (601, "food", "white")]
    frame = pd.DataFrame(rows, columns=["time_s", "what", "key"])
    codes = {"response": ["red=peck", "green=peck"], "reinforcer": ["red=food", "green=food"]}
    counted = cm.count_events(frame, **codes)
    assert_counts(counted.sessions[0], made)
    assert counted.warnings == ("responses whose key is white are not counted",)
    with pytest.raises(cm.MatchingError, match="--side key or --side lit"):
        cm.count_events(frame.assign(lit=frame.key), **codes)
    with pytest.raises(cm.MatchingError, match="row 1: the response has no key"):
        cm.count_events(frame.assign(key=["", *frame.key[1:]]), side="key", **codes)
