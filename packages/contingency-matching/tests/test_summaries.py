"""A summary row is known by its numbers, whatever it is called."""

import numpy as np
import pandas as pd
import pytest
from made_counts import BIRDS, line, slopes, stacked

import contingency_matching as cm


@pytest.mark.parametrize(
    "rows",
    [
        {"Mittelwert": "mean", "Streuung": "std"},
        {"合計値": "sum"},
        {"Médiane": "median"},
        {"Promedio": "mean", "EE": "sem", "mín": "min"},
        {"": "mean"},
    ],
)
@pytest.mark.parametrize("digits", [0, 2])
def test_a_summary_is_known_by_its_numbers(rows, digits):
    parts = {}
    for name, frame in zip("uvw", BIRDS, strict=True):
        summaries = frame.agg(list(rows.values())).round(digits).assign(fase=list(rows))
        parts[name] = pd.concat([frame.assign(fase=range(1, 7)), summaries])
    assert slopes(stacked("bird", parts)) == pytest.approx(list(map(line, BIRDS)))


def test_a_group_mean_posing_as_a_subject_and_a_total_on_top():
    frames = {
        name: frame.assign(ratio=list("abcdef")) for name, frame in zip("uvw", BIRDS, strict=True)
    }
    frames["Gruppe"] = (sum(BIRDS) / 3).round(1).assign(ratio=list("abcdef"))
    assert slopes(stacked("bird", frames)) == pytest.approx(list(map(line, BIRDS)))
    on_top = pd.concat([BIRDS[0].agg(["sum"]), BIRDS[0]]).assign(x=["Summe", *"abcdef"])
    assert slopes(on_top) == pytest.approx([line(BIRDS[0])])


def test_a_summary_of_a_column_with_a_blank_or_edited_cell():
    data = BIRDS[0].assign(B1=[np.nan, *BIRDS[0].B1[1:]])
    for source in (data, BIRDS[0]):
        rows = pd.concat([data, source.agg(["mean", "std"]).round(1)])
        assert slopes(rows.assign(n=[*range(6), "x̄", "s"])) == pytest.approx([line(data)])


def test_a_word_alone_drops_no_row():
    data = BIRDS[0].assign(effort=["easy", "easy", "mean", "mean", "hard", "hard"])
    assert slopes(data) == pytest.approx([line(data)])
    stale = BIRDS[0].assign(step=[1, 2, 3, 4, 5, "Total"])
    with pytest.raises(cm.MatchingError, match=r"--where 'step!=Total'.*--keep-summaries"):
        cm.fit_table(stale)
    assert slopes(stale, where="step!=Total") == pytest.approx([line(stale[:5])])
    assert slopes(stale, keep_summaries=True) == pytest.approx([line(stale)])


def test_indifference_in_a_balanced_design_is_no_mean():
    counts = [(200, 800, 10, 50), (800, 200, 50, 10), (500, 500, 30, 30)]
    data = pd.DataFrame(counts, columns=BIRDS[0].columns).assign(ratio=["1:5", "5:1", "1:1"])
    assert cm.fit_table(data).fits[0].fit.n == 3


def test_extremes_a_cut_mean_and_a_rounded_group_mean_are_summaries():
    data = BIRDS[0]
    for rows in (data.agg(["min", "max"]), (data.agg(["mean", "sem"]) * np.c_[[1, 2]]).astype(int)):
        both = pd.concat([data, rows]).assign(n=[*range(6), "kolme", "LV95"])
        assert slopes(both) == pytest.approx([line(data)])
    frames = dict(zip("uvw", BIRDS, strict=True)) | {"grupp": (sum(BIRDS) / 3).round()}
    data = stacked("bird", frames).assign(n=np.arange(24) % 6)
    assert slopes(data) == pytest.approx(list(map(line, BIRDS)))


def test_an_sd_under_each_mean():
    spreads = BIRDS[1] * 0.11
    data = pd.concat([BIRDS[0].assign(v="x̄"), spreads.assign(v="DT")]).sort_index(kind="stable")
    with pytest.raises(cm.MatchingError, match="v is 'DT' looks like the SD"):
        cm.fit_table(data)
    assert slopes(data, where="v=x̄") == pytest.approx([line(BIRDS[0])])


@pytest.mark.parametrize("seed", range(4))
def test_a_factors_levels_are_no_summaries_even_among_small_counts(seed):
    rng, levels = (
        np.random.default_rng(seed),
        ["totals", "all shown", "last 5", "last 9", "last 20"],
    )
    first = rng.binomial(40, np.tile([0.2, 0.35, 0.5, 0.65, 0.8], 20))
    made = np.c_[first, 40 - first]
    data = pd.DataFrame(np.c_[made, rng.binomial(made, 0.7)], columns=BIRDS[0].columns)
    level, participant, condition = np.indices((5, 4, 5)).reshape(3, -1)
    data = data.assign(shown=np.array(levels)[level], participant=participant, n=condition)
    fits = cm.fit_table(data, by="shown", unreinforced=False).fits
    assert [one.fit.n + len(one.fit.excluded) for one in fits] == [5] * 20
