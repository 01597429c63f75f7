"""The scheduler, in which deferred requests wait without holding a download slot."""

import asyncio
import logging
from collections import deque
from dataclasses import dataclass
from itertools import chain
from typing import Any, cast

from scrapy import Request, Spider, signals
from scrapy.core.scheduler import Scheduler
from scrapy.exceptions import DontCloseSpider

from ..decision import OUTAGE_RETRY, Decision
from .compat import wake_engine
from .finish import close_as_given_up
from .permits import PermitMiddleware
from .queue import OriginQueue
from .turns import Attempt

logger = logging.getLogger(__name__)


@dataclass(slots=True)
class _Waiter:
    request: Request
    attempt: Attempt
    task: asyncio.Task[None]


class PermitScheduler(Scheduler):
    """Scrapy's scheduler, and beside its queues at most one waiting request of each origin.

    An origin that the crawl has given up on keeps its requests and is asked about again when its wait is over. It only
    stops counting as pending work. So the engine goes idle once nothing else remains, and the crawl ends from there.
    """

    supports_skip_dupefilter_once = True

    def open(self, spider: Spider) -> Any:
        self._crawler = spider.crawler
        self._permits = PermitMiddleware.of(self._crawler)
        self._gates = self._permits.gates
        self._waiters: dict[str, _Waiter] = {}
        self._done_waiting: deque[str] = deque()
        self._to_errbacks: deque[Request] = deque()
        opening = super().open(spider)
        self._memory = cast(OriginQueue, self.mqs)
        self._disk = cast(OriginQueue | None, self.dqs)
        self._crawler.signals.connect(self._leave_given_up, signals.spider_idle)
        return opening

    def enqueue_request(self, request: Request) -> bool:
        attempt = self._permits.attempts.get(request)
        origin = self._gates.passed_by(request)
        if not (origin and attempt and attempt.is_sent_back):
            return super().enqueue_request(request)
        attempt.is_sent_back = False
        self._gates.close(origin)
        self._gates.open_behind(request)
        self._waiters[origin] = _Waiter(request, attempt, self._permits.calls.spawn(self._wait(origin, attempt)))
        return True

    def next_request(self) -> Request | None:
        self._gates.open_behind_finished()
        # These go first, because most of them hold a permit.
        if self._done_waiting:
            origin = self._done_waiting.popleft()
            request = self._waiters.pop(origin).request
            self._gates.close_behind(request, origin)
            self._gates.open(origin)
            return request
        if self._to_errbacks:
            return self._to_errbacks.popleft()
        return super().next_request()

    def has_pending_requests(self) -> bool:
        origins = chain(self._waiters, self._memory.pqueues, self._disk.pqueues if self._disk is not None else ())
        return bool(self._to_errbacks) or any(self._given_up_over(origin) is None for origin in origins)

    def __len__(self) -> int:
        return super().__len__() + len(self._waiters) + len(self._to_errbacks)

    def close(self, reason: str) -> Any:
        for origin, waiter in self._waiters.items():
            waiter.task.cancel()
            self._permits.end_attempt(waiter.request)
            self._put_back(waiter.request)
            deferral = self._given_up_over(origin)
            if deferral is not None:
                self._permits.finish.note_leftovers(origin, deferral, self._memory.count(origin))
                if self._disk is not None:
                    self._permits.finish.note_leftovers(origin, deferral, self._disk.count(origin), is_kept=True)
        return super().close(reason)

    async def _wait(self, origin: str, attempt: Attempt) -> None:
        try:
            await self._permits.turns.wait_at_service(attempt)
            if attempt.is_given_up:
                wake_engine(self._crawler)
            await self._permits.turns.sleep_if_deferred(attempt)
        except Exception:
            logger.exception("Waiting for %s failed, so it is asked about again", origin)
            await asyncio.sleep(OUTAGE_RETRY)
        attempt.is_given_up = False
        self._done_waiting.append(origin)
        wake_engine(self._crawler)

    def _given_up_over(self, origin: str) -> Decision | None:
        """The deferral over which the crawl has given up on the origin, if it has."""
        waiter = self._waiters.get(origin)
        return waiter.attempt.decision if waiter and waiter.attempt.is_given_up else None

    def _leave_given_up(self) -> None:
        """Called on an idle engine. What JOBDIR cannot keep goes to its errbacks, and then the crawl closes."""
        # An earlier listener may have added work.
        if not self._waiters or self.has_pending_requests():
            return
        for origin, waiter in list(self._waiters.items()):
            requests = list(self._memory.drain(origin))
            if self._disk is None:
                waiter.task.cancel()
                del self._waiters[origin]
                self._gates.open(origin)
                requests.insert(0, waiter.request)
            for request in requests:
                self._permits.abandoned[request] = cast(Decision, waiter.attempt.decision)
            self._to_errbacks += requests
        if self._to_errbacks:
            wake_engine(self._crawler)
            raise DontCloseSpider
        raise close_as_given_up()

    def _put_back(self, request: Request) -> None:
        # The HTTP cache leaves this here. It cannot be saved, and will be looked up again.
        request.meta.pop("cached_response", None)
        if self._disk is not None:
            try:
                self._disk.push(request)
                return
            except ValueError as error:
                logger.warning("Cannot save %s in JOBDIR: %s", request, error)
        self._memory.push(request)
