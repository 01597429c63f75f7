/** Sends the releases of one turn of the event loop in one call, and sends them again after an outage. */

import { setImmediate } from 'node:timers/promises';
import type { Api } from './api.js';
import { retryDelay } from './sleep.js';
import { isOutage, OUTAGE_RETRY_MS, type Release } from './wire.js';

/** Even after its lease a release is worth a few more tries, since its status may pause the host. */
const MIN_RETRY_MS = 5000;

interface Batch {
  releases: Release[];
  /** When the last of their leases ends. */
  leaseEndsAt: number;
  sent?: Promise<void>;
}

export class ReleaseSender {
  #batch: Batch = { releases: [], leaseEndsAt: 0 };

  constructor(private readonly api: Api) {}

  /** Resolves after the first try. It never fails: at worst, the permit ends with its lease. */
  send(release: Release, leaseEndsAt: number): Promise<void> {
    const batch = this.#batch;
    batch.releases.push(release);
    batch.leaseEndsAt = Math.max(batch.leaseEndsAt, leaseEndsAt);
    batch.sent ??= setImmediate().then(() => {
      this.#batch = { releases: [], leaseEndsAt: 0 };
      return this.#deliver(batch, performance.now());
    });
    return batch.sent;
  }

  async #deliver(batch: Batch, firstTriedAt: number): Promise<void> {
    try {
      const results = await this.api.release(batch.releases);
      if (!results.some(isOutage)) return;
    } catch (refusal) {
      process.emitWarning(refusal as Error);
      return;
    }
    const isEarly = performance.now() < firstTriedAt + MIN_RETRY_MS;
    if (!isEarly && performance.now() > batch.leaseEndsAt) return;
    const timer = setTimeout(() => void this.#deliver(batch, firstTriedAt), retryDelay(OUTAGE_RETRY_MS));
    // A program that has finished stays alive for the first few tries only.
    if (!isEarly) timer.unref();
  }
}
