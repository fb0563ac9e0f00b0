"""Raw files from loggers that do not write what one would first assume."""

import numpy as np
import pandas as pd
import pytest
from test_raw import CODED, NAMED, assert_counts, coded, event_frame, events, session

import contingency_matching as cm

ONE_HOPPER = {"response": ["red=L", "green=R"], "reinforcer": ["red=food", "green=food"]}
LETTERS = {"response": ["a=L", "b=R"], "reinforcer": ["a=X", "b=Y"]}


def assert_sessions(counted, *made):
    for one, own in zip(counted.sessions, made, strict=True):
        assert_counts(one, own)


def test_a_hopper_logged_before_the_response_that_earned_it():
    made = events()
    frame = event_frame(sorted(made, key=lambda event: (event[0], event[1].isupper())))
    frame["was"] = frame.was.replace(["pay L", "pay R"], "food")
    assert_sessions(cm.count_events(frame, **ONE_HOPPER), made)


def test_the_pigeons_hopper_agrees_with_their_programs_own_totals(data):
    codes = {"response": ["l=.12", "r=.13"], "reinforcer": ["l=.24", "r=.24"]}
    totals = {"response": ["l=C(1)", "r=C(2)"], "reinforcer": ["l=C(3)", "r=C(4)"]}
    for name in ("p054_s99_japede", "p510_s100_japede"):
        ours, theirs = (cm.count_events(data / name, **own).sessions[0] for own in (codes, totals))
        assert ours.reinforcers == theirs.reinforcers


def test_a_pellet_taken_in_the_second_of_the_next_poke_stays_with_the_last():
    frame = {"t_s": [0, 3, 7, 10, 14, 14, 20, 25], "was": ["L", "food", "R"] * 2 + ["L", "food"]}
    assert cm.count_events(frame, **ONE_HOPPER).sessions[0].reinforcers == {"red": 3, "green": 0}


def test_arrays_that_begin_with_their_own_count(write):
    made = [(tick + 400, kind) for tick, kind in events() if tick < 59_000]
    times = {
        to: [t for t, kind in made if kind == of] for to, of in zip("LRXY", "LRlr", strict=True)
    }
    arrays = {letter: [len(own), *own, 0] for letter, own in times.items()}
    assert_sessions(cm.count_events(write(session(arrays)), **LETTERS), made)


def test_codes_that_carry_a_setting_do_not_make_times_into_intervals(write):
    arrays = coded(made := events())
    arrays["K"] = [value for own in arrays["K"] for value in (own, 30.99)]
    assert_sessions(cm.count_events(write(session(arrays)), **CODED), made)


def test_intervals_before_events_with_no_code_are_counted(write):
    arrays = coded(made := events(), relative=True)
    arrays["K"] = [part for own in arrays["K"] for part in (own // 2, own - own // 2)]
    assert_sessions(cm.count_events(write(session(arrays)), **CODED), made)


def test_a_clock_that_is_reset_within_a_session_gives_no_time(write):
    made = [(tick % 20_000, kind) for tick, kind in events()]
    counted = cm.count_events(write(session(coded(made))), **CODED, time_unit=0.01)
    assert counted.sessions[0].time_s is None and "times go back" in counted.warnings[0]
    assert counted.sessions[0].responses["red"] == [kind for _, kind in made].count("L")


def test_programs_whose_unit_of_time_is_in_doubt(write):
    def counted(made):
        usual = (session(coded(events()), f"H{n}") for n in range(3))
        text = "".join(usual) + session(coded(made), "H9", program="other")
        return cm.count_events(write(text), **CODED)

    gave_up = counted([(tick // 11, kind) for tick, kind in events()])
    assert "0.1 s in other" in gave_up.warnings[0]
    in_ms = counted([(tick * 5, kind) for tick, kind in events()])
    assert in_ms.sessions[-1].time_s is None and "--time-unit" in in_ms.warnings[0]


def test_a_medpc_file_edited_by_hand(write):
    text = session(coded(made := events()))
    assert_sessions(cm.count_events(write(text + "Z: 3\n"), **CODED), made)
    with pytest.raises(cm.MatchingError, match="variable twice"):
        cm.count_events(write(text + text.replace("Start Date", "Date")), **CODED)


def test_a_subject_typed_in_two_ways_has_one_row_of_session_numbers(write):
    names = {"03/13/24": "h7", "03/14/2024": "H7", "03/12/24": "H7"}
    text = "".join(session(coded(events()), name, date) for date, name in names.items())
    records = cm.count_events(write(text), **CODED).records()
    assert [(row["session"], row["start"][8:10]) for row in records] == [
        (1, "12"),
        (2, "13"),
        (3, "14"),
    ]


@pytest.mark.parametrize("names", [("Ida", "Bo"), (1, 2)])
def test_animals_one_after_another_on_one_clock(names):
    first, second = events(0.3, 1), [(60_000 + tick, kind) for tick, kind in events(0.7, 2)]
    both = pd.concat(
        event_frame(made).assign(Tier=name)
        for made, name in zip((first, second), names, strict=True)
    )
    both["pellets"] = both.was.str.startswith("pay").cumsum()
    with pytest.raises(cm.MatchingError, match="--subject Tier"):
        cm.count_events(both, **NAMED)
    assert_sessions(cm.count_events(both, subject="Tier", **NAMED), first, second)
    assert len(cm.count_events(both, ignore="Tier", **NAMED).sessions) == 1
    with pytest.raises(cm.MatchingError, match="--subject Tier"):
        cm.count_events(both.assign(Tier=both.Tier.astype(str).where(both.index == 0, "")), **NAMED)


def test_boxes_at_once_of_which_one_keeps_to_a_side():
    boxes = (event_frame(events(share, n)).assign(Kiste=n) for n, share in enumerate([0.5, 1]))
    with pytest.raises(cm.MatchingError, match="--subject Kiste"):
        cm.count_events(pd.concat(boxes).sort_values("t_ms"), **NAMED)


@pytest.mark.parametrize("form", ["%H:%M:%S,%f", "%Y-%m-%d %H:%M:%S.%f", "backwards", "uptime"])
def test_sessions_whose_clocks_overlap_are_not_shuffled_together(form):
    made = events(0.3, 1), [event for event in events(0.7, 2) if event[0] > 1000]
    frame = pd.concat(map(event_frame, made))
    if form == "backwards":
        frame = frame[::-1]
    elif form == "uptime":
        frame["t_ms"] += 5_000_000
    else:
        moments = pd.Timestamp("2024-03-14 09:00") + pd.to_timedelta(frame.pop("t_ms"), "ms")
        frame["when"] = moments.dt.strftime(form)
    counted = cm.count_events(frame, **NAMED)
    assert_sessions(counted, *made)
    assert any("starts over" in note for note in counted.notes)


def test_a_row_logged_late_starts_no_session():
    frame = event_frame(made := events())
    late = [*range(200), *range(201, 210), 200, *range(210, len(frame))]
    assert_sessions(cm.count_events(frame.iloc[late], **NAMED), made)


def test_a_table_sorted_by_event_has_other_events_between():
    frame = event_frame(made := events())
    frame = pd.concat([frame, frame.assign(was="House"), frame.assign(was="Magazine")])
    assert_sessions(cm.count_events(frame.sort_values(["was", "t_ms"]), **NAMED), made)


@pytest.mark.parametrize("key", [lambda was: was.str[-1], lambda was: was.str.len()])
def test_two_sessions_sorted_by_side_or_with_their_reinforcers_last(key):
    frame = event_frame(made := events())
    both = pd.concat([frame.assign(session=1), frame.assign(session=2)]).sort_values(
        "t_ms", kind="stable"
    )
    assert_sessions(
        cm.count_events(both.sort_values("was", key=key, kind="stable"), **NAMED), made, made
    )


def test_a_stopwatch_that_passes_the_hour():
    frame = event_frame(made := [(tick * 100, kind) for tick, kind in events()])
    seconds = frame.pop("t_ms") // 1000
    frame["t"] = [f"{s // 3600}:{s // 60 % 60:02}:{s % 60:02}".removeprefix("0:") for s in seconds]
    assert_sessions(cm.count_events(frame, **NAMED), made)


def test_clocks_whose_unit_is_not_what_it_seems():
    frame = event_frame(made := events())
    ms = frame.pop("t_ms")
    stopwatch = frame.assign(when=[f"{t // 60_000}:{t % 60_000 / 1000:05.2f}" for t in ms])
    assert_sessions(cm.count_events(stopwatch, **NAMED), made)
    for clock in {"time (10 ms)": ms // 10}, {"t": [text[:-3] for text in stopwatch.when]}:
        counted = cm.count_events(frame.assign(**clock), **NAMED)
        assert counted.sessions[0].time_s is None and "--time-unit" in counted.warnings[0]


def test_a_given_unit_goes_with_the_clock_that_has_it():
    frame = event_frame(made := events())
    frame = frame.assign(ticks=frame.t_ms // 10, t_s=frame.pop("t_ms") / 1000)
    for unit in 1, 0.01:
        assert_sessions(cm.count_events(frame, time_unit=unit, **NAMED), made)


def test_a_subject_written_only_once_is_not_split_from_its_events():
    frame = event_frame(events())
    with pytest.raises(cm.MatchingError, match="row 2: rat is blank"):
        cm.count_events(frame.assign(rat=["R1", *[""] * (len(frame) - 1)]), **NAMED)


def test_the_start_is_neither_a_birthday_nor_a_ratio():
    days = {"2024-03-15": events(seed=1), "2024-03-14": events(seed=2)}
    frame = pd.concat(
        event_frame(made).assign(born="2023-11-02", odds="1:10", Datum=day)
        for day, made in days.items()
    )
    assert [one.start for one in cm.count_events(frame, **NAMED).sessions] == sorted(days)


def test_a_tables_own_column_of_files_divides_its_sessions():
    frame = pd.concat(event_frame(events(seed=n)).assign(file=n) for n in (1, 2))
    assert len(cm.count_events(frame.drop(columns="t_ms"), **NAMED).sessions) == 2


def test_a_copy_of_an_event_table_with_no_start_is_counted_once(tmp_path):
    for name, seed in ("a", 1), ("a copy", 1), ("b", 2):
        event_frame(events(seed=seed)).to_csv(tmp_path / f"{name}.csv", index=False)
    counted = cm.count_events(tmp_path, **NAMED)
    assert len(counted.sessions) == 2 and "counted once" in counted.warnings[0]


def test_pycontrol_files_joined_end_to_end(write):
    made, rows = {"m1": events(seed=1), "m2": events(seed=2)}, []
    for name, own in made.items():
        rows += ["Time\tType\tSubtype\tContent", f"0.000\tinfo\tsubject_id\t{name}"]
        for time_ms, what in event_frame(own).to_numpy():
            rows += [f"{time_ms / 1000}\t{kind}\t\t{what}" for kind in ("event", "print")]
    counted = cm.count_events(write("\n".join(rows)), **NAMED)
    assert_sessions(counted, *made.values())
    assert [one.subject for one in counted.sessions] == list(made)


@pytest.mark.parametrize("first_ms", [0, 2000])
def test_times_with_marks_between_their_thousands(first_ms):
    frame = event_frame(made := [(1, "L"), *events()])
    frame["t_ms"] = [f"{first_ms + time:,}" for time in frame.t_ms]
    assert_sessions(cm.count_events(frame, **NAMED), made)


@pytest.mark.parametrize("days", [(45366, 45365), (20240315, 20240314)])
def test_dates_that_lost_their_format_and_a_row_of_totals(days):
    rows = [event_frame(events()).assign(date=day) for day in days]
    frame = pd.concat([*rows, pd.DataFrame({"t_ms": [9e9], "date": ["Total"]})])
    assert [s.start for s in cm.count_events(frame, **NAMED).sessions] == [
        "2024-03-14",
        "2024-03-15",
    ]


def test_a_medpc_file_that_went_through_a_spreadsheet(write):
    made = [(tick // 50 * 50 + 50, kind) for tick, kind in events()[::7] + events()[1::7]]
    made = sorted(dict(made).items())
    arrays = {
        to: [t / 100 for t, k in made if k == of] for to, of in zip("LRXY", "LRlr", strict=True)
    }
    text = session(arrays).replace(".000", "").replace(": ", ":\t")
    assert_sessions(cm.count_events(write(text), **LETTERS), made)


def test_a_file_that_was_cut_short(write):
    made = events()
    text = session({"K": coded(made)["K"][:-3]}).partition("\n\\")[0]
    assert_sessions(cm.count_events(write(text), **CODED), made)
    for n_lost in range(1, 13):
        with pytest.raises(cm.MatchingError, match="cut short"):
            cm.count_events(write(text[: text.rindex("\n", 0, -100) - n_lost]), **CODED)


def test_starts_that_no_one_form_of_date_fits(write):
    text = "".join(session(coded(events()), date=date) for date in ("12/30/23", "31/12/23"))
    with pytest.raises(cm.MatchingError, match=r"no one form of date.*31/12/23"):
        cm.count_events(write(text), **CODED)


def test_a_clock_that_starts_over_with_each_trial_or_is_sorted_as_text():
    kinds = (["L"] * 5 + ["R"] * 4 + ["pay R"] + ["R"] * 3 + ["L"] * 7 + ["pay L"]) * 20
    frame = pd.DataFrame({"t_s": [0.4 + 1.7 * n for n in (*range(10), *range(11))] * 20})
    frame["was"] = kinds
    with pytest.raises(cm.MatchingError, match=r"starts over 39 times.*--ignore t_s"):
        cm.count_events(frame, **NAMED)
    (counted,) = cm.count_events(frame, ignore="t_s", **NAMED).sessions
    assert (counted.responses, counted.changeovers) == ({"red": 240, "green": 140}, 40)
    frame["t_s"] = [round(0.4 + 2.3 * n, 1) for n in range(len(frame))]
    with pytest.raises(cm.MatchingError, match="sorted as text"):
        cm.count_events(frame.sort_values("t_s", key=lambda own: own.astype(str)), **NAMED)


def test_fit_takes_an_event_tables_sessions_under_any_name():
    days = [events(share, seed) for seed, share in enumerate((0.2, 0.5, 0.8))]
    one_clock = [(tick + 60_000 * n, kind) for n, day in enumerate(days) for tick, kind in day]
    frame = event_frame(one_clock).assign(Tag=[n for n, day in enumerate(days) for _ in day])
    assert cm.fit_table(frame, session="Tag", **NAMED).fits[0].fit.n == 3


def test_a_pycontrol_row_of_no_known_type_is_not_dropped(write):
    rows = [f"{time_ms / 1000}\tevent\t\t{what}" for time_ms, what in event_frame(events()).values]
    rows[7] = rows[7].replace("event", "evnt")
    with pytest.raises(cm.MatchingError, match="row 9: 'evnt' is not one of pyControl's types"):
        cm.count_events(write("\n".join(["time\ttype\tsubtype\tcontent", *rows])), **NAMED)


@pytest.mark.parametrize(("end", "start"), [(None, 0), (200, 0), (200, 150), (200, 195)])
def test_rows_pasted_twice_are_no_new_session(end, start):
    frame = event_frame(events())
    with pytest.raises(cm.MatchingError, match="repeat the times and events of earlier rows"):
        cm.count_events(pd.concat([frame[:end], frame[start:]]), **NAMED)


def test_one_lever_that_is_logged_twice():
    made = [one for one in events() for _ in range(1 + (one[1] == "R"))]
    with pytest.raises(cm.MatchingError, match="two rows with the same t_ms"):
        cm.count_events(event_frame(made), **NAMED)
    assert cm.count_events(event_frame(made), **NAMED, ignore="t_ms").sessions


@pytest.mark.parametrize("seed", range(5))
def test_ties_on_a_coarse_clock_are_no_copies(seed):
    made = [[(t // 100 * 100, kind) for t, kind in events(seed=[seed, n], n=3000)] for n in (0, 1)]
    assert_sessions(cm.count_events(pd.concat(map(event_frame, made)), **NAMED), *made)


def test_an_aborted_session_is_no_copy():
    lights = pd.DataFrame({"t_ms": [0, 2, 4, 6], "was": ["start", "house", "left on", "right on"]})
    counted = cm.count_events(pd.concat([lights, lights, event_frame(made := events())]), **NAMED)
    assert_counts(counted.sessions[-1], made)


def test_one_missing_date_does_not_leave_the_others_unsorted():
    days = ["2024-03-15", "", "2024-03-14"]
    parts = [event_frame(events(seed=n)).assign(when=day, n=n) for n, day in enumerate(days)]
    frame = pd.concat(parts)
    with pytest.raises(cm.MatchingError, match="has no start, though others have"):
        cm.count_events(frame, **NAMED)
    numbered = cm.count_events(frame.rename(columns={"n": "Session"}), **NAMED)
    assert [row["Session"] for row in numbered.records()] == ["0", "1", "2"]


def test_a_mistyped_event_is_not_dropped_and_a_real_one_is_let_be():
    frame = event_frame(made := events())
    presses = frame[frame.was == "L"]
    releases = presses.assign(t_ms=presses.t_ms + 1, was="L-")
    both = pd.concat([frame, releases]).sort_values("t_ms", kind="stable")
    assert_sessions(cm.count_events(both, **NAMED), made)
    frame.loc[presses.index[0], "was"] = "L."
    with pytest.raises(cm.MatchingError, match=r"'L\.' looks like a mistyped L"):
        cm.count_events(frame, **NAMED)


def test_a_paste_that_was_sorted_into_place():
    frame = event_frame(events())
    with pytest.raises(cm.MatchingError, match="two rows with the same t_ms"):
        cm.count_events(pd.concat([frame, frame[:150]]).sort_values("t_ms"), **NAMED)


def test_steady_pecks_on_a_clock_of_whole_seconds_are_no_copies():
    made = [(100 * (n // 2), "LR"[n // 200 % 2]) for n in range(800)] + [
        (40_000, "l"),
        (40_100, "r"),
    ]
    assert_sessions(cm.count_events(event_frame(made), **NAMED), made)


def test_a_fast_subject_on_a_clock_of_whole_seconds():
    made = [[(t // 100 * 100, kind) for t, kind in events(seed=n, n=3000)] for n in (0, 1)]
    frame = pd.concat(map(event_frame, made))
    assert_sessions(cm.count_events(frame.assign(time_s=frame.pop("t_ms") // 1000), **NAMED), *made)
    frame = frame.assign(Zeit=pd.concat(map(event_frame, made)).t_ms // 1000)
    with pytest.raises(cm.MatchingError, match=r"Zeit starts over.*--event-time Zeit"):
        cm.count_events(frame, **NAMED)
    assert_sessions(cm.count_events(frame, **NAMED, event_time="Zeit", time_unit=1), *made)


def stamped(made, start, form="%m/%d/%Y %H:%M:%S"):
    frame = event_frame(made)
    moments = pd.Timestamp(start) + pd.to_timedelta(frame.pop("t_ms"), "ms")
    return frame.assign(when=moments.dt.strftime(form))


def test_stamps_that_lost_their_seconds_still_give_the_sessions_and_their_order(tmp_path):
    days = {"123123": "2023-12-31 10:00", "010124": "2024-01-01 10:00"}
    parts = [stamped(events(seed=n), day, "%m/%d/%Y %H:%M") for n, day in enumerate(days.values())]
    for name, part in zip(days, parts, strict=True):
        part.to_csv(tmp_path / f"{name}.csv", index=False)
    wanted = [[kind for _, kind in events(seed=n)].count("L") for n in (0, 1)]
    for data in (pd.concat(parts), tmp_path):
        counted = cm.count_events(data, **NAMED, date_order="mdy")
        assert [one.responses["red"] for one in counted.sessions] == wanted
        assert [one.time_s for one in counted.sessions] == [None, None]


@pytest.mark.parametrize("noise_v", [0, 0.005])
def test_a_battery_that_runs_down_marks_no_animals(noise_v):
    frame = event_frame(made := events())
    volts = np.random.default_rng(0).normal(np.linspace(4.2, 4.17, len(frame)), noise_v)
    assert_sessions(cm.count_events(frame.assign(battery=volts.round(2)), **NAMED), made)


@pytest.fixture
def logger_folder(tmp_path):
    for n, share in enumerate([0.2, 0.4, 0.6, 0.8]):
        frame = stamped(events(share, seed=n), f"2024-03-{14 + n} 10:00")
        frame.assign(left_count=(frame.was == "L").cumsum(), active="L").rename(
            columns={"was": "Event"}
        ).to_csv(tmp_path / f"{n}.csv", index=False)
    return tmp_path


def test_a_file_that_was_copied_half_way_or_left_empty_changes_nothing(logger_folder):
    wanted = cm.fit_table(logger_folder, **NAMED).fits
    frame = pd.read_csv(logger_folder / "1.csv")
    frame[:100].to_csv(logger_folder / "early.csv", index=False)
    frame[:0].to_csv(logger_folder / "empty.csv", index=False)
    result = cm.fit_table(logger_folder, **NAMED)
    assert [one.fit.sensitivity for one in result.fits] == [one.fit.sensitivity for one in wanted]
    assert "early.csv repeats" in str(result.warnings)
    assert "empty.csv has no data" in str(result.warnings)


def test_a_false_start_is_not_fitted_as_a_session(logger_folder):
    wanted = cm.fit_table(logger_folder, **NAMED).fits[0].fit
    row = {"Event": ["L"], "when": "03/15/2024 09:50:00", "left_count": 1, "active": "L"}
    pd.DataFrame(row).to_csv(logger_folder / "1a.csv", index=False)
    with pytest.raises(cm.MatchingError, match=r"false start.*'start!=2024-03-15T09:50:00'"):
        cm.fit_table(logger_folder, **NAMED)
    for options in ({"where": "start!=2024-03-15T09:50:00"}, {"keep_summaries": True}):
        result = cm.fit_table(logger_folder, **NAMED, **options)
        assert result.fits[0].fit.sensitivity == pytest.approx(wanted.sensitivity)


def test_no_filter_is_offered_that_would_lose_another_box(logger_folder):
    for path in logger_folder.iterdir():
        pd.read_csv(path).assign(rat="a").to_csv(path, index=False)
    frame = pd.read_csv(logger_folder / "1.csv")
    frame["when"] = frame.when.str.replace(" 10:", " 09:")
    pd.concat([frame[:9], frame.assign(rat="b")]).to_csv(logger_folder / "1a.csv", index=False)
    with pytest.raises(cm.MatchingError, match=r"session of a at .* false start\. Remove it"):
        cm.fit_table(logger_folder, **NAMED)


@pytest.mark.parametrize("name", ["S", "delay_time", "time", "start_time"])
def test_a_rising_label_is_no_coarse_clock(name):
    values = [f"{9 + n:02}:00" if name == "start_time" else n + 1 for n in range(6)]
    parts = [event_frame(events(seed=n)).assign(**{name: v}) for n, v in enumerate(values)]
    frame = pd.concat(parts).drop(columns="t_ms")
    if name == "S":
        assert [one.subject for one in cm.count_events(frame, **NAMED).sessions] == list("123456")
        return
    with pytest.raises(cm.MatchingError, match=f"each value of {name} has its own"):
        cm.count_events(frame, **NAMED)
    assert len(cm.count_events(frame, **NAMED, by=name).sessions) == 6


def test_milliseconds_that_were_rounded_to_minutes_still_divide_the_sessions():
    frame = pd.concat(event_frame(events(seed=n)) for n in (0, 1))
    counted = cm.count_events(frame.assign(t_ms=frame.t_ms // 60_000 * 60_000), **NAMED)
    assert [sum(one.responses.values()) for one in counted.sessions] == [300, 300]


def test_a_row_counter_called_t_is_no_clock():
    frame = event_frame(made := events())
    frame = frame.assign(t=range(len(frame)), stamp=frame.pop("t_ms") / 1000)
    assert_sessions(cm.count_events(frame, **NAMED, time_unit=1), made)


def test_two_pellets_at_once_are_no_copies():
    made = [one for one in events() for _ in range(1 + (one[1] == "l"))]
    assert_sessions(cm.count_events(event_frame(made), **NAMED), made)


@pytest.mark.parametrize("row", [0, -1])
def test_one_bad_cell_loses_no_label(row):
    drugs = ["saline", "amph", "saline"]
    parts = [event_frame(events(seed=n)).assign(drug=drug) for n, drug in enumerate(drugs)]
    parts[1].iloc[row, -1] = "am"
    assert [row["drug"] for row in cm.count_events(pd.concat(parts), **NAMED).records()] == drugs
