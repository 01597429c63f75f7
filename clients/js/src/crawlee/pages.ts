/** What a fetched page says about following its links, and about the crawler's purpose. */

import type { BaseHttpResponseData } from '@crawlee/http';
import type { Api } from '../api.js';
import { MAX_BYTES } from '../batches.js';
import { NotPermitted } from '../errors.js';
import { retryDelay, sleep } from '../sleep.js';
import { fields, isOutage, type Outage, type PageHeader, type PageResult, type Purpose } from '../wire.js';

/** Only these headers are sent to the service, since others may hold a session's secrets. */
const DIRECTIVE_HEADERS = /^((x-)?robots-tag|content-usage|content-signal|tdm-reservation)$/i;

export interface FetchedPage {
  response: BaseHttpResponseData;
  mediaType: string;
  /** Called only if the page is HTML or XML. */
  text: () => string;
}

/** Waits out an outage of the service. Returns the outage if it lasts beyond `deadline`. */
export async function readDirectives(
  api: Api,
  { response, mediaType, text }: FetchedPage,
  { signal, deadline }: { signal: AbortSignal; deadline: number },
): Promise<PageResult | Outage> {
  const headers = headerLines(response).filter(({ name }) => DIRECTIVE_HEADERS.test(name));
  const html = /html|xml/i.test(mediaType) ? fitted(text()) : undefined;
  for (;;) {
    // The site's files were obeyed when the permit was granted.
    const answer = await api.page({ url: response.url, headers, html, siteFiles: false });
    if (!isOutage(answer) || performance.now() + answer.retry_after_ms > deadline) return answer;
    await sleep(retryDelay(answer.retry_after_ms), signal);
  }
}

/** @throws NotPermitted if the page refuses the purpose. */
export function obeyPurpose(purpose: Purpose, url: string, { usage }: PageResult): void {
  if (usage[purpose] !== 'deny') return;
  const detail = `the page refuses ${purpose} by a header or tag`;
  throw new NotPermitted(url, { verdict: 'deny', allowed: false, reason: 'usage', detail });
}

/** Raw lines where the HTTP client has them: once joined, the agent named in one line would scope the next too. */
function headerLines(response: BaseHttpResponseData): PageHeader[] {
  const namesAndValues = fields(response).rawHeaders as string[] | undefined;
  if (!namesAndValues) {
    const entries = Object.entries(response.headers);
    return entries.flatMap(([name, values = []]) => [values].flat().map((value) => ({ name, value })));
  }
  const lines: PageHeader[] = [];
  for (let index = 0; index < namesAndValues.length; index += 2) {
    const [name = '', value = ''] = namesAndValues.slice(index, index + 2);
    lines.push({ name, value });
  }
  return lines;
}

/** The page, or as much of its start as always fits in a call: JSON takes at most 6 bytes a character. */
function fitted(html: string): string {
  const start = html.slice(0, MAX_BYTES / 6);
  const fitsWhole = html.length === start.length || Buffer.byteLength(JSON.stringify(html)) <= MAX_BYTES;
  return fitsWhole ? html : start;
}
