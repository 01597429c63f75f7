/** Puts robotsd into a crawler's options, around what the user gave. */

import { GotScrapingHttpClient } from '@crawlee/http';
import type { HttpCrawler, HttpCrawlerOptions, HttpCrawlingContext, Request, RequestProvider } from '@crawlee/http';
import type { Api } from '../api.js';
import type { Purpose } from '../wire.js';
import { type Attempt, Postponed } from './attempt.js';
import { ContextGuard } from './context.js';
import { ATTEMPT, PermittedHttpClient } from './downloads.js';
import type { ScheduledRequestManager } from './manager.js';

export type Options = HttpCrawlerOptions<HttpCrawlingContext>;
type Router = HttpCrawler<HttpCrawlingContext>['router'];

/** Crawlee's defaults. */
export const NAVIGATION_SECS = 30;
const HANDLER_SECS = 60;
/** The part of a timeout that may go into waiting for robotsd. */
const WAITING_SHARE = 1 / 3;

interface Parts {
  api: Api;
  purpose: Purpose | undefined;
  manager: ScheduledRequestManager;
  defaultRouter: () => Router;
}

export function politeOptions(options: Options, { api, purpose, manager, defaultRouter }: Parts): Options {
  const { navigationTimeoutSecs = NAVIGATION_SECS, requestHandlerTimeoutSecs = HANDLER_SECS } = options;
  const userHandler = () => options.requestHandler ?? defaultRouter();
  const guard = new ContextGuard({
    api,
    purpose,
    maxWaitMs: 1000 * requestHandlerTimeoutSecs * WAITING_SHARE,
    onAdded: (requests) => manager.noteAdded(requests),
  });

  const prepare = (context: HttpCrawlingContext): Attempt => {
    const attempt = manager.attemptOf(context.request as Request);
    guard.prepare(context, attempt);
    return attempt;
  };

  const beforeNavigation = (context: HttpCrawlingContext, httpOptions: object): Promise<void> => {
    const attempt = prepare(context);
    return attempt.run(() => void Object.assign(httpOptions, { [ATTEMPT]: attempt }));
  };

  const requestHandler: Options['requestHandler'] = (context) => {
    const attempt = prepare(context);
    return attempt.run(async () => {
      await guard.checkPage(context, attempt);
      await userHandler()(context);
    });
  };
  // Crawlee looks on the handler for a router's schemas.
  Object.defineProperty(requestHandler, 'getSchema', { get: () => (userHandler() as Partial<Router>).getSchema });

  return {
    ...options,
    requestList: undefined,
    // Crawlee 3.18 declares a `requestManager` option but refuses it, and takes any manager here instead.
    requestQueue: manager as unknown as RequestProvider,
    respectRobotsTxtFile: false,
    sameDomainDelaySecs: 0,
    httpClient: new PermittedHttpClient(
      options.httpClient ?? new GotScrapingHttpClient(),
      1000 * navigationTimeoutSecs * WAITING_SHARE,
    ),
    requestHandler,
    preNavigationHooks: [beforeNavigation, ...(options.preNavigationHooks ?? [])],
    errorHandler: (context, error) => (error instanceof Postponed ? undefined : options.errorHandler?.(context, error)),
  };
}
