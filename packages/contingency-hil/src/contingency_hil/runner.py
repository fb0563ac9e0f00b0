"""The loop between a board and a session. It reacts first and records afterwards."""

from __future__ import annotations

import os
from collections.abc import Callable

from .board import LONGEST_WAIT_S, STOP, Board
from .errors import HilError, LogError
from .files import Output
from .ledger import Ledger, unwrapped
from .okl import format_rows
from .protocol import Response, reinforcer_command
from .schedules.simple import EPSILON_S
from .session import Reinforcer, Session

# The kernel may have woken whoever carries our command onto this very core.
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
        except KeyboardInterrupt:
            self.stopped = "interrupted"
            raise
        except (HilError, OSError) as error:
            reachable = isinstance(error, LogError)
            self.stopped = describe(error)
        finally:
            self.elapsed_s = self._board.now_s()
            self._session.halt()
            self._wind_down(reachable)

    def _loop(self, max_duration_s: float, spin: bool) -> None:
        board, session = self._board, self._session
        read, decode = board.link.read, board.decoder.feed
        progress_due_s = 0.0
        while True:
            due_s = min(session.due_s, board.next_probe_s, max_duration_s)
            wait_s = 0.0 if spin else min(max(due_s - board.now_s(), 0.0), LONGEST_WAIT_S)
            chunk = read(wait_s)
            now_s = board.now_s()
            if session.due_s <= now_s + EPSILON_S:
                self._deliver(session.tick(now_s))
            if chunk:
                for message in decode(chunk):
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
            self._board.link.write(self._commands[reinforcer.operandum])
            _yield_core()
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
    return f"the connection to the board was lost ({error}); was it unplugged?"
