"""When a crawl stops waiting for a host. Pure."""

from ..decision import Decision, jittered

# A `paced` wait up to this long may be the service's default delay, which decisions do not state.
_ORDINARY_WAIT = 60.0


class Patience:
    """Only a site's own trouble wears it out: never pacing, and never trouble at the service."""

    def __init__(self, seconds: float) -> None:
        if not seconds >= 0:
            raise ValueError(f"ROBOTSD_PATIENCE must be 0 or more seconds, not {seconds}")
        self._seconds = seconds
        self._deadlines: dict[str, float] = {}

    def wait(self, origin: str, decision: Decision, now: float) -> float | None:
        """How long to wait after a `defer`, or None to give up."""
        wait = jittered(decision.retry_after)
        if decision.reason == "unreachable":
            left = self._deadlines.setdefault(origin, now + self._seconds) - now
            return None if left <= 0 or decision.cause == "no_such_host" else min(wait, left)
        if decision.reason == "paced" and decision.raw:
            self.restore(origin)
            pause = decision.retry_after - decision.raw.get("crawl_delay_ms", 0) / 1000
            return None if pause > max(self._seconds, _ORDINARY_WAIT) else wait
        return wait

    def restore(self, origin: str) -> None:
        """The origin's robots.txt is known again."""
        self._deadlines.pop(origin, None)
