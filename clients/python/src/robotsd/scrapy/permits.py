"""The downloader middleware: no download without a permit, and none beyond its lease."""

import asyncio
import logging
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Self
from weakref import WeakKeyDictionary, WeakValueDictionary

from scrapy import Request, Spider, signals
from scrapy.crawler import Crawler
from scrapy.http import Response
from scrapy.settings.default_settings import RETRY_EXCEPTIONS
from scrapy.utils.misc import load_object

from ..client import AsyncClient
from ..core import MAX_LEASE
from ..decision import Decision, Permit
from . import compat
from .batcher import CallBatcher, PermitOptions
from .errors import Forbidden, GaveUp
from .finish import Finish
from .gates import OriginGates, needs_permit, origin_of
from .turns import Attempt, Turns

logger = logging.getLogger(__name__)

# The share of a lease kept back, for the answer's way here and so that a busy event loop cuts a download off in time.
_MARGIN = 0.03


class PermitMiddleware:
    """Takes a permit for each request that is about to be downloaded, and sends those that must wait back."""

    def __init__(self, crawler: Crawler) -> None:
        compat.require_asyncio()
        settings = crawler.settings
        client = AsyncClient(
            settings["USER_AGENT"],
            settings["ROBOTSD_URL"],
            api_key=settings["ROBOTSD_API_KEY"],
            fallback=settings.getlist("ROBOTSD_FALLBACK"),
            purpose=settings["ROBOTSD_PURPOSE"],
        )
        self.calls = CallBatcher(client)
        self.gates = OriginGates(crawler)
        self.finish = Finish(crawler)
        self.turns = Turns(crawler, self.calls, self.finish)
        self.attempts: WeakKeyDictionary[Request, Attempt] = WeakKeyDictionary()
        """From a request's first pass through here until its download starts."""
        self.abandoned: WeakKeyDictionary[Request, Decision] = WeakKeyDictionary()
        """The requests that the scheduler sends here only so that they reach their errbacks."""
        self._crawler = crawler
        self._agent: str | None = settings["ROBOTSTXT_USER_AGENT"]
        self._origin_locks: WeakValueDictionary[str, asyncio.Lock] = WeakValueDictionary()
        self._network_errors = tuple(map(load_object, RETRY_EXCEPTIONS))
        self._wraps_downloads = False
        crawler.signals.connect(self.calls.close, signals.spider_closed)

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        return cls(crawler)

    @classmethod
    def of(cls, crawler: Crawler) -> Self:
        middleware = crawler.get_downloader_middleware(cls)
        if not middleware:
            raise RuntimeError("robotsd's downloader middleware is disabled; enable all of robotsd.scrapy.Addon")
        return middleware

    def agent(self, request: Request) -> str:
        """The name that Scrapy's own robots middleware would use."""
        header = request.headers.get("User-Agent")
        return self._agent or (header.decode(errors="replace") if header else self._crawler.settings["USER_AGENT"])

    async def process_request(self, request: Request, spider: Spider | None = None) -> Request | None:
        if not needs_permit(request):
            return None
        if not self._wraps_downloads:
            compat.wrap_downloads(self._crawler, self._download)
            self._wraps_downloads = True
        attempt = self._attempt_of(request)
        self.attempts[request] = attempt
        if request in self.abandoned:
            raise self._give_up(attempt, self.abandoned.pop(request))
        if not self.gates.passed_by(request):
            await self._wait_in_downloader(attempt)
            return None
        self._release_if_stale(attempt)
        if not attempt.is_settled:
            await self.turns.ask(attempt)
        if attempt.is_settled:
            _raise_if_denied(attempt)
            return None
        attempt.is_sent_back = True
        compat.tell_cache_of_deferral(self._crawler, request)
        return request

    def process_response(self, request: Request, response: Response, spider: Spider | None = None) -> Response:
        self.end_attempt(request)
        if "cached" in response.flags or not needs_permit(request):
            # Any decision here is about another URL: redirects and many spiders pass `meta` on.
            request.meta.pop("robotsd", None)
        return response

    def process_exception(self, request: Request, exception: Exception, spider: Spider | None = None) -> None:
        self.end_attempt(request)

    def end_attempt(self, request: Request) -> None:
        """Releases the permit of a request that will not be downloaded after all."""
        attempt = self.attempts.pop(request, None)
        if attempt and attempt.permit:
            self._release(attempt.origin, attempt.permit)

    def _attempt_of(self, request: Request) -> Attempt:
        attempt = self.attempts.get(request)
        if not attempt:
            lease = min(float(request.meta.get("download_timeout") or MAX_LEASE), MAX_LEASE)
            return Attempt(request.url, origin_of(request), PermitOptions(self.agent(request), lease))
        if self.agent(request) != attempt.options.agent:
            # A middleware that rotates names has picked another on this pass, but the first is the one that was judged.
            request.headers["User-Agent"] = attempt.options.agent
        return attempt

    async def _wait_in_downloader(self, attempt: Attempt) -> Permit:
        """For a request with no queue to go back to, such as a pipeline's. One of each origin asks at a time."""
        async with self._origin_locks.setdefault(attempt.origin, asyncio.Lock()):
            while True:
                await self.turns.ask(attempt)
                await self.turns.wait_at_service(attempt)
                if attempt.permit:
                    return attempt.permit
                _raise_if_denied(attempt)
                deferral = attempt.decision
                if deferral is None:
                    continue
                would_delay_close = compat.is_closing(self._crawler) and deferral.reason != "pending"
                if attempt.is_given_up or would_delay_close:
                    raise self._give_up(attempt, deferral)
                await self.turns.sleep_if_deferred(attempt)

    def _give_up(self, attempt: Attempt, deferral: Decision) -> GaveUp:
        self.finish.note_leftovers(attempt.origin, deferral, 1)
        return GaveUp(deferral)

    async def _download(self, download: compat.Download, request: Request) -> Response:
        if not needs_permit(request):
            return await download(request)
        attempt = self._attempt_of(request)
        self.attempts.pop(request, None)
        self._release_if_stale(attempt)
        permit = attempt.permit or await self._wait_in_downloader(attempt)
        request.meta["robotsd"] = _for_meta(permit.decision)
        if _may_overlap(permit):
            self.gates.open_behind(request)
        try:
            with _headers_added(request, permit.headers):
                response = await _within_lease(download, request, permit)
            retry_after = response.headers.get("Retry-After")
            retry_after_text = retry_after.decode("latin-1") if retry_after else None
            permit.report(response.status, retry_after_text, bytes=compat.body_size(response))
            return response
        except self._network_errors:
            permit.failed = True
            raise
        finally:
            self._release(attempt.origin, permit)

    def _release_if_stale(self, attempt: Attempt) -> None:
        """A request may be held up after its grant, by Scrapy's own delays or a full downloader."""
        if attempt.permit and attempt.permit.remaining < attempt.options.lease / 2:
            self._release(attempt.origin, attempt.permit)
            attempt.decision = None

    def _release(self, origin: str, permit: Permit) -> None:
        released = self.calls.release(permit)
        if not _may_overlap(permit):
            self.gates.close(origin)
            released.add_done_callback(lambda _: self.gates.open(origin))


def _raise_if_denied(attempt: Attempt) -> None:
    if attempt.decision is not None and attempt.decision.verdict == "deny":
        logger.debug("%s", attempt.decision)
        raise Forbidden(attempt.decision)


def _may_overlap(permit: Permit) -> bool:
    """Only an override can agree to several permits at a time. Without one, asking early would waste a call."""
    return "override_id" in (permit.decision.raw or ())


def _for_meta(decision: Decision) -> dict[str, object]:
    """Plain data without secrets, since `meta` is saved in queues and copied into items."""
    fields = {name: value for name, value in (decision.raw or {}).items() if name not in ("permit", "headers")}
    return {"url": decision.url, **fields}


@contextmanager
def _headers_added(request: Request, headers: dict[str, str]) -> Iterator[None]:
    """Takes them off again, because redirects and retries are copies of the request."""
    replaced = {name: request.headers.getlist(name) for name in headers if name in request.headers}
    request.headers.update(headers)
    try:
        yield
    finally:
        for name in headers:
            request.headers.pop(name, None)
        request.headers.update(replaced)


async def _within_lease(download: compat.Download, request: Request, permit: Permit) -> Response:
    limit = asyncio.timeout(permit.remaining - permit.lease * _MARGIN)
    try:
        async with limit:
            return await download(request)
    except TimeoutError:
        if not limit.expired():
            raise
        message = f"Getting {request.url} outlasted its permit of {permit.lease:g} seconds; raise DOWNLOAD_TIMEOUT."
        raise compat.DownloadTimeoutError(message) from None
