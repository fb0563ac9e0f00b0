"""From a `Capture` and the host's summary to latencies and findings."""
