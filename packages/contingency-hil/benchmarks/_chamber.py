"""What the latency benchmarks share."""

import statistics


def latencies_us(vcd):
    """Each feeder rise, from the first response since the one before: a stall counts in full."""
    found, since = [], None
    for line in vcd.read_text().splitlines():
        time, *changes = line.split()
        if "1b" in changes and since is None:
            since = int(time[1:])
        if "1a" in changes and since is not None:
            found.append(int(time[1:]) - since)
            since = None
    return found


def median_and_p99(values):
    return statistics.median(values), sorted(values)[int(0.99 * len(values))]
