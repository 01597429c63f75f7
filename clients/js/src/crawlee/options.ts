/** Puts robotsd into a crawler's options, around what the user gave. */

import { GotScrapingHttpClient } from '@crawlee/http';
import type { HttpCrawler, HttpCrawlerOptions, HttpCrawlingContext, Request, RequestProvider } from '@crawlee/http';
import type { Api } from '../api.js';
import { Downloads, VISIT } from './downloads.js';
import { mayFollow } from './links.js';
import type { Manager } from './manager.js';
import { Postponed, type Visit } from './visit.js';

export type Options = HttpCrawlerOptions<HttpCrawlingContext>;
type Router = HttpCrawler<HttpCrawlingContext>['router'];

/** Crawlee's defaults. */
export const NAVIGATION_SECS = 30;
const HANDLER_SECS = 60;
/** The part of a timeout that may go into waiting for robotsd. */
const WAITING_SHARE = 1 / 3;

export function politeOptions(options: Options, api: Api, manager: Manager, defaultRouter: () => Router): Options {
  const { navigationTimeoutSecs = NAVIGATION_SECS, requestHandlerTimeoutSecs = HANDLER_SECS } = options;
  const handler = () => options.requestHandler ?? defaultRouter();

  const enter = (context: HttpCrawlingContext): Visit => {
    const visit = manager.visitOf(context.request as Request);
    const sendRequest = context.sendRequest.bind(context);
    context.sendRequest = (overrides) => sendRequest(Object.assign({ [VISIT]: visit }, overrides));
    return visit;
  };

  const requestHandler: Options['requestHandler'] = (context) => {
    const visit = enter(context);
    const deadline = performance.now() + 1000 * requestHandlerTimeoutSecs * WAITING_SHARE;
    const enqueueLinks = context.enqueueLinks.bind(context);
    let follows: Promise<boolean> | undefined;
    context.enqueueLinks = async (linkOptions) => {
      if (!(await (follows ??= mayFollow(api, context, visit, deadline))))
        return { processedRequests: [], unprocessedRequests: [] };
      const result = await enqueueLinks(linkOptions);
      if (!linkOptions?.requestQueue) manager.noteAdded(result.processedRequests);
      return result;
    };
    return visit.run(() => handler()(context));
  };
  // Crawlee looks on the handler for a router's schemas.
  Object.defineProperty(requestHandler, 'getSchema', { get: () => (handler() as Partial<Router>).getSchema });

  return {
    ...options,
    requestList: undefined,
    // Crawlee 3.18 declares a `requestManager` option but refuses it, and takes any manager here instead.
    requestQueue: manager as unknown as RequestProvider,
    respectRobotsTxtFile: false,
    sameDomainDelaySecs: 0,
    httpClient: new Downloads(
      options.httpClient ?? new GotScrapingHttpClient(),
      1000 * navigationTimeoutSecs * WAITING_SHARE,
    ),
    requestHandler,
    preNavigationHooks: [
      (context, httpOptions) => {
        const visit = enter(context);
        return visit.run(() => void Object.assign(httpOptions, { [VISIT]: visit }));
      },
      ...(options.preNavigationHooks ?? []),
    ],
    errorHandler: (context, error) => (error instanceof Postponed ? undefined : options.errorHandler?.(context, error)),
  };
}
