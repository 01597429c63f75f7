/** robotsd for Crawlee's HTTP crawlers. */

import { HttpCrawler, RequestQueue } from '@crawlee/http';
import type { Configuration, FinalStatistics, HttpCrawlingContext, RequestProvider } from '@crawlee/http';
import { PermitAcquirer } from './acquirer.js';
import { Api } from './api.js';
import type { ClientOptions } from './client.js';
import { ScheduledRequestManager } from './crawlee/manager.js';
import { NAVIGATION_SECS, type Options, politeOptions } from './crawlee/options.js';
import { ReadAheadQueue } from './crawlee/read-ahead.js';
import { type CrawlerControls, type RequestsLeft, Scheduler } from './crawlee/scheduler.js';
import { GiveUpPolicy } from './give-up.js';
import { type Decision, fields, type Outage } from './wire.js';

export type { RequestsLeft };

declare module '@crawlee/http' {
  interface CrawlingContext {
    /** With `withRobotsd`: the decision that allowed the page. */
    readonly robotsd?: Decision;
  }

  interface FinalStatistics {
    /** With `withRobotsd`: the requests that were given up, and are still in the queue. Empty if there are none. */
    requestsLeft?: RequestsLeft[];
  }
}

const OUTAGE_WARNING_INTERVAL_MS = 30_000;

export interface CrawleeSettings extends ClientOptions {
  /** How many requests may wait in memory while the queue is searched for other hosts. By default 10,000. */
  maxWaiting?: number;
}

type Crawler = HttpCrawler<HttpCrawlingContext>;

/**
 * A subclass of an HTTP crawler that takes a permit for every request, retry and redirect, and obeys `nofollow`.
 *
 * @example
 * const Crawler = withRobotsd(CheerioCrawler, { agent: 'ExampleBot' });
 * await new Crawler({ requestHandler }).run(urls);
 */
export function withRobotsd<C extends new (...args: never[]) => { run: unknown }>(
  Base: C,
  settings: CrawleeSettings,
): C {
  if (Base !== (HttpCrawler as unknown) && !(Base.prototype instanceof HttpCrawler)) {
    throw new TypeError(
      `withRobotsd takes HttpCrawler or a subclass such as CheerioCrawler, from the same copy of Crawlee; got ${Base.name}`,
    );
  }
  if ('getVirtualConsole' in Base.prototype) {
    throw new TypeError('JSDOMCrawler fetches frames and style sheets without a permit; use CheerioCrawler');
  }
  const { maxWaiting = 10_000, patienceMs, purpose } = settings;
  if (!(maxWaiting >= 1)) throw new RangeError('maxWaiting must be 1 or more');
  const api = new Api(settings);

  class Polite extends (Base as unknown as new (options: Options, config?: Configuration) => Crawler) {
    readonly #options: Options;
    readonly #manager: ScheduledRequestManager;
    readonly #acquirer: PermitAcquirer;
    #opening: Promise<RequestProvider> | undefined;
    #requestsLeft: RequestsLeft[] = [];
    #nextWarningAt = 0;

    constructor(options: Options = {}, config?: Configuration) {
      if (fields(options).streamHandler) {
        throw new TypeError("FileDownload's streamHandler cannot take permits; use requestHandler");
      }
      const manager = new ScheduledRequestManager();
      super(politeOptions(options, { api, purpose, manager, defaultRouter: () => this.router }), config);
      this.#options = options;
      this.#manager = manager;
      const navigationMs = 1000 * (options.navigationTimeoutSecs ?? NAVIGATION_SECS);
      this.#acquirer = new PermitAcquirer(api, {
        leaseMs: settings.leaseMs ?? Math.min(Math.max(navigationMs, 1000), 600_000),
        policy: new GiveUpPolicy({ patienceMs, waitsOutServiceFaults: true }),
        onOutage: (outage) => this.#warnOf(outage),
      });
    }

    /** Crawlee's own queue, with all its methods. */
    override getRequestQueue(): Promise<RequestProvider> {
      this.#opening ??= this.#open(this.#options.requestQueue);
      return this.#opening;
    }

    override async run(...[requests, options]: Parameters<Crawler['run']>): Promise<FinalStatistics> {
      if (this.running) return super.run(requests, options);
      const queue = await this.getRequestQueue();
      // Crawlee would do this too, but would drop our manager with the queue.
      if (this.hasFinishedBefore && queue.name === 'default' && options?.purgeRequestQueue !== false) {
        await queue.drop();
        this.#opening = this.#open();
        await this.#opening;
      }
      const readAhead = this.#manager.queue as ReadAheadQueue;
      const scheduler = new Scheduler(readAhead, this.#acquirer, this.#controls(), maxWaiting);
      this.#manager.scheduler = scheduler;
      this.#requestsLeft = [];
      try {
        const statistics = await super.run(requests, { ...options, purgeRequestQueue: false });
        return { ...statistics, requestsLeft: this.#requestsLeft };
      } finally {
        await scheduler.stop();
      }
    }

    async #open(given?: RequestProvider): Promise<RequestProvider> {
      // This makes Crawlee adopt our manager for good, so that `requestQueue` is free to be the real queue.
      await super.getRequestQueue();
      const queue = given ?? (await RequestQueue.open(null, { config: this.config }));
      this.#manager.queue = new ReadAheadQueue(queue, this.#options.requestList);
      this.requestQueue = queue;
      return queue;
    }

    #controls(): CrawlerControls {
      return {
        slots: () => ({
          total: this.autoscaledPool?.desiredConcurrency ?? 0,
          used: this.autoscaledPool?.currentConcurrency ?? 0,
        }),
        onReady: () => void this.autoscaledPool?.notify(),
        onDenied: async ({ url }, denial) => {
          this.log.info(denial.message);
          await this.#options.onSkippedRequest?.({ url, reason: 'robotsTxt' });
        },
        onOnlyGivenUp: (left) => this.#leave(left),
      };
    }

    #leave(left: RequestsLeft[]): void {
      this.#requestsLeft = left;
      for (const { origin, count, cause, decision } of left) {
        const until = decision.paused_until ? ` until ${decision.paused_until}` : '';
        this.log.warning(`Left ${count} request(s) for ${origin} in the queue: ${cause}${until}`);
      }
      this.stop('The crawl is not complete. To resume it later, run it with CRAWLEE_PURGE_ON_START=0.');
    }

    #warnOf({ detail }: Outage): void {
      if (performance.now() < this.#nextWarningAt) return;
      this.#nextWarningAt = performance.now() + OUTAGE_WARNING_INTERVAL_MS;
      this.log.warning(`Requests are waiting: ${detail}`);
    }
  }
  // Crawlee starts its log lines with this name.
  return Object.defineProperty(Polite, 'name', { value: Base.name }) as unknown as C;
}
