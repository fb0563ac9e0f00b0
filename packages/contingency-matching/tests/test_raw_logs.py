"""Raw files from loggers that do not write what one would first assume."""

import numpy as np
import pandas as pd
import pytest
from test_raw import (
    CODED,
    NAMED,
    assert_sessions,
    coded,
    event_frame,
    events,
    session,
)

import contingency_matching as cm

ONE_HOPPER = {"response": ["red=L", "green=R"], "reinforcer": ["red=food", "green=food"]}
LETTERS = {"response": ["a=L", "b=R"], "reinforcer": ["a=X", "b=Y"]}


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


def test_a_subject_written_only_once_is_not_split_from_its_events():
    frame = event_frame(events())
    with pytest.raises(cm.MatchingError, match="row 2: rat is blank"):
        cm.count_events(frame.assign(rat=["R1", *[""] * (len(frame) - 1)]), **NAMED)


def test_a_tables_own_column_of_files_divides_its_sessions():
    frame = pd.concat(event_frame(events(seed=n)).assign(file=n) for n in (1, 2))
    assert len(cm.count_events(frame.drop(columns="t_ms"), **NAMED).sessions) == 2


def test_pycontrol_files_joined_end_to_end(write):
    made, rows = {"m1": events(seed=1), "m2": events(seed=2)}, []
    for name, own in made.items():
        rows += ["Time\tType\tSubtype\tContent", f"0.000\tinfo\tsubject_id\t{name}"]
        for time_ms, what in event_frame(own).to_numpy():
            rows += [f"{time_ms / 1000}\t{kind}\t\t{what}" for kind in ("event", "print")]
    counted = cm.count_events(write("\n".join(rows)), **NAMED)
    assert_sessions(counted, *made.values())
    assert [one.subject for one in counted.sessions] == list(made)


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


def test_a_mistyped_event_is_not_dropped_and_a_real_one_is_let_be():
    frame = event_frame(made := events())
    presses = frame[frame.was == "L"]
    releases = presses.assign(t_ms=presses.t_ms + 1, was="L-")
    both = pd.concat([frame, releases]).sort_values("t_ms", kind="stable")
    assert_sessions(cm.count_events(both, **NAMED), made)
    frame.loc[presses.index[0], "was"] = "L."
    with pytest.raises(cm.MatchingError, match=r"'L\.' looks like a mistyped L"):
        cm.count_events(frame, **NAMED)


@pytest.mark.parametrize("noise_v", [0, 0.005])
def test_a_battery_that_runs_down_marks_no_animals(noise_v):
    frame = event_frame(made := events())
    volts = np.random.default_rng(0).normal(np.linspace(4.2, 4.17, len(frame)), noise_v)
    assert_sessions(cm.count_events(frame.assign(battery=volts.round(2)), **NAMED), made)


@pytest.mark.parametrize("row", [0, -1])
def test_one_bad_cell_loses_no_label(row):
    drugs = ["saline", "amph", "saline"]
    parts = [event_frame(events(seed=n)).assign(drug=drug) for n, drug in enumerate(drugs)]
    parts[1].iloc[row, -1] = "am"
    assert [row["drug"] for row in cm.count_events(pd.concat(parts), **NAMED).records()] == drugs
