import { Api, type ApiOptions } from './api.js';
import type { Permit } from './lease.js';
import { type TurnOptions, Turns } from './turns.js';

export interface ClientOptions extends ApiOptions, TurnOptions {}

/** A client of robotsd. When the service gives no answer the verdict is `defer`, never `allow`. */
export class Client extends Api {
  readonly #turns: Turns;

  constructor(options: ClientOptions) {
    super(options);
    this.#turns = new Turns(this, options, { countsOutages: true });
  }

  /**
   * Waits for the host's turn, runs `download`, and releases the permit. A `Response` that it returns is reported.
   *
   * @throws NotPermitted if the URL is denied, or the site or the service stays down for `patienceMs`.
   */
  async withPermit<T>(
    url: string | URL,
    download: (permit: Permit) => T | Promise<T>,
    { signal }: { signal?: AbortSignal } = {},
  ): Promise<T> {
    const lease = await this.#turns.wait(String(url), signal);
    try {
      const { decision, report } = lease;
      const result = await download({
        decision,
        report,
        signal: signal ? AbortSignal.any([signal, lease.signal]) : lease.signal,
      });
      if (result instanceof Response) report(result.status, result.headers.get('retry-after'));
      return result;
    } finally {
      await lease.release();
    }
  }
}
