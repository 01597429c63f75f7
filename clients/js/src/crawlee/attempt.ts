/** One attempt at a request, with the permits that it takes on the way. */

import type { BaseHttpResponseData, Request } from '@crawlee/http';
import type { PermitAcquirer } from '../acquirer.js';
import { NotPermitted, PermitEnded } from '../errors.js';
import type { Lease } from '../lease.js';
import { asSent, quoted } from '../urls.js';
import type { Decision } from '../wire.js';

/** Sends a request back to the queue of `url`'s origin, so that it holds none of Crawlee's slots while it waits. */
export class Postponed extends Error {
  override name = 'Postponed';

  constructor(readonly url: string) {
    super(`robotsd: ${quoted(url)} has to wait; this counts as no retry`);
  }
}

export class Attempt {
  readonly #ending = new AbortController();
  /** Aborts when Crawlee is done with the attempt. */
  readonly signal: AbortSignal = this.#ending.signal;
  /** The permit that the scheduler took for `url`, until a download uses it. */
  unusedLease: Lease | undefined;
  /** Why the request is to fail without a download. */
  denial: NotPermitted | undefined;
  /** The `allow` of the page, which after redirects is that of the last hop. */
  decision: Decision | undefined;
  /** The page's response, once its headers have come. */
  response: BaseHttpResponseData | undefined;
  readonly #leases: Lease[] = [];
  /** Set once the attempt is postponed, with the value that `request.noRetry` had before. */
  #postponed: { url: string; noRetry: boolean } | undefined;

  constructor(
    readonly request: Request,
    private readonly acquirer: PermitAcquirer,
    /** The URL that is to be fetched first. */
    readonly url = request.url,
    /** The redirects met so far. After a postponement they are replayed, not fetched again. */
    readonly redirects: BaseHttpResponseData[] = [],
  ) {}

  /** A permit that lasts no longer than the attempt. With a `deadline`, a longer wait throws `Postponed`. */
  async permit(url: string, deadline?: number): Promise<Lease> {
    this.signal.throwIfAborted();
    const lease = (await this.#takeUnusedLease(url)) ?? (await this.#acquire(url, deadline));
    this.#leases.push(lease);
    return lease;
  }

  /** Runs a step of the attempt, and marks the request so that Crawlee treats our errors as they are meant. */
  async run<T>(step: () => T | PromiseLike<T>): Promise<T> {
    try {
      if (this.denial) throw this.denial;
      return await step();
    } catch (error) {
      if (this.signal.aborted) throw error;
      if (error instanceof NotPermitted) this.request.noRetry = true;
      if (error instanceof Postponed) {
        this.#postponed = { url: error.url, noRetry: this.request.noRetry };
        this.request.noRetry = false;
        // Crawlee adds one before it reclaims the request.
        this.request.retryCount -= 1;
      }
      throw error;
    }
  }

  /** Ends the attempt and its permits. If it was postponed, returns the attempt that carries on. */
  end(): Attempt | undefined {
    this.#ending.abort(new PermitEnded('this request is over, and takes no more permits'));
    void this.unusedLease?.release();
    for (const lease of this.#leases) void lease.release();
    if (!this.#postponed) return undefined;
    this.request.noRetry = this.#postponed.noRetry;
    this.request.errorMessages.pop();
    return new Attempt(this.request, this.acquirer, this.#postponed.url, this.redirects);
  }

  /** It is of no use if it has grown old, or if a hook has changed the URL. */
  async #takeUnusedLease(url: string): Promise<Lease | undefined> {
    const lease = this.unusedLease;
    this.unusedLease = undefined;
    if (lease?.isFresh && asSent(lease.url) === url) return lease;
    await lease?.release();
    return undefined;
  }

  async #acquire(url: string, deadline?: number): Promise<Lease> {
    try {
      return await this.acquirer.acquire(url, this.signal, deadline);
    } catch (error) {
      const isDeferred = error instanceof NotPermitted && error.decision.verdict === 'defer';
      throw isDeferred && deadline !== undefined ? new Postponed(url) : error;
    }
  }
}
