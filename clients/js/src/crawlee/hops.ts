/** What is sent on each hop of a chain of redirects. Pure. */

import type { BaseHttpResponseData, HttpRequest, ResponseTypes } from '@crawlee/http';
import type { Decision } from '../wire.js';

const REDIRECT_STATUSES = [301, 302, 303, 307, 308];
const CREDENTIAL_HEADERS = /^(authorization|cookie|host)$/i;
const BODY_HEADERS = /^content-(length|type|encoding)$/i;

export function header(response: BaseHttpResponseData, name: string): string | undefined {
  return [response.headers[name]].flat()[0];
}

export function isFollowed(request: Pick<HttpRequest, 'followRedirect'>, response: BaseHttpResponseData): boolean {
  const { followRedirect = true } = request;
  if (!REDIRECT_STATUSES.includes(response.statusCode) || !header(response, 'location')) return false;
  return typeof followRedirect === 'function' ? followRedirect(response) : followRedirect;
}

/** The request that follows a redirect. Like Crawlee's own client, it turns a POST into a GET only on 303. */
export function redirected<T extends keyof ResponseTypes>(
  request: HttpRequest<T>,
  response: BaseHttpResponseData,
): HttpRequest<T> & Pick<BaseHttpResponseData, 'headers'> {
  const from = new URL(request.url);
  // Node.js reads header bytes as Latin-1, and sites write UTF-8.
  const url = new URL(Buffer.from(header(response, 'location') ?? '', 'latin1').toString(), from);
  const mayRewrite = response.statusCode === 303 || (request.methodRewriting === true && response.statusCode < 303);
  const becomesGet = mayRewrite && request.method?.toUpperCase() !== 'HEAD';
  const isUpgrade = url.protocol === 'https:' && url.host === from.host;
  const isForeign = url.origin !== from.origin && !isUpgrade;
  const isDropped = (name: string) =>
    (isForeign && CREDENTIAL_HEADERS.test(name)) || (becomesGet && BODY_HEADERS.test(name));
  const headers = headersWithout(request, isDropped);
  if (becomesGet) return { ...request, url, headers, method: 'GET', body: undefined };
  return { ...request, url, headers };
}

/** A copy of the request in which a permit's headers replace any of the same name, in whatever case. */
export function withHeaders<T extends keyof ResponseTypes>(
  request: HttpRequest<T>,
  added: Decision['headers'] = [],
): HttpRequest<T> {
  const replaced = added.map(({ name }) => name.toLowerCase());
  const headers = headersWithout(request, (name) => replaced.includes(name.toLowerCase()));
  for (const { name, value } of added) headers[name] = value;
  return { ...request, headers };
}

function headersWithout({ headers = {} }: Pick<HttpRequest, 'headers'>, isDropped: (name: string) => boolean) {
  return Object.fromEntries(Object.entries(headers).filter(([name]) => !isDropped(name)));
}
