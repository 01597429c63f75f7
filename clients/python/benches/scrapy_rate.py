"""Crawls loopback hosts with stock Scrapy and with the add-on, in turns, and prints the ratio of their rates.

The delay is 0 and the sites answer at once, so only the add-on's overhead shows. Set ROBOTSD_BIN to a release build.
"""

import argparse
import statistics
import sys

from loopback import Sites, finish, processes

TARGET = 0.9


def rate(sites: Sites, pages: int, **settings: object) -> float:
    """Pages a second. The service is new, so it fetches every robots.txt, as stock Scrapy does."""
    with processes() as start:
        return pages / finish(start.crawl(start.service().url, sites.roots, **settings), pages)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--hosts", type=int, default=200)
    parser.add_argument("--pages", type=int, default=3000, help="in all")
    parser.add_argument("--rounds", type=int, default=5)
    parser.add_argument("--tagged", action="store_true", help="the worst case: the service must read every page")
    options = parser.parse_args()
    pages_per_host = options.pages // options.hosts
    pages = pages_per_host * options.hosts
    sites = Sites(options.hosts, pages_per_host, headers="X-Robots-Tag: all\r\n" if options.tagged else "")
    ratios = []
    for _ in range(options.rounds):
        stock = rate(sites, pages, ADDONS={})
        addon = rate(sites, pages)
        ratios.append(addon / stock)
        print(f"stock {stock:.0f} pages/s, with robotsd {addon:.0f} pages/s: {ratios[-1]:.0%}")
    print(f"median {statistics.median(ratios):.0%}, target {TARGET:.0%}")
    sys.exit(statistics.median(ratios) < TARGET)


if __name__ == "__main__":
    main()
