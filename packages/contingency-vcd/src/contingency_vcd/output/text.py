"""Results as plain text. ASCII apart from the user's own names, so any console can show it."""

from collections.abc import Mapping, Sequence
from typing import Any

from ..capture import Capture
from ..latency.intervals import QUANTILES, Difference, compare
from ..latency.result import Analysis, Interval
from ..latency.stats import Stats
from ..units import show_rate, show_time

_STATS = {
    "latency": "latency_us",
    "  lower bounds": "doubtful_us",
    "feeder width": "width_us",
    "analyzer - device": "device_diff_us",
}
_COUNTS = {
    "responses": "n_responses",
    "feeder pulses": "n_feeder_pulses",
    "unreinforced": "n_unreinforced",
    "unanswered": "n_unanswered",
    "stalled": "n_stalled",
    "extra pulses": "n_extra_pulses",
    "bounces": "n_bounces",
    "width mismatches": "width_mismatches",
}


def printable(name: str) -> str:
    """A name from a file must not reach the terminal as an escape sequence."""
    return name if name.isprintable() else repr(name)


def _table(rows: Sequence[Sequence[str]], n_left: int = 1) -> str:
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    return "\n".join(
        "  ".join(
            cell.ljust(width) if column < n_left else cell.rjust(width)
            for column, (cell, width) in enumerate(zip(row, widths, strict=True))
        ).rstrip()
        for row in rows
    )


def _number(value: float) -> str:
    return f"{round(value, 3) or value:.12g}"


def _interval(interval: Interval) -> str:
    return " to ".join("?" if end is None else _number(end) for end in interval)


def _statistics(stats: Stats | None) -> list[str]:
    return [_number(value) for value in vars(stats).values()] if stats else ["0", *"-----"]


def differences(results: Mapping[str, Analysis]) -> dict[str, dict[str, Difference]]:
    """Each later recording minus the first, where both have latencies."""
    (_, first), *others = results.items()
    return {
        name: compare(first, each) for name, each in others if first.latency_us and each.latency_us
    }


def _interval_table(results: Mapping[str, Analysis]) -> str:
    several = len(results) > 1
    rows = [["95% interval", *QUANTILES]]
    for name, each in results.items():
        if each.latency_us:
            label = printable(name) if several else "latency"
            rows.append([label, *map(_interval, each.latency_ci_us.values())])
    for name, by_quantile in differences(results).items():
        label = f"{printable(name)} - {printable(next(iter(results)))}"
        cells = [
            f"{_number(each.estimate)} ({_interval(each.ci)})" for each in by_quantile.values()
        ]
        rows.append([label, *cells])
    return _table(rows) if len(rows) > 1 else ""


def latency_tables(results: Mapping[str, Analysis]) -> str:
    """The counts, with a column for each recording; then the statistics and their intervals."""
    names, analyses = [printable(name) for name in results], list(results.values())
    resolutions_us = [each.resolution_us for each in analyses]
    counts = [
        ["recording", *names],
        ["length", *(show_time(each.duration_s) for each in analyses)],
        ["resolution", *(show_time(us / 1e6) if us else "unknown" for us in resolutions_us)],
    ]
    for label, key in _COUNTS.items():
        values = [getattr(each, key) for each in analyses]
        if any(values) or key in ("n_responses", "n_feeder_pulses"):
            counts.append([label, *map(str, values)])
    several = len(results) > 1
    recordings = [[name] if several else [] for name in names]
    heading = ["microseconds", ""] if several else ["microseconds"]
    rows = [[*heading, "count", "median", "p95", "p99", "min", "max"]]
    for label, key in _STATS.items():
        for recording, analysis in zip(recordings, analyses, strict=True):
            if (stats := getattr(analysis, key)) or key == "latency_us":
                rows.append([label, *recording, *_statistics(stats)])
            if key == "latency_us" and len(analysis.lever_latency_us) > 1:
                for lever, stats in analysis.lever_latency_us.items():
                    rows.append([f"  {printable(lever)}", *recording, *_statistics(stats)])
    notes = labelled({name: each.notes for name, each in results.items()})
    parts = [_table(counts), _table(rows, len(heading)), _interval_table(results)]
    parts.append("\n".join(f"Note: {note}" for note in notes))
    return "\n\n".join(filter(None, parts))


def labelled(messages: Mapping[str, list[str]]) -> list[str]:
    """The messages of each recording, headed by its name if there are several recordings."""
    return [
        f"{printable(name)}: {text}" if len(messages) > 1 else text
        for name in messages
        for text in messages[name]
    ]


def latency_json(results: Mapping[str, Analysis], warnings: list[str]) -> dict[str, Any]:
    """What `latency --json` prints."""
    recordings = [{"file": name} | result.to_dict() for name, result in results.items()]
    if len(recordings) == 1:
        return recordings[0]
    return {
        "format_version": 1,
        "recordings": recordings,
        "differences_us": {
            name: {quantile: vars(value) for quantile, value in by_quantile.items()}
            for name, by_quantile in differences(results).items()
        },
        "warnings": warnings,
    }


def contents(capture: Capture) -> dict[str, Any]:
    """What `signals --json` prints."""
    return {
        "format_version": 1,
        "format": capture.format,
        "tick_s": capture.tick_s,
        "sample_rate_hz": float(capture.sample_rate_hz) if capture.sample_rate_hz else None,
        "duration_s": capture.duration_s,
        "signals": [
            {
                "name": name,
                "initial": "01x"[signal.levels[0]] if len(signal.levels) else None,
                "rising": len(signal.rising),
                "falling": len(signal.falling),
                "first_rising_tick": int(signal.rising[0]) if len(signal.rising) else None,
                "last_rising_tick": int(signal.rising[-1]) if len(signal.rising) else None,
            }
            for name, signal in capture.items()
        ],
        "not_logic": list(capture.not_logic),
        "warnings": list(capture.warnings),
    }


def contents_table(capture: Capture) -> str:
    def when(tick: int | None) -> str:
        if tick is None:
            return "-"
        return show_time(tick * capture.timescale_s) if capture.timescale_s else f"{tick} ticks"

    rate = show_rate(capture.sample_rate_hz) if capture.sample_rate_hz else "not stated"
    tick = when(1) if capture.timescale_s else "not stated"
    length = when(capture.end_tick - capture.start_tick)
    rows = [["signal", "initial", "rising", "falling", "first rise", "last rise"]]
    for signal in contents(capture)["signals"]:
        name, initial, rising, falling, first, last = signal.values()
        rows.append(
            [printable(name), initial or "-", str(rising), str(falling), when(first), when(last)]
        )
    parts = [f"{capture.format}, length {length}, sample rate {rate}, tick {tick}", _table(rows)]
    if capture.not_logic:
        parts.append(f"Not one-bit logic: {', '.join(map(printable, capture.not_logic))}")
    return "\n\n".join(parts)
