"""The paradigm that just runs the user's rows."""

from __future__ import annotations

from ..analysis.effects import Effect
from .base import Paradigm


class Rows(Paradigm):
    """Your own trials, one for each row of `stimuli`.

    If the rows have answers, its effect is the probability of the correct answer minus chance.
    """

    context_spans_blocks = False

    def validate(self) -> None:
        super().validate()
        n_options = {len(trial.options) for trial in self.rows}
        if not self.effects and any(trial.answer for trial in self.rows):
            if self.response_mode == "generate":
                self.effects = [Effect("accuracy", "accuracy", against=0)]
            elif len(n_options) == 1 and (n := n_options.pop()):
                self.effects = [Effect("above chance", "answer_probability", against=1 / n)]
