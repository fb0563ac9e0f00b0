"""A chain: the trials that share a history."""

from __future__ import annotations

from collections.abc import Sequence

from .trials import Observation, Outcome, Trial


class Chain:
    """The trials that share a history, such as one participant's session.

    Subclass it for trials that depend on earlier responses, and yield it from `Paradigm.chains`.
    The runner calls `next_trial`, asks the subject, calls `outcome` with the response, and
    repeats until there is no next trial.

    A chain must depend only on its draws and the responses, because it is rehearsed before a run
    and replayed to resume one.

    Attributes:
        study: Items that every trial sees, whatever the context policy.
        open_loop: True if no trial depends on an earlier response. Trials are then asked several
            at a time, unless the chain has an `outcome` of its own.
    """

    study: Sequence[Observation] = ()
    open_loop = False

    def next_trial(self) -> Trial | None:
        """Give the next trial, or None when the chain is over."""
        raise NotImplementedError

    def enacted(self, response: str | None) -> str | None:
        """Give the response that takes effect, and that later trials see.

        Override it to lead a subject through another's trials. Its own response is still recorded.

        Args:
            response: The option that the subject chose, or None for a missed trial.

        Returns:
            By default, that same response.
        """
        return response

    def outcome(self, response: str | None) -> Outcome:
        """Give the outcome of the latest trial.

        Args:
            response: The option that was chosen, or None for a missed trial.

        Returns:
            What the response led to. By default it leads to nothing.
        """
        return Outcome()

    def can_run_ahead(self) -> bool:
        """Whether a trial can be issued before the one before it is answered."""
        return self.open_loop and type(self).outcome is Chain.outcome
