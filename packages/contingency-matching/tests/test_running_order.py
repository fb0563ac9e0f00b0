"""Steady state needs the order of the sessions, however the table gives it."""

import numpy as np
import pandas as pd
import pytest
from made_counts import BIRDS, EARNED, bird, line, slopes, stacked

import contingency_matching as cm


def steady():
    data = bird(earned=np.repeat(EARNED[[0, 3, 0, 2]], 4, axis=0))
    return data.assign(fase=np.repeat(list("XYXZ"), 4))


def last_of(data, rows):
    return line(data.iloc[:, :4].groupby(np.arange(16) // 4).apply(lambda own: own[-rows:].sum()))


def test_steady_state_counts_sessions_whatever_they_are_called():
    data, options = steady(), {"condition": "fase", "last": 2}
    backwards = data.assign(Sitzung=range(16))[::-1]
    with pytest.raises(cm.MatchingError, match="--session Sitzung"):
        cm.fit_table(backwards, **options)
    assert slopes(backwards, session="Sitzung", **options) == pytest.approx([last_of(data, 2)])
    halves = data.assign(séance=np.arange(16) // 2)
    with pytest.raises(cm.MatchingError, match="--session séance"):
        cm.fit_table(halves, **options)
    assert slopes(halves, session="séance", **options) == pytest.approx([last_of(data, 4)])
    own_count = data.assign(session=np.repeat([18, 9, 31, 13], 4) + np.arange(16) % 4)
    assert slopes(own_count, **options) == pytest.approx([last_of(data, 2)])
    assert cm.fit_table(data[:-3], **options).fits[0].fit.n == 3
    assert cm.fit_table(data[:-3], **options, min_sessions=1).fits[0].fit.n == 4


def test_dates_of_any_spacing_order_the_sessions():
    data, options = steady(), {"condition": "fase", "last": 2}
    dated = data.assign(fecha=pd.date_range("2022-05-13", periods=16, freq="3D").astype(str))
    assert slopes(dated, **options) == pytest.approx([last_of(data, 2)])
    with pytest.raises(cm.MatchingError, match="--session fecha"):
        cm.fit_table(dated[::-1], **options)


def dated(form, days):
    return steady().assign(date=days.strftime(form))


@pytest.mark.parametrize(
    "form",
    [
        "%y/%m/%d",
        "%d/%m/%y",
        "%m-%d-%y",
        "%y%m%d",
        "%d%m%y",
        "%y-%b-%d",
        "%a %d%b%Y",
        "%Y年%m月%d日",
    ],
)
@pytest.mark.parametrize("first_day", ["2011-11-04", "2024-01-25"])
def test_short_dates_sorted_as_text_or_shuffled(form, first_day):
    data = dated(form, pd.date_range(first_day, periods=16))
    for rows in (data.sort_values("date"), data.sample(frac=1, random_state=0)):
        assert slopes(rows, condition="fase", last=2) == pytest.approx([last_of(data, 2)])


@pytest.mark.parametrize("form", ["%d-%b", "%m/%d"])
def test_dates_with_no_year_must_be_in_order(form):
    data, options = (
        dated(form, pd.date_range("2022-12-24", periods=16)),
        {"condition": "fase", "last": 2},
    )
    assert slopes(data, **options) == pytest.approx([last_of(data, 2)])
    with pytest.raises(cm.MatchingError, match="dates with no year cannot be sorted"):
        cm.fit_table(data.sort_values("date"), **options)


def test_dates_that_a_spreadsheet_half_converted_are_not_left_in_the_files_order():
    data = dated("%d/%m/%Y", days := pd.date_range("2024-03-05", periods=16))
    data.loc[days.day <= 12, "date"] = days[days.day <= 12].strftime("%Y-%d-%m")
    with pytest.raises(cm.MatchingError, match=r"several forms.*--ignore date"):
        cm.fit_table(data.sort_values("date"), condition="fase", last=2)


@pytest.mark.parametrize("form", ["{}", "{:.2E}"])
def test_days_counted_from_before_an_operation(form):
    data = steady().assign(day=[form.format(n) for n in range(-8, 8)])
    assert slopes(data[::-1], condition="fase", last=2) == pytest.approx([last_of(data, 2)])


def test_dates_that_could_be_in_two_orders_are_asked_about():
    days = pd.to_datetime([f"20{10 + n // 6}-{1 + n % 6 * 2}-{12 - n % 5}" for n in range(16)])
    data, options = dated("%y/%m/%d", days).sort_values("date"), {"condition": "fase", "last": 2}
    with pytest.raises(cm.MatchingError, match=r"--date-order ymd \(for 2010-01-12\)"):
        cm.fit_table(data, **options)
    assert slopes(data, date_order="ymd", **options) == pytest.approx([last_of(data, 2)])
    with pytest.raises(cm.MatchingError, match="do not agree with --date-order dmy"):
        cm.fit_table(dated("%Y-%m-%d", days), date_order="dmy", **options)


def test_a_session_column_that_holds_the_bird_under_last():
    data = stacked("session", dict(enumerate(BIRDS, 1))).assign(VI=list("abcdef") * 3)
    data = data.sort_values(["VI", "session"])
    for options in ({}, {"last": 2}):
        with pytest.raises(cm.MatchingError, match=r"--subject session.*--session session"):
            cm.fit_table(data, condition="VI", **options)
    assert len(slopes(data, condition="VI", last=2, session="session")) == 1


def test_early_sessions_may_differ():
    days = {n: bird(0.8 - 0.6 * 0.4**n, seed=n) for n in range(10)}
    data = stacked("session", days).assign(VI=list("abcdef") * 10).sort_values(["VI", "session"])
    assert slopes(data, condition="VI", last=4) == pytest.approx([0.8], abs=0.03)
    assert len(slopes(data, condition="VI")) == 1
