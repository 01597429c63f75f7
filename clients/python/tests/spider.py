"""A Scrapy process that follows links, and prints what its callbacks and errbacks see as lines of JSON."""

import itertools
import json
import sys
from collections.abc import AsyncIterator
from typing import Any

import scrapy
import scrapy.crawler
from scrapy.core.scheduler import Scheduler
from scrapy.http import Response
from scrapy.utils.defer import maybe_deferred_to_future

from robotsd.scrapy import Forbidden, GaveUp

SETTINGS = {
    "ADDONS": {"robotsd.scrapy.Addon": 0},
    "ROBOTSTXT_OBEY": True,
    "USER_AGENT": "TestBot/1.0",
    "LOG_LEVEL": "INFO",
    "TELNETCONSOLE_ENABLED": False,
    "REMOTE_CONTROL_ENABLED": False,
}


def tell(**event: object) -> None:
    print(json.dumps(event, default=str))


class OwnScheduler(Scheduler):
    """Stands for one that the add-on does not know."""


class RotatingNames:
    """A downloader middleware that gives a request another User-Agent each time that it passes."""

    names = itertools.cycle(["OneBot", "OtherBot"])

    def process_request(self, request: scrapy.Request, spider: scrapy.Spider | None = None) -> None:
        request.headers["User-Agent"] = next(self.names)


class Spider(scrapy.Spider):
    name = "links"
    urls: list[str]

    async def start(self) -> AsyncIterator[scrapy.Request]:
        for url in self.urls:
            yield scrapy.Request(url, errback=self.failed)

    async def parse(self, response: Response) -> AsyncIterator[scrapy.Request]:
        tell(page=response.url, decision=response.meta.get("robotsd"))
        # As a media pipeline does, these go past the scheduler.
        for source in response.css("img::attr(src)").getall():
            try:
                await self.download(scrapy.Request(response.urljoin(source)))
            except (Forbidden, GaveUp) as error:
                tell(image=error.decision.url)
        for request in response.follow_all(css="a", errback=self.failed):
            yield request

    async def download(self, request: scrapy.Request) -> Response:
        if scrapy.version_info < (2, 14):
            return await maybe_deferred_to_future(self.crawler.engine.download(request))
        return await self.crawler.engine.download_async(request)

    def failed(self, failure: Any) -> None:
        error = failure.value
        why = (error.decision.cause or error.decision.reason) if isinstance(error, Forbidden | GaveUp) else str(error)
        tell(failure=[failure.request.url, type(error).__name__, why])


if __name__ == "__main__":
    job = json.loads(sys.argv[1])
    process_class = getattr(scrapy.crawler, "AsyncCrawlerProcess", scrapy.crawler.CrawlerProcess)
    process = process_class(SETTINGS | job["settings"])
    crawler = process.create_crawler(Spider)
    process.crawl(crawler, urls=job["urls"])
    process.start()
    tell(stats=crawler.stats.get_stats())
