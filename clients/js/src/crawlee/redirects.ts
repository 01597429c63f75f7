/** Where a redirect leads. Pure. */

import type { BaseHttpResponseData, HttpRequest, ResponseTypes } from '@crawlee/http';

const REDIRECTS = [301, 302, 303, 307, 308];
const CREDENTIALS = /^(authorization|cookie|host)$/i;
const OF_THE_BODY = /^content-(length|type|encoding)$/i;

export function header(response: BaseHttpResponseData, name: string): string | undefined {
  return [response.headers[name]].flat()[0];
}

export function isFollowed(request: Pick<HttpRequest, 'followRedirect'>, response: BaseHttpResponseData): boolean {
  const { followRedirect = true } = request;
  if (!REDIRECTS.includes(response.statusCode) || !header(response, 'location')) return false;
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
  const isDropped = (name: string) => (isForeign && CREDENTIALS.test(name)) || (becomesGet && OF_THE_BODY.test(name));
  const headers = Object.fromEntries(Object.entries(request.headers ?? {}).filter(([name]) => !isDropped(name)));
  return { ...request, url, headers, ...(becomesGet && { method: 'GET', body: undefined }) };
}
