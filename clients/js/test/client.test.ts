import assert from 'node:assert/strict';
import { describe, it } from 'node:test';
import { Client, isOutage } from 'robotsd';
import { deferral, mockService } from './gateway.js';
import { Service } from './service.js';
import { numbered, page, robots, type Route, Site } from './sites.js';

const agent = 'ExampleBot';
const reasons = (decisions: { reason: string }[]) => decisions.map((decision) => decision.reason);
const PROBLEM = { 'content-type': 'application/problem+json' };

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
    'a 503': page('{"detail": "the database is unavailable"}', PROBLEM, 503),
    'a 408': page('{"detail": "the body came too slowly"}', PROBLEM, 408),
    'a 429': page('{"detail": "too many calls"}', PROBLEM, 429),
    "a gateway's 404": page('{"detail": "Not Found"}', { 'content-type': 'application/json' }, 404),
    "a gateway's 401": page('<h1>Log in</h1>', {}, 401),
    'a redirect': page('', { location: '/elsewhere' }, 307),
    'a body that breaks off': (response) => response.write('{"results": [', () => response.destroy()),
    'a body that never ends': (response) => response.write('{"results": ['),
    'a web page': page('<h1>Welcome</h1>'),
    null: page('null'),
    'too many results': page(JSON.stringify({ results: [allow, allow] })),
    'a result that contradicts itself': page(JSON.stringify({ results: [{ ...allow, verdict: 'deny' }] })),
  };
  for (const [name, route] of Object.entries(faults)) {
    it(`defers on ${name}`, async (t) => {
      const { url } = await Site.start(t, { '/v1/check': route, '/v1/pages': route });
      const client = new Client({ agent, url, timeoutMs: 2000 });
      const { verdict, allowed, reason } = await client.check(url, { waitMs: 0 });
      assert.deepEqual([verdict, allowed, reason], ['defer', false, 'service_unavailable']);
      assert.ok(isOutage(await client.page({ url, siteFiles: false })));
    });
  }

  it('passes on reasons and fields that it does not know', async (t) => {
    const novel = deferral('eclipse', 5, { until: 'noon' });
    const { url } = await mockService(t, novel);
    assert.deepEqual(await new Client({ agent, url }).check(url), novel);
  });

  it('waits for a turn in one call, for longer than its timeout', async (t) => {
    const client = new Client({ agent, url: (await Service.start(t)).url, timeoutMs: 500 });
    const site = await Site.start(t, { '/robots.txt': robots('Crawl-delay: 2') });
    await client.permits([site.url], { leaseMs: 0 });
    const [decision] = await client.permits([site.url], { waitMs: 0, turnWaitMs: 30_000 });
    assert.ok(decision?.permit);
  });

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
