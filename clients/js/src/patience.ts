/** How long to wait after a `defer`, and when to stop waiting. Pure: the caller gives the time. */

import type { Decision } from './wire.js';

const MINUTE = 60_000;
/** A delay can be a year, which is more than a timer holds. */
const MAX_SLEEP_MS = 60 * MINUTE;
const OUTAGES: Decision['reason'][] = ['service_unavailable', 'store_unavailable', 'overloaded'];

/** Never less than `ms`: the service names the earliest time at which asking can succeed. */
export function jittered(ms: number): number {
  return Math.ceil(ms + Math.random() * Math.min(5 + ms / 10, 1000));
}

export class Patience {
  /** By origin: when its trouble began, and when it was last seen. */
  readonly #troubles = new Map<string, { since: number; seen: number }>();
  readonly #limitMs: number;
  readonly #countsOutages: boolean;

  constructor(limitMs = 10 * MINUTE, { countsOutages }: { countsOutages: boolean }) {
    if (!(limitMs >= 0)) throw new RangeError('patienceMs must be 0 or more');
    this.#limitMs = limitMs;
    this.#countsOutages = countsOutages;
  }

  /** How long to sleep before asking about the origin again, or nothing if it is time to give up. */
  sleepAfter(origin: string, deferral: Decision, now: number): number | undefined {
    if (deferral.cause === 'no_such_host') return undefined;
    const sleep = jittered(Math.min(deferral.retry_after_ms ?? 0, MAX_SLEEP_MS));
    if (!this.#isTrouble(deferral)) {
      if (deferral.reason === 'paced') this.forget(origin);
      return sleep;
    }
    const known = this.#troubles.get(origin);
    const since = known && now - known.seen <= this.#limitMs + MINUTE ? known.since : now;
    this.#troubles.set(origin, { since, seen: now });
    const left = since + this.#limitMs - now;
    return left > 0 ? Math.min(sleep, Math.ceil(left)) : undefined;
  }

  /** The origin is well again. */
  forget(origin: string): void {
    this.#troubles.delete(origin);
  }

  #isTrouble({ reason, retry_after_ms = 0, crawl_delay_ms = 0 }: Decision): boolean {
    // A site that answers only 503 is paused ever longer, and is as dead as one that does not answer.
    if (reason === 'paced') return retry_after_ms > crawl_delay_ms + Math.max(this.#limitMs, MINUTE);
    return reason === 'unreachable' || (this.#countsOutages && OUTAGES.includes(reason));
  }
}
