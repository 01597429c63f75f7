/**
 * Keeps requests out of Crawlee's slots until their permits are in hand.
 *
 * One loop reads Crawlee's queue ahead into a queue per origin. Another asks, in one call that does not wait, for as
 * many origins as there are free slots. An origin whose turn has not come then gets a call of its own that waits at
 * the service, and takes up no slot meanwhile. Requests with a permit are `ready` for Crawlee to pick up.
 */

import { setMaxListeners } from 'node:events';
import type { Request } from '@crawlee/http';
import { type Answer, MAX_TURN_WAIT_MS, type PermitAcquirer } from '../acquirer.js';
import { NotPermitted } from '../errors.js';
import { Lease } from '../lease.js';
import type { Decision } from '../wire.js';
import { Attempt } from './attempt.js';
import { Notify } from './notify.js';
import { OriginQueues } from './origin-queues.js';
import type { ReadAheadQueue } from './read-ahead.js';

/** Reading past this many waiting requests needs a reason: Crawlee's local storage rereads them all for each 25 more. */
const FREE_READ_AHEAD = 25;
const READ_BATCH = 12;
const IDLE_MS = 500;
/** A permit that Crawlee does not pick up, being paused or throttled, goes back to the fleet. */
const PICK_UP_MS = 2000;
/** Each waiting call may bring a permit at any time, and permits that find no slot are turns lost to the fleet. */
const WAITING_CALLS_PER_SLOT = 2;

/** The requests of one origin that a crawl has left in its queue. */
export interface RequestsLeft {
  origin: string;
  count: number;
  /** `paused`, or why robots.txt is unreachable, such as `no_such_host`. */
  cause: string;
  /** The last answer about the origin. */
  decision: Decision;
}

/** What the scheduler needs of the crawler. */
export interface CrawlerControls {
  /** How many requests it may run at once, and how many it runs now. */
  slots(): { total: number; used: number };
  onReady(): void;
  onDenied(request: Request, denial: NotPermitted): Promise<void>;
  /** All that remains is given up, so the crawl should end. */
  onOnlyGivenUp(left: RequestsLeft[]): void;
}

export class Scheduler {
  readonly #waiting = new OriginQueues<Attempt>();
  readonly #ready: Attempt[] = [];
  readonly #waitingCalls = new Set<Promise<void>>();
  readonly #readLoop = new Notify();
  readonly #askLoop = new Notify();
  readonly #stopping = new AbortController();
  readonly #loops: Promise<unknown>;
  /** Until Crawlee first asks for a request it is still setting up, and must not be notified. */
  #hasCrawlerStarted = false;
  /** Crawlee has slots that no waiting request can fill. */
  #isStarved = false;
  /** The queue had nothing more when it was last read. */
  #isDrained = false;
  #failure: Error | undefined;

  constructor(
    private readonly queue: ReadAheadQueue,
    private readonly acquirer: PermitAcquirer,
    private readonly crawler: CrawlerControls,
    private readonly maxWaiting: number,
  ) {
    setMaxListeners(0, this.#stopping.signal);
    this.#loops = Promise.all([this.#repeat(() => this.#read()), this.#repeat(() => this.#ask())]);
  }

  /** Crawlee asks this whenever it has a free slot, and ends the crawl if it throws. */
  hasReady(): boolean {
    this.#hasCrawlerStarted = true;
    if (this.#failure) throw this.#failure;
    if (this.#ready.length === 0) this.#askLoop.notify();
    return this.#ready.length > 0;
  }

  next(): Attempt | undefined {
    return this.#ready.shift();
  }

  /** The queue has new requests. */
  readSoon(): void {
    this.#readLoop.notify();
  }

  /** Takes back a request: to wait again if it was postponed, else to Crawlee's queue. */
  async reclaim(attempt: Attempt, options?: { forefront?: boolean }): ReturnType<ReadAheadQueue['reclaim']> {
    const postponed = attempt.end();
    if (postponed && !this.#stopping.signal.aborted) {
      this.#waiting.add(postponed, { first: true });
      return null;
    }
    const result = await this.queue.reclaim(attempt.request, options);
    this.readSoon();
    return result;
  }

  /** Ends the crawl if every request that remains, read or not, belongs to an origin that is given up. */
  endIfOnlyGivenUp(): void {
    if (this.queue.held === 0 || this.#waiting.countGivenUp() < this.queue.held) return;
    if (this.queue.isBeingFilled || this.queue.mayHoldOthersThan(this.#waiting.origins())) return;
    const left = this.#waiting.givenUp().map(({ origin, count, decision }) => ({
      origin,
      count: count + this.queue.countUnread(origin),
      cause: decision.paused_until ? 'paused' : (decision.cause ?? decision.reason),
      decision,
    }));
    this.crawler.onOnlyGivenUp(left);
  }

  /** Gives back all permits and requests that Crawlee has not started on. */
  async stop(): Promise<void> {
    this.#stopping.abort();
    this.#readLoop.notify();
    this.#askLoop.notify();
    await this.#loops;
    await Promise.all(this.#waitingCalls);
    const ready = this.#ready.splice(0);
    await Promise.all(ready.flatMap((attempt) => attempt.unusedLease?.release() ?? []));
    for (const attempt of [...ready, ...this.#waiting.takeAll()]) await this.reclaim(attempt);
  }

  async #repeat(step: () => Promise<void>): Promise<void> {
    try {
      while (!this.#stopping.signal.aborted) await step();
    } catch (error) {
      this.#failure ??= error as Error;
    }
  }

  async #read(): Promise<void> {
    const most = this.#countToRead();
    if (most <= 0) return this.#readLoop.wait(IDLE_MS);
    const startedAt = performance.now();
    const requests = await this.queue.read(most);
    this.#isDrained = requests.length === 0;
    // Only others can add to the queue unseen, so looking for their requests gets a tenth of the time at most.
    if (this.#isDrained) return this.#readLoop.wait(Math.max(IDLE_MS, 10 * (performance.now() - startedAt)));
    for (const request of requests) this.#waiting.add(new Attempt(request, this.acquirer));
    this.#askLoop.notify();
  }

  #countToRead(): number {
    const { size } = this.#waiting;
    const needsOtherOrigins = () => this.#isStarved && this.queue.mayHoldOthersThan(this.#waiting.origins());
    if (size >= FREE_READ_AHEAD && !needsOtherOrigins()) return 0;
    if (size + READ_BATCH <= this.maxWaiting) return READ_BATCH;
    // Requests that are given up may never leave, so they must not keep the others out.
    return Math.min(READ_BATCH, this.maxWaiting - size + this.#waiting.countGivenUp());
  }

  async #ask(): Promise<void> {
    const slots = this.crawler.slots();
    const room = this.#hasCrawlerStarted ? slots.total - slots.used - this.#ready.length : 0;
    const now = performance.now();
    const { due, nextDueAt } = this.#waiting.startAsking(now, room);
    this.#isStarved = due.length < room;
    if (!this.#isDrained) this.readSoon();
    if (due.length === 0) return this.#askLoop.wait(Math.min(nextDueAt - now, IDLE_MS));

    const answers = await this.acquirer.ask(due.map((attempt) => attempt.url));
    const settling = due.map(async (attempt, index) => {
      const answer = answers[index] as Answer;
      const mayWait = this.#waitingCalls.size < WAITING_CALLS_PER_SLOT * slots.total;
      if (mayWait && isWorthWaitingFor(answer)) this.#startWaitingCall(attempt);
      else await this.#settle(attempt, answer);
    });
    await Promise.all(settling);
  }

  #startWaitingCall(attempt: Attempt): void {
    const call = this.#waitForTurn(attempt).finally(() => this.#waitingCalls.delete(call));
    this.#waitingCalls.add(call);
  }

  async #waitForTurn(attempt: Attempt): Promise<void> {
    try {
      const [answer] = await this.acquirer.ask([attempt.url], MAX_TURN_WAIT_MS, this.#stopping.signal);
      await this.#settle(attempt, answer as Answer);
      this.#askLoop.notify();
    } catch (error) {
      if (!this.#stopping.signal.aborted) this.#failure ??= error as Error;
    }
  }

  async #settle(attempt: Attempt, answer: Answer): Promise<void> {
    if (answer instanceof Lease) {
      attempt.unusedLease = answer;
      attempt.decision = answer.decision;
      this.#makeReady(attempt);
    } else if (!(answer instanceof NotPermitted)) {
      const givenUpFor = answer.isGivenUp ? answer.decision : undefined;
      this.#waiting.defer(attempt, performance.now() + answer.sleepMs, givenUpFor);
    } else if (attempt.redirects.length > 0) {
      // The request itself was allowed and fetched, so it fails and is not skipped.
      attempt.denial = answer;
      this.#makeReady(attempt);
    } else {
      await this.crawler.onDenied(attempt.request, answer);
      await this.queue.markHandled(attempt.request);
      this.#waiting.remove(attempt);
    }
  }

  #makeReady(attempt: Attempt): void {
    this.#waiting.remove(attempt);
    this.#ready.push(attempt);
    const releaseIfStillReady = () => {
      if (this.#ready.includes(attempt)) void attempt.unusedLease?.release();
    };
    setTimeout(releaseIfStillReady, PICK_UP_MS).unref();
    if (!this.#stopping.signal.aborted) this.crawler.onReady();
  }
}

/** The service can wait for a turn and for a site's files. After any other deferral the caller must sleep. */
function isWorthWaitingFor(answer: Answer): boolean {
  if (answer instanceof Lease || answer instanceof NotPermitted || answer.isGivenUp) return false;
  return answer.decision.reason === 'paced' || answer.decision.reason === 'pending';
}
