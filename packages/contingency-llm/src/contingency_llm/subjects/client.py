"""Clients: subjects that answer a prompt in text."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, ClassVar

from ..core.query import Query, Task
from ..core.subject import Answer, Reply, Subject
from ..errors import LlmError


class BaseLLMClient(Subject):
    """Subclass it and write `reply`. Raise TransientError there to have a call retried."""

    abilities = frozenset({"text", "generate"})
    concurrency: ClassVar[int | None] = 1  # `reply` may not be safe in threads.

    def reply(self, prompt: str) -> str:
        """Answer one prompt.

        Args:
            prompt: All that the model is to read.

        Returns:
            Its text, from which the response is read.
        """
        raise NotImplementedError

    def settings(self) -> dict[str, Any]:
        return {"kind": "client"}

    def check(self, task: Task) -> None:
        super().check(task)
        if type(self).reply is BaseLLMClient.reply:
            raise LlmError(f"{self.name} needs a method reply(self, prompt) that returns text")
        self.check_shaping(task)

    def check_shaping(self, task: Task) -> None:
        for setting in task.shaping.changed():
            raise LlmError(f"{self.name} gives one answer, so {setting} cannot be applied to it")

    def respond(self, queries: Sequence[Query]) -> Sequence[Answer]:
        texts = [self.reply(query.prompt) for query in queries]
        if not all(isinstance(text, str) for text in texts):
            raise LlmError(f"{self.name}.reply returned {type(texts[0]).__name__}, not text")
        return [Reply(text) for text in texts]
