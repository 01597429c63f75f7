/** Crawlee's own queue, and what is known of the requests in it that have not been read yet. */

import { type IRequestList, type IRequestManager, type Request, type RequestProvider } from '@crawlee/http';
import { RequestManagerTandem } from '@crawlee/http';
import { originOf } from '../urls.js';
import { fields } from '../wire.js';

export interface AddedRequest {
  uniqueKey: string;
  wasAlreadyPresent: boolean;
}

export class ReadAheadQueue {
  /** The user's list, if there is one, and then the queue. */
  readonly source: IRequestManager;
  /** Requests read and not yet given back. They stay pending in the queue, so a crash loses none. */
  readonly #held = new Set<string>();
  /** Requests handled since the last read began, which it may not know of. */
  readonly #justHandled = new Set<string>();
  /** By origin: requests seen going into the queue, less those read. It misses any that were added another way. */
  readonly #unread = new Map<string, number>();

  constructor(
    private readonly queue: RequestProvider,
    list?: IRequestList,
  ) {
    this.source = list ? new RequestManagerTandem(list, queue) : queue;
  }

  get held(): number {
    return this.#held.size;
  }

  /** Crawlee adds a long list in the background, a thousand requests a second. Only this protected field tells. */
  get isBeingFilled(): boolean {
    return Boolean(fields(this.queue).inProgressRequestBatchCount);
  }

  /** Up to `most` more requests; none if the queue has no more. They are read at once, since each waits for storage. */
  async read(most: number): Promise<Request[]> {
    const requests: Request[] = [];
    while (requests.length === 0) {
      this.#justHandled.clear();
      const results = await Promise.all(Array.from({ length: most }, () => this.source.fetchNextRequest()));
      const offered = results.filter((request) => request !== null);
      if (offered.length === 0) break;
      for (const request of offered) {
        // The queue offers a request again when its lock runs out during a long wait.
        if (this.#held.has(request.uniqueKey) || this.#justHandled.has(request.uniqueKey)) continue;
        this.#held.add(request.uniqueKey);
        this.#changeUnread(request.uniqueKey, -1);
        requests.push(request);
      }
    }
    return requests;
  }

  /** Returns whether any request was new. */
  noteAdded(requests: AddedRequest[]): boolean {
    const fresh = requests.filter((request) => !request.wasAlreadyPresent);
    for (const { uniqueKey } of fresh) this.#changeUnread(uniqueKey, 1);
    return fresh.length > 0;
  }

  /** At least this many of the unread requests are for the origin. */
  countUnread(origin: string): number {
    return Math.max(0, this.#unread.get(origin) ?? 0);
  }

  /** Whether an unread request may be for another origin than these. */
  mayHoldOthersThan(origins: Iterable<string>): boolean {
    let others = this.source.getPendingCount() - this.held;
    for (const origin of origins) others -= this.countUnread(origin);
    return others > 0;
  }

  async markHandled(request: Request): ReturnType<IRequestManager['markRequestHandled']> {
    const result = await this.source.markRequestHandled(request);
    this.#justHandled.add(request.uniqueKey);
    this.#held.delete(request.uniqueKey);
    return result;
  }

  reclaim(request: Request, options?: { forefront?: boolean }): ReturnType<IRequestManager['reclaimRequest']> {
    this.#held.delete(request.uniqueKey);
    this.#changeUnread(request.uniqueKey, 1);
    return this.source.reclaimRequest(request, options);
  }

  /** The queue reports only the keys of added requests. Unless the user sets them, they are URLs. */
  #changeUnread(uniqueKey: string, change: number): void {
    const origin = originOf(uniqueKey);
    const count = (this.#unread.get(origin) ?? 0) + change;
    if (count === 0) this.#unread.delete(origin);
    else this.#unread.set(origin, count);
  }
}
