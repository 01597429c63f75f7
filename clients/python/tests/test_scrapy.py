"""Real Scrapy processes, measured at the sites."""

import signal
import threading
from pathlib import Path

from fixtures import Crawls, Hit, Page, Service, Sites, links, numbered, relay, releases, robots, until


def test_two_processes_share_one_pace_and_one_robots_txt(crawl: Crawls, site: Sites) -> None:
    paths = numbered(5)
    host = site({"/robots.txt": robots(0.25), "/": Page(links([*paths, "/private"]))})
    for process in [crawl([host.url + "/"]), crawl([host.url + "/"])]:
        process.finish()
        assert process.events("failure") == [[host.url + "/private", "Forbidden", "rule"]]
    assert sorted(host.paths) == sorted(["/", *paths] * 2)
    assert min(host.gaps) >= 0.25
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
    crawl([host.url + "/0" for host in hosts]).finish()
    assert all(host.paths == ["/0", "/0"] and host.gaps[0] >= 0.99 for host in hosts)


def test_a_slow_host_holds_up_no_other(crawl: Crawls, site: Sites) -> None:
    slow = site({"/robots.txt": robots(3600)})
    fast = site({})
    process = crawl(slow.urls(numbered(20)) + fast.urls(numbered(20)), CONCURRENT_REQUESTS=1)
    until(lambda: len(process.events("page")) == 21)
    process.process.send_signal(signal.SIGINT)
    assert process.finish("shutdown")["robotsd/defer/paced"] <= 2
    assert (slow.paths, fast.paths) == (["/0"], numbered(20))
    assert not process.events("failure")


def test_a_download_is_cut_off_when_its_lease_ends(crawl: Crawls, site: Sites) -> None:
    endless = site({"/": Page(endless=True)})
    later = site({"/robots.txt": robots(3600)})
    # The second host keeps the process alive, so that its exit is not what closes the connection.
    process = crawl([endless.url + "/", *later.urls(numbered(2))], DOWNLOAD_TIMEOUT=2, RETRY_ENABLED=False)
    until(lambda: process.events("failure") and endless.visits[0].cut_off)
    [[_, kind, message]] = process.events("failure")
    assert kind.endswith("TimeoutError")
    assert "outlasted its permit" in message


def test_a_lease_spent_on_scrapys_own_delay_is_replaced(crawl: Crawls, site: Sites) -> None:
    host = site({})
    process = crawl(host.urls(numbered(2)), DOWNLOAD_TIMEOUT=2, DOWNLOAD_DELAY=2.5, RANDOMIZE_DOWNLOAD_DELAY=False)
    stats = process.finish()
    assert host.paths == numbered(2)
    assert stats["robotsd/allow/no_matching_rule"] >= 3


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


def test_the_decision_is_in_meta_and_not_carried_to_a_cached_page(crawl: Crawls, site: Sites, tmp_path: Path) -> None:
    host = site({"/robots.txt": robots(), "/old": Page(status=301, headers={"Location": "/"})})
    cache = {"HTTPCACHE_ENABLED": True, "HTTPCACHE_DIR": str(tmp_path / "cache")}
    first = crawl([host.url + "/"], **cache)
    first.finish()
    [decision] = first.events("decision")
    assert (decision["url"], decision["verdict"], decision["fetch_id"]) == (host.url + "/", "allow", 1)
    assert "permit" not in decision
    second = crawl([host.url + "/old"], **cache)
    second.finish()
    assert second.events("decision") == [None]


def test_releases_report_sizes_and_sites_that_gave_no_answer(crawl: Crawls, site: Sites, service: Service) -> None:
    host = site({"/0": Page("12345"), "/1": Page(hangs_up=True), "/2": Page("x" * 2000)})
    recorder = site(relay(service))
    crawl(host.urls(numbered(3)), ROBOTSD_URL=recorder.url, RETRY_ENABLED=False, DOWNLOAD_MAXSIZE=1000).finish()
    assert releases(recorder) == [(200, 5, False), (None, None, True), (None, None, False)]


def test_a_permits_headers_go_with_its_own_request_only(crawl: Crawls, site: Sites, service: Service) -> None:
    host = site({"/signed": [Page(status=500), Page(status=302, headers={"Location": "/plain"})]})
    signer = site(relay(service, sign=True))
    crawl([host.url + "/signed"], ROBOTSD_URL=signer.url, DEFAULT_REQUEST_HEADERS={"signature": "own"}).finish()
    [[first], [retry], [redirect]] = [hit.headers.get_all("Signature") for hit in host.visits]
    assert len({first, retry, "own"}) == 3
    assert redirect == "own"


def test_a_paced_page_costs_two_calls(crawl: Crawls, site: Sites, service: Service) -> None:
    host = site({"/robots.txt": robots(0.2)})
    recorder = site(relay(service))
    crawl(host.urls(numbered(20)), ROBOTSD_URL=recorder.url).finish()
    assert host.paths == numbered(20)
    assert len(recorder.hits) <= 2 * 20 + 5


def test_an_agreed_rate_lets_requests_overlap(crawl: Crawls, site: Sites, service: Service) -> None:
    all_three = threading.Barrier(3, timeout=20)

    def wait_for_the_others(_: Hit) -> Page:
        all_three.wait()
        return Page()

    host = site({"/robots.txt": robots(3600), **dict.fromkeys(numbered(6), wait_for_the_others)})
    service.add_override(host.url, "rate", per_second=50, concurrency=3)
    process = crawl(host.urls(numbered(6)), RETRY_ENABLED=False)
    process.finish()
    assert sorted(process.events("page")) == host.urls(numbered(6))


def test_a_request_that_waited_goes_out_under_the_name_that_was_judged(crawl: Crawls, site: Sites) -> None:
    rules = "User-agent: OneBot\nDisallow: /private\nUser-agent: OtherBot\nAllow: /\nCrawl-delay: 0.3\n"
    host = site({"/robots.txt": Page(rules)})
    paths = numbered(6, "/private")
    crawl(host.urls(paths), DOWNLOADER_MIDDLEWARES={"__main__.RotatingNames": 510}).finish()
    assert {hit.headers["User-Agent"] for hit in host.visits} == {"OtherBot"}


def test_waiting_does_not_exempt_a_redirect_from_the_duplicate_filter(crawl: Crawls, site: Sites) -> None:
    redirect = Page(status=301, headers={"Location": "/"})
    host = site({"/robots.txt": robots(0.2), "/": Page(links(["/old"])), "/old": redirect})
    crawl([host.url + "/"]).finish()
    assert host.paths == ["/", "/old"]
