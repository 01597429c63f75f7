/** Turns the service's decisions into leases, denials and times to ask again. */

import type { Api } from './api.js';
import { NotPermitted } from './errors.js';
import type { GiveUpPolicy } from './give-up.js';
import { Lease } from './lease.js';
import { ReleaseSender } from './releases.js';
import { retryDelay, sleep } from './sleep.js';
import { asSent, originOf } from './urls.js';
import { type Decision, isOutage, type Outage } from './wire.js';

/** How long one call waits at the service. Gateways commonly cut a silent connection after 60 s. */
export const MAX_TURN_WAIT_MS = 50_000;
const MAX_FILE_WAIT_MS = 15_000;

/** A `defer`, and what to do about it. */
export interface RetryLater {
  decision: Decision;
  sleepMs: number;
  isGivenUp: boolean;
}

export type Answer = Lease | NotPermitted | RetryLater;

interface AcquirerOptions {
  policy: GiveUpPolicy;
  leaseMs?: number;
  onOutage?: (outage: Outage) => void;
}

export class PermitAcquirer {
  readonly #api: Api;
  readonly #policy: GiveUpPolicy;
  readonly #leaseMs: number;
  readonly #onOutage: AcquirerOptions['onOutage'];
  readonly #releases: ReleaseSender;

  constructor(api: Api, { policy, leaseMs = 30_000, onOutage }: AcquirerOptions) {
    if (!(leaseMs >= 1000 && leaseMs <= 600_000)) throw new RangeError('leaseMs must be from 1000 to 600000');
    this.#api = api;
    this.#policy = policy;
    this.#leaseMs = Math.round(leaseMs);
    this.#onOutage = onOutage;
    this.#releases = new ReleaseSender(api);
  }

  /** One call, with one answer per URL. The service waits up to `turnWaitMs` for any of them to get a permit. */
  async ask(urls: string[], turnWaitMs = 0, signal?: AbortSignal): Promise<Answer[]> {
    const askedAt = performance.now();
    const waitMs = Math.min(turnWaitMs, MAX_FILE_WAIT_MS);
    const decisions = await this.#api.permits(urls.map(asSent), { leaseMs: this.#leaseMs, waitMs, turnWaitMs, signal });
    return urls.map((url, index) => this.#interpret(url, decisions[index] as Decision, askedAt));
  }

  /** @throws NotPermitted if the URL is denied or given up, or if its permit cannot come by `deadline`. */
  async acquire(url: string, signal?: AbortSignal, deadline = Infinity): Promise<Lease> {
    for (;;) {
      const timeLeftMs = Math.max(0, Math.floor(deadline - performance.now()));
      const [answer] = (await this.ask([url], Math.min(timeLeftMs, MAX_TURN_WAIT_MS), signal)) as [Answer];
      if (answer instanceof NotPermitted) throw answer;
      if (answer instanceof Lease) {
        if (answer.isFresh) return answer;
        await answer.release();
        continue;
      }
      const isTooLate = performance.now() + answer.sleepMs > deadline;
      if (answer.isGivenUp || isTooLate) throw new NotPermitted(url, answer.decision);
      await sleep(answer.sleepMs, signal);
    }
  }

  #interpret(url: string, decision: Decision, askedAt: number): Answer {
    if (decision.verdict === 'deny') return new NotPermitted(url, decision);
    if (decision.verdict === 'allow') {
      this.#policy.reset(originOf(url));
      return new Lease(url, decision, { at: askedAt, leaseMs: this.#leaseMs }, this.#releases);
    }
    if (isOutage(decision)) this.#onOutage?.(decision);
    const isGivenUp = this.#policy.givesUp(originOf(url), decision, Date.now());
    return { decision, sleepMs: retryDelay(decision.retry_after_ms), isGivenUp };
  }
}
