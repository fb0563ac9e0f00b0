"""Dynamic foraging: the richer button changes without a signal."""

from __future__ import annotations

import os
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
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
from ..concurrent.baited import Feeder
from ..concurrent.buttons import ButtonChain, Buttons
from .animal import Animal, Block, Session, read_animal
from .base import baiting_in_words, prompt_in_words, reworded
from .following import summarize_following
from .foraging_summary import summarize_foraging
from .tracking import MIN_SESSIONS


class _ForagingChain(ButtonChain):
    """One session, in which each trial's labels hold its probabilities."""

    def __init__(self, trials: Sequence[Trial], labels: Sequence[str], feeder: Feeder) -> None:
        def press(position: int | None) -> Outcome:
            condition = self.trial.condition
            return feeder.press((condition["p1"], condition["p2"]), position)

        super().__init__(trials, labels, press)


class _FollowingChain(ButtonChain):
    """One of the animal's sessions. Its choice is each trial's answer, and is what takes effect."""

    def enacted(self, response: str | None) -> str | None:
        return self.trial.answer


class Foraging(Buttons):
    """Does the subject keep up when the richer button changes without a signal?

    The verdict asks whether luck, which is a reward less its known probability, predicts the next
    three choices. With four participants or more, and no `like`, a second test shuffles their
    schedules among them, which finds slow learners too. If neither finds anything, but the closest
    rule or the richer share points to reward, the verdict is "unclear".

    The estimates are these:

    - `sensitivity` is the matching law's slope, with a point for each block of ten choices or
      more. A half is added to each count, and each session has a bias of its own.
    - `rewarded_lag_1` and `unrewarded_lag_1` say how much the last choice speaks for repeating it.
      They come from a regression on the last five choices (Lau & Glimcher, 2005), which is fitted
      to the subject's probabilities if it gives them.
    - `richer_share` is the share of presses on the richer button.

    The closest rule is the best learning model by BIC, each with a side and an order bias. The
    models remember the whole session, even if the prompt shows only a window.

    With `like`, the subject has a real animal's sessions, and the animal's own numbers are in the
    summary's `details["animal"]`. One participant then does all the sessions, or four do if there
    are fewer than four sessions. `steps` then keeps only that many trials of each session.
    """

    probabilities: Annotated[
        Sequence[Sequence[float]],
        About("Pairs of set-up probabilities. Each block draws one pair."),
    ] = ((0.4, 0.05), (0.3, 0.15))
    block_trials: Annotated[
        Sequence[int], About("The trials in the shortest and the longest block.")
    ] = (30, 60)
    baited: Annotated[
        bool | None,
        About(
            "Whether a reward waits until it is collected. None means yes, or with `like` whatever "
            "the animal's rewards show."
        ),
    ] = None
    like: Annotated[
        Any,
        About(
            "A file of one animal's trials, with the columns session, choice, reward, p1 and p2. "
            "If choice holds three numbers and just one never pays, that one is a missed trial. A "
            "reward that always equals the choice names its side. Rewards must be of one size."
        ),
    ] = None
    like_options: Annotated[
        Mapping[str, Any] | None,
        About(
            "How to read a file with other columns or codes: `probability` (two columns), `sheet`, "
            "`encoding`, and the keywords of `contingency_matching.learn_table`."
        ),
    ] = None
    follow: Annotated[
        bool,
        About(
            "Show the subject the animal's choices and rewards as its own, and score how well it "
            "predicts each next choice. Each trial is asked with each button named first, and the "
            "probabilities are averaged. None of them counts as less than 0.0001."
        ),
    ] = False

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
            if self.follow:
                self.n_participants = 2
            else:
                self.n_participants = MIN_SESSIONS if len(animal.sessions) < MIN_SESSIONS else 1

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
        asked = choices.replace("-", "") if self.follow else choices
        return self.n_participants * len(asked)

    def _blocks(self, session: int, draws: Draws) -> Sequence[Block]:
        """One session's schedule."""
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
            is_reversed = (self.rotation(participant) + index) % 2
            order = tuple(reversed(self.labels) if is_reversed else self.labels)
            trials: list[Trial] = []
            for number, (n_trials, p1, p2) in enumerate(self._blocks(index, own)):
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
            replace(trial, answer=self.labels[choice])
            for trial, choice in zip(trials, choices, strict=True)
            if choice != matching.MISSED
        ]
        paid = iter(rewards[choices != matching.MISSED].tolist())
        return _FollowingChain(answered, self.labels, lambda _position: Outcome(next(paid)))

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
