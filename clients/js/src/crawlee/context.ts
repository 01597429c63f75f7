/** Makes the helpers of a crawling context obey robotsd. */

import type { BaseHttpResponseData, HttpCrawlingContext } from '@crawlee/http';
import type { Api } from '../api.js';
import { quoted } from '../urls.js';
import { fields, isOutage, type PageResult, type Purpose } from '../wire.js';
import { type Attempt, Postponed } from './attempt.js';
import { ATTEMPT } from './downloads.js';
import { obeyPurpose, readDirectives } from './pages.js';
import type { AddedRequest } from './read-ahead.js';
import { header } from './hops.js';

export interface ContextOptions {
  api: Api;
  purpose: Purpose | undefined;
  /** How long a handler may wait for the service to read its page. */
  maxWaitMs: number;
  onAdded: (requests: AddedRequest[]) => void;
}

export class ContextGuard {
  /** Requests that were postponed once because the service did not read their page. */
  readonly #refetched = new WeakSet<object>();

  constructor(private readonly options: ContextOptions) {}

  /** Adds the decision, and makes `sendRequest` take permits and obey the purpose. A second call does nothing. */
  prepare(context: HttpCrawlingContext, attempt: Attempt): void {
    if (Object.hasOwn(context, 'robotsd')) return;
    Object.defineProperty(context, 'robotsd', { enumerable: true, get: () => attempt.decision });
    const sendRequest = context.sendRequest.bind(context);
    context.sendRequest = async <T>(overrides?: object) => {
      const response = await sendRequest<T>({ ...overrides, [ATTEMPT]: attempt } as object);
      await this.#checkSideRequest(response, attempt);
      return response;
    };
  }

  /** Runs before the handler: throws if the page refuses the purpose, and makes `enqueueLinks` obey `nofollow`. */
  async checkPage(context: HttpCrawlingContext, attempt: Attempt): Promise<void> {
    const { purpose, maxWaitMs, onAdded } = this.options;
    const { response } = attempt;
    const deadline = performance.now() + maxWaitMs;
    let directives: Promise<PageResult> | undefined;
    if (response && purpose) {
      directives = this.#readPage(context, attempt, response, deadline);
      obeyPurpose(purpose, response.url, await directives);
    }
    const enqueueLinks = context.enqueueLinks.bind(context);
    context.enqueueLinks = async (linkOptions) => {
      if (response) {
        directives ??= this.#readPage(context, attempt, response, deadline);
        const { follow } = await directives;
        if (!follow) return { processedRequests: [], unprocessedRequests: [] };
      }
      const result = await enqueueLinks(linkOptions);
      if (!linkOptions?.requestQueue) onAdded(result.processedRequests);
      return result;
    };
  }

  /**
   * A page that the service does not read in time is postponed, and fetched again once there are permits again. If
   * that happens twice, the page itself may be the cause, as with a gateway's limit on size. It then fails like any
   * other request, so that it is not fetched for ever.
   */
  async #readPage(
    { body, contentType }: HttpCrawlingContext,
    { request, signal }: Attempt,
    response: BaseHttpResponseData,
    deadline: number,
  ): Promise<PageResult> {
    const page = { response, mediaType: contentType.type, text: () => body.toString(contentType.encoding) };
    const answer = await readDirectives(this.options.api, page, { signal, deadline });
    if (!isOutage(answer)) return answer;
    if (this.#refetched.has(request)) throw unreadPage(response.url, answer.detail);
    this.#refetched.add(request);
    throw new Postponed(response.url);
  }

  async #checkSideRequest(response: BaseHttpResponseData, { signal }: Attempt): Promise<void> {
    const { api, purpose, maxWaitMs } = this.options;
    if (!purpose) return;
    const mediaType = header(response, 'content-type') ?? '';
    const page = { response, mediaType, text: () => String(fields(response).body) };
    const answer = await readDirectives(api, page, { signal, deadline: performance.now() + maxWaitMs });
    if (isOutage(answer)) throw unreadPage(response.url, answer.detail);
    obeyPurpose(purpose, response.url, answer);
  }
}

function unreadPage(url: string, cause: string): Error {
  return new Error(`robotsd did not read the directives of ${quoted(url)}: ${cause}`);
}
