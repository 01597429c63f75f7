/** The request manager that Crawlee is given: its own queue, seen through the scheduler. */

import type { Dictionary, IRequestManager, Request } from '@crawlee/http';
import type { Attempt } from './attempt.js';
import type { AddedRequest, ReadAheadQueue } from './read-ahead.js';
import type { Scheduler } from './scheduler.js';

type Args<M extends keyof IRequestManager> = Parameters<IRequestManager[M]>;
type Result<M extends keyof IRequestManager> = ReturnType<IRequestManager[M]>;

export class ScheduledRequestManager implements IRequestManager {
  /** Set once the queue is open, which Crawlee sees to before it adds requests. */
  queue: ReadAheadQueue | undefined;
  /** Set once the crawler runs. */
  scheduler: Scheduler | undefined;
  readonly #attempts = new WeakMap<Request, Attempt>();

  attemptOf(request: Request): Attempt {
    return present(this.#attempts.get(request));
  }

  // eslint-disable-next-line @typescript-eslint/require-await -- A failure must reject, not throw.
  async isEmpty(): Promise<boolean> {
    return !this.scheduler?.hasReady();
  }

  /** Crawlee asks this whenever it runs no request, unless it was told to stay alive. */
  async isFinished(): Promise<boolean> {
    this.scheduler?.endIfOnlyGivenUp();
    const { held, source } = present(this.queue);
    return held === 0 && source.isFinished();
  }

  fetchNextRequest<T extends Dictionary = Dictionary>(): Promise<Request<T> | null> {
    const attempt = this.scheduler?.next();
    if (attempt) this.#attempts.set(attempt.request, attempt);
    return Promise.resolve((attempt?.request ?? null) as Request<T> | null);
  }

  markRequestHandled(request: Request): Result<'markRequestHandled'> {
    this.attemptOf(request).end();
    return present(this.queue).markHandled(request);
  }

  reclaimRequest(request: Request, options?: { forefront?: boolean }): Result<'reclaimRequest'> {
    return present(this.scheduler).reclaim(this.attemptOf(request), options);
  }

  async addRequest(...args: Args<'addRequest'>): Result<'addRequest'> {
    const result = await present(this.queue).source.addRequest(...args);
    this.noteAdded([result]);
    return result;
  }

  async addRequestsBatched(...args: Args<'addRequestsBatched'>): Result<'addRequestsBatched'> {
    const result = await present(this.queue).source.addRequestsBatched(...args);
    const first = new Set(result.addedRequests);
    this.noteAdded(result.addedRequests);
    void result.waitForAllRequestsToBeAdded.then((rest) => this.noteAdded(rest.filter((added) => !first.has(added))));
    return result;
  }

  noteAdded(requests: AddedRequest[]): void {
    if (this.queue?.noteAdded(requests)) this.scheduler?.readSoon();
  }

  handledCount(): Promise<number> {
    return present(this.queue).source.handledCount();
  }

  getTotalCount(): number {
    return this.queue?.source.getTotalCount() ?? 0;
  }

  getPendingCount(): number {
    return this.queue?.source.getPendingCount() ?? 0;
  }

  async *[Symbol.asyncIterator](): AsyncGenerator<Request> {
    for (;;) {
      const request = await this.fetchNextRequest();
      if (!request) return;
      yield request;
    }
  }
}

function present<T>(part: T | undefined): T {
  if (part === undefined) throw new Error('robotsd: requests must reach the crawler through its queue and run()');
  return part;
}
