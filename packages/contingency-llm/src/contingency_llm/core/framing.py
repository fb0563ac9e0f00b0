"""How a prompt is put to a language model: its turns, the start of its answer, its spellings."""

from __future__ import annotations

import re
import unicodedata
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

from ..errors import LlmError
from .answers import fold

Message = dict[str, str]  # With the keys "role" and "content".

_EARLIER_ANSWER = re.compile(r"\n?⟦answer: (.*?)⟧\n?", re.S)
# Stand-ins for the messages, which show where a chat template puts them.
_QUESTIONS, _ANSWERS = ("Qq7question", "Qq8question", "Qq9question"), ("Aa7answer", "Aa8answer")
_SYSTEM, _LAST_ANSWER = "Ss7system", "Aa9answer"


@dataclass(frozen=True)
class Framing:
    """The design's choices of how a language model is asked.

    Attributes:
        system: The system prompt, or None for the model's own.
        prefill: The start of every answer. None leaves it to the paradigm, for the subjects that
            can take one.
        turns: Whether earlier trials are turns of a chat, not lines of one message.
        sums_spellings: Whether "left", "Left" and " left" all count for the option "left".
    """

    system: str | None = None
    prefill: str | None = None
    turns: bool = False
    sums_spellings: bool = True

    def contents(self, prompt: str) -> list[str]:
        """A prompt's messages: the user's first and last, with the model's own in between."""
        return _EARLIER_ANSWER.split(prompt) if self.turns else [prompt]

    def earlier_answer(self, block: str) -> str | None:
        """The model's own words, if this block of a prompt stands for one of its turns."""
        match = _EARLIER_ANSWER.fullmatch(block) if self.turns else None
        return match[1] if match else None

    def messages(self, prompt: str, prefill: str = "") -> list[Message]:
        """A prompt as the messages of a chat, with the system prompt first and the prefill last."""
        return as_messages(self.system, [*self.contents(prompt), *filter(None, [prefill])])

    def spellings(self, options: Sequence[str], begun: str) -> list[list[str]]:
        """For each option, the texts that count as choosing it. The plain one is first.

        Args:
            options: The trial's options.
            begun: The text that they follow. If it ends in a space, they take that space over.
        """
        stem = begun.rstrip(" ")
        space = begun[len(stem) :][:1]
        if not self.sums_spellings:
            return [[space + option] for option in options]
        folded = [fold(option) for option in options]
        spellings = []
        for option in options:
            cases = [option]
            if folded.count(fold(option)) == 1:  # Else their case is what tells options apart.
                cases += [option[0].upper() + option[1:], option[0].lower() + option[1:]]
                cases += [] if " " in option else [option.lower(), option.upper()]
            # Without its space, an option could be the end of the word before it.
            joins = _is_spaced_letter(stem[-1:]) and _is_spaced_letter(option[0])
            spaces = [space, " "] if joins else [space, " ", ""]
            spellings.append(list(dict.fromkeys(gap + case for gap in spaces for case in cases)))
        return spellings


def _is_spaced_letter(character: str) -> bool:
    return character.isalpha() and not _is_wide(character)


def _is_wide(character: str) -> bool:
    return bool(character) and unicodedata.east_asian_width(character) in "WF"


def spaced(start: str) -> str:
    """The start of an answer, with the space that its script puts before the next word."""
    start = start.rstrip(" ")
    return start if not start or start[-1] == "\n" or _is_wide(start[-1]) else start + " "


def answer_block(start: str, response: str | None) -> str:
    """The block of a prompt that stands for an earlier turn of the model's own, or a missed one."""
    return f"⟦answer: {'...' if response is None else spaced(start) + response}⟧"


def as_messages(system: str | None, contents: Sequence[str]) -> list[Message]:
    """Texts that alternate between the user and the model, as the messages of a chat."""
    messages = [{"role": "system", "content": system}] if system else []
    for index, content in enumerate(contents):
        messages.append({"role": "assistant" if index % 2 else "user", "content": content})
    return messages


@dataclass(frozen=True)
class Frame:
    """The text that a model reads around the messages. A run folder keeps it.

    Attributes:
        start: Before the first message: special tokens, and any system turn.
        before_answer: Between the last message and the answer.
        before_earlier_answer: Between a message and an earlier answer.
        after_earlier_answer: Between an earlier answer and the next message.
        trims: Whether white space around a message is dropped.
        chat: False for the completion form, in which a base model just goes on with the text.
    """

    start: str = ""
    before_answer: str = " "
    before_earlier_answer: str = "\n"
    after_earlier_answer: str = "\n"
    trims: bool = False
    chat: bool = False

    @classmethod
    def of_completion(cls, framing: Framing) -> Frame:
        """The frame of a model without a chat template."""
        return cls(start=f"{framing.system}\n" if framing.system else "")

    @classmethod
    def of_template(
        cls, render: Callable[[list[Message]], str], framing: Framing, in_answer: bool = True
    ) -> Frame:
        """Read the frame off a chat template.

        Args:
            render: Applies the template. After a user's message it adds the generation prompt.
            framing: Gives the system prompt, and whether there are earlier turns.
            in_answer: Whether to stop where an answer's own text starts. The generation prompt
                may stop short of that place, or open a thought.

        Raises:
            LlmError: If the template drops a message, or its turns are not all written alike.
        """

        def rendered(*contents: str) -> str:
            messages = as_messages(framing.system, contents)
            return up_to_answer(render, messages) if in_answer else render(messages)

        alone = rendered(_QUESTIONS[0])
        start, before_answer = _around(alone, _QUESTIONS[:1])
        if framing.system and _SYSTEM not in render(as_messages(_SYSTEM, _QUESTIONS[:1])):
            raise LlmError("its chat template drops a system prompt")
        trims = rendered(f" {_QUESTIONS[0]}\n") == alone
        if not framing.turns:
            return cls(start, before_answer, trims=trims, chat=True)
        contents = [_QUESTIONS[0], _ANSWERS[0], _QUESTIONS[1], _ANSWERS[1], _QUESTIONS[2]]
        whole = rendered(*contents)
        _, before_earlier, after_earlier, *_ = _around(whole, contents)
        frame = cls(start, before_answer, before_earlier, after_earlier, trims, chat=True)
        if frame.fill(contents) != whole:
            raise LlmError("its chat template writes each turn differently; leave out --chat-turns")
        return frame

    def fill(self, contents: Sequence[str], prefill: str = "") -> str:
        """All the text that comes before an option.

        Args:
            contents: The messages, as `Framing.contents` gives them.
            prefill: The start of the answer.
        """
        *earlier, question = [text.strip() for text in contents] if self.trims else contents
        pieces = [self.start]
        for asked, answered in zip(earlier[::2], earlier[1::2], strict=True):
            pieces += [asked, self.before_earlier_answer, answered, self.after_earlier_answer]
        text = "".join([*pieces, question])
        if self.chat:
            space = " " if self.before_answer.endswith(":") else ""  # As in "Assistant: Yes".
            return text + self.before_answer + space + spaced(prefill)
        text = text.rstrip(" ")
        if not prefill or text.endswith(prefill):  # A cue is not said twice.
            return text + self.before_answer
        return f"{text}\n{spaced(prefill)}"


def up_to_answer(render: Callable[[list[Any]], str], messages: Sequence[Any]) -> str:
    """What a chat template writes before the text of the answer to some messages."""
    text = render([*messages, {"role": "assistant", "content": _LAST_ANSWER}])
    return _around(text, [_LAST_ANSWER])[0]


def _around(text: str, messages: Sequence[str]) -> list[str]:
    """The text before, between and after the messages."""
    pieces = []
    for message in messages:
        before, kept, text = text.partition(message)
        if not kept:
            raise LlmError("its chat template drops a message")
        pieces.append(before)
    return [*pieces, text]
