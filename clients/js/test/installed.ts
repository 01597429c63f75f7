/** Run by .ci/js against the packed package, outside the checkout. */

import assert from 'node:assert/strict';
import { it } from 'node:test';
import { CheerioCrawler } from '@crawlee/cheerio';
import { Client } from 'robotsd';
import { withRobotsd } from 'robotsd/crawlee';
import { Service } from './service.js';
import { robots, Site } from './sites.js';

it('the installed package checks and crawls', { timeout: 120_000 }, async (t) => {
  const settings = { agent: 'ExampleBot', url: (await Service.start(t)).url };
  const site = await Site.start(t, { '/robots.txt': robots('Disallow: /cart') });
  assert.equal((await new Client(settings).check(`${site.url}/cart`)).verdict, 'deny');

  const Crawler = withRobotsd(CheerioCrawler, settings);
  await new Crawler({ requestHandler: ({ $ }) => assert.equal($('a').length, 0) }).run(site.urls(['/', '/cart']));
  assert.deepEqual(site.pages, ['/']);
});
