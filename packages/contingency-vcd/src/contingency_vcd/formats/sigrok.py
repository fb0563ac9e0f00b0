"""sigrok session files (.sr): a ZIP archive of settings and raw samples."""

import contextlib
import io
import re
import struct
import tempfile
import zipfile
from collections.abc import Iterable, Iterator
from typing import IO

import numpy as np

from .. import units
from ..capture import Bytes, Capture, Ints, select
from ..errors import VcdError
from . import source
from .options import Options
from .recorder import Recorder, differs_from_previous
from .threads import map_ahead

MAX_SAMPLE_BYTES = 64
# A line that toggles on every sample packs into almost nothing, and unpacks to gigabytes.
MOST_CHANGES, _CHANGES_PER_BYTE = 20_000_000, 4
_MAX_PART_BYTES = 4 << 20  # sigrok's own size for a part
# A member's own header: signature, flags, method, CRC, both sizes, lengths of name and extra.
_MEMBER = struct.Struct("<4s2xHH4xIIIHH")


class _Archive:
    """The members of a ZIP file, or the whole ones of a file that was cut off."""

    def __init__(self, stream: IO[bytes]) -> None:
        self._stream = stream
        self.size = stream.seek(0, io.SEEK_END)
        try:
            members = zipfile.ZipFile(stream).infolist()
            self.is_cut = False
        except zipfile.BadZipFile:
            members = list(self._walk())
            self.is_cut = True
        self.members = {member.filename: member for member in members}

    def _header(self, offset: int) -> tuple[zipfile.ZipInfo, int]:
        self._stream.seek(offset)
        mark, _, method, crc, packed, size, n_name, n_extra = _MEMBER.unpack(
            self._stream.read(_MEMBER.size)
        )
        if mark != b"PK\x03\x04":
            raise zipfile.BadZipFile("a member's header is missing")
        member = zipfile.ZipInfo(self._stream.read(n_name).decode("cp437"))
        member.header_offset, member.compress_type, member.CRC = offset, method, crc
        member.compress_size, member.file_size = packed, size
        return member, offset + _MEMBER.size + n_name + n_extra

    def _walk(self) -> Iterator[zipfile.ZipInfo]:
        # The directory is at the end, so a cut file has none and zipfile will not open it.
        offset = 0
        with contextlib.suppress(struct.error, zipfile.BadZipFile):
            while True:
                member, start = self._header(offset)
                if (offset := start + member.compress_size) > self.size:
                    return
                yield member

    def open(self, name: str, *, detached: bool = False) -> zipfile.ZipExtFile:
        member = self.members[name]
        if member.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
            raise zipfile.BadZipFile(f"{name!r} is packed in a way that sigrok does not use")
        self._stream.seek(self._header(member.header_offset)[1])
        packed = self._stream
        if detached:
            packed = io.BytesIO(packed.read(min(member.compress_size, 2 * _MAX_PART_BYTES)))
        return zipfile.ZipExtFile(packed, "r", member)


def _settings(archive: _Archive) -> dict[str, str]:
    if "metadata" not in archive.members:
        raise VcdError("this ZIP archive is no sigrok session; export VCD or CSV, or unpack it")
    if "version" in archive.members and archive.open("version").read(8).strip() not in b"1 2":
        raise VcdError("only versions 1 and 2 of sigrok's session format are known; export VCD")
    # configparser would glue the indented keys of old files onto the value before.
    settings, section = {}, ""
    text = archive.open("metadata").read(source.MAX_PIECE_BYTES).decode(errors="replace")
    for line in map(str.strip, text.splitlines()):
        if line.startswith("["):
            section = line
        elif section == "[device 1]":
            key, _, value = line.partition("=")
            settings[key.strip()] = value.strip().replace(r"\s", " ")
    return settings


def _sample_members(archive: _Archive, stem: str) -> list[str]:
    n_parts = sum(name.startswith(f"{stem}-") for name in archive.members)
    names = [f"{stem}-{part + 1}" for part in range(n_parts)] or [stem]
    for name in names:
        if name not in archive.members:
            cause = "cut off before" if archive.is_cut else "missing"
            raise VcdError(f"the session is {cause} its samples {name!r}")
    return names


def _parts(archive: _Archive, names: list[str], width: int) -> Iterator[io.BufferedIOBase]:
    """Streams of whole samples, which threads can read independently."""
    members = [archive.members[name] for name in names]
    if all(each.file_size <= _MAX_PART_BYTES and each.file_size % width == 0 for each in members):
        yield from (archive.open(name, detached=True) for name in names)
        return
    rest = b""
    for member in map(archive.open, names):
        while piece := member.read(source.CHUNK_BYTES):
            piece = rest + piece
            rest = piece[len(piece) // width * width :]
            yield io.BytesIO(piece[: len(piece) - len(rest)])


def _changes(
    part: io.BufferedIOBase, width: int, masks: dict[int, int]
) -> list[tuple[int, dict[int, tuple[Ints, Bytes]]]]:
    """For each piece: its number of samples, and where each masked byte changes, and to what."""
    pieces = []
    while piece := part.read(-(-source.CHUNK_BYTES // width) * width):
        samples, changes = np.frombuffer(piece, np.uint8), {}
        for byte, mask in masks.items():
            column = samples[byte::width] & np.uint8(mask)
            changed = np.flatnonzero(differs_from_previous(column))
            changes[byte] = changed, column.take(changed)
        pieces.append((len(piece) // width, changes))
    return pieces


def _read(archive: _Archive, options: Options) -> Capture:
    settings = _settings(archive)
    probes = [
        (name, int(match[1]) - 1)
        for key, name in settings.items()
        if (match := re.fullmatch(r"probe([1-9][0-9]{0,3})", key))
    ]
    if not probes or "capturefile" not in settings:
        raise VcdError("the session has no logic channel")
    if settings.get("unitsize", "") not in map(str, range(1, MAX_SAMPLE_BYTES + 1)):
        raise VcdError(f"the session's unitsize is not a number from 1 to {MAX_SAMPLE_BYTES}")
    width = int(settings["unitsize"])
    rate = options.sample_rate(units.hertz(settings.get("samplerate") or "0") or None)
    analog = tuple(name for key, name in settings.items() if re.fullmatch(r"analog\d+", key))
    bits = select([(name, bit) for name, bit in probes if bit < 8 * width], options.wanted, analog)
    by_byte: dict[int, list[int]] = {}
    for bit in bits.values():
        by_byte.setdefault(bit // 8, []).append(bit)

    masks = {byte: sum(1 << bit % 8 for bit in its_bits) for byte, its_bits in by_byte.items()}

    names = _sample_members(archive, settings["capturefile"])
    recorder, n_samples = Recorder(MOST_CHANGES + _CHANGES_PER_BYTE * archive.size), 0
    for part in map_ahead(lambda part: _changes(part, width, masks), _parts(archive, names, width)):
        for count, changes in part:
            for byte, (ticks, values) in changes.items():
                for bit in by_byte[byte]:
                    levels = (values >> np.uint8(bit % 8)) & np.uint8(1)
                    recorder.add_samples(bit, ticks + n_samples, levels)
            n_samples += count
    is_cut = archive.is_cut or sum(archive.members[name].file_size for name in names) % width
    cut = ("the session is cut off; its whole parts were read",) if is_cut else ()
    tick_s = options.timescale(1 / rate if rate else None)
    return Capture(recorder.signals(bits), tick_s, rate, 0, n_samples, "sr", analog, cut)


def read_session(chunks: Iterable[bytes], options: Options) -> Capture:
    # ZIP is read from its end, which a pipe cannot do. Copying is quick beside unpacking.
    with tempfile.SpooledTemporaryFile(32 << 20) as copy:
        for chunk in chunks:
            copy.write(chunk)
        try:
            return _read(_Archive(copy), options)
        except VcdError:
            raise
        except (zipfile.BadZipFile, struct.error, EOFError, ValueError, RuntimeError) as error:
            raise VcdError(f"the session's archive is damaged ({error})") from error
