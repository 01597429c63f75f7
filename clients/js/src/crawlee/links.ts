/** Whether a page's links may be followed. */

import { setTimeout } from 'node:timers/promises';
import type { HttpCrawlingContext } from '@crawlee/http';
import type { Api } from '../api.js';
import { MAX_BYTES } from '../batches.js';
import { jittered } from '../patience.js';
import { isOutage } from '../wire.js';
import { Postponed, type Visit } from './visit.js';

/** Waits out an outage until `deadline`. After that the page is postponed, to be fetched again. */
export async function mayFollow(
  api: Api,
  context: HttpCrawlingContext,
  visit: Visit,
  deadline: number,
): Promise<boolean> {
  const { request, body, contentType } = context;
  if (request.skipNavigation) return true;
  const url = request.loadedUrl ?? request.url;
  const html = contentType.type.includes('html') ? fitted(body.toString()) : undefined;
  for (;;) {
    const answer = await api.page({ url, headers: visit.headers, html, siteFiles: false });
    if (!isOutage(answer)) return answer.follow;
    if (performance.now() + answer.retry_after_ms > deadline) throw new Postponed(url);
    await setTimeout(jittered(answer.retry_after_ms), undefined, { signal: visit.signal });
  }
}

/** The page, or as much of its start as always fits in a call: JSON takes at most 6 bytes a character. */
function fitted(html: string): string {
  const start = html.slice(0, MAX_BYTES / 6);
  return html.length > start.length && Buffer.byteLength(JSON.stringify(html)) > MAX_BYTES ? start : html;
}
