"""A model's own chat template, applied so that it gives the same text on every day."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from datetime import datetime
from functools import cached_property, partial
from typing import Any

import jinja2

from ...errors import LlmError

_STAND_IN = "a plain text"
_FIXED_DAY = datetime(2025, 1, 1)
_CODES = [f"%{code}" for code in (*"aAbBcCdDeFHIjmMpSTuUwWxXyYzZ", "-d", "-m")]


def _on_fixed_day(code: str) -> str:
    return "1" if "-" in code else _FIXED_DAY.strftime(code)  # Windows has no %-d.


# transformers passes no function into a template, so the template is given one of its own.
_FIXED_CLOCK = (
    "{% macro strftime_now(format) %}{{ format"
    + "".join(f"|replace('{code}', '{_on_fixed_day(code)}')" for code in _CODES)
    + " }}{% endmacro %}\n"
)


class ChatTemplate:
    """A chat template, with thinking off and the date fixed at 1 January 2025.

    Args:
        renderer: The tokenizer or processor that applies it.
        source: The template's text.
    """

    def __init__(self, renderer: Any, source: str) -> None:
        self._renderer, self._source = renderer, _FIXED_CLOCK + source

    def render(self, messages: Sequence[Mapping[str, Any]]) -> str:
        """The messages as text, with the generation prompt if the last is the user's.

        Raises:
            LlmError: If the template refuses them, as some do a system prompt.
        """
        try:
            text = self._apply(messages, self._needs_parts)
            return text if messages[-1]["role"] == "user" else self._as_asked(messages, text)
        except (jinja2.TemplateError, TypeError, ValueError) as error:
            raise LlmError(f"its chat template says: {error}") from None

    def _as_asked(self, messages: Sequence[Mapping[str, Any]], answered: str) -> str:
        """An answered chat, with all before the answer as it was while the question was open.

        Mistral's templates write the system prompt only if the user's message is the last.
        """
        apply = partial(self._apply, as_parts=self._needs_parts)
        question = {"role": "user", "content": _STAND_IN}
        opening, asked = apply([question]).rpartition(_STAND_IN)[2], apply(messages[:-1])
        before = asked.removesuffix(opening)
        if answered.startswith(before) or not asked.endswith(opening):
            return answered
        return before + apply([question, messages[-1]]).rpartition(_STAND_IN)[2]

    @cached_property
    def _needs_parts(self) -> bool:
        """Some multimodal templates read a message only as a list of parts."""
        try:
            return _STAND_IN not in self._apply([{"role": "user", "content": _STAND_IN}])
        except (jinja2.TemplateError, TypeError):
            return True

    def _apply(self, messages: Sequence[Mapping[str, Any]], as_parts: bool = False) -> str:
        given = [dict(message) for message in messages]
        for message in given:
            if as_parts and isinstance(message["content"], str):
                message["content"] = [{"type": "text", "text": message["content"]}]
        text = self._renderer.apply_chat_template(
            given,
            chat_template=self._source,
            tokenize=False,
            add_generation_prompt=given[-1]["role"] == "user",
            enable_thinking=False,
        )
        return str(text)
