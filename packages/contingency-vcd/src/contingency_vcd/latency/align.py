"""Line up two lists when either may lack entries, start late or end early.

This is Needleman-Wunsch alignment with free ends, filled in a row at a time.
"""

from collections.abc import Callable

import numpy as np

from ..capture import Floats, Ints

GAP_COST = 3.0  # for skipping one entry in mid-list, in the units of the scores
MAX_CELLS = 40_000_000  # a byte each; long lists are searched only near the diagonal
_PAIR, _SKIP_OURS, _SKIP_THEIRS = 0, 1, 2


def align(
    n_ours: int, n_theirs: int, scores: Callable[[int, slice], Floats]
) -> tuple[Ints, Ints, float]:
    """Find the pairs with the highest total score.

    `scores(i, part)` rates our entry i against a slice of theirs. Gives the paired indexes in both
    lists, and the total. There are no pairs if the lengths are too far apart to search.
    """
    slack = (MAX_CELLS // max(n_ours, 1) - abs(n_theirs - n_ours)) // 2
    if n_ours * n_theirs <= MAX_CELLS:
        slack = n_ours + n_theirs
    elif slack < 1:
        return np.empty(0, np.int64), np.empty(0, np.int64), 0.0
    least_shift, most_shift = min(0, n_theirs - n_ours) - slack, max(0, n_theirs - n_ours) + slack

    # totals[j] is the best score with j of their entries used, and ours up to the present row.
    totals = np.zeros(n_theirs + 1)
    ramp = GAP_COST * np.arange(n_theirs)
    moves, best = [], (0.0, -1, -1)
    for row in range(n_ours):
        start, stop = max(0, row + least_shift), min(n_theirs, row + most_shift + 1)
        paired = totals[start:stop] + scores(row, slice(start, stop))
        skipped = totals[start + 1 : stop + 1] - GAP_COST
        move = (skipped > paired).astype(np.uint8)
        # A running maximum settles every run of skips along the row at once.
        raised = np.maximum(paired, skipped) + ramp[: stop - start]
        running = np.maximum.accumulate(raised)
        move[running > raised] = _SKIP_THEIRS
        totals[start + 1 : stop + 1] = running - ramp[: stop - start]
        totals[stop + 1 : stop + 2] = -np.inf
        moves.append((start, move))
        if stop == n_theirs and totals[stop] > best[0]:
            best = (float(totals[stop]), row, stop - 1)
        if row == n_ours - 1 and start < stop:
            column = start + int(totals[start + 1 : stop + 1].argmax(0))
            best = max(best, (float(totals[column + 1]), row, column))

    total, row, column = best
    pairs = []
    while row >= 0 and column >= 0:
        start, move = moves[row]
        step = move[column - start]
        if step == _PAIR:
            pairs.append((row, column))
        row -= int(step != _SKIP_THEIRS)
        column -= int(step != _SKIP_OURS)
    ours, theirs = np.array(pairs[::-1], np.int64).reshape(-1, 2).T
    return ours, theirs, total
