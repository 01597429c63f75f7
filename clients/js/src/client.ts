import { PermitAcquirer } from './acquirer.js';
import { Api, type ApiOptions } from './api.js';
import { GiveUpPolicy } from './give-up.js';
import { either, type Lease, type Permit } from './lease.js';
import { originOf } from './urls.js';

export interface ClientOptions extends ApiOptions {
  /** How long a download may take, from 1 s to 10 min. By default 30 s. */
  leaseMs?: number;
  /** How long to wait for a site that is paused or gives no answer. By default 10 min. */
  patienceMs?: number;
}

/** A client of robotsd. When the service gives no answer the verdict is `defer`, never `allow`. */
export class Client extends Api {
  readonly #acquirer: PermitAcquirer;
  /** By origin: resolves once every caller so far has had its answer. */
  readonly #lastCallers = new Map<string, Promise<unknown>>();

  constructor(options: ClientOptions) {
    super(options);
    const { leaseMs, patienceMs } = options;
    this.#acquirer = new PermitAcquirer(this, { leaseMs, policy: new GiveUpPolicy({ patienceMs }) });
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
    const lease = await this.#acquireInOrder(String(url), signal);
    try {
      const { decision, report, reportFailure } = lease;
      const result = await download({
        decision,
        report,
        reportFailure,
        signal: either(signal, lease.signal),
        fetch: (init) => lease.fetch({ ...init, signal: signal ? either(init?.signal, signal) : init?.signal }),
      });
      if (result instanceof Response) lease.reportResponse(result);
      return result;
    } finally {
      await lease.release();
    }
  }

  /** Of all callers for one origin only the first asks, so that a thousand of them hold one connection. */
  #acquireInOrder(url: string, signal?: AbortSignal): Promise<Lease> {
    const origin = originOf(url);
    const earlier = this.#lastCallers.get(origin) ?? Promise.resolve();
    const lease = unlessAborted(earlier, signal).then(() => this.#acquirer.acquire(url, signal));
    const answered = Promise.allSettled([earlier, lease]).then(() => {
      if (this.#lastCallers.get(origin) === answered) this.#lastCallers.delete(origin);
    });
    this.#lastCallers.set(origin, answered);
    return lease;
  }
}

function unlessAborted(promise: Promise<unknown>, signal?: AbortSignal): Promise<unknown> {
  return new Promise((resolve, reject) => {
    signal?.throwIfAborted();
    const abort = () => reject(signal?.reason as Error);
    signal?.addEventListener('abort', abort);
    void promise.then(resolve).finally(() => signal?.removeEventListener('abort', abort));
  });
}
