"""The answer about one URL, the permit that may come with it, and when to stop asking."""

import random
import re
import time
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from typing import Any, Literal, Self

from . import wire

OUTAGE_RETRY = 1.0
_LASTING_FAILURE = timedelta(minutes=1)
_LONGEST_WAIT_FOR_A_SECOND_FAILURE = 600.0


def jittered(seconds: float) -> float:
    """Spreads callers out. Only upward, because the service names the earliest time that can succeed."""
    return seconds + random.uniform(0, min(seconds / 10, 1))


@dataclass(slots=True)
class Permit:
    """The right to fetch one URL now. It also collects what its release will report."""

    token: str
    lease: float
    decision: "Decision"
    headers: dict[str, str] = field(default_factory=dict)
    """To send with this one request, in place of any of the same name."""
    received_at: float = field(default_factory=time.monotonic)
    status: int | None = None
    retry_after: str | None = None
    bytes: int | None = None
    failed: bool = False
    """The site gave no answer."""

    @property
    def remaining(self) -> float:
        """The seconds left to fetch in."""
        return max(0.0, self.received_at + self.lease - time.monotonic())

    def report(self, status: int, retry_after: str | None = None, *, bytes: int | None = None) -> None:
        """Notes the site's status, Retry-After header and body size. 429 and 503 pause the host for everyone."""
        self.status = status
        self.retry_after = retry_after
        self.bytes = bytes

    def count_bytes(self, count: int) -> None:
        """Adds to the body's size, for a caller that streams it."""
        self.bytes = (self.bytes or 0) + count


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
    """All that the service said, such as `rule`. None if it did not answer."""

    @classmethod
    def from_check(cls, url: str, raw: wire.Decision) -> Self:
        """Raises KeyError, TypeError or ValueError if `raw` is no sound decision."""
        verdict = raw["verdict"]
        if verdict not in ("allow", "deny", "defer") or raw["allowed"] is not (verdict == "allow"):
            raise ValueError("no clear verdict")
        retry_after = max(raw["retry_after_ms"], 1) / 1000 if verdict == "defer" else 0.0
        return cls(url, verdict, raw["reason"], retry_after, raw.get("cause"), raw.get("detail"), raw=raw)

    @classmethod
    def from_permit_call(cls, url: str, raw: wire.Decision) -> Self:
        """As `from_check`, but an `allow` must carry a permit."""
        decision = cls.from_check(url, raw)
        if not decision.allowed:
            return decision
        if not isinstance(raw["permit"], str):
            raise TypeError("no permit")
        lines: Any = raw.get("headers", ())
        headers = {line["name"]: line["value"] for line in lines}
        return replace(decision, permit=Permit(raw["permit"], raw["lease_ms"] / 1000, decision, headers))

    @classmethod
    def from_page(cls, url: str, page: wire.PageResult, purpose: wire.Purpose) -> Self:
        if page["usage"].get(purpose) == "deny":
            return cls(url, "deny", "usage", detail=f"the page refuses {purpose}")
        return cls(url, "allow", "no_matching_rule")

    @classmethod
    def outage(cls, url: str, detail: str) -> Self:
        return cls(url, "defer", "service_unavailable", OUTAGE_RETRY, detail=detail)

    @property
    def allowed(self) -> bool:
        return self.verdict == "allow"

    @property
    def fetch_id(self) -> int | None:
        """The record of the robots.txt that the decision rests on."""
        return self.raw.get("fetch_id") if self.raw else None

    def __bool__(self) -> bool:
        return self.allowed

    def __str__(self) -> str:
        more = self.cause or self.detail
        # Credentials must not reach a log.
        url = re.sub(r"^([^/?#]*//)[^/?#]*@", r"\1", self.url)
        return f"{self.verdict} {url!r}: {self.reason}" + (f" ({more})" if more else "")


def should_give_up(deferral: Decision, time_left: float) -> bool:
    """The one rule for giving up on a deferred URL. One failed look-up must not cost a crawl all of a site's URLs."""
    if deferral.reason == "unreachable" and not _is_lasting_failure(deferral):
        return deferral.retry_after > max(time_left, _LONGEST_WAIT_FOR_A_SECOND_FAILURE)
    return deferral.cause == "no_such_host" or deferral.retry_after > time_left


def _is_lasting_failure(deferral: Decision) -> bool:
    raw: Mapping[str, Any] = deferral.raw or {}
    try:
        first = datetime.fromisoformat(raw["failing_since"])
        last = datetime.fromisoformat(raw["last_failed_at"])
        return last - first >= _LASTING_FAILURE
    except (KeyError, TypeError, ValueError):
        return False
