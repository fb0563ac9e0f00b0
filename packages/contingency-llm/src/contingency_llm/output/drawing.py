"""A summary's figure as SVG and PDF, with fonts that have its characters."""

from __future__ import annotations

import atexit
import io
import re
import shutil
import string
import tempfile
import warnings
from functools import cache
from pathlib import Path
from typing import Any

import matplotlib
import matplotlib.figure
import matplotlib.text
from matplotlib import font_manager

from contingency_matching import fonts_for

from ..analysis.summary import Figure
from ..errors import LlmWarning, printable

# Labels hold users' and models' text, so none is typeset as mathematics. The matching figure's own
# symbols have plain characters, which are also much quicker to draw.
_SYMBOLS = {r"log\$_\{10\}\$": "log₁₀", r"\$R\^2\$ =": "R² =", r"\$y\$ = (\S+)\$x\$": r"y = \1x"}
_USUAL_CHARACTERS = string.printable + "−×²₁₀…"


def drawn(figure: Figure) -> matplotlib.figure.Figure:
    """A summary's figure, drawn."""
    canvas = matplotlib.figure.Figure(figsize=figure.size_in, layout="constrained")
    axes = canvas.subplots()
    axes.spines[["top", "right"]].set_visible(False)
    figure.draw(axes)
    return canvas


def rendered(canvas: matplotlib.figure.Figure, with_pdf: bool) -> dict[str, bytes]:
    """The figure by format: "svg", and "pdf" if wanted. Its text can be edited in both."""
    texts = canvas.findobj(matplotlib.text.Text)
    for text in texts:
        text.set_text(_plain(text.get_text()))
        if "$" in text.get_text():
            text.set_parse_math(False)
    characters = {character for text in texts for character in text.get_text()}
    fonts = {character: fonts_for(character) for character in characters - set(_USUAL_CHARACTERS)}
    added = sorted({font for own in fonts.values() for font in own or ()})
    if added:
        for text in texts:
            text.set_fontfamily([*text.get_fontfamily(), *added])
    lacking = "".join(sorted(character for character, font in fonts.items() if font is None))
    if lacking and with_pdf:  # A browser draws an SVG's text with fonts of its own.
        message = f"no installed font has {lacking}, so the PDF figures show a box for it"
        warnings.warn(message, LlmWarning, stacklevel=2)

    # Journals ask for TrueType (42), which cannot hold the outlines of every added font.
    style: Any = {
        "svg.fonttype": "none",
        "svg.hashsalt": "contingency",
        "pdf.fonttype": 3 if added else 42,
    }
    with matplotlib.rc_context(style), warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing|Matplotlib currently does not support")
        if layout := canvas.get_layout_engine():  # Left to `savefig`, it costs a drawing more.
            layout.execute(canvas)
            canvas.set_layout_engine(None)
        files = {"svg": _saved(canvas, "svg", {"Date": None})}
        if with_pdf:
            _use_small_font(canvas)
            files["pdf"] = _saved(canvas, "pdf", {"CreationDate": None})
    return files


def _plain(label: str) -> str:
    for typeset, characters in _SYMBOLS.items():
        label = re.sub(typeset, characters, label)
    return printable(label)


def _saved(canvas: matplotlib.figure.Figure, kind: str, metadata: dict[str, None]) -> bytes:
    file = io.BytesIO()
    canvas.savefig(file, format=kind, metadata=metadata)
    return file.getvalue()


def _use_small_font(canvas: matplotlib.figure.Figure) -> None:
    """Each PDF takes its letters out of the whole font, which takes longer than drawing it."""
    texts = [text for text in canvas.findobj(matplotlib.text.Text) if text.get_text()]
    if not all(set(text.get_text()) <= set(_USUAL_CHARACTERS) for text in texts):
        return
    default = font_manager.findfont(font_manager.FontProperties())
    for text in texts:
        if font_manager.findfont(text.get_fontproperties()) == default:
            text.get_fontproperties().set_file(_small_font(default))


@cache
def _small_font(whole: str) -> str:
    """A temporary copy of a font that has only the usual characters."""
    from fontTools import subset  # type: ignore[import-untyped,unused-ignore]

    options = subset.Options(layout_features=[], legacy_kern=True, glyph_names=True, font_number=0)
    options.drop_tables += ["FFTM", "GDEF", "GPOS", "GSUB", "MATH"]
    subsetter = subset.Subsetter(options)
    subsetter.populate(text=_USUAL_CHARACTERS)
    folder = tempfile.mkdtemp()
    atexit.register(shutil.rmtree, folder, ignore_errors=True)
    path = str(Path(folder, "small.ttf"))
    with subset.load_font(whole, options) as font:
        subsetter.subset(font)
        font.save(path)
    return path
