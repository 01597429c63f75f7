"""How a request gets its permit: at once if it can, or else by waiting for its host's turn."""

import asyncio
import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass

from scrapy.crawler import Crawler

from ..decision import Decision, Permit, jittered, should_give_up
from ..errors import Refused
from .batcher import CallBatcher, PermitOptions
from .finish import Finish

# Each call that waits at the service takes a connection. Origins past this many sleep, and then ask again.
_MAX_WAITING_CALLS = 128
_MAX_PACED_ORIGINS = 100_000


@dataclass(slots=True)
class Attempt:
    """One request's way to one permit."""

    url: str
    origin: str
    options: PermitOptions
    decision: Decision | None = None
    """The latest answer. None if the service has yet to be asked."""
    is_given_up: bool = False
    is_sent_back: bool = False
    """The request is on its way from the downloader to the scheduler, to wait there."""

    @property
    def permit(self) -> Permit | None:
        return None if self.decision is None else self.decision.permit

    @property
    def is_settled(self) -> bool:
        return self.decision is not None and self.decision.verdict != "defer"


class Turns:
    """Each step leaves its outcome in the attempt."""

    def __init__(self, crawler: Crawler, calls: CallBatcher, finish: Finish) -> None:
        self._crawler = crawler
        self._calls = calls
        self._finish = finish
        self._patience = crawler.settings.getfloat("ROBOTSD_PATIENCE")
        if not self._patience >= 0:
            raise ValueError(f"ROBOTSD_PATIENCE must be 0 or more seconds, not {self._patience}")
        self._waiting_calls = asyncio.Semaphore(_MAX_WAITING_CALLS)
        self._paced_origins: set[str] = set()
        self._deadlines: dict[str, float] = {}

    async def ask(self, attempt: Attempt) -> None:
        """Asks without waiting. An origin that was paced before will be again, so it is spared this call."""
        attempt.decision = None
        if attempt.origin not in self._paced_origins or self._waiting_calls.locked():
            with self._stopping_on_refusal(attempt):
                self._record(attempt, await self._calls.take(attempt.url, attempt.options))

    async def wait_at_service(self, attempt: Attempt) -> None:
        """Lets the service do the waiting, for the host's turn or for its robots.txt, where that can help."""
        if attempt.is_given_up or self._waiting_calls.locked():
            return
        async with self._waiting_calls:
            with self._stopping_on_refusal(attempt):
                if attempt.decision is None or attempt.decision.reason == "paced":
                    await self._await_turn(attempt)
                elif attempt.decision.reason == "pending":
                    await self._await_robots(attempt)

    async def sleep_if_deferred(self, attempt: Attempt) -> None:
        """Ends when it is worth asking again."""
        if attempt.decision is not None and attempt.decision.verdict == "defer":
            await asyncio.sleep(jittered(attempt.decision.retry_after))

    async def _await_turn(self, attempt: Attempt) -> None:
        [decision] = await self._calls.client.take(
            [attempt.url], lease=attempt.options.lease, turn_wait=self._patience, agent=attempt.options.agent
        )
        self._record(attempt, decision)

    async def _await_robots(self, attempt: Attempt) -> None:
        """Takes no permit, or a broad crawl would get one for each new host, far more than it can use."""
        decision = await self._calls.client.check(attempt.url, agent=attempt.options.agent)
        if decision.reason != "pending":
            attempt.decision = None

    @contextmanager
    def _stopping_on_refusal(self, attempt: Attempt) -> Iterator[None]:
        try:
            yield
        except Refused as error:
            self._finish.stop_crawl(error)
            attempt.decision = Decision.outage(attempt.url, str(error))

    def _record(self, attempt: Attempt, decision: Decision) -> None:
        self._crawler.stats.inc_value(f"robotsd/{decision.verdict}/{decision.reason}")
        self._calls.log_outage(None if decision.raw else decision.detail)
        attempt.decision = decision
        attempt.is_given_up = _is_site_trouble(decision) and should_give_up(decision, self._time_left(attempt.origin))
        if decision.reason == "paced":
            if len(self._paced_origins) >= _MAX_PACED_ORIGINS:
                self._paced_origins.clear()
            self._paced_origins.add(attempt.origin)
        elif attempt.is_settled:
            self._deadlines.pop(attempt.origin, None)
            # While the downloader is full, a permit that is taken outside it only keeps other crawlers waiting.
            if attempt.origin in self._paced_origins and self._crawler.engine.needs_backout():
                self._paced_origins.remove(attempt.origin)

    def _time_left(self, origin: str) -> float:
        now = time.monotonic()
        return self._deadlines.setdefault(origin, now + self._patience) - now


def _is_site_trouble(decision: Decision) -> bool:
    """A crawl's patience limits only this. A site's delay and trouble at the service are always waited out."""
    return decision.reason == "unreachable" or "paused_until" in (decision.raw or ())
