/** Crawlee's own queue, and whether it is worth reading further ahead in it. */

import type { IRequestManager, Request } from '@crawlee/http';
import { originOf } from '../turns.js';

export interface Added {
  uniqueKey: string;
  wasAlreadyPresent: boolean;
}

export class Backlog {
  /** Requests read and not yet given back. They stay pending in the queue, so a crash loses none. */
  readonly #held = new Set<string>();
  /** Requests handled since the last read began, which it may not know of. */
  readonly #justHandled = new Set<string>();
  /** By origin: requests seen going into the queue, less those read. Only a hint. */
  readonly #unread = new Map<string, number>();

  constructor(readonly queue: IRequestManager) {}

  get held(): number {
    return this.#held.size;
  }

  async read(): Promise<Request | undefined> {
    for (;;) {
      this.#justHandled.clear();
      const request = await this.queue.fetchNextRequest();
      if (!request) return undefined;
      // The queue offers a request again when its lock runs out during a long wait.
      if (this.#held.has(request.uniqueKey) || this.#justHandled.has(request.uniqueKey)) continue;
      this.#held.add(request.uniqueKey);
      this.#count(request.uniqueKey, -1);
      return request;
    }
  }

  /** Returns whether any request was new. */
  noteAdded(requests: Added[]): boolean {
    const fresh = requests.filter((request) => !request.wasAlreadyPresent);
    for (const { uniqueKey } of fresh) this.#count(uniqueKey, 1);
    return fresh.length > 0;
  }

  /** Whether the queue seems to hold requests for other origins than these. */
  mayHoldOthersThan(origins: Iterable<string>): boolean {
    let others = this.queue.getPendingCount() - this.held;
    for (const origin of origins) others -= Math.max(0, this.#unread.get(origin) ?? 0);
    return others > 0;
  }

  async markHandled(request: Request): ReturnType<IRequestManager['markRequestHandled']> {
    const result = await this.queue.markRequestHandled(request);
    this.#justHandled.add(request.uniqueKey);
    this.#held.delete(request.uniqueKey);
    return result;
  }

  reclaim(
    ...[request, options]: Parameters<IRequestManager['reclaimRequest']>
  ): ReturnType<IRequestManager['reclaimRequest']> {
    this.#held.delete(request.uniqueKey);
    this.#count(request.uniqueKey, 1);
    return this.queue.reclaimRequest(request, options);
  }

  /** The queue reports only the keys of added requests. Unless the user sets them, they are URLs. */
  #count(uniqueKey: string, change: number): void {
    const origin = originOf(uniqueKey);
    const count = (this.#unread.get(origin) ?? 0) + change;
    if (count === 0) this.#unread.delete(origin);
    else this.#unread.set(origin, count);
  }
}
