"""What errbacks receive. Both are IgnoreRequest, so Scrapy does not retry them."""

from scrapy.exceptions import IgnoreRequest

from ..errors import Deferred, Denied


class Forbidden(Denied, IgnoreRequest):
    """The URL is denied; `decision` says why."""


class GaveUp(Deferred, IgnoreRequest):
    """The site is unreachable or paused beyond the crawl's patience; `decision` has the `reason` and the `cause`."""
