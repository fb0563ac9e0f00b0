"""Rigs whose true latencies are known. Nothing here shares code or constants with the analyzer."""

from dataclasses import dataclass
from fractions import Fraction

import numpy as np

from contingency_vcd import Capture, Signal

SCHEDULES = ("CRF", "FR", "VR", "VI")
SUMMARIES = (None, "ours", "outcomes only", "totals only")


@dataclass
class Rig:
    """Times in microseconds."""

    responses: list
    pulses: list  # start, end, and the time of the response that earned it
    summary: dict | None

    def capture(self):
        def signal(spans):
            ticks = np.array([0, *(tick for span in spans for tick in span[:2])])
            return Signal(ticks, (np.arange(len(ticks)) % 2).astype(np.uint8))

        signals = {"D1": signal([(t, t + 1000) for t in self.responses]), "D0": signal(self.pulses)}
        end = max(self.responses[-1], self.pulses[-1][1]) + 10**6
        return Capture(signals, Fraction(1, 10**6), Fraction(10**6), 0, end, "vcd")

    def latest_before(self, tick):
        return self.responses[np.searchsorted(self.responses, tick, "right") - 1]


def _latency(rng, kind):
    if kind == 0:
        return rng.integers(700, 2200)
    if kind == 1:  # a host that polls
        return rng.integers(200, 10_200)
    if kind == 2:  # a relay
        return 20_000 + rng.integers(0, 300)
    if rng.random() < 0.04:  # a busy computer
        return rng.integers(10_000, 90_000)
    return int(2000 * rng.lognormal(0, 0.45))


def make_rig(seed, schedule, summary_kind, stall_chance=0.0):
    """A session. A stall holds up a reinforcer, and all behind it, past the next response."""
    rng = np.random.default_rng(seed)
    ratio = {"CRF": 1, "FR": rng.integers(2, 12)}.get(schedule, 5)
    latency_kind, is_paced = rng.integers(4), rng.random() < 0.4
    feeding_us = rng.choice([50_000, 50_000, 1_000_000])
    in_feeding = rng.choice(["ignored", "counted"])  # a counted press may prolong the pulse
    n = int(rng.integers(25, 70) * (ratio + feeding_us / 400_000))
    gaps = np.full(n, 300_000) if is_paced else 120_000 + rng.gamma(1.5, 250_000, n).astype(int)
    responses = (10**6 + gaps.cumsum()).tolist()

    pulses, reinforced, delays_ms, commands = [], [], [], []
    count, ready_at, paused_until, deaf_until = 0, 0, 0, 0
    for index, made in enumerate(responses):
        latency = int(_latency(rng, latency_kind))
        received = max(made + latency // 2, deaf_until)
        earns = False
        if received >= paused_until or (in_feeding == "counted" and len(commands) % 2):
            count += 1
            earns = {"VR": rng.random() < 0.2, "VI": received >= ready_at}.get(
                schedule, count >= ratio
            )
        if earns:
            arrives = received + latency // 2
            if index + 4 < n and made > deaf_until and rng.random() < stall_chance:
                overtaking = index + rng.integers(1, 4)
                arrives = deaf_until = int(rng.integers(*responses[overtaking : overtaking + 2]))
                if rng.random() < 0.5:  # before the host read the response, rather than after
                    received = arrives
            count, ready_at = 0, received + rng.exponential(2e6)
            paused_until = received + feeding_us
            commands.append(arrives)
            if pulses and arrives <= pulses[-1][1]:
                pulses[-1][1] = max(pulses[-1][1], arrives + feeding_us)
            else:
                pulses.append([arrives, arrives + feeding_us, made])
        reinforced.append(bool(earns))
        delays_ms.append((received - made) / 1000 + 4)

    # The device logs the first command after each response.
    logged = {}
    for arrives in sorted(commands):
        latest = responses[np.searchsorted(responses, arrives, "right") - 1]
        logged.setdefault(latest, max(0, arrives - latest - int(rng.integers(2, 9))))
    totals = {
        "dsl": "CRF" if schedule == "CRF" else f"{schedule} {ratio}",
        "reinforcer_duration_s": feeding_us / 1e6,
        "n_responses": n,
        "n_reinforcers": len(commands),
        "host_minus_device_ms": delays_ms,
        "device": {"kind": "report", "lat_us": list(logged.values())},
    }
    summary = {
        "ours": totals | {"reinforced": reinforced},
        "outcomes only": {"reinforced": reinforced},
        "totals only": totals,
    }.get(summary_kind)
    return Rig(responses, pulses, summary)
