"""The device's latency report, and the host's summary that may be wrapped round it."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from typing import Any, TypeAlias

import numpy as np

from ..capture import Flags, Floats
from ..errors import VcdError
from ..formats.source import Source, opened
from .lines import MAX_EVENTS

ReportSource: TypeAlias = Source | Mapping[str, Any] | Sequence[float] | Floats

LOG_SIZE = 2000  # the firmware keeps this many latencies, and drops later ones
MAX_REPORT_BYTES = 256 << 20


@dataclass(frozen=True)
class Report:
    """What a host's summary or a device's report says about the levers being analysed.

    Attributes:
        latencies_us: The device's time from the latest response to each command. It keeps the
            first 2,000.
        log_is_full: The device dropped the entries after these.
        reinforced: For each response, whether the host reinforced it.
        receipt_delays_us: For each response, how long it took to reach the host, plus an unknown
            offset between the two clocks.
        n_responses: The responses that the host counted.
        n_reinforcers: The reinforcers that it gave for them.
        reinforcer_duration_s: The feeder time that it commanded.
        n_lost_lines: Responses that never reached the host.
        n_timed_reinforcers: Reinforcers earned by time alone, as on FT or DRO.
        was_unanswered: The host asked for the device's report, and none came.
    """

    latencies_us: Floats | None = None
    log_is_full: bool = False
    reinforced: Flags | None = None
    receipt_delays_us: Floats | None = None
    n_responses: int | None = None
    n_reinforcers: int | None = None
    reinforcer_duration_s: float | None = None
    n_lost_lines: int = 0
    n_timed_reinforcers: int = 0
    was_unanswered: bool = False


def operandum_of(response_signals: Sequence[str]) -> int | None:
    """The chamber marks its second operandum on D3. Several levers take the whole summary."""
    if len(response_signals) != 1:
        return None
    return int(response_signals[0].upper().rpartition(".")[2] == "D3")


def read_report(source: ReportSource, operandum: int | None = 0) -> Report:
    """Read a host's summary or a device's report.

    Args:
        source: A JSON file or stream, the object in one, or a list of the device's microseconds.
            A file may be up to 256 MB.
        operandum: Whose responses to keep, in a summary that lists operanda. None keeps all.

    Returns:
        A report to pass to `analyze` as `device_report`.

    Raises:
        VcdError: The source cannot be read, or is neither a summary nor a report.
    """
    if isinstance(source, Mapping):
        return _parse(source, operandum)
    if isinstance(source, list | tuple | np.ndarray):
        return _parse({"lat_us": np.asarray(source).tolist()}, operandum)
    with opened(source) as stream:  # type: ignore[arg-type]
        if len(text := stream.read(MAX_REPORT_BYTES + 1)) > MAX_REPORT_BYTES:
            raise VcdError(f"a report of over {MAX_REPORT_BYTES >> 20} MB is not read")
        try:
            data = json.loads(text)
        except (ValueError, RecursionError) as error:
            raise VcdError(f"the device report is not JSON ({error})") from error
        return _parse(data, operandum)


def _numbers(data: Mapping[str, Any], key: str) -> Floats | None:
    if (values := data.get(key)) is None:
        return None
    if isinstance(values, np.ndarray):
        values = values.tolist()
    if not isinstance(values, list) or not all(
        isinstance(value, int | float) and abs(value) < 1e15 for value in values
    ):
        raise VcdError(f'"{key}" must be a list of numbers or booleans, with no null or text')
    return np.array(values, np.float64)


def _count(data: Mapping[str, Any], key: str) -> int | None:
    value = data.get(key)
    return value if isinstance(value, int) and 0 <= value <= MAX_EVENTS else None


def _seconds(data: Mapping[str, Any], key: str) -> float | None:
    value = data.get(key)
    return value if isinstance(value, int | float) and 0 < value < 1e6 else None


def _implied_outcomes(data: Mapping[str, Any]) -> Flags | None:
    """contingency-bench lists no outcomes, but its totals may show that each was reinforced."""
    n_responses, n_reinforcers = _count(data, "n_responses"), _count(data, "n_reinforcers")
    if n_responses is None or n_reinforcers not in (None, n_responses):
        return None
    if "dsl" in data:
        is_crf = str(data["dsl"]).replace(" ", "").upper() in ("CRF", "FR1")
    else:
        is_crf = n_reinforcers is not None
    return np.ones(n_responses, np.bool_) if is_crf else None


def _parse(data: object, operandum: int | None) -> Report:
    if not isinstance(data, Mapping) or not {"lat_us", "device", "reinforced"} & data.keys():
        raise VcdError('expected {"kind": "report", "lat_us": [...]}, bare or under "device"')
    if data.get("format_version", 1) != 1:
        raise VcdError("this summary's format_version is not 1; upgrade contingency-vcd")
    device = data.get("device", data)
    if device is not None and not isinstance(device, Mapping):
        raise VcdError('"device" must hold the report, {"kind": "report", "lat_us": [...]}')
    latencies_us = _numbers(device or {}, "lat_us")
    if latencies_us is None and device is not None and data.get("reinforced") is None:
        raise VcdError('the report holds neither "lat_us" nor "reinforced"')
    listed, lost = _numbers(data, "reinforced"), _numbers(data, "lost_seq")
    reinforced = _implied_outcomes(data) if listed is None else listed != 0
    n_responses, n_reinforcers = _count(data, "n_responses"), _count(data, "n_reinforcers")
    n_timed, n_lost = 0, 0 if lost is None else len(lost)
    if reinforced is not None:
        n_timed = max((n_reinforcers or 0) - int(reinforced.sum()), 0)
        n_responses, n_reinforcers = len(reinforced), int(reinforced.sum())
    elif operandum is not None and str(data.get("dsl")).startswith("Conc"):
        n_responses = n_reinforcers = None  # these totals include the other lever's
    delays_us = _numbers(data, "host_minus_device_ms")
    if delays_us is not None:
        delays_us = delays_us * 1000 if len(delays_us) == n_responses and not n_lost else None
    report = Report(
        latencies_us=latencies_us,
        log_is_full=latencies_us is not None and len(latencies_us) == LOG_SIZE,
        reinforced=reinforced,
        receipt_delays_us=delays_us,
        n_responses=n_responses,
        n_reinforcers=n_reinforcers,
        reinforcer_duration_s=_seconds(data, "reinforcer_duration_s"),
        n_lost_lines=n_lost,
        n_timed_reinforcers=n_timed,
        was_unanswered=device is None,
    )
    return report if operandum is None else _of_one_operandum(report, data, operandum)


def _of_one_operandum(report: Report, data: Mapping[str, Any], operandum: int) -> Report:
    """Leave out the other levers' entries, where the summary says whose each response is."""
    reinforced, operanda = report.reinforced, data.get("operandum")
    if reinforced is None or not isinstance(operanda, list):
        return report
    if len(operanda) != len(reinforced):
        raise VcdError('"operandum" and "reinforced" differ in length')
    ours = np.array([each == operandum for each in operanda], np.bool_)
    if data.get("n_feeders") == 1 and reinforced[~ours].any():
        raise VcdError(
            "both levers were reinforced from one feeder; give --response-signal for each"
        )
    latencies_us, delays_us = report.latencies_us, report.receipt_delays_us
    n_logged = min(reinforced.sum(), LOG_SIZE)
    if (
        latencies_us is not None
        and not report.n_timed_reinforcers
        and len(latencies_us) == n_logged
    ):
        latencies_us = latencies_us[ours[reinforced][:n_logged]]
    return replace(
        report,
        latencies_us=latencies_us,
        reinforced=reinforced[ours],
        receipt_delays_us=None if delays_us is None else delays_us[ours],
        n_responses=int(ours.sum()),
        n_reinforcers=int(reinforced[ours].sum()),
    )
