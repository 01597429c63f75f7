import assert from 'node:assert/strict';
import { describe, it } from 'node:test';
import { BasicCrawler, CheerioCrawler, type CheerioCrawlerOptions, Configuration } from '@crawlee/cheerio';
import { FileDownload, log, RequestList, RequestQueue } from '@crawlee/cheerio';
import { JSDOMCrawler } from '@crawlee/jsdom';
import { Client, NotPermitted } from 'robotsd';
import { type CrawleeSettings, withRobotsd } from 'robotsd/crawlee';
import { Service, subfolder } from './service.js';
import { inTurn, links, mockService, NO_SUCH_HOST, numbered, page, redirect, robots, Site, until } from './sites.js';

log.setLevel(log.LEVELS.OFF);
process.env.CRAWLEE_STORAGE_DIR = subfolder();

const agent = 'ExampleBot';
const inMemory = () =>
  new Configuration({ persistStorage: false, storageClientOptions: { localDataDirectory: subfolder() } });

/** A crawler that follows links, allows no retries, and notes what its handlers are given. */
function crawling(settings: Omit<CrawleeSettings, 'agent'>, options: CheerioCrawlerOptions = {}, config = inMemory()) {
  const seen = { handled: [] as string[], skipped: [] as string[], retried: [] as string[], failed: [] as Error[] };
  const Crawler = withRobotsd(CheerioCrawler, { agent, ...settings });
  const defaults: CheerioCrawlerOptions = {
    maxRequestRetries: 0,
    async requestHandler({ request, enqueueLinks }) {
      await enqueueLinks();
      seen.handled.push(request.loadedUrl);
    },
    onSkippedRequest: ({ url, reason }) => void seen.skipped.push(`${reason} ${url}`),
    errorHandler: ({ request }) => void seen.retried.push(request.url),
    failedRequestHandler: (_, error) => void seen.failed.push(error),
  };
  return { crawler: new Crawler({ ...defaults, ...options }, config), ...seen };
}

const grounds = (errors: Error[]) =>
  errors.map((error) =>
    error instanceof NotPermitted ? (error.decision.cause ?? error.decision.reason) : error.message,
  );

describe('a Crawlee crawler', { concurrency: 4, timeout: 240_000 }, () => {
  it('skips denied URLs and stops at a redirect to one', async (t) => {
    const closed = await Site.start(t, { '/robots.txt': robots('Disallow: /') });
    const site = await Site.start(t, { '/away': redirect(closed.url) });
    const { crawler, skipped, failed, retried } = crawling(
      { url: (await Service.start(t)).url },
      { maxRequestRetries: 3 },
    );
    await crawler.run([`${closed.url}/a`, `${site.url}/away`]);
    assert.deepEqual(
      [closed.pages, skipped, grounds(failed), retried],
      [[], [`robotsTxt ${closed.url}/a`], ['rule'], []],
    );
  });

  it('obeys nofollow in tags and headers, unless it is meant for another agent', async (t) => {
    const site = await Site.start(t, {
      '/tag': page(`<meta name="examplebot" content="nofollow">${links('/a')}`),
      '/header': page(links('/b'), { 'x-robots-tag': ['otherbot: noindex', 'nofollow'] }),
      '/other': page(links('/c'), { 'x-robots-tag': 'otherbot: nofollow' }),
    });
    await crawling({ url: (await Service.start(t)).url }).crawler.run(site.urls(['/tag', '/header', '/other']));
    assert.deepEqual(site.pages.sort(), ['/c', '/header', '/other', '/tag']);
    assert.equal(site.count('/robots.txt'), 1);
  });

  it('follows the links of a page that is larger than the service takes', async (t) => {
    const site = await Site.start(t, { '/': page(links('/a') + 'a'.repeat(17 << 20)) });
    const { crawler, failed } = crawling({ url: (await Service.start(t)).url });
    await crawler.run([site.url]);
    assert.deepEqual([site.pages, grounds(failed)], [['/', '/a'], []]);
  });

  for (const status of [429, 503]) {
    it(`reports a ${status}, and retries only after its Retry-After`, async (t) => {
      const site = await Site.start(t, { '/': inTurn(page('', { 'retry-after': '1' }, status), page()) });
      const { crawler, handled, retried } = crawling({ url: (await Service.start(t)).url }, { maxRequestRetries: 1 });
      await crawler.run(site.urls(['/']));
      assert.deepEqual([handled, retried], [site.urls(['/']), site.urls(['/'])]);
      site.assertGapsOfAtLeast(1000);
    });
  }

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

  it('resumes a postponed redirect with its cookies, at the cost of no retry', async (t) => {
    const site = await Site.start(t, {
      '/robots.txt': robots('Crawl-delay: 3.1'),
      '/': redirect('/target', { 'set-cookie': 'ticket=7' }),
    });
    const { crawler, handled, retried } = crawling({ url: (await Service.start(t)).url }, { navigationTimeoutSecs: 9 });
    const { retryHistogram } = await crawler.run([{ url: site.url, noRetry: true }]);
    assert.deepEqual(
      [site.pages, handled, retried, retryHistogram],
      [['/', '/target'], site.urls(['/target']), [], [1]],
    );
    assert.equal(site.hits.at(-1)?.headers.cookie, 'ticket=7');
    site.assertGapsOfAtLeast(3100);
  });

  it('keeps credentials from another host, and ends a redirect loop', async (t) => {
    const other = await Site.start(t, { '/loop': redirect('/loop') });
    const site = await Site.start(t, { '/': redirect(`${other.url}/loop`) });
    const { crawler, failed } = crawling({ url: (await Service.start(t)).url });
    await crawler.run([{ url: site.url, headers: { Authorization: 'Bearer secret' } }]);
    assert.equal(site.hits.at(-1)?.headers.authorization, 'Bearer secret');
    assert.deepEqual(
      other.hits.filter((hit) => hit.headers.authorization),
      [],
    );
    assert.deepEqual([other.count('/loop'), grounds(failed)], [10, ['Redirected more than 10 times']]);
  });

  it('cuts off a download when its lease ends, before or after the headers', async (t) => {
    const silent = await Site.start(t, { '/': () => undefined });
    const endless = await Site.start(t, {
      '/': (response) => response.writeHead(200, { 'content-type': 'text/html' }).write('<p>'),
    });
    const { crawler, failed } = crawling({ url: (await Service.start(t)).url, leaseMs: 2000 });
    await crawler.run([silent.url, endless.url]);
    assert.deepEqual(grounds(failed), Array(2).fill('the lease of 2000 ms ran out; raise leaseMs'));
  });

  it('ends although one host is dead and another asks for a day of peace', async (t) => {
    const dead = await Site.start(t, { '/robots.txt': page('', {}, 500) });
    const tired = await Site.start(t);
    const { url } = await Service.start(t);
    await new Client({ agent, url }).withPermit(tired.url, ({ report }) => report(503, '86400'));
    const { crawler, failed } = crawling({ url, patienceMs: 500 }, { maxRequestRetries: 3 });
    await crawler.run([...dead.urls(numbered(3)), tired.url]);
    assert.deepEqual(
      [grounds(failed).sort(), dead.pages, tired.pages],
      [['paced', 'status', 'status', 'status'], [], []],
    );
  });

  it('fails at once on a host that does not exist', async (t) => {
    const { url, batches } = await mockService(t, NO_SUCH_HOST);
    const site = await Site.start(t);
    const { crawler, failed } = crawling({ url, patienceMs: Infinity });
    await crawler.run([site.url, { url: `${site.url}/a`, skipNavigation: true }]);
    assert.deepEqual([grounds(failed), batches.length, site.hits], [['no_such_host', 'no_such_host'], 2, []]);
  });

  it('polls for one URL a host, and for many hosts in one call', async (t) => {
    const { url, batches } = await mockService(t, {
      verdict: 'defer',
      allowed: false,
      reason: 'paced',
      retry_after_ms: 1,
    });
    const hosts = numbered(5, 'http://127.0.2.');
    const { crawler } = crawling({ url });
    const run = crawler.run(hosts.flatMap((host) => numbered(4, `${host}/`)));
    await until(() => batches.length > 20 && batches.some((batch) => batch.length > 1));
    crawler.stop();
    await run;
    assert.deepEqual(new Set(batches.flat()), new Set(hosts.map((host) => `${host}/0`)));
  });

  it('loses no links, and no retry, to an outage between a page and its links', async (t) => {
    const service = await Service.start(t);
    const outage = inTurn(async (...args) => service.kill().then(() => page(links('/a'))(...args)), page(links('/a')));
    const site = await Site.start(t, { '/': outage });
    const { crawler, handled } = crawling({ url: service.url, patienceMs: 0 }, { requestHandlerTimeoutSecs: 3 });
    const run = crawler.run([site.url]);
    await until(() => crawler.stats.errorTrackerRetry.total > 0);
    await service.resume();
    await run;
    assert.deepEqual([site.pages, handled], [['/', '/', '/a'], site.urls(['/', '/a'])]);
  });

  it('takes permits for sendRequest, and works with the default router', async (t) => {
    const site = await Site.start(t, {
      '/robots.txt': robots('Crawl-delay: 0.2', 'Disallow: /private'),
      '/b': redirect('/c'),
    });
    const { crawler, failed } = crawling({ url: (await Service.start(t)).url }, { requestHandler: undefined });
    crawler.router.addDefaultHandler(async ({ sendRequest }) => {
      await sendRequest();
      await sendRequest({ url: `${site.url}/b` });
      await sendRequest({ url: `${site.url}/private` });
    });
    await crawler.run([{ url: `${site.url}/a`, skipNavigation: true }]);
    assert.deepEqual([site.pages, grounds(failed)], [['/a', '/b', '/c'], ['rule']]);
    site.assertGapsOfAtLeast(200);
  });

  it('follows a redirect whose body is not the JSON that sendRequest expects', async (t) => {
    const site = await Site.start(t, { '/old': page('Moved', { location: '/new' }, 301), '/new': page('[7]') });
    const bodies: unknown[] = [];
    const { crawler, failed } = crawling(
      { url: (await Service.start(t)).url },
      {
        requestHandler: async ({ sendRequest }) => void bodies.push((await sendRequest({ responseType: 'json' })).body),
      },
    );
    await crawler.run([{ url: `${site.url}/old`, skipNavigation: true }]);
    assert.deepEqual([bodies, grounds(failed)], [[[7]], []]);
  });

  it('lets sendRequest make no retries of its own under one permit', async (t) => {
    const site = await Site.start(t, { '/': page('', {}, 503) });
    const { crawler } = crawling(
      { url: (await Service.start(t)).url },
      {
        async requestHandler({ sendRequest }) {
          await sendRequest({ retry: { limit: 1 } });
        },
      },
    );
    await crawler.run([{ url: site.url, skipNavigation: true }]);
    assert.deepEqual(site.pages, ['/']);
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

  it('ends with the cause when its key is missing', async (t) => {
    const { url } = await Service.start(t, { ROBOTSD_API_KEYS: 'fleet:crawler:a-secret-that-is-long-enough-to-pass' });
    const site = await Site.start(t);
    await assert.rejects(crawling({ url }).crawler.run([site.url]), { name: 'RobotsdError', status: 401 });
    assert.deepEqual(site.hits, []);
  });

  it('is refused if its downloads cannot be governed', () => {
    assert.throws(() => withRobotsd(BasicCrawler, { agent }), /takes HttpCrawler/);
    assert.throws(() => withRobotsd(JSDOMCrawler, { agent }), /frames and style sheets/);
    const Download = withRobotsd(FileDownload, { agent });
    assert.throws(() => new Download({ streamHandler: () => undefined }), /streamHandler/);
  });
});
