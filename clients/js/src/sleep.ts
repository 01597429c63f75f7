import { setTimeout } from 'node:timers/promises';

/** A delay can be a year, which is more than a timer holds. */
const MAX_SLEEP_MS = 3_600_000;

/** How long to sleep after a `defer`. Jitter only adds: the service names the earliest time that can succeed. */
export function retryDelay(retryAfterMs = 0): number {
  const ms = Math.min(retryAfterMs, MAX_SLEEP_MS);
  return Math.ceil(ms + Math.random() * Math.min(5 + ms / 10, 1000));
}

/** Rejects with the signal's own reason, as `fetch` does; Node.js's timer would wrap it. */
export async function sleep(ms: number, signal?: AbortSignal): Promise<void> {
  await setTimeout(ms, undefined, { signal }).catch(() => signal?.throwIfAborted());
}
