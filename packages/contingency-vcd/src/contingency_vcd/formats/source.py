"""From a path or a stream to blocks of whole lines."""

import codecs
import contextlib
import io
import itertools
import json
import os
import re
import sys
import zlib
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import IO, Any, TypeAlias

from ..errors import VcdError, quote

Source: TypeAlias = str | os.PathLike[str] | IO[Any]

# Large enough to pay for numpy's calls, small enough for the work to stay in the cache.
CHUNK_BYTES = 1280 << 10
MAX_PIECE_BYTES = 8 << 20  # one word, comment or CSV row
HEAD_BYTES = 1 << 16  # where the format and the column labels are looked for

# sigrok-cli prints analog samples such as `A0: -10.0000 V DC` into whatever it is writing.
ANALOG_LINE = re.compile(rb"^[^\s#$;][^\n$:]{0,80}: -?(?:\d[\d.]*|inf|nan) [^\n$#]*$", re.M)
ANALOG_WARNING = "skipped sigrok's analog sample lines; record with the analog channels off"


@contextlib.contextmanager
def opened(source: Source) -> Iterator[IO[Any]]:
    """Open a path or `-`, or pass a stream through. Errors inside gain the file's name."""
    name = name_of(source)
    try:
        if not isinstance(source, str | os.PathLike):
            yield source
        elif source == "-":
            yield sys.stdin.buffer
        else:
            with Path(source).open("rb") as stream:
                yield stream
    except OSError as error:
        raise VcdError(f"{name}: {error.strerror or error}") from error
    except (VcdError, UnicodeError, zlib.error) as error:
        raise VcdError(f"{name}: {error}") from error


def name_of(source: Source) -> str:
    if isinstance(source, str | os.PathLike):
        name = "standard input" if source == "-" else os.fspath(source)
        # A file's whole text is sometimes passed for its path.
        return quote(name.encode(errors="replace")) if "\n" in name or len(name) > 1000 else name
    return str(getattr(source, "name", "the stream"))


def size_of(stream: IO[Any]) -> int:
    """The length in bytes, or 0 where it is not known, as for a pipe."""
    try:
        return os.fstat(stream.fileno()).st_size
    except (OSError, AttributeError):
        return 0


def peek(chunks: Iterator[bytes], size: int) -> tuple[bytes, Iterator[bytes]]:
    """Give at least the first `size` bytes, if there are so many, and all the chunks again."""
    head = b""
    while len(head) < size and (chunk := next(chunks, None)) is not None:
        head += chunk
    return head, itertools.chain([head], chunks)


def read_chunks(stream: IO[Any], warnings: list[str]) -> Iterator[bytes]:
    def raw() -> Iterator[bytes]:
        while chunk := stream.read(CHUNK_BYTES):
            if isinstance(stream, io.BufferedReader):
                # Finishing the line spares `text_blocks` a copy that would hold up the threads.
                chunk = b"".join((chunk, stream.readline(256)))
            yield chunk.encode(errors="replace") if isinstance(chunk, str) else chunk

    head, chunks = peek(raw(), 2)
    return _gunzip(chunks, warnings) if head.startswith(b"\x1f\x8b") else chunks


def _gunzip(chunks: Iterable[bytes], warnings: list[str]) -> Iterator[bytes]:
    # The gzip module would raise on a cut stream, and lose the data that it had in hand.
    inflater = zlib.decompressobj(wbits=31)
    for chunk in chunks:
        while chunk:
            if inflater.eof:
                inflater = zlib.decompressobj(wbits=31)
            yield inflater.decompress(chunk, CHUNK_BYTES)
            chunk = inflater.unused_data if inflater.eof else inflater.unconsumed_tail
    if not inflater.eof:
        yield inflater.flush()
        warnings.append("the gzip data is cut off; everything before the cut was read")


def text_blocks(chunks: Iterator[bytes]) -> Iterator[bytes]:
    """UTF-8 blocks that end with a line, or with a word where a line is very long."""
    head, chunks = peek(chunks, 4)
    if (encoding := json.detect_encoding(head)) != "utf-8":
        chunks = (text.encode() for text in codecs.iterdecode(chunks, encoding, "replace"))
    rest = bytearray()
    for chunk in chunks:
        cut = chunk.rfind(b"\n") + 1
        if not cut and len(rest) >= CHUNK_BYTES:
            cut = chunk.rfind(b"\r") + 1 or max(chunk.rfind(b" "), chunk.rfind(b"\t")) + 1
        if cut and cut == len(chunk) and not rest:
            yield chunk
        elif cut:
            yield b"".join((rest, memoryview(chunk)[:cut]))
            rest.clear()
        rest += chunk[cut:]
        if len(rest) > MAX_PIECE_BYTES:
            raise VcdError(f"over {MAX_PIECE_BYTES >> 20} MB without a space; this is no recording")
    if rest:
        yield bytes(rest)
