"""Time rivals in turn, so that a busy spell hits them alike."""

import time


def fastest(*jobs, rounds):
    """Each job's shortest time in seconds."""
    best = [float("inf")] * len(jobs)
    for _ in range(rounds):
        for index, job in enumerate(jobs):
            start = time.perf_counter()
            result = job()
            best[index] = min(best[index], time.perf_counter() - start)
            del result
    return best


def show(what, ours_s, peer, peer_s):
    ratio = peer_s / ours_s
    print(f"{what}: {ours_s:.3f} s; {peer} {peer_s:.3f} s; {ratio:.2f}x as fast", flush=True)
