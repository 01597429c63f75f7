import assert from 'node:assert/strict';
import { describe, it } from 'node:test';
import { crawling } from './crawler.js';
import { Gateway } from './gateway.js';
import { Service } from './service.js';
import { inTurn, page, redirect, robots, Site, until } from './sites.js';

describe('a download in Crawlee', { concurrency: 4, timeout: 240_000 }, () => {
  for (const status of [429, 503]) {
    it(`reports a ${status}, and retries only after its Retry-After`, async (t) => {
      const site = await Site.start(t, { '/': inTurn(page('', { 'retry-after': '1' }, status), page()) });
      const { crawler, handled, retried } = crawling({ url: (await Service.start(t)).url }, { maxRequestRetries: 1 });
      await crawler.run(site.urls(['/']));
      assert.deepEqual([handled, retried], [site.urls(['/']), site.urls(['/'])]);
      site.assertGapsOfAtLeast(1000);
    });
  }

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
    assert.deepEqual([other.count('/loop'), failed], [10, ['Redirected more than 10 times']]);
  });

  it('cuts off a download when its lease ends, before or after the headers', async (t) => {
    const silent = await Site.start(t, { '/': () => undefined });
    const endless = await Site.start(t, {
      '/': (response) => response.writeHead(200, { 'content-type': 'text/html' }).write('<p>'),
    });
    const { crawler, failed } = crawling({ url: (await Service.start(t)).url, leaseMs: 2000 });
    await crawler.run([silent.url, endless.url]);
    assert.deepEqual(failed, Array(2).fill('the lease of 2000 ms ran out; raise leaseMs'));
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
    assert.deepEqual([site.pages, failed], [['/a', '/b', '/c'], ['rule']]);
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
    assert.deepEqual([bodies, failed], [[[7]], []]);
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

  it('reports its status and size, or that the site gave no answer', async (t) => {
    const gateway = await Gateway.start(t, (await Service.start(t)).url);
    const site = await Site.start(t, {
      '/': page('a'.repeat(70_000)),
      '/side': page('abc', {}, 404),
      '/reset': (response) => response.destroy(),
      '/silent': () => undefined,
    });
    const { crawler } = crawling(
      { url: gateway.url, leaseMs: 60_000 },
      {
        maxConcurrency: 1,
        navigationTimeoutSecs: 5,
        async requestHandler({ sendRequest }) {
          await sendRequest({ url: `${site.url}/side` });
        },
      },
    );
    await crawler.run(site.urls(['/', '/reset', '/silent']));
    await until(() => gateway.outcomes.length === 4);
    assert.deepEqual(gateway.outcomes, [
      { status: 200, bytes: 70_000 },
      { status: 404, bytes: 3 },
      { failed: true },
      { failed: true },
    ]);
  });

  it("sends a permit's headers in place of its own, and on no other hop or retry", async (t) => {
    const site = await Site.start(t, {
      '/a': redirect('/unsigned'),
      '/unsigned': redirect('/b'),
      '/b': inTurn(page('', {}, 500), page()),
    });
    const gateway = await Gateway.start(t, (await Service.start(t)).url);
    gateway.addToPermit = (url) => {
      if (url.endsWith('/unsigned') || site.count('/b') > 0) return {};
      const value = new URL(url).pathname;
      return { headers: ['signature', 'Signature-Agent'].map((name) => ({ name, value })) };
    };
    const { crawler, handled } = crawling({ url: gateway.url }, { maxRequestRetries: 1 });
    await crawler.run([{ url: `${site.url}/a`, headers: { SIGNATURE: 'mine' } }]);
    assert.deepEqual(handled, site.urls(['/b']));
    assert.deepEqual(site.sent('signature'), ['/a', 'mine', '/b', 'mine', 'mine', 'mine']);
    assert.deepEqual(site.sent('signature-agent'), ['/a', undefined, '/b', undefined, undefined, undefined]);
  });
});
