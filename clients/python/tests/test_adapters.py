"""Every test runs against the adapter for requests and both transports for httpx."""

import asyncio
from collections.abc import Callable
from contextlib import ExitStack
from typing import Any

import httpx
import pytest
import requests

from fixtures import REFUSING_PAGES, Page, Service, Sites, numbered, relay, releases, robots, until
from robotsd import AsyncClient, Client, Deferred, Denied
from robotsd.httpx import AsyncPermitTransport, PermitTransport
from robotsd.requests import PermitAdapter

Sessions = Callable[..., Any]


class Blocking:
    """An httpx.AsyncClient that is called like a Client."""

    def __init__(self, session: httpx.AsyncClient, runner: asyncio.Runner) -> None:
        self.session = session
        self.run = runner.run

    def get(self, url: str, **options: Any) -> httpx.Response:
        return self.run(self.session.get(url, **options))


@pytest.fixture(params=["requests", "httpx", "async httpx"])
def session(request: pytest.FixtureRequest, cleanup: ExitStack) -> Sessions:
    def start(service_url: str, purpose: Any = None, **options: float) -> Any:
        if request.param == "async httpx":
            runner = cleanup.enter_context(asyncio.Runner())
            async_client = AsyncClient("TestBot", service_url, purpose=purpose)
            inner = httpx.AsyncClient(transport=AsyncPermitTransport(async_client, **options), follow_redirects=True)
            cleanup.callback(lambda: runner.run(async_client.close()))
            cleanup.callback(lambda: runner.run(inner.aclose()))
            return Blocking(inner, runner)
        client = cleanup.enter_context(Client("TestBot", service_url, purpose=purpose))
        if request.param == "httpx":
            transport = PermitTransport(client, **options)
            return cleanup.enter_context(httpx.Client(transport=transport, follow_redirects=True))
        session = cleanup.enter_context(requests.Session())
        session.trust_env = False
        session.mount("http://", PermitAdapter(client, **options))
        return session

    return start


def open_stream(session: Any, url: str) -> Callable[[], object]:
    """Gets the headers only, and returns what closes the response."""
    if isinstance(session, requests.Session):
        return session.get(url, stream=True).close
    if isinstance(session, httpx.Client):
        return session.send(session.build_request("GET", url), stream=True).close
    response = session.run(session.session.send(session.session.build_request("GET", url), stream=True))
    return lambda: session.run(response.aclose())


def test_each_hop_takes_a_permit(session: Sessions, service: Service, site: Sites) -> None:
    host = site(
        {
            "/robots.txt": robots(0.2),
            "/old": Page(status=301, headers={"Location": "/new", "Set-Cookie": "a=b"}),
            "/new": Page("café " * 20_000, gzipped=True, headers={"Content-Type": "text/html; charset=utf-8"}),
            "/trap": Page(status=302, headers={"Location": "/private"}),
        }
    )
    http = session(service.url)
    assert http.get(host.url + "/old").text == "café " * 20_000
    assert host.visits[1].headers["Cookie"] == "a=b"
    with pytest.raises(Denied, match="private"):
        http.get(host.url + "/trap")
    assert host.paths == ["/old", "/new", "/trap"]
    assert min(host.gaps) >= 0.2


def test_releases_say_how_each_visit_went(session: Sessions, service: Service, site: Sites) -> None:
    host = site({"/0": Page("12345"), "/1": Page(hangs_up=True), "/2": Page("cut", headers={"Content-Length": "9"})})
    recorder = site(relay(service))
    http = session(recorder.url)
    http.get(host.url + "/0")
    for url in host.urls(numbered(3))[1:]:
        with pytest.raises((requests.RequestException, httpx.TransportError)):
            http.get(url)
    assert releases(recorder) == [(200, 5, False), (None, None, True), (200, 3, False)]


def test_a_429_pauses_the_host(session: Sessions, service: Service, site: Sites) -> None:
    host = site({"/": Page(status=429, headers={"Retry-After": "7200"})})
    http = session(service.url)
    assert http.get(host.url + "/").status_code == 429
    with pytest.raises(Deferred):
        http.get(host.url + "/")
    assert host.paths == ["/"]


def test_a_streamed_response_holds_its_permit_until_closed(session: Sessions, service: Service, site: Sites) -> None:
    url = site({"/": Page(endless=True)}).url + "/"
    close = open_stream(session(service.url), url)
    with Client("TestBot", service.url) as other:
        assert other.take([url])[0].reason == "paced"
        close()
        assert other.take([url])[0].allowed


@pytest.mark.parametrize("page", [Page(endless=True), Page(endless=True, latency=4)])
def test_a_download_is_cut_off_when_its_lease_ends(
    session: Sessions, service: Service, site: Sites, page: Page
) -> None:
    host = site({"/": page})
    with pytest.raises((requests.RequestException, httpx.ReadTimeout), match=r"outlasted|timed out|^$"):
        session(service.url, lease=1).get(host.url + "/", timeout=None)
    until(lambda: host.visits[0].cut_off)


def test_a_permits_headers_go_with_its_own_request_only(session: Sessions, service: Service, site: Sites) -> None:
    host = site({"/signed": Page(status=302, headers={"Location": "/plain"})})
    session(site(relay(service, sign=True)).url).get(host.url + "/signed", headers={"signature": "own"})
    [[first], [redirect]] = [hit.headers.get_all("Signature") for hit in host.visits]
    assert first != "own"
    assert redirect == "own"


def test_a_page_that_refuses_the_purpose_is_withheld(session: Sessions, service: Service, site: Sites) -> None:
    host = site({**REFUSING_PAGES, "/plain": Page("<p>Text", gzipped=True)})
    http = session(service.url, purpose="train_ai", lease=600, patience=30)
    for url in host.urls(list(REFUSING_PAGES)):
        with pytest.raises(Denied, match="the page refuses train_ai"):
            http.get(url)
    response = http.get(host.url + "/plain")
    assert response.text == "<p>Text"
    assert response.elapsed.total_seconds() > 0


def test_a_page_that_cannot_be_judged_is_withheld(session: Sessions, service: Service, site: Sites) -> None:
    failing = site({**relay(service), "/v1/pages": Page(status=503)})
    with pytest.raises(Deferred, match="service_unavailable"):
        session(failing.url, purpose="search").get(site({}).url + "/")
