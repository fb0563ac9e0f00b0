"""Run schedules of reinforcement against an operant chamber, real or virtual."""

from .errors import DeviceError, HilError, LogError, ScheduleError
from .schedules.parser import parse_schedule
from .schedules.program import Program
from .schedules.values import fleshler_hoffman
from .session import Reinforcer, Session

__all__ = [
    "DeviceError",
    "HilError",
    "LogError",
    "Program",
    "Reinforcer",
    "ScheduleError",
    "Session",
    "fleshler_hoffman",
    "parse_schedule",
]
