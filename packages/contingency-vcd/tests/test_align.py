import numpy as np
import pytest

from contingency_vcd.latency import align


def best_total(table):
    """The textbook recurrence, a cell at a time."""
    totals = np.zeros(np.add(table.shape, 1))
    for i, j in np.ndindex(table.shape):
        skipping = max(totals[i, j + 1], totals[i + 1, j]) - align.GAP_COST
        totals[i + 1, j + 1] = max(totals[i, j] + table[i, j], skipping)
    return max(totals[-1].max(), totals[:, -1].max())


@pytest.mark.parametrize("seed", range(30))
def test_the_total_is_the_best_there_is(seed):
    rng = np.random.default_rng(seed)
    table = rng.normal(0, 4, rng.integers(1, 15, 2))
    ours, theirs, total = align.align(*table.shape, lambda i, part: table[i, part])
    assert total == pytest.approx(best_total(table))
    assert (np.diff(ours) > 0).all() and (np.diff(theirs) > 0).all()
    assert table[ours, theirs].sum() >= total - 1e-9


@pytest.mark.parametrize("flip", [False, True])
def test_long_lists_are_searched_near_the_diagonal(monkeypatch, flip):
    monkeypatch.setattr(align, "MAX_CELLS", 6000)
    a, b = np.delete(np.arange(300), [0, 50, 51, 200]), np.delete(np.arange(300), [120])
    a, b = (b, a) if flip else (a, b)
    ours, theirs, _ = align.align(len(a), len(b), lambda i, part: np.where(b[part] == a[i], 4, -4))
    assert a[ours].tolist() == b[theirs].tolist() and len(ours) == 295
