"""Which entry of the device's report belongs to which latency of the recording.

The report has no times or numbers, so only the latencies' own pattern can tell.
"""

import numpy as np

from .capture import Flags, Floats
from .stats import median

MIN_OVERLAP = 16  # entries that two lists must share if neither holds the whole of the other


def overlap(n_ours: int, n_theirs: int, shift: int) -> tuple[slice, slice]:
    """The parts of two lists that face each other when ours[i] is theirs[i + shift]."""
    start = max(0, -shift)
    stop = max(start, min(n_ours, n_theirs - shift))
    return slice(start, stop), slice(start + shift, stop + shift)


def find_shift(analyzer_us: Floats, device_us: Floats, resolution_us: float) -> int | None:
    """The shift that makes analyzer[i] and device[i + shift] one event; None if in any doubt."""
    if not len(analyzer_us) or not len(device_us):
        return None
    # Generous beside a real board's 2 to 9 us, and still far below a host's jitter.
    tolerance = 20 + 2 * resolution_us + 0.02 * analyzer_us
    same_length = len(analyzer_us) == len(device_us)
    if same_length and _in_step(np.abs(analyzer_us - device_us) > tolerance):
        return 0
    if (shift := _clear_best_shift(analyzer_us, device_us)) is not None:
        ours, theirs = overlap(len(analyzer_us), len(device_us), shift)
        if (np.abs(analyzer_us[ours] - device_us[theirs]) <= tolerance[ours]).all():
            return shift
    if same_length:
        # A steady offset, such as a relay's delay, is what the comparison is there to show.
        differences = analyzer_us - device_us
        tolerance += median(np.abs(analyzer_us - median(analyzer_us))) / 4
        if _in_step(np.abs(differences - median(differences)) > tolerance):
            return 0
    return None


def _in_step(misfits: Flags) -> bool:
    """A stray misfit is a finding. Several in a row mean that the lists have slipped."""
    return bool(misfits.mean() <= 0.1 and not (misfits[1:] & misfits[:-1]).any())


def _clear_best_shift(ours: Floats, theirs: Floats) -> int | None:
    """The shift with the least RMS difference, if every other's is at least twice as large."""
    m, n = len(ours), len(theirs)
    least = min(m, n, MIN_OVERLAP)
    shifts = np.arange(least - m, n - least + 1)
    starts, stops = np.maximum(0, -shifts), np.minimum(m, n - shifts)
    centre = median(theirs)
    ours, theirs = ours - centre, theirs - centre
    # The sum of (a - b)^2 for all shifts at once: running sums of squares, and products by FFT.
    size = 1 << (m + n).bit_length()
    products = np.fft.irfft(np.fft.rfft(theirs, size) * np.fft.rfft(ours, size).conj(), size)
    our_sums, their_sums = (np.append(0, np.cumsum(each**2)) for each in (ours, theirs))
    squares = our_sums[stops] - our_sums[starts] - 2 * products[shifts]
    squares += their_sums[stops + shifts] - their_sums[starts + shifts]
    rms = np.sqrt(np.maximum(squares, 0) / (stops - starts))
    best = int(rms.argmin(0))
    is_clear = np.delete(rms, best).min(0, initial=np.inf) > 2 * rms[best] + 1
    return int(shifts[best]) if is_clear else None
