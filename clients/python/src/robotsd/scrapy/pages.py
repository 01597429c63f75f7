"""The middlewares that obey what a fetched page says: that it refuses the crawl's purpose, or `nofollow`."""

import asyncio
import re
from collections.abc import AsyncIterator
from html import unescape
from typing import Self
from weakref import WeakSet

from scrapy import Request, Spider
from scrapy.crawler import Crawler
from scrapy.http import HtmlResponse, Response, XmlResponse

from ..core import MAX_PAGE_CHARACTERS, directive_headers
from ..decision import OUTAGE_RETRY, Decision, jittered
from ..errors import Refused, Unavailable
from ..wire import PageResult
from .compat import is_closing
from .errors import Forbidden, GaveUp
from .gates import needs_permit, origin_of
from .permits import PermitMiddleware

# Past this many values, or a value this long, a page is left to the service, so that none can stall the crawl.
_MAX_VALUES = 200
_MAX_VALUE = 1000
# The value is in a lookahead, so that one which is no attribute at all cannot swallow a real one.
_CONTENT = re.compile(r"""content\s*+=\s*+(?=("[^"]{0,N}|'[^']{0,N}|[^ >]{0,N}))""".replace("N", str(_MAX_VALUE)))


class _PageMiddleware:
    def __init__(self, crawler: Crawler) -> None:
        self._crawler = crawler

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        return cls(crawler)

    async def _read(
        self, request: Request, url: str, headers: list[tuple[str, str]], html: str | None
    ) -> PageResult | None:
        """Waits out an outage. None if the crawl closes first: then the page must be fetched again on resuming."""
        permits = PermitMiddleware.of(self._crawler)
        agent = permits.agent(request)
        while True:
            try:
                return await permits.calls.client.page(url, headers=headers, html=html, site_files=False, agent=agent)
            except Unavailable as error:
                permits.calls.log_outage(str(error))
            except Refused as error:
                permits.finish.stop_crawl(error)
            if is_closing(self._crawler):
                return None
            await asyncio.sleep(jittered(OUTAGE_RETRY))


class PurposeMiddleware(_PageMiddleware):
    """The downloader middleware that sends a page to its errback if it refuses ROBOTSD_PURPOSE."""

    def __init__(self, crawler: Crawler) -> None:
        super().__init__(crawler)
        self._refetches: WeakSet[Request] = WeakSet()

    async def process_response(
        self, request: Request, response: Response, spider: Spider | None = None
    ) -> Request | Response:
        headers = _headers_of(response)
        html = _html_of(response)
        if not needs_permit(request) or not (headers or html):
            return response
        page = await self._read(request, response.url, headers, html)
        if page is None:
            return self._refetch(request)
        decision = Decision.from_page(response.url, page, self._crawler.settings["ROBOTSD_PURPOSE"])
        if not decision.allowed:
            self._crawler.stats.inc_value("robotsd/deny/usage")
            raise Forbidden(decision)
        return response

    def _refetch(self, request: Request) -> Request:
        """The scheduler keeps the copy for JOBDIR. A pipeline downloads it at once, and must not do so for ever."""
        if request in self._refetches:
            outage = Decision.outage(request.url, "the page could not be judged")
            PermitMiddleware.of(self._crawler).finish.note_leftovers(origin_of(request), outage, 1)
            raise GaveUp(outage)
        copy = request.replace(dont_filter=True)
        self._refetches.add(copy)
        return copy


class NofollowMiddleware(_PageMiddleware):
    """The spider middleware that drops the requests made from a page marked `nofollow`. Items always pass."""

    async def process_spider_output(
        self, response: Response | None, result: AsyncIterator[object], spider: Spider | None = None
    ) -> AsyncIterator[object]:
        follow = None
        async for output in result:
            if response is not None and _is_link(output, response):
                if follow is None:
                    follow = await self._may_follow(response)
                if not follow:
                    self._crawler.stats.inc_value("robotsd/nofollow")
                    continue
            yield output

    async def _may_follow(self, response: Response) -> bool:
        request = response.request
        if request is None or not needs_permit(request):
            return True
        headers = [(name, value) for name, value in _headers_of(response) if name.lower().endswith("robots-tag")]
        html = _html_of(response)
        if not headers and not (html and could_say_nofollow(html)):
            return True
        page = await self._read(request, response.url, headers, html)
        if page is None:
            self._crawler.engine.crawl(request.replace(dont_filter=True))
            return False
        return page["follow"]


def _headers_of(response: Response) -> list[tuple[str, str]]:
    return directive_headers(
        (name.decode("latin-1"), line.decode("latin-1")) for name, lines in response.headers.items() for line in lines
    )


def _html_of(response: Response) -> str | None:
    return response.text[:MAX_PAGE_CHARACTERS] if isinstance(response, HtmlResponse | XmlResponse) else None


def could_say_nofollow(html: str) -> bool:
    """Spares most pages a call to the service. It may be wrong only by saying yes."""
    for count, match in enumerate(_CONTENT.finditer(html.lower())):
        value = unescape(match[1]).lower()
        if count >= _MAX_VALUES or len(match[1]) >= _MAX_VALUE or "nofollow" in value or "none" in value:
            return True
    return False


def _is_link(output: object, response: Response) -> bool:
    """A request for the page itself, such as a retry, follows nothing."""
    return isinstance(output, Request) and output.url != response.url and not output.meta.get("dont_obey_nofollow")
