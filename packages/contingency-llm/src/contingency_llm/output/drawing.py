"""A summary's figure as SVG and PDF, with fonts that have its characters."""

from __future__ import annotations

import io
import re
import warnings
from collections.abc import Sequence
from contextlib import suppress
from functools import cache
from typing import Any

import matplotlib
import matplotlib.figure
import matplotlib.text
from matplotlib import font_manager

from ..analysis.summary import Figure
from ..errors import LlmWarning, printable

# Labels hold users' and models' text, so only the matching figure's own symbols are typeset.
_SYMBOL = re.compile(r"log\$_\{10\}\$|\$R\^2\$ =|\$y\$ = \S+\$x\$")


def drawn(figure: Figure) -> matplotlib.figure.Figure:
    """A summary's figure, drawn."""
    canvas = matplotlib.figure.Figure(figsize=figure.size_in, layout="constrained")
    axes = canvas.subplots()
    axes.spines[["top", "right"]].set_visible(False)
    figure.draw(axes)
    return canvas


def rendered(canvas: matplotlib.figure.Figure, formats: Sequence[str]) -> dict[str, bytes]:
    """The figure in each format, "svg" or "pdf". Its text stays text, so it can be edited."""
    texts = canvas.findobj(matplotlib.text.Text)
    for text in texts:
        text.set_text(printable(text.get_text()))
        if "$" in _SYMBOL.sub("", text.get_text()):
            text.set_parse_math(False)
    fonts = {c: _font_with(c) for text in texts for c in text.get_text() if not c.isascii()}
    added = sorted({font for font in fonts.values() if font} - {_font_with("a")})
    for text in texts if added else ():
        text.set_fontfamily([*text.get_fontfamily(), *added])
    lacking = "".join(sorted(character for character, font in fonts.items() if font is None))
    if lacking and "pdf" in formats:  # A browser draws an SVG's text with fonts of its own.
        message = f"no installed font has {lacking}, so the PDF figures show a box for it"
        warnings.warn(message, LlmWarning, stacklevel=2)

    # Journals ask for TrueType (42), which cannot hold the outlines of every added font.
    style: Any = {
        "svg.fonttype": "none",
        "svg.hashsalt": "contingency",
        "pdf.fonttype": 3 if added else 42,
    }
    files = {}
    with matplotlib.rc_context(style), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        for kind in formats:
            file = io.BytesIO()
            no_date = {"Date" if kind == "svg" else "CreationDate": None}
            canvas.savefig(file, format=kind, metadata=no_date)
            canvas.set_layout_engine(None)  # Laying out takes most of the time.
            files[kind] = file.getvalue()
    return files


@cache
def _font_with(character: str) -> str | None:
    """The default font if it has the character, or else the plainest installed one that does."""
    default = font_manager.get_font(font_manager.findfont(font_manager.FontProperties()))
    if default.get_char_index(ord(character)):
        return default.family_name
    for path in _installed_fonts():
        with suppress(OSError, RuntimeError):  # A bitmap font, or a damaged one.
            font = font_manager.get_font(path)
            if font.get_char_index(ord(character)):
                font_manager.fontManager.addfont(path)
                return font.family_name
    return None


@cache
def _installed_fonts() -> list[str]:
    # Not matplotlib's own list, which lacks the fonts that were installed after its first use.
    paths = sorted(font_manager.findSystemFonts())
    return sorted(paths, key=lambda path: ("sans" not in path.lower(), "bold" in path.lower()))
