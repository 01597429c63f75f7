/** Splits work to fit the service's limits. */

import { isOutage, type Outage } from './wire.js';

const MAX_ITEMS = 10_000;
/** The limit is 16 MiB; the rest is room for the other fields. */
export const MAX_BYTES = 15 << 20;

function* batches<T>(items: Iterable<T>): Generator<T[]> {
  let batch: T[] = [];
  let bytes = 0;
  for (const item of items) {
    const size = Buffer.byteLength(JSON.stringify(item)) + 1;
    if (batch.length === MAX_ITEMS || (batch.length > 0 && bytes + size > MAX_BYTES)) {
      yield batch;
      batch = [];
      bytes = 0;
    }
    batch.push(item);
    bytes += size;
  }
  if (batch.length > 0) yield batch;
}

/** One result per item, in order. After an outage the other batches share it, and do not each wait for a timeout. */
export async function inBatches<T, R extends object>(
  items: Iterable<T>,
  send: (batch: T[]) => Promise<(R | Outage)[]>,
): Promise<(R | Outage)[]> {
  const results: (R | Outage)[] = [];
  for (const batch of batches(items)) {
    const last = results.at(-1);
    if (last && isOutage(last)) results.push(...batch.map(() => ({ ...last })));
    else results.push(...(await send(batch)));
  }
  return results;
}
