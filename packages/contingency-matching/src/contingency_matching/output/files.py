"""What the figures share, and files that are checked before the work and replaced whole."""

from __future__ import annotations

import contextlib
import functools
import math
import os
import textwrap
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from ..errors import MatchingError
from ..result import printable

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure
    from matplotlib.text import Text

# Where each format keeps a description.
DESCRIPTION_KEYS = {".png": "Description", ".svg": "Description", ".pdf": "Subject"}


def new_figure() -> Figure:
    try:
        from matplotlib.figure import Figure
    except ImportError:
        raise MatchingError(
            "plots need matplotlib; from a clone of the repository, run: "
            'pip install "./packages/contingency-matching[plot]"'
        ) from None
    return Figure(layout="constrained", dpi=150)


def grid_of(n_panels: int) -> tuple[int, int]:
    """Rows and columns: one row for up to three panels, and then nearly a square."""
    n_columns = n_panels if n_panels <= 3 else math.ceil(math.sqrt(n_panels))
    return math.ceil(n_panels / n_columns), n_columns


@functools.cache
def _installed_fonts() -> list[str]:
    from matplotlib import font_manager

    # Not matplotlib's own list, which lacks the fonts that were installed after its first use.
    paths = sorted(font_manager.findSystemFonts())
    return sorted(paths, key=lambda path: ("sans" not in path.lower(), "bold" in path.lower()))


@functools.cache
def fonts_for(character: str) -> tuple[str, ...] | None:
    """Find a font for a character in a figure's label.

    Args:
        character: One character.

    Returns:
        The families to add to the label's own: none if Matplotlib's default font has the
        character, or else the plainest installed one that does. None if no font has it.
    """
    from matplotlib import font_manager

    default = font_manager.findfont(font_manager.FontProperties())
    if font_manager.get_font(default).get_char_index(ord(character)):
        return ()
    for path in _installed_fonts():
        with contextlib.suppress(OSError, RuntimeError):  # A bitmap font, or a damaged one.
            if (font := font_manager.get_font(path)).get_char_index(ord(character)):
                font_manager.fontManager.addfont(path)
                return (font.family_name,)
    return None


def keep_as_text(label: Text) -> None:
    """A user's words hold no mathematics, and may need a font for their script."""
    characters = set(label.get_text()) - {"\n"}
    fonts = {font for character in characters for font in fonts_for(character) or ()}
    label.set(parse_math=False, fontfamily=[*label.get_fontfamily(), *sorted(fonts)])


def finish_panel(ax: Axes, title: str) -> None:
    # The end of a long title, such as a path, is what tells it from the others.
    keep_as_text(ax.set_title(textwrap.fill(printable(title)[-100:], 36), fontsize="medium"))
    ax.spines[["top", "right"]].set_visible(False)


def check_path(path: Path, own_mark: str) -> None:
    """A file is replaced only if `own_mark` shows that it is an earlier output."""
    if not path.parent.is_dir():
        raise MatchingError(f"cannot write {path}: there is no folder {path.parent}")
    with contextlib.suppress(OSError):
        held = path.read_bytes() if path.is_file() else b""
        if held and own_mark.encode() not in held:
            raise MatchingError(f"cannot write {path}: it holds other data; give a new name")


def check_figure_path(path: Path) -> None:
    if path.suffix.lower() not in DESCRIPTION_KEYS:
        raise MatchingError(f"cannot write {path}: end its name in .png, .svg or .pdf")
    check_path(path, "Matplotlib")
    new_figure()


@contextlib.contextmanager
def replacing(path: Path) -> Iterator[Path]:
    """A draft beside `path`, which takes its place only if it is written to the end."""
    draft = path.with_name(f".{os.getpid()}.{path.name}")
    try:
        yield draft
        draft.replace(path)
    except OSError as error:
        raise MatchingError(f"cannot write {path}: {error.strerror}") from None
    finally:
        with contextlib.suppress(OSError):
            draft.unlink()


def save_figure(figure: Figure, path: Path, notes: Sequence[str] = ()) -> None:
    """`notes`, on how the data were read, go into the file's properties."""
    from matplotlib import rc_context

    metadata = {DESCRIPTION_KEYS[path.suffix.lower()]: printable(". ".join(notes))}
    dpi = min(300, 4500 / figure.get_figwidth(), 15_000 / figure.get_figheight())
    # Journals prefer TrueType (42) to Type 3, but it cannot hold the outlines of every font.
    labels = [label for ax in figure.axes for label in (ax.title, ax.yaxis.label)]
    has_others = any(len(label.get_fontfamily()) > 1 for label in labels)
    with replacing(path) as draft, rc_context({"pdf.fonttype": 3 if has_others else 42}):
        figure.savefig(draft, dpi=dpi, metadata=metadata)
