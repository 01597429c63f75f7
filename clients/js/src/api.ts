/** The service's calls, one method each. */

import { inBatches } from './batches.js';
import { Transport } from './transport.js';
import { isDecision, isPageResult, isPermitDecision, isReleaseResult } from './wire.js';
import type { Decision, Outage, PageHeader, PageResult, Purpose, Release, Schemas } from './wire.js';

const MAX_URL_BYTES = 16 << 10;
/** Sent as `wait_ms`, so that the client knows how long a reply may take. */
const DEFAULT_WAIT_MS = 15_000;

export interface ApiOptions {
  /** The crawler's name, or its whole User-Agent header. */
  agent: string;
  /** The service. By default `ROBOTSD_URL`, else `http://127.0.0.1:9309`. */
  url?: string;
  /** By default `ROBOTSD_API_KEY`. */
  apiKey?: string;
  /** Names to try, in order, before `*`. */
  fallback?: string[];
  /** What the pages are wanted for. A URL whose site refuses that is denied. */
  purpose?: Purpose;
  /** How long a call may take beyond its `waitMs`. By default 10 s. */
  timeoutMs?: number;
}

export interface WaitOptions {
  /** How long the service may wait for a site's files. By default 15 s. */
  waitMs?: number;
}

/** A page that the caller has fetched. */
export interface Page {
  url: string;
  /** One item per header line. */
  headers?: PageHeader[];
  html?: string;
  /** With false, the site's robots.txt and tdmrep.json are not consulted. */
  siteFiles?: boolean;
}

export class Api {
  readonly #transport: Transport;
  readonly #caller: Pick<ApiOptions, 'agent' | 'fallback'>;
  readonly #purpose: Purpose | undefined;
  readonly #timeoutMs: number;

  constructor({ agent, url, apiKey, fallback, purpose, timeoutMs = 10_000 }: ApiOptions) {
    if (!agent) throw new TypeError("agent is required: give the crawler's name, such as ExampleBot");
    const { ROBOTSD_URL, ROBOTSD_API_KEY } = process.env;
    this.#transport = new Transport(
      url ?? (ROBOTSD_URL || 'http://127.0.0.1:9309'),
      (apiKey ?? ROBOTSD_API_KEY)?.trim(),
    );
    this.#caller = { agent, fallback };
    this.#purpose = purpose;
    this.#timeoutMs = timeoutMs;
  }

  /** May the URL be fetched? Touches no pacing. */
  async check(url: string | URL, options?: WaitOptions): Promise<Decision> {
    const [decision] = await this.checkMany([url], options);
    return decision as Decision;
  }

  /** One decision per URL, in order, for any number of URLs. */
  checkMany(urls: Iterable<string | URL>, { waitMs }: WaitOptions = {}): Promise<Decision[]> {
    return this.#decide('/v1/check', urls, isDecision, waitMs);
  }

  /** Like `checkMany`, but an `allow` carries a permit: fetch now, stop when the lease ends, and release it. */
  permits(
    urls: Iterable<string | URL>,
    { waitMs, leaseMs }: WaitOptions & { leaseMs?: number } = {},
  ): Promise<Decision[]> {
    return this.#decide('/v1/permits', urls, isPermitDecision, waitMs, leaseMs);
  }

  /** Ends permits. After an outage it is safe to send them again. */
  release(releases: Iterable<Release>): Promise<(Schemas['ReleaseResult'] | Outage)[]> {
    return inBatches(releases, (permits) =>
      this.#transport.postBatch('/v1/permits/release', { permits }, this.#timeoutMs, permits.length, isReleaseResult),
    );
  }

  /** What a fetched page says about indexing, following and use. */
  page(
    { url, headers, html, siteFiles }: Page,
    { waitMs = DEFAULT_WAIT_MS }: WaitOptions = {},
  ): Promise<PageResult | Outage> {
    const wait_ms = siteFiles === false ? 0 : waitMs;
    const body = {
      ...this.#caller,
      url: sendable(url),
      headers,
      html: html?.toWellFormed(),
      site_files: siteFiles,
      wait_ms,
    };
    return this.#transport.post('/v1/pages', body, this.#timeoutMs + wait_ms, isPageResult);
  }

  async #decide(
    route: '/v1/check' | '/v1/permits',
    all: Iterable<string | URL>,
    isResult: (value: unknown) => value is Decision,
    wait_ms = DEFAULT_WAIT_MS,
    lease_ms?: number,
  ): Promise<Decision[]> {
    if (typeof all === 'string') throw new TypeError('urls must be a list, not one string');
    const question = { ...this.#caller, purpose: this.#purpose, wait_ms, lease_ms };
    return inBatches(Array.from(all, sendable), (urls) =>
      this.#transport.postBatch(route, { ...question, urls }, this.#timeoutMs + wait_ms, urls.length, isResult),
    );
  }
}

/** Keeps one URL from spoiling its batch. One that is too long stays too long, and is denied. */
function sendable(url: string | URL): string {
  return String(url)
    .slice(0, MAX_URL_BYTES + 1)
    .toWellFormed();
}
