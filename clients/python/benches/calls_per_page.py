"""Six Scrapy processes crawl the same eight loopback hosts. Prints their calls to the service for each page."""

import argparse
import sys

from loopback import CallCounter, Sites, finish, processes

PROCESSES = 6
HOSTS = 8
TARGET = 2.5


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pages", type=int, default=15, help="of each host, for each process")
    parser.add_argument("--delay", type=float, default=0.2, help="the hosts' Crawl-delay")
    options = parser.parse_args()
    sites = Sites(HOSTS, options.pages, delay=options.delay)
    with processes() as start:
        counter = CallCounter(start.service().url)
        crawls = [start.crawl(counter.url, sites.roots) for _ in range(PROCESSES)]
        for crawl in crawls:
            finish(crawl, HOSTS * options.pages)
    pages = len(sites.visit_times)
    print(f"{counter.calls} calls for {pages} pages: {counter.calls / pages:.2f} a page, target {TARGET}")
    sys.exit(counter.calls / pages > TARGET)


if __name__ == "__main__":
    main()
