/** One attempt at a request, with the permits that it takes on the way. */

import type { BaseHttpResponseData, Request } from '@crawlee/http';
import { NotPermitted, PermitEnded, quoted } from '../errors.js';
import type { Lease } from '../lease.js';
import type { Later } from '../turns.js';
import type { PageHeader } from '../wire.js';

/** Sends a request back to its line, so that it holds no slot while it waits. */
export class Postponed extends Error {
  override name = 'Postponed';

  constructor(readonly url: string) {
    super(`robotsd: ${quoted(url)} has to wait; this counts as no retry`);
  }
}

export type Wait = (url: string, signal: AbortSignal, onLater?: (later: Later) => void) => Promise<Lease>;

export class Visit {
  readonly #ending = new AbortController();
  /** Aborts when Crawlee is done with the attempt. */
  readonly signal: AbortSignal = this.#ending.signal;
  /** A permit that was taken for `url` and is not yet in use. */
  lease: Lease | undefined;
  /** Why the request is to fail without a download. */
  refusal: NotPermitted | undefined;
  /** The header lines of the page. */
  headers: PageHeader[] = [];
  /** Set once the attempt is postponed, with what the request said before. */
  #postponed: { url: string; noRetry: boolean } | undefined;

  constructor(
    readonly request: Request,
    private readonly wait: Wait,
    /** The URL that is to be fetched first. */
    readonly url = request.url,
    /** The redirects met so far. After a postponement they are replayed, not fetched again. */
    readonly redirects: BaseHttpResponseData[] = [],
  ) {}

  /** A permit that lasts no longer than the visit. If it does not come by `deadline`, throws `Postponed`. */
  async permit(url: string, deadline = Infinity): Promise<Lease> {
    this.signal.throwIfAborted();
    const held = this.lease;
    this.lease = undefined;
    const fits = held?.isFresh && new URL(held.url).href === url;
    if (!fits) await held?.release();
    const lease = fits ? held : await this.#waitUntil(url, deadline);
    this.signal.addEventListener('abort', () => void lease.release(), { signal: lease.signal });
    return lease;
  }

  async #waitUntil(url: string, deadline: number): Promise<Lease> {
    if (deadline === Infinity) return this.wait(url, this.signal);
    const late = new AbortController();
    const timer = setTimeout(() => late.abort(new Postponed(url)), Math.max(0, deadline - performance.now()));
    try {
      return await this.wait(url, AbortSignal.any([this.signal, late.signal]), ({ sleepMs }) => {
        if (performance.now() + sleepMs > deadline) throw new Postponed(url);
      });
    } finally {
      clearTimeout(timer);
    }
  }

  /** Runs a step of the attempt, and marks the request so that Crawlee treats our errors as they are meant. */
  async run<T>(step: () => T | PromiseLike<T>): Promise<T> {
    try {
      if (this.refusal) throw this.refusal;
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

  /** Ends the attempt and its permits. If it was postponed, returns the one that carries on. */
  end(): Visit | undefined {
    this.#ending.abort(new PermitEnded('this request is over, and takes no more permits'));
    void this.lease?.release();
    if (!this.#postponed) return undefined;
    this.request.noRetry = this.#postponed.noRetry;
    this.request.errorMessages.pop();
    return new Visit(this.request, this.wait, this.#postponed.url, this.redirects);
  }
}
