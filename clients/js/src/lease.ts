/** A permit in hand. */

import { once } from 'node:events';
import { PermitEnded } from './errors.js';
import type { Decision, Release } from './wire.js';

/** What the holder of a permit is given. */
export interface Permit {
  /** The `allow` that came with it. */
  readonly decision: Decision;
  /** Aborts when the permit ends. Pass it to the download. */
  readonly signal: AbortSignal;
  /** Notes how the site answered. A 429 or 503 pauses the host for the whole fleet. */
  readonly report: (status: number, retryAfter?: string | null) => void;
}

export class Lease implements Permit {
  readonly #ending = new AbortController();
  readonly signal: AbortSignal = this.#ending.signal;
  readonly #expiry: NodeJS.Timeout;
  readonly #freshUntil: number;
  readonly #release: Release;
  readonly #send: (release: Release) => Promise<void>;
  #released: Promise<void> | undefined;
  /** Resolves when the service has been told, or the lease has run out. */
  readonly ended: Promise<void> = once(this.signal, 'abort').then(() => this.#released);

  /** The service starts its clock after `askedAt`, so by this count the lease never ends too late. */
  constructor(
    readonly url: string,
    readonly decision: Decision,
    askedAt: number,
    send: (release: Release) => Promise<void>,
  ) {
    const { permit = '', lease_ms = 0 } = decision;
    this.#release = { permit };
    this.#send = send;
    this.#freshUntil = askedAt + lease_ms / 2;
    const expire = () => this.#ending.abort(new PermitEnded(`the lease of ${lease_ms} ms ran out; raise leaseMs`));
    this.#expiry = setTimeout(expire, Math.max(0, askedAt + lease_ms - performance.now()));
  }

  /** Whether enough of it is left to start a download. */
  get isFresh(): boolean {
    return !this.signal.aborted && performance.now() < this.#freshUntil;
  }

  readonly report = (status: number, retryAfter?: string | null): void => {
    Object.assign(this.#release, { status, retry_after: retryAfter });
  };

  /** Stops the download, if it still runs, and tells the service. Never fails, and acts only once. */
  release(): Promise<void> {
    clearTimeout(this.#expiry);
    this.#ending.abort(new PermitEnded('the permit was released; read the whole response while you hold it'));
    return (this.#released ??= this.#send(this.#release));
  }
}
