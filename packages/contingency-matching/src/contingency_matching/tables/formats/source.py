"""A file's bytes, and its text."""

import functools
import os
import sys
from dataclasses import dataclass
from pathlib import Path

from ...errors import MatchingError

MAX_BYTES = 500_000_000
ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-32", "cp1252", "cp932"]


@dataclass(frozen=True, eq=False)
class Source:
    """A file to read, with the user's choice of sheet and encoding."""

    path: str
    sheet: str | None = None
    encoding: str | None = None

    @property
    def name(self) -> str:
        return "standard input" if self.path == "-" else self.path

    @property
    def is_file(self) -> bool:
        """False for a pipe, which can be read only once."""
        return self.path != "-" and Path(self.path).is_file()

    def start(self, n_bytes: int) -> bytes:
        """The first bytes, which tell the format."""
        if not self.is_file:
            return self.data[:n_bytes]
        try:
            with Path(self.path).open("rb") as file:
                return file.read(n_bytes)
        except OSError as error:
            raise MatchingError(f"cannot read {self.name}: {error.strerror}") from None

    @functools.cached_property
    def data(self) -> bytes:
        too_large = MatchingError(f"{self.name} is over {MAX_BYTES // 10**6} MB; split it")
        try:
            if self.path == "-":
                data = sys.stdin.buffer.read(MAX_BYTES + 1)
            else:
                with Path(self.path).open("rb") as file:
                    size = os.fstat(file.fileno()).st_size
                    if size > MAX_BYTES:
                        raise too_large
                    data = file.read((size or MAX_BYTES) + 1)
        except OSError as error:
            raise MatchingError(f"cannot read {self.name}: {error.strerror}") from None
        if len(data) > MAX_BYTES:
            raise too_large
        return data

    @functools.cached_property
    def utf8(self) -> tuple[bytes, tuple[str, ...]]:
        """The text in UTF-8, and a note if its encoding was a guess."""
        if self.encoding is None and self.data.isascii() and b"\0" not in self.data:
            return self.data, ()  # Nothing to decode, and no copy of a large file.
        import chardet

        encoding = (
            self.encoding
            or chardet.detect(self.data, include_encodings=ENCODINGS, max_bytes=len(self.data))[
                "encoding"
            ]
        )
        remedy = "save it as CSV (UTF-8), or name its encoding, as in --encoding cp1252"
        if encoding is None:
            raise MatchingError(f"{self.name} is not text or a workbook; {remedy}")
        try:
            text = self.data.decode(encoding)
        except (LookupError, UnicodeError):
            raise MatchingError(f"{self.name} is not text in {encoding}; {remedy}") from None
        is_guess = self.encoding is None and not encoding.lower().startswith("utf")
        notes = (f"Text read as {encoding}; if names look wrong, give --encoding",)
        return text.removeprefix("\ufeff").replace("\0", "").encode(), notes if is_guess else ()
