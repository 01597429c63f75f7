import assert from 'node:assert/strict';
import { it } from 'node:test';
import createClient from 'openapi-fetch';
import type { paths } from 'robotsd';
import { Service } from './service.js';
import { robots, Site } from './sites.js';

it('a client generated from the OpenAPI document calls the service', async (t) => {
  const api = createClient<paths>({ baseUrl: (await Service.start(t)).url });
  const site = await Site.start(t, { '/robots.txt': robots('Disallow: /cart') });
  const agent = 'ExampleBot';

  const check = await api.GET('/v1/check', { params: { query: { agent, url: `${site.url}/cart` } } });
  assert.ok(check.data?.fetch_id);
  assert.deepEqual([check.data.verdict, check.data.rule?.line], ['deny', 2]);

  const record = await api.GET('/v1/fetches/{id}', { params: { path: { id: check.data.fetch_id } } });
  assert.equal(record.data?.outcome, 'fetched');

  const permit = (await api.POST('/v1/permits', { body: { agent, urls: [site.url] } })).data?.results[0]?.permit;
  assert.ok(permit);
  const release = await api.POST('/v1/permits/release', { body: { permits: [{ permit, status: 200 }] } });
  assert.equal(release.data?.results[0]?.outcome, 'released');

  // @ts-expect-error The types refuse what the service refuses.
  const refused = await api.POST('/v1/check', { body: { agent } });
  assert.match(refused.error?.detail ?? '', /urls/);
});
