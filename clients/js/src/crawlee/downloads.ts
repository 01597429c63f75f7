/** The `httpClient` that Crawlee is given. It follows redirects itself, so that each hop takes a permit. */

import type { BaseHttpClient, BaseHttpResponseData, HttpRequest, HttpResponse } from '@crawlee/http';
import type { RedirectHandler, ResponseTypes, StreamingHttpResponse } from '@crawlee/http';
import type { Lease } from '../lease.js';
import { fields, type PageHeader } from '../wire.js';
import { header, isFollowed, redirected } from './redirects.js';
import { Visit } from './visit.js';

/** The request option that names the visit. */
export const VISIT = 'robotsdVisit';

interface Route<T extends keyof ResponseTypes, R> {
  /** Redirects already met; new ones are added. */
  redirects: BaseHttpResponseData[];
  deadline?: number;
  onRedirect?: RedirectHandler;
  send(request: HttpRequest<T>, lease: Lease): Promise<R>;
}

export class Downloads implements BaseHttpClient {
  constructor(
    private readonly client: BaseHttpClient,
    /** How long one navigation may wait for permits while it holds a slot. */
    private readonly maxWaitMs: number,
  ) {}

  stream(options: HttpRequest, onRedirect?: RedirectHandler): Promise<StreamingHttpResponse> {
    const [visit, request] = split(options);
    return visit.run(async () => {
      const response = await follow(visit, request, {
        redirects: visit.redirects,
        deadline: performance.now() + this.maxWaitMs,
        onRedirect,
        send: (hop, lease) => this.#open(hop, lease),
      });
      visit.headers = headerLines(response);
      return response;
    });
  }

  /** A handler's own request cannot be postponed, since the handler would run twice. */
  sendRequest<T extends keyof ResponseTypes = 'text'>(options: HttpRequest<T>): Promise<HttpResponse<T>> {
    const [visit, request] = split(options);
    return follow(visit, request, {
      redirects: [],
      send: async (hop, lease) => {
        // The client's own retries would all pass under one permit.
        const response = await this.client.sendRequest({
          ...hop,
          retry: undefined,
          signal: either(hop.signal, lease.signal),
        });
        report(lease, response);
        void lease.release();
        return response;
      },
    });
  }

  /** The permit is held until the body has arrived, and the body is cut off when the permit ends. */
  async #open(request: HttpRequest, lease: Lease): Promise<StreamingHttpResponse> {
    const connecting = new AbortController();
    let cutOff = (reason: Error) => connecting.abort(reason);
    lease.signal.addEventListener('abort', () => cutOff(lease.signal.reason as Error));
    const response = await this.client.stream({ ...request, signal: either(request.signal, connecting.signal) });
    const { stream } = response;
    report(lease, response);
    cutOff = (reason) => {
      if (!stream.readableEnded) stream.destroy(reason);
    };
    for (const event of ['end', 'error', 'close']) stream.on(event, () => void lease.release());
    if (lease.signal.aborted) cutOff(lease.signal.reason as Error);
    return response;
  }
}

async function follow<T extends keyof ResponseTypes, R extends BaseHttpResponseData>(
  visit: Visit,
  first: HttpRequest<T>,
  route: Route<T, R>,
): Promise<R> {
  const { maxRedirects = 10 } = first;
  const redirectUrls: URL[] = [];
  for (let request = first; ;) {
    let redirect = route.redirects[redirectUrls.length];
    if (!redirect) {
      const url = new URL(request.url).href;
      const lease = await visit.permit(url, route.deadline);
      const response = await route.send({ ...request, followRedirect: false }, lease).catch((error: unknown) => {
        const cause: unknown = lease.signal.reason ?? error;
        const answered = fields(error).response as R | undefined;
        if (answered?.statusCode) report(lease, answered);
        // Told not to follow a redirect, the client parses its body, which is seldom the JSON that was asked for.
        if (answered?.statusCode && isFollowed(first, answered)) return answered;
        void lease.release();
        throw cause;
      });
      if (!isFollowed(first, response)) return Object.assign(response, { redirectUrls });
      await lease.release();
      if (redirectUrls.length >= maxRedirects) throw new Error(`Redirected more than ${maxRedirects} times`);
      const { statusCode, headers } = response;
      redirect = { url, statusCode, headers, redirectUrls, trailers: {}, complete: true };
      route.redirects.push(redirect);
    }
    const next = redirected(request, redirect);
    route.onRedirect?.(redirect, next);
    redirectUrls.push(new URL(next.url));
    request = next;
  }
}

function split<T extends keyof ResponseTypes>({ [VISIT]: visit, ...request }: HttpRequest<T>): [Visit, HttpRequest<T>] {
  if (!(visit instanceof Visit)) throw new Error("robotsd: send requests with the crawling context's sendRequest");
  return [visit, request];
}

function either(theirs: AbortSignal | undefined, ours: AbortSignal): AbortSignal {
  return theirs ? AbortSignal.any([theirs, ours]) : ours;
}

function report(lease: Lease, response: BaseHttpResponseData): void {
  lease.report(response.statusCode, header(response, 'retry-after'));
}

/** Raw lines where the client has them: joined, one line's agent would scope the next line too. */
function headerLines(response: BaseHttpResponseData): PageHeader[] {
  const joined = () =>
    Object.entries(response.headers).flatMap(([name, values = []]) =>
      [values].flat().flatMap((value) => [name, value]),
    );
  const raw = (fields(response).rawHeaders as string[] | undefined) ?? joined();
  const lines = raw.flatMap((name, at) => (at % 2 === 0 ? [{ name, value: raw[at + 1] ?? '' }] : []));
  return lines.filter(({ name }) => /robots-tag$/i.test(name));
}
