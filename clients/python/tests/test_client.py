"""Every test runs against both clients."""

import asyncio
import inspect
import socket
from collections.abc import Callable, Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from typing import Any

import pytest
import urllib3

from fixtures import ALLOW, SECRET, Page, Service, Sites, numbered, relay, releases, results, robots, unreachable
from robotsd import AsyncClient, Client, Deferred, Denied, Permit, Refused, Unavailable

Connect = Callable[..., Client]
PROBLEM = {"Content-Type": "application/problem+json"}
URL = "http://site.localhost/page"


class Blocking:
    """An AsyncClient that is called like a Client."""

    def __init__(self, client: AsyncClient, runner: asyncio.Runner) -> None:
        self._client = client
        self._run = runner.run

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


def test_a_decision_is_true_only_if_it_allows(connect: Connect, service: Service, site: Sites) -> None:
    up = site({"/robots.txt": robots()})
    down = site({"/robots.txt": Page(status=503)})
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
    host = site({"/robots.txt": robots(0.2)})
    client = connect(service.url)
    for url in host.urls(numbered(3)):
        with client.permit(url) as permit:
            assert 0 < permit.remaining < 30
            urllib3.request("GET", url)
    assert min(host.gaps) >= 0.2


def test_a_permit_is_held_for_the_block_and_released_on_error(connect: Connect, service: Service, site: Sites) -> None:
    url = site({}).url
    client = connect(service.url)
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
    url = site({}).url
    client = connect(service.url)
    with client.permit(url) as permit:
        permit.report(429, "7200")
    with pytest.raises(Deferred) as caught, client.permit(url):
        pytest.fail("the block ran")
    assert caught.value.decision.retry_after > 3600


def test_a_page_is_read(connect: Connect, service: Service) -> None:
    html = "<meta name=testbot content=nofollow>"
    headers = {"X-Robots-Tag": "noarchive"}
    page = connect(service.url).page(URL, html=html, headers=headers, site_files=False)
    assert (page["index"], page["follow"], page["archive"]) == (True, False, False)


def test_a_stopped_service_defers(connect: Connect, service: Service) -> None:
    client = connect(service.url)
    service.kill()
    decision = client.check(URL)
    assert (decision.verdict, decision.reason) == ("defer", "service_unavailable")
    assert service.url in decision.detail
    with pytest.raises(Deferred), client.permit(URL, timeout=0):
        pytest.fail("the block ran")
    with pytest.raises(Unavailable):
        client.page(URL)


@pytest.mark.parametrize(
    "reply",
    [
        Page(results(ALLOW).body, status=500),
        Page('{"status": 429, "detail": "later"}', status=429, headers=PROBLEM),
        Page('{"status": 408, "detail": "later"}', status=408, headers=PROBLEM),
        Page("<h1>No such backend</h1>", status=404),
        Page('{"status": 404, "detail": "no route"}', status=404, headers={"Content-Type": "application/json"}),
        Page("<h1>Sign in to the gateway</h1>", status=401),
        Page(status=307, headers={"Location": "/elsewhere"}),
        Page(results(ALLOW).body, headers={"Content-Length": "999"}),
        Page("<html>"),
        Page("[" * 100_000),
        Page("null"),
        results(),
        results(ALLOW, ALLOW),
        results("allow"),
        results(ALLOW | {"allowed": False}),
        results(ALLOW | {"verdict": "maybe"}),
        results(ALLOW | {"permit": None}),
        results(ALLOW | {"lease_ms": "long"}),
        results(ALLOW | {"headers": ["Signature"]}),
    ],
)
def test_a_faulty_answer_defers(connect: Connect, site: Sites, reply: Page) -> None:
    client = connect(site({"/v1/permits": [reply, results(ALLOW)], "/elsewhere": results(ALLOW)}).url)
    assert client.take([URL])[0].reason == "service_unavailable"
    assert client.take([URL])[0].allowed


def test_a_silent_service_defers(connect: Connect) -> None:
    with socket.create_server(("127.0.0.1", 0)) as silent:
        client = connect(f"http://127.0.0.1:{silent.getsockname()[1]}", timeout=0.1)
        assert client.take([URL])[0].reason == "service_unavailable"


def test_unknown_fields_and_reasons_are_passed_on(connect: Connect, site: Sites) -> None:
    deferral = {"verdict": "defer", "allowed": False, "reason": "new", "retry_after_ms": 1, "more": 1}
    client = connect(site({"/v1/permits": [results(deferral), results(deferral), results(ALLOW)]}).url)
    assert client.take([URL])[0].raw == deferral
    with client.permit(URL) as permit:
        assert permit.token == "p"


def test_an_outage_ends_a_long_list_at_its_first_call(connect: Connect, site: Sites) -> None:
    mock = site({"/v1/check": Page(status=502)})
    decisions = connect(mock.url).check_many([URL] * 20_001)
    assert [one.reason for one in decisions] == ["service_unavailable"] * 20_001
    assert mock.count("/v1/check") == 1


def test_a_turn_is_awaited_in_one_call_and_leaves_the_lease_whole(
    connect: Connect, service: Service, site: Sites
) -> None:
    url = site({"/robots.txt": robots(3)}).url
    recorder = site(relay(service))
    client = connect(recorder.url, timeout=2.5)
    for _ in range(2):
        with client.permit(url, lease=2.5) as permit:
            assert permit.remaining > 0
            assert permit.decision.fetch_id == connect(service.url).check(url).raw["fetch_id"]
    assert recorder.count("/v1/permits") == 2


def test_threads_share_a_client_and_a_pace(service: Service, site: Sites) -> None:
    host = site({"/robots.txt": robots(0.1)})
    with Client("TestBot", service.url) as client, ThreadPoolExecutor(6) as threads:

        def visit(url: str) -> None:
            with client.permit(url):
                urllib3.request("GET", url)

        list(threads.map(visit, host.urls(numbered(12))))
    assert len(host.visits) == 12
    assert min(host.gaps) >= 0.1


def test_a_release_says_how_the_visit_went(connect: Connect, service: Service, site: Sites) -> None:
    url = site({}).url
    recorder = site(relay(service))
    client = connect(recorder.url)
    with suppress(LookupError), client.permit(url) as permit:
        permit.report(200, bytes=12)
        raise LookupError
    with suppress(ConnectionError), client.permit(url):
        raise ConnectionError
    assert releases(recorder) == [(200, 12, False), (None, None, True)]


def test_a_release_is_sent_again_after_an_outage(connect: Connect, site: Sites) -> None:
    mock = site({"/v1/permits": results(ALLOW), "/v1/permits/release": [Page(status=502), results({})]})
    with connect(mock.url).permit(URL):
        pass
    assert mock.count("/v1/permits/release") == 2


def test_a_release_is_given_up_once_its_lease_has_ended(connect: Connect, site: Sites) -> None:
    mock = site({"/v1/permits": results(ALLOW | {"lease_ms": 4500}), "/v1/permits/release": Page(status=502)})
    client = connect(mock.url)
    [decision] = client.take([URL])
    assert not client.release([decision.permit])
    assert decision.permit.remaining == 0


def test_a_missing_host_is_given_up_only_after_failures_a_minute_apart(connect: Connect, site: Sites) -> None:
    mock = site({"/v1/permits": [unreachable("no_such_host", seconds, 1) for seconds in (0, 59, 60)]})
    with pytest.raises(Deferred) as caught, connect(mock.url).permit(URL):
        pytest.fail("the block ran")
    assert caught.value.decision.cause == "no_such_host"
    assert mock.count("/v1/permits") == 3


def test_a_timeout_holds_after_a_single_failure(connect: Connect, site: Sites) -> None:
    mock = site({"/v1/permits": unreachable("connect", 0, 30_000)})
    with pytest.raises(Deferred), connect(mock.url).permit(URL, timeout=5):
        pytest.fail("the block ran")
    assert mock.count("/v1/permits") == 1


def test_a_lasting_failure_is_awaited_within_the_timeout(connect: Connect, site: Sites) -> None:
    mock = site({"/v1/permits": [unreachable("connect", 3600, 1), results(ALLOW)], "/v1/permits/release": results({})})
    with connect(mock.url).permit(URL) as permit:
        assert permit.token == "p"


def test_a_page_is_checked_against_the_purpose_without_its_cookies(
    connect: Connect, service: Service, site: Sites
) -> None:
    recorder = site(relay(service))
    headers = {"Content-Usage": "train-ai=n", "Set-Cookie": "secret"}
    assert connect(recorder.url, purpose="train_ai").check_page(URL, headers=headers).reason == "usage"
    assert connect(recorder.url, purpose="search").check_page(URL, headers=headers)
    assert not [hit for hit in recorder.hits if b"secret" in hit.body]


def test_no_page_is_too_large_to_check(connect: Connect, service: Service) -> None:
    headers = [("X-Robots-Tag", "noai"), *[("X-Robots-Tag", "\x01" * 16_000)] * 2000]
    client = connect(service.url, purpose="train_ai", timeout=60)
    assert client.check_page(URL, headers=headers, html="\x01" * 4_000_000).reason == "usage"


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
