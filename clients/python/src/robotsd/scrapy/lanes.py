"""Which origins the scheduler may send a request to. Each origin is a lane, with one request out at a time."""

from collections import Counter
from collections.abc import Callable
from weakref import WeakKeyDictionary

from scrapy import Request
from scrapy.crawler import Crawler
from scrapy.utils.httpobj import urlparse_cached

FREE_LANE = "exempt"


def lane_of(request: Request) -> str:
    """The request's origin, or the lane that is never held if it needs no permit."""
    url = urlparse_cached(request)
    if url.scheme not in ("http", "https") or request.meta.get("dont_obey_robotstxt"):
        return FREE_LANE
    return f"{url.scheme}://{url.netloc.rpartition('@')[2]}"


class Lanes:
    """A lane is held while its request is in the downloader, its permit is being released, or it was told to wait."""

    def __init__(self, crawler: Crawler) -> None:
        self._crawler = crawler
        self._holds: Counter[str] = Counter()
        self.out: dict[Request, str] = {}
        """The requests that came from a lane and are in the downloader."""
        self.returning: WeakKeyDictionary[Request, str] = WeakKeyDictionary()
        """Deferred requests on their way back to the head of their lane."""
        self.listeners: list[Callable[[str], None]] = []
        """Told of each lane that opens."""

    def is_held(self, lane: str) -> bool:
        return lane in self._holds

    def hold(self, lane: str) -> None:
        self._holds[lane] += 1

    def free(self, lane: str) -> None:
        """Undoes one `hold`."""
        self._holds[lane] -= 1
        if self._holds[lane]:
            return
        del self._holds[lane]
        for listener in self.listeners:
            listener(lane)
        # Left alone, the engine looks at the scheduler every 5 s. It has no public way to be woken.
        if (slot := self._crawler.engine._slot) and not slot.closing:
            slot.nextcall.schedule()

    def send(self, request: Request, lane: str) -> None:
        if lane != FREE_LANE:
            self.out[request] = lane
            self.hold(lane)

    def sweep(self) -> None:
        """Frees the lanes whose requests have left the downloader. No signal covers every way of leaving it."""
        active = self._crawler.engine.downloader.active
        for request in [request for request in self.out if request not in active]:
            self.free(self.out.pop(request))
