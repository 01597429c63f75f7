"""The scheduler's priority queue, which passes over the origins whose gates are closed."""

from collections import OrderedDict
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import Any

from scrapy import Request
from scrapy.pqueues import DownloaderAwarePriorityQueue

from .gates import origin_of
from .permits import PermitMiddleware


class OriginQueue(DownloaderAwarePriorityQueue):
    """Goes round the open origins. Its base class keeps a queue for each, on disk if there is a JOBDIR."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._gates = PermitMiddleware.of(self.crawler).gates
        self._gates.on_open.append(self._add_to_rotation)
        self._rotation = OrderedDict.fromkeys(self.pqueues)

    def push(self, request: Request) -> None:
        origin = origin_of(request)
        if origin not in self.pqueues:
            self.pqueues[origin] = self.pqfactory(origin)
        try:
            self.pqueues[origin].push(request)
        finally:
            self._after_change(origin)

    def pop(self) -> Request | None:
        while self._rotation:
            origin, _ = self._rotation.popitem(last=False)
            # An origin that is passed over comes back into the rotation when its gate opens.
            if origin not in self.pqueues or not self._gates.is_open(origin):
                continue
            request = self._pop_from(origin)
            if request:
                self._gates.close_behind(request, origin)
                return request
        return None

    def drain(self, origin: str) -> Iterator[Request]:
        while origin in self.pqueues:
            request = self._pop_from(origin)
            if request:
                yield request

    def count(self, origin: str) -> int:
        return len(self.pqueues.get(origin, ()))

    def _pop_from(self, origin: str) -> Request | None:
        request = self.pqueues[origin].pop()
        self._after_change(origin)
        return request

    def _add_to_rotation(self, origin: str) -> None:
        if origin in self.pqueues:
            self._rotation.setdefault(origin)

    def _after_change(self, origin: str) -> None:
        queue = self.pqueues[origin]
        # Newer versions of Scrapy save the queue's state while the crawl runs, whenever this flag is set.
        if getattr(queue, "changed", False) or not queue:
            self.changed = True
            queue.changed = False
        if queue:
            self._add_to_rotation(origin)
            return
        del self.pqueues[origin]
        queue.close()
        if self.key:
            with suppress(OSError):
                Path(queue.key).rmdir()
