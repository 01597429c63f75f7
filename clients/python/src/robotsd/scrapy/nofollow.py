"""The spider middleware that drops the requests made from a page marked `nofollow`."""

import asyncio
import re
from collections.abc import AsyncIterator
from html import unescape
from typing import Self

from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.http import HtmlResponse, Response, XmlResponse

from ..decision import OUTAGE_RETRY, jittered
from ..errors import Refused, Unavailable
from .lanes import FREE_LANE, lane_of
from .permits import PermitMiddleware

_HEADERS = ("X-Robots-Tag", "Robots-Tag")
_MAX_LINES = 500
# JSON takes at most 6 bytes a character, so this much always fits the service's 16 MiB.
_MAX_CHARACTERS = 2_500_000
# Past this many values, or a value this long, a page is left to the service, so that none can stall the crawl.
_MAX_VALUES, _MAX_VALUE = 200, 1000
# The value is in a lookahead, so that one which is no attribute at all cannot swallow a real one.
_CONTENT = re.compile(r"""content\s*+=\s*+(?=("[^"]{0,N}|'[^']{0,N}|[^ >]{0,N}))""".replace("N", str(_MAX_VALUE)))


class NofollowMiddleware:
    """Asks about a page when its callback yields the first request. Items always pass."""

    def __init__(self, crawler: Crawler) -> None:
        self._crawler = crawler

    @classmethod
    def from_crawler(cls, crawler: Crawler) -> Self:
        return cls(crawler)

    async def process_spider_output(
        self, response: Response | None, result: AsyncIterator[object]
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
        # Only these lines are sent: others may hold a session's secrets.
        headers = [
            (name, line.decode("latin-1")) for name in _HEADERS for line in response.headers.getlist(name)[:_MAX_LINES]
        ]
        html = response.text[:_MAX_CHARACTERS] if isinstance(response, HtmlResponse | XmlResponse) else None
        if request is None or lane_of(request) == FREE_LANE or not (headers or (html and could_say_nofollow(html))):
            return True
        permits = PermitMiddleware.of(self._crawler)
        while True:
            try:
                page = await permits.desk.client.page(
                    response.url, headers=headers, html=html, site_files=False, agent=permits.agent(request)
                )
            except Unavailable as error:
                permits.desk.note_outage(str(error))
            except Refused as error:
                permits.stop_crawl(error)
            else:
                return page["follow"]
            if permits.is_closing:
                # Its links can be neither followed nor lost, so a resumed crawl fetches the page again.
                self._crawler.engine.crawl(request.replace(meta={**request.meta, "skip_dupefilter_once": True}))
                return False
            await asyncio.sleep(jittered(OUTAGE_RETRY))


def could_say_nofollow(html: str) -> bool:
    """Spares most pages the trip to the service. It may be wrong only by saying yes."""
    for count, match in enumerate(_CONTENT.finditer(html.lower())):
        value = unescape(match[1]).lower()
        if count >= _MAX_VALUES or len(match[1]) >= _MAX_VALUE or "nofollow" in value or "none" in value:
            return True
    return False


def _is_link(output: object, response: Response) -> bool:
    """A request for the page itself, such as a retry, follows nothing."""
    return isinstance(output, Request) and output.url != response.url and not output.meta.get("dont_obey_nofollow")
