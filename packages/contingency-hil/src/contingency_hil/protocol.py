"""Bytes to messages and back, in both wire formats. Nothing here touches a port."""

from __future__ import annotations

import json
import re
from math import isfinite
from typing import Any, NamedTuple

from .errors import DeviceError

MAX_LINE_BYTES = 1_000_000  # Our longest line, a full report, is 22 kB.
MAX_BAD_LINES_IN_A_ROW = 100
MAX_FEEDER_S = 30.0

# One response alone, exactly as the firmware spells it. The groups are its operandum and seq.
LONE_RESPONSE = {
    "json": re.compile(
        rb'\{"op":(\d),"ts":(?:0|[1-9]\d{0,11})\.\d{6},"kind":"response","seq":(0|[1-9]\d{0,11})\}\n'
    ),
    "rs": re.compile(rb"R (\d)()\n"),
}
_TEXT_RESPONSE = re.compile(rb"R\s+(\d{1,3})")


class Response(NamedTuple):
    operandum: int
    device_time_s: float | None = None  # The rs format has neither this nor seq.
    seq: int | None = None


Reply = dict[str, Any]  # Any other JSON object from the board.


def command(name: str, **fields: object) -> bytes:
    return json.dumps({"cmd": name, **fields}, separators=(",", ":")).encode() + b"\n"


def reinforcer_command(proto: str, operandum: int, duration_s: float) -> bytes:
    if proto == "rs":
        return b"D %d 1\n" % operandum
    return (
        json.dumps({"cmd": "reinforcer", "op": operandum, "duration": duration_s}).encode() + b"\n"
    )


class Decoder:
    """Takes the stream in pieces cut anywhere. Unreadable lines are counted and skipped."""

    def __init__(self) -> None:
        self.n_bad_lines = 0
        self.last_bad_line = b""
        self.tail = b""
        self.bad_in_a_row = 0

    def feed(self, chunk: bytes) -> list[Response | Reply]:
        *lines, self.tail = (self.tail + chunk).split(b"\n")
        messages: list[Response | Reply] = []
        for line in lines:
            if line := line.strip():
                try:
                    messages.append(_decode(line))
                    self.bad_in_a_row = 0
                except (ValueError, TypeError, KeyError, OverflowError, RecursionError):
                    self.n_bad_lines += 1
                    self.bad_in_a_row += 1
                    self.last_bad_line = line
        flooded = self.bad_in_a_row > MAX_BAD_LINES_IN_A_ROW or len(self.tail) > MAX_LINE_BYTES
        if flooded and not messages:
            raise self.garbage()
        return messages

    def garbage(self) -> DeviceError:
        sample = (self.last_bad_line or self.tail)[:30]
        return DeviceError(
            f"garbage on the line ({sample!r}); check that this is the chamber's port, "
            "and its firmware and baud rate"
        )


def _decode(line: bytes) -> Response | Reply:
    if match := _TEXT_RESPONSE.fullmatch(line):
        return Response(int(match[1]))
    message = _JSON.decode(line.decode())
    if not isinstance(message, dict):
        raise TypeError
    match message.get("kind"):
        case "response":
            seq = message.get("seq")
            seq = seq if isinstance(seq, int) and 0 <= seq < 2**62 else None
            return Response(int(message["op"]), _finite(message["ts"]), seq)
        case "pong":
            message["ts"] = _finite(message["ts"])
            message |= {key: int(message[key]) for key in ("id", "responses", "reinforcers")}
        case "report":
            numbers = [*message["lat_us"], message.get("dropped", 0)]
            if message["n"] != len(message["lat_us"]) or any(type(v) is not int for v in numbers):
                raise ValueError
    return message


def _finite(text: str) -> float:
    if not isfinite(number := float(text)):
        raise ValueError
    return number


_JSON = json.JSONDecoder(parse_float=_finite, parse_constant=_finite)
