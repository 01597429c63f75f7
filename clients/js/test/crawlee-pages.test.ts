import assert from 'node:assert/strict';
import { describe, it } from 'node:test';
import { Client } from 'robotsd';
import { agent, crawling } from './crawler.js';
import { Gateway } from './gateway.js';
import { Service } from './service.js';
import { inTurn, links, page, redirect, robots, Site, until } from './sites.js';

describe('a fetched page', { concurrency: 4, timeout: 240_000 }, () => {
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
    assert.deepEqual([site.pages, failed], [['/', '/a'], []]);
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

  const refusals = {
    '/noai': page(`<meta name="robots" content="noai">${links('/a')}`),
    '/escaped': page('<META content="no&#97;i" name=examplebot>'),
    '/reserved': page('<meta name="tdm-reservation" content="1">'),
    '/robots-tag': page('', { 'x-robots-tag': 'noai' }),
    '/usage': page('', { 'content-usage': 'train-ai=n' }),
    '/signal': page('', { 'content-signal': 'ai-train=no' }),
    '/json': page('{}', { 'content-type': 'application/json', 'tdm-reservation': '1' }),
  };

  it('goes to failedRequestHandler, without a retry, if it refuses the purpose', async (t) => {
    const others = { '/search': page('', { 'content-usage': 'search=n' }), '/plain': page() };
    const site = await Site.start(t, { ...refusals, ...others });
    const { url } = await Service.start(t);
    const { crawler, handled, failed } = crawling({ url, purpose: 'train_ai' }, { maxRequestRetries: 3 });
    const paths = Object.keys({ ...refusals, ...others });
    await crawler.run(site.urls(paths));
    assert.deepEqual(handled.sort(), site.urls(['/plain', '/search']));
    assert.deepEqual(
      failed,
      Object.keys(refusals).map(() => 'usage'),
    );
    assert.deepEqual(site.pages.sort(), paths.sort());
  });

  it('reaches the handler if it refuses only other purposes', async (t) => {
    const site = await Site.start(t, refusals);
    const { crawler, handled } = crawling({ url: (await Service.start(t)).url, purpose: 'search' });
    await crawler.run(site.urls(Object.keys(refusals)));
    assert.deepEqual(handled.sort(), site.urls([...Object.keys(refusals), '/a']).sort());
  });

  it('is withheld from sendRequest too if it refuses the purpose', async (t) => {
    const site = await Site.start(t, { ...refusals, '/plain': page('welcome') });
    const bodies: string[] = [];
    const { crawler, failed } = crawling(
      { url: (await Service.start(t)).url, purpose: 'train_ai' },
      { requestHandler: async ({ sendRequest }) => void bodies.push((await sendRequest()).body) },
    );
    await crawler.run(site.urls(['/noai', '/usage', '/plain']).map((url) => ({ url, skipNavigation: true })));
    assert.deepEqual(bodies, ['welcome']);
    assert.deepEqual(failed, ['usage', 'usage']);
  });

  it('is withheld, and not fetched for ever, if a gateway never lets the service read it', async (t) => {
    const gateway = await Gateway.start(t, (await Service.start(t)).url);
    gateway.faults.set('/v1/pages', page('<h1>Request Entity Too Large</h1>', {}, 413));
    const site = await Site.start(t, { '/': page('', { 'x-robots-tag': 'noai', 'set-cookie': 'secret=1' }) });
    const settings = { url: gateway.url, purpose: 'train_ai' } as const;
    const { crawler, handled, failed } = crawling(settings, { requestHandlerTimeoutSecs: 2.5 });
    await crawler.run([site.url]);
    assert.deepEqual(handled, []);
    assert.deepEqual(site.pages, ['/', '/']);
    assert.match(failed.join(), /did not read the directives.*413/);
    assert.deepEqual(gateway.callsTo('/v1/pages')[0]?.headers, [{ name: 'x-robots-tag', value: 'noai' }]);
  });

  it('comes with the decision that allowed its last hop', async (t) => {
    const target = await Site.start(t, { '/robots.txt': robots('Allow: /target') });
    const site = await Site.start(t, { '/': redirect(`${target.url}/target`) });
    const { url } = await Service.start(t);
    const seen: unknown[] = [];
    const { crawler } = crawling(
      { url },
      { requestHandler: ({ robotsd }) => void seen.push(robotsd?.rule?.pattern, robotsd?.fetch_id) },
    );
    await crawler.run([site.url]);
    const { fetch_id } = await new Client({ agent, url }).check(target.url);
    assert.ok(fetch_id);
    assert.deepEqual(seen, ['/target', fetch_id]);
  });
});
