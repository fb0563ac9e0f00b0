"""Schedules made of other schedules."""

from __future__ import annotations

from math import inf

from .simple import EPSILON_S, Schedule
from .tree import Compound


class _Simultaneous(Schedule):
    """Components that share one clock."""

    def __init__(self, components: list[Schedule]) -> None:
        self._components = components

    def due_s(self) -> float:
        return min([component.due_s() for component in self._components])

    def restart(self, now_s: float, *, met: bool) -> None:
        for component in self._components:
            component.restart(now_s, met=met)

    def observe(self, now_s: float) -> None:
        for component in self._components:
            component.observe(now_s)


class Alternative(_Simultaneous):
    """Whichever requirement is met first pays, and all begin again.

    A random requirement that was not met takes its next value. Here and in Conj, the timers of FT,
    VT, RT and DRO begin again only when the feeder stops.
    """

    def step(self, now_s: float, operandum: int | None = None) -> int | None:
        outcomes = [component.step(now_s, operandum) for component in self._components]
        paid = next((outcome for outcome in outcomes if outcome is not None), None)
        if paid is not None:
            for component, outcome in zip(self._components, outcomes, strict=True):
                component.restart(now_s, met=outcome is not None)
        return paid


class Conjunctive(_Simultaneous):
    """Pays once every requirement has been met, in any order."""

    def __init__(self, components: list[Schedule]) -> None:
        super().__init__(components)
        self._unmet = set(components)

    def step(self, now_s: float, operandum: int | None = None) -> int | None:
        paid = None
        for component in self._components:
            if component not in self._unmet:
                if operandum is not None:
                    component.observe(now_s)
            elif (paid := component.step(now_s, operandum)) is not None:
                self._unmet.remove(component)
        if self._unmet:
            return None
        self.restart(now_s, met=True)
        return paid

    def due_s(self) -> float:
        return min([component.due_s() for component in self._unmet])

    def restart(self, now_s: float, *, met: bool) -> None:
        for component in self._components:
            component.restart(now_s, met=met or component not in self._unmet)
        self._unmet = set(self._components)


class Concurrent(_Simultaneous):
    """One component for each operandum, with a changeover delay that holds reinforcers back."""

    def __init__(self, components: list[Schedule], rules: Compound) -> None:
        super().__init__(components)
        self._rules = rules
        self._held = [0] * len(components)
        self._current: int | None = None
        self._responses_away = 0
        self._free_at_s = -inf

    def step(self, now_s: float, operandum: int | None = None) -> int | None:
        paid = None
        for index, component in enumerate(self._components):
            if index == operandum:
                if self._respond(now_s, index):
                    paid = index
            elif component.step(now_s) is not None and paid is None:
                paid = index
        return paid

    def set_up_s(self, operandum: int) -> float:
        if operandum != self._current:
            return inf
        return max(self._free_at_s, self._components[operandum].set_up_s(operandum))

    def _respond(self, now_s: float, operandum: int) -> bool:
        if self._current is None or operandum == self._current:
            self._current, self._responses_away = operandum, 0
        else:
            self._responses_away += 1
            if self._responses_away >= self._rules.frco:
                way = self._current, operandum
                self._free_at_s = now_s + self._rules.directed_cod_s.get(way, self._rules.cod_s)
                self._current, self._responses_away = operandum, 0
        component = self._components[operandum]
        if operandum == self._current and now_s + EPSILON_S < self._free_at_s:
            self._held[operandum] += component.step_blocked(now_s, operandum)
            return False
        if component.step(now_s, operandum) is not None:
            return True
        if self._held[operandum]:
            self._held[operandum] -= 1
            return True
        return False


class Sequential(Schedule):
    """Chain and Tand, where only the last link pays, and Mult and Mix, where each does.

    A component's clock stops while it is inactive, and resumes at its first step after that.
    """

    def __init__(self, components: list[Schedule], rules: Compound) -> None:
        self._components, self._durations_s = components, rules.durations_s
        self._each_pays = rules.kind in ("Mult", "Mix")
        self._logged = rules.kind != "Tand"  # Repeat makes up to a thousand links.
        self._stopped_at_s = [0.0] * len(components)
        self._enter(0)
        self._behind_s: float | None = 0.0  # The active clock's lag; None while it is stopped.

    def step(self, now_s: float, operandum: int | None = None) -> int | None:
        own_s = self._own_time_s(now_s)
        if own_s + EPSILON_S >= self._ends_at_s:
            # A timer due at the component's last instant is still its own. A response is not.
            paid = self._components[self._active].step(own_s)
            self._leave(own_s)
            return self.step(now_s, operandum) if paid is None else paid
        paid = self._components[self._active].step(own_s, operandum)
        if paid is None or self._active in self._durations_s:
            return paid
        self._leave(own_s)
        return paid if self._each_pays or self._active == 0 else None

    def due_s(self) -> float:
        if self._behind_s is None:
            return -inf
        return min(self._components[self._active].due_s(), self._ends_at_s) + self._behind_s

    def component(self) -> str | None:
        return f"s{self._active}" if self._logged else None

    def restart(self, now_s: float, *, met: bool) -> None:
        if self._behind_s is not None:
            own_s = self._stopped_at_s[self._active] = now_s - self._behind_s
            self._components[self._active].restart(own_s, met=met)
        self._behind_s = None
        if not self._each_pays:
            self._enter(0)

    def _own_time_s(self, now_s: float) -> float:
        if self._behind_s is None:
            self._behind_s = now_s - self._stopped_at_s[self._active]
        return now_s - self._behind_s

    def _leave(self, own_s: float) -> None:
        self._stopped_at_s[self._active], self._behind_s = own_s, None
        self._enter((self._active + 1) % len(self._components))

    def _enter(self, position: int) -> None:
        self._active = position
        # On the component's own clock.
        self._ends_at_s = self._stopped_at_s[position] + self._durations_s.get(position, inf)
