"""Dynamic foraging: the richer button changes without a signal."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping, Sequence
from typing import Annotated, Any

import contingency_matching as matching

from ...analysis.results import Results
from ...analysis.summary import Summary
from ...core.chain import Chain
from ...core.context import cumulative
from ...core.draws import Draws
from ...core.settings import About
from ...core.trials import Outcome, Stimulus, Trial
from ...errors import LlmError, check_count, translating
from ..concurrent.buttons import ButtonChain, Buttons
from .animal import Animal, Block, Session, read_animal
from .base import Feeder, baiting_in_words, prompt_in_words, reworded
from .following import summarize_following
from .foraging_summary import summarize_foraging
from .tracking import MIN_SESSIONS


class _ForagingChain(ButtonChain):
    """One session, in which each trial's labels hold its probabilities."""

    def __init__(self, trials: Sequence[Trial], labels: Sequence[str], feeder: Feeder) -> None:
        super().__init__(trials[0], labels, len(trials), self._pay)
        self._trials, self._feeder = iter(trials), feeder

    def next_trial(self) -> Trial | None:
        trial = next(self._trials, None)
        self._trial = trial or self._trial
        return trial

    def _pay(self, position: int | None) -> Outcome:
        condition = self._trial.condition
        return self._feeder.press((condition["p1"], condition["p2"]), position)


class _FollowingChain(ButtonChain):
    """One of the animal's sessions. Its choice is each trial's answer, and is what takes effect."""

    def __init__(
        self, trials: Sequence[Trial], labels: Sequence[str], rewards: Sequence[float]
    ) -> None:
        paid = iter(rewards)
        super().__init__(Trial(Stimulus()), labels, len(trials), lambda _: Outcome(next(paid)))
        self._trials = iter(trials)

    def next_trial(self) -> Trial | None:
        trial = next(self._trials, None)
        self._trial = trial or self._trial
        return trial

    def enacted(self, response: str | None) -> str | None:
        return self._trial.answer


class Foraging(Buttons):
    """The buttons' probabilities change, without a signal, between the blocks of a session.

    The estimates are `sensitivity`, `rewarded_lag_1`, `unrewarded_lag_1` and `richer_share`.

    With `like`, the subject has a real animal's sessions, and both are analysed alike. With
    `follow` too, it is shown the animal's own choices and rewards, and predicts each next choice.
    """

    probabilities: Annotated[
        Sequence[Sequence[float]], About("Each block draws one of these pairs.")
    ] = ((0.4, 0.05), (0.3, 0.15))
    block_trials: Annotated[Sequence[int], About("The shortest and the longest block.")] = (30, 60)
    baited: Annotated[
        bool | None, About("Whether a reward waits to be collected: yes, or as for the animal.")
    ] = None
    like: Annotated[Any, About("A file of one animal's trials, with their probabilities.")] = None
    like_options: Annotated[
        Mapping[str, Any] | None,
        About("How to read it: `probability` (two columns), and the keywords of `learn_table`."),
    ] = None
    follow: Annotated[bool, About("Predict the animal's choices, instead of choosing.")] = False

    n_participants = 8
    steps = 300
    context = cumulative
    context_spans_blocks = True
    wordings = reworded(
        en="A press sometimes earns a point. How often each button pays can change without notice.",
        ja="押すと、ときどき点がもらえます。各ボタンの点の出やすさは、予告なく変わることがあります。",
    )

    def validate(self) -> None:
        self._animal: Animal | None = None
        if self.like is not None:
            self._take_animal()
        elif self.follow or self.like_options:
            raise LlmError("following an animal, and the options that read its file, need --like")
        else:
            self._check_blocks()
        if self.baited is None:
            self.baited = self._animal.baited if self._animal else True
        super().validate()

    def _check_blocks(self) -> None:
        with translating(matching.MatchingError):
            self.probabilities = matching.check_probabilities(self.probabilities).tolist()
        if len(self.block_trials) != 2:
            raise LlmError("block_trials is the shortest and the longest block, such as 30,60")
        check_count("the shortest block", self.block_trials[0])
        check_count("the longest block", self.block_trials[1], low=self.block_trials[0])

    def _take_animal(self) -> None:
        for name in ("probabilities", "block_trials"):
            if getattr(self, name) is not getattr(type(self), name):
                raise LlmError(f"the animal's file gives the blocks, so {name} cannot be set too")
        if isinstance(self.like, Mapping):
            animal = Animal.from_json(self.like)
        elif isinstance(self.like, str | os.PathLike):
            if not isinstance(self.like_options, Mapping | None):
                raise LlmError(f"like_options is a table of options, not {self.like_options!r:.60}")
            animal = read_animal(self.like, self.like_options or {}, self.baited)
        else:
            raise LlmError(f"like is the path of a file of trials, not {self.like!r:.60}")
        if self.follow and self.baited not in (None, animal.baited):
            raise LlmError("a subject that follows the animal has its rewards, so leave out baited")
        if "steps" in vars(self):
            check_count("steps", self.steps)
            animal = animal.up_to(self.steps)
        if not any(session.choices.strip("-") for session in animal.sessions):
            raise LlmError(f"{animal.name} has no choice in its first {self.steps} trials")
        self._animal, self.like = animal, animal.to_json()
        self.steps = max(len(session.choices) for session in animal.sessions)
        if "n_participants" not in vars(self):
            # Following needs each trial in both orders of mention; an interval needs some sessions.
            is_short = len(animal.sessions) < MIN_SESSIONS
            self.n_participants = 2 if self.follow else MIN_SESSIONS if is_short else 1

    def settings(self) -> dict[str, Any]:
        values = super().settings()
        del values["like_options"]  # `like` holds what was read with them.
        return values

    def notes(self) -> list[str]:
        if self._animal and self._animal.baited != self.baited:
            return [f"baited is {self.baited}, unlike in the animal's own schedule"]
        return []

    def condition_names(self) -> list[str]:
        n_sessions = len(self._animal.sessions) if self._animal else 1
        return [f"session {number}" for number in range(1, n_sessions + 1)]

    def n_trials(self) -> int:
        if not self._animal:
            return super().n_trials()
        choices = "".join(session.choices for session in self._animal.sessions)
        return self.n_participants * (len(choices) - self.follow * choices.count("-"))

    def blocks(self, session: int, draws: Draws) -> Sequence[Block]:
        """One session's schedule.

        Args:
            session: Its number, from 0.
            draws: Its random numbers.
        """
        if self._animal:
            return self._animal.sessions[session].blocks
        blocks: list[Block] = []
        (shortest, longest), n_left = self.block_trials, self.steps
        first_is_richer = draws.uniform("richer button", 0) < 0.5
        while n_left:
            length = shortest + int(draws.uniform("length", n_left) * (longest - shortest + 1))
            pair = self.probabilities[int(draws.uniform("pair", n_left) * len(self.probabilities))]
            blocks.append(Block(min(length, n_left), *sorted(pair, reverse=first_is_richer)))
            n_left, first_is_richer = n_left - blocks[-1].n_trials, not first_is_richer
        return blocks

    def chains(self, participant: int, draws: Draws) -> Iterator[Chain]:
        for index, name in enumerate(self.condition_names()):
            own = draws.of_chain(index)
            # The button named first also takes turns over sessions, as one participant may do all.
            order = tuple(self.labels[:: -1 if (self.rotation(participant) + index) % 2 else 1])
            trials: list[Trial] = []
            for number, (n_trials, p1, p2) in enumerate(self.blocks(index, own)):
                condition = {"condition": name, "p1": p1, "p2": p2}
                trials += [Trial(Stimulus(), order, condition=condition, block=number)] * n_trials
            if self._animal and self.follow:
                yield self._following(trials, self._animal.sessions[index])
            else:
                yield _ForagingChain(trials, self.labels, Feeder(own, bool(self.baited)))

    def _following(self, trials: Sequence[Trial], session: Session) -> Chain:
        """The animal's missed trials are left out, as they are for the learning models."""
        choices, rewards, _, _ = session.arrays()
        answered = [
            Trial(t.stimulus, t.options, self.labels[choice], t.condition, block=t.block)
            for t, choice in zip(trials, choices, strict=True)
            if choice != matching.MISSED
        ]
        return _FollowingChain(answered, self.labels, rewards[choices != matching.MISSED].tolist())

    def summarize(self, results: Results) -> Summary:
        if self._animal and self.follow:
            return summarize_following(results, self._animal)
        procedure = [self._schedule_in_words(), baiting_in_words(bool(self.baited))]
        procedure += prompt_in_words(results)
        return summarize_foraging(results, procedure, self._animal)

    def _schedule_in_words(self) -> str:
        if self._animal:
            sessions = self._animal.sessions
            return (
                f"Each participant had the sessions of {self._animal.name} (n = {len(sessions)}; "
                f"{sum(len(s.choices) for s in sessions):,} trials), each from a fresh start, with "
                "the animal's probabilities on every trial and rewards drawn anew."
            )
        pairs = "; ".join(f"{max(pair):g} vs {min(pair):g}" for pair in self.probabilities)
        return (
            f"Each participant had one session of {self.steps} trials, in blocks of "
            "{} to {} trials. ".format(*self.block_trials)
            + "At each new block the richer button changed, and the set-up probabilities were "
            f"drawn from these: {pairs}."
        )
