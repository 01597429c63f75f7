/** Servers that stand between a client and the service, or in its place. */

import { json } from 'node:stream/consumers';
import type { Release } from 'robotsd';
import type { Scope } from './service.js';
import { type Route, Site } from './sites.js';

interface Call {
  path: string;
  body: { urls?: string[]; turn_wait_ms?: number; permits?: Release[]; headers?: { name: string }[] };
}

/** Passes calls on to the real service and notes them. A test can answer some itself, or add to the permits. */
export class Gateway {
  url = '';
  readonly calls: Call[] = [];
  /** By path: what to answer in the service's place. */
  readonly faults = new Map<string, Route>();
  /** Fields to add to the decision that carries a permit for the URL. */
  addToPermit: (url: string) => object = () => ({});

  static async start(t: Scope, serviceUrl: string): Promise<Gateway> {
    const gateway = new Gateway();
    const forward: Route = async (response, earlier, request) => {
      const call = { path: request.url ?? '', body: (await json(request)) as Call['body'] };
      gateway.calls.push(call);
      const fault = gateway.faults.get(call.path);
      if (fault) return fault(response, earlier, request);
      const hungUp = new AbortController();
      response.on('close', () => hungUp.abort());
      return gateway.#forward(serviceUrl, call, hungUp.signal).then(
        (text) => response.end(text),
        () => response.destroy(),
      );
    };
    const routes = { '/v1/permits': forward, '/v1/permits/release': forward, '/v1/pages': forward };
    gateway.url = (await Site.start(t, routes)).url;
    return gateway;
  }

  callsTo(path: string): Call['body'][] {
    return this.calls.filter((call) => call.path === path).map((call) => call.body);
  }

  /** What each release said about its download. */
  get outcomes(): object[] {
    const releases = this.callsTo('/v1/permits/release').flatMap((body) => body.permits ?? []);
    return releases.map((release) => Object.fromEntries(Object.entries(release).filter(([key]) => key !== 'permit')));
  }

  async #forward(serviceUrl: string, { path, body }: Call, signal: AbortSignal): Promise<string> {
    const headers = { 'content-type': 'application/json' };
    const reply = await fetch(serviceUrl + path, { method: 'POST', headers, body: JSON.stringify(body), signal });
    const answer = (await reply.json()) as { results?: { permit?: string }[] };
    for (const [index, url] of body.urls?.entries() ?? []) {
      const decision = answer.results?.[index];
      if (decision?.permit) Object.assign(decision, this.addToPermit(url));
    }
    return JSON.stringify(answer);
  }
}

/** A stand-in for the service that gives one decision on every URL, and notes each batch. */
export async function mockService(t: Scope, decision: object): Promise<{ url: string; batches: string[][] }> {
  const batches: string[][] = [];
  const decide: Route = async (response, _, request) => {
    const { urls } = (await json(request)) as { urls: string[] };
    batches.push(urls);
    response.end(JSON.stringify({ results: urls.map(() => decision) }));
  };
  const { url } = await Site.start(t, { '/v1/check': decide, '/v1/permits': decide });
  return { url, batches };
}

export function deferral(reason: string, retryAfterMs: number, fields: object = {}): object {
  return { verdict: 'defer', allowed: false, reason, retry_after_ms: retryAfterMs, ...fields };
}

/** The answer about a site whose first and latest failures are `seconds` apart. */
export function unreachable(cause: string, seconds: number, retryAfterMs = 10): object {
  const times = { failing_since: new Date(0).toISOString(), last_failed_at: new Date(seconds * 1000).toISOString() };
  return deferral('unreachable', retryAfterMs, { cause, ...times });
}
