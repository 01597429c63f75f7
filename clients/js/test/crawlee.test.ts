import assert from 'node:assert/strict';
import { describe, it } from 'node:test';
import { BasicCrawler, FileDownload, RequestList, RequestQueue } from '@crawlee/cheerio';
import { JSDOMCrawler } from '@crawlee/jsdom';
import { Client } from 'robotsd';
import { withRobotsd } from 'robotsd/crawlee';
import { agent, crawling, inMemory } from './crawler.js';
import { deferral, Gateway, mockService } from './gateway.js';
import { Service } from './service.js';
import { numbered, page, redirect, robots, type Route, Site, until } from './sites.js';

describe('a Crawlee crawler', { concurrency: 4, timeout: 240_000 }, () => {
  it('skips denied URLs and stops at a redirect to one', async (t) => {
    const closed = await Site.start(t, { '/robots.txt': robots('Disallow: /') });
    const site = await Site.start(t, { '/away': redirect(closed.url) });
    const { crawler, skipped, failed, retried } = crawling(
      { url: (await Service.start(t)).url },
      { maxRequestRetries: 3 },
    );
    await crawler.run([`${closed.url}/a`, `${site.url}/away`]);
    assert.deepEqual([closed.pages, skipped, failed, retried], [[], [`robotsTxt ${closed.url}/a`], ['rule'], []]);
  });

  it('is not held up by a slow host, and leaves its requests in the queue when stopped', async (t) => {
    const slow = await Site.start(t, { '/robots.txt': robots('Crawl-delay: 3600'), '/0': redirect('/moved') });
    const fast = await Site.start(t);
    const { crawler, handled, failed } = crawling({ url: (await Service.start(t)).url }, { maxConcurrency: 1 });
    const run = crawler.run([...slow.urls(numbered(300)), ...fast.urls(numbered(10))]);
    await until(() => handled.length === 10 && slow.pages.length > 0);
    crawler.stop();
    await run;
    assert.deepEqual([slow.pages, failed], [['/0'], []]);
    const queue = await crawler.getRequestQueue();
    assert.equal((await queue.getInfo())?.pendingRequestCount, 300);
    assert.equal(await queue.isEmpty(), false, 'they are still locked');
  });

  it("reads the user's own list and queue", async (t) => {
    const site = await Site.start(t);
    const config = inMemory();
    const requestQueue = await RequestQueue.open('mine', { config });
    await requestQueue.addRequest({ url: `${site.url}/queued` });
    const requestList = await RequestList.open(null, site.urls(['/listed']));
    await crawling({ url: (await Service.start(t)).url }, { requestList, requestQueue }, config).crawler.run();
    assert.deepEqual(site.pages.sort(), ['/listed', '/queued']);
  });

  it("fetches a request once although it waits longer than the queue's lock", async (t) => {
    const site = await Site.start(t, { '/robots.txt': robots('Crawl-delay: 0.7') });
    const config = inMemory();
    const requestQueue = Object.assign(await RequestQueue.open(null, { config }), { requestLockSecs: 0.1 });
    await crawling({ url: (await Service.start(t)).url }, { requestQueue }, config).crawler.run(site.urls(numbered(4)));
    assert.deepEqual(site.pages.sort(), numbered(4));
  });

  it('is as polite on a second run', async (t) => {
    const site = await Site.start(t, { '/robots.txt': robots('Disallow: /private') });
    const { crawler } = crawling({ url: (await Service.start(t)).url });
    for (let run = 0; run < 2; run++) await crawler.run(site.urls(['/a', '/private']));
    assert.deepEqual(site.pages, ['/a', '/a']);
  });

  it('is refused if its downloads cannot be governed', () => {
    assert.throws(() => withRobotsd(BasicCrawler, { agent }), /takes HttpCrawler/);
    assert.throws(() => withRobotsd(JSDOMCrawler, { agent }), /frames and style sheets/);
    const Download = withRobotsd(FileDownload, { agent });
    assert.throws(() => new Download({ streamHandler: () => undefined }), /streamHandler/);
  });

  it('waits for its turns at the service, and does not poll', async (t) => {
    const gateway = await Gateway.start(t, (await Service.start(t)).url);
    const site = await Site.start(t, { '/robots.txt': robots('Crawl-delay: 0.5') });
    const crawls = [crawling({ url: gateway.url }), crawling({ url: gateway.url })];
    await Promise.all(crawls.map(({ crawler }) => crawler.run(site.urls(numbered(4)))));
    assert.equal(site.pages.length, 8);
    site.assertGapsOfAtLeast(500);
    // For each page: one call that does not wait, and one that does.
    assert.ok(gateway.callsTo('/v1/permits').length <= 2 * 8, JSON.stringify(gateway.callsTo('/v1/permits')));
  });

  it('asks about one URL a host, and about many hosts in one call', async (t) => {
    const { url, batches } = await mockService(t, deferral('paced', 1));
    const hosts = numbered(5, 'http://127.0.2.');
    const { crawler } = crawling({ url });
    const run = crawler.run(hosts.flatMap((host) => numbered(4, `${host}/`)));
    await until(() => new Set(batches.flat()).size >= 5 && batches.some((batch) => batch.length > 1));
    crawler.stop();
    await run;
    assert.deepEqual(new Set(batches.flat()), new Set(hosts.map((host) => `${host}/0`)));
  });

  it('fetches several pages of a host at once if its owner agreed to a rate', async (t) => {
    const service = await Service.start(t);
    const answerWhenAllHaveCome: Route = (...args) => until(() => site.pages.length === 3).then(() => page()(...args));
    const site: Site = await Site.start(t, {
      '/robots.txt': robots('Crawl-delay: 3600'),
      ...Object.fromEntries(numbered(3).map((path) => [path, answerWhenAllHaveCome])),
    });
    await service.addOverride(site, { action: 'rate', per_second: 50, concurrency: 3 });
    const { crawler, handled } = crawling({ url: service.url }, { minConcurrency: 3 });
    await crawler.run(site.urls(numbered(3)));
    assert.equal(handled.length, 3);
  });

  it('stops without waiting for a turn that it has asked for', async (t) => {
    const service = await Service.start(t);
    const gateway = await Gateway.start(t, service.url);
    const site = await Site.start(t);
    await new Client({ agent, url: service.url }).permits([site.url], { leaseMs: 45_000 });
    const { crawler, handled } = crawling({ url: gateway.url });
    const run = crawler.run([site.url]);
    await until(() => gateway.callsTo('/v1/permits').some((call) => call.turn_wait_ms));
    crawler.stop();
    await run;
    assert.deepEqual([handled, gateway.outcomes], [[], []]);
  });
});
