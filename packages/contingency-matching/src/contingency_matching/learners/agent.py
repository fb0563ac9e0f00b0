"""Any model as a subject."""

from collections.abc import Sequence
from typing import Any

from .catalog import assemble
from .model import Model, Values
from .rules import choice_probability


class Agent:
    """A model at given parameters, in one session or in an array of sessions at once.

    Args:
        model: A `Model`, or a name in `MODELS`.
        parameters: Values by name, as numbers or as arrays over sessions. The rest keep their
            defaults.
        terms: Models or names in `TERMS` whose logits are added.

    Raises:
        MatchingError: If a name is unknown or a value out of its range.
    """

    def __init__(
        self,
        model: Model | str,
        parameters: Values | None = None,
        terms: Sequence[Model | str] = (),
    ) -> None:
        self.rule = assemble(model, terms)
        self.parameters = {each.name: each.default for each in self.rule.parameters}
        for name, value in (parameters or {}).items():
            self.rule.check(name, value)
            self.parameters[name] = value
        self.reset()

    def reset(self) -> None:
        """Start a new session."""
        self._memories = [part.start(self.parameters) for part in self.rule.parts]

    def logit(self, named_first: Any = 0) -> Any:
        """The log odds of choosing option 0 on the next trial.

        Args:
            named_first: The option, 0 or 1, that the trial names first.

        Returns:
            A number, or an array over sessions.
        """
        return self.rule.logit(self.parameters, self._memories, 1.0 - 2.0 * named_first)

    def probability(self, named_first: Any = 0) -> Any:
        """The probability of choosing option 0 on the next trial.

        Args:
            named_first: The option, 0 or 1, that the trial names first.

        Returns:
            A number, or an array over sessions.
        """
        return choice_probability(self.logit(named_first), 1.0)

    def update(self, choice: Any, reward: Any) -> None:
        """Learn from one outcome. Do not call this for a missed trial.

        Args:
            choice: The option chosen, 0 or 1.
            reward: The amount earned.
        """
        self._memories = [
            part.update(self.parameters, memory, 1.0 - choice, reward)
            for part, memory in zip(self.rule.parts, self._memories, strict=True)
        ]
