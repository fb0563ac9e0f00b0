"""Small recordings for the tests."""

import io
import zipfile
from unittest import mock

import numpy as np

from contingency_vcd import read_capture
from contingency_vcd.formats import source

HEADER = """$comment Acquisition with 2/8 channels at 1 MHz $end
$timescale 1 us $end
$scope module rig $end
$var wire 1 ! D0 $end
$var wire 1 " D1 $end
$upscope $end
$enddefinitions $end
"""
PERIOD = 300_000


def read(text, signals=None, chunk=source.CHUNK_BYTES, **options):
    with mock.patch.object(source, "CHUNK_BYTES", chunk):
        data = text.encode() if isinstance(text, str) else text
        return read_capture(io.BytesIO(data), signals, **options)


def edges(capture):
    return {name: (s.rising.tolist(), s.falling.tolist()) for name, s in capture.items()}


def rig_text(responses, pulses, width=50_000, end=None, inverted=""):
    """Times in microseconds. An item is a start, or a pair of start and end."""
    changes = [(0, f"{int(code in inverted)}{code}") for code in '!"']
    for code, items, length in (('"', responses, 1000), ("!", pulses, width)):
        for item in items:
            start, stop = item if isinstance(item, tuple) else (item, item + length)
            flip = code in inverted
            changes += [(start, f"{1 - flip}{code}"), (stop, f"{0 + flip}{code}")]
    end = end or max(changes)[0] + 100_000
    lines = [f"#{tick} {change}\n" for tick, change in sorted(changes) if tick <= end]
    return HEADER + "".join(lines) + f"#{end}\n"


def rig(*arguments, **options):
    return read(rig_text(*arguments, **options))


def session(n, every=1, seed=0):
    """Responses, pulses, latencies and the host's summary of a fixed-ratio session."""
    responses = PERIOD * np.arange(1, n + 1)
    reinforced = np.arange(1, n + 1) % every == 0
    latencies = np.random.default_rng(seed).integers(600, 4000, reinforced.sum())
    summary = {
        "format_version": 1,
        "reinforced": reinforced.tolist(),
        "lost_seq": [],
        "device": {"kind": "report", "lat_us": (latencies - 3).tolist()},
    }
    return responses.tolist(), (responses[reinforced] + latencies).tolist(), latencies, summary


def sr_file(parts, settings="samplerate=1 MHz\nunitsize=1\nprobe1=D0\nprobe2=D1"):
    out = io.BytesIO()
    with zipfile.ZipFile(out, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("version", "2")
        archive.writestr("metadata", f"[device 1]\ncapturefile=logic-1\n{settings}\n")
        for number, part in parts.items():
            archive.writestr(f"logic-1-{number}", bytes(part))
    return out.getvalue()
