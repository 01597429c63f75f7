"""The logic of both clients, without I/O.

Each operation is a generator. It yields a `Call` to have it sent, or a number of seconds to sleep.
"""

import json
import os
import re
import time
from collections.abc import Callable, Generator, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, TypeAlias, TypeVar, cast
from urllib.parse import urlsplit

from . import wire
from .decision import OUTAGE_RETRY, Decision, Permit, jittered, should_give_up
from .errors import Deferred, Denied, Refused, Unavailable

DEFAULT_URL = "http://127.0.0.1:9309"
DEFAULT_WAIT = 15.0
DEFAULT_LEASE = 30.0
DEFAULT_PATIENCE = 600.0
MAX_LEASE = 600.0
MAX_TURN_WAIT = 300.0
# JSON takes at most 6 bytes a character, so this much of a page always fits the service's 16 MiB.
MAX_PAGE_CHARACTERS = 2_500_000

# A release that comes after its lease can still pause the host, so it is worth this many seconds of trying.
_MIN_RELEASE_TIME = 3.0
_MAX_ITEMS = 10_000
_MAX_URL = 16 << 10
# The service takes 16 MiB; the rest is for the other fields.
_MAX_BYTES = 15 << 20
_MAX_HEADER_LINES = 1000
_MAX_HEADER_CHARACTERS = 128 << 10
_DIRECTIVE_HEADERS = ("x-robots-tag", "robots-tag", "content-usage", "content-signal", "tdm-reservation")

T = TypeVar("T")
Headers: TypeAlias = Mapping[str, str] | Iterable[tuple[str, str]]


@dataclass(frozen=True, slots=True)
class Call:
    """A POST of JSON."""

    url: str
    body: bytes
    timeout: float


@dataclass(frozen=True, slots=True)
class Reply:
    status: int
    content_type: str
    body: bytes

    @property
    def is_refusal(self) -> bool:
        """Only the service sends problem documents. Any other error, such as a gateway's 404, is an outage."""
        is_problem = self.content_type.partition(";")[0].strip().lower() == "application/problem+json"
        return is_problem and 400 <= self.status < 500 and self.status not in (408, 429)


Steps: TypeAlias = Generator[Call | float, Reply | Exception | None, T]


class ClientCore:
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
        """`url` and `api_key` default to ROBOTSD_URL and ROBOTSD_API_KEY. `timeout` is on top of a call's waits."""
        self.url = _service_url(url or os.environ.get("ROBOTSD_URL") or DEFAULT_URL)
        self.purpose = purpose
        self._agent = agent
        self._fallback = _string_list(fallback, "fallback")
        self._timeout = timeout
        self._headers = {"Content-Type": "application/json"}
        key = (api_key or os.environ.get("ROBOTSD_API_KEY", "")).strip()
        if not (key.isascii() and key.isprintable()):
            raise ValueError("the API key must be printable ASCII on one line")
        if key:
            self._headers["Authorization"] = f"Bearer {key}"

    def _check(self, urls: Iterable[str], wait: float, agent: str | None) -> Steps[list[Decision]]:
        options = {"wait_ms": _milliseconds(wait)}
        return self._decide("/v1/check", urls, agent, options, wait, Decision.from_check)

    def _take(
        self, urls: Iterable[str], lease: float, agent: str | None, *, wait: float = 0, turn_wait: float = 0
    ) -> Steps[list[Decision]]:
        turn_wait = min(turn_wait, MAX_TURN_WAIT)
        options = {
            "lease_ms": _milliseconds(lease),
            "wait_ms": _milliseconds(wait),
            "turn_wait_ms": _milliseconds(turn_wait),
        }
        return self._decide("/v1/permits", urls, agent, options, wait + turn_wait, Decision.from_permit_call)

    def _decide(
        self,
        path: str,
        urls: Iterable[str],
        agent: str | None,
        options: dict[str, int],
        wait: float,
        parse: Callable[[str, wire.Decision], Decision],
    ) -> Steps[list[Decision]]:
        urls = _string_list(urls, "urls")
        caller = {"agent": agent or self._agent, "fallback": self._fallback, "purpose": self.purpose}
        decisions: list[Decision] = []
        try:
            for batch in _batches(urls):
                # One that is too long stays too long, and is denied without spoiling the call.
                shortened = [url[: _MAX_URL + 1] for url in batch]
                answer = yield from self._post(path, {"urls": shortened, **caller, **options}, wait)
                try:
                    decisions += [parse(url, raw) for url, raw in zip(batch, answer["results"], strict=True)]
                except (KeyError, TypeError, ValueError) as error:
                    raise self._unavailable("its answer does not hold the decisions") from error
        except Unavailable as error:
            decisions += [Decision.outage(url, str(error)) for url in urls[len(decisions) :]]
        return decisions

    def _wait_for_permit(self, url: str, lease: float, timeout: float, agent: str | None) -> Steps[Permit]:
        deadline = time.monotonic() + timeout
        while True:
            left = max(deadline - time.monotonic(), 0)
            [decision] = yield from self._take([url], lease, agent, wait=min(left, DEFAULT_WAIT), turn_wait=left)
            if decision.permit:
                return decision.permit
            if decision.verdict == "deny":
                raise Denied(decision)
            left = deadline - time.monotonic()
            # A caller's timeout holds even after a single failure, since the caller is told and keeps the URL.
            if decision.retry_after > left or should_give_up(decision, left):
                raise Deferred(decision)
            yield jittered(decision.retry_after)

    def _release(self, permits: Iterable[Permit]) -> Steps[bool]:
        permits = list(permits)
        deadline = time.monotonic() + max([_MIN_RELEASE_TIME, *(permit.remaining for permit in permits)])
        for batch in _batches([_release_of(permit) for permit in permits]):
            while not (yield from self._try_release(batch)):
                if time.monotonic() >= deadline:
                    return False
                yield jittered(OUTAGE_RETRY)
        return True

    def _try_release(self, releases: list[wire.Release]) -> Steps[bool]:
        try:
            answer = yield from self._post("/v1/permits/release", {"permits": releases}, 0)
        except Unavailable:
            return False
        return "results" in answer

    def _read_page(
        self, url: str, headers: Headers, html: str | None, site_files: bool, agent: str | None
    ) -> Steps[wire.PageResult]:
        wait = DEFAULT_WAIT if site_files else 0
        request: wire.PageRequest = {
            "agent": agent or self._agent,
            "url": url,
            "headers": [{"name": name, "value": value} for name, value in _header_lines(headers)],
            "html": html,
            "fallback": self._fallback,
            "site_files": site_files,
            "wait_ms": _milliseconds(wait),
        }
        answer = yield from self._post("/v1/pages", request, wait)
        has_flags = all(isinstance(answer.get(name), bool) for name in ("index", "follow"))
        if not (has_flags and isinstance(answer.get("usage"), dict)):
            raise self._unavailable("its answer does not hold the directives")
        return cast(wire.PageResult, answer)

    def _check_page(self, url: str, headers: Headers, html: str | None, agent: str | None) -> Steps[Decision]:
        lines = directive_headers(headers)
        if not self.purpose or not (lines or html):
            return Decision(url, "allow", "no_matching_rule")
        try:
            # The site's files are left out, because the page's permit has answered for them.
            page = yield from self._read_page(url, lines, html and html[:MAX_PAGE_CHARACTERS], False, agent)
        except Unavailable as error:
            return Decision.outage(url, str(error))
        return Decision.from_page(url, page, self.purpose)

    def _post(self, path: str, request: object, wait: float) -> Steps[dict[str, Any]]:
        reply = yield Call(self.url + path, _encode(request), wait + self._timeout)
        if not isinstance(reply, Reply):
            raise self._unavailable(str(reply) or type(reply).__name__) from reply
        if reply.is_refusal:
            raise Refused(reply.status, str(_decode(reply.body).get("detail")))
        if reply.status != 200:
            raise self._unavailable(f"it answered {reply.status}")
        return _decode(reply.body)

    def _unavailable(self, why: str) -> Unavailable:
        return Unavailable(f"no answer from robotsd at {self.url}: {why}")


def directive_headers(headers: Headers) -> list[tuple[str, str]]:
    """The lines that can restrict a page. Others may hold a session's secrets, and are not for the service."""
    lines: list[tuple[str, str]] = []
    # Within the service's limits, so that no site can have a call refused.
    characters_left = _MAX_HEADER_CHARACTERS
    for name, value in _header_lines(headers):
        if name.lower() in _DIRECTIVE_HEADERS and len(lines) < _MAX_HEADER_LINES:
            line = value[:characters_left]
            characters_left -= len(line)
            lines.append((name, line))
    return lines


def is_markup(content_type: str) -> bool:
    """Whether a body could hold meta tags. A browser reads one of no stated type as HTML."""
    return not content_type or "html" in content_type.lower()


def _header_lines(headers: Headers) -> Iterable[tuple[str, str]]:
    return headers.items() if isinstance(headers, Mapping) else headers


def _release_of(permit: Permit) -> wire.Release:
    return {
        "permit": permit.token,
        "status": permit.status,
        "retry_after": permit.retry_after,
        "failed": permit.failed,
        "bytes": permit.bytes,
    }


def _milliseconds(seconds: float) -> int:
    return round(seconds * 1000)


def _service_url(url: str) -> str:
    url = url.strip().rstrip("/")
    try:
        parts = urlsplit(url)
        is_sound = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        is_sound = False
    if not is_sound or any(mark in url for mark in "@?#"):
        raise ValueError(f"the service's URL must look like {DEFAULT_URL}, without credentials or a query")
    return url


def _string_list(texts: Iterable[str], name: str) -> list[str]:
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
