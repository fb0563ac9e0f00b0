"""What the figures share, and files that are checked before the work and replaced whole."""

from __future__ import annotations

import contextlib
import math
import os
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

from ..errors import MatchingError
from ..result import printable

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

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


def finish_panel(ax: Axes, title: str) -> None:
    """A subject's name stays text, whatever signs it holds."""
    ax.set_title(printable(title)[:60], fontsize="medium", parse_math=False)
    ax.spines[["top", "right"]].set_visible(False)


def check_path(path: Path) -> None:
    if not path.parent.is_dir():
        raise MatchingError(f"cannot write {path}: there is no folder {path.parent}")


def check_table_path(path: Path, own_column: str) -> None:
    """A file is replaced only if it has `own_column`, which shows that it holds no raw data."""
    check_path(path)
    with contextlib.suppress(OSError), path.open("rb") as file:
        header = file.readline(100_000)
        if header and own_column.encode() not in header:
            raise MatchingError(f"cannot write {path}: it holds other data; give a new name")


def check_figure_path(path: Path) -> None:
    if path.suffix.lower() not in DESCRIPTION_KEYS:
        raise MatchingError(f"cannot write {path}: end its name in .png, .svg or .pdf")
    check_path(path)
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
    # Journals refuse Type 3 fonts, which are matplotlib's default.
    with replacing(path) as draft, rc_context({"pdf.fonttype": 42}):
        figure.savefig(draft, dpi=dpi, metadata=metadata)
