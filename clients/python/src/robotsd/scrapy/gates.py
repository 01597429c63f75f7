"""Which origins the scheduler may send a request to."""

from collections import Counter
from collections.abc import Callable

from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.utils.httpobj import urlparse_cached

from .compat import wake_engine

EXEMPT = "exempt"
"""Stands for the origin of the requests that need no permit. Its gate is always open."""


def needs_permit(request: Request) -> bool:
    return urlparse_cached(request).scheme in ("http", "https") and not request.meta.get("dont_obey_robotstxt")


def origin_of(request: Request) -> str:
    if not needs_permit(request):
        return EXEMPT
    url = urlparse_cached(request)
    return f"{url.scheme}://{url.netloc.rpartition('@')[2]}"


class OriginGates:
    """An origin's gate is closed while one of its requests is in the downloader, is waiting, or is being released.

    So only one request of each origin asks the service, however many are queued. Those reasons overlap, so each
    `close` is counted, and the gate opens when each has had its `open`.
    """

    def __init__(self, crawler: Crawler) -> None:
        self._crawler = crawler
        self._closed: Counter[str] = Counter()
        self._in_downloader: dict[Request, str] = {}
        self.on_open: list[Callable[[str], None]] = []

    def is_open(self, origin: str) -> bool:
        return origin not in self._closed

    def close(self, origin: str) -> None:
        self._closed[origin] += 1

    def open(self, origin: str) -> None:
        self._closed[origin] -= 1
        if self._closed[origin]:
            return
        del self._closed[origin]
        for listener in self.on_open:
            listener(origin)
        wake_engine(self._crawler)

    def close_behind(self, request: Request, origin: str) -> None:
        """Closes the gate until the request, which is about to enter the downloader, has left it."""
        if origin != EXEMPT:
            self._in_downloader[request] = origin
            self.close(origin)

    def open_behind(self, request: Request) -> None:
        """Undoes `close_behind`."""
        if request in self._in_downloader:
            self.open(self._in_downloader.pop(request))

    def passed_by(self, request: Request) -> str | None:
        """The origin whose gate the request has passed. None if it did not come from the scheduler."""
        return self._in_downloader.get(request)

    def open_behind_finished(self) -> None:
        """Looks for requests that have left the downloader, since no signal covers every way of leaving it."""
        active = self._crawler.engine.downloader.active
        for request in [request for request in self._in_downloader if request not in active]:
            self.open_behind(request)
