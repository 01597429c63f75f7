"""Crawls 200 loopback hosts with stock Scrapy and with the add-on, in turns, and prints the ratio of their rates.

The default delay is 0 and the sites answer at once, so only the add-on's overhead shows.
Set ROBOTSD_BIN to a release build.
"""

import argparse
import asyncio
import statistics
import sys
import tempfile
import threading
from contextlib import suppress
from pathlib import Path

sys.path.insert(0, str(Path(__file__).parents[1] / "tests"))

from rig import Crawl, Service, links, numbered

HOSTS = 200
TARGET = 0.8
HEAD = '<!doctype html><meta charset="utf-8"><meta name="robots" content="index, follow"><title>Page</title>'
PARAGRAPH = '<p class="text">Some words, as on <b>any</b> page, to give the parsers something to do.</p>\n'


def start_sites(pages: int, headers: str) -> list[str]:
    """Serves each host a binary tree of pages of about 10 kB, and returns their roots."""
    paths = numbered(pages)
    bodies = {
        path: HEAD + PARAGRAPH * 110 + links(["/0", *paths[2 * n + 1 : 2 * n + 3]]) for n, path in enumerate(paths)
    }
    bodies["/robots.txt"] = "User-agent: *\nDisallow: /private\n"
    head = f"HTTP/1.1 200 OK\r\nContent-Type: text/html\r\n{headers}"
    replies = {
        path.encode(): f"{head}Content-Length: {len(body)}\r\n\r\n{body}".encode() for path, body in bodies.items()
    }

    async def serve(reader: asyncio.StreamReader, writer: asyncio.StreamWriter) -> None:
        with suppress(asyncio.IncompleteReadError, OSError):
            while True:
                writer.write(replies[(await reader.readuntil(b"\r\n\r\n")).split()[1]])
        writer.close()

    loop = asyncio.new_event_loop()
    servers = [loop.run_until_complete(asyncio.start_server(serve, f"127.8.0.{n + 1}", 0)) for n in range(HOSTS)]
    threading.Thread(target=loop.run_forever, daemon=True).start()
    return ["http://{}:{}/0".format(*server.sockets[0].getsockname()) for server in servers]


def rate(roots: list[str], pages: int, settings: dict[str, object]) -> float:
    """Pages a second. The service is new, so it fetches every robots.txt, as stock Scrapy does."""
    with tempfile.TemporaryDirectory() as folder:
        service = Service(Path(folder))
        crawl = Crawl(Path(folder, "crawl"), service.url, roots, settings)
        try:
            crawl.process.wait()
            seconds: float = crawl.finish()["elapsed_time_seconds"]
        finally:
            crawl.process.kill()
            service.kill()
        assert len(crawl.events("page")) == HOSTS * pages, crawl.log
        return HOSTS * pages / seconds


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pages", type=int, default=15, help="pages of each host")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--tagged", action="store_true", help="the worst case: the service must read every page")
    options = parser.parse_args()
    roots, ratios = start_sites(options.pages, "X-Robots-Tag: all\r\n" if options.tagged else ""), []
    for _ in range(options.rounds):
        stock, addon = rate(roots, options.pages, {"ADDONS": {}}), rate(roots, options.pages, {})
        ratios.append(addon / stock)
        print(f"stock {stock:.0f} pages/s, with robotsd {addon:.0f} pages/s: {ratios[-1]:.0%}")
    print(f"median {statistics.median(ratios):.0%}, target {TARGET:.0%}")
    sys.exit(statistics.median(ratios) < TARGET)


if __name__ == "__main__":
    main()
