/** One crawl of the URLs in the arguments, with robotsd if `ROBOTSD_URL` is set. Prints its pages and seconds. */

import { CheerioCrawler } from '@crawlee/cheerio';
import type { Purpose } from 'robotsd';
import { withRobotsd } from 'robotsd/crawlee';

const { ROBOTSD_URL, PURPOSE } = process.env;
const settings = { agent: 'ExampleBot', purpose: PURPOSE as Purpose | undefined };
const Crawler = ROBOTSD_URL ? withRobotsd(CheerioCrawler, settings) : CheerioCrawler;

const crawler = new Crawler({
  async requestHandler({ enqueueLinks }) {
    await enqueueLinks();
  },
});
const startedAt = performance.now();
const { requestsFinished } = await crawler.run(process.argv.slice(2));
console.log(JSON.stringify({ pages: requestsFinished, seconds: (performance.now() - startedAt) / 1000 }));
