"""The two ways in which a crawl ends with a reason other than `finished`."""

import asyncio
import logging
from collections import Counter
from typing import NamedTuple

from scrapy import signals
from scrapy.crawler import Crawler
from scrapy.exceptions import CloseSpider

from ..decision import Decision
from ..errors import Refused
from . import compat

logger = logging.getLogger(__name__)


class _Leftover(NamedTuple):
    origin: str
    cause: str
    is_kept: bool


class Finish:
    """Stops a crawl that the service refuses, and names what a crawl had to leave."""

    def __init__(self, crawler: Crawler) -> None:
        self._crawler = crawler
        self._leftovers: Counter[_Leftover] = Counter()
        self._stopping: asyncio.Task[None] | None = None
        crawler.signals.connect(self._on_idle, signals.spider_idle)
        crawler.signals.connect(self._log_leftovers, signals.spider_closed)

    def stop_crawl(self, error: Refused) -> None:
        """A wrong key or agent would fail every request. Stopping keeps them in JOBDIR instead."""
        if not self._stopping:
            logger.error("%s", error)
            self._stopping = asyncio.create_task(compat.close_spider(self._crawler, "robotsd_refused"))

    def note_leftovers(self, origin: str, deferral: Decision, count: int, *, is_kept: bool = False) -> None:
        if not count:
            return
        cause: str = deferral.reason
        if deferral.raw and "paused_until" in deferral.raw:
            cause = f"paused until {deferral.raw['paused_until']}"
        elif deferral.cause:
            cause = f"robots.txt is unreachable ({deferral.cause})"
        self._leftovers[_Leftover(origin, cause, is_kept)] += count
        self._crawler.stats.inc_value("robotsd/gave_up", count)

    def _on_idle(self) -> None:
        if self._leftovers:
            raise close_as_given_up()

    def _log_leftovers(self) -> None:
        for leftover, count in self._leftovers.items():
            fate = "kept in JOBDIR" if leftover.is_kept else "not fetched"
            logger.warning("Gave up on %s: %s. Requests %s: %d", leftover.origin, leftover.cause, fate, count)


def close_as_given_up() -> CloseSpider:
    return CloseSpider("robotsd_gave_up")
