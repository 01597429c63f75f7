"""Real parts on loopback: the service, sites that keep a log, and Scrapy processes."""

import itertools
import json
import os
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, field
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from pathlib import Path
from typing import Any

ROOT = Path(__file__).parents[3]
GIVE_UP = 60
"""Only a test that hangs waits this long."""

_addresses = (f"127.7.{n // 250}.{n % 250 + 1}" for n in itertools.count())


def environment() -> dict[str, str]:
    """This process's, without the developer's own service or proxy."""
    return {k: v for k, v in os.environ.items() if not (k.startswith("ROBOTSD_") or k.lower().endswith("_proxy"))}


def until(condition: Callable[[], object]) -> None:
    deadline = time.monotonic() + GIVE_UP
    while not condition():
        assert time.monotonic() < deadline, "the condition never held"
        time.sleep(0.02)


class Service:
    """robotsd, with a default delay of 0. Started again, it keeps its port and database."""

    def __init__(self, folder: Path, *flags: str) -> None:
        binary = os.environ.get("ROBOTSD_BIN", str(ROOT / "target/debug/robotsd"))
        self._command = [binary, "serve", f"--database-url=sqlite://{folder}/robotsd.db", *flags]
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

    def _announcement(self) -> str:
        return next((line for line in self._log.read_text().split("\n")[:-1] if '"listening"' in line), "")


@dataclass
class Page:
    body: str = ""
    status: int = 200
    headers: dict[str, str] = field(default_factory=dict)
    endless: bool = False


@dataclass
class Hit:
    path: str
    at: float
    body: bytes
    cut_off: bool = False


class Site:
    """A host of its own. A list of pages is served in turn, and its last one from then on."""

    def __init__(self, pages: dict[str, Page | list[Page]]) -> None:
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

        self._server = ThreadingHTTPServer((next(_addresses), 0), Handler)
        self.url = "http://{}:{}".format(*self._server.server_address)
        threading.Thread(target=self._server.serve_forever, args=[0.02], daemon=True).start()

    @property
    def visits(self) -> list[Hit]:
        return [hit for hit in self.hits if hit.path != "/robots.txt"]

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
        hit = Hit(handler.path, time.monotonic(), handler.rfile.read(int(handler.headers.get("Content-Length", 0))))
        self.hits.append(hit)
        page = self.pages.get(hit.path, Page("<p>Text"))
        if isinstance(page, list):
            page = page.pop(0) if len(page) > 1 else page[0]
        with suppress(OSError):
            handler.send_response(page.status)
            length = {} if page.endless else {"Content-Length": str(len(page.body.encode()))}
            for name, value in {"Content-Type": "text/html", **length, **page.headers}.items():
                handler.send_header(name, value)
            handler.end_headers()
            handler.wfile.write(page.body.encode())
            while page.endless:
                handler.wfile.write(b".")
                time.sleep(0.05)
            return
        hit.cut_off = True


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
        self._events, self._log = folder / "events", folder / "log"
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
