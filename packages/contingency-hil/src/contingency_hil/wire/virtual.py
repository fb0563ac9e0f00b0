"""The virtual chamber: the firmware's own core, built for this computer and run beside us."""

from __future__ import annotations

import contextlib
import hashlib
import os
import platform
import shlex
import shutil
import socket
import subprocess
import tempfile
from collections.abc import Iterator
from math import ceil, inf
from pathlib import Path
from typing import IO

import platformdirs

from ..errors import DeviceError
from .link import DescriptorLink, Link
from .ports import open_port

_WINDOWS = os.name == "nt"


def firmware_folder() -> Path:
    """The copy in the wheel or, in an editable install, the clone's."""
    package = Path(__file__).parents[1]
    return (
        package / "firmware" if (package / "firmware").is_dir() else package.parents[3] / "firmware"
    )


def build_chamber() -> Path:
    """Compile the chamber, unless this very source has been compiled before."""
    folder = firmware_folder()
    sources = sorted([*folder.glob("chamber/*.h"), *folder.glob("desktop/*.*")])
    digest = hashlib.sha256(b"".join(path.read_bytes() for path in sources)).hexdigest()[:16]
    cache = os.environ.get("CONTINGENCY_CACHE") or platformdirs.user_cache_path("contingency")
    name = f"chamber-{platform.system()}-{platform.machine()}-{digest}"
    program = Path(cache, name + (".exe" if _WINDOWS else ""))
    if program.exists():
        return program
    try:
        program.parent.mkdir(parents=True, exist_ok=True)
        # Built aside and moved in, so that a second session never runs half a program.
        with tempfile.TemporaryDirectory(dir=program.parent) as scratch:
            built = Path(scratch, program.name)
            _compile(folder / "desktop" / "main.cpp", built)
            built.replace(program)
    except (OSError, ValueError) as error:
        raise DeviceError(
            f"cannot build the virtual chamber in {program.parent}: {error}; CXX names the "
            "compiler, and CONTINGENCY_CACHE the folder"
        ) from error
    return program


def _compile(source: Path, program: Path) -> None:
    compiler = shlex.split(os.environ.get("CXX", ""), posix=not _WINDOWS)
    compiler = compiler or [name for name in ("c++", "g++", "clang++") if shutil.which(name)][:1]
    if not compiler:
        raise DeviceError(
            "the virtual chamber needs a C++17 compiler, once: install g++ (Linux), run "
            "`xcode-select --install` (macOS) or install MinGW-w64 (Windows), or name one in CXX"
        )
    options = ["-std=c++17", "-O2", "-pthread", str(source), "-o", str(program)]
    options += ["-static", "-lws2_32"] if _WINDOWS else []
    # Out of Ctrl-C's reach, which would pass for a compiler's error.
    done = subprocess.run(compiler + options, capture_output=True, start_new_session=True)
    if done.returncode:
        said = done.stderr.decode(errors="replace").strip()[-1500:]
        raise DeviceError(f"{compiler[0]} could not build the virtual chamber (C++17): {said}")


class SimulatedLink(Link):
    """The chamber's clock is ours too, and jumps ahead whenever both sides would wait."""

    longest_wait_s = inf  # No wait takes real time.

    def __init__(self, to_chamber: IO[bytes], from_chamber: IO[bytes]) -> None:
        self._to_chamber, self._from_chamber = to_chamber, from_chamber
        self._now_us = 0
        self.now_ns = lambda: self._now_us * 1000

    def read(self, wait_s: float) -> bytes:
        self.write(b"@%d\n" % ceil(wait_s * 1e6 - 1e-4))
        self._to_chamber.flush()
        lines: list[bytes] = []
        for line in self._from_chamber:
            if line.startswith(b"@"):
                self._now_us = int(line[1:])
                return b"".join(lines)
            lines.append(line)
        raise OSError("the virtual chamber ended")

    def write(self, data: bytes) -> None:
        self._to_chamber.write(data)

    def make_way(self) -> None:
        pass


@contextlib.contextmanager
def open_virtual(
    vcd: Path | None,
    switches: Path | None,
    failures: list[str],
    *,
    simulated_clock: bool,
    use_socket: bool = False,
) -> Iterator[Link]:
    """Start a chamber and connect to it. A failure to record goes to `failures` at the end."""
    arguments = [str(build_chamber())]
    if switches:  # First, so that a fault in it leaves no recording behind.
        arguments += ["--switches", str(switches)]
    if vcd:
        arguments += ["--vcd", str(vcd)]
    if simulated_clock:
        arguments.append("--simulated-clock")
    elif use_socket:
        arguments.append("--socket")
    pipe = subprocess.PIPE
    try:
        # In a group of its own: Ctrl-C is for us, and we still need its report.
        chamber = subprocess.Popen(
            arguments,
            stdin=pipe,
            stdout=pipe,
            stderr=pipe,
            start_new_session=True,
            creationflags=getattr(subprocess, "CREATE_NEW_PROCESS_GROUP", 0),
        )
    except OSError as error:
        raise DeviceError(
            f"cannot run {arguments[0]}: {error.strerror}; delete it, or set CONTINGENCY_CACHE to "
            "a folder where programs may run"
        ) from error
    assert chamber.stdin and chamber.stdout and chamber.stderr
    try:
        name = chamber.stdout.readline().decode().strip()
        if not name:
            said = chamber.stderr.read().decode(errors="replace").strip()
            raise DeviceError(f"the virtual chamber did not start: {said}")
        if simulated_clock:
            yield SimulatedLink(chamber.stdin, chamber.stdout)
        elif name.startswith("socket://"):
            with socket.create_connection(("127.0.0.1", int(name.rpartition(":")[2]))) as line:
                line.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                line.setblocking(False)
                yield DescriptorLink(line.fileno(), line.recv, line.send)
        else:
            with open_port(name, 115200) as link:
                yield link
    finally:
        try:
            complaint = chamber.communicate(timeout=10)[1]  # Closing its input ends it.
        except subprocess.TimeoutExpired:
            chamber.kill()
            complaint = chamber.communicate()[1]
        if vcd and chamber.returncode:
            said = complaint.decode(errors="replace").strip() or "the virtual chamber was killed"
            failures.append(f"{vcd} is incomplete: {said}")
