"""What the benchmarks share: servers that are quicker than those of the tests, and the tests' service and crawls."""

import asyncio
import sys
import tempfile
import threading
import time
from collections.abc import Awaitable, Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path
from urllib.parse import urlsplit

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from fixtures import Crawl, Service, links, numbered

_HEAD = '<!doctype html><meta charset="utf-8"><meta name="robots" content="index, follow"><title>Page</title>'
_PARAGRAPH = '<p class="text">Some words, as on <b>any</b> page, to give the parsers something to do.</p>\n'

_loop = asyncio.new_event_loop()
threading.Thread(target=_loop.run_forever, daemon=True).start()


def _listen(address: str, serve: Callable[[asyncio.StreamReader, asyncio.StreamWriter], Awaitable[None]]) -> str:
    async def serve_and_close(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with suppress(asyncio.IncompleteReadError, OSError):
            await serve(reader, writer)
        writer.close()

    server = asyncio.run_coroutine_threadsafe(asyncio.start_server(serve_and_close, address, 0), _loop).result()
    return f"http://{address}:{server.sockets[0].getsockname()[1]}"


class Sites:
    """Hosts that each serve a binary tree of pages of about 10 kB."""

    def __init__(self, hosts: int, pages: int, *, delay: float = 0, latency: float = 0, headers: str = "") -> None:
        paths = numbered(pages)
        bodies = {"/robots.txt": f"User-agent: *\nDisallow: /private\nCrawl-delay: {delay}\n"}
        for n, path in enumerate(paths):
            bodies[path] = _HEAD + _PARAGRAPH * 110 + links(["/0", *paths[2 * n + 1 : 2 * n + 3]])
        head = f"HTTP/1.1 200 OK\r\nContent-Type: text/html\r\n{headers}"
        self._replies = {
            path.encode(): f"{head}Content-Length: {len(body)}\r\n\r\n{body}".encode() for path, body in bodies.items()
        }
        self._latency = latency
        self.visit_times: list[float] = []
        self.roots = [_listen(f"127.8.{n // 250}.{n % 250 + 1}", self._serve) + "/0" for n in range(hosts)]

    async def _serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        while True:
            path = (await reader.readuntil(b"\r\n\r\n")).split()[1]
            if path != b"/robots.txt":
                self.visit_times.append(time.monotonic())
            if self._latency:
                await asyncio.sleep(self._latency)
            writer.write(self._replies[path])


class CallCounter:
    """A TCP relay in front of the service."""

    def __init__(self, service_url: str) -> None:
        self._service = urlsplit(service_url)
        self.calls = 0
        self.url = _listen("127.0.0.1", self._serve)

    async def _serve(self, reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        from_service, to_service = await asyncio.open_connection(self._service.hostname, self._service.port)
        await asyncio.gather(self._copy(reader, to_service), self._copy(from_service, writer))

    async def _copy(self, source: asyncio.StreamReader, sink: asyncio.StreamWriter) -> None:
        while data := await source.read(1 << 16):
            self.calls += data.count(b"POST /v1/")
            sink.write(data)
        sink.close()


class Processes:
    """Starts services and crawls, which `processes` ends."""

    def __init__(self, cleanup: ExitStack) -> None:
        self._cleanup = cleanup

    def service(self, database: str | None = None) -> Service:
        service = Service(self._new_folder(), database=database)
        self._cleanup.callback(service.kill)
        return service

    def crawl(self, service_url: str, urls: list[str], **settings: object) -> Crawl:
        crawl = Crawl(self._new_folder() / "crawl", service_url, urls, settings)
        self._cleanup.callback(crawl.process.kill)
        return crawl

    def _new_folder(self) -> Path:
        return Path(self._cleanup.enter_context(tempfile.TemporaryDirectory()))


@contextmanager
def processes() -> Iterator[Processes]:
    with ExitStack() as cleanup:
        yield Processes(cleanup)


def finish(crawl: Crawl, pages: int) -> float:
    """Waits for a crawl that must fetch this many pages, and returns the seconds that it took."""
    crawl.process.wait()
    seconds: float = crawl.finish()["elapsed_time_seconds"]
    assert len(crawl.events("page")) == pages, crawl.log
    return seconds
