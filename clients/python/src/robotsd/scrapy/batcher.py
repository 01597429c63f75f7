"""A crawl's calls to the service. Those for different origins travel together."""

import asyncio
import logging
from collections.abc import Coroutine
from contextlib import suppress
from typing import Any, NamedTuple, TypeVar

from ..client import AsyncClient
from ..decision import Decision, Permit
from ..errors import Refused

logger = logging.getLogger(__name__)

T = TypeVar("T")

# How long a crawl that is closing keeps trying to release its last permits.
_CLOSE_TIMEOUT = 5.0


class PermitOptions(NamedTuple):
    """What all URLs of one call share."""

    agent: str
    lease: float


class CallBatcher:
    """Keeps one call of each kind in flight. What arrives meanwhile makes up the next."""

    def __init__(self, client: AsyncClient) -> None:
        self.client = client
        self._to_take: dict[PermitOptions, dict[asyncio.Future[Decision], str]] = {}
        self._to_release: dict[asyncio.Future[None], Permit] = {}
        self._releasing: asyncio.Task[None] | None = None
        self._tasks: set[asyncio.Task[Any]] = set()
        self._is_down = False

    def take(self, url: str, options: PermitOptions) -> asyncio.Future[Decision]:
        """Asks for a permit without waiting for the host's turn."""
        if options not in self._to_take:
            self._to_take[options] = {}
            self.spawn(self._keep_taking(options))
        answer = asyncio.Future[Decision]()
        self._to_take[options][answer] = url
        return answer

    def release(self, permit: Permit) -> asyncio.Future[None]:
        """Done when the service has heard of it, or its lease has ended."""
        if not self._releasing or self._releasing.done():
            self._releasing = asyncio.create_task(self._keep_releasing())
        done = asyncio.Future[None]()
        self._to_release[done] = permit
        return done

    def spawn(self, work: Coroutine[Any, Any, T]) -> asyncio.Task[T]:
        """Runs `work` until it ends or the crawl closes."""
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return task

    def log_outage(self, detail: str | None) -> None:
        """Logs the start of an outage, or with None its end."""
        if detail and not self._is_down:
            logger.warning("Requests are kept waiting: %s", detail)
        elif self._is_down and not detail:
            logger.info("robotsd answers again")
        self._is_down = bool(detail)

    async def close(self) -> None:
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)
        if self._releasing:
            with suppress(TimeoutError):
                await asyncio.wait_for(self._releasing, _CLOSE_TIMEOUT)
        await self.client.close()

    async def _keep_taking(self, options: PermitOptions) -> None:
        while self._to_take[options]:
            batch = self._to_take[options]
            self._to_take[options] = {}
            await self._take_batch(batch, options)
        del self._to_take[options]

    async def _take_batch(self, batch: dict[asyncio.Future[Decision], str], options: PermitOptions) -> None:
        try:
            decisions = await self.client.take(batch.values(), lease=options.lease, agent=options.agent)
        except Exception as error:
            for answer in batch:
                if not answer.cancelled():
                    answer.set_exception(error)
            return
        for answer, decision in zip(batch, decisions, strict=True):
            if not answer.cancelled():
                answer.set_result(decision)
            elif decision.permit:
                self.release(decision.permit)

    async def _keep_releasing(self) -> None:
        while self._to_release:
            batch = self._to_release
            self._to_release = {}
            try:
                await self.client.release(batch.values())
            except Refused as error:
                logger.error("%d permits are left to expire: %s", len(batch), error)
            for done in batch:
                done.set_result(None)
