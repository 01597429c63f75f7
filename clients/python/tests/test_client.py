"""Every test runs against both clients."""

import asyncio
import inspect
import json
import socket
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

import pytest
import urllib3

from rig import Page, Service, Site, numbered, robots
from robotsd import AsyncClient, Client, Deferred, Denied, Permit, Refused, Unavailable

Connect = Callable[..., Client]
Sites = Callable[..., Site]
SECRET = "a-secret-of-sufficient-length"
ALLOW = {"verdict": "allow", "allowed": True, "reason": "no_matching_rule", "permit": "p", "lease_ms": 30_000}
URL = "http://site.localhost/page"


class Blocking:
    """An AsyncClient that is called like a Client."""

    def __init__(self, client: AsyncClient, runner: asyncio.Runner) -> None:
        self._client, self._run = client, runner.run

    def __getattr__(self, name: str) -> Any:
        method = getattr(self._client, name)
        assert inspect.iscoroutinefunction(method)
        return lambda *args, **options: self._run(method(*args, **options))

    @contextmanager
    def permit(self, url: str, **options: float) -> Iterator[Permit]:
        block = self._client.permit(url, **options)
        permit = self._run(block.__aenter__())
        try:
            yield permit
        except Exception as error:
            self._run(block.__aexit__(type(error), error, error.__traceback__))
            raise
        self._run(block.__aexit__(None, None, None))


@pytest.fixture(params=["sync", "async"])
def connect(request: pytest.FixtureRequest, cleanup: ExitStack) -> Connect:
    runner = cleanup.enter_context(asyncio.Runner())

    def connect(url: str | None, agent: str = "TestBot", **options: Any) -> Any:
        if request.param == "sync":
            return cleanup.enter_context(Client(agent, url, **options))
        client = Blocking(AsyncClient(agent, url, **options), runner)
        cleanup.callback(client.close)
        return client

    return connect


def answer(*results: object) -> Page:
    return Page(json.dumps({"results": results}))


def test_a_decision_is_true_only_if_it_allows(connect: Connect, service: Service, site: Sites) -> None:
    up, down = site({"/robots.txt": robots()}), site({"/robots.txt": Page(status=503)})
    decisions = connect(service.url).check_many([*up.urls(["/é", "/private"]), "no URL", down.url])
    assert [(bool(one), one.verdict, one.reason, one.cause) for one in decisions] == [
        (True, "allow", "no_matching_rule", None),
        (False, "deny", "rule", None),
        (False, "deny", "invalid_url", None),
        (False, "defer", "unreachable", "status"),
    ]
    assert decisions[1].raw["rule"]["line"] == 2


def test_fallback_and_purpose_reach_the_service(connect: Connect, service: Service, site: Sites) -> None:
    host = site(
        {"/robots.txt": Page("User-agent: *\nContent-Signal: search=no\nAllow: /\nUser-agent: old\nDisallow: /")}
    )
    assert connect(service.url).check(host.url)
    assert connect(service.url, fallback=["old"]).check(host.url).reason == "rule"
    assert connect(service.url, purpose="search").check(host.url).reason == "usage"


@pytest.mark.parametrize(("count", "length"), [(20_001, 1), (1200, 15_000)])
def test_a_batch_past_the_limits_is_answered_in_order(
    connect: Connect, service: Service, site: Sites, count: int, length: int
) -> None:
    paths = [f"/{'public' if n % 7 else 'private'}/{'x' * length}" for n in range(count)]
    decisions = connect(service.url).check_many(site({"/robots.txt": robots()}).urls(paths))
    assert [one.verdict for one in decisions] == ["allow" if n % 7 else "deny" for n in range(count)]


@pytest.mark.parametrize(("piece", "count", "reason"), [("\ud800", 1, "rule"), ("x", 17 << 20, "invalid_url")])
def test_a_url_that_the_service_cannot_take_spoils_no_other(
    connect: Connect, service: Service, site: Sites, piece: str, count: int, reason: str
) -> None:
    urls = site({"/robots.txt": robots()}).urls(["/private" + piece * count, "/"])
    decisions = connect(service.url).check_many(urls)
    assert [one.reason for one in decisions] == [reason, "no_matching_rule"]
    assert decisions[0].url == urls[0]


def test_permits_keep_the_delay(connect: Connect, service: Service, site: Sites) -> None:
    host, client = site({"/robots.txt": robots(0.2)}), connect(service.url)
    for url in host.urls(numbered(3)):
        with client.permit(url) as permit:
            assert 0 < permit.remaining < 30
            urllib3.request("GET", url)
    assert min(host.gaps) >= 0.2


def test_a_permit_is_held_for_the_block_and_released_on_error(connect: Connect, service: Service, site: Sites) -> None:
    url, client = site({}).url, connect(service.url)
    with suppress(LookupError), client.permit(url, lease=600):
        [during] = client.take([url])
        raise LookupError
    assert during.reason == "paced"
    assert client.take([url])[0].permit


def test_a_denied_url_raises(connect: Connect, service: Service, site: Sites) -> None:
    url = site({"/robots.txt": robots()}).url + "/private"
    with pytest.raises(Denied, match="private"), connect(service.url).permit(url):
        pytest.fail("the block ran")


def test_an_error_message_holds_no_credentials(connect: Connect, service: Service, site: Sites) -> None:
    url = site({"/robots.txt": robots()}).url + "/private@b"
    with pytest.raises(Denied) as caught, connect(service.url).permit(url.replace("//", "//me:se@cret@")):
        pytest.fail("the block ran")
    assert str(caught.value) == f"deny {url!r}: rule"


def test_a_reported_429_pauses_the_host(connect: Connect, service: Service, site: Sites) -> None:
    url, client = site({}).url, connect(service.url)
    with client.permit(url) as permit:
        permit.report(429, "7200")
    with pytest.raises(Deferred) as caught, client.permit(url):
        pytest.fail("the block ran")
    assert caught.value.decision.retry_after > 3600


def test_a_page_is_read(connect: Connect, service: Service) -> None:
    html, headers = "<meta name=testbot content=nofollow>", {"X-Robots-Tag": "noarchive"}
    page = connect(service.url).page(URL, html=html, headers=headers, site_files=False)
    assert (page["index"], page["follow"], page["archive"]) == (True, False, False)


def test_a_stopped_service_defers(connect: Connect, service: Service) -> None:
    client = connect(service.url)
    service.kill()
    decision = client.check(URL)
    assert (decision.verdict, decision.reason) == ("defer", "service_unavailable")
    assert service.url in decision.detail
    assert not client.release([Permit("p", 0)])
    with pytest.raises(Deferred), client.permit(URL, timeout=0):
        pytest.fail("the block ran")
    with pytest.raises(Unavailable):
        client.page(URL)


@pytest.mark.parametrize(
    "reply",
    [
        Page(answer(ALLOW).body, status=500),
        Page('{"status": 429, "detail": "later"}', status=429),
        Page("<h1>No such backend</h1>", status=404),
        Page(status=307, headers={"Location": "/elsewhere"}),
        Page(answer(ALLOW).body, headers={"Content-Length": "999"}),
        Page("<html>"),
        Page("[" * 100_000),
        Page("null"),
        answer(),
        answer(ALLOW, ALLOW),
        answer("allow"),
        answer(ALLOW | {"allowed": False}),
        answer(ALLOW | {"verdict": "maybe"}),
        answer(ALLOW | {"permit": None}),
        answer(ALLOW | {"lease_ms": "long"}),
    ],
)
def test_a_faulty_answer_defers(connect: Connect, site: Sites, reply: Page) -> None:
    client = connect(site({"/v1/permits": [reply, answer(ALLOW)], "/elsewhere": answer(ALLOW)}).url)
    assert client.take([URL])[0].reason == "service_unavailable"
    assert client.take([URL])[0].allowed


def test_a_silent_service_defers(connect: Connect) -> None:
    with socket.create_server(("127.0.0.1", 0)) as silent:
        client = connect(f"http://127.0.0.1:{silent.getsockname()[1]}", timeout=0.1)
        assert client.take([URL])[0].reason == "service_unavailable"


def test_a_permit_that_arrives_expired_is_not_used(connect: Connect, site: Sites) -> None:
    mock = site({"/v1/permits": [answer(ALLOW | {"lease_ms": 0}), answer(ALLOW | {"permit": "second"})]})
    with connect(mock.url).permit(URL) as permit:
        assert permit.token == "second"


@pytest.mark.parametrize("service", [[f"--api-keys=fleet:crawler:{SECRET}"]], indirect=True)
def test_a_wrong_key_or_agent_raises(connect: Connect, service: Service, monkeypatch: pytest.MonkeyPatch) -> None:
    with pytest.raises(Refused, match=r"401.*key is not known"):
        connect(service.url, api_key="wrong").check("no URL")
    monkeypatch.setenv("ROBOTSD_URL", f"{service.url}/")
    monkeypatch.setenv("ROBOTSD_API_KEY", f"{SECRET}\r\n")
    assert connect(None).check("no URL").reason == "invalid_url"
    with pytest.raises(Refused, match=r"400.*browser"):
        connect(None, agent="Mozilla/5.0 (X11; Linux)").check("no URL")


@pytest.mark.parametrize("url", ["localhost:9309", "http://", "http://localhost:port", "http://me:secret@localhost"])
def test_a_malformed_address_raises_at_once(connect: Connect, url: str) -> None:
    with pytest.raises(ValueError, match="must look like"):
        connect(url)


def test_proxy_variables_are_ignored(
    connect: Connect, service: Service, site: Sites, monkeypatch: pytest.MonkeyPatch
) -> None:
    proxy = site({})
    for name in ("http_proxy", "HTTP_PROXY", "all_proxy", "ALL_PROXY"):
        monkeypatch.setenv(name, proxy.url)
    for name in ("no_proxy", "NO_PROXY"):
        monkeypatch.delenv(name, raising=False)
    assert connect(service.url).check("no URL").reason == "invalid_url"
    assert not proxy.hits
