"""The downloader middleware: no download without a permit, and none beyond its lease."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable, Coroutine
from functools import partial
from typing import Any, Self
from weakref import WeakValueDictionary

from scrapy import Request, signals
from scrapy.core.engine import EngineState
from scrapy.crawler import Crawler
from scrapy.downloadermiddlewares.httpcache import HttpCacheMiddleware
from scrapy.exceptions import DownloadTimeoutError
from scrapy.http import Response
from scrapy.utils.asyncio import is_asyncio_available

from ..client import AsyncClient
from ..decision import OUTAGE_RETRY, Decision, Permit
from ..errors import Refused
from ..protocol import MAX_LEASE
from .desk import Desk
from .errors import Forbidden, GaveUp
from .lanes import FREE_LANE, Lanes, lane_of
from .patience import Patience

logger = logging.getLogger(__name__)

# Each watch on an uncached robots.txt takes a connection. Origins past this many are polled.
_MAX_WATCHES = 64
# The share of a lease kept back, so that a download is cut off in time on a busy event loop.
_MARGIN = 0.03


class PermitMiddleware:
    """Takes a permit for each request that is about to be downloaded, and sends deferred ones back."""

    def __init__(self, crawler: Crawler) -> None:
        if not is_asyncio_available():
            raise RuntimeError("robotsd needs asyncio: leave TWISTED_REACTOR at its default")
        settings = crawler.settings
        client = AsyncClient(
            settings["USER_AGENT"],
            settings["ROBOTSD_URL"],
            api_key=settings["ROBOTSD_API_KEY"],
            fallback=settings.getlist("ROBOTSD_FALLBACK"),
            purpose=settings["ROBOTSD_PURPOSE"],
        )
        self.desk, self.lanes = Desk(client), Lanes(crawler)
        self._crawler = crawler
        self._agent: str | None = settings["ROBOTSTXT_USER_AGENT"]
        self._patience = Patience(settings.getfloat("ROBOTSD_PATIENCE"))
        self._permits: dict[Request, Permit] = {}
        self._askers: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()
        self._watches = asyncio.Semaphore(_MAX_WATCHES)
        self._is_guarding = False
        self._stopping: asyncio.Task[None] | None = None
        crawler.signals.connect(self.desk.close, signals.spider_closed)

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        return cls(crawler)

    @classmethod
    def of(cls, crawler: Crawler) -> Self:
        middleware = crawler.get_downloader_middleware(cls)
        if not middleware:
            raise RuntimeError("robotsd's downloader middleware is disabled; enable all of robotsd.scrapy.Addon")
        return middleware

    @property
    def is_closing(self) -> bool:
        return self._crawler.engine.state is EngineState.SPIDER_CLOSING

    def agent(self, request: Request) -> str:
        """The name that Scrapy's own robots middleware would use."""
        header = request.headers.get("User-Agent")
        return self._agent or (header.decode(errors="replace") if header else self._crawler.settings["USER_AGENT"])

    async def process_request(self, request: Request) -> Request | None:
        if lane_of(request) == FREE_LANE:
            return None
        self._guard_transfers()
        lane = self.lanes.out.get(request)
        if not lane:
            self._permits[request] = await self._wait_in_place(request)
            return None
        try:
            decision = await self._ask(request)
        except Refused:
            return self._send_back(request, lane, asyncio.sleep(OUTAGE_RETRY))
        if not decision.permit:
            return self._send_back(request, lane, self._pause(request, decision))
        self._permits[request] = decision.permit
        return None

    def process_exception(self, request: Request, exception: Exception) -> None:
        """Covers a request that was dropped between its grant and its transfer."""
        if permit := self._permits.pop(request, None):
            self._release(request, permit)

    async def _ask(self, request: Request) -> Decision:
        """Returns a grant or a `defer`."""
        try:
            decision = await self.desk.take(request.url, self.agent(request), _lease(request))
        except Refused as error:
            self.stop_crawl(error)
            raise
        self._crawler.stats.inc_value(f"robotsd/{decision.verdict}/{decision.reason}")
        if decision.verdict == "deny":
            logger.debug("%s", decision)
            raise Forbidden(decision)
        if decision.allowed:
            self._patience.restore(lane_of(request))
        return decision

    def _pause(self, request: Request, decision: Decision) -> Coroutine[Any, Any, None]:
        """What to wait for before asking again."""
        seconds = self._patience.wait(lane_of(request), decision, time.monotonic())
        if seconds is None:
            self._crawler.stats.inc_value("robotsd/gave_up")
            logger.warning("Gave up waiting: %s", decision)
            raise GaveUp(decision)
        return self._watch(request, seconds) if decision.reason == "pending" else asyncio.sleep(seconds)

    async def _watch(self, request: Request, seconds: float) -> None:
        """Ends as soon as the service has the origin's robots.txt."""
        if self._watches.locked():
            await asyncio.sleep(seconds)
            return
        async with self._watches:
            await self.desk.client.check(request.url, agent=self.agent(request))

    def _send_back(self, request: Request, lane: str, pause: Coroutine[Any, Any, None]) -> Request:
        self._hold_until(lane, self.desk.spawn(pause))
        self.lanes.returning[request] = lane
        request.meta["skip_dupefilter_once"] = True
        # Else the cache keeps equal requests waiting for this one, in the slots that it needs to come back.
        if cache := self._crawler.get_downloader_middleware(HttpCacheMiddleware):
            cache._downloaded(request)
        return request

    async def _wait_in_place(self, request: Request) -> Permit:
        """For a request with no lane to go back to, such as a pipeline's. One per origin asks; the rest queue."""
        async with self._askers.setdefault(lane_of(request), asyncio.Lock()):
            while not (decision := await self._ask(request)).permit:
                if self.is_closing and decision.reason not in ("paced", "pending"):
                    raise GaveUp(decision)
                await self._pause(request, decision)
            return decision.permit

    def _release(self, request: Request, permit: Permit) -> None:
        self._hold_until(lane_of(request), self.desk.release(permit))

    def _hold_until(self, lane: str, end: asyncio.Future[None]) -> None:
        self.lanes.hold(lane)
        end.add_done_callback(lambda _: self.lanes.free(lane))

    def stop_crawl(self, error: Refused) -> None:
        """A wrong key or agent would fail every request. Stopping keeps them in JOBDIR instead."""
        if not self._stopping:
            logger.error("%s", error)
            closing = self._crawler.engine.close_spider_async(reason="robotsd_refused", error=True)
            self._stopping = asyncio.create_task(closing)

    def _guard_transfers(self) -> None:
        """Scrapy's own delays come after the last middleware, so only the handlers know when a transfer starts."""
        if not self._is_guarding:
            handlers = self._crawler.engine.downloader.handlers
            transfer = partial(self._transfer, handlers.download_request_async)
            handlers.download_request_async = transfer  # type: ignore[method-assign]
            self._is_guarding = True

    async def _transfer(self, download: Callable[[Request], Awaitable[Response]], request: Request) -> Response:
        if not (permit := self._permits.pop(request, None)):
            return await download(request)
        lease = _lease(request)
        while permit.remaining < lease / 2:
            self._release(request, permit)
            permit = await self._wait_in_place(request)
        limit = asyncio.timeout(permit.remaining - lease * _MARGIN)
        try:
            async with limit:
                response = await download(request)
            retry_after = response.headers.get("Retry-After")
            permit.report(response.status, retry_after.decode("latin-1") if retry_after else None)
            return response
        except TimeoutError:
            if not limit.expired():
                raise
            message = f"Getting {request.url} outlasted its permit of {lease:g} seconds; raise DOWNLOAD_TIMEOUT."
            raise DownloadTimeoutError(message) from None
        finally:
            self._release(request, permit)


def _lease(request: Request) -> float:
    return min(float(request.meta.get("download_timeout") or MAX_LEASE), MAX_LEASE)
