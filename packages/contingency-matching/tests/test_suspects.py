"""Counts that are not what they seem stop the fit, and their honest look-alikes do not."""

import numpy as np
import pandas as pd
import pytest
from made_counts import BIRDS, EARNED, bird, line, slopes, stacked

import contingency_matching as cm

PROGRAMMED = np.array([(20, 120), (40, 100), (70, 70), (100, 40), (120, 20), (60, 80)])


@pytest.mark.parametrize("names", [("erhalten1", "erhalten2"), ("comida_izq", "comida_der")])
def test_obtained_reinforcers_beside_programmed_ones(names):
    data = bird().rename(columns=dict(zip(["R1", "R2"], names, strict=True)))
    data[["reinf_1", "reinf_2"]] = PROGRAMMED
    with pytest.raises(cm.MatchingError, match=f"--reinforcers {' '.join(names)} or --reinf"):
        cm.fit_table(data)
    assert slopes(data, behavior=["B1", "B2"], reinforcers=names) == pytest.approx([line(bird())])
    assert slopes(data, reinforcers=["reinf_1", "reinf_2"])[0] > line(bird()) + 0.05


def test_a_pair_that_is_programmed_or_gives_the_same_line_is_let_through():
    data = bird().assign(plan1=PROGRAMMED[:, 0], plan2=PROGRAMMED[:, 1])
    data = data.assign(Zeit1=data.B1 * 0.7, Zeit2=data.B2 * 0.6)
    data = data.assign(pro_h1=data.R1 * 0.75, pro_h2=data.R2 * 0.75)
    assert slopes(data) == pytest.approx([line(data)])


@pytest.mark.parametrize("name", ["session", "Day"])
def test_a_session_column_that_holds_the_bird(name):
    data = stacked(name, dict(enumerate(BIRDS, 1)))
    for options in ({}, {"sum_by": "VI"}):
        with pytest.raises(cm.MatchingError, match=f"--subject {name}.*--session {name}"):
            cm.fit_table(data.assign(VI=list("abcdef") * 3), **options)
    assert slopes(data, subject=name) == pytest.approx(list(map(line, BIRDS)))
    assert slopes(data, session=name) == pytest.approx([line(data)])
    alike = stacked(name, {day: bird(seed=day) for day in (1, 2, 3)})
    assert slopes(alike) == pytest.approx([line(alike)])


@pytest.mark.parametrize(("usual", "odd"), [("", "Taste klemmt, links"), (0, 1), ("ok", "")])
def test_a_remark_on_one_bad_row(usual, odd):
    remarks = [usual] * 4 + [odd, usual]
    data = bird(extra=np.array([0, 0, 0, 0, -0.6, 0])).assign(Notiz=remarks)
    with pytest.raises(cm.MatchingError, match=r"Notiz marks row 5.*--where 'Notiz!="):
        cm.fit_table(data)
    assert slopes(data, where=f"Notiz!={odd}") == pytest.approx([line(data.drop(4))])
    assert slopes(data, ignore="Notiz") == pytest.approx([line(data)])
    assert slopes(bird().assign(Notiz=remarks)) == pytest.approx([line(bird())])


@pytest.mark.parametrize("summed", [["B1", "B2", "R1", "R2"], ["R1", "R2"], ["B1", "R1"], ["R2"]])
@pytest.mark.parametrize("n_stretches", [1, 3])
def test_running_totals(summed, n_stretches):
    data = pd.concat([one.assign(**one[summed].cumsum()) for one in BIRDS[:n_stretches]])
    with pytest.raises(cm.MatchingError, match=f"of {' / '.join(summed)} keep growing, as running"):
        cm.fit_table(data)
    assert slopes(data, keep_summaries=True) == pytest.approx([line(data)])


@pytest.mark.parametrize(
    ("names", "code"), [(["R2"], 999), (["B1"], 999), (["B1", "B2"], 999), (["B2"], 9999)]
)
def test_a_code_for_a_missing_count(names, code):
    data = bird()
    data.loc[4, names] = code
    with pytest.raises(cm.MatchingError, match=f"row 5: {names[0]} holds {code}, "):
        cm.fit_table(data)
    assert slopes(data.replace(code, np.nan)) == pytest.approx([line(data.drop(4))])


@pytest.mark.parametrize("name", ["B1", "B2", "R1", "R2"])
def test_a_running_total_in_one_column(name):
    data = bird()
    with pytest.raises(cm.MatchingError, match=f"of {name} keep growing"):
        cm.fit_table(data.assign(**{name: data[name].cumsum()}))


def test_a_999_that_lies_near_a_scattered_line():
    data = bird(extra=np.array([0.1, -0.15, 0.1, 0.15, -0.1, -0.1]))
    data.loc[1, "B1"] = 999
    with pytest.raises(cm.MatchingError, match="row 2: B1 holds 999"):
        cm.fit_table(data)


def test_a_code_among_logarithms_or_amounts():
    logs = {"log_resp": [-0.7, -0.4, 0, -9, 0.7], "log_reinf": [-1, -0.5, 0, 0.5, 0.9]}
    with pytest.raises(cm.MatchingError, match="row 4: log_resp holds -9, "):
        cm.fit_table(logs)
    data = bird().assign(ml1=[1, 4, 1, 4, 999, 2], ml2=[4, 1, 4, 1, 2, 2])
    with pytest.raises(cm.MatchingError, match="row 5: ml1 holds 999, "):
        cm.fit_table(data, term={"amount": ["ml1", "ml2"]})
    assert len(slopes(data.replace(999, 9), term={"amount": ["ml1", "ml2"]})) == 1


def test_a_negative_code_is_excluded_and_named():
    data = bird().replace(EARNED[2, 0], -1)
    assert slopes(data) == pytest.approx([line(data.drop(2))])
    assert str(cm.fit_table(data).fits[0].fit.excluded[0]) == "row 3: R1 is negative"


def test_true_counts_of_99_and_999_and_a_rising_side_are_let_through():
    data = bird(earned=np.where(EARNED == 101, 99, EARNED))
    data.loc[3, ["B1", "B2"]] = round(999 * data.B1[3] / data.B2[3]), 999
    rising = bird(earned=np.array([(r, 21) for r in (5, 11, 23, 48, 90, 170)]))
    for one in (data, rising):
        assert slopes(one) == pytest.approx([line(one)])


@pytest.mark.parametrize(("name", "code"), [("B1", 1), ("R2", 555), ("B2", 12345), ("R1", 4321)])
def test_a_code_or_a_slip_is_known_by_its_numbers(name, code):
    data = bird()
    data.loc[3, name] = code
    with pytest.raises(cm.MatchingError, match=f"row 4 .*{name} {code}.* is far off the line"):
        cm.fit_table(data)
    assert slopes(data, keep_summaries=True) == pytest.approx([line(data)])


def test_an_abandoned_side_and_a_row_that_a_term_explains_are_no_outliers():
    data = bird()
    data.loc[6] = 2, 2900, 1, 70
    assert slopes(data) == pytest.approx([line(data)])
    amounts = np.array([1, 1, 1, 1, 100, 2])
    data = bird(extra=np.log10(amounts)).assign(ml1=amounts, ml2=1)
    assert slopes(data, term={"amount": ["ml1", "ml2"]}) == pytest.approx([0.8], abs=0.05)


def test_minus_one_among_logarithms():
    logs = {"log_resp": [-1, -0.52, 0.03, 0.49, 1.01], "log_reinf": [-1, -0.5, 0, 0.5, 1]}
    assert slopes(logs) == pytest.approx([1.006])
    logs["log_resp"][1] = -1
    with pytest.raises(cm.MatchingError, match=r"row 2 \(log_resp -1, "):
        cm.fit_table(logs)
