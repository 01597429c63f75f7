"""The two clients. They only carry out the steps of `Protocol`, and use no proxy from the environment."""

import asyncio
import io
import time
from collections.abc import AsyncIterator, Iterable, Iterator
from contextlib import asynccontextmanager, contextmanager
from functools import cached_property
from typing import Self

import aiohttp
import urllib3

from . import wire
from .decision import Decision, Permit
from .protocol import LEASE, PATIENCE, WAIT, Call, Headers, Protocol, Reply, Steps, T


class Client(Protocol):
    """A blocking client, which threads may share. Times are in seconds."""

    def check(self, url: str, *, wait: float = WAIT, agent: str | None = None) -> Decision:
        """Asks about one URL, without pacing. An uncached robots.txt is awaited for `wait`."""
        return self.check_many([url], wait=wait, agent=agent)[0]

    def check_many(self, urls: Iterable[str], *, wait: float = WAIT, agent: str | None = None) -> list[Decision]:
        """Asks about any number of URLs, and answers in order."""
        return self._run(self._decide(urls, wait, agent=agent))

    @contextmanager
    def permit(self, url: str, *, lease: float = LEASE, timeout: float = PATIENCE) -> Iterator[Permit]:
        """Waits for the host's turn and holds it for the block. Raises `Denied`, or `Deferred` past `timeout`."""
        permit = self._run(self._wait_for_permit(url, lease, timeout))
        try:
            yield permit
        finally:
            self.release([permit])

    def take(self, urls: Iterable[str], *, lease: float = LEASE, agent: str | None = None) -> list[Decision]:
        """Asks for permits without waiting. Each `allow` carries one, which the caller must release."""
        return self._run(self._decide(urls, 0, lease, agent))

    def release(self, permits: Iterable[Permit]) -> bool:
        """Ends permits. False means that the service did not answer; it is safe to send them again."""
        return self._run(self._release(permits))

    def page(
        self,
        url: str,
        *,
        headers: Headers = (),
        html: str | None = None,
        site_files: bool = True,
        agent: str | None = None,
    ) -> wire.PageResult:
        """Reads the directives of a fetched page. Raises `Unavailable` if the service does not answer."""
        return self._run(self._read_page(url, headers, html, site_files, agent))

    def close(self) -> None:
        self._pool.clear()

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    @cached_property
    def _pool(self) -> urllib3.PoolManager:
        return urllib3.PoolManager(headers=self._headers, retries=False, maxsize=64)

    def _run(self, steps: Steps[T]) -> T:
        reply = None
        while True:
            try:
                step = steps.send(reply)
            except StopIteration as end:
                result: T = end.value
                return result
            if isinstance(step, Call):
                reply = self._send(step)
            else:
                time.sleep(step)

    def _send(self, call: Call) -> Reply:
        try:
            response = self._pool.request("POST", call.url, body=call.body, timeout=call.timeout, redirect=False)
        except urllib3.exceptions.HTTPError as error:
            return error
        return response.status, response.data


class AsyncClient(Protocol):
    """`Client` for asyncio. It belongs to the event loop that first uses it."""

    _session: aiohttp.ClientSession | None = None

    async def check(self, url: str, *, wait: float = WAIT, agent: str | None = None) -> Decision:
        """See `Client.check`."""
        return (await self.check_many([url], wait=wait, agent=agent))[0]

    async def check_many(self, urls: Iterable[str], *, wait: float = WAIT, agent: str | None = None) -> list[Decision]:
        """See `Client.check_many`."""
        return await self._run(self._decide(urls, wait, agent=agent))

    @asynccontextmanager
    async def permit(self, url: str, *, lease: float = LEASE, timeout: float = PATIENCE) -> AsyncIterator[Permit]:
        """See `Client.permit`."""
        permit = await self._run(self._wait_for_permit(url, lease, timeout))
        try:
            yield permit
        finally:
            await self.release([permit])

    async def take(self, urls: Iterable[str], *, lease: float = LEASE, agent: str | None = None) -> list[Decision]:
        """See `Client.take`."""
        return await self._run(self._decide(urls, 0, lease, agent))

    async def release(self, permits: Iterable[Permit]) -> bool:
        """See `Client.release`."""
        return await self._run(self._release(permits))

    async def page(
        self,
        url: str,
        *,
        headers: Headers = (),
        html: str | None = None,
        site_files: bool = True,
        agent: str | None = None,
    ) -> wire.PageResult:
        """See `Client.page`."""
        return await self._run(self._read_page(url, headers, html, site_files, agent))

    async def close(self) -> None:
        if self._session:
            await self._session.close()
            self._session = None

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.close()

    async def _run(self, steps: Steps[T]) -> T:
        reply = None
        while True:
            try:
                step = steps.send(reply)
            except StopIteration as end:
                result: T = end.value
                return result
            if isinstance(step, Call):
                reply = await self._send(step)
            else:
                await asyncio.sleep(step)

    async def _send(self, call: Call) -> Reply:
        if not self._session:
            # With a limit on connections, calls that wait for slow sites would hold up the rest.
            connector = aiohttp.TCPConnector(limit=0)
            self._session = aiohttp.ClientSession(
                connector=connector, headers=self._headers, cookie_jar=aiohttp.DummyCookieJar()
            )
        # aiohttp wants a large body as a stream, so that writing it does not block the loop.
        body = call.body if len(call.body) < 1 << 20 else io.BytesIO(call.body)
        timeout = aiohttp.ClientTimeout(total=call.timeout)
        try:
            async with self._session.post(call.url, data=body, timeout=timeout, allow_redirects=False) as response:
                return response.status, await response.read()
        except (aiohttp.ClientError, OSError) as error:
            return error
