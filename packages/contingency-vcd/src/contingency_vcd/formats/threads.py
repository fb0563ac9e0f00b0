"""Work on a file's pieces side by side. numpy and zlib let go of the interpreter while they run."""

import itertools
import os
from collections import deque
from collections.abc import Callable, Iterator
from typing import TypeVar

import numpy as np

Piece = TypeVar("Piece")
Result = TypeVar("Result")


def map_ahead(
    work: Callable[[Piece], Result], pieces: Iterator[Piece], most_threads: int = 4
) -> Iterator[Result]:
    """Like `map`, but a few pieces ahead. Only those few are in memory at a time."""
    first = list(itertools.islice(pieces, 2))
    if len(first) < 2:  # a small file is spared the threads and their import
        yield from map(work, first)
        return
    from concurrent.futures import Future, ThreadPoolExecutor

    # Once glibc has freed a block this large, it keeps the threads' scratch memory for reuse, and
    # does not fetch it from the kernel page by page for each piece. Untouched, it costs nothing.
    np.empty(24 << 20, np.uint8)
    n_threads = min(os.cpu_count() or 1, most_threads)
    pending: deque[Future[Result]] = deque()
    with ThreadPoolExecutor(n_threads) as pool:
        for piece in itertools.chain(first, pieces):
            pending.append(pool.submit(work, piece))
            if len(pending) > 2 * n_threads:
                yield pending.popleft().result()
        while pending:
            yield pending.popleft().result()
