/** Loopback sites that note what they were asked, and when. */

import assert from 'node:assert/strict';
import { once } from 'node:events';
import { createServer, type IncomingMessage, type ServerResponse } from 'node:http';
import type { AddressInfo } from 'node:net';
import { setTimeout } from 'node:timers/promises';
import type { Scope } from './service.js';

/** `earlier` is how often the path was asked for before. */
export type Route = (response: ServerResponse, earlier: number, request: IncomingMessage) => unknown;

export function page(html = '', headers: Record<string, string | string[]> = {}, status = 200): Route {
  return (response) => response.writeHead(status, { 'content-type': 'text/html', ...headers }).end(html);
}

export const links = (...paths: string[]): string => paths.map((path) => `<a href="${path}">link</a>`).join('');
export const redirect = (location: string, headers = {}): Route => page('', { location, ...headers }, 302);
export const robots = (...rules: string[]): Route => page(['User-agent: *', ...rules].join('\n'));
export const numbered = (count: number, prefix = '/'): string[] =>
  Array.from({ length: count }, (_, index) => `${prefix}${index}`);

/** Answers with each route in turn, and from then on with the last. */
export function inTurn(...routes: Route[]): Route {
  return (response, earlier, request) => routes[Math.min(earlier, routes.length - 1)]?.(response, earlier, request);
}

export async function until(condition: () => boolean): Promise<void> {
  const deadline = performance.now() + 60_000;
  while (!condition()) {
    assert.ok(performance.now() < deadline, `this never came true: ${condition.toString()}`);
    await setTimeout(10);
  }
}

const SITE_FILES = ['/robots.txt', '/.well-known/tdmrep.json'];
let sitesStarted = 0;

export class Site {
  url = '';
  readonly hits: { path: string; at: number; headers: IncomingMessage['headers'] }[] = [];

  /** Each has an address of its own, since paces are kept by host. Paths without a route are empty pages. */
  static async start(t: Scope, routes: Record<string, Route> = {}): Promise<Site> {
    const site = new Site();
    const server = createServer((request, response) => {
      const path = request.url ?? '';
      const earlier = site.count(path);
      site.hits.push({ path, at: performance.now(), headers: request.headers });
      (routes[path] ?? page())(response, earlier, request);
    });
    sitesStarted += 1;
    const host = `127.1.${Math.floor(sitesStarted / 250)}.${1 + (sitesStarted % 250)}`;
    await once(server.listen(0, host), 'listening');
    t.after(() => server.close().closeAllConnections());
    site.url = `http://${host}:${(server.address() as AddressInfo).port}`;
    return site;
  }

  urls(paths: string[]): string[] {
    return paths.map((path) => this.url + path);
  }

  count(path: string): number {
    return this.hits.filter((hit) => hit.path === path).length;
  }

  /** The paths that crawlers asked for, in order. */
  get pages(): string[] {
    return this.hits.map((hit) => hit.path).filter((path) => !SITE_FILES.includes(path));
  }

  /** What each request for a page held in the header. */
  sent(header: string): unknown[] {
    return this.hits.filter((hit) => !SITE_FILES.includes(hit.path)).map((hit) => hit.headers[header]);
  }

  assertGapsOfAtLeast(ms: number): void {
    const times = this.hits.filter((hit) => !SITE_FILES.includes(hit.path)).map((hit) => hit.at);
    const gaps = times.slice(1).map((time, index) => time - (times[index] as number));
    assert.ok(gaps.length > 0 && Math.min(...gaps) >= ms, `gaps of ${gaps.map(Math.floor).join(', ')} ms`);
  }
}
