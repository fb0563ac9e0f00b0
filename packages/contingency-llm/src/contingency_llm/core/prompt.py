"""Templates, and how a trial reads in a prompt."""

from __future__ import annotations

from collections.abc import Collection
from functools import lru_cache
from string import Formatter

from ..errors import LlmError
from .trials import Trial


@lru_cache(maxsize=64)
def template_fields(template: str) -> frozenset[str]:
    """The names in braces. They are only names: no attribute, index or format is looked up."""
    try:
        fields = [field for field in Formatter().parse(template) if field[1] is not None]
    except ValueError as error:
        raise LlmError(f"the template has a stray brace ({error}); write {{{{ for one") from None
    for _, name, spec, conversion in fields:
        if not name or spec or conversion or name.isdecimal() or {".", "["} & set(name):
            raise LlmError(
                f"the template's field {{{name}}} must be a plain name; write {{{{ and }}}} "
                "for literal braces"
            )
    return frozenset(str(name) for _, name, _, _ in fields)


def check_fields(template: str, known: Collection[str]) -> None:
    """Raise LlmError if the template places a field that is not among the known ones."""
    if unknown := template_fields(template) - set(known):
        raise LlmError(
            f"the template's field {{{min(unknown)}}} is unknown; there are {', '.join(known)}"
        )


def render_stimulus(trial: Trial, template: str, media: Collection[str]) -> str:
    """The template filled in. Unplaced media go first, for subjects that read them."""
    stimulus = trial.stimulus
    marks = {kind: medium.mark for kind, medium in stimulus.media.items() if kind in media}
    values = {**trial.condition, "text": stimulus.text or "", **marks}
    placed = template_fields(template)
    for name in placed - set(values):
        if name.lower() in values:  # A table's headers are read in lower case.
            values[name] = values[name.lower()]
    try:
        text = template.format_map(values)
    except KeyError as error:
        raise LlmError(
            f"the template places {{{error.args[0]}}}, which trial {trial.item!r} lacks; "
            f"it has {', '.join(values)}"
        ) from None
    return "".join(mark for kind, mark in marks.items() if kind not in placed) + text
