import assert from 'node:assert/strict';
import { describe, it } from 'node:test';
import { Configuration, type FinalStatistics, RequestQueue } from '@crawlee/cheerio';
import { Client } from 'robotsd';
import { agent, crawling, inMemory } from './crawler.js';
import { Gateway, mockService, unreachable } from './gateway.js';
import { Service, subfolder } from './service.js';
import { inTurn, numbered, page, redirect, robots, Site, until } from './sites.js';

const left = ({ requestsLeft }: FinalStatistics) =>
  requestsLeft?.map(({ origin, cause, count }) => `${origin} ${cause} ${count}`);

describe('a crawl that cannot fetch everything', { concurrency: 4, timeout: 240_000 }, () => {
  it('leaves an unreachable site only after two failures a minute apart', async (t) => {
    const { url } = await Service.start(t, { ROBOTSD_RETRY: '61s' });
    const dead = await Site.start(t, { '/robots.txt': page('', {}, 500) });
    const { crawler, failed } = crawling({ url, patienceMs: 0 });
    const statistics = await crawler.run(dead.urls(numbered(3)));
    assert.deepEqual(left(statistics), [`${dead.url} status 3`]);
    assert.deepEqual([dead.pages, failed], [[], []]);
    const times = dead.hits.map((hit) => hit.at);
    assert.ok(Math.max(...times) - Math.min(...times) >= 59_000, `robots.txt failed at ${times.join(', ')} ms`);
  });

  it('loses nothing to one failure, however short its patience', async (t) => {
    const shaky = await Site.start(t, { '/robots.txt': inTurn(page('', {}, 500), robots()) });
    const { crawler, handled } = crawling({ url: (await Service.start(t)).url, patienceMs: 0 });
    const statistics = await crawler.run(shaky.urls(numbered(3)));
    assert.deepEqual(handled.sort(), shaky.urls(numbered(3)));
    assert.deepEqual(statistics.requestsLeft, []);
  });

  it('does its other work, names what it leaves once, and keeps that for the next run', async (t) => {
    const service = await Service.start(t);
    const busy = await Site.start(t, { '/0': inTurn(page('', { 'retry-after': '3600' }, 429), page()) });
    const well = await Site.start(t, { '/away': redirect(`${busy.url}/target`) });
    const localDataDirectory = subfolder();
    const onDisk = () => new Configuration({ purgeOnStart: false, storageClientOptions: { localDataDirectory } });
    const first = crawling({ url: service.url, maxWaiting: 5 }, { maxRequestRetries: 1 }, onDisk());
    const warn = t.mock.method(first.crawler.log, 'warning');

    const statistics = await first.crawler.run([...busy.urls(numbered(20)), ...well.urls(['/a', '/away'])]);
    assert.deepEqual(left(statistics), [`${busy.url} paused 21`]);
    assert.deepEqual([first.handled, first.failed, busy.pages], [well.urls(['/a']), [], ['/0']]);
    const named = warn.mock.calls.map((call) => call.arguments[0]).filter((line) => line.startsWith('Left'));
    assert.equal(named.length, 1);
    assert.ok(named[0]?.startsWith(`Left 21 request(s) for ${busy.url} in the queue: paused until 2`), named[0]);

    await service.clearPace(busy);
    const second = crawling({ url: service.url }, {}, onDisk());
    assert.deepEqual(left(await second.crawler.run()), []);
    assert.deepEqual(second.handled.sort(), busy.urls([...numbered(20), '/target']).sort());
  });

  it('reaches the end of a long list, and counts the requests that it has not read', async (t) => {
    const { url } = await Service.start(t);
    const paused = await Site.start(t);
    const well = await Site.start(t);
    await new Client({ agent, url }).withPermit(paused.url, ({ report }) => report(503, '86400'));
    const config = inMemory();
    const { crawler, handled } = crawling({ url }, {}, config);
    const urls = paused.urls(numbered(200)).toSpliced(100, 0, `${well.url}/`);
    const statistics = await crawler.run(urls, { batchSize: 50, waitBetweenBatchesMillis: 1500 });
    assert.deepEqual(handled, well.urls(['/']));
    assert.deepEqual(left(statistics), [`${paused.url} paused 200`]);
    const queue = await RequestQueue.open(null, { config });
    assert.equal((await queue.getInfo())?.pendingRequestCount, 200);
  });

  it('goes back to a host whose pause ends while there is other work', async (t) => {
    const { url } = await Service.start(t);
    const paused = await Site.start(t);
    const slow = await Site.start(t, {
      '/': (...args) => until(() => paused.pages.length > 0).then(() => page()(...args)),
    });
    await new Client({ agent, url }).withPermit(paused.url, ({ report }) => report(503, '4'));
    const { crawler, handled } = crawling({ url, patienceMs: 0 }, { minConcurrency: 2 });
    const statistics = await crawler.run([slow.url, paused.url]);
    assert.deepEqual([handled.length, left(statistics)], [2, []]);
  });

  it('leaves a host that does not exist without waiting out its patience', async (t) => {
    const { url } = await mockService(t, unreachable('no_such_host', 60, 3_600_000));
    const site = await Site.start(t);
    const { crawler, failed } = crawling({ url, patienceMs: Infinity });
    const statistics = await crawler.run([site.url, { url: `${site.url}/a`, skipNavigation: true }]);
    assert.deepEqual([left(statistics), failed, site.hits], [[`${site.url} no_such_host 2`], [], []]);
  });

  it("waits out a gateway's 404", async (t) => {
    const gateway = await Gateway.start(t, (await Service.start(t)).url);
    gateway.faults.set('/v1/permits', page('{"detail": "Not Found"}', { 'content-type': 'application/json' }, 404));
    const site = await Site.start(t);
    const { crawler, handled } = crawling({ url: gateway.url, patienceMs: 0 });
    const run = crawler.run([site.url]);
    await until(() => gateway.calls.length >= 3);
    assert.deepEqual(site.hits, []);
    gateway.faults.clear();
    assert.deepEqual([left(await run), handled], [[], site.urls(['/'])]);
  });

  it('ends with the cause when its key is missing', async (t) => {
    const { url } = await Service.start(t, { ROBOTSD_API_KEYS: 'fleet:crawler:a-secret-that-is-long-enough-to-pass' });
    const site = await Site.start(t);
    await assert.rejects(crawling({ url }).crawler.run([site.url]), { name: 'RobotsdError', status: 401 });
    assert.deepEqual(site.hits, []);
  });
});
