"""Artificial grammar learning: study strings, then judge new ones or tell them from foils."""

from __future__ import annotations

from collections.abc import Iterator
from functools import lru_cache
from itertools import permutations
from typing import Annotated, Literal

import numpy as np

from ..analysis.effects import Effect
from ..analysis.results import Results
from ..analysis.summary import Summary
from ..core.chain import Chain
from ..core.draws import Draws
from ..core.settings import About
from ..core.trials import Hypotheses, Observation, Stimulus, Trial
from ..errors import LlmError, check_count
from . import reber
from .base import ListChain, Paradigm

STATUSES = ("grammatical", "ungrammatical")
_STUDY_LIST_DRAWS = 4  # The purpose code that gives cognarium's study lists for the same seed.


@lru_cache(maxsize=4096)
def _stimulus(string: str) -> Stimulus:
    known = set(string) <= set(reber.LETTERS)
    return Stimulus(
        f"Letters: {' '.join(string)}", features=reber.features(string) if known else None
    )


class ArtificialGrammar(Paradigm):
    """Artificial grammar learning (Reber, 1967): study some strings, then meet new ones.

    Of the grammar's 43 strings of 3 to 8 letters, the 39 whose letter pairs tell them apart are
    used. Each new string has a foil, which differs in one letter and breaks the grammar. A foil
    matches its string in chunk strength: how often its pairs and triples of letters were studied.

    Your own `stimuli` have the columns text and phase (study or test), and each test row a foil.
    """

    test: Annotated[
        Literal["judgment", "probability"],
        About(
            "The judgment test asks whether each string is grammatical, and its effects are of "
            "grammaticality and chunk strength. The probability test compares each string with "
            "its foil. Prefer that for a language model, which in the judgment test copies the "
            "only label that it has seen."
        ),
    ] = "judgment"
    n_train: Annotated[int, About("The number of strings that are studied.")] = 16
    n_test: Annotated[int, About("The number of new strings, each with a foil.")] = 8
    interior_foils: Annotated[
        bool,
        About("Never change a first or last letter. An impossible one gives a foil away."),
    ] = False

    def validate(self) -> None:
        super().validate()
        n_strings = len(reber.foils_by_string())
        check_count("n_train", self.n_train, high=n_strings - 1)
        check_count("n_test", self.n_test, high=n_strings - self.n_train)
        judged = self.test == "judgment"
        self.closed_options = not judged
        self.cue = self.cue or ("Judgment:" if judged else "")
        measure, option = "option_probability", STATUSES[0]
        self.effects = self.effects or (
            [
                Effect("grammaticality", measure, "status", STATUSES, option),
                Effect("chunk strength", measure, "chunk", ("high", "low"), option),
            ]
            if judged
            else [Effect("grammatical preferred", "answer_probability", against=0.5)]
        )

    def _own_items(self) -> tuple[list[str], list[tuple[str, str]]]:
        studied, pairs = [], []
        for row in self.rows:
            string = "".join((row.stimulus.text or "").split())
            phase = str(row.condition.get("phase")).lower()
            foil = "".join(str(row.condition.get("foil", "")).split())
            if string and phase == "study":
                studied.append(string)
            elif string and phase == "test" and foil:
                pairs.append((string, foil))
            else:
                raise LlmError(
                    f"stimuli, item {row.item}: a row needs a text and the phase 'study', or a "
                    "text, the phase 'test' and a foil"
                )
        return studied, pairs

    def _drawn_items(self, draws: Draws) -> tuple[list[str], list[tuple[str, str]]]:
        foils = reber.foils_by_string()
        generator = draws.generator(_STUDY_LIST_DRAWS)
        strings: list[str] = generator.permutation(sorted(foils)).tolist()
        studied = strings[: self.n_train]
        strength = reber.ChunkStrength(studied)
        source_of: dict[str, str] = {}
        for string in strings[self.n_train :][: self.n_test]:
            ends = (string[0], string[-1])
            unused = [foil for foil in foils[string] if foil not in source_of]
            candidates = [f for f in unused if (f[0], f[-1]) == ends or not self.interior_foils]
            if not candidates:
                raise LlmError(f"no unused foil is left for {string}; lower n_test")
            gaps = np.abs(np.array(list(map(strength, candidates))) - strength(string))
            closest = np.flatnonzero(gaps < gaps.min() + 1e-9)
            source_of[candidates[generator.choice(closest)]] = string
        return studied, [(string, foil) for foil, string in source_of.items()]

    def chains(self, participant: int, draws: Draws) -> Iterator[Chain]:
        studied, pairs = self._own_items() if self.rows else self._drawn_items(draws)
        trials = []
        if self.test == "judgment":
            study = [Observation(Trial(_stimulus(s), STATUSES), STATUSES[0]) for s in studied]
            strength = reber.ChunkStrength(studied)
            for status, strings in zip(STATUSES, zip(*pairs, strict=True), strict=False):
                for rank, string in enumerate(sorted(strings, key=strength)):
                    condition = {
                        "status": status,
                        "chunk": "low" if rank < len(strings) // 2 else "high",
                        "chunk_strength": strength(string),
                    }
                    trials.append(Trial(_stimulus(string), STATUSES, status, condition, string))
        else:
            start, generator = Stimulus("Letters:"), draws.generator("sides")
            study = [Observation(Trial(start), " ".join(string)) for string in studied]
            for string, foil in pairs:
                options = (" ".join(string), " ".join(foil))
                shown = options if generator.random() < 0.5 else options[::-1]
                trials.append(Trial(start, shown, options[0], {"foil": foil}, string))
        yield ListChain(self, trials, draws.of_chain(0), study)

    def summarize(self, results: Results) -> Summary:
        summary, settings = super().summarize(results), results.paradigm
        if "paradigm" in results.manifest.own_code:
            return summary
        strings = (
            "the authors' own strings, and was tested on others"
            if settings["stimuli"]
            else f"{settings['n_train']} strings from the grammar of Reber (1967), and was "
            f"tested on {settings['n_test']} new ones, each with an ungrammatical foil"
            + (" that had the same end letters" if settings["interior_foils"] else "")
        )
        test = (
            "judged each string as grammatical or not"
            if settings["test"] == "judgment"
            else "chose between each string and its foil"
        )
        summary.methods = [f"Each participant studied {strings}. It {test}.", *summary.methods]
        return summary

    def hypotheses(self) -> Hypotheses:
        """The true grammar under each of the 120 permutations of its letters."""
        foils = reber.foils_by_string()
        strings = sorted(set(foils).union(*foils.values()))
        renamings = [str.maketrans(reber.LETTERS, "".join(p)) for p in permutations(reber.LETTERS)]
        accepted = [[reber.is_grammatical(s.translate(r)) for s in strings] for r in renamings]
        items = [reber.features(string) for string in strings]
        return Hypotheses(items, np.where(accepted, *STATUSES), noise=0.2)
