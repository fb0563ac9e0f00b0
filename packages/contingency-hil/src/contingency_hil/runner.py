"""The loop between a board and a session. It reacts first and records afterwards."""

from __future__ import annotations

import os
from collections.abc import Callable
from math import inf

from .board import LONGEST_WAIT_S, STOP, Board
from .errors import HilError, LogError
from .files import Output
from .ledger import Ledger, unwrapped
from .okl import format_rows
from .protocol import LONE_RESPONSE, Response, reinforcer_command
from .schedules.simple import EPSILON_S
from .session import Reinforcer, Session

# The kernel thread that carries bytes to and from the port may be waiting for this very core.
# Without yielding, a spinning host holds it up for milliseconds.
_yield_core: Callable[[], None] = getattr(os, "sched_yield", lambda: None)


class Runner:
    def __init__(
        self,
        board: Board,
        session: Session,
        proto: str,
        log: Output | None,
        progress: Callable[[int], object],
    ) -> None:
        self.ledger = Ledger()
        self.stopped: str | None = None  # Why the session ended early, or has no report.
        self.elapsed_s = 0.0
        self.n_other_operandum = 0
        self._board, self._session, self._log, self._progress = board, session, log, progress
        self._proto, self._sent_ahead = proto, False
        self._operanda = range(session.program.n_operanda)
        self._commands = [
            reinforcer_command(proto, operandum, session.reinforcer_duration_s)
            for operandum in self._operanda
        ]

    def run(self, max_duration_s: float, *, spin: bool) -> None:
        """However this ends, the board is stopped if it can be reached and the rows are written."""
        reachable = True
        try:
            self._board.start()
            self._loop(max_duration_s, spin)
        except (HilError, OSError) as error:
            reachable = isinstance(error, LogError)
            self.stopped = describe(error)
        finally:
            self.elapsed_s = self._board.now_s()
            self._session.halt()
            self._wind_down(reachable)

    def _loop(self, max_duration_s: float, spin: bool) -> None:
        board, session = self._board, self._session
        read = self._spin if spin else board.link.read
        progress_due_s = 0.0
        while True:
            due_s = min(session.due_s, board.next_probe_s, max_duration_s)
            chunk, now_s = self._wait_and_react(read, due_s)
            if session.due_s <= now_s + EPSILON_S:
                self._deliver(session.tick(now_s))
            if chunk:
                for message in board.decoder.feed(chunk):
                    if isinstance(message, Response):
                        self._respond(message, now_s)
                    else:
                        board.note(message, now_s)
                    board.heard(now_s)
            if session.rows:
                self._record()
            if session.finished:
                return
            if board.interrupted():
                self.stopped = "interrupted"
                return
            if now_s + EPSILON_S >= max_duration_s:
                self.stopped = f"the time limit of {max_duration_s:g} s passed (--max-duration)"
                return
            if now_s + EPSILON_S >= board.next_probe_s:
                board.probe(now_s)
            if now_s >= progress_due_s:
                self._progress(session.n_reinforcers)
                progress_due_s = now_s + 1

    def _wait_and_react(self, read: Callable[[float], bytes], due_s: float) -> tuple[bytes, float]:
        """Wait for input. If it is a response already known to pay, send the command at once.

        After a sleep the processor's caches are cold, and stepping the session takes as long as
        the rest of the round trip. So it is asked beforehand, and stepped afterwards.
        """
        board, session = self._board, self._session
        seq = b"%d" % (self.ledger.last_seq + 1) if self._proto == "json" else b""
        set_up: dict[tuple[bytes, ...], tuple[float, bytes]] = {
            (b"%d" % operandum, seq): (session.set_up_s(operandum), self._commands[operandum])
            for operandum in self._operanda
            if not board.decoder.tail
        }
        until_s = session.due_s - 2 * EPSILON_S
        recognise, clock, write = (
            LONE_RESPONSE[self._proto].fullmatch,
            board.now_s,
            board.link.write,
        )

        chunk = read(min(max(due_s - clock(), 0.0), LONGEST_WAIT_S))
        now_s = clock()
        if match := recognise(chunk):
            from_s, line = set_up.get(match.groups(), (inf, b""))
            if from_s <= now_s < until_s:
                write(line)
                board.link.make_way()
                self._sent_ahead = True
        return chunk, now_s

    def _spin(self, wait_s: float) -> bytes:
        read, clock = self._board.link.read, self._board.now_s
        until_s = clock() + wait_s
        while not (chunk := read(0)) and clock() < until_s:
            _yield_core()
        return chunk

    def _respond(self, response: Response, now_s: float) -> None:
        operandum, device_time_s, seq = response
        if seq == self.ledger.last_seq:  # The same line twice is one response.
            self._board.decoder.n_bad_lines += 1
            return
        if device_time_s is not None and not self._board.identity:
            device_time_s = unwrapped(device_time_s, now_s)
            response = Response(operandum, device_time_s, seq)
        given = []
        if operandum in self._operanda:
            given = self._session.respond(now_s, operandum, device_time_s)
        else:
            self.n_other_operandum += 1
        try:
            self._deliver(given)
        finally:
            self.ledger.add(response, now_s, bool(given) and given[-1].earned)

    def _deliver(self, reinforcers: list[Reinforcer]) -> None:
        for reinforcer in reinforcers:
            if not self._sent_ahead:
                self._board.link.write(self._commands[reinforcer.operandum])
                self._board.link.make_way()
            self._sent_ahead = False
            # At once, or the subject would get in one more response when the feeder stops.
            if self._session.n_reinforcers == self._session.target_reinforcers:
                self._board.link.write(STOP)

    def _record(self) -> None:
        rows, self._session.rows = self._session.rows, []
        if self._log:
            self._log.write(format_rows(rows))

    def _wind_down(self, reachable: bool) -> None:
        try:
            if reachable:
                self._board.finish(self._respond)
            else:
                self._board.link.write(STOP)
        except (HilError, OSError) as error:
            self.stopped = self.stopped or f"no report from the board: {describe(error)}"
        finally:
            try:
                self._record()
            except LogError as error:
                self.stopped = self.stopped or str(error)


def describe(error: Exception) -> str:
    if isinstance(error, HilError):
        return str(error)
    return f"the line to the board failed ({error}); was it unplugged, or used by another program?"
