/** When to stop waiting for a deferred URL. Pure: the caller gives the time, in milliseconds since 1970. */

import type { Decision } from './wire.js';

const MINUTE = 60_000;
/** A robots.txt that answers 503 with a day's Retry-After cannot fail again until the day is over. */
const MAX_WAIT_FOR_SECOND_FAILURE_MS = 10 * MINUTE;
/** The site is well and only asks to be visited slowly, or at certain hours. */
const ALWAYS_WAITED_OUT = ['paced', 'outside_visit_time'];
const SERVICE_FAULTS = ['service_unavailable', 'store_unavailable', 'overloaded'];

interface GiveUpOptions {
  patienceMs?: number;
  /** A crawl does, since it could fetch nothing else meanwhile. */
  waitsOutServiceFaults?: boolean;
}

export class GiveUpPolicy {
  /** The origins that are being waited for, least recently deferred first. */
  readonly #waits = new Map<string, { since: number; lastDeferredAt: number }>();
  readonly #patienceMs: number;
  readonly #waitsOutServiceFaults: boolean;

  constructor({ patienceMs = 10 * MINUTE, waitsOutServiceFaults = false }: GiveUpOptions) {
    if (!(patienceMs >= 0)) throw new RangeError('patienceMs must be 0 or more');
    this.#patienceMs = patienceMs;
    this.#waitsOutServiceFaults = waitsOutServiceFaults;
  }

  /** Notes a deferral, and tells whether waiting it out would take the origin's wait past `patienceMs`. */
  givesUp(origin: string, deferral: Decision, now: number): boolean {
    const { reason, cause, paused_until } = deferral;
    if (reason === 'pending' || (this.#waitsOutServiceFaults && SERVICE_FAULTS.includes(reason))) return false;
    if (ALWAYS_WAITED_OUT.includes(reason) && !paused_until) {
      this.reset(origin);
      return false;
    }
    const waitedMs = now - this.#noteWait(origin, now);
    const remainingMs = remainingWait(deferral, now);
    const isTooLong = waitedMs + remainingMs > this.#patienceMs;
    if (reason !== 'unreachable') return isTooLong;
    if (hasFailedForAMinute(deferral)) return isTooLong || cause === 'no_such_host';
    return isTooLong && remainingMs > MAX_WAIT_FOR_SECOND_FAILURE_MS;
  }

  /** The origin is well again. */
  reset(origin: string): void {
    this.#waits.delete(origin);
  }

  /** Returns when the wait began. One that nobody has asked about for longer than the patience starts anew. */
  #noteWait(origin: string, now: number): number {
    for (const [oldest, { lastDeferredAt }] of this.#waits) {
      if (now - lastDeferredAt <= this.#patienceMs + MINUTE) break;
      this.#waits.delete(oldest);
    }
    const since = this.#waits.get(origin)?.since ?? now;
    this.#waits.delete(origin);
    this.#waits.set(origin, { since, lastDeferredAt: now });
    return since;
  }
}

/** One failure proves nothing: a short DNS outage looks just like a host that does not exist. */
function hasFailedForAMinute({ failing_since, last_failed_at }: Decision): boolean {
  if (!failing_since || !last_failed_at) return false;
  return Date.parse(last_failed_at) - Date.parse(failing_since) >= MINUTE;
}

/** In a pause, `retry_after_ms` may be the site's longer delay, which does not count against the patience. */
function remainingWait({ retry_after_ms = 0, paused_until }: Decision, now: number): number {
  return paused_until ? Math.min(retry_after_ms, Date.parse(paused_until) - now) : retry_after_ms;
}
