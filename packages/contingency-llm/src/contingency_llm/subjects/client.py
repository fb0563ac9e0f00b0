"""Clients: subjects that answer a prompt in text."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, ClassVar

from ..core.query import Query, Task
from ..core.subject import Answer, Reply, Subject
from ..errors import LlmError


class BaseLLMClient(Subject):
    """The base for a text model of your own. Subclass it and write `reply`.

    The response is read from the reply's text, and a reply that names no option is a miss. Calls
    are retried, paced and counted against budgets like those of any API. They are made one at a
    time, unless you raise `concurrency` because `reply` is safe in threads. Write `settings` too
    if a later run is to reuse the stored trials.
    """

    abilities = frozenset({"text", "generate"})
    concurrency: ClassVar[int | None] = 1

    def reply(self, prompt: str) -> str:
        """Answer one prompt.

        Args:
            prompt: All that the model is to read.

        Returns:
            Its text, from which the response is read.

        Raises:
            TransientError: Raise this to have the call retried.
        """
        raise NotImplementedError

    def settings(self) -> dict[str, Any]:
        return {"kind": "client"}

    def check(self, task: Task) -> None:
        super().check(task)
        if type(self).reply is BaseLLMClient.reply:
            raise LlmError(f"{self.name} needs a method reply(self, prompt) that returns text")
        self._check_shaping(task)

    def _check_shaping(self, task: Task) -> None:
        if changed := " and ".join(task.shaping.changed()):
            raise LlmError(f"{self.name} gives one answer, so {changed} cannot be applied to it")

    def respond(self, queries: Sequence[Query]) -> Sequence[Answer]:
        replies = []
        for query in queries:
            text: object = self.reply(query.prompt)
            if not isinstance(text, str):
                raise LlmError(f"{self.name}.reply returned {type(text).__name__}, not text")
            replies.append(Reply(text))
        return replies
