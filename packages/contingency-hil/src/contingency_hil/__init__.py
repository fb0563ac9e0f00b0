"""Run schedules of reinforcement against an operant chamber, real or virtual."""

from .errors import DeviceError, HilError, LogError, ScheduleError
from .host.run import run_crf
from .logs.counts import Counts, count_log
from .logs.okl import Event, Log, read_okl
from .schedules.parser import parse_schedule
from .schedules.program import Program, Terms
from .schedules.session import Reinforcer, Session
from .schedules.values import fleshler_hoffman

__all__ = [
    "Counts",
    "DeviceError",
    "Event",
    "HilError",
    "Log",
    "LogError",
    "Program",
    "Reinforcer",
    "ScheduleError",
    "Session",
    "Terms",
    "count_log",
    "fleshler_hoffman",
    "parse_schedule",
    "read_okl",
    "run_crf",
]
