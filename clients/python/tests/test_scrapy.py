"""Real Scrapy processes, measured at the sites."""

import json
import signal
from collections.abc import Callable
from pathlib import Path

import pytest

from rig import Crawl, Page, Service, Site, links, numbered, robots, until

Crawls = Callable[..., Crawl]
Sites = Callable[..., Site]


def test_two_processes_share_one_pace_and_one_robots_txt(crawl: Crawls, site: Sites) -> None:
    paths = numbered(5)
    host = site({"/robots.txt": robots(0.25), "/": Page(links([*paths, "/private"]))})
    for process in [crawl([host.url + "/"]), crawl([host.url + "/"])]:
        process.finish()
        assert process.events("failure") == [[host.url + "/private", "Forbidden", "rule"]]
    assert sorted(host.paths) == sorted(["/", *paths] * 2)
    assert min(host.gaps) >= 0.25
    assert host.count("/robots.txt") == 1


def test_no_url_is_lost_to_a_503_on_robots_txt(crawl: Crawls, site: Sites) -> None:
    host = site({"/robots.txt": [Page(status=503), Page(status=503), robots(0.1)]})
    shares = [numbered(3, "/a"), numbered(3, "/b")]
    for process in [crawl(host.urls([*share, "/private"])) for share in shares]:
        process.finish()
        assert process.events("failure") == [[host.url + "/private", "Forbidden", "rule"]]
    assert [hit.path for hit in host.hits[:3]] == ["/robots.txt"] * 3
    assert sorted(host.paths) == shares[0] + shares[1]


def test_no_url_is_lost_to_a_restart_of_the_service(crawl: Crawls, site: Sites, service: Service) -> None:
    shares = [numbered(8, "/a"), numbered(8, "/b")]
    host = site({"/robots.txt": robots(0.2), "/a": Page(links(shares[0])), "/b": Page(links(shares[1]))})
    # A grant that the kill cuts off blocks the host for one lease.
    processes = [crawl([host.url + path], DOWNLOAD_TIMEOUT=5) for path in ("/a", "/b")]
    until(lambda: len(host.visits) >= 3)
    service.kill()
    until(lambda: any("kept waiting" in process.log for process in processes))
    service.start()
    for process in processes:
        process.finish()
        assert not process.events("failure")
    assert sorted(host.paths) == ["/a", *shares[0], "/b", *shares[1]]
    assert min(host.gaps) >= 0.2
    assert host.count("/robots.txt") == 1


def test_retries_redirects_and_unscheduled_downloads_need_permits(crawl: Crawls, site: Sites) -> None:
    host = site(
        {
            "/robots.txt": robots(0.2),
            "/old": Page(status=301, headers={"Location": "/flaky"}),
            "/flaky": [Page(status=500), Page('<img src="/image"><img src="/private.png"><a href="/trap">')],
            "/trap": Page(status=302, headers={"Location": "/private"}),
        }
    )
    process = crawl([host.url + "/old"])
    process.finish()
    assert host.paths == ["/old", "/flaky", "/flaky", "/image", "/trap"]
    assert min(host.gaps) >= 0.2
    assert process.events("image") == [host.url + "/private.png"]
    assert process.events("failure") == [[host.url + "/private", "Forbidden", "rule"]]


def test_a_429_or_503_pauses_the_host_for_its_retry_after(crawl: Crawls, site: Sites) -> None:
    hosts = [site({"/0": [Page(status=status, headers={"Retry-After": "1"}), Page()]}) for status in (429, 503)]
    closed = site({"/0": Page(status=429, headers={"Retry-After": "7200"})})
    process = crawl([host.url + "/0" for host in [*hosts, closed]])
    process.finish()
    assert all(host.paths == ["/0", "/0"] and host.gaps[0] >= 0.99 for host in hosts)
    assert closed.paths == ["/0"]
    assert process.events("failure") == [[closed.url + "/0", "GaveUp", "paced"]]


def test_nofollow_is_obeyed(crawl: Crawls, site: Sites) -> None:
    pages = {
        "/meta": Page('<meta name="robots" content="none">' + links(["/no1"])),
        "/header": Page(links(["/no2"]), headers={"X-Robots-Tag": "testbot: nofollow"}),
        "/other": Page('<meta name="otherbot" content="nofollow">' + links(["/yes"])),
    }
    host = site(dict(pages))
    assert crawl(host.urls(list(pages))).finish()["robotsd/nofollow"] == 2
    assert sorted(host.paths) == sorted([*pages, "/yes"])


def test_a_slow_host_holds_up_no_other_and_is_polled_once(crawl: Crawls, site: Sites) -> None:
    slow, fast = site({"/robots.txt": robots(3600)}), site({})
    process = crawl(slow.urls(numbered(20)) + fast.urls(numbered(20)), CONCURRENT_REQUESTS=1)
    until(lambda: len(process.events("page")) == 21)
    process.process.send_signal(signal.SIGINT)
    assert process.finish("shutdown")["robotsd/defer/paced"] == 1
    assert (slow.paths, fast.paths) == (["/0"], numbered(20))
    assert not process.events("failure")


def test_deferred_requests_survive_a_pause(crawl: Crawls, site: Sites, tmp_path: Path) -> None:
    down = site({"/robots.txt": Page(status=503)})
    paced = site({"/robots.txt": robots(0.2), "/": Page(links(numbered(8)))})
    first = crawl([*down.urls(numbered(3)), paced.url + "/"], JOBDIR=str(tmp_path / "job"))
    until(lambda: len(paced.visits) >= 2)
    first.process.send_signal(signal.SIGINT)
    first.finish("shutdown")
    assert not down.visits
    down.pages["/robots.txt"] = robots()
    second = crawl([], JOBDIR=str(tmp_path / "job"))
    second.finish()
    assert (sorted(down.paths), sorted(paced.paths)) == (numbered(3), ["/", *numbered(8)])
    assert not first.events("failure") + second.events("failure")


def test_links_survive_a_pause_during_an_outage(crawl: Crawls, site: Sites, tmp_path: Path) -> None:
    host = site({"/": Page(links(["/next"]), headers={"X-Robots-Tag": "noarchive"})})
    grant = {"verdict": "allow", "allowed": True, "reason": "rule", "permit": "p", "lease_ms": 30_000}
    reply = Page(json.dumps({"results": [grant]}))
    mock = site({"/v1/permits": reply, "/v1/permits/release": reply, "/v1/pages": Page(status=503)})
    first = crawl([host.url + "/"], JOBDIR=str(tmp_path / "job"), ROBOTSD_URL=mock.url)
    until(lambda: mock.count("/v1/pages"))
    first.process.send_signal(signal.SIGINT)
    first.finish("shutdown")
    crawl([], JOBDIR=str(tmp_path / "job")).finish()
    assert host.paths == ["/", "/", "/next"]


def test_a_download_is_cut_off_when_its_lease_ends(crawl: Crawls, site: Sites) -> None:
    endless, later = site({"/": Page(endless=True)}), site({"/robots.txt": robots(3600)})
    # The second host keeps the process alive, so that its exit is not what closes the connection.
    process = crawl([endless.url + "/", *later.urls(numbered(2))], DOWNLOAD_TIMEOUT=2, RETRY_ENABLED=False)
    until(lambda: process.events("failure") and endless.visits[0].cut_off)
    [[_, kind, message]] = process.events("failure")
    assert kind == "DownloadTimeoutError"
    assert "outlasted its permit" in message


def test_a_lease_spent_on_scrapys_own_delay_is_replaced(crawl: Crawls, site: Sites) -> None:
    host = site({})
    process = crawl(host.urls(numbered(2)), DOWNLOAD_TIMEOUT=2, DOWNLOAD_DELAY=2.5, DOWNLOAD_DELAY_JITTER=0)
    stats = process.finish()
    assert host.paths == numbered(2)
    assert stats["robotsd/allow/no_matching_rule"] >= 3


def test_a_crawl_with_a_dead_host_ends(crawl: Crawls, site: Sites) -> None:
    dead, alive = site({"/robots.txt": Page(status=503)}), site({})
    process = crawl(dead.urls(numbered(5)) + alive.urls(numbered(2)), ROBOTSD_PATIENCE=1.5)
    assert process.finish()["elapsed_time_seconds"] >= 1.5
    assert process.events("failure") == [[url, "GaveUp", "status"] for url in dead.urls(numbered(5))]
    assert (dead.paths, alive.paths) == ([], numbered(2))


def test_a_host_that_does_not_exist_fails_at_once(crawl: Crawls, site: Sites) -> None:
    gone = {"verdict": "defer", "allowed": False, "reason": "unreachable", "cause": "no_such_host"}
    mock = site({"/v1/permits": Page(json.dumps({"results": [gone | {"retry_after_ms": 3_600_000}]}))})
    process = crawl(["http://gone.localhost/"], ROBOTSD_URL=mock.url, ROBOTSD_PATIENCE=86_400)
    process.finish()
    assert process.events("failure") == [["http://gone.localhost/", "GaveUp", "no_such_host"]]


def test_a_cached_response_spends_no_permit(crawl: Crawls, site: Sites, tmp_path: Path) -> None:
    host = site({"/robots.txt": robots(0.1)})
    for _ in range(2):
        process = crawl(host.urls(numbered(3)), HTTPCACHE_ENABLED=True, HTTPCACHE_DIR=str(tmp_path / "cache"))
        stats = process.finish()
        assert process.events("page") == host.urls(numbered(3))
    assert not [name for name in stats if name.startswith("robotsd/allow")]


def test_the_cache_keeps_no_download_waiting_for_a_deferred_one(crawl: Crawls, site: Sites, tmp_path: Path) -> None:
    down = site({"/robots.txt": Page(status=503)})
    host = site({"/": Page(f'<img src="{down.url}/image">')})
    cache = {"HTTPCACHE_ENABLED": True, "HTTPCACHE_DIR": str(tmp_path / "cache")}
    process = crawl([down.url + "/image", host.url + "/"], CONCURRENT_REQUESTS=1, **cache)
    until(lambda: process.events("page"))
    down.pages["/robots.txt"] = robots()
    process.finish()
    assert process.events("page") == [host.url + "/", down.url + "/image"]


def test_a_custom_scheduler_is_paced_too(crawl: Crawls, site: Sites) -> None:
    host = site({"/robots.txt": robots(0.1)})
    process = crawl(host.urls(numbered(4)), SCHEDULER="__main__.OwnScheduler")
    process.finish()
    assert "custom SCHEDULER" in process.log
    assert sorted(host.paths) == numbered(4)
    assert min(host.gaps) >= 0.1


@pytest.mark.parametrize("service", [["--api-keys=fleet:crawler:a-secret-of-sufficient-length"]], indirect=True)
def test_a_wrong_key_stops_the_crawl_and_loses_nothing(crawl: Crawls, site: Sites, tmp_path: Path) -> None:
    host, job = site({}), str(tmp_path / "job")
    first = crawl([host.url + "/"], JOBDIR=job, ROBOTSD_API_KEY="wrong")
    first.finish("robotsd_refused")
    assert first.log.count("the API key is not known") == 1
    assert not host.hits
    second = crawl([], JOBDIR=job, ROBOTSD_API_KEY="a-secret-of-sufficient-length")
    second.finish()
    assert host.paths == ["/"]
    assert "a-secret" not in second.log
