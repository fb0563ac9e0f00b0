"""The conversation with a board around a session: greeting, pings and the report."""

from __future__ import annotations

from collections.abc import Callable, Iterator

from ..errors import DeviceError
from .clock import RESTARTED, BoardClock, Ping
from .link import Link
from .protocol import MAX_FEEDER_S, Decoder, Message, Reply, command

PROBE_EVERY_S = 1.0
PINGS_IN_A_BURST = 8
_SETTLE_S = 0.1
_IDENTIFY, _REPORT = command("identify"), command("report")
STOP, STOP_AFTER_PULSE = command("stop"), command("stop", pulse="finish")

OnMessage = Callable[[Message, float], object]  # Is also given the host's time.


class Board:
    """Works with this project's firmware and with the original, which cannot identify or ping."""

    def __init__(self, link: Link, timeout_s: float, interrupted: Callable[[], bool]) -> None:
        self.link, self.interrupted, self._timeout_s = link, interrupted, timeout_s
        self.decoder = Decoder()
        self.clock = BoardClock()
        self.identity: Reply | None = None
        self.report: Reply | None = None
        # The board's own counts, once it has stopped.
        self.n_responses_made: int | None = None
        self.n_reinforcers_taken: int | None = None
        self.next_probe_s = 0.0
        self.awaiting_pong = False
        self._running = self._expects_latencies = False
        self.has_fed_a_response = False  # Its report can no longer be empty.
        self._origin_ns = link.now_ns()
        self._ping_id, self._ping_sent_s = 0, 0.0
        self._n_unanswered_probes = 0

    def now_s(self) -> float:
        """The host's time since `start`, in whole microseconds like the board's."""
        return (self.link.now_ns() - self._origin_ns) // 1000 / 1e6

    def greet(self, proto: str, duration_s: float) -> None:
        """Stop the board, learn its firmware and pass over whatever it sent to an earlier host."""
        # Either firmware answers `report`, and only ours answers `identify` before it.
        # A half line may be left in either direction: the newline ends one, and the other spoils
        # only the first answer.
        hello = b"\n" + STOP + command("proto", p=proto, duration=duration_s)
        hello += 2 * _IDENTIFY + _REPORT
        give_up_s = self.now_s() + self._timeout_s
        answered = False
        while not answered:
            if self.interrupted():
                raise DeviceError("interrupted before the session began")
            if self.now_s() >= give_up_s:
                raise self._silence()
            self.link.write(hello)  # Again and again, for a board that is still starting.
            replies = self._listen(min(PROBE_EVERY_S, give_up_s - self.now_s()))
            answered = any(reply["kind"] == "report" for reply in replies)
        if self.identity is None:
            # That report may be an old one, with our answers still behind it.
            for reply in self._listen(_SETTLE_S):
                if reply["kind"] == "identity":
                    break

    def configure(self, traits: dict[str, float]) -> None:
        """Set the subject for the next session. With no traits, any firmware will do."""
        answer: Reply = {}
        if self.identity:
            self.link.write(command("subject", **traits))
            answer = self._await("subject")
            if not answer.get("ok"):
                raise DeviceError(f"the board refused this subject: {traits}")
        elif traits:
            raise DeviceError(
                "this board runs the original firmware, which has one operandum and a fixed pace; "
                "upload firmware/teensy41 for Conc, --levers, --period and --jitter"
            )
        if "levers" in traits and not answer.get("levers"):
            raise DeviceError("this board's firmware reads no levers; upload firmware/teensy41")

    def start(self) -> None:
        """Time 0 on both clocks."""
        self.decoder.n_bad_lines, self.decoder.last_bad_line = 0, b""
        self._origin_ns = self.link.now_ns()
        self.link.write(command("sync", t=0.0))
        self._running = True
        self.next_probe_s = 0.0 if self.identity else PROBE_EVERY_S

    def stop(self, *, finish_pulse: bool) -> None:
        self._running = False
        self.link.write(STOP_AFTER_PULSE if finish_pulse else STOP)

    def note(self, reply: Reply, now_s: float) -> None:
        """Take in a reply. Raises DeviceError if it shows that the board has left the session."""
        if reply["kind"] == "identity":
            self.identity = {key: value for key, value in reply.items() if key != "kind"}
        elif reply["kind"] == "report" and self._running:
            if self._expects_latencies and not reply["n"]:  # All that the original lets on.
                raise DeviceError(RESTARTED)
        elif reply["kind"] == "pong" and self.awaiting_pong and reply["id"] == self._ping_id:
            if self._running and reply.get("stopped"):
                raise DeviceError(RESTARTED)
            self.awaiting_pong = False
            self.clock.add_ping(Ping(self._ping_sent_s, reply["ts"], now_s))
            if len(self.clock.pings) < PINGS_IN_A_BURST:
                self.next_probe_s = now_s

    def heard(self, now_s: float) -> None:
        self._n_unanswered_probes = 0
        if not self.identity:  # A report is long, so ask for one only when the line is quiet.
            self.next_probe_s = now_s + PROBE_EVERY_S

    def probe(self, now_s: float) -> None:
        """Ask for a sign of life, or raise if none has come for too long."""
        # Counted in probes, so that the host's own stall does not pass for the board's silence.
        interval_s = min(PROBE_EVERY_S, self._timeout_s)
        if self._n_unanswered_probes * interval_s >= self._timeout_s:
            raise self._silence()
        self._n_unanswered_probes += 1
        self.next_probe_s = self.now_s() + interval_s
        if self.identity:
            self._ping()
        else:
            self._expects_latencies = self.has_fed_a_response
            self.link.write(_REPORT)

    def fetch_report(self, on_message: OnMessage) -> None:
        """After `stop`: take the lines still on their way, the board's counts and its report."""
        pongs, fed_by_s = 0, self.now_s() + MAX_FEEDER_S
        while self.identity and pongs < PINGS_IN_A_BURST:
            self._ping()
            pong = self._await("pong", on_message)
            self.n_responses_made, self.n_reinforcers_taken = pong["responses"], pong["reinforcers"]
            # Closing the port ends a pulse, and the last reinforcer should have its full width.
            if pong.get("feeding") and not self.interrupted() and self.now_s() < fed_by_s:
                self._pass_time(0.005, on_message)
            else:
                pongs += 1
        if not self.identity:  # The answer to a probe must not pass for the last report.
            self._pass_time(_SETTLE_S, on_message)
        self.link.write(_REPORT)
        self.report = self._await("report", on_message)

    def _pass_time(self, time_s: float, on_message: OnMessage) -> None:
        for _ in self._listen(time_s, on_message):
            pass

    def _ping(self) -> None:
        self._ping_id += 1
        line = command("ping", id=self._ping_id)
        self._ping_sent_s, self.awaiting_pong = self.now_s(), True
        self.link.write(line)

    def _await(self, kind: str, on_message: OnMessage | None = None) -> Reply:
        for message in self._listen(self._timeout_s, on_message):
            if message["kind"] == kind and message.get("id", self._ping_id) == self._ping_id:
                return message
        raise self._silence()

    def _listen(self, time_s: float, on_message: OnMessage | None = None) -> Iterator[Reply]:
        until_s = self.now_s() + time_s
        while (left_s := until_s - self.now_s()) > 1e-6:
            chunk = self.link.read(min(left_s, self.link.longest_wait_s))
            now_s, replies = self.now_s(), []
            for message in self.decoder.feed(chunk):
                if isinstance(message, dict):
                    self.note(message, now_s)
                    replies.append(message)
                elif on_message:
                    on_message(message, now_s)
            yield from replies

    def _silence(self) -> DeviceError:
        if self.decoder.bad_in_a_row or len(self.decoder.tail) > 100:
            return self.decoder.garbage()
        return DeviceError(
            f"the board did not answer for {self._timeout_s:g} s; check the cable, and that it "
            "runs the chamber firmware"
        )
