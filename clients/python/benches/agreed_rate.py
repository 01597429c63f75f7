"""Scrapy crawls one loopback host whose pages take 200 ms, under a `rate` override of 50 a second.

Prints the rate that the site sees. Set ROBOTSD_BIN to a release build.
"""

import argparse
import bisect
import sys
import time

from loopback import Sites, finish, processes

AGREED = 50
TARGET = 45
CONCURRENCY = 16
# Replicas learn of an override within this many seconds.
OVERRIDE_DELAY = 2


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--pages", type=int, default=600, help="for each Scrapy process")
    parser.add_argument("--postgres", metavar="URL", help="run two replicas on this database, with a process for each")
    options = parser.parse_args()
    sites = Sites(1, options.pages, delay=1, latency=0.2)
    # All are start URLs, because the first levels of the tree have too few links to fill the rate.
    urls = [sites.roots[0].removesuffix("0") + str(n) for n in range(options.pages)]
    with processes() as start:
        replicas = [start.service(options.postgres) for _ in range(2 if options.postgres else 1)]
        replicas[0].add_override(urls[0], "rate", per_second=AGREED, concurrency=CONCURRENCY)
        time.sleep(OVERRIDE_DELAY)
        crawls = [start.crawl(replica.url, urls, CONCURRENT_REQUESTS_PER_DOMAIN=CONCURRENCY) for replica in replicas]
        for crawl in crawls:
            finish(crawl, options.pages)
    times = sites.visit_times
    rate = (len(times) - 1) / (times[-1] - times[0])
    busiest = max(bisect.bisect_left(times, start + 1) - n for n, start in enumerate(times))
    print(f"{rate:.1f} requests a second, target {TARGET}; {busiest} in the busiest second")
    sys.exit(rate < TARGET)


if __name__ == "__main__":
    main()
