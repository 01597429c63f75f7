"""A transport adapter for `requests` that takes a permit for each request and each redirect."""

import io
from contextlib import ExitStack
from typing import Any

from requests import PreparedRequest, Response
from requests.adapters import HTTPAdapter
from urllib3 import HTTPResponse
from urllib3.exceptions import ReadTimeoutError

from .client import Client
from .core import DEFAULT_LEASE, DEFAULT_PATIENCE, is_markup
from .decision import Permit
from .errors import LEASE_ENDED, raise_unless_allowed


class PermitAdapter(HTTPAdapter):
    """Mount it for `http://` and `https://`. It has no `max_retries`, as those retries would take no permit."""

    def __init__(self, client: Client, *, lease: float = DEFAULT_LEASE, patience: float = DEFAULT_PATIENCE) -> None:
        super().__init__()
        self._client = client
        self._lease = lease
        self._patience = patience

    def send(  # type: ignore[override]
        self, request: PreparedRequest, *, timeout: Any = None, **options: Any
    ) -> Response:
        url = str(request.url)
        with ExitStack() as visit:
            permit = visit.enter_context(self._client.permit(url, lease=self._lease, timeout=self._patience))
            # A redirect is built from the caller's request, so the permit's headers go on a copy.
            signed = request.copy()
            signed.headers.update(permit.headers)
            response = super().send(signed, timeout=_within(timeout, permit.remaining), **options)
            permit.report(response.status_code, response.headers.get("Retry-After"))
            response.request = request
            response.raw = HTTPResponse(
                _PermittedBody(response.raw, permit, visit.pop_all()),
                response.raw.headers,
                response.status_code,
                reason=response.reason,
                version=response.raw.version,
                preload_content=False,
                decode_content=False,
                # The session reads its cookies from here.
                original_response=response.raw._original_response,
                request_method=request.method,
            )
        if self._client.purpose and not response.is_redirect:
            self._obey_purpose(response)
        return response

    def _obey_purpose(self, response: Response) -> None:
        html = response.text if is_markup(response.headers.get("Content-Type", "")) else None
        decision = self._client.check_page(response.url, headers=response.raw.headers, html=html)
        if not decision:
            response.close()
        raise_unless_allowed(decision)


class _PermittedBody(io.RawIOBase):
    """A response's body, which holds the permit until it has been read or closed."""

    def __init__(self, body: HTTPResponse, permit: Permit, visit: ExitStack) -> None:
        self._body = body
        self._permit = permit
        self._visit = visit

    def read(self, size: int = -1) -> bytes:
        """Reads piece by piece, so that a site that sends slowly is noticed when the lease ends."""
        chunks = []
        while size != 0 and not self.closed:
            chunk = self.read1(size)
            chunks.append(chunk)
            size -= len(chunk)
        return b"".join(chunks)

    def read1(self, size: int = -1) -> bytes:
        try:
            if not self._permit.remaining:
                raise ReadTimeoutError(None, None, LEASE_ENDED)  # type: ignore[arg-type]
            chunk = self._body.read1(size if size > 0 else io.DEFAULT_BUFFER_SIZE, decode_content=False)
        except BaseException:
            self.close()
            raise
        self._permit.count_bytes(len(chunk))
        if self._body.isclosed():
            self.close()
        return chunk

    def close(self) -> None:
        super().close()
        self._body.close()
        self._body.release_conn()
        self._visit.close()


def _within(timeout: Any, limit: float) -> Any:
    """Shortens a timeout of `requests`, which is None, seconds, or a pair of those."""
    if isinstance(timeout, tuple):
        return tuple(_within(part, limit) for part in timeout)
    return limit if timeout is None else min(timeout, limit)
