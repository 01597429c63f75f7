"""The answer about one URL, and the permit that may come with it."""

import random
import re
import time
from dataclasses import dataclass, field
from typing import Literal, Self

from . import wire

OUTAGE_RETRY = 1.0


def jittered(seconds: float) -> float:
    """Spreads callers out. Only upward, because the service names the earliest time that can succeed."""
    return seconds + random.uniform(0, min(seconds / 10, 1))


@dataclass(slots=True)
class Permit:
    """Leave to fetch one URL now."""

    token: str
    expires: float
    """On the clock of `time.monotonic`. Counted from before the call, so never later than at the service."""
    status: int | None = None
    retry_after: str | None = None

    @property
    def remaining(self) -> float:
        """The seconds left to fetch in."""
        return max(0.0, self.expires - time.monotonic())

    def report(self, status: int, retry_after: str | None = None) -> None:
        """Notes the site's status and Retry-After header for the release. 429 and 503 pause the host for everyone."""
        self.status, self.retry_after = status, retry_after


@dataclass(frozen=True, slots=True)
class Decision:
    """The answer about one URL. It is true only if the URL is allowed."""

    url: str
    verdict: wire.Verdict
    reason: wire.Reason | Literal["service_unavailable"]
    retry_after: float = 0.0
    """With `defer`: the least number of seconds to wait."""
    cause: wire.Cause | None = None
    detail: str | None = None
    permit: Permit | None = None
    raw: wire.Decision | None = field(default=None, repr=False)
    """All that the service said, such as `rule` and `fetch_id`. None if it did not answer."""

    @classmethod
    def read(cls, url: str, raw: wire.Decision, asked_for_permit_at: float | None) -> Self:
        """Raises KeyError, TypeError or ValueError if `raw` is no sound decision."""
        verdict = raw["verdict"]
        if verdict not in ("allow", "deny", "defer") or raw["allowed"] is not (verdict == "allow"):
            raise ValueError("no clear verdict")
        retry_after = max(raw["retry_after_ms"], 1) / 1000 if verdict == "defer" else 0.0
        permit = None
        if verdict == "allow" and asked_for_permit_at is not None:
            if not isinstance(raw["permit"], str):
                raise TypeError("no permit")
            permit = Permit(raw["permit"], asked_for_permit_at + raw["lease_ms"] / 1000)
        return cls(url, verdict, raw["reason"], retry_after, raw.get("cause"), raw.get("detail"), permit, raw)

    @classmethod
    def unanswered(cls, url: str, detail: str) -> Self:
        return cls(url, "defer", "service_unavailable", OUTAGE_RETRY, detail=detail)

    @property
    def allowed(self) -> bool:
        return self.verdict == "allow"

    def __bool__(self) -> bool:
        return self.allowed

    def __str__(self) -> str:
        more = self.cause or self.detail
        # Credentials must not reach a log.
        url = re.sub(r"^([^/?#]*//)[^/?#]*@", r"\1", self.url)
        return f"{self.verdict} {url!r}: {self.reason}" + (f" ({more})" if more else "")
