import assert from 'node:assert/strict';
import { describe, it } from 'node:test';
import { Client, isOutage, NotPermitted, type Permit } from 'robotsd';
import { Service } from './service.js';
import { inTurn, mockService, NO_SUCH_HOST, numbered, page, robots, type Route, Site, until } from './sites.js';

const agent = 'ExampleBot';
const reasons = (decisions: { reason: string }[]) => decisions.map((decision) => decision.reason);
const get = (client: Client, url: string) => client.withPermit(url, ({ signal }) => fetch(url, { signal }));
const refusedFor = (reason: string, cause?: string) => (error: unknown) =>
  error instanceof NotPermitted && error.decision.reason === reason && error.decision.cause === cause;

describe('the client', { concurrency: 4, timeout: 120_000 }, () => {
  it('checks URLs in order, and a bad one spoils no other', async (t) => {
    const client = new Client({ agent, url: (await Service.start(t)).url });
    const site = await Site.start(t, { '/robots.txt': robots('Disallow: /cart') });
    assert.equal((await client.check(new URL('/cart', site.url))).rule?.pattern, '/cart');
    const urls = ['nonsense', ...site.urls(['/cart', '/\ud800', `/${'a'.repeat(17 << 20)}`, '/'])];
    assert.deepEqual(reasons(await client.checkMany(urls)), [
      'invalid_url',
      'rule',
      'no_matching_rule',
      'invalid_url',
      'no_matching_rule',
    ]);
  });

  it('splits batches that are past the limits of count and of size', async (t) => {
    const client = new Client({ agent, url: (await Service.start(t)).url });
    const site = await Site.start(t, { '/robots.txt': robots('Disallow: /*7$') });
    for (const paths of [numbered(20_001), numbered(1100, `/${'a'.repeat(16_000)}`)]) {
      const allowed = (await client.checkMany(site.urls(paths))).map((decision) => decision.allowed);
      assert.deepEqual(
        allowed,
        paths.map((path) => !path.endsWith('7')),
      );
    }
  });

  it('takes and releases permits, and reads pages', async (t) => {
    const client = new Client({ agent, url: (await Service.start(t)).url });
    const site = await Site.start(t);
    const [first, second] = await client.permits(site.urls(['/a', '/b']), { leaseMs: 600_000 });
    assert.ok(first?.permit);
    assert.equal(second?.reason, 'paced');
    const release = { permit: first.permit, status: 200 };
    assert.deepEqual(await client.release([release, release]), [{ outcome: 'released' }, { outcome: 'repeated' }]);
    const result = await client.page({
      url: site.url,
      html: '<meta name=robots content=nofollow>\ud800',
      siteFiles: false,
    });
    assert.ok(!isOutage(result));
    assert.deepEqual([result.index, result.follow], [true, false]);
  });

  const allow = { verdict: 'allow', allowed: true, reason: 'rule' };
  const faults: Record<string, Route> = {
    'a closed connection': (response) => response.destroy(),
    silence: () => undefined,
    'a 500 that says allow': page(JSON.stringify({ results: [allow] }), {}, 500),
    'a 503': page('{"detail": "the database is unavailable"}', {}, 503),
    'a web page': page('<h1>Welcome</h1>'),
    null: page('null'),
    'too many results': page(JSON.stringify({ results: [allow, allow] })),
    'a result that contradicts itself': page(JSON.stringify({ results: [{ ...allow, verdict: 'deny' }] })),
  };
  for (const [name, route] of Object.entries(faults)) {
    it(`defers on ${name}`, async (t) => {
      const { url } = await Site.start(t, { '/v1/check': route, '/v1/pages': route });
      const client = new Client({ agent, url, timeoutMs: name === 'silence' ? 100 : undefined });
      const { verdict, allowed, reason } = await client.check(url, { waitMs: 0 });
      assert.deepEqual([verdict, allowed, reason], ['defer', false, 'service_unavailable']);
      assert.ok(isOutage(await client.page({ url, siteFiles: false })));
    });
  }

  it('defers on an allow that lacks its permit', async (t) => {
    const { url } = await mockService(t, allow);
    assert.deepEqual(reasons(await new Client({ agent, url }).permits([url])), ['service_unavailable']);
  });

  it('names a wrong key, agent or address', async (t) => {
    const secret = 'a-secret-that-is-long-enough-to-pass';
    const { url } = await Service.start(t, { ROBOTSD_API_KEYS: `fleet:crawler:${secret}` });
    const check = (options: object) => new Client({ agent, url, apiKey: secret, ...options }).check('nonsense');
    assert.equal((await check({ apiKey: `${secret}\r\n`, url: `${url}/` })).reason, 'invalid_url');
    await assert.rejects(check({ apiKey: 'wrong' }), {
      name: 'RobotsdError',
      status: 401,
      message: /key is not known/,
    });
    await assert.rejects(check({ agent: 'Mozilla/5.0 (X11)' }), { status: 400, message: /agent/ });
    assert.throws(() => check({ url: 'localhost:9309' }), /ROBOTSD_URL/);
  });
});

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
    await get(client, returned.url);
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

  it('outwaits a 503 on robots.txt, but not beyond its patience', async (t) => {
    const service = await Service.start(t);
    const down = page('', {}, 503);
    const [shaky, dead] = [
      await Site.start(t, { '/robots.txt': inTurn(down, robots()) }),
      await Site.start(t, { '/robots.txt': down }),
    ];
    assert.equal((await get(new Client({ agent, url: service.url }), shaky.url)).status, 200);
    const hasty = new Client({ agent, url: service.url, patienceMs: 200 });
    await assert.rejects(get(hasty, dead.url), refusedFor('unreachable', 'status'));
    await service.kill();
    await assert.rejects(get(hasty, shaky.url), refusedFor('service_unavailable'));
  });

  it('gives up at once on a host that does not exist', async (t) => {
    const { url, batches } = await mockService(t, NO_SUCH_HOST);
    await assert.rejects(
      get(new Client({ agent, url }), 'http://gone.localhost/'),
      refusedFor('unreachable', 'no_such_host'),
    );
    assert.equal(batches.length, 1);
  });

  it('polls once for all callers of a host, and stops when told to', async (t) => {
    const { url, batches } = await mockService(t, {
      verdict: 'defer',
      allowed: false,
      reason: 'paced',
      retry_after_ms: 10,
    });
    const [client, stop] = [new Client({ agent, url }), new AbortController()];
    const waits = numbered(5, `${url}/`).map((one) =>
      client.withPermit(one, () => assert.fail(), { signal: stop.signal }),
    );
    await until(() => batches.length >= 5);
    stop.abort(new Error('enough'));
    await Promise.all(waits.map((wait) => assert.rejects(wait, /enough/)));
    assert.deepEqual(new Set(batches.flat()), new Set([`${url}/0`]));
  });
});
