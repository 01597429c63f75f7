import assert from 'node:assert/strict';
import { once } from 'node:events';
import { describe, it } from 'node:test';
import { Client, NotPermitted, type Permit } from 'robotsd';
import { deferral, Gateway, mockService } from './gateway.js';
import { Service } from './service.js';
import { inTurn, numbered, page, redirect, robots, Site, until } from './sites.js';

const agent = 'ExampleBot';
const get = (client: Client, url: string) => client.withPermit(url, ({ fetch }) => fetch());
const refusedFor = (reason: string) => (error: unknown) =>
  error instanceof NotPermitted && error.decision.reason === reason;

describe('withPermit', { concurrency: 4, timeout: 120_000 }, () => {
  it('keeps the delay among clients, and fetches nothing denied', async (t) => {
    const { url } = await Service.start(t);
    const site = await Site.start(t, { '/robots.txt': robots('Crawl-delay: 0.1', 'Disallow: /cart') });
    const clients = [new Client({ agent, url }), new Client({ agent, url })] as const;
    await assert.rejects(get(clients[0], `${site.url}/cart`), refusedFor('rule'));
    await Promise.all(clients.flatMap((client) => site.urls(numbered(3)).map((one) => get(client, one))));
    assert.deepEqual(site.pages.sort(), ['/0', '/0', '/1', '/1', '/2', '/2']);
    site.assertGapsOfAtLeast(100);
  });

  it("keeps a URL's credentials out of its error message", async (t) => {
    const client = new Client({ agent, url: (await Service.start(t)).url });
    const site = await Site.start(t, { '/robots.txt': robots('Disallow: /') });
    await assert.rejects(get(client, `${site.url.replace('//', '//me:se@cret@')}/a@b`), {
      message: `robotsd denies "${site.url}/a@b": rule`,
    });
  });

  it('reports a 429, whether it is returned or noted before a failure', async (t) => {
    const client = new Client({ agent, url: (await Service.start(t)).url });
    const returned = await Site.start(t, { '/': page('', { 'retry-after': '3600' }, 429) });
    await client.withPermit(returned.url, ({ signal }) => fetch(returned.url, { signal }));
    const noted = await Site.start(t);
    const fail = ({ report }: Permit) => {
      report(429, '3600');
      throw new Error('mine');
    };
    await assert.rejects(client.withPermit(noted.url, fail), /mine/);
    const waits = (await client.permits([returned.url, noted.url])).map((decision) => decision.retry_after_ms ?? 0);
    assert.ok(Math.min(...waits) > 3_000_000, waits.join());
  });

  it('aborts a download when the lease ends', async (t) => {
    const client = new Client({ agent, url: (await Service.start(t)).url, leaseMs: 1000 });
    const site = await Site.start(t, { '/': () => undefined });
    await assert.rejects(get(client, site.url), { name: 'PermitEnded', message: /ran out/ });
  });

  it('releases a permit once the service is back', async (t) => {
    const service = await Service.start(t);
    const client = new Client({ agent, url: service.url, leaseMs: 600_000 });
    const site = await Site.start(t);
    await client.withPermit(site.url, () => service.kill());
    await service.resume();
    assert.equal((await get(client, site.url)).status, 200);
  });

  it('keeps its whole lease after a wait that is longer than the lease', async (t) => {
    const gateway = await Gateway.start(t, (await Service.start(t)).url);
    const client = new Client({ agent, url: gateway.url, leaseMs: 3000 });
    const site = await Site.start(t, { '/robots.txt': robots('Crawl-delay: 3.5') });
    for (const url of site.urls(['/a', '/b'])) assert.equal((await get(client, url)).status, 200);
    assert.equal(gateway.callsTo('/v1/permits').length, 2);
  });

  it('reports the size of a page, and a site that gives no answer, but not a download that is called off', async (t) => {
    const gateway = await Gateway.start(t, (await Service.start(t)).url);
    const client = new Client({ agent, url: gateway.url });
    const stop = new AbortController();
    const site = await Site.start(t, {
      '/': page('hello', { 'content-length': '5' }),
      '/huge': (response) => response.writeHead(200, { 'content-length': '9'.repeat(18) }).flushHeaders(),
      '/reset': (response) => response.destroy(),
      '/slow': () => stop.abort(new Error('enough')),
    });
    for (const url of site.urls(['/', '/huge'])) await get(client, url);
    await assert.rejects(get(client, `${site.url}/reset`), /fetch failed/);
    await assert.rejects(
      client.withPermit(`${site.url}/slow`, ({ fetch }) => fetch(), stop),
      /enough/,
    );
    assert.deepEqual(gateway.outcomes, [
      { status: 200, retry_after: null, bytes: 5 },
      { status: 200, retry_after: null },
      { failed: true },
      {},
    ]);
  });

  it("sends a permit's headers in place of its own, and follows no redirect with them", async (t) => {
    const gateway = await Gateway.start(t, (await Service.start(t)).url);
    gateway.addToPermit = () => ({ headers: [{ name: 'Signature', value: 'theirs' }] });
    const site = await Site.start(t, { '/': redirect('/next') });
    const headers = { SIGNATURE: 'mine', 'accept-language': 'fi' };
    const client = new Client({ agent, url: gateway.url });
    const response = await client.withPermit(site.url, ({ fetch }) => fetch({ headers, redirect: 'follow' }));
    assert.equal(response.status, 302);
    assert.deepEqual([site.sent('signature'), site.sent('accept-language')], [['theirs'], ['fi']]);
  });

  it('takes a new permit if most of the lease is gone when it arrives', async (t) => {
    const gateway = await Gateway.start(t, (await Service.start(t)).url);
    gateway.addToPermit = () => (gateway.outcomes.length === 0 ? { lease_ms: 0 } : {});
    const site = await Site.start(t);
    assert.equal((await get(new Client({ agent, url: gateway.url }), site.url)).status, 200);
    assert.deepEqual([site.pages, gateway.outcomes.length], [['/'], 2]);
  });

  it('sends a release again, although its lease has ended', async (t) => {
    const gateway = await Gateway.start(t, (await Service.start(t)).url);
    const site = await Site.start(t);
    gateway.faults.set('/v1/permits/release', page('', {}, 502));
    await new Client({ agent, url: gateway.url, leaseMs: 1000 }).withPermit(site.url, ({ signal }) =>
      once(signal, 'abort'),
    );
    await until(() => gateway.outcomes.length > 1);
  });

  it('outlasts one failure of robots.txt however short its patience, but not an outage', async (t) => {
    const service = await Service.start(t);
    const shaky = await Site.start(t, { '/robots.txt': inTurn(page('', {}, 503), robots()) });
    const hasty = new Client({ agent, url: service.url, patienceMs: 0 });
    assert.equal((await get(hasty, shaky.url)).status, 200);
    await service.kill();
    await assert.rejects(get(hasty, shaky.url), refusedFor('service_unavailable'));
  });

  it('gives up at once on a pause that is longer than its patience', async (t) => {
    const client = new Client({ agent, url: (await Service.start(t)).url });
    const site = await Site.start(t, { '/': page('', { 'retry-after': '3600' }, 429) });
    await get(client, site.url);
    await assert.rejects(get(client, site.url), refusedFor('paced'));
  });

  it('asks once for all callers of a host, and stops when told to', async (t) => {
    const { url, batches } = await mockService(t, deferral('paced', 10));
    const client = new Client({ agent, url });
    const stop = new AbortController();
    const waits = numbered(5, `${url}/`).map((one) =>
      client.withPermit(one, () => assert.fail(), { signal: stop.signal }),
    );
    await until(() => batches.length >= 5);
    stop.abort(new Error('enough'));
    await Promise.all(waits.map((wait) => assert.rejects(wait, /enough/)));
    assert.deepEqual(new Set(batches.flat()), new Set([`${url}/0`]));
  });
});
