"""Client for robotsd: may this agent fetch this URL, and when?"""

from .client import AsyncClient, Client
from .decision import Decision, Permit
from .errors import Deferred, Denied, Refused, RobotsdError, Unavailable

__all__ = [
    "AsyncClient",
    "Client",
    "Decision",
    "Deferred",
    "Denied",
    "Permit",
    "Refused",
    "RobotsdError",
    "Unavailable",
]
