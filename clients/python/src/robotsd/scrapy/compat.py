"""What differs between the supported versions of Scrapy, and the parts of it that are not public."""

import asyncio
import os
from collections.abc import Awaitable, Callable
from functools import partial
from typing import Any, TypeAlias

import scrapy.exceptions
import twisted.internet.error
from scrapy import Request, Spider
from scrapy.crawler import Crawler
from scrapy.downloadermiddlewares.httpcache import HttpCacheMiddleware
from scrapy.http import Response
from scrapy.utils.defer import deferred_from_coro, deferred_to_future
from twisted.internet.defer import maybeDeferred

Download: TypeAlias = Callable[[Request], Awaitable[Response]]

# Scrapy has its own from 2.15.
DownloadTimeoutError: type[Exception] = getattr(
    scrapy.exceptions, "DownloadTimeoutError", twisted.internet.error.TimeoutError
)


def require_asyncio() -> None:
    if scrapy.version_info >= (2, 14):
        from scrapy.utils.asyncio import is_asyncio_available
    else:
        from scrapy.utils.reactor import is_asyncio_reactor_installed as is_asyncio_available
    if not is_asyncio_available():
        raise RuntimeError("robotsd needs asyncio: leave TWISTED_REACTOR at its default")


def is_closing(crawler: Crawler) -> bool:
    slot = crawler.engine._slot
    return slot is None or slot.closing is not None


def wake_engine(crawler: Crawler) -> None:
    """Left alone, the engine looks at the scheduler only every 5 s."""
    slot = crawler.engine._slot
    if slot and slot.closing is None:
        slot.nextcall.schedule()


async def close_spider(crawler: Crawler, reason: str) -> None:
    """Stops the crawl, as a failure where Scrapy knows of those."""
    engine: Any = crawler.engine
    if scrapy.version_info < (2, 14):
        engine.close_spider(crawler.spider, reason)
    elif scrapy.version_info < (2, 20):
        await engine.close_spider_async(reason=reason)
    else:
        await engine.close_spider_async(reason=reason, error=True)


def body_size(response: Response) -> int:
    """From 2.20 a body may have been written to a file."""
    body_file = getattr(response, "body_file", None)
    return os.path.getsize(body_file) if body_file else len(response.body)


def tell_cache_of_deferral(crawler: Crawler, request: Request) -> None:
    """From 2.20 the HTTP cache keeps equal requests waiting for this one, in the slots that it needs to come back."""
    cache = crawler.get_downloader_middleware(HttpCacheMiddleware)
    if cache and hasattr(cache, "_downloaded"):
        cache._downloaded(request)


def wrap_downloads(crawler: Crawler, wrapper: Callable[[Download, Request], Awaitable[Response]]) -> None:
    """Scrapy's own delays come after the last middleware, so only its handlers know when a download starts."""
    handlers: Any = crawler.engine.downloader.handlers
    if scrapy.version_info >= (2, 14):
        handlers.download_request_async = partial(wrapper, handlers.download_request_async)
        return
    download_request = handlers.download_request

    def download(request: Request) -> asyncio.Future[Response]:
        return deferred_to_future(maybeDeferred(download_request, request, crawler.spider))

    def wrapped(request: Request, spider: Spider) -> object:
        return deferred_from_coro(wrapper(download, request))

    handlers.download_request = wrapped
