"""Read a value change dump as a stream: scan blocks side by side, then join them in order."""

import itertools
import os
from collections import deque
from collections.abc import Iterable, Iterator

import numpy as np

from .capture import Capture, select
from .errors import VcdError
from .recorder import Recorder
from .source import ANALOG_WARNING, MAX_PIECE_BYTES
from .vcd_header import read_header
from .vcd_identifiers import Identifiers
from .vcd_scan import Scan, scan

MAX_THREADS = 4
_MANY_SIGNALS = 64


def _scanned(blocks: Iterator[bytes], identifiers: Identifiers) -> Iterator[tuple[bytes, Scan]]:
    """Scan each block as if nothing were left over from the one before, as is nearly always so."""
    # A small file ends here, and is spared the threads and their import.
    for block in itertools.islice(blocks, 1):
        yield block, scan(block, identifiers)
    if identifiers.ignored > _MANY_SIGNALS:
        # Joining costs the same for each signal in each block, so have half as many blocks.
        blocks = map(b"".join, itertools.zip_longest(blocks, blocks, fillvalue=b""))
    if (second := next(blocks, None)) is None:
        return
    from concurrent.futures import Future, ThreadPoolExecutor

    # Once glibc has freed a block this large, it keeps the scans' scratch memory for reuse, and
    # does not fetch it from the kernel page by page for each one. Untouched, it costs nothing.
    np.empty(24 << 20, np.uint8)
    n_threads = min(os.cpu_count() or 1, MAX_THREADS)
    pending: deque[tuple[bytes, Future[Scan]]] = deque()
    with ThreadPoolExecutor(n_threads) as pool:
        for block in itertools.chain([second], blocks):
            pending.append((block, pool.submit(scan, block, identifiers)))
            if len(pending) > n_threads + 1:
                block, future = pending.popleft()
                yield block, future.result()
        for block, future in pending:
            yield block, future.result()


def read_vcd(blocks: Iterator[bytes], wanted: Iterable[str] | None, size: int) -> Capture:
    """`size` is the file's length in bytes, or 0. It affects only the speed."""
    header, body = read_header(blocks)
    carriers = select(header.logic, wanted, header.not_logic)
    identifiers = Identifiers(header.codes, carriers.values())
    recorder = Recorder()
    line, now, start_tick = header.n_lines + 1, 0, None
    leftover, fault, closed, analog = b"", None, False, False
    for block, found in _scanned(body, identifiers):
        recorder.share_read += len(block) / size if size else 0
        if leftover or (found.first_tick is not None and found.first_tick < now):
            block = leftover + block
            found = scan(block, identifiers, now)
        line += found.n_lines
        leftover, fault = block[found.stop :], found.fault
        analog |= found.skipped_analog
        # What is left of an analog line that was cut is several words, not one.
        unfinished = found.unfinished or (analog and b"\n" not in leftover)
        if fault and (not unfinished or len(leftover) > MAX_PIECE_BYTES):
            raise VcdError(f"line {line}: {fault}")
        if found.starts_with_change:
            np.maximum(found.ticks, now, out=found.ticks)
        for slot, start, stop in found.groups:
            number = identifiers.numbers[slot]
            recorder.add(number, found.ticks[start:stop], found.levels[start:stop])
        if start_tick is None:
            start_tick = 0 if found.starts_with_change else found.first_tick
        now = found.last_tick or now
        if found.ends_with_timestamp is not None:
            closed = found.ends_with_timestamp

    warnings = [ANALOG_WARNING] if analog else []
    if fault:
        warnings.append(f"the file is cut off at line {line} ({fault}); all before it was read")
    elif header.from_sigrok and not closed:
        warnings.append("sigrok's closing timestamp is missing, so the recording may be incomplete")
    return Capture(
        recorder.signals(carriers),
        header.timescale_s,
        header.sample_rate_hz,
        start_tick or 0,
        now,
        "vcd",
        tuple(header.not_logic),
        tuple(warnings),
    )
