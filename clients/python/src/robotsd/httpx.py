"""Transports for `httpx` that take a permit for each request and each redirect."""

from collections.abc import AsyncIterator, Iterator
from contextlib import AsyncExitStack, ExitStack
from typing import cast

import httpx

from .client import AsyncClient, Client
from .core import DEFAULT_LEASE, DEFAULT_PATIENCE, is_markup
from .decision import Permit
from .errors import LEASE_ENDED, raise_unless_allowed


class PermitTransport(httpx.BaseTransport):
    """For `httpx.Client(transport=...)`. Proxy and TLS options belong on the inner `transport`."""

    def __init__(
        self,
        client: Client,
        transport: httpx.BaseTransport | None = None,
        *,
        lease: float = DEFAULT_LEASE,
        patience: float = DEFAULT_PATIENCE,
    ) -> None:
        self._client = client
        self._transport = transport or httpx.HTTPTransport()
        self._lease = lease
        self._patience = patience

    def handle_request(self, request: httpx.Request) -> httpx.Response:
        url = str(request.url)
        with ExitStack() as visit:
            permit = visit.enter_context(self._client.permit(url, lease=self._lease, timeout=self._patience))
            response = self._transport.handle_request(_under_permit(request, permit))
            permit.report(response.status_code, response.headers.get("Retry-After"))
            body = cast(httpx.SyncByteStream, response.stream)
            visit.callback(body.close)
            response.stream = _PermittedBody(body, permit, visit.pop_all())
        if self._client.purpose and not response.has_redirect_location:
            html = _keep_and_decode(response, b"".join(response.stream)) if _has_markup(response) else None
            decision = self._client.check_page(url, headers=response.headers.multi_items(), html=html)
            if not decision:
                response.close()
            raise_unless_allowed(decision)
        return response

    def close(self) -> None:
        self._transport.close()


class AsyncPermitTransport(httpx.AsyncBaseTransport):
    """`PermitTransport` for `httpx.AsyncClient`, on asyncio."""

    def __init__(
        self,
        client: AsyncClient,
        transport: httpx.AsyncBaseTransport | None = None,
        *,
        lease: float = DEFAULT_LEASE,
        patience: float = DEFAULT_PATIENCE,
    ) -> None:
        self._client = client
        self._transport = transport or httpx.AsyncHTTPTransport()
        self._lease = lease
        self._patience = patience

    async def handle_async_request(self, request: httpx.Request) -> httpx.Response:
        url = str(request.url)
        async with AsyncExitStack() as visit:
            block = self._client.permit(url, lease=self._lease, timeout=self._patience)
            permit = await visit.enter_async_context(block)
            response = await self._transport.handle_async_request(_under_permit(request, permit))
            permit.report(response.status_code, response.headers.get("Retry-After"))
            body = cast(httpx.AsyncByteStream, response.stream)
            visit.push_async_callback(body.aclose)
            response.stream = _AsyncPermittedBody(body, permit, visit.pop_all())
        if self._client.purpose and not response.has_redirect_location:
            html = None
            if _has_markup(response):
                html = _keep_and_decode(response, b"".join([chunk async for chunk in response.stream]))
            decision = await self._client.check_page(url, headers=response.headers.multi_items(), html=html)
            if not decision:
                await response.aclose()
            raise_unless_allowed(decision)
        return response

    async def aclose(self) -> None:
        await self._transport.aclose()


class _PermittedBody(httpx.SyncByteStream):
    """A response's body, which holds the permit until it has been read or closed."""

    def __init__(self, body: httpx.SyncByteStream, permit: Permit, visit: ExitStack) -> None:
        self._body = body
        self._permit = permit
        self._visit = visit

    def __iter__(self) -> Iterator[bytes]:
        with self._visit:
            for chunk in self._body:
                _note_chunk(self._permit, chunk)
                yield chunk

    def close(self) -> None:
        self._visit.close()


class _AsyncPermittedBody(httpx.AsyncByteStream):
    def __init__(self, body: httpx.AsyncByteStream, permit: Permit, visit: AsyncExitStack) -> None:
        self._body = body
        self._permit = permit
        self._visit = visit

    async def __aiter__(self) -> AsyncIterator[bytes]:
        async with self._visit:
            async for chunk in self._body:
                _note_chunk(self._permit, chunk)
                yield chunk

    async def aclose(self) -> None:
        await self._visit.aclose()


def _under_permit(request: httpx.Request, permit: Permit) -> httpx.Request:
    """A copy, because a redirect is built from the caller's request and must not inherit the permit's headers."""
    headers = request.headers.copy()
    headers.update(permit.headers)
    timeouts = {
        phase: permit.remaining if seconds is None else min(seconds, permit.remaining)
        for phase, seconds in request.extensions.get("timeout", {}).items()
    }
    extensions = {**request.extensions, "timeout": timeouts}
    return httpx.Request(request.method, request.url, headers=headers, stream=request.stream, extensions=extensions)


def _note_chunk(permit: Permit, chunk: bytes) -> None:
    permit.count_bytes(len(chunk))
    if not permit.remaining:
        raise httpx.ReadTimeout(LEASE_ENDED)


def _has_markup(response: httpx.Response) -> bool:
    return is_markup(response.headers.get("Content-Type", ""))


def _keep_and_decode(response: httpx.Response, body: bytes) -> str:
    """Returns the text of a body that has been read, and leaves the response as if it had not."""
    response.stream = httpx.ByteStream(body)
    return httpx.Response(response.status_code, headers=response.headers, content=body).text
