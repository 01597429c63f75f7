import itertools
from collections.abc import Callable, Iterator
from contextlib import ExitStack
from pathlib import Path
from typing import Any

import pytest

from fixtures import Crawl, Service, Site


@pytest.fixture
def cleanup(monkeypatch: pytest.MonkeyPatch) -> Iterator[ExitStack]:
    monkeypatch.delenv("ROBOTSD_API_KEY", raising=False)
    with ExitStack() as stack:
        yield stack


@pytest.fixture
def service(request: pytest.FixtureRequest, tmp_path: Path, cleanup: ExitStack) -> Service:
    """Takes flags by indirect parametrization."""
    service = Service(tmp_path, *getattr(request, "param", []))
    cleanup.callback(service.kill)
    return service


@pytest.fixture
def site(cleanup: ExitStack) -> Callable[..., Site]:
    def start(pages: dict[str, Any]) -> Site:
        site = Site(pages)
        cleanup.callback(site.close)
        return site

    return start


@pytest.fixture
def crawl(service: Service, tmp_path: Path, cleanup: ExitStack) -> Callable[..., Crawl]:
    numbers = itertools.count()

    def start(urls: list[str], **settings: Any) -> Crawl:
        crawl = Crawl(tmp_path / f"crawl-{next(numbers)}", service.url, urls, settings)
        cleanup.enter_context(crawl.process)
        cleanup.callback(crawl.process.kill)
        return crawl

    return start
