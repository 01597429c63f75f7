/** Takes permits, and waits for a host's turn. */

import { setTimeout } from 'node:timers/promises';
import type { Api } from './api.js';
import { NotPermitted } from './errors.js';
import { Lease } from './lease.js';
import { Patience } from './patience.js';
import { Releases } from './releases.js';
import type { Decision } from './wire.js';

export interface TurnOptions {
  /** How long a download may take, from 1 s to 10 min. By default 30 s. */
  leaseMs?: number;
  /** How long to wait for a site that gives no answer. By default 10 min. */
  patienceMs?: number;
}

/** Not now: ask again after `sleepMs`. */
export interface Later {
  decision: Decision;
  sleepMs: number;
}

export type Answer = Lease | NotPermitted | Later;

/** Reachability is a matter of the origin. A URL that has none is denied on its own. */
export function originOf(url: string): string {
  return URL.canParse(url) ? new URL(url).origin : url;
}

export class Turns {
  readonly #api: Api;
  readonly #leaseMs: number;
  readonly #patience: Patience;
  readonly #releases: Releases;
  /** By origin: resolves when the last caller in line is done. */
  readonly #lines = new Map<string, Promise<unknown>>();

  constructor(api: Api, { leaseMs = 30_000, patienceMs }: TurnOptions, outages: { countsOutages: boolean }) {
    if (!(leaseMs >= 1000 && leaseMs <= 600_000)) throw new RangeError('leaseMs must be from 1000 to 600000');
    this.#api = api;
    this.#leaseMs = Math.round(leaseMs);
    this.#patience = new Patience(patienceMs, outages);
    this.#releases = new Releases(api);
  }

  /** Asks once, in one call. Time spent in `waitMs` is lost to the leases. */
  async ask(urls: string[], waitMs: number): Promise<Answer[]> {
    const askedAt = performance.now();
    const decisions = await this.#api.permits(urls, { leaseMs: this.#leaseMs, waitMs });
    return decisions.map((decision, at) => this.#answer(urls[at] as string, decision, askedAt));
  }

  /** Waits for a permit. Of all callers for one origin, only the first polls. `onLater` may throw to stop waiting. */
  async wait(url: string, signal?: AbortSignal, onLater?: (later: Later) => void): Promise<Lease> {
    const origin = originOf(url);
    const ahead = this.#lines.get(origin) ?? Promise.resolve();
    const granted = unlessAborted(ahead, signal).then(() => this.#poll(url, signal, onLater));
    const done = Promise.allSettled([ahead, granted.then((lease) => lease.ended)]).then(() => {
      if (this.#lines.get(origin) === done) this.#lines.delete(origin);
    });
    this.#lines.set(origin, done);
    return granted;
  }

  async #poll(url: string, signal?: AbortSignal, onLater?: (later: Later) => void): Promise<Lease> {
    for (;;) {
      signal?.throwIfAborted();
      // The call is never cancelled: a permit granted to nobody would block the host for a whole lease.
      const [answer] = (await this.ask([url], Math.min(1000, Math.floor(this.#leaseMs / 10)))) as [Answer];
      if (answer instanceof NotPermitted) throw answer;
      if (answer instanceof Lease) {
        if (answer.isFresh && !signal?.aborted) return answer;
        await answer.release();
      } else {
        onLater?.(answer);
        await setTimeout(answer.sleepMs, undefined, { signal }).catch(() => undefined);
      }
    }
  }

  #answer(url: string, decision: Decision, askedAt: number): Answer {
    if (decision.verdict === 'deny') return new NotPermitted(url, decision);
    if (decision.allowed) {
      this.#patience.forget(originOf(url));
      return new Lease(url, decision, askedAt, this.#releases.send);
    }
    const sleepMs = this.#patience.sleepAfter(originOf(url), decision, performance.now());
    return sleepMs === undefined ? new NotPermitted(url, decision) : { decision, sleepMs };
  }
}

function unlessAborted(promise: Promise<unknown>, signal?: AbortSignal): Promise<unknown> {
  return new Promise((resolve, reject) => {
    signal?.throwIfAborted();
    const abort = () => reject(signal?.reason as Error);
    signal?.addEventListener('abort', abort);
    void promise.then(resolve).finally(() => signal?.removeEventListener('abort', abort));
  });
}
