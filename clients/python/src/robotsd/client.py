"""The two clients. They only carry out the steps of `ClientCore`, and use no proxy from the environment."""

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
from .core import DEFAULT_LEASE, DEFAULT_PATIENCE, DEFAULT_WAIT, Call, ClientCore, Headers, Reply, Steps, T
from .decision import Decision, Permit


class Client(ClientCore):
    """A blocking client, which threads may share. Times are in seconds."""

    def check(self, url: str, *, wait: float = DEFAULT_WAIT, agent: str | None = None) -> Decision:
        """Asks about one URL, without pacing. An uncached robots.txt is awaited for `wait`."""
        return self.check_many([url], wait=wait, agent=agent)[0]

    def check_many(
        self, urls: Iterable[str], *, wait: float = DEFAULT_WAIT, agent: str | None = None
    ) -> list[Decision]:
        """Asks about any number of URLs, and answers in order."""
        return self._run(self._check(urls, wait, agent))

    @contextmanager
    def permit(
        self, url: str, *, lease: float = DEFAULT_LEASE, timeout: float = DEFAULT_PATIENCE, agent: str | None = None
    ) -> Iterator[Permit]:
        """Waits for the host's turn and holds it for the block. Raises `Denied`, or `Deferred` past `timeout`."""
        permit = self._run(self._wait_for_permit(url, lease, timeout, agent))
        try:
            yield permit
        except Exception:
            permit.failed = permit.status is None
            raise
        finally:
            self.release([permit])

    def take(
        self, urls: Iterable[str], *, lease: float = DEFAULT_LEASE, turn_wait: float = 0, agent: str | None = None
    ) -> list[Decision]:
        """Asks for permits, and waits up to `turn_wait` for the first. The caller must release each one."""
        return self._run(self._take(urls, lease, agent, turn_wait=turn_wait))

    def release(self, permits: Iterable[Permit]) -> bool:
        """Ends permits. In an outage it keeps trying until their leases end, and then returns false."""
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

    def check_page(
        self, url: str, *, headers: Headers = (), html: str | None = None, agent: str | None = None
    ) -> Decision:
        """Denies a fetched page whose headers or meta tags refuse the client's purpose."""
        return self._run(self._check_page(url, headers, html, agent))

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

    def _send(self, call: Call) -> Reply | Exception:
        try:
            response = self._pool.request("POST", call.url, body=call.body, timeout=call.timeout, redirect=False)
        except urllib3.exceptions.HTTPError as error:
            return error
        return Reply(response.status, response.headers.get("Content-Type", ""), response.data)


class AsyncClient(ClientCore):
    """`Client` for asyncio. It belongs to the event loop that first uses it."""

    _session: aiohttp.ClientSession | None = None

    async def check(self, url: str, *, wait: float = DEFAULT_WAIT, agent: str | None = None) -> Decision:
        """See `Client.check`."""
        return (await self.check_many([url], wait=wait, agent=agent))[0]

    async def check_many(
        self, urls: Iterable[str], *, wait: float = DEFAULT_WAIT, agent: str | None = None
    ) -> list[Decision]:
        """See `Client.check_many`."""
        return await self._run(self._check(urls, wait, agent))

    @asynccontextmanager
    async def permit(
        self, url: str, *, lease: float = DEFAULT_LEASE, timeout: float = DEFAULT_PATIENCE, agent: str | None = None
    ) -> AsyncIterator[Permit]:
        """See `Client.permit`."""
        permit = await self._run(self._wait_for_permit(url, lease, timeout, agent))
        try:
            yield permit
        except Exception:
            permit.failed = permit.status is None
            raise
        finally:
            await self.release([permit])

    async def take(
        self, urls: Iterable[str], *, lease: float = DEFAULT_LEASE, turn_wait: float = 0, agent: str | None = None
    ) -> list[Decision]:
        """See `Client.take`."""
        return await self._run(self._take(urls, lease, agent, turn_wait=turn_wait))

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

    async def check_page(
        self, url: str, *, headers: Headers = (), html: str | None = None, agent: str | None = None
    ) -> Decision:
        """See `Client.check_page`."""
        return await self._run(self._check_page(url, headers, html, agent))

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

    async def _send(self, call: Call) -> Reply | Exception:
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
                return Reply(response.status, response.headers.get("Content-Type", ""), await response.read())
        except (aiohttp.ClientError, OSError) as error:
            return error
