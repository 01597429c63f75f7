/** A permit, from its grant to its release. */

import { PermitEnded } from './errors.js';
import type { ReleaseSender } from './releases.js';
import type { Decision, Release } from './wire.js';

/** What the holder of a permit is given. */
export interface Permit {
  /** The `allow` that came with it. Send its `headers`, if it has any, with this one request. */
  readonly decision: Decision;
  /** Aborts when the permit ends. Pass it to the download. */
  readonly signal: AbortSignal;
  /** Fetches the URL with the permit's headers and signal, follows no redirect, and reports the outcome. */
  readonly fetch: (init?: RequestInit) => Promise<Response>;
  /** Notes how the site answered. A 429 or 503 pauses the host for the whole fleet. */
  readonly report: (status: number, retryAfter?: string | null, bytes?: number) => void;
  /** Notes that the site gave no answer. Three such failures in a row pause the host. */
  readonly reportFailure: () => void;
}

export class Lease implements Permit {
  readonly #ending = new AbortController();
  readonly signal: AbortSignal = this.#ending.signal;
  /** What the release will tell the service about the download. */
  outcome: Omit<Release, 'permit'> = {};
  readonly #leaseMs: number;
  readonly #endsAt: number;
  readonly #expiry: NodeJS.Timeout;
  #released: Promise<void> | undefined;

  constructor(
    readonly url: string,
    readonly decision: Decision,
    asked: { at: number; leaseMs: number },
    private readonly releases: ReleaseSender,
  ) {
    this.#leaseMs = asked.leaseMs;
    // The service started the lease between the question and the answer. After a long wait for the turn that was
    // just now, less the answer's way back, for which a tenth of the lease is allowed, and a second at most.
    const grantedAt = Math.max(asked.at, performance.now() - Math.min(this.#leaseMs / 10, 1000));
    // The answer states what is left, which after a slow write is less than was asked for.
    this.#endsAt = grantedAt + (decision.lease_ms ?? 0);
    const expire = () => this.#ending.abort(new PermitEnded(`the lease of ${this.#leaseMs} ms ran out; raise leaseMs`));
    this.#expiry = setTimeout(expire, Math.max(0, this.#endsAt - performance.now()));
  }

  /** Whether enough of it is left to start a download. */
  get isFresh(): boolean {
    return !this.signal.aborted && this.#endsAt - performance.now() > this.#leaseMs / 2;
  }

  readonly fetch = async (init: RequestInit = {}): Promise<Response> => {
    const signal = either(init.signal, this.signal);
    signal.throwIfAborted();
    const request = new Request(this.url, { ...init, signal, redirect: 'manual' });
    for (const { name, value } of this.decision.headers ?? []) request.headers.set(name, value);
    try {
      // The signal is named again because Node.js stops following that of a `Request` once it is garbage.
      const response = await fetch(request, { signal });
      this.reportResponse(response);
      return response;
    } catch (error) {
      if (!isCancelled(init.signal)) this.reportFailure();
      throw error;
    }
  };

  readonly report = (status: number, retryAfter?: string | null, bytes?: number): void => {
    this.outcome = { status, retry_after: retryAfter, bytes: isByteCount(bytes) ? bytes : undefined };
  };

  readonly reportFailure = (): void => {
    if (this.outcome.status === undefined) this.outcome = { failed: true };
  };

  reportResponse({ status, headers }: Response): void {
    const length = headers.get('content-length');
    this.report(status, headers.get('retry-after'), length === null ? undefined : Number(length));
  }

  /** Stops the download, if it still runs, and tells the service. Never fails, and acts only once. */
  release(): Promise<void> {
    if (this.#released) return this.#released;
    this.#released = this.releases.send({ permit: this.decision.permit ?? '', ...this.outcome }, this.#endsAt);
    clearTimeout(this.#expiry);
    this.#ending.abort(new PermitEnded('the permit was released; read the whole response while you hold it'));
    return this.#released;
  }
}

/** A signal that aborts with either of the two. */
export function either(theirs: AbortSignal | null | undefined, ours: AbortSignal): AbortSignal {
  return theirs ? AbortSignal.any([theirs, ours]) : ours;
}

/** Whether the caller has called the download off, for which the site is not to blame. For a timeout it is. */
export function isCancelled(signal: AbortSignal | null | undefined): boolean {
  if (!signal?.aborted) return false;
  return !(signal.reason instanceof DOMException && signal.reason.name === 'TimeoutError');
}

/** A site can claim any Content-Length, and the service refuses a whole batch of releases for one bad number. */
function isByteCount(bytes: number | undefined): boolean {
  return bytes !== undefined && Number.isSafeInteger(bytes) && bytes >= 0;
}
