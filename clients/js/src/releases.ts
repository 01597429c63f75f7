/** Sends the releases of one moment in one call, and again after an outage. */

import { setImmediate, setTimeout } from 'node:timers/promises';
import type { Api } from './api.js';
import { jittered } from './patience.js';
import { isOutage, OUTAGE_RETRY_MS, type Release } from './wire.js';

const MAX_ATTEMPTS = 60;

export class Releases {
  #gathering: { batch: Release[]; sent: Promise<void> } | undefined;

  constructor(private readonly api: Api) {}

  /** Resolves after the first attempt. It never fails: at worst, the permit ends with its lease. */
  readonly send = (release: Release): Promise<void> => {
    this.#gathering ??= this.#gather();
    this.#gathering.batch.push(release);
    return this.#gathering.sent;
  };

  #gather(): { batch: Release[]; sent: Promise<void> } {
    const batch: Release[] = [];
    const sent = setImmediate().then(() => {
      this.#gathering = undefined;
      return this.#attempt(batch, 1);
    });
    return { batch, sent };
  }

  async #attempt(batch: Release[], attempt: number): Promise<void> {
    try {
      const results = await this.api.release(batch);
      if (!results.some(isOutage) || attempt === MAX_ATTEMPTS) return;
      void setTimeout(jittered(OUTAGE_RETRY_MS), undefined, { ref: false }).then(() =>
        this.#attempt(batch, attempt + 1),
      );
    } catch (error) {
      process.emitWarning(error as Error);
    }
  }
}
