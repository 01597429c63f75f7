import assert from 'node:assert/strict';
import { execFile } from 'node:child_process';
import { it } from 'node:test';
import { setTimeout } from 'node:timers/promises';
import { fileURLToPath } from 'node:url';
import { promisify } from 'node:util';
import { Service, subfolder } from './service.js';
import { inTurn, links, numbered, page, redirect, robots, Site, until } from './sites.js';

const CRAWLER = fileURLToPath(new URL('crawl.js', import.meta.url));

it(
  'two Crawlee processes are polite as one, and lose nothing to a 503 or a restart',
  { timeout: 240_000 },
  async (t) => {
    const service = await Service.start(t);
    const rules = robots('Crawl-delay: 0.2', 'Disallow: /private');
    const pages = numbered(6);
    const routes = {
      '/': page(links('/private/a', '/moved', '/trap', ...pages)),
      '/moved': redirect('/target'),
      '/trap': redirect('/private/b'),
    };
    const down = page('', {}, 503);
    const steady = await Site.start(t, { ...routes, '/robots.txt': rules });
    const shaky = await Site.start(t, { ...routes, '/robots.txt': inTurn(down, down, rules) });
    const sites = [steady, shaky];
    const urls = (paths: string[]) => sites.flatMap((site) => site.urls(paths)).sort();

    const crawl = async () => {
      const env = {
        ...process.env,
        ROBOTSD_URL: service.url,
        CRAWLEE_STORAGE_DIR: subfolder(),
        CRAWLEE_LOG_LEVEL: 'OFF',
      };
      const { stdout } = await promisify(execFile)(process.execPath, [CRAWLER, ...urls(['/'])], {
        env,
        signal: t.signal,
      });
      return JSON.parse(stdout) as { handled: string[]; failed: string[] };
    };
    const restart = async () => {
      await until(() => sites.every((site) => site.pages.length >= 3));
      await service.kill();
      assert.ok(shaky.pages.length < 20, 'the crawl was over before the restart');
      await setTimeout(1000);
      await service.resume();
    };
    const [first, second] = await Promise.all([crawl(), crawl(), restart()]);

    for (const { handled, failed } of [first, second]) {
      assert.deepEqual(handled.sort(), urls(['/', '/moved', ...pages]));
      assert.deepEqual(failed.sort(), urls(['/trap']));
    }
    const fetched = ['/', '/moved', '/target', '/trap', ...pages];
    for (const site of sites) {
      assert.deepEqual(site.pages.sort(), [...fetched, ...fetched].sort());
      site.assertGapsOfAtLeast(200);
    }
    assert.equal(steady.count('/robots.txt'), 1);
    assert.deepEqual(
      shaky.hits.slice(0, 3).map((hit) => hit.path),
      Array(3).fill('/robots.txt'),
    );
    assert.equal(shaky.count('/robots.txt'), 3);
  },
);
