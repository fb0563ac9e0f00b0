"""The files that go with a report: its figures, tables and methods, for a paper."""

from __future__ import annotations

import base64
from pathlib import Path

import matplotlib.figure

from ..errors import LlmError
from .drawing import rendered

_CONTENTS = "contents.txt"
_FIRST_LINE = "Written by contingency-llm report, which replaces these files each time."


class Attachments:
    """Collects the files, and writes them once the page is made.

    Args:
        page: The report's path, or None if no files are wanted.
    """

    def __init__(self, page: Path | None) -> None:
        self.folder = page and page.with_name(f"{page.stem}-files")
        self._files: dict[str, tuple[bytes, str]] = {}

    def add(self, name: str, content: bytes | str, description: str) -> None:
        """Keep a file, with its line for the list of contents."""
        data = content.encode(errors="backslashreplace") if isinstance(content, str) else content
        self._files[name] = data, " ".join(description.split())

    def figure(self, canvas: matplotlib.figure.Figure, name: str = "", caption: str = "") -> str:
        """The figure as an address for the page. With a name it is also kept as SVG and PDF."""
        is_kept = bool(name and self.folder)
        images = rendered(canvas, with_pdf=is_kept)
        if is_kept:
            for kind, image in images.items():
                self.add(f"{name}.{kind}", image, caption)
        # As an image, an SVG runs no script, whatever a label holds.
        return "data:image/svg+xml;base64," + base64.b64encode(images["svg"]).decode()

    def _earlier(self) -> set[str]:
        """The names of the files that an earlier report wrote."""
        if not (self.folder and (self.folder / _CONTENTS).is_file()):
            return set()
        text = (self.folder / _CONTENTS).read_text(encoding="utf-8", errors="replace")
        first, *lines = text.split("\n")
        names = {line.partition("\t")[0] for line in lines}
        return names | {_CONTENTS} if first == _FIRST_LINE else set()

    def check_folder(self) -> None:
        """Raise LlmError if the folder is someone else's."""
        folder = self.folder
        if folder and folder.exists() and any(folder.iterdir()) and not self._earlier():
            raise LlmError(f"{folder} exists and is no report's; add --overwrite or --no-files")

    def write(self) -> None:
        """Write the files, and remove an earlier report's, which would pass as this one's."""
        if not self.folder:
            return
        self.folder.mkdir(exist_ok=True)
        earlier = self._earlier()
        for path in list(self.folder.iterdir()):
            if path.name in earlier:
                path.unlink()
        listed = [f"{name}\t{description}" for name, (_, description) in self._files.items()]
        contents = "\n".join([_FIRST_LINE, *listed, ""]).encode(errors="backslashreplace")
        (self.folder / _CONTENTS).write_bytes(contents)
        for name, (data, _) in self._files.items():
            (self.folder / name).write_bytes(data)
