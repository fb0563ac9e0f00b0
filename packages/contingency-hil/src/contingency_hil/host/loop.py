"""The loop between a board and a session. It reacts first and records afterwards.

The session runs on the board's clock, and moves on only when a line from the board shows that a
time has come. Lines arrive in order, so no response made before that time can still be on its
way, and a stall of the host or of the line changes no decision. When a timer falls due, the host
pings to get such a line.
"""

from __future__ import annotations

import os
from collections import Counter
from collections.abc import Callable
from math import inf

from ..errors import HilError, LogError
from ..logs import okl
from ..logs.files import Output
from ..schedules.session import Reinforcer, Session
from ..schedules.simple import EPSILON_S
from ..wire.board import Board
from ..wire.clock import STAMP_SLACK_S
from ..wire.protocol import LONE_RESPONSE, Message, OtherLine, Response, reinforcer_command
from .feeders import Feeders
from .ledger import Ledger, unwrapped

LATE_S = 0.05  # A reinforcer sent later than this after it was due is noted in the log.

# The kernel thread that carries bytes to and from the port may be waiting for this very core.
# Without yielding, a spinning host holds it up for milliseconds.
_yield_core: Callable[[], None] = getattr(os, "sched_yield", lambda: None)


class Loop:
    """Runs one session on a board, and keeps the counts that the summary reports."""

    def __init__(
        self,
        board: Board,
        session: Session,
        proto: str,
        log: Output | None,
        progress: Callable[[int], object],
        *,
        levers: bool,
    ) -> None:
        self.ledger = Ledger()
        self.stopped: str | None = None  # Why the session ended early, or has no report.
        self.elapsed_s = 0.0
        self.n_other_responses = self.n_delayed_reinforcers = self.n_implausible_stamps = 0
        self.other_events: Counter[str] = Counter()
        self._board, self._session, self._log, self._progress = board, session, log, progress
        self._proto, self._levers = proto, levers
        self._operanda = range(session.program.n_operanda)
        self._last_stamps_s: dict[int, float] = {}  # By operandum.
        self._n_skips_noted = self._n_losses_noted = 0
        duration_s = session.reinforcer_duration_s
        commands = [reinforcer_command(proto, each, duration_s) for each in self._operanda]
        self._feeders = Feeders(board, commands, duration_s, spaced=levers)

    def run(self, max_duration_s: float, *, spin: bool) -> None:
        """However this ends, the board is stopped if it can be reached and the rows are written."""
        reachable = True
        try:
            self._board.start()
            self._serve(max_duration_s, self._spin if spin else self._board.link.read)
        except (HilError, OSError) as error:
            reachable = isinstance(error, LogError)
            self.stopped = describe(error)
        finally:
            self.elapsed_s = self._board.now_s()
            self._session.halt(self.elapsed_s - self._board.clock.offset_s)
            self._feeders.waiting.clear()
            self._wind_down(reachable)

    def _serve(self, max_duration_s: float, read: Callable[[float], bytes]) -> None:
        board, session, feeders = self._board, self._session, self._feeders
        progress_due_s = 0.0
        while True:
            wake_s = min(self._timer_s(), feeders.due_s, board.next_probe_s, max_duration_s)
            before_s = board.now_s()
            chunk, now_s = self._wait_and_react(read, wake_s)
            if chunk:
                self._take(board.decoder.feed(chunk), now_s)
            elif not board.identity and self._timer_s() <= before_s + EPSILON_S:
                # The original firmware cannot ping, so an empty line has to do as the evidence.
                self._advance(before_s - board.clock.offset_s)
            if feeders.waiting:
                self._deliver([])
            if session.rows:
                self._record()
            if session.finished and not feeders.waiting:
                return
            if board.interrupted():
                self.stopped = "interrupted"
                return
            if now_s + EPSILON_S >= max_duration_s:
                self.stopped = f"the time limit of {max_duration_s:g} s passed (--max-duration)"
                return
            ping_s = self._timer_s() if board.identity else inf
            if now_s + EPSILON_S >= min(board.next_probe_s, ping_s):
                board.probe(now_s)
            if now_s >= progress_due_s:
                self._progress(session.n_reinforcers)
                progress_due_s = now_s + 1

    def _timer_s(self) -> float:
        """When the session's next timer is due, on the host's clock. One ping at a time."""
        if self._board.awaiting_pong:
            return inf
        return self._session.due_s + self._board.clock.offset_s

    def _wait_and_react(self, read: Callable[[float], bytes], wake_s: float) -> tuple[bytes, float]:
        """Wait for input. If it is a response already known to pay, send the command at once.

        After a sleep the processor's caches are cold, and stepping the session takes as long as
        the rest of the round trip. So it is asked beforehand, and stepped afterwards.
        """
        board, session, feeders = self._board, self._session, self._feeders
        clock, write, offset_s = board.now_s, board.link.write, board.clock.offset_s
        recognise = LONE_RESPONSE[self._proto].fullmatch
        seq = b"%d" % (self.ledger.last_seq + 1) if self._proto == "json" else b""
        # By the operandum and seq of the next line: from when it would pay, and the command.
        set_up: dict[tuple[bytes, ...], tuple[float, bytes]] = {}
        if not board.decoder.tail and not feeders.waiting:
            for operandum, line in enumerate(feeders.commands):
                from_s = max(session.set_up_s(operandum), session.now_s)
                set_up[b"%d" % operandum, seq] = from_s, line
        # The second bound leaves a damaged stamp to the slow path.
        until_s = min(session.due_s - 2 * EPSILON_S, clock() - offset_s + STAMP_SLACK_S / 2)
        free_s = feeders.free_s

        chunk = read(min(max(wake_s - clock(), 0.0), board.link.longest_wait_s))
        now_s = clock()
        if match := recognise(chunk):
            from_s, line = set_up.get(match.group(1, 3), (inf, b""))
            if from_s <= float(match[2] or now_s - offset_s) < until_s and now_s >= free_s:
                write(line)
                board.link.make_way()
                feeders.sent_ahead = True
        return chunk, now_s

    def _spin(self, wait_s: float) -> bytes:
        read, clock = self._board.link.read, self._board.now_s
        until_s = clock() + wait_s
        while not (chunk := read(0)) and clock() < until_s:
            _yield_core()
        return chunk

    def _take(self, messages: list[Message], now_s: float) -> None:
        board = self._board
        for message in messages:
            if isinstance(message, Response):
                self._respond(message, now_s)
            elif isinstance(message, OtherLine):
                self._log_other_line(message, now_s)
                if not message.readable:
                    continue
            else:
                board.note(message, now_s)
                if message["kind"] == "pong":
                    self._advance(self._time_made_s(message["ts"], now_s))
            board.heard(now_s)

    def _time_made_s(self, stamp_s: float | None, now_s: float, after_s: float = -inf) -> float:
        """The board's stamp, or the time of arrival where there is none to believe."""
        reached_s, arrived_s = self._session.now_s, now_s - self._board.clock.offset_s
        if stamp_s is not None:
            if max(after_s, reached_s - STAMP_SLACK_S) < stamp_s <= arrived_s + STAMP_SLACK_S:
                return max(stamp_s, reached_s)
            self.n_implausible_stamps += 1
        return max(arrived_s, reached_s)

    def _advance(self, time_s: float) -> None:
        """One timer at a time, since each delivery tells the session how late the host is."""
        session = self._session
        while session.due_s < time_s:
            self._deliver(session.advance(session.due_s))
        self._deliver(session.advance(max(time_s, session.now_s)))
        if n_skipped := session.n_skipped_reinforcers - self._n_skips_noted:
            self._note(okl.SKIPPED_REINFORCERS, str(n_skipped))
            self._n_skips_noted += n_skipped

    def _respond(self, response: Response, now_s: float) -> None:
        board, session = self._board, self._session
        operandum, stamp_s, seq = response
        if seq == self.ledger.last_seq:  # The same line twice is one response.
            board.decoder.n_bad_lines += 1
            return
        if stamp_s is not None and not board.identity:
            stamp_s = unwrapped(stamp_s, now_s)
            response = Response(operandum, stamp_s, seq)
        made_s = self._time_made_s(stamp_s, now_s, after_s=self._last_stamps_s.get(operandum, -inf))
        if stamp_s is not None:
            self._last_stamps_s[operandum] = stamp_s
        if made_s == stamp_s and not board.identity:
            board.clock.add_stamp(made_s, now_s)
        given = []
        try:
            self._advance(made_s)
            if seq is not None and seq > self.ledger.last_seq + 1:
                self._note_losses(seq - self.ledger.last_seq - 1)
        finally:  # Even if the line has just failed, this response was made.
            if operandum in self._operanda:
                given = session.respond(made_s, operandum, stamp_s)
            else:
                self.n_other_responses += 1
                session.advance(made_s)
                session.log_response(operandum, stamp_s)
            self.ledger.add(response, now_s, reinforced=bool(given) and given[-1].earned)
        self._deliver(given)

    def _log_other_line(self, line: OtherLine, now_s: float) -> None:
        if line.device_time_s is not None:
            self._advance(self._time_made_s(line.device_time_s, now_s))
        if line.readable:
            self.other_events[line.kind] += 1
        self._note(f"board:{line.kind}", line.text)

    def _deliver(self, reinforcers: list[Reinforcer]) -> None:
        session = self._session
        self._feeders.waiting += reinforcers
        for reinforcer, sent_s in self._feeders.send_waiting():
            # At once, or the simulated subject would get in one more response.
            if session.n_reinforcers == session.target_reinforcers and not self._levers:
                self._board.stop(finish_pulse=True)
            delay_s = sent_s - self._board.clock.offset_s - reinforcer.time_s
            if delay_s > LATE_S:
                self.n_delayed_reinforcers += 1
                self._note(okl.LATE_REINFORCER, f"{delay_s:.3f}")
                if not reinforcer.earned:
                    session.skip_free_reinforcers(reinforcer.time_s + delay_s)

    def _note(self, label: str, text: str) -> None:
        self._session.rows += okl.note_rows(self._session.now_s, label, text)

    def _note_losses(self, n_lost: int) -> None:
        self._note(okl.LOST_RESPONSES, str(n_lost))
        self._n_losses_noted += n_lost

    def _record(self) -> None:
        rows, self._session.rows = self._session.rows, []
        if self._log:
            self._log.write(okl.format_rows(rows))

    def _wind_down(self, reachable: bool) -> None:
        def take_late_line(message: Message, now_s: float) -> None:
            self._take([message], now_s)

        board = self._board
        try:
            board.stop(finish_pulse=self.stopped is None)
            if reachable:
                board.fetch_report(take_late_line)
        except (HilError, OSError) as error:
            self.stopped = self.stopped or f"no report from the board: {describe(error)}"
        finally:
            n_made = board.n_responses_made
            if n_made is not None and n_made > len(self.ledger) + self._n_losses_noted:
                self._note_losses(n_made - len(self.ledger) - self._n_losses_noted)
            n_given, n_taken = self._session.n_reinforcers, board.n_reinforcers_taken
            if n_taken is not None and n_taken < n_given:
                self._note(okl.LOST_REINFORCERS, str(n_given - n_taken))
            try:
                self._record()
            except LogError as error:
                self.stopped = self.stopped or str(error)


def describe(error: Exception) -> str:
    if isinstance(error, HilError):
        return str(error)
    return (
        f"the line to the board failed ({error}); was it unplugged, did it restart, or did "
        "another program use it?"
    )
