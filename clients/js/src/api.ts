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
  /** How long a call may take beyond the time that the service may wait. By default 10 s. */
  timeoutMs?: number;
}

export interface WaitOptions {
  /** How long the service may wait for a site's files. By default 15 s. */
  waitMs?: number;
}

export interface PermitOptions extends WaitOptions {
  /** How long each permit lasts unless it is released. By default 30 s. */
  leaseMs?: number;
  /** How long the service may wait for any of the URLs to get a permit. By default 0, and at most 5 min. */
  turnWaitMs?: number;
  /** Ends the wait. The call then rejects with the signal's reason. */
  signal?: AbortSignal;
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

  constructor({ agent, url, apiKey, fallback, purpose, timeoutMs = 10_000 }: ApiOptions) {
    if (!agent) throw new TypeError("agent is required: give the crawler's name, such as ExampleBot");
    const { ROBOTSD_URL, ROBOTSD_API_KEY } = process.env;
    this.#transport = new Transport(
      url ?? (ROBOTSD_URL || 'http://127.0.0.1:9309'),
      (apiKey ?? ROBOTSD_API_KEY)?.trim(),
      timeoutMs,
    );
    this.#caller = { agent, fallback };
    this.#purpose = purpose;
  }

  /** May the URL be fetched? Touches no pacing. */
  async check(url: string | URL, options?: WaitOptions): Promise<Decision> {
    const [decision] = await this.checkMany([url], options);
    return decision as Decision;
  }

  /** One decision per URL, in order, for any number of URLs. */
  async checkMany(urls: Iterable<string | URL>, { waitMs = DEFAULT_WAIT_MS }: WaitOptions = {}): Promise<Decision[]> {
    return inBatches(sendableList(urls), (batch) => {
      const body = { ...this.#caller, purpose: this.#purpose, urls: batch, wait_ms: waitMs };
      return this.#transport.postBatch('/v1/check', body, batch.length, { waitMs, isAnswer: isDecision });
    });
  }

  /** Like `checkMany`, but an `allow` carries a permit: fetch now, stop when the lease ends, and release it. */
  async permits(
    urls: Iterable<string | URL>,
    { waitMs = DEFAULT_WAIT_MS, leaseMs, turnWaitMs = 0, signal }: PermitOptions = {},
  ): Promise<Decision[]> {
    const list = sendableList(urls);
    return inBatches(list, (batch) => {
      // A list that needs several calls waits in none, or the permits of one would run out during the next.
      const turn_wait_ms = batch.length === list.length ? turnWaitMs : 0;
      const question = { ...this.#caller, purpose: this.#purpose, urls: batch };
      const body = { ...question, wait_ms: waitMs, lease_ms: leaseMs, turn_wait_ms };
      const call = { waitMs: waitMs + turn_wait_ms, signal, isAnswer: isPermitDecision };
      return this.#transport.postBatch('/v1/permits', body, batch.length, call);
    });
  }

  /** Ends permits. After an outage it is safe to send them again. */
  release(releases: Iterable<Release>): Promise<(Schemas['ReleaseResult'] | Outage)[]> {
    return inBatches(releases, (permits) =>
      this.#transport.postBatch('/v1/permits/release', { permits }, permits.length, { isAnswer: isReleaseResult }),
    );
  }

  /** What a fetched page says about indexing, following and use. */
  page(
    { url, headers, html, siteFiles }: Page,
    { waitMs = DEFAULT_WAIT_MS }: WaitOptions = {},
  ): Promise<PageResult | Outage> {
    const wait_ms = siteFiles === false ? 0 : waitMs;
    const page = { url: sendable(url), headers, html: html?.toWellFormed() };
    const body = { ...this.#caller, ...page, site_files: siteFiles, wait_ms };
    return this.#transport.post('/v1/pages', body, { waitMs: wait_ms, isAnswer: isPageResult });
  }
}

function sendableList(urls: Iterable<string | URL>): string[] {
  if (typeof urls === 'string') throw new TypeError('urls must be a list, not one string');
  return Array.from(urls, sendable);
}

/** Keeps one URL from spoiling its batch. One that is too long stays too long, and is denied. */
function sendable(url: string | URL): string {
  return String(url)
    .slice(0, MAX_URL_BYTES + 1)
    .toWellFormed();
}
