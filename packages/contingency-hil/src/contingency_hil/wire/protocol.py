"""Bytes to messages and back, in both wire formats. Nothing here touches a port."""

from __future__ import annotations

import json
import re
from math import isfinite
from typing import Any, NamedTuple

from ..errors import DeviceError

MAX_LINE_BYTES = 1_000_000  # Our longest line, a full report, is 22 kB.
MAX_BAD_LINES_IN_A_ROW = 100
MAX_FEEDER_S = 30.0
MAX_OPERANDUM = 999
LOG_CAPACITY = 2000  # Latencies that a board keeps.
IGNORED_PRESS = "ignored_press"  # The kind of a lever press while the simulated subject runs.
QUOTED_BYTES = 200
_REPLY_KINDS = ("identity", "subject", "pong", "report")

# One response alone, exactly as the firmware spells it. The groups are its operandum, ts and seq.
LONE_RESPONSE = {
    "json": re.compile(
        rb'\{"op":(\d),"ts":((?:0|[1-9]\d{0,11})\.\d{6}),'
        rb'"kind":"response","seq":(0|[1-9]\d{0,11})\}\n'
    ),
    "rs": re.compile(rb"R (\d)()()\n"),
}
_TEXT_RESPONSE = re.compile(rb"R\s+(\d{1,3})")


class Response(NamedTuple):
    operandum: int
    device_time_s: float | None = None  # The rs format has neither this nor seq.
    seq: int | None = None


class OtherLine(NamedTuple):
    """An event of a kind that no schedule takes, or a line that cannot be read."""

    kind: str
    text: str  # Its start, in printable ASCII.
    device_time_s: float | None = None
    readable: bool = True


Reply = dict[str, Any]  # The board's answer to a command.
Message = Response | Reply | OtherLine


def command(name: str, **fields: object) -> bytes:
    return json.dumps({"cmd": name, **fields}, separators=(",", ":")).encode() + b"\n"


def reinforcer_command(proto: str, operandum: int, duration_s: float) -> bytes:
    if proto == "rs":
        return b"D %d 1\n" % operandum
    return (
        json.dumps({"cmd": "reinforcer", "op": operandum, "duration": duration_s}).encode() + b"\n"
    )


class Decoder:
    """Takes the stream in pieces cut anywhere. An unreadable line is counted and passed on."""

    def __init__(self) -> None:
        self.n_bad_lines = 0
        self.last_bad_line = b""
        self.tail = b""
        self.bad_in_a_row = 0

    def feed(self, chunk: bytes) -> list[Message]:
        *lines, self.tail = (self.tail + chunk).split(b"\n")
        messages: list[Message] = []
        any_readable = False
        for line in lines:
            if line := line.strip():
                try:
                    messages.append(_decode(line))
                    self.bad_in_a_row, any_readable = 0, True
                except (ValueError, TypeError, KeyError, OverflowError, RecursionError):
                    self.n_bad_lines += 1
                    self.bad_in_a_row += 1
                    self.last_bad_line = line
                    messages.append(OtherLine("unreadable", printable(line), readable=False))
        flooded = self.bad_in_a_row > MAX_BAD_LINES_IN_A_ROW or len(self.tail) > MAX_LINE_BYTES
        if flooded and not any_readable:
            raise self.garbage()
        return messages

    def garbage(self) -> DeviceError:
        sample = (self.last_bad_line or self.tail)[:30]
        return DeviceError(
            f"garbage on the line ({sample!r}); check that this is the chamber's port, "
            "and its firmware and baud rate"
        )


def printable(line: bytes) -> str:
    """The start of a line, with nothing in it that a terminal would act on."""
    return repr(line[:QUOTED_BYTES])[2:-1]


def _decode(line: bytes) -> Message:
    if match := _TEXT_RESPONSE.fullmatch(line):
        return Response(int(match[1]))
    message = _JSON.decode(line.decode())
    if not isinstance(message, dict):
        raise TypeError
    match kind := message.get("kind"):
        case "response":
            if not 0 <= int(message["op"]) <= MAX_OPERANDUM:
                raise ValueError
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
    if kind in _REPLY_KINDS:
        return message
    name, stamp = printable(str(kind or "other").encode(errors="replace")), message.get("ts")
    return OtherLine(name, printable(line), stamp if isinstance(stamp, float) else None)


def _finite(text: str) -> float:
    if not isfinite(number := float(text)):
        raise ValueError
    return number


_JSON = json.JSONDecoder(parse_float=_finite, parse_constant=_finite)
