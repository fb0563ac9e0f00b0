import numpy as np
import pytest
import statsmodels.api as sm
from hypothesis import assume, given
from hypothesis import strategies as st
from scipy import signal

import contingency_matching as cm
from contingency_matching.law.line import lines

RESPONSES = np.array([(11, 189), (50, 150), (95, 105), (133, 67), (184, 16)])
REINFORCERS = np.array([(6, 168), (26, 107), (68, 68), (94, 33), (161, 8)])
tables = st.lists(st.tuples(*[st.integers(0, 400)] * 4), min_size=4, max_size=12).map(np.array)


def test_contingency_benchs_example():
    unreinforced = cm.fit_matching(RESPONSES, REINFORCERS, unreinforced=True)
    assert unreinforced.sensitivity == pytest.approx(0.37904, abs=5e-6)
    assert unreinforced.ln_bias == pytest.approx(-0.17508, abs=5e-6)
    ratios = (counts[:, 0] / counts[:, 1] for counts in (RESPONSES, REINFORCERS))
    assert cm.estimate_matching_parameters(*ratios).sensitivity == pytest.approx(0.81991, abs=5e-6)


@given(tables)
def test_the_fit_agrees_with_statsmodels(table):
    usable = table[table.all(axis=1)]
    y, x = np.log10(usable[:, ::2] / usable[:, 1::2]).T
    assume(len(x) > 2 and np.ptp(x) > 1e-3 and np.ptp(y) > 1e-3)
    peer = sm.OLS(y, np.c_[np.ones(len(x)), x]).fit()
    fit = cm.fit_matching(table[:, :2], table[:, 2:])
    ours = [*fit.log10_bias_ci, *fit.sensitivity_ci, fit.r_squared]
    assert ours == pytest.approx([*peer.conf_int().ravel(), peer.rsquared], abs=1e-6)
    assert [point.index for point in fit.excluded] == np.flatnonzero(~table.all(axis=1)).tolist()
    assert lines(table[:, :2], table[:, 2:]) == pytest.approx(tuple(peer.params[::-1]), abs=1e-6)
    swapped = cm.fit_matching(table[:, 1::-1], table[:, :1:-1])
    assert (swapped.sensitivity, -swapped.log10_bias) == pytest.approx(peer.params[::-1], abs=1e-6)


def test_every_excluded_point_is_named_with_its_reason():
    behavior = [(0, 5), (None, 5), (-1, 5), (np.inf, 5), (5, 5), (9, 3)]
    fit = cm.fit_matching(behavior, [(1, 2)] * 5 + [(3, 1)])
    faults = ("0", "blank", "negative", "infinite")
    named = [f"condition {n}: responses 1 is {fault}" for n, fault in enumerate(faults, 1)]
    assert list(map(str, fit.excluded)) == named
    assert (fit.n, fit.sensitivity_ci, fit.verdict) == (2, None, None)
    assert "two points" in fit.reason


def test_a_correction_keeps_zeros_but_not_blanks_negatives_or_empty_rows():
    table = np.array([(0, 9, 0, 4), (9, 1, 4, 1), (0, 0, 0, 0), (-0.2, 1, 1, 1), (np.nan, 1, 1, 1)])
    fit = cm.fit_matching(table[:, :2], table[:, 2:], correction=0.5)
    assert 10**fit.points == pytest.approx(np.array([(0.5 / 4.5, 0.5 / 9.5), (3, 9.5 / 1.5)]))


@pytest.mark.parametrize("earned", [[(1, 3), (2, 6), (7, 21)], [(0, 3), (2, 0), (1, 1)]])
def test_no_line_is_none_and_never_zero(earned):
    fit = cm.fit_matching([(1, 2), (3, 4), (5, 9)], earned)
    assert (fit.sensitivity, fit.ln_bias, fit.r_squared) == (None, None, None)
    assert fit.reason.startswith("no line")


@pytest.mark.parametrize(
    ("slope", "verdict"),
    [(0.8, "undermatching"), (1, "includes 1"), (1.3, "overmatching")],
)
def test_the_verdict(slope, verdict):
    assert cm.fit_matching(REINFORCERS ** float(slope), REINFORCERS).verdict == verdict


def test_the_robust_interval_covers_when_sessions_are_correlated():
    rng, covered = np.random.default_rng(0), []
    for _ in range(600):
        x, noise = signal.lfilter([0.2], [1, -0.7], rng.normal(size=(2, 180)))
        pairs = (np.c_[10**logs, np.ones(180)] for logs in (0.8 * x + noise, x))
        fit = cm.fit_matching(*pairs, successive=True)
        covered.append([a < 0.8 < b for a, b in (fit.sensitivity_ci, fit.sensitivity_robust_ci)])
    least_squares, robust = np.mean(covered, axis=0)
    assert least_squares < 0.8 and 0.9 < robust < 0.98


def test_mismatched_shapes_are_refused():
    with pytest.raises(cm.MatchingError, match=r"\(conditions, 2\)"):
        cm.fit_matching(RESPONSES.T, REINFORCERS.T)
