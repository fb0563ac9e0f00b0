"""The models on a real mouse: against a wide search, and against aind-dynamic-foraging-models."""

import sys
import time
from pathlib import Path

import numpy as np

import contingency_matching as cm

MOUSE = Path(__file__).resolve().parents[4] / "shared/data/matching/mouse_FOR01.npz"
if not MOUSE.exists():
    sys.exit(f"this needs {MOUSE.name}")
with np.load(MOUSE) as mouse:
    answered = mouse["choice"] > 0
    sessions = {
        int(number): (mouse["choice"][kept].astype(int) - 1, (mouse["reward"][kept] > 0) * 1)
        for number in np.unique(mouse["session"])
        for kept in [answered & (mouse["session"] == number)]
    }


def wide_search(fit, rng):
    """The best of 48 climbs from random starts."""
    surface = fit.likelihood
    starts = np.tile(surface.default, (48, 1))
    low, high = surface.low[surface.shapes], surface.high[surface.shapes]
    starts[:, surface.shapes] = low + (high - low) * rng.random((48, len(low))) ** 2
    starts[:, surface.weights] *= rng.exponential(size=(48, len(surface.weights)))
    return surface.climb(starts).log_likelihood.max()


def against_the_peer():
    from aind_dynamic_foraging_models.generative_model import ForagerCollection

    start = time.process_time()
    fit = cm.fit_model("hattori2019", *sessions[20])
    assert fit.intervals
    ours = time.process_time() - start
    forager = ForagerCollection().get_preset_forager("Hattori2019", seed=0)
    start = time.process_time()
    theirs, _ = forager.fit(*sessions[20], DE_kwargs={"workers": 1, "seed": 0})
    peer = time.process_time() - start
    print(f"hattori2019: log L {fit.log_likelihood:.3f} in {ours:.3f} s, with its intervals")
    print(f"the peer: {theirs.log_likelihood:.3f} in {peer:.1f} s, {peer / ours:.0f}x as long")


for name in cm.MODELS:
    fits = [cm.fit_model(name, *trials) for trials in sessions.values()]
    short = [wide_search(fit, np.random.default_rng(0)) - fit.log_likelihood for fit in fits]
    print(f"{name}: within 0.05 in {np.sum(np.array(short) < 0.05)} of {len(fits)} sessions")
against_the_peer()
