"""Sending reinforcer commands, so that each reinforcer of a real subject is a pulse of its own."""

from __future__ import annotations

from collections import deque
from collections.abc import Iterator
from math import inf

from ..schedules.session import Reinforcer
from ..wire.board import Board

REST_S = 0.02  # Between two pulses, for a dispenser to fall back.


class Feeders:
    """After a stall several reinforcers can be owed at once, and the board would merge them.

    With `spaced`, each waits for the one before. The simulated subject waits for the feeder
    instead, so it would never let such a queue drain.
    """

    def __init__(
        self, board: Board, commands: list[bytes], duration_s: float, *, spaced: bool
    ) -> None:
        self.commands = commands  # By operandum.
        self.free_s = -inf  # From this time of the host's, a command may be sent.
        self.waiting: deque[Reinforcer] = deque()
        self.sent_ahead = False  # The next reinforcer's command has gone already.
        self._board = board
        self._busy_s = duration_s + REST_S if spaced else -inf

    @property
    def due_s(self) -> float:
        return self.free_s if self.waiting else inf

    def send_waiting(self) -> Iterator[tuple[Reinforcer, float]]:
        """Send what may go now. Gives each reinforcer with the host's time of sending."""
        while self.waiting and (now_s := self._board.now_s()) >= self.free_s:
            reinforcer = self.waiting.popleft()
            if not self.sent_ahead:
                self._board.link.write(self.commands[reinforcer.operandum])
                self._board.link.make_way()
            self.sent_ahead = False
            self._board.has_fed_a_response |= reinforcer.earned
            # Rounded like the clock, or a simulated one could stop just short of it.
            self.free_s = round(self._board.now_s() + self._busy_s, 6)
            yield reinforcer, now_s
