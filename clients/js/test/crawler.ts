/** A Crawlee crawler for tests. */

import { CheerioCrawler, type CheerioCrawlerOptions, Configuration, log } from '@crawlee/cheerio';
import { NotPermitted } from 'robotsd';
import { type CrawleeSettings, withRobotsd } from 'robotsd/crawlee';
import { subfolder } from './service.js';

log.setLevel(log.LEVELS.OFF);
process.env.CRAWLEE_STORAGE_DIR = subfolder();

export const agent = 'ExampleBot';

export function inMemory(): Configuration {
  return new Configuration({ persistStorage: false, storageClientOptions: { localDataDirectory: subfolder() } });
}

interface Seen {
  handled: string[];
  skipped: string[];
  retried: string[];
  /** For each failed request: the reason of its decision, or else its error's message. */
  failed: string[];
}

/** A crawler that follows links, allows no retries, and notes what its handlers are given. */
export function crawling(
  settings: Omit<CrawleeSettings, 'agent'>,
  options: CheerioCrawlerOptions = {},
  config = inMemory(),
): Seen & { crawler: CheerioCrawler } {
  const seen: Seen = { handled: [], skipped: [], retried: [], failed: [] };
  const Crawler = withRobotsd(CheerioCrawler, { agent, ...settings });
  const defaults: CheerioCrawlerOptions = {
    maxRequestRetries: 0,
    async requestHandler({ request, enqueueLinks }) {
      await enqueueLinks();
      seen.handled.push(request.loadedUrl);
    },
    onSkippedRequest: ({ url, reason }) => void seen.skipped.push(`${reason} ${url}`),
    errorHandler: ({ request }) => void seen.retried.push(request.url),
    failedRequestHandler(_, error) {
      seen.failed.push(error instanceof NotPermitted ? error.decision.reason : error.message);
    },
  };
  return { crawler: new Crawler({ ...defaults, ...options }, config), ...seen };
}
