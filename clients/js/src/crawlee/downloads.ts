/** The `httpClient` that Crawlee is given. It follows redirects itself, so that each hop takes a permit. */

import type { BaseHttpClient, BaseHttpResponseData, HttpRequest, HttpResponse } from '@crawlee/http';
import type { RedirectHandler, ResponseTypes, StreamingHttpResponse } from '@crawlee/http';
import { either, isCancelled, type Lease } from '../lease.js';
import { asSent } from '../urls.js';
import { fields } from '../wire.js';
import { Attempt } from './attempt.js';
import { header, isFollowed, redirected, withHeaders } from './hops.js';

/** The request option that names the attempt. */
export const ATTEMPT = 'robotsdAttempt';

type Send<T extends keyof ResponseTypes, R> = (request: HttpRequest<T>, lease: Lease) => Promise<R>;

interface Chain<T extends keyof ResponseTypes, R> {
  /** Redirects already met; new ones are added. */
  redirects: BaseHttpResponseData[];
  permit: (url: string) => Promise<Lease>;
  send: Send<T, R>;
  onRedirect?: RedirectHandler;
}

export class PermittedHttpClient implements BaseHttpClient {
  constructor(
    private readonly client: BaseHttpClient,
    /** How long one navigation may wait for permits while it holds a slot. */
    private readonly maxWaitMs: number,
  ) {}

  /** Crawlee fetches the page with this. */
  stream(options: HttpRequest, onRedirect?: RedirectHandler): Promise<StreamingHttpResponse> {
    const { attempt, request } = takeAttempt(options);
    const deadline = performance.now() + this.maxWaitMs;
    return attempt.run(async () => {
      const response = await followRedirects(request, {
        redirects: attempt.redirects,
        onRedirect,
        permit: (url) => attempt.permit(url, deadline),
        send: (hop, lease) => {
          attempt.decision = lease.decision;
          return this.#openStream(hop, lease);
        },
      });
      attempt.response = response;
      return response;
    });
  }

  /** A handler's own request cannot be postponed, since the handler would run twice. */
  sendRequest<T extends keyof ResponseTypes = 'text'>(options: HttpRequest<T>): Promise<HttpResponse<T>> {
    const { attempt, request } = takeAttempt(options);
    return followRedirects(request, {
      redirects: [],
      permit: (url) => attempt.permit(url),
      send: async (hop, lease) => {
        const signal = either(hop.signal, lease.signal);
        // The client's own retries would all pass under one permit.
        const response = await this.client.sendRequest({ ...hop, signal, retry: undefined });
        report(lease, response, (fields(response).rawBody as Buffer | undefined)?.length);
        void lease.release();
        return response;
      },
    });
  }

  /** The permit is held until the body has arrived, and the body is cut off when the permit ends. */
  async #openStream(request: HttpRequest, lease: Lease): Promise<StreamingHttpResponse> {
    // The request's signal must not abort after a complete download: that would close a connection fit for reuse.
    const connecting = new AbortController();
    const stopConnecting = () => connecting.abort(lease.signal.reason);
    lease.signal.addEventListener('abort', stopConnecting);
    const response = await this.client.stream({ ...request, signal: either(request.signal, connecting.signal) });
    lease.signal.removeEventListener('abort', stopConnecting);
    report(lease, response);

    const { stream } = response;
    const release = () => {
      report(lease, response, (response.downloadProgress as { transferred?: number } | undefined)?.transferred);
      void lease.release();
    };
    const cutOff = () => {
      if (!stream.readableEnded) stream.destroy(lease.signal.reason as Error);
    };
    for (const event of ['end', 'error', 'close']) stream.on(event, release);
    if (lease.signal.aborted) cutOff();
    else lease.signal.addEventListener('abort', cutOff);
    return response;
  }
}

async function followRedirects<T extends keyof ResponseTypes, R extends BaseHttpResponseData>(
  first: HttpRequest<T>,
  chain: Chain<T, R>,
): Promise<R> {
  const { maxRedirects = 10 } = first;
  const redirectUrls: URL[] = [];
  let request = first;
  for (;;) {
    let redirect = chain.redirects[redirectUrls.length];
    if (!redirect) {
      const url = asSent(request.url);
      const lease = await chain.permit(url);
      const response = await sendHop(request, lease, chain.send);
      if (!isFollowed(request, response)) return Object.assign(response, { redirectUrls });
      await lease.release();
      if (redirectUrls.length >= maxRedirects) throw new Error(`Redirected more than ${maxRedirects} times`);
      const { statusCode, headers } = response;
      redirect = { url, statusCode, headers, redirectUrls, trailers: {}, complete: true };
      chain.redirects.push(redirect);
    }
    const next = redirected(request, redirect);
    chain.onRedirect?.(redirect, next);
    redirectUrls.push(new URL(next.url));
    request = next;
  }
}

/** The permit's headers go on a copy of the request, so that no later hop or retry inherits them. */
async function sendHop<T extends keyof ResponseTypes, R extends BaseHttpResponseData>(
  request: HttpRequest<T>,
  lease: Lease,
  send: Send<T, R>,
): Promise<R> {
  // Until a status is reported, the site has not answered. Crawlee's timeout may release the permit at any moment.
  lease.reportFailure();
  try {
    return await send({ ...withHeaders(request, lease.decision.headers), followRedirect: false }, lease);
  } catch (error) {
    const cause: unknown = lease.signal.reason ?? error;
    const response = fields(error).response as R | undefined;
    if (response?.statusCode) report(lease, response);
    else if (isCancelled(request.signal)) lease.outcome = {};
    void lease.release();
    // Told not to follow a redirect, the client parses its body, which is seldom the JSON that was asked for.
    if (response?.statusCode && isFollowed(request, response)) return response;
    throw cause;
  }
}

function takeAttempt<T extends keyof ResponseTypes>(
  options: HttpRequest<T>,
): { attempt: Attempt; request: HttpRequest<T> } {
  const { [ATTEMPT]: attempt, ...request } = options;
  if (attempt instanceof Attempt) return { attempt, request };
  throw new Error("robotsd: send requests with the crawling context's sendRequest");
}

function report(lease: Lease, response: BaseHttpResponseData, bytes?: number): void {
  lease.report(response.statusCode, header(response, 'retry-after'), bytes);
}
