/** The request manager that Crawlee is given: its own queue, seen through the scheduler. */

import type { Dictionary, IRequestManager, Request } from '@crawlee/http';
import type { Backlog } from './backlog.js';
import type { Scheduler } from './scheduler.js';
import type { Visit } from './visit.js';

type Args<M extends keyof IRequestManager> = Parameters<IRequestManager[M]>;
type Result<M extends keyof IRequestManager> = ReturnType<IRequestManager[M]>;

export class Manager implements IRequestManager {
  /** Set once the queue is open, which Crawlee sees to before it adds requests. */
  backlog: Backlog | undefined;
  /** Set once the crawler runs. */
  scheduler: Scheduler | undefined;
  readonly #visits = new WeakMap<Request, Visit>();

  visitOf(request: Request): Visit {
    return present(this.#visits.get(request));
  }

  // eslint-disable-next-line @typescript-eslint/require-await -- A failure must reject, not throw.
  async isEmpty(): Promise<boolean> {
    return !this.scheduler?.hasReady();
  }

  async isFinished(): Promise<boolean> {
    const { held, queue } = present(this.backlog);
    return held === 0 && queue.isFinished();
  }

  fetchNextRequest<T extends Dictionary = Dictionary>(): Promise<Request<T> | null> {
    const visit = this.scheduler?.next();
    if (visit) this.#visits.set(visit.request, visit);
    return Promise.resolve((visit?.request ?? null) as Request<T> | null);
  }

  markRequestHandled(request: Request): Result<'markRequestHandled'> {
    this.visitOf(request).end();
    return present(this.backlog).markHandled(request);
  }

  reclaimRequest(...[request, options]: Args<'reclaimRequest'>): Result<'reclaimRequest'> {
    return present(this.scheduler).reclaim(this.visitOf(request), options);
  }

  async addRequest(...args: Args<'addRequest'>): Result<'addRequest'> {
    const result = await present(this.backlog).queue.addRequest(...args);
    this.noteAdded([result]);
    return result;
  }

  async addRequestsBatched(...args: Args<'addRequestsBatched'>): Result<'addRequestsBatched'> {
    const result = await present(this.backlog).queue.addRequestsBatched(...args);
    const first = new Set(result.addedRequests);
    this.noteAdded(result.addedRequests);
    void result.waitForAllRequestsToBeAdded.then((rest) => this.noteAdded(rest.filter((added) => !first.has(added))));
    return result;
  }

  noteAdded(...[requests]: Parameters<Backlog['noteAdded']>): void {
    if (this.backlog?.noteAdded(requests)) this.scheduler?.readSoon();
  }

  handledCount(): Promise<number> {
    return present(this.backlog).queue.handledCount();
  }

  getTotalCount(): number {
    return this.backlog?.queue.getTotalCount() ?? 0;
  }

  getPendingCount(): number {
    return this.backlog?.queue.getPendingCount() ?? 0;
  }

  async *[Symbol.asyncIterator](): AsyncGenerator<Request> {
    for (let request; (request = await this.fetchNextRequest());) yield request;
  }
}

function present<T>(part: T | undefined): T {
  if (part === undefined) throw new Error('robotsd: requests must reach the crawler through its queue and run()');
  return part;
}
