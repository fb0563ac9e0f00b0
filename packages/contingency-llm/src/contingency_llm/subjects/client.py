"""Clients: subjects that answer a prompt in text."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any, ClassVar

from ..core.protocols import Answer, Needs, Query, Reply, Subject
from ..errors import LlmError


class BaseLLMClient(Subject):
    """Subclass it and write `reply`. Raise TransientError there to have a call retried."""

    abilities = frozenset({"text", "generate"})
    concurrency: ClassVar[int | None] = 1  # `reply` may not be safe in threads.

    def __init_subclass__(cls) -> None:
        if "name" not in vars(cls):
            cls.name = cls.__name__

    def reply(self, prompt: str) -> str:
        raise NotImplementedError

    def settings(self) -> dict[str, Any]:
        return {"kind": "client"}

    def check(self, needs: Needs) -> None:
        super().check(needs)
        if type(self).reply is BaseLLMClient.reply:
            raise LlmError(f"{self.name} needs a method reply(self, prompt) that returns text")
        self.check_shaping(needs)

    def check_shaping(self, needs: Needs) -> None:
        for setting in needs.paradigm.shaping.changed():
            raise LlmError(f"{self.name} gives one answer, so {setting} cannot be applied to it")

    def respond(self, queries: Sequence[Query]) -> Sequence[Answer]:
        texts = [self.reply(query.prompt) for query in queries]
        if not all(isinstance(text, str) for text in texts):
            raise LlmError(f"{self.name}.reply returned {type(texts[0]).__name__}, not text")
        return [Reply(text) for text in texts]
