/** Requests that wait for a permit, in one queue per origin. Pure: the caller gives the time. */

import { originOf } from '../urls.js';
import type { Decision } from '../wire.js';

interface OriginQueue<T> {
  items: T[];
  /** Whether a call about one of the items is under way. There is never more than one. */
  isAsking: boolean;
  dueAt: number;
  /** The last deferral, if it was one to give up on. */
  givenUpFor?: Decision;
}

export class OriginQueues<T extends { url: string }> {
  /** Least recently asked about first. An origin without items has no entry. */
  readonly #queues = new Map<string, OriginQueue<T>>();
  size = 0;

  origins(): Iterable<string> {
    return this.#queues.keys();
  }

  add(item: T, { first = false } = {}): void {
    const origin = originOf(item.url);
    const queue = this.#queues.get(origin) ?? { items: [], isAsking: false, dueAt: 0 };
    if (first) queue.items.unshift(item);
    else queue.items.push(item);
    this.#queues.set(origin, queue);
    this.size += 1;
  }

  /**
   * The first item of up to `most` origins that are due, and when the next origin will be. Each item stays in its
   * queue, and its origin is not due again until `remove` or `defer` is called for it.
   */
  startAsking(now: number, most: number): { due: T[]; nextDueAt: number } {
    const due: T[] = [];
    let nextDueAt = Infinity;
    for (const [origin, queue] of this.#queues) {
      if (due.length >= most) break;
      if (queue.isAsking) continue;
      if (queue.dueAt > now) {
        nextDueAt = Math.min(nextDueAt, queue.dueAt);
        continue;
      }
      queue.isAsking = true;
      due.push(queue.items[0] as T);
      this.#queues.delete(origin);
      this.#queues.set(origin, queue);
    }
    return { due, nextDueAt };
  }

  /** The item was granted or denied. */
  remove(item: T): void {
    const queue = this.#stopAsking(item);
    queue.items.splice(queue.items.indexOf(item), 1);
    this.size -= 1;
    if (queue.items.length === 0) this.#queues.delete(originOf(item.url));
  }

  /** The item was deferred. An origin that is given up is still asked about when it is due, and may recover. */
  defer(item: T, dueAt: number, givenUpFor?: Decision): void {
    const queue = this.#stopAsking(item);
    queue.dueAt = dueAt;
    queue.givenUpFor = givenUpFor;
  }

  givenUp(): { origin: string; count: number; decision: Decision }[] {
    return [...this.#queues].flatMap(([origin, { items, givenUpFor }]) =>
      givenUpFor ? [{ origin, count: items.length, decision: givenUpFor }] : [],
    );
  }

  countGivenUp(): number {
    return this.givenUp().reduce((sum, { count }) => sum + count, 0);
  }

  takeAll(): T[] {
    const all = [...this.#queues.values()].flatMap((queue) => queue.items);
    this.#queues.clear();
    this.size = 0;
    return all;
  }

  #stopAsking(item: T): OriginQueue<T> {
    const queue = this.#queues.get(originOf(item.url)) as OriginQueue<T>;
    queue.isAsking = false;
    queue.givenUpFor = undefined;
    return queue;
  }
}
