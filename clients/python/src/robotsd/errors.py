"""What the clients raise."""

from .decision import Decision

LEASE_ENDED = "the download outlasted its permit; ask for a longer `lease`"


class RobotsdError(Exception):
    """The base of this package's errors."""


class Refused(RobotsdError):
    """The service rejected the call itself, for a wrong key or a bad argument. Asking again will not help."""

    def __init__(self, status: int, detail: str) -> None:
        super().__init__(status, detail)
        self.status = status
        self.detail = detail

    def __str__(self) -> str:
        return f"robotsd refused the call ({self.status}): {self.detail}"


class Unavailable(RobotsdError):
    """The service gave no usable answer. Calls that return decisions defer instead of raising this."""


class _NoPermit(RobotsdError):
    def __init__(self, decision: Decision) -> None:
        super().__init__(decision)
        self.decision = decision


class Denied(_NoPermit):
    """The URL must not be fetched; `decision` says why."""


class Deferred(_NoPermit):
    """The wait for a permit was given up; `decision` is the last answer. The URL may be allowed later."""


def raise_unless_allowed(decision: Decision) -> None:
    if decision.verdict == "deny":
        raise Denied(decision)
    if not decision.allowed:
        raise Deferred(decision)
