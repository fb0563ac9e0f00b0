"""The device's latency report, and the host's summary that may be wrapped round it."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias

import numpy as np

from .capture import Flags, Floats
from .errors import VcdError
from .source import Source, opened

ReportSource: TypeAlias = Source | Mapping[str, Any] | Sequence[float] | Floats

LOG_SIZE = 2000  # the firmware keeps this many latencies, and drops later ones
MAX_REPORT_BYTES = 256 << 20


@dataclass(frozen=True)
class Report:
    """For one operandum. `reinforced` and `receipt_delays_us` have an entry for each response."""

    latencies_us: Floats | None = None
    log_is_full: bool = False
    reinforced: Flags | None = None
    receipt_delays_us: Floats | None = None  # plus an unknown offset between the two clocks
    n_lost_lines: int = 0
    n_timed_reinforcers: int = 0  # earned by time alone, as on FT or DRO
    n_crf_responses: int | None = None  # if the settings or totals show that each was reinforced
    was_unanswered: bool = False  # the host asked for the device's report, and none came


def operandum_of(response_signal: str) -> int:
    """The chamber marks its second operandum's responses on D3."""
    return int(response_signal.upper().rpartition(".")[2] == "D3")


def read_report(source: ReportSource, operandum: int = 0) -> Report:
    """Read a JSON file, the object in one, or a plain list of the device's microseconds."""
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
    if not isinstance(values, list) or not all(
        isinstance(value, int | float) and abs(value) < 1e15 for value in values
    ):
        raise VcdError(f'"{key}" must be a list of numbers or booleans, with no null or text')
    return np.array(values, np.float64)


def _n_crf_responses(data: Mapping[str, Any]) -> int | None:
    """contingency-bench lists no outcomes, but on CRF each response earned a reinforcer."""
    if not isinstance(n_responses := data.get("n_responses"), int):
        return None
    if "dsl" in data:
        is_crf = str(data["dsl"]).replace(" ", "").upper() in ("CRF", "FR1")
    else:
        is_crf = n_responses == data.get("n_reinforcers")
    return n_responses if is_crf else None


def _parse(data: object, operandum: int) -> Report:
    if not isinstance(data, Mapping) or not {"lat_us", "device", "reinforced"} & data.keys():
        raise VcdError('expected {"kind": "report", "lat_us": [...]}, bare or under "device"')
    if data.get("format_version", 1) != 1:
        raise VcdError("this summary's format_version is not 1; upgrade contingency-vcd")
    device = data.get("device", data)
    if device is not None and not isinstance(device, Mapping):
        raise VcdError('"device" must hold the report, {"kind": "report", "lat_us": [...]}')
    latencies = _numbers(device or {}, "lat_us")
    if latencies is None and device is not None and data.get("reinforced") is None:
        raise VcdError('the report holds neither "lat_us" nor "reinforced"')
    is_full = latencies is not None and len(latencies) == LOG_SIZE
    flags, lost = _numbers(data, "reinforced"), _numbers(data, "lost_seq")
    reinforced = None if flags is None else flags != 0
    delays = _numbers(data, "host_minus_device_ms")
    n_timed, n_lost = 0, 0 if lost is None else len(lost)
    n_crf = _n_crf_responses(data) if reinforced is None else None
    if n_lost or delays is None or len(delays) != (n_crf if flags is None else len(flags)):
        delays = None
    if reinforced is not None:
        if isinstance(n_reinforcers := data.get("n_reinforcers"), int):
            n_timed = max(n_reinforcers - int(reinforced.sum()), 0)
        if isinstance(operanda := data.get("operandum"), list):
            if len(operanda) != len(reinforced):
                raise VcdError('"operandum" and "reinforced" differ in length')
            ours = np.array([each == operandum for each in operanda], np.bool_)
            n_logged = min(reinforced.sum(), LOG_SIZE)
            if latencies is not None and not n_timed and len(latencies) == n_logged:
                latencies = latencies[ours[reinforced][: len(latencies)]]
            reinforced, delays = reinforced[ours], None if delays is None else delays[ours]
    return Report(
        latencies,
        is_full,
        reinforced,
        None if delays is None else delays * 1000,
        n_lost,
        n_timed,
        n_crf,
        device is None,
    )
