"""No URL is dropped in silence: it is fetched, kept in JOBDIR, or named and sent to its errback."""

import signal
from pathlib import Path

import pytest

from fixtures import SECRET, Crawls, Page, Service, Sites, links, numbered, robots, unreachable, until

CLOSED_FOR_HOURS = Page(status=429, headers={"Retry-After": "7200"})


@pytest.mark.slow
def test_a_site_is_given_up_after_a_minute_of_failures(crawl: Crawls, site: Sites) -> None:
    dead = site({"/robots.txt": Page(status=503)})
    alive = site({})
    process = crawl(dead.urls(numbered(5)) + alive.urls(numbered(2)), ROBOTSD_PATIENCE=1)
    process.finish("robotsd_gave_up")
    assert dead.hits[-1].at - dead.hits[0].at >= 59.9
    assert process.events("failure") == [[url, "GaveUp", "status"] for url in dead.urls(numbered(5))]
    assert (dead.paths, alive.paths) == ([], numbered(2))


def test_a_host_that_does_not_exist_is_given_up_before_the_patience_ends(crawl: Crawls, site: Sites) -> None:
    mock = site({"/v1/permits": [unreachable("no_such_host", 0, 100), unreachable("no_such_host", 60, 3_600_000)]})
    process = crawl(["http://gone.localhost/"], ROBOTSD_URL=mock.url, ROBOTSD_PATIENCE=86_400)
    process.finish("robotsd_gave_up")
    assert mock.count("/v1/permits") == 2
    assert process.events("failure") == [["http://gone.localhost/", "GaveUp", "no_such_host"]]
    assert "gone.localhost: robots.txt is unreachable (no_such_host). Requests not fetched: 1" in process.log


def test_a_robots_txt_that_asks_for_a_day_is_not_waited_for(crawl: Crawls, site: Sites) -> None:
    closed = site({"/robots.txt": Page(status=503, headers={"Retry-After": "86400"})})
    process = crawl([closed.url + "/"])
    process.finish("robotsd_gave_up")
    assert process.events("failure") == [[closed.url + "/", "GaveUp", "status"]]


def test_a_paused_hosts_requests_stay_queued_while_there_is_other_work(crawl: Crawls, site: Sites) -> None:
    paused = site({"/0": [Page(status=429, headers={"Retry-After": "2"}), Page()]})

    def wait_for_the_paused_host(_: object) -> Page:
        until(lambda: len(paused.visits) == 4)
        return Page()

    busy = site({"/": wait_for_the_paused_host})
    process = crawl([*paused.urls(numbered(3)), busy.url + "/"], ROBOTSD_PATIENCE=0)
    process.finish()
    assert sorted(process.events("page")) == sorted([*paused.urls(numbered(3)), busy.url + "/"])


@pytest.mark.parametrize("settings", [{}, {"SCHEDULER": "__main__.OwnScheduler"}])
def test_what_is_left_is_named_once_and_sent_to_errbacks(crawl: Crawls, site: Sites, settings: dict[str, str]) -> None:
    paused = site(dict.fromkeys(numbered(30), CLOSED_FOR_HOURS))
    process = crawl(paused.urls(numbered(30)), **settings)
    assert process.finish("robotsd_gave_up")["robotsd/gave_up"] == 30
    assert len(paused.visits) == 1
    assert sorted(process.events("failure")) == sorted([url, "GaveUp", "paced"] for url in paused.urls(numbered(30)))
    [line] = [line for line in process.log.splitlines() if "Gave up on" in line]
    assert f"{paused.url}: paused until 2" in line
    assert line.endswith("Requests not fetched: 30")


def test_what_is_left_is_kept_in_jobdir(crawl: Crawls, site: Sites, service: Service, tmp_path: Path) -> None:
    paused = site({"/0": [CLOSED_FOR_HOURS, Page()]})
    other = site({"/robots.txt": robots(0.1)})
    job = str(tmp_path / "job")
    first = crawl(paused.urls(numbered(30)) + other.urls(numbered(5)), JOBDIR=job)
    first.finish("robotsd_gave_up")
    assert first.events("page") == other.urls(numbered(5))
    assert "Requests kept in JOBDIR: 30" in first.log
    service.clear_pace(paused.url)
    second = crawl([], JOBDIR=job)
    second.finish()
    assert sorted(second.events("page")) == sorted(paused.urls(numbered(30)))
    assert not first.events("failure") + second.events("failure")


def test_a_download_past_the_scheduler_is_named_when_given_up(crawl: Crawls, site: Sites) -> None:
    images = site({"/image": CLOSED_FOR_HOURS})
    process = crawl([site({"/": Page(f'<img src="{images.url}/image">')}).url + "/"])
    process.finish("robotsd_gave_up")
    assert process.events("image") == [images.url + "/image"]
    assert f"Gave up on {images.url}" in process.log


def test_a_crawl_that_is_stopped_while_it_awaits_a_turn_keeps_the_request(
    crawl: Crawls, site: Sites, service: Service, tmp_path: Path
) -> None:
    host = site({"/robots.txt": robots(250)})
    job = str(tmp_path / "job")
    first = crawl(host.urls(numbered(2)), JOBDIR=job)
    until(lambda: first.events("page"))
    first.process.send_signal(signal.SIGINT)
    first.finish("shutdown")
    service.clear_pace(host.url)
    crawl([], JOBDIR=job).finish()
    assert host.paths == numbered(2)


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


@pytest.mark.parametrize("service", [[f"--api-keys=fleet:crawler:{SECRET}"]], indirect=True)
def test_a_wrong_key_stops_the_crawl_and_loses_nothing(crawl: Crawls, site: Sites, tmp_path: Path) -> None:
    host = site({})
    job = str(tmp_path / "job")
    first = crawl([host.url + "/"], JOBDIR=job, ROBOTSD_API_KEY="wrong")
    first.finish("robotsd_refused")
    assert first.log.count("the API key is not known") == 1
    assert not host.hits
    second = crawl([], JOBDIR=job, ROBOTSD_API_KEY=SECRET)
    second.finish()
    assert host.paths == ["/"]
    assert SECRET not in second.log
