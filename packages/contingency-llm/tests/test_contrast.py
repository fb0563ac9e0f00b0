import numpy as np
import pytest
from scipy import stats

from contingency_llm import LlmError
from contingency_llm.analysis.contrast import contrast
from contingency_llm.analysis.estimates import Estimate
from contingency_llm.analysis.summary import Comparison
from contingency_llm.analysis.tables import as_text


def between(first, second, offset=0, measure="y"):
    rows = [{"item": n, "level": "a", measure: y} for n, y in enumerate(first)]
    rows += [{"item": n + offset, "level": "b", measure: y} for n, y in enumerate(second)]
    return contrast(rows, measure, "level", None, None, None, "item")


@pytest.mark.parametrize("offset", [0, 100])
def test_it_is_the_paired_t_or_welchs(offset):
    a, b = np.random.default_rng(0).normal(size=(2, 8)) * [[1], [3]]
    expected = stats.ttest_ind(a, b, equal_var=False) if offset else stats.ttest_rel(a, b)
    found = between(a, b, offset)
    assert (found.ci_low, found.ci_high) == pytest.approx(expected.confidence_interval())
    assert found.p_value == pytest.approx(expected.pvalue)


@pytest.mark.parametrize("offset", [0, 4, 8])
@pytest.mark.parametrize("shape", ["normal", "probability"])
@pytest.mark.slow
def test_intervals_cover_with_eight_units(offset, shape):
    generator, covered = np.random.default_rng(offset), []
    for _ in range(1500):
        units = generator.normal(size=16)
        a, b = (units[start:][:8] + generator.normal(size=8) for start in (0, offset))
        if shape == "probability":
            a, b = 1 / (1 + np.exp(-a - 1)), 1 / (1 + np.exp(-b - 1))
        found = between(a + 0.1, b, offset)
        covered.append(found.ci_low <= 0.1 <= found.ci_high)
    assert 0.93 <= np.mean(covered) <= 0.98


def test_rows_are_averaged_within_units_and_misses_left_out():
    rows = [{"item": 1, "y": y} for y in (0, 0, 3)] + [
        {"item": 2, "y": 5},
        {"item": 2, "miss": "x"},
    ]
    found = contrast(rows, "y", None, None, 1, None, "item")
    assert (found.difference, found.n_missed) == (2, 1)


def test_millionths_at_a_ceiling_are_flagged_not_detected():
    jitter = np.arange(8) * 1e-9
    found = between(0.999999 + jitter, 0.999996 - jitter, measure="option_probability")
    assert found.ceiling and found.p_value < 1e-6 and not found.detected


def test_no_interval_of_zero_width():
    found = between([1, 1, 1], [0, 0, 0])
    assert (found.difference, found.ci_low, found.detected) == (1, None, False) and found.reason


@pytest.mark.parametrize(("first", "cause"), [([1], "two items"), ([1, np.inf], "is inf")])
def test_refusals(first, cause):
    with pytest.raises(LlmError, match=cause):
        between(first, [0, 1])


def test_a_missing_difference_is_printed_with_its_reason():
    lacking = {"beta": Estimate(None, reason="their rules differ")}
    assert "beta: their rules differ" in as_text([Comparison("a", "b", lacking, []).table()])
