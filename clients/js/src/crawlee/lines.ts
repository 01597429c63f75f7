/** Requests that wait for their turn, in one line per origin. Pure: the caller gives the time. */

import { originOf } from '../turns.js';

interface Line<T> {
  host: string;
  waiting: T[];
  dueAt: number;
}

function hostOf(url: string): string {
  return URL.canParse(url) ? new URL(url).hostname : url;
}

export class Lines<T extends { url: string }> {
  readonly #lines = new Map<string, Line<T>>();
  /** By host: how many downloads hold or await its permit. Asking for another would only compete with them. */
  readonly #busy = new Map<string, number>();
  size = 0;

  origins(): Iterable<string> {
    return this.#lines.keys();
  }

  add(item: T, { first = false } = {}): void {
    const origin = originOf(item.url);
    const line = this.#lines.get(origin) ?? { host: hostOf(item.url), waiting: [], dueAt: 0 };
    line.waiting[first ? 'unshift' : 'push'](item);
    this.#lines.set(origin, line);
    this.size += 1;
  }

  /** Takes the first item of up to `most` lines that are due, one a host, and says when the next line is. */
  takeDue(now: number, most: number): { due: T[]; nextAt: number } {
    const taken = new Map<string, T>();
    let nextAt = Infinity;
    for (const [origin, line] of this.#lines) {
      if (taken.size >= most) break;
      if (this.#busy.has(line.host) || taken.has(line.host)) continue;
      if (line.dueAt > now) {
        nextAt = Math.min(nextAt, line.dueAt);
        continue;
      }
      taken.set(line.host, line.waiting.shift() as T);
      // To the back, so that every line gets its turn.
      this.#lines.delete(origin);
      if (line.waiting.length > 0) this.#lines.set(origin, line);
    }
    this.size -= taken.size;
    return { due: [...taken.values()], nextAt };
  }

  /** Leaves the URL's line alone until `dueAt`. */
  rest(url: string, dueAt: number): void {
    const line = this.#lines.get(originOf(url));
    if (line) line.dueAt = dueAt;
  }

  /** Leaves the lines of the URL's host alone until the returned function is called. */
  occupy(url: string): () => void {
    const host = hostOf(url);
    const count = (change: number) => {
      const holders = (this.#busy.get(host) ?? 0) + change;
      if (holders > 0) this.#busy.set(host, holders);
      else this.#busy.delete(host);
    };
    count(1);
    return () => count(-1);
  }

  takeAll(): T[] {
    const all = [...this.#lines.values()].flatMap((line) => line.waiting);
    this.#lines.clear();
    this.size = 0;
    return all;
  }
}
