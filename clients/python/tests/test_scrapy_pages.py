"""What a fetched page says for itself: `nofollow`, and that it refuses a purpose."""

import signal
from pathlib import Path

import pytest

from fixtures import REFUSING_PAGES, Crawls, Page, Service, Sites, links, relay, until


def test_nofollow_is_obeyed(crawl: Crawls, site: Sites) -> None:
    pages = {
        "/meta": Page('<meta name="robots" content="none">' + links(["/no1"])),
        "/header": Page(links(["/no2"]), headers={"X-Robots-Tag": "testbot: nofollow"}),
        "/other": Page('<meta name="otherbot" content="nofollow">' + links(["/yes"])),
    }
    host = site(dict(pages))
    assert crawl(host.urls(list(pages))).finish()["robotsd/nofollow"] == 2
    assert sorted(host.paths) == sorted([*pages, "/yes"])


def test_a_page_that_refuses_the_purpose_goes_to_its_errback(crawl: Crawls, site: Sites) -> None:
    willing = {"/other": Page('<meta name="otherbot" content="noai">'), "/plain": Page("<p>Text", gzipped=True)}
    host = site({**REFUSING_PAGES, **willing})
    process = crawl(host.urls([*REFUSING_PAGES, *willing]), ROBOTSD_PURPOSE="train_ai")
    process.finish()
    assert sorted(process.events("page")) == host.urls(list(willing))
    assert sorted(process.events("failure")) == sorted(
        [host.url + path, "Forbidden", "usage"] for path in REFUSING_PAGES
    )


def test_a_cached_page_is_withheld_too(crawl: Crawls, site: Sites, tmp_path: Path) -> None:
    host = site({"/": Page(headers={"X-Robots-Tag": "noai"})})
    cache = {"HTTPCACHE_ENABLED": True, "HTTPCACHE_DIR": str(tmp_path / "cache")}
    without_purpose = crawl([host.url + "/"], **cache)
    without_purpose.finish()
    assert without_purpose.events("page")
    with_purpose = crawl([host.url + "/"], ROBOTSD_PURPOSE="ai_use", **cache)
    with_purpose.finish()
    assert with_purpose.events("failure") == [[host.url + "/", "Forbidden", "usage"]]
    assert host.paths == ["/"]


@pytest.mark.parametrize("purpose", [None, "search"])
def test_a_page_that_could_not_be_judged_is_fetched_again_on_resuming(
    crawl: Crawls, site: Sites, service: Service, tmp_path: Path, purpose: str | None
) -> None:
    host = site({"/": Page(links(["/next"]), headers={"X-Robots-Tag": "noarchive"})})
    failing = site({**relay(service), "/v1/pages": Page(status=503)})
    settings = {"JOBDIR": str(tmp_path / "job"), "ROBOTSD_PURPOSE": purpose}
    first = crawl([host.url + "/"], ROBOTSD_URL=failing.url, **settings)
    until(lambda: failing.count("/v1/pages"))
    first.process.send_signal(signal.SIGINT)
    first.finish("shutdown")
    assert bool(first.events("page")) == (purpose is None)
    crawl([], **settings).finish()
    assert host.paths == ["/", "/", "/next"]


def test_an_image_that_cannot_be_judged_does_not_keep_a_crawl_from_stopping(
    crawl: Crawls, site: Sites, service: Service
) -> None:
    host = site({"/": Page('<img src="/image">')})
    pages = relay(service)
    read_page = pages["/v1/pages"]
    pages["/v1/pages"] = lambda hit: read_page(hit) if b"<img" in hit.body else Page(status=503)
    process = crawl([host.url + "/"], ROBOTSD_URL=site(pages).url, ROBOTSD_PURPOSE="search")
    until(lambda: "kept waiting" in process.log)
    process.process.send_signal(signal.SIGINT)
    process.finish("shutdown")
    assert process.events("image") == [host.url + "/image"]
