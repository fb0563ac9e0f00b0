"""Concurrent schedules in seconds, run on a simulated clock by the chamber's own engine."""

from __future__ import annotations

import itertools
import math
from collections.abc import Sequence
from dataclasses import replace
from typing import Annotated, Any

from ...analysis.results import Results
from ...core.draws import Draws
from ...core.settings import About
from ...core.trials import Outcome
from ...errors import LlmError, import_extra, translating
from .buttons import Buttons
from .sessions import Press, Schedule, Sessions

_PAID_BY_TIME = {"FT", "VT", "RT", "DRO"}


class TimedSchedules(Buttons):
    """The benchmark on a chamber's schedules, which are in seconds. It needs the `schedules` extra.

    The clock is simulated: each response, or missed trial, takes `response_time_s`. FT, VT, RT and
    DRO are refused, since a trial cannot show a reinforcer that no press earned. Each trial
    records its `time_s`, and the `schedule_seed` with which a chamber runs the same intervals.
    """

    dsl: Annotated[
        Sequence[str] | str,
        About("One schedule for each condition, such as `Conc(VI 30s, VI 90s, COD=2s)`."),
    ] = ()
    response_time_s: Annotated[float, About("The seconds that a response takes.")] = 1.0
    ignore_annotations: Annotated[
        bool, About("Run a schedule although trials cannot obey its annotations.", before=True)
    ] = False

    def validate(self) -> None:
        self._hil = hil = import_extra("contingency_hil", "schedules")
        walk = import_extra("contingency_hil.schedules.tree", "schedules").walk
        self.dsl = [self.dsl] if isinstance(self.dsl, str) else list(self.dsl)
        if not 0 < self.response_time_s <= 86_400:
            raise LlmError(
                f"a response takes above 0 s and up to a day, not {self.response_time_s}"
            )
        with translating(hil.HilError):
            programs = [hil.parse_schedule(text) for text in self.dsl]
        self._annotated = [p.text for p in programs if p.terms != hil.Terms() or p.unsupported]
        if self._annotated and not self.ignore_annotations:
            raise LlmError(
                f"{self._annotated[0]!r}: only @algorithm applies here, since --steps ends a "
                "session and a reinforcer takes no time; remove the other annotations"
            )
        self.programs = [replace(program, terms=hil.Terms()) for program in programs]
        sizes = {program.n_operanda for program in self.programs}
        if len(sizes) != 1 or sizes == {1}:
            raise LlmError("give one Conc(...) per condition, all with the same number of buttons")
        for program in self.programs:
            if kinds := sorted({node.kind for node in walk(program.tree)} & _PAID_BY_TIME):
                raise LlmError(f"{kinds[0]} pays without a response, which a trial cannot show")
        super().validate()

    def settings(self) -> dict[str, Any]:
        values = super().settings()
        if not self._annotated:
            del values["ignore_annotations"]
        return values

    def condition_names(self) -> list[str]:
        return list(self.dsl)

    def n_buttons(self) -> int:
        return int(self.programs[0].n_operanda)

    def notes(self) -> list[str]:
        return sorted({warning for program in self.programs for warning in program.warnings})

    def _describe_schedule(self, results: Results, sessions: Sessions) -> Schedule:
        # A stored run can be summarized without the extra, which the replay needs.
        replay = self._replay(results, sessions) if hasattr(self, "programs") else None
        kind = f"schedules on a simulated clock, at {self.response_time_s:g} s a response"
        return Schedule(kind, replay=replay)

    def schedule(self, condition: int, draws: Draws) -> Press:
        program = self.programs[condition]
        seed = self.seed if program.seed is None else program.seed
        # The first session has the seed itself, so that a chamber given it runs the same values.
        if draws.participant or draws.chain:
            own = Draws(seed, draws.participant, draws.chain)
            seed = math.floor(own.uniform("schedule", 0) * 2**48)
        session = self._hil.Session(program, seed=seed, reinforcer_duration_s=0.0)
        numbers = itertools.count(1)

        def press(position: int | None) -> Outcome:
            now_s = next(numbers) * self.response_time_s
            given = session.advance(now_s) if position is None else session.respond(now_s, position)
            return Outcome(bool(given), data={"time_s": now_s, "schedule_seed": seed})

        return press
