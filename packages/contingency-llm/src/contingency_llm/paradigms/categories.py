"""Shepard, Hovland and Jenkins's (1961) six ways to split eight objects into two categories."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import cache
from itertools import permutations, product
from typing import Annotated

import numpy as np

from ..analysis.effects import Effect
from ..analysis.results import Results
from ..analysis.summary import Summary
from ..core.chain import Chain
from ..core.context import cumulative
from ..core.draws import Draws
from ..core.settings import About
from ..core.trials import Hypotheses, Stimulus, Trial
from ..errors import LlmError, check_count
from .base import ListChain, Paradigm

LABELS = {
    "I": "AAAABBBB",
    "II": "AABBBBAA",
    "III": "BBBAABAA",
    "IV": "BBBABAAA",
    "V": "BBBAAAAB",
    "VI": "BAABABBA",
}
COMPLEXITY = dict(zip(LABELS, (1, 4, 6, 6, 6, 10), strict=True))  # Boolean; Feldman (2000).
OBJECTS = list(product((0, 1), repeat=3))
_WORDS = (("small", "large"), ("red", "blue"), ("circle", "square"))
_MAX_OBJECTS_TO_ENUMERATE = 14


@cache
def equivalents(labels: str) -> list[str]:
    """The labellings that differ only in which dimension, value or label plays which role."""
    turned = {
        "".join(labels[OBJECTS.index(tuple(bits[d] ^ flips[d] for d in order))] for bits in OBJECTS)
        for order in permutations(range(3))
        for flips in OBJECTS
    }
    return sorted(turned | {each.translate(str.maketrans("AB", "BA")) for each in turned})


class CategoryLearning(Paradigm):
    """The six types of category of Shepard, Hovland and Jenkins (1961).

    Eight objects differ in size, color and shape. Each participant learns each type afresh, and
    sees the correct label after every trial. The effect for each type is the probability of the
    correct label in the last block minus that in the first.

    Your own `stimuli` (text, image or features, and an answer) replace the six types.
    """

    types: Annotated[
        Sequence[str | int] | str | int, About("The types to learn, from I to VI (or 1 to 6).")
    ] = tuple(LABELS)
    blocks: Annotated[int, About("The number of blocks for each type.")] = 6
    repeats: Annotated[int, About("How many times a block shows each object.")] = 1
    rotate: Annotated[
        bool, About("Vary over participants which dimension and label play which role.")
    ] = True

    context = cumulative
    context_spans_blocks = True
    feedback = True
    cue = "Category:"

    def validate(self) -> None:
        super().validate()
        self._trials_by_labels: dict[str, list[Trial]] = {}
        check_count("blocks", self.blocks, high=1000)
        check_count("repeats", self.repeats, high=100)
        names = {str(number): name for number, name in enumerate(LABELS, 1)}
        given = [self.types] if isinstance(self.types, str | int) else self.types
        self.types = self._types = [names.get(str(kind), str(kind).upper()) for kind in given]
        if self.rows:
            self.types = self._types = ["own"]
        elif not set(self._types) <= set(LABELS) or len(set(self._types)) < len(self._types):
            raise LlmError(f"types are I to VI (or 1 to 6), each once, not {given}")
        if self.blocks > 1 and not self.effects:
            levels = (self.blocks, 1)
            self.effects = [
                Effect(
                    f"learning, type {t}", "answer_probability", "block", levels, where={"type": t}
                )
                for t in self._types
            ]

    def n_trials(self) -> int:
        n_objects = len(self.rows or OBJECTS)
        return self.n_participants * len(self._types) * self.blocks * self.repeats * n_objects

    def _labels(self, kind: str, draws: Draws) -> str:
        """Each object's label for one participant; nothing for the user's own objects."""
        if self.rows or not self.rotate:
            return LABELS.get(kind, "")
        # In turn, from a random start, so that participants cover the wordings evenly.
        wordings = Draws(draws.seed).generator(kind).permutation(equivalents(LABELS[kind]))
        return str(wordings[self.rotation(draws.participant) % len(wordings)])

    def _objects(self, labels: str) -> list[Trial]:
        if self.rows:
            answers = tuple(sorted({row.answer for row in self.rows if row.answer}))
            return [replace(row, options=row.options or answers) for row in self.rows]
        trials = []
        for bits, label in zip(OBJECTS, labels, strict=True):
            name = " ".join(words[bit] for words, bit in zip(_WORDS, bits, strict=True))
            stimulus = Stimulus(f"Object: {name}", features=bits)
            trials.append(Trial(stimulus, ("A", "B"), label, item=name))
        return trials

    def chains(self, participant: int, draws: Draws) -> Iterator[Chain]:
        for index, kind in enumerate(self._types):
            labels = self._labels(kind, draws)
            if labels not in self._trials_by_labels:  # Participants share them, with their hashes.
                objects = self._objects(labels) * self.repeats
                self._trials_by_labels[labels] = [
                    replace(t, block=n, condition={**t.condition, "type": kind, "block": n + 1})
                    for n in range(self.blocks)
                    for t in objects
                ]
            yield ListChain(self, self._trials_by_labels[labels], draws.of_chain(index))

    def summarize(self, results: Results) -> Summary:
        summary, settings = super().summarize(results), results.paradigm
        if "paradigm" in results.manifest.own_code:
            return summary
        task = (
            "the categories of the authors' own objects"
            if settings["stimuli"]
            else f"types {', '.join(settings['types'])} of Shepard et al. (1961), each afresh: "
            "eight objects that differ in size, color and shape, in two categories"
        )
        procedure = [
            f"Each participant learned {task}.",
            f"There were {settings['blocks']} blocks, each showing every object "
            f"{settings['repeats']} time(s), in {'a fixed' if settings['ordered'] else 'random'} "
            "order.",
        ]
        if settings["feedback"]:
            procedure.append("The correct label followed each trial.")
        if settings["rotate"] and not settings["stimuli"] and len(results.finished) > 1:
            procedure.append("Which dimension and label played which role varied by participant.")
        summary.methods = [*procedure, *summary.methods]
        return summary

    def hypotheses(self) -> Hypotheses | None:
        """Every labelling of the objects. The prior "complexity" keeps the 70 of the six types."""
        objects = self._objects(self._labels("I", Draws(0)))
        if len(objects[0].options) ** len(objects) > 2**_MAX_OBJECTS_TO_ENUMERATE:
            return None
        labellings = list(product(objects[0].options, repeat=len(objects)))
        weights = {e: 0.5 ** COMPLEXITY[t] for t in LABELS for e in equivalents(LABELS[t])}
        priors = {"complexity": [weights.get("".join(labels), 0) for labels in labellings]}
        items = [trial.stimulus.features or () for trial in objects]
        return Hypotheses(items, np.array(labellings), priors=None if self.rows else priors)
