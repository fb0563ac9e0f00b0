"""Asking the kernel to run this thread ahead of ordinary ones."""

from __future__ import annotations

import contextlib
import os
import platform
import struct
import sys
from collections.abc import Iterator
from typing import Any

PERIOD_NS = 1_000_000
_FIFO_PRIORITY = 10  # Below the kernel's interrupt threads (50), which carry the USB traffic.
_STANDARD_POLICY, _TIME_CONSTRAINT_POLICY = 1, 2

_SHORTEST_SLICE_NS = 100_000
# sched_setattr, which Python does not wrap and glibc only from 2.41.
_SCHED_SETATTR = {"x86_64": 314, "aarch64": 274, "riscv64": 274}
# Size, policy, flags, nice, priority, and then the slice, which the kernel calls the runtime.
_SCHED_ATTR = struct.Struct("=IIQiIQ16x")

Outcome = dict[str, Any]


@contextlib.contextmanager
def short_time_slice() -> Iterator[None]:
    """Ask Linux for the shortest time slice, which needs no privilege and takes no more CPU.

    From Linux 6.12 a thread with a shorter slice than the running one takes its core on waking,
    where it would otherwise wait for a tick. Older kernels accept the request and ignore it.
    """
    call = _SCHED_SETATTR.get(platform.machine()) if sys.maxsize > 2**32 else None
    if sys.platform != "linux" or call is None or os.sched_getscheduler(0) != os.SCHED_OTHER:
        yield
        return
    import ctypes

    def request(slice_ns: int) -> None:
        nice = os.getpriority(os.PRIO_PROCESS, 0)
        attributes = _SCHED_ATTR.pack(_SCHED_ATTR.size, os.SCHED_OTHER, 0, nice, 0, slice_ns)
        ctypes.CDLL(None).syscall(ctypes.c_long(call), 0, attributes, 0)

    request(_SHORTEST_SLICE_NS)
    try:
        yield
    finally:
        request(0)  # The default.


def _outcome(reason: str = "", kern_return: int | None = None) -> Outcome:
    return {"applied": not reason, "kern_return": kern_return, "reason": reason}


def realtime_thread(*, spin: bool) -> contextlib.AbstractContextManager[Outcome]:
    """The policy lasts for the block. A refusal is reported, never raised."""
    if spin:
        reason = "the kernel suspends or demotes a real-time thread that spins; drop --spin"
    elif sys.platform == "linux":
        return _first_in_first_out()
    elif sys.platform == "darwin":
        import ctypes

        return time_constraint(ctypes.CDLL("/usr/lib/libSystem.B.dylib"))
    else:
        reason = "it works on Linux and macOS only"
    return contextlib.nullcontext(_outcome(reason))


@contextlib.contextmanager
def _first_in_first_out() -> Iterator[Outcome]:
    assert sys.platform == "linux"
    before = os.sched_getscheduler(0), os.sched_getparam(0)
    with contextlib.ExitStack() as stack:
        try:
            os.sched_setscheduler(0, os.SCHED_FIFO, os.sched_param(_FIFO_PRIORITY))
            stack.callback(os.sched_setscheduler, 0, *before)
            reason = ""
        except OSError as error:
            reason = f"{error.strerror}; it needs `ulimit -r` of {_FIFO_PRIORITY} or CAP_SYS_NICE"
        yield _outcome(reason)


@contextlib.contextmanager
def time_constraint(system: Any) -> Iterator[Outcome]:
    """Mach's time-constraint policy, through libSystem."""
    from ctypes import c_uint32

    timebase = (c_uint32 * 2)()  # Nanoseconds per Mach unit, as numerator and denominator.
    system.mach_timebase_info(timebase)
    period = PERIOD_NS * timebase[1] // timebase[0]
    policy = (c_uint32 * 4)(period, period // 5, period, 1)  # Computation, constraint, preemptible.
    thread = system.mach_thread_self()
    result = system.thread_policy_set(thread, _TIME_CONSTRAINT_POLICY, policy, 4)
    try:
        yield _outcome(f"thread_policy_set returned {result}" if result else "", result)
    finally:
        if not result:
            system.thread_policy_set(thread, _STANDARD_POLICY, policy, 0)
