"""Puts the add-on's parts in place."""

import logging

from scrapy.core.scheduler import Scheduler
from scrapy.downloadermiddlewares.robotstxt import RobotsTxtMiddleware
from scrapy.pqueues import DownloaderAwarePriorityQueue, ScrapyPriorityQueue
from scrapy.settings import BaseSettings
from scrapy.utils.misc import load_object

from ..protocol import LEASE, PATIENCE
from .nofollow import NofollowMiddleware
from .permits import PermitMiddleware
from .queue import LaneQueue

logger = logging.getLogger(__name__)

_QUEUE = "SCHEDULER_PRIORITY_QUEUE"


class Addon:
    """Makes a crawl obey robotsd in place of Scrapy's own reading of robots.txt."""

    def update_settings(self, settings: BaseSettings) -> None:
        # The timeout is also the lease, and so the time for which a crawler that dies blocks its hosts.
        settings.set("DOWNLOAD_TIMEOUT", LEASE, "addon")
        settings.set("ROBOTSD_PATIENCE", PATIENCE, "addon")
        settings.set_in_component_priority_dict("DOWNLOADER_MIDDLEWARES", RobotsTxtMiddleware, None)
        # Last of all: the URL is final there, and a response from the HTTP cache spends no permit.
        settings.set_in_component_priority_dict("DOWNLOADER_MIDDLEWARES", PermitMiddleware, 10_000)
        if settings.getbool("ROBOTSD_NOFOLLOW", True):
            settings.setdefault_in_component_priority_dict("SPIDER_MIDDLEWARES", NofollowMiddleware, 950)

        is_stock_queue = load_object(settings[_QUEUE]) in (DownloaderAwarePriorityQueue, ScrapyPriorityQueue)
        if is_stock_queue and load_object(settings["SCHEDULER"]) is Scheduler:
            settings.set(_QUEUE, LaneQueue, settings.getpriority(_QUEUE) or 0)
        else:
            logger.warning(
                "With a custom SCHEDULER or %s, requests wait for robotsd inside the downloader, "
                "where a slow host can hold up the others",
                _QUEUE,
            )
