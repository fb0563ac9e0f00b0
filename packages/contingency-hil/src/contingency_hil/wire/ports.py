"""Finding and opening a serial port. The only module that imports pyserial."""

from __future__ import annotations

import contextlib
import errno
import os
import sys
import time
from collections.abc import Callable, Iterator
from functools import partial
from typing import NamedTuple

import serial

from ..errors import DeviceError
from .link import DescriptorLink, Link

TEENSY_USB_ID = "16C0:0483"
CAN_SELECT = os.name == "posix"
_RETRY_EVERY_S = 0.1
_BUSY = (
    "it is busy; close the program that holds it. On Linux, ModemManager holds a board for a "
    "while after it is plugged in: wait, or add the udev rule from docs/firmware.md"
)
_REMEDIES = {
    errno.EBUSY: _BUSY,
    errno.EAGAIN: _BUSY,
    errno.EACCES: "permission denied; add the udev rule, or join the group that owns the port",
    errno.ENOENT: "there is no such port; `contingency-hil ports` lists them",
}


class Port(NamedTuple):
    port: str
    usb_id: str | None
    serial_number: str | None
    description: str
    teensy: bool


def find_ports() -> list[Port]:
    from serial.tools import list_ports  # It loads system libraries that opening a port does not.

    ports = []
    for info in sorted(list_ports.comports()):
        usb_id = None if info.vid is None else f"{info.vid:04X}:{info.pid:04X}"
        teensy = usb_id == TEENSY_USB_ID
        ports.append(Port(info.device, usb_id, info.serial_number, info.description, teensy))
    return ports


def the_teensy(ports: list[Port]) -> str:
    boards = [port for port in ports if port.teensy]
    if not boards:
        raise DeviceError(
            f"no Teensy (USB ID {TEENSY_USB_ID}) is connected; plug it in, name a port with "
            "--port, or use the virtual chamber with --port sim"
        )
    if len(boards) > 1:
        listed = ", ".join(f"{board.port} (serial {board.serial_number})" for board in boards)
        raise DeviceError(f"{len(boards)} Teensys are connected: {listed}; choose with --port")
    return boards[0].port


class PyserialLink(Link):
    """For Windows, where a port cannot be given to select."""

    def __init__(self, port: serial.Serial) -> None:
        self._port = port

    def read(self, wait_s: float) -> bytes:
        # Changing the port's timeout costs milliseconds, so it stays short. A byte ends it at once.
        first = self._port.read(1) if wait_s else b""
        return first + self._port.read(self._port.in_waiting)

    def write(self, data: bytes) -> None:
        self._port.write(data)


@contextlib.contextmanager
def open_port(
    name: str, baud: int, wait_s: float = 0.0, interrupted: Callable[[], bool] = lambda: False
) -> Iterator[Link]:
    """Open a port for this program alone. A busy one is tried again for up to `wait_s`."""
    with _open_when_free(name, baud, wait_s, interrupted) as port, _shut_others_out(port):
        if CAN_SELECT:
            descriptor = port.fileno()
            yield DescriptorLink(
                descriptor, partial(os.read, descriptor), partial(os.write, descriptor)
            )
        else:
            yield PyserialLink(port)


def _open_when_free(
    name: str, baud: int, wait_s: float, interrupted: Callable[[], bool]
) -> serial.Serial:
    give_up_s = time.monotonic() + wait_s
    while True:
        try:
            # Exclusive, or a second host would silently take some of the responses.
            return serial.Serial(name, baud, timeout=0.001, write_timeout=1, exclusive=True)
        except (OSError, ValueError, OverflowError) as error:
            # On Windows pyserial gives only text, and a port in use reads as PermissionError.
            in_use = "PermissionError(" in str(error)
            reason = _REMEDIES.get(
                errno.EBUSY if in_use else getattr(error, "errno", 0),
                f"{error}; `contingency-hil ports` lists the serial ports",
            )
            if reason != _BUSY or time.monotonic() >= give_up_s or interrupted():
                raise DeviceError(f"cannot open {name}: {reason}") from error
        time.sleep(_RETRY_EVERY_S)


@contextlib.contextmanager
def _shut_others_out(port: serial.Serial) -> Iterator[None]:
    """pyserial's lock stops only programs that ask for it. This stops all but root's."""
    with contextlib.ExitStack() as stack:
        if sys.platform != "win32":  # Windows never shares a port.
            import fcntl
            import termios

            def request(code: int) -> None:
                with contextlib.suppress(OSError):  # The port may be gone by the end.
                    fcntl.ioctl(port.fileno(), code)

            request(termios.TIOCEXCL)
            stack.callback(request, termios.TIOCNXCL)
        yield
