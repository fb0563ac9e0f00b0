"""Run schedules of reinforcement against an operant chamber, real or virtual."""

from .counts import Counts, count_log
from .errors import DeviceError, HilError, LogError, ScheduleError
from .okl import Event, Log, read_okl
from .run import run_crf
from .schedules.parser import parse_schedule
from .schedules.program import Program
from .schedules.values import fleshler_hoffman
from .session import Reinforcer, Session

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
    "count_log",
    "fleshler_hoffman",
    "parse_schedule",
    "read_okl",
    "run_crf",
]
