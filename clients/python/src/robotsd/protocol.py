"""The logic of both clients, without I/O.

Each operation is a generator. It yields a `Call` to have it sent, or a number of seconds to sleep.
"""

import json
import os
import re
import time
from collections.abc import Generator, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias, TypeVar, cast
from urllib.parse import urlsplit

from . import wire
from .decision import Decision, Permit, jittered
from .errors import Deferred, Denied, Refused, Unavailable

DEFAULT_URL = "http://127.0.0.1:9309"
WAIT = 15.0
LEASE = 30.0
MAX_LEASE = 600.0
PATIENCE = 600.0

_MAX_ITEMS = 10_000
_MAX_URL = 16 << 10
# The service takes 16 MiB; the rest is room for the other fields.
_MAX_BYTES = 15 << 20

T = TypeVar("T")
Headers: TypeAlias = Mapping[str, str] | Iterable[tuple[str, str]]


@dataclass(frozen=True, slots=True)
class Call:
    """A POST of JSON."""

    url: str
    body: bytes
    timeout: float


Reply: TypeAlias = tuple[int, bytes] | Exception
"""A status and a body, or why there is none."""
Steps: TypeAlias = Generator[Call | float, Reply | None, T]


class Protocol:
    """One caller's questions to one service."""

    def __init__(
        self,
        agent: str,
        url: str | None = None,
        *,
        api_key: str | None = None,
        fallback: Sequence[str] = (),
        purpose: wire.Purpose | None = None,
        timeout: float = 10.0,
    ) -> None:
        """`url` and `api_key` default to ROBOTSD_URL and ROBOTSD_API_KEY. `timeout` is on top of a call's `wait`."""
        self.url = _address(url or os.environ.get("ROBOTSD_URL") or DEFAULT_URL)
        self._agent, self._fallback, self._purpose = agent, _listed(fallback, "fallback"), purpose
        self._timeout = timeout
        self._headers = {"Content-Type": "application/json"}
        if key := (api_key or os.environ.get("ROBOTSD_API_KEY", "")).strip():
            if not (key.isascii() and key.isprintable()):
                raise ValueError("the API key must be printable ASCII on one line")
            self._headers["Authorization"] = f"Bearer {key}"

    def _decide(
        self, urls: Iterable[str], wait: float, lease: float | None = None, agent: str | None = None
    ) -> Steps[list[Decision]]:
        """Checks URLs, or with a lease asks for permits."""
        decisions: list[Decision] = []
        for batch in _batches(_listed(urls, "urls")):
            request: wire.PermitRequest = {
                "agent": agent or self._agent,
                # One that is too long stays too long, and is denied without spoiling the call.
                "urls": [url[: _MAX_URL + 1] for url in batch],
                "fallback": self._fallback,
                "purpose": self._purpose,
                "wait_ms": round(wait * 1000),
            }
            path, asked_at = "/v1/check", None
            if lease is not None:
                path, asked_at, request["lease_ms"] = "/v1/permits", time.monotonic(), round(lease * 1000)
            try:
                reply = yield from self._post(path, request, wait)
                decisions += self._decisions(batch, reply, asked_at)
            except Unavailable as error:
                decisions += [Decision.unanswered(url, str(error)) for url in batch]
        return decisions

    def _decisions(self, urls: list[str], reply: Any, asked_at: float | None) -> list[Decision]:
        try:
            return [Decision.read(url, raw, asked_at) for url, raw in zip(urls, reply["results"], strict=True)]
        except (KeyError, TypeError, ValueError) as error:
            raise self._unavailable("its answer does not hold the decisions") from error

    def _wait_for_permit(self, url: str, lease: float, timeout: float) -> Steps[Permit]:
        deadline = time.monotonic() + timeout
        while True:
            # Waiting for robots.txt in this call would use up the lease, which is counted here from the asking.
            [decision] = yield from self._decide([url], 0, lease)
            left = deadline - time.monotonic()
            if decision.permit:
                if decision.permit.remaining or not lease:
                    return decision.permit
                yield from self._release([decision.permit])
                decision = Decision.unanswered(url, "the lease had run out when the permit arrived")
            if decision.verdict == "deny":
                raise Denied(decision)
            if decision.reason == "pending" and left > 0:
                yield from self._decide([url], min(left, WAIT))
            elif decision.cause == "no_such_host" or decision.retry_after > left:
                raise Deferred(decision)
            else:
                yield jittered(decision.retry_after)

    def _release(self, permits: Iterable[Permit]) -> Steps[bool]:
        releases: list[wire.Release] = [
            {"permit": permit.token, "status": permit.status, "retry_after": permit.retry_after} for permit in permits
        ]
        try:
            for batch in _batches(releases):
                if "results" not in (yield from self._post("/v1/permits/release", {"permits": batch}, 0)):
                    return False
        except Unavailable:
            return False
        return True

    def _read_page(
        self, url: str, headers: Headers, html: str | None, site_files: bool, agent: str | None
    ) -> Steps[wire.PageResult]:
        lines = headers.items() if isinstance(headers, Mapping) else headers
        wait = WAIT if site_files else 0
        request: wire.PageRequest = {
            "agent": agent or self._agent,
            "url": url,
            "headers": [{"name": name, "value": value} for name, value in lines],
            "html": html,
            "fallback": self._fallback,
            "site_files": site_files,
            "wait_ms": round(wait * 1000),
        }
        reply = yield from self._post("/v1/pages", request, wait)
        if not all(isinstance(reply.get(name), bool) for name in ("index", "follow")):
            raise self._unavailable("its answer does not hold the directives")
        return cast(wire.PageResult, reply)

    def _post(self, path: str, request: object, wait: float) -> Steps[dict[str, Any]]:
        reply = yield Call(self.url + path, _encode(request), wait + self._timeout)
        if not isinstance(reply, tuple):
            raise self._unavailable(str(reply) or type(reply).__name__) from reply
        status, answer = reply[0], _decode(reply[1])
        if status == 200:
            return answer
        # A 4xx that is not the service's own, such as a gateway's 404 during a restart, may pass.
        is_problem = answer.get("status") == status and 400 <= status < 500 and status not in (408, 429)
        if is_problem or status in (401, 403):
            raise Refused(status, str(answer.get("detail", f"{self.url} does not accept the API key")))
        raise self._unavailable(f"it answered {status}")

    def _unavailable(self, why: str) -> Unavailable:
        return Unavailable(f"no answer from robotsd at {self.url}: {why}")


def _address(url: str) -> str:
    url = url.strip().rstrip("/")
    try:
        parts = urlsplit(url)
        is_sound = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        is_sound = False
    if not is_sound or any(mark in url for mark in "@?#"):
        raise ValueError(f"the service's URL must look like {DEFAULT_URL}, without credentials or a query")
    return url


def _listed(texts: Iterable[str], name: str) -> list[str]:
    if isinstance(texts, str):
        raise TypeError(f"{name} must be a list of strings, not one string")
    return list(texts)


def _batches(items: list[T]) -> Iterator[list[T]]:
    """Splits items, in order, to fit the service's limits."""
    for start in range(0, len(items), _MAX_ITEMS):
        batch = items[start : start + _MAX_ITEMS]
        if len(batch) == 1 or len(_encode(batch)) <= _MAX_BYTES:
            yield batch
        else:
            yield from _batches(batch[: len(batch) // 2])
            yield from _batches(batch[len(batch) // 2 :])


def _encode(value: object) -> bytes:
    text = json.dumps(value, ensure_ascii=False)
    try:
        return text.encode()
    except UnicodeEncodeError:
        # The service refuses a whole call for one lone surrogate.
        return re.sub("[\ud800-\udfff]", "\ufffd", text).encode()


def _decode(body: bytes) -> dict[str, Any]:
    try:
        value = json.loads(body)
    except (ValueError, RecursionError):
        return {}
    return value if isinstance(value, dict) else {}
