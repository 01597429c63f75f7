/**
 * Crawls loopback sites with stock Crawlee and with robotsd, in turns, and prints the ratio of their rates.
 *
 * The default delay is 0 and the sites answer at once, so only the integration's overhead shows. Stock Crawlee has its
 * default options, and so reads no robots.txt. Set ROBOTSD_BIN to a release build.
 */

import assert from 'node:assert/strict';
import { execFile } from 'node:child_process';
import { fileURLToPath } from 'node:url';
import { parseArgs, promisify } from 'node:util';
import { Service, subfolder } from '../test/service.js';
import { links, numbered, page, robots, type Route, Site } from '../test/sites.js';

const TARGET = 0.8;
const CRAWLER = fileURLToPath(new URL('crawl.js', import.meta.url));
const HEAD = '<!doctype html><meta charset="utf-8"><meta name="robots" content="index, follow"><title>Page</title>';
const PARAGRAPH = '<p class="text">Some words, as on <b>any</b> page, to give the parsers something to do.</p>\n';

const { values: options } = parseArgs({
  options: {
    hosts: { type: 'string', default: '200' },
    pages: { type: 'string', default: '15' },
    rounds: { type: 'string', default: '3' },
    purpose: { type: 'string' },
    'in-memory': { type: 'boolean', default: false },
  },
});
const hosts = Number(options.hosts);
const paths = numbered(Number(options.pages));

const cleanUps: (() => unknown)[] = [];
const scope = { after: (cleanUp: () => unknown) => void cleanUps.push(cleanUp) };

/** Each host serves a binary tree of pages of about 10 kB. Returns their roots. */
async function startSites(): Promise<string[]> {
  const routes: Record<string, Route> = { '/robots.txt': robots('Disallow: /private') };
  for (const [index, path] of paths.entries()) {
    const children = paths.slice(2 * index + 1, 2 * index + 3);
    routes[path] = page(HEAD + PARAGRAPH.repeat(110) + links('/0', ...children));
  }
  const sites = await Promise.all(Array.from({ length: hosts }, () => Site.start(scope, routes)));
  return sites.map((site) => `${site.url}/0`);
}

async function pagesPerSecond(roots: string[], serviceUrl?: string): Promise<number> {
  const env = {
    ROBOTSD_URL: serviceUrl,
    PURPOSE: options.purpose,
    CRAWLEE_STORAGE_DIR: subfolder(),
    CRAWLEE_PERSIST_STORAGE: String(!options['in-memory']),
    CRAWLEE_LOG_LEVEL: 'OFF',
    PATH: process.env.PATH,
  };
  const { stdout } = await promisify(execFile)(process.execPath, [CRAWLER, ...roots], { env });
  const { pages, seconds } = JSON.parse(stdout) as { pages: number; seconds: number };
  assert.equal(pages, hosts * paths.length);
  return pages / seconds;
}

const percent = (ratio: number): string => `${(100 * ratio).toFixed(0)}%`;

try {
  const roots = await startSites();
  const ratios: number[] = [];
  for (let round = 0; round < Number(options.rounds); round++) {
    const stock = await pagesPerSecond(roots);
    // The service is new in each round, so it has every robots.txt to fetch.
    const service = await Service.start(scope);
    const polite = await pagesPerSecond(roots, service.url);
    await service.kill();
    ratios.push(polite / stock);
    console.log(`stock ${stock.toFixed(0)} pages/s, with robotsd ${polite.toFixed(0)}: ${percent(polite / stock)}`);
  }
  const median = ratios.toSorted((a, b) => a - b)[Math.floor((ratios.length - 1) / 2)] ?? 0;
  console.log(`median ${percent(median)}, target ${percent(TARGET)}`);
  if (median < TARGET) process.exitCode = 1;
} finally {
  for (const cleanUp of cleanUps) await cleanUp();
}
