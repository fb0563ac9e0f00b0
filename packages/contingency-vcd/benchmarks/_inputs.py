"""Large recordings, made from a seed."""

import zipfile

import numpy as np


def sigrok_header(channels):
    wires = "".join(f"$var wire 1 {chr(33 + i)} D{i} $end\n" for i in range(channels))
    return (
        "$version libsigrok 0.5.2 $end\n"
        f"$comment\n  Acquisition with {channels}/8 channels at 24 MHz\n$end\n"
        f"$timescale 100 ps $end\n$scope module libsigrok $end\n{wires}"
        "$upscope $end\n$enddefinitions $end\n"
        f"#0 {' '.join(f'0{chr(33 + i)}' for i in range(channels))}\n"
    )


def sigrok_vcd(path, megabytes, channels, rig=False):
    """Channels toggle at random, one line in five holding two changes.

    With `rig`, D1 and D0 carry a response and its reinforcer every 0.3 s instead.
    """
    rng = np.random.default_rng(channels)
    words = [[f" {level}{chr(33 + i)}" for level in (0, 1)] for i in range(channels)]
    levels, sample, low, n = [0] * channels, 0, 2 * rig, 72_000
    with path.open("w", newline="\n") as out:
        out.write(sigrok_header(channels))
        while out.tell() < megabytes * 1e6:
            samples = sample + np.cumsum(rng.integers(1, 200, n))
            sample, lines = int(samples[-1]), []
            first = rng.integers(low, channels, n)
            second = np.where(rng.random(n) < 0.2, rng.integers(low, channels, n), first)
            if rig:
                first[[0, 240, 500, 12_500]] = [1, 1, 0, 0]
            ticks = (samples * 1250 + 1) // 3
            for tick, a, b in zip(ticks.tolist(), first.tolist(), second.tolist(), strict=True):
                levels[a] ^= 1
                levels[b] ^= a != b
                lines.append(f"#{tick}{words[a][levels[a]]}{words[b][levels[b]] * (a != b)}\n")
            out.write("".join(lines))
        out.write(f"#{(sample + 1) * 1250 // 3}\n")


def simulator_vcd(path, megabytes, wires=400, buses=200):
    """One change a line, 60 to a clock tick, in the layout of Icarus Verilog."""
    rng = np.random.default_rng(0)
    codes = [
        chr(33 + i % 94) + (chr(33 + i // 94) if i >= 94 else "") for i in range(wires + buses)
    ]
    widths = rng.permutation([1] * wires + rng.choice([4, 8, 16, 32], buses).tolist()).tolist()
    levels, tick = [0] * len(codes), 0
    with path.open("w", newline="\n") as out:
        out.write("$timescale 1ps $end\n$scope module top $end\n")
        for i, (code, width) in enumerate(zip(codes, widths, strict=True)):
            out.write(f"$var wire {width} {code} {'w' if width == 1 else 'bus'}{i} $end\n")
        out.write("$upscope $end\n$enddefinitions $end\n")
        while out.tell() < megabytes * 1e6:
            lines = [f"#{tick}\n"]
            changed = rng.choice(len(codes), 60, replace=False).tolist()
            for i, value in zip(changed, rng.integers(0, 2**32, 60).tolist(), strict=True):
                levels[i] ^= 1
                text = levels[i] if widths[i] == 1 else f"b{value >> (32 - widths[i]):b} "
                lines.append(f"{text}{codes[i]}\n")
            out.write("".join(lines))
            tick += 5000


def lever_session(path, n_responses):
    """VR 5 with a long tail of latencies and a busy third line. Gives the host's summary."""
    rng = np.random.default_rng(n_responses)
    responses = rng.integers(150_000, 900_000, n_responses).cumsum()
    earns = rng.random(n_responses) < 0.2
    latencies = rng.lognormal(7.6, 0.8, earns.sum()).clip(100, 90_000).astype(int)
    licks = rng.integers(20_000, 300_000, 3 * n_responses).cumsum()
    changes = []
    for code, starts in zip('!"#', (responses[earns] + latencies, responses, licks), strict=True):
        changes += [(tick, f"1{code}") for tick in starts.tolist()]
        changes += [(tick + 5000, f"0{code}") for tick in starts.tolist()]
    header = sigrok_header(3).replace("100 ps", "1 us").replace("24 MHz", "1 MHz")
    body = "".join(f"#{tick} {change}\n" for tick, change in sorted(changes))
    path.write_text(f"{header}{body}#{max(changes)[0] + 1}\n")
    return {"reinforced": earns.tolist(), "device": {"lat_us": (latencies[:2000] - 3).tolist()}}


def sigrok_session(path, seconds):
    """A rig at 24 MHz: a response on D1 every 0.3 s and a 50 ms reinforcer on D0."""
    rng = np.random.default_rng(0)
    with zipfile.ZipFile(path, "w", zipfile.ZIP_DEFLATED) as archive:
        archive.writestr("version", "2")
        archive.writestr(
            "metadata",
            "[global]\nsigrok version=0.5.2\n\n[device 1]\ncapturefile=logic-1\ntotal probes=2\n"
            "samplerate=24 MHz\ntotal analog=0\nprobe1=D0\nprobe2=D1\nunitsize=1\n",
        )
        for i in range(round(seconds / 0.3)):
            samples = np.zeros(7_200_000, np.uint8)
            samples[1000:25_000] = 2
            samples[rng.integers(20_000, 90_000) :][:1_200_000] |= 1
            archive.writestr(f"logic-1-{2 * i + 1}", samples[:3_600_000].tobytes())
            archive.writestr(f"logic-1-{2 * i + 2}", samples[3_600_000:].tobytes())
