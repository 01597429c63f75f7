"""Real parts on loopback: the service, sites that keep a log, and Scrapy processes."""

import gzip
import itertools
import json
import os
import ssl
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from email.message import Message
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

import urllib3

ROOT = Path(__file__).parents[3]
BINARY = os.environ.get("ROBOTSD_BIN", str(ROOT / "target/debug/robotsd"))
HANG_TIMEOUT = 150
"""Only a test that hangs waits this long."""

ALLOW = {"verdict": "allow", "allowed": True, "reason": "no_matching_rule", "permit": "p", "lease_ms": 30_000}
SECRET = "a-secret-of-sufficient-length"

_addresses = (f"127.7.{n // 250}.{n % 250 + 1}" for n in itertools.count())


def environment() -> dict[str, str]:
    """This process's, without the developer's own service or proxy."""
    return {k: v for k, v in os.environ.items() if not (k.startswith("ROBOTSD_") or k.lower().endswith("_proxy"))}


def until(condition: Callable[[], object]) -> None:
    deadline = time.monotonic() + HANG_TIMEOUT
    while not condition():
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.02)


class Service:
    """robotsd, with a default delay of 0. Started again, it keeps its port and database."""

    def __init__(self, folder: Path, *flags: str, database: str | None = None) -> None:
        self._command = [BINARY, "serve", f"--database-url={database or f'sqlite://{folder}/robotsd.db'}", *flags]
        self._command += ["--allow-networks=127.0.0.0/8", "--default-delay=0s", "--retry=500ms"]
        self._log = folder / "robotsd.log"
        self.url = "http://127.0.0.1:0"
        self.start()

    def start(self) -> None:
        with self._log.open("w") as log:
            listen = f"--listen={self.url.removeprefix('http://')}"
            self._process = subprocess.Popen([*self._command, listen], stderr=log, env=environment())
        until(lambda: self._announcement() or self._process.poll() is not None)
        assert self._announcement(), self._log.read_text()
        self.url = json.loads(self._announcement())["url"]

    def kill(self) -> None:
        self._process.kill()
        self._process.wait()

    def add_override(self, site_url: str, action: str, **fields: object) -> None:
        override = {"host": urllib3.util.parse_url(site_url).host, "action": action, "note": "Agreed", **fields}
        response = urllib3.request("POST", f"{self.url}/v1/overrides", json=override)
        assert response.status < 300, response.data

    def clear_pace(self, site_url: str) -> None:
        response = urllib3.request("DELETE", f"{self.url}/v1/pace?host={urllib3.util.parse_url(site_url).host}")
        assert response.status < 300, response.data

    def _announcement(self) -> str:
        return next((line for line in self._log.read_text().split("\n")[:-1] if '"listening"' in line), "")


@dataclass
class Page:
    body: str = ""
    status: int = 200
    headers: dict[str, str] = field(default_factory=dict)
    endless: bool = False
    latency: float = 0
    hangs_up: bool = False
    gzipped: bool = False


REFUSING_PAGES = {
    "/meta": Page('<meta name="robots" content="noai">', gzipped=True),
    "/tdm": Page('<meta name="tdm-reservation" content="1">'),
    "/usage": Page(headers={"Content-Usage": "train-ai=n"}),
    "/signal": Page(headers={"Content-Signal": "ai-train=no"}),
    "/image": Page("GIF89a", headers={"Content-Type": "image/gif", "X-Robots-Tag": "testbot: noai"}),
}
"""Each refuses `train_ai` in its own way."""


@dataclass
class Hit:
    method: str
    path: str
    at: float
    headers: Message
    body: bytes
    cut_off: bool = False


class Site:
    """A host of its own. A list of pages is served in turn, and its last one from then on. A function gets the hit."""

    def __init__(
        self, pages: dict[str, Page | list[Page] | Callable[[Hit], Page]], tls: ssl.SSLContext | None = None
    ) -> None:
        """With `tls` it is at 127.0.0.1, so that a certificate can be made for it beforehand."""
        self.pages = pages
        self.hits: list[Hit] = []
        site = self

        class Handler(BaseHTTPRequestHandler):
            def do_GET(self) -> None:
                site._answer(self)

            def do_POST(self) -> None:
                site._answer(self)

            def log_message(self, *_: object) -> None:
                pass

        self._server = ThreadingHTTPServer(("127.0.0.1" if tls else next(_addresses), 0), Handler)
        if tls:
            self._server.socket = tls.wrap_socket(self._server.socket, server_side=True)
        self.url = "{}://{}:{}".format("https" if tls else "http", *self._server.server_address)
        threading.Thread(target=self._server.serve_forever, args=[0.02], daemon=True).start()

    @property
    def visits(self) -> list[Hit]:
        return [hit for hit in self.hits if hit.path not in ("/robots.txt", "/.well-known/tdmrep.json")]

    @property
    def paths(self) -> list[str]:
        return [hit.path for hit in self.visits]

    @property
    def gaps(self) -> list[float]:
        return [later.at - earlier.at for earlier, later in itertools.pairwise(self.visits)]

    def count(self, path: str) -> int:
        return sum(hit.path == path for hit in self.hits)

    def urls(self, paths: list[str]) -> list[str]:
        return [self.url + path for path in paths]

    def close(self) -> None:
        self._server.shutdown()
        self._server.server_close()

    def _answer(self, handler: BaseHTTPRequestHandler) -> None:
        arrived_at = time.monotonic()
        body = handler.rfile.read(int(handler.headers.get("Content-Length", 0)))
        hit = Hit(handler.command, handler.path, arrived_at, handler.headers, body)
        self.hits.append(hit)
        page = self.pages.get(hit.path, Page("<p>Text"))
        if isinstance(page, list):
            page = page.pop(0) if len(page) > 1 else page[0]
        elif callable(page):
            page = page(hit)
        time.sleep(page.latency)
        try:
            if not page.hangs_up:
                _send(page, handler)
        except OSError:
            hit.cut_off = True


def _send(page: Page, handler: BaseHTTPRequestHandler) -> None:
    body = page.body.encode()
    headers = {"Content-Type": "text/html"}
    if page.gzipped:
        body = gzip.compress(body)
        headers["Content-Encoding"] = "gzip"
    if not page.endless:
        headers["Content-Length"] = str(len(body))
    handler.send_response(page.status)
    for name, value in (headers | page.headers).items():
        handler.send_header(name, value)
    handler.end_headers()
    handler.wfile.write(body)
    while page.endless:
        handler.wfile.write(b".")
        time.sleep(0.05)


def results(*decisions: object) -> Page:
    """A mock service's answer."""
    return Page(json.dumps({"results": decisions}))


def unreachable(cause: str, failed_for: int, retry_after_ms: int) -> Page:
    """A mock service's answer about a site whose first and latest failures are `failed_for` seconds apart."""
    since = datetime(2026, 1, 1, tzinfo=UTC)
    deferral = {"verdict": "defer", "allowed": False, "reason": "unreachable", "cause": cause}
    deferral["retry_after_ms"] = retry_after_ms
    deferral["failing_since"] = since.isoformat()
    deferral["last_failed_at"] = (since + timedelta(seconds=failed_for)).isoformat()
    return results(deferral)


def relay(service: Service, *, sign: bool = False) -> dict[str, Callable[[Hit], Page]]:
    """The pages of a site that passes calls on to the service, and so records them.

    With `sign`, the permit for a URL that holds `signed` gets a header `Signature` with the permit's token.
    """

    def pass_on(hit: Hit) -> Page:
        headers = {"Content-Type": "application/json"}
        answer = urllib3.request("POST", service.url + hit.path, body=hit.body, headers=headers, timeout=None).json()
        if sign and hit.path == "/v1/permits":
            for url, decision in zip(json.loads(hit.body)["urls"], answer["results"], strict=True):
                if "signed" in url and decision["allowed"]:
                    decision["headers"] = [{"name": "Signature", "value": decision["permit"]}]
        return Page(json.dumps(answer))

    return dict.fromkeys(["/v1/check", "/v1/permits", "/v1/permits/release", "/v1/pages"], pass_on)


def releases(relay: Site) -> list[tuple[int | None, int | None, bool]]:
    """The status, size and failure that each release reported."""
    calls = [json.loads(hit.body) for hit in relay.hits if hit.path == "/v1/permits/release"]
    return [(one["status"], one["bytes"], one["failed"]) for call in calls for one in call["permits"]]


def robots(delay: float = 0) -> Page:
    return Page(f"User-agent: *\nDisallow: /private\nCrawl-delay: {delay}\n")


def numbered(count: int, prefix: str = "/") -> list[str]:
    return [f"{prefix}{n}" for n in range(count)]


def links(paths: list[str]) -> str:
    return "".join(f'<a href="{path}">link</a>' for path in paths)


class Crawl:
    """A Scrapy process that runs spider.py."""

    def __init__(self, folder: Path, service: str, urls: list[str], settings: dict[str, Any]) -> None:
        folder.mkdir()
        self._events = folder / "events"
        self._log = folder / "log"
        job = json.dumps({"urls": urls, "settings": {"ROBOTSD_URL": service, **settings}})
        with self._events.open("w") as events, self._log.open("w") as log:
            command = [sys.executable, "-u", str(Path(__file__).with_name("spider.py")), job]
            self.process = subprocess.Popen(command, stdout=events, stderr=log, env=environment(), cwd=folder)

    @property
    def log(self) -> str:
        return self._log.read_text()

    def events(self, kind: str) -> list[Any]:
        lines = map(json.loads, self._events.read_text().split("\n")[:-1])
        return [line[kind] for line in lines if kind in line]

    def finish(self, reason: str = "finished") -> dict[str, Any]:
        """Waits for the end, and returns Scrapy's stats."""
        until(lambda: self.process.poll() is not None)
        assert self.events("stats"), self.log
        [stats] = self.events("stats")
        assert stats["finish_reason"] == reason, self.log
        assert "Traceback" not in self.log, self.log
        return stats


Sites = Callable[..., Site]
Crawls = Callable[..., Crawl]
