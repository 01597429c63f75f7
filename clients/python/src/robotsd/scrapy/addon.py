"""Puts the add-on's parts in place."""

import logging

from scrapy.core.scheduler import Scheduler
from scrapy.pqueues import DownloaderAwarePriorityQueue, ScrapyPriorityQueue
from scrapy.settings import BaseSettings
from scrapy.utils.misc import load_object

from ..core import DEFAULT_LEASE, DEFAULT_PATIENCE
from .pages import NofollowMiddleware, PurposeMiddleware
from .permits import PermitMiddleware
from .queue import OriginQueue
from .scheduler import PermitScheduler

logger = logging.getLogger(__name__)

_QUEUE = "SCHEDULER_PRIORITY_QUEUE"


class Addon:
    """Makes a crawl obey robotsd in place of Scrapy's own reading of robots.txt."""

    def update_settings(self, settings: BaseSettings) -> None:
        # The timeout is also the lease, and so the time for which a crawler that dies blocks its hosts.
        settings.set("DOWNLOAD_TIMEOUT", DEFAULT_LEASE, "addon")
        settings.set("ROBOTSD_PATIENCE", DEFAULT_PATIENCE, "addon")
        _replace(settings, "ROBOTSTXT_OBEY", False)
        # Last of all: the URL is final there, and a response from the HTTP cache spends no permit.
        settings.set_in_component_priority_dict("DOWNLOADER_MIDDLEWARES", PermitMiddleware, 10_000)
        if settings["ROBOTSD_PURPOSE"]:
            # Last to see a response: by then it is decompressed, and is neither a redirect nor to be retried.
            settings.set_in_component_priority_dict("DOWNLOADER_MIDDLEWARES", PurposeMiddleware, 10)
        if settings.getbool("ROBOTSD_NOFOLLOW", True):
            settings.setdefault_in_component_priority_dict("SPIDER_MIDDLEWARES", NofollowMiddleware, 950)

        is_stock_queue = load_object(settings[_QUEUE]) in (DownloaderAwarePriorityQueue, ScrapyPriorityQueue)
        if is_stock_queue and load_object(settings["SCHEDULER"]) is Scheduler:
            _replace(settings, "SCHEDULER", PermitScheduler)
            _replace(settings, _QUEUE, OriginQueue)
        else:
            logger.warning(
                "With a custom SCHEDULER or %s, requests wait for robotsd inside the downloader, "
                "where a slow host can hold up the others",
                _QUEUE,
            )


def _replace(settings: BaseSettings, name: str, value: object) -> None:
    """Sets a value even where the project or the command line has set another."""
    settings.set(name, value, settings.getpriority(name) or 0)
