/** Keeps requests out of Crawlee's slots until their permits are in hand. */

import type { Log, Request } from '@crawlee/http';
import { NotPermitted } from '../errors.js';
import { Lease } from '../lease.js';
import type { Answer, Later, Turns } from '../turns.js';
import { isOutage } from '../wire.js';
import type { Backlog } from './backlog.js';
import { Bell } from './bell.js';
import { Lines } from './lines.js';
import { Visit, type Wait } from './visit.js';

/** Reading past this many waiting requests needs a reason: Crawlee's local storage rereads them all for each 25 more. */
const FREE_READ_AHEAD = 100;
const IDLE_MS = 500;
/** A permit that Crawlee does not pick up, being paused or throttled, goes back to the fleet. */
const PICK_UP_MS = 2000;
const WARNING_INTERVAL_MS = 30_000;

/** What the scheduler needs of the crawler. */
export interface Slots {
  log: Log;
  /** How many more requests it could start now. */
  free(): number;
  /** A request is ready. */
  notify(): void;
  /** A request is denied. */
  skip(request: Request): void | PromiseLike<void>;
}

export class Scheduler {
  readonly #lines = new Lines<Visit>();
  readonly #ready: Visit[] = [];
  readonly #readBell = new Bell();
  readonly #askBell = new Bell();
  readonly #loops: Promise<unknown>;
  #isRunning = true;
  /** Until Crawlee first asks for a request it is still setting up, and must not be notified. */
  #isAsked = false;
  /** Crawlee has slots that no line can fill. */
  #isStarved = false;
  /** The queue had nothing more when it was last read. */
  #isDrained = false;
  #failure: Error | undefined;
  #warnedAt = -Infinity;

  constructor(
    readonly backlog: Backlog,
    private readonly turns: Turns,
    private readonly slots: Slots,
    private readonly maxWaiting: number,
  ) {
    this.#loops = Promise.all([this.#repeat(() => this.#read()), this.#repeat(() => this.#ask())]);
  }

  /** Crawlee asks this whenever it has a free slot, and ends the crawl if it throws. */
  hasReady(): boolean {
    this.#isAsked = true;
    if (this.#failure) throw this.#failure;
    if (this.#ready.length === 0) this.#askBell.ring();
    return this.#ready.length > 0;
  }

  next(): Visit | undefined {
    return this.#ready.shift();
  }

  /** The queue has new requests. */
  readSoon(): void {
    this.#readBell.ring();
  }

  /** Takes back a request: to its line if it was postponed, else to the queue. */
  async reclaim(visit: Visit, options?: { forefront?: boolean }): ReturnType<Backlog['reclaim']> {
    const next = visit.end();
    if (next && this.#isRunning) {
      this.#lines.add(next, { first: true });
      return null;
    }
    const result = await this.backlog.reclaim(visit.request, options);
    this.#readBell.ring();
    return result;
  }

  /** Gives back all permits and requests that Crawlee has not started on. */
  async stop(): Promise<void> {
    this.#isRunning = false;
    this.#readBell.ring();
    this.#askBell.ring();
    await this.#loops;
    const left = [...this.#ready.splice(0), ...this.#lines.takeAll()];
    await Promise.all(left.flatMap((visit) => visit.lease?.release() ?? []));
    for (const visit of left) await this.reclaim(visit);
  }

  async #repeat(step: () => Promise<void>): Promise<void> {
    try {
      while (this.#isRunning) await step();
    } catch (error) {
      this.#failure ??= error as Error;
    }
  }

  async #read(): Promise<void> {
    const { size } = this.#lines;
    const isWorthIt =
      size < FREE_READ_AHEAD || (this.#isStarved && this.backlog.mayHoldOthersThan(this.#lines.origins()));
    if (size >= this.maxWaiting || !isWorthIt) return this.#readBell.sleep(IDLE_MS);
    const startedAt = performance.now();
    const request = await this.backlog.read();
    this.#isDrained = !request;
    // Only others can add to the queue unseen, so looking for their requests gets a tenth of the time at most.
    if (!request) return this.#readBell.sleep(Math.max(IDLE_MS, 10 * (performance.now() - startedAt)));
    this.#lines.add(new Visit(request, this.#wait));
    this.#askBell.ring();
  }

  async #ask(): Promise<void> {
    const room = this.#isAsked ? this.slots.free() - this.#ready.length : 0;
    const now = performance.now();
    const { due, nextAt } = this.#lines.takeDue(now, room);
    this.#isStarved = due.length < room;
    if (due.length === 0) return this.#askBell.sleep(Math.min(nextAt - now, IDLE_MS));
    let answers: Answer[];
    try {
      // Waiting for one new site's file would hold up the rest of the batch.
      answers = await this.turns.ask(
        due.map((visit) => visit.url),
        0,
      );
    } catch (error) {
      for (const visit of due) this.#lines.add(visit, { first: true });
      throw error;
    }
    await Promise.all(due.map((visit, at) => this.#settle(visit, answers[at] as Answer)));
    if (!this.#isDrained) this.#readBell.ring();
    this.slots.notify();
  }

  async #settle(visit: Visit, answer: Answer): Promise<void> {
    if (answer instanceof Lease) {
      visit.lease = this.#occupyWith(answer);
      setTimeout(() => {
        if (this.#ready.includes(visit)) void answer.release();
      }, PICK_UP_MS).unref();
      this.#ready.push(visit);
    } else if (!(answer instanceof NotPermitted)) {
      this.#warnOfOutage(answer);
      this.#lines.add(visit, { first: true });
      this.#lines.rest(visit.url, performance.now() + answer.sleepMs);
    } else if (answer.decision.verdict === 'deny' && visit.redirects.length === 0) {
      this.slots.log.info(answer.message);
      await this.slots.skip(visit.request);
      await this.backlog.markHandled(visit.request);
    } else {
      visit.refusal = answer;
      this.#ready.push(visit);
    }
  }

  /** A download that needs one more permit goes before the host's lines. */
  readonly #wait: Wait = async (url, signal, onLater) => {
    const vacate = this.#lines.occupy(url);
    try {
      const lease = await this.turns.wait(url, signal, (later) => {
        this.#warnOfOutage(later);
        onLater?.(later);
      });
      return this.#occupyWith(lease);
    } finally {
      vacate();
    }
  };

  #occupyWith(lease: Lease): Lease {
    const vacate = this.#lines.occupy(lease.url);
    void lease.ended.then(() => {
      this.#lines.rest(lease.url, performance.now() + (lease.decision.crawl_delay_ms ?? 0));
      vacate();
      this.#askBell.ring();
    });
    return lease;
  }

  #warnOfOutage({ decision }: Later): void {
    if (!isOutage(decision) || performance.now() - this.#warnedAt < WARNING_INTERVAL_MS) return;
    this.#warnedAt = performance.now();
    this.slots.log.warning(`Requests are waiting: ${decision.detail}`);
  }
}
