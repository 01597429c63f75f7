"""The scheduler's queue, in which requests wait without holding a download slot."""

import logging
from collections import OrderedDict
from contextlib import suppress
from pathlib import Path
from typing import Any

from scrapy import Request
from scrapy.pqueues import DownloaderAwarePriorityQueue, ScrapyPriorityQueue

from .lanes import lane_of
from .permits import PermitMiddleware

logger = logging.getLogger(__name__)


class LaneQueue(DownloaderAwarePriorityQueue):
    """Takes turns among the open lanes. Its base class keeps a queue for each, on disk if there is a JOBDIR."""

    def __init__(self, *args: Any, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._lanes = PermitMiddleware.of(self.crawler).lanes
        self._lanes.listeners.append(self._offer)
        self._turns = OrderedDict.fromkeys(self.pqueues)
        # A deferred request keeps its place here, since a FIFO queue would put it last.
        self._heads: dict[str, Request] = {}

    def push(self, request: Request) -> None:
        lane = self._lanes.returning.pop(request, None)
        if lane and lane not in self._heads:
            self._heads[lane] = request
        else:
            lane = self._store(request)
        self._offer(lane)

    def pop(self) -> Request | None:
        if not (lane := self._next_lane()):
            return None
        del self._turns[lane]
        if request := self._heads.pop(lane, None) or self._take(lane):
            self._lanes.send(request, lane)
        self._offer(lane)
        return request

    def peek(self) -> Request | None:
        if not (lane := self._next_lane()):
            return None
        return self._heads.get(lane) or self.pqueues[lane].peek()

    def next_priority(self) -> int | None:
        if not (lane := self._next_lane()):
            return None
        return -self._heads[lane].priority if lane in self._heads else self.pqueues[lane].next_priority()

    def close(self) -> dict[str, list[int]]:
        while self._heads:
            _, request = self._heads.popitem()
            # The HTTP cache leaves this here. It cannot be saved, and will be looked up again.
            request.meta.pop("cached_response", None)
            try:
                self._store(request)
            except ValueError as error:
                logger.warning("Cannot save %s in JOBDIR: %s", request, error)
        return super().close()

    def __len__(self) -> int:
        return super().__len__() + len(self._heads)

    def _offer(self, lane: str) -> None:
        if lane in self._heads or lane in self.pqueues:
            self._turns.setdefault(lane)

    def _next_lane(self) -> str | None:
        self._lanes.sweep()
        while self._turns:
            lane = next(iter(self._turns))
            if not self._lanes.is_held(lane):
                return lane
            # It is offered again when it opens.
            del self._turns[lane]
        return None

    def _store(self, request: Request) -> str:
        lane = lane_of(request)
        if lane not in self.pqueues:
            self.pqueues[lane] = self.pqfactory(lane)
        queue = self.pqueues[lane]
        try:
            queue.push(request)
        finally:
            self._settle(lane, queue)
        return lane

    def _take(self, lane: str) -> Request | None:
        queue = self.pqueues[lane]
        request = queue.pop()
        self._settle(lane, queue)
        return request

    def _settle(self, lane: str, queue: ScrapyPriorityQueue) -> None:
        """Passes a change on to the scheduler, which saves the state, and drops the queue if it is empty."""
        self.changed |= queue.changed or not queue
        queue.changed = False
        if not queue:
            del self.pqueues[lane]
            queue.close()
            if self.key:
                with suppress(OSError):
                    Path(queue.key).rmdir()
