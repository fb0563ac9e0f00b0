"""The clocks and dates of event tables, and the sessions that follow from them."""

import pandas as pd
import pytest
from test_raw import CODED, NAMED, assert_sessions, coded, event_frame, events, session, stamped

import contingency_matching as cm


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


def test_the_start_is_neither_a_birthday_nor_a_ratio():
    days = {"2024-03-15": events(seed=1), "2024-03-14": events(seed=2)}
    frame = pd.concat(
        event_frame(made).assign(born="2023-11-02", odds="1:10", Datum=day)
        for day, made in days.items()
    )
    assert [one.start for one in cm.count_events(frame, **NAMED).sessions] == sorted(days)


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


def test_one_missing_date_does_not_leave_the_others_unsorted():
    days = ["2024-03-15", "", "2024-03-14"]
    parts = [event_frame(events(seed=n)).assign(when=day, n=n) for n, day in enumerate(days)]
    frame = pd.concat(parts)
    with pytest.raises(cm.MatchingError, match="has no start, though others have"):
        cm.count_events(frame, **NAMED)
    numbered = cm.count_events(frame.rename(columns={"n": "Session"}), **NAMED)
    assert [row["Session"] for row in numbered.records()] == ["0", "1", "2"]


def test_a_fast_subject_on_a_clock_of_whole_seconds():
    made = [[(t // 100 * 100, kind) for t, kind in events(seed=n, n=3000)] for n in (0, 1)]
    frame = pd.concat(map(event_frame, made))
    assert_sessions(cm.count_events(frame.assign(time_s=frame.pop("t_ms") // 1000), **NAMED), *made)
    frame = frame.assign(Zeit=pd.concat(map(event_frame, made)).t_ms // 1000)
    with pytest.raises(cm.MatchingError, match=r"Zeit starts over.*--event-time Zeit"):
        cm.count_events(frame, **NAMED)
    assert_sessions(cm.count_events(frame, **NAMED, event_time="Zeit", time_unit=1), *made)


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
