/** robotsd for Crawlee's HTTP crawlers. */

import { HttpCrawler, RequestManagerTandem, RequestQueue } from '@crawlee/http';
import type { Configuration, FinalStatistics, HttpCrawlingContext, RequestProvider } from '@crawlee/http';
import { Api } from './api.js';
import type { ClientOptions } from './client.js';
import { Backlog } from './crawlee/backlog.js';
import { Manager } from './crawlee/manager.js';
import { NAVIGATION_SECS, type Options, politeOptions } from './crawlee/options.js';
import { Scheduler, type Slots } from './crawlee/scheduler.js';
import { Turns } from './turns.js';
import { fields } from './wire.js';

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
  const { maxWaiting = 10_000 } = settings;
  if (!(maxWaiting >= 1)) throw new RangeError('maxWaiting must be 1 or more');
  const api = new Api(settings);

  class Polite extends (Base as unknown as new (options: Options, config?: Configuration) => Crawler) {
    readonly #options: Options;
    readonly #manager: Manager;
    readonly #turns: Turns;
    #opening: Promise<RequestProvider> | undefined;

    constructor(options: Options = {}, config?: Configuration) {
      if (fields(options).streamHandler) {
        throw new TypeError("FileDownload's streamHandler cannot take permits; use requestHandler");
      }
      const manager = new Manager();
      super(
        politeOptions(options, api, manager, () => this.router),
        config,
      );
      this.#options = options;
      this.#manager = manager;
      const navigationMs = 1000 * (options.navigationTimeoutSecs ?? NAVIGATION_SECS);
      const { leaseMs = Math.min(Math.max(navigationMs, 1000), 600_000), patienceMs } = settings;
      // A request that is given up is lost, and the site is not to blame for an outage of the service.
      this.#turns = new Turns(api, { leaseMs, patienceMs }, { countsOutages: false });
    }

    /** Crawlee's own queue, with all its methods. */
    override getRequestQueue(): Promise<RequestProvider> {
      return (this.#opening ??= this.#open());
    }

    override async run(...[requests, options]: Parameters<Crawler['run']>): Promise<FinalStatistics> {
      if (this.running) return super.run(requests, options);
      const queue = await this.getRequestQueue();
      // Crawlee would do this too, but would drop our manager with the queue.
      if (this.hasFinishedBefore && queue.name === 'default' && options?.purgeRequestQueue !== false) {
        await queue.drop();
        await (this.#opening = this.#open(await RequestQueue.open(null, { config: this.config })));
      }
      const scheduler = new Scheduler(this.#manager.backlog as Backlog, this.#turns, this.#slots(), maxWaiting);
      this.#manager.scheduler = scheduler;
      try {
        return await super.run(requests, { ...options, purgeRequestQueue: false });
      } finally {
        await scheduler.stop();
      }
    }

    async #open(given = this.#options.requestQueue): Promise<RequestProvider> {
      // This makes Crawlee adopt our manager for good, so that `requestQueue` is free to be the real queue.
      await super.getRequestQueue();
      const { requestList } = this.#options;
      const queue = given ?? (await RequestQueue.open(null, { config: this.config }));
      this.#manager.backlog = new Backlog(requestList ? new RequestManagerTandem(requestList, queue) : queue);
      return (this.requestQueue = queue);
    }

    #slots(): Slots {
      return {
        log: this.log,
        free: () =>
          this.autoscaledPool ? this.autoscaledPool.desiredConcurrency - this.autoscaledPool.currentConcurrency : 0,
        notify: () => void this.autoscaledPool?.notify(),
        skip: ({ url }) => this.#options.onSkippedRequest?.({ url, reason: 'robotsTxt' }),
      };
    }
  }
  // Crawlee starts its log lines with this name.
  return Object.defineProperty(Polite, 'name', { value: Base.name }) as unknown as C;
}
