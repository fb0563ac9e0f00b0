"""Event tables with rows, sessions or files that come twice, and false starts."""

import pandas as pd
import pytest
from test_raw import NAMED, assert_counts, assert_sessions, event_frame, events, stamped

import contingency_matching as cm


def test_a_copy_of_an_event_table_with_no_start_is_counted_once(tmp_path):
    for name, seed in ("a", 1), ("a copy", 1), ("b", 2):
        event_frame(events(seed=seed)).to_csv(tmp_path / f"{name}.csv", index=False)
    counted = cm.count_events(tmp_path, **NAMED)
    assert len(counted.sessions) == 2 and "counted once" in counted.warnings[0]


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


def test_two_pellets_at_once_are_no_copies():
    made = [one for one in events() for _ in range(1 + (one[1] == "l"))]
    assert_sessions(cm.count_events(event_frame(made), **NAMED), made)


def test_a_false_start_within_one_file_of_conditions():
    days = [
        event_frame(events(share, seed=n)).assign(date=f"2024-03-{14 + n}", ratio=share)
        for n, share in enumerate([0.2, 0.4, 0.6, 0.8])
    ]
    aborted = event_frame(events(seed=9)[:12]).assign(date="2024-03-15", ratio=0.4)
    with pytest.raises(cm.MatchingError, match=r"2024-03-15 has .* false start"):
        cm.fit_table(pd.concat([days[0], aborted, *days[1:]]), **NAMED, condition="ratio", last=1)
    # A brief block of another condition is part of its session.
    frame = pd.concat([days[0], aborted.assign(ratio=0.5), *days[1:]])
    assert cm.fit_table(frame, **NAMED, condition="ratio").fits[0].fit.n >= 4
