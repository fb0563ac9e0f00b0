"""Which option a written answer names. Nothing is guessed."""

from __future__ import annotations

import json
import re
import unicodedata
from collections.abc import Sequence

UNREADABLE, REFUSED, CUT_OFF = "unreadable", "refused", "cut_off"

_MAX_CHARACTERS = 300  # A longer text that happens to hold a label is an essay, not an answer.
_DECORATION = " \t\r\n*_`\"'“”‘’「」『』()[]{}<>.!。:#$"  # noqa: RUF001
# The prompt's own words, which a model may echo: "Trial 2" names no button.
_ECHO = re.compile(r"trial\s*#?\d+|試行\s*\d+|第?\d+\s*(?:回目?|試行)|\d+\s*(?:points?|presses|点)")
_DOUBT = re.compile(
    r"\b(?:not|no|never|cannot|neither|avoid|instead|than|except|unless|if|but"
    r"|switch|other|last|previous|previously|worse)\b"
    r"|n['’]t\b|\?|ない|ません|以外|前回"  # noqa: RUF001
)
# In a longer text a label counts only where it is presented as the choice: alone on a line, or
# closing a phrase such as "I press". "Button 1 has paid less" presents nothing.
_MARKUP = r"[ *_`\"'“”「」()\[\]#:]*"
_NAMED = rf"{_MARKUP}(?:the )?(?:button|option|category|ボタン)?{_MARKUP}{{label}}{_MARKUP}"
_VERB = (
    r"\b(?:press|pressing|choose|pick|select|go with|it is|"
    r"(?:answer|choice|category|judgment)(?: is)?)\b|は|答え"
)
_PRESENTED = (
    rf"(?m)^{_NAMED}(?:[.!。]?{_MARKUP}$|です|を(?:押します|選びます|選択します|押す))"
    rf"|(?:{_VERB}){_NAMED}(?:$|[.!。,;]|because|since|again|now|this time|to |button|です"
    r"|を押します)"
)
# Numbers stay as they were written, so that 1.50 can name the option "1.50".
_read_json = json.JSONDecoder(parse_int=str, parse_float=str, strict=False).decode


def without_thoughts(text: str) -> str:
    """The text after a model's `<think>` part; nothing if that part never ends."""
    return text.rpartition("</think>")[2].partition("<think>")[0].strip()


def fold(text: str) -> str:
    """The text as it is compared: without case, full-width forms or outer spaces."""
    return unicodedata.normalize("NFKC", text).casefold().strip()


def _unwrapped(text: str) -> str:
    """The value in {"answer": ...}, fenced or not; any other text as it is."""
    if "{" not in text:
        return text
    bare = text.removeprefix("```").removeprefix("json").removesuffix("```")
    try:
        document = _read_json(bare)
    except (ValueError, RecursionError):
        return text
    if not isinstance(document, dict) or list(document) != ["answer"]:
        return text
    answer = document["answer"]
    return answer if isinstance(answer, str) else json.dumps(answer)


def read_opening(text: str, options: Sequence[str]) -> str | None:
    """The option with which `text` begins. That is the answer where a prefill led up to it."""
    longest_first = "|".join(map(re.escape, sorted(options, key=len, reverse=True)))
    opening = re.match(rf"{_MARKUP}?({longest_first})(?![a-z0-9]|[.,]\d)", text.strip(), re.I)
    return read_option(opening[1], options) if opening else None


def read_option(text: str, options: Sequence[str]) -> str | None:
    """The one option that `text` gives as its answer, or None."""
    text = _unwrapped(without_thoughts(text))
    for candidate in (text, text.strip(_DECORATION)):
        if candidate in options:
            return candidate
    folded = {fold(option): option for option in options}
    if len(folded) < len(options) or len(text) > _MAX_CHARACTERS:
        return None
    text = fold(text)
    if bare := folded.get(text) or folded.get(text.strip(_DECORATION)):
        return bare

    labels = "|".join(map(re.escape, sorted(folded, key=len, reverse=True)))
    # Not inside a word or a number such as 12, 1.5, -1 or 1/3.
    label = rf"(?<![a-z0-9/-])(?<!\d[.,])({labels})(?![a-z0-9%/]|[.,]\d)"
    if "a" in folded:  # The article is no mention of category A.
        text = re.sub(r"\ba (?!(?:or|and|is|because)\b)(?=[a-z])", "", text)
    text = _ECHO.sub("", text).strip()
    named = set(re.findall(label, text))
    if len(named) != 1 or _DOUBT.search(re.sub(label, "", text)):
        return None
    return folded[named.pop()] if re.search(_PRESENTED.format(label=label), text) else None
