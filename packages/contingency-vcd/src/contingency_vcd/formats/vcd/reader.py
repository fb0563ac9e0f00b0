"""Read a value change dump as a stream: scan blocks side by side, then join them in order.

Changes within one tick all count, in file order, and values before the first timestamp are at tick
0. `b1 !` on a one-bit variable is the same as `1!`. The values x, z, U, W, L, H and - are unknown.
Comments, unknown commands and sigrok's analog lines are skipped. Of a file that was cut off, only a
last token that may be incomplete is dropped.
"""

import itertools
from collections.abc import Iterator

import numpy as np

from ...capture import Capture, select
from ...errors import VcdError
from ..options import Options
from ..recorder import Recorder
from ..source import ANALOG_WARNING, MAX_PIECE_BYTES
from ..threads import map_ahead
from .header import read_header
from .identifiers import Identifiers
from .scan import scan

_MANY_SIGNALS = 64


def read_vcd(blocks: Iterator[bytes], options: Options, size: int) -> Capture:
    """`size` is the file's length in bytes, or 0. It affects only the speed."""
    header, body = read_header(blocks)
    carriers = select(header.logic, options.wanted, header.not_logic)
    identifiers = Identifiers(header.codes, carriers.values())
    timescale_s = options.timescale(header.timescale_s)
    rate_hz = options.sample_rate(header.sample_rate_hz)
    recorder = Recorder()
    places = 0  # the decimals that timestamps have had so far; a tick is the last of them
    line, now, start_tick = header.n_lines + 1, 0, None
    leftover, fault, closed, analog = b"", None, False, False
    n_threads = 4
    if identifiers.ignored > _MANY_SIGNALS:
        # Joining costs the same for each signal in each block, so have half as many blocks,
        # and half as many threads to stay within the same memory.
        n_threads = 2
        body = map(b"".join, itertools.zip_longest(body, body, fillvalue=b""))
    # Each block is scanned as if nothing were left over from the one before. Where something is,
    # or time runs backwards between the two, or their ticks differ, the block is scanned again.
    scans = map_ahead(lambda block: (block, scan(block, identifiers)), body, n_threads)
    for block, scanned in scans:
        recorder.share_read += len(block) / size if size else 0
        goes_back = scanned.first_tick is not None and scanned.first_tick < now
        if leftover or goes_back or scanned.places != places:
            block = leftover + block
            scanned = scan(block, identifiers, now, places)
        if (factor := 10 ** (scanned.places - places)) > 1:
            recorder.refine(factor)
            now, places = now * factor, scanned.places
            start_tick = None if start_tick is None else start_tick * factor
        line += scanned.n_lines
        leftover, fault = block[scanned.stop :], scanned.fault
        analog |= scanned.skipped_analog
        # What is left of an analog line that was cut is several words, not one.
        unfinished = scanned.unfinished or (analog and b"\n" not in leftover)
        if fault and (not unfinished or len(leftover) > MAX_PIECE_BYTES):
            raise VcdError(f"line {line}: {fault}")
        if scanned.starts_with_change:
            np.maximum(scanned.ticks, now, out=scanned.ticks)
        for slot, start, stop in scanned.groups:
            number = identifiers.numbers[slot]
            recorder.add(number, scanned.ticks[start:stop], scanned.levels[start:stop])
        if start_tick is None:
            start_tick = 0 if scanned.starts_with_change else scanned.first_tick
        now = scanned.last_tick or now
        if scanned.ends_with_timestamp is not None:
            closed = scanned.ends_with_timestamp

    warnings = [ANALOG_WARNING] if analog else []
    if fault:
        warnings.append(f"the file is cut off at line {line} ({fault}); all before it was read")
    elif header.from_sigrok and not closed:
        warnings.append("sigrok's closing timestamp is missing, so the recording may be incomplete")
    return Capture(
        recorder.signals(carriers),
        timescale_s and timescale_s / 10**places,
        rate_hz,
        start_tick or 0,
        now,
        "vcd",
        tuple(header.not_logic),
        tuple(warnings),
    )
