"""A crawl's line to the service. Calls for different hosts travel together."""

import asyncio
import logging
from collections.abc import Coroutine
from typing import Any

from ..client import AsyncClient
from ..decision import OUTAGE_RETRY, Decision, Permit, jittered
from ..errors import Refused

logger = logging.getLogger(__name__)

_Terms = tuple[str, float]
"""An agent and a lease, which all URLs of a call share."""


class Desk:
    """Keeps one call of each kind in flight. What arrives meanwhile makes up the next."""

    def __init__(self, client: AsyncClient) -> None:
        self.client = client
        self._asking: dict[_Terms, list[tuple[str, asyncio.Future[Decision]]]] = {}
        self._ending: list[tuple[Permit, asyncio.Future[None]]] = []
        self._tasks: set[asyncio.Task[Any]] = set()
        self._is_down = False

    def take(self, url: str, agent: str, lease: float) -> asyncio.Future[Decision]:
        terms, answer = (agent, lease), asyncio.Future[Decision]()
        if terms not in self._asking:
            self._asking[terms] = []
            self.spawn(self._keep_taking(terms))
        self._asking[terms].append((url, answer))
        return answer

    def release(self, permit: Permit) -> asyncio.Future[None]:
        """Done when the service has heard of it, however long that takes."""
        if not self._ending:
            self.spawn(self._keep_releasing())
        done = asyncio.Future[None]()
        self._ending.append((permit, done))
        return done

    def spawn(self, work: Coroutine[Any, Any, Any]) -> asyncio.Task[Any]:
        """Runs `work` until it ends or the desk closes."""
        task = asyncio.create_task(work)
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)
        return task

    def note_outage(self, detail: str | None) -> None:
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
        await self._send_releases()
        await self.client.close()

    async def _keep_taking(self, terms: _Terms) -> None:
        agent, lease = terms
        while batch := self._asking[terms]:
            self._asking[terms] = []
            try:
                decisions = await self.client.take([url for url, _ in batch], lease=lease, agent=agent)
            except Exception as error:
                for _, answer in batch:
                    if not answer.cancelled():
                        answer.set_exception(error)
                continue
            self.note_outage(None if decisions[0].raw else decisions[0].detail)
            for (_, answer), decision in zip(batch, decisions, strict=True):
                if not answer.cancelled():
                    answer.set_result(decision)
                elif decision.permit:
                    self.release(decision.permit)
        del self._asking[terms]

    async def _keep_releasing(self) -> None:
        while self._ending:
            if not await self._send_releases():
                await asyncio.sleep(jittered(OUTAGE_RETRY))

    async def _send_releases(self) -> bool:
        batch = self._ending.copy()
        try:
            if not await self.client.release(permit for permit, _ in batch):
                return False
        except Refused as error:
            logger.error("%d permits are left to expire: %s", len(batch), error)
        del self._ending[: len(batch)]
        for _, done in batch:
            if not done.cancelled():
                done.set_result(None)
        return True
