/** One call to the service: an answer, an outage, or an error that the caller must mend. */

import { RobotsdError } from './errors.js';
import { fields, isOutage, outage, type Outage, type paths } from './wire.js';

type Route = '/v1/check' | '/v1/permits' | '/v1/permits/release' | '/v1/pages';
type Body<R extends Route> = paths[R]['post']['requestBody']['content']['application/json'];

export class Transport {
  readonly #base: string;
  readonly #headers: Record<string, string> = { 'content-type': 'application/json' };

  constructor(address: string, apiKey: string | undefined) {
    const url = URL.canParse(address) ? new URL(address) : undefined;
    // Neither value is quoted, since both may hold a secret.
    if (!url || !/^https?:$/.test(url.protocol) || url.username || url.password) {
      throw new TypeError('url (ROBOTSD_URL) must look like http://127.0.0.1:9309, without credentials');
    }
    if (apiKey && /[^ -~]/.test(apiKey)) throw new TypeError('apiKey (ROBOTSD_API_KEY) must be one line of ASCII');
    this.#base = url.origin + url.pathname.replace(/\/$/, '');
    if (apiKey) this.#headers.authorization = `Bearer ${apiKey}`;
  }

  async post<R extends Route, T>(
    route: R,
    body: Body<R>,
    timeoutMs: number,
    isAnswer: (value: unknown) => value is T,
  ): Promise<T | Outage> {
    const request = { method: 'POST', headers: this.#headers, body: JSON.stringify(body), redirect: 'manual' } as const;
    const signal = AbortSignal.timeout(timeoutMs);
    let response: Response;
    try {
      response = await fetch(this.#base + route, { ...request, signal });
    } catch (error) {
      const cause = fields(fields(error).cause ?? error);
      return outage(`cannot reach robotsd at ${this.#base}: ${String(cause.message || cause.code)}`);
    }
    const { status } = response;
    const answer: unknown = await response.json().catch(() => undefined);
    if (status === 200 && isAnswer(answer)) return answer;

    const { detail } = fields(answer);
    if (typeof detail !== 'string') {
      if (status === 401 || status === 403) throw new RobotsdError(status, 'check apiKey (ROBOTSD_API_KEY)');
      // A proxy in front of a restarting service may say 404, so this is no error.
      return outage(`${this.#base} gave a reply (${status}) that is not robotsd's; check url (ROBOTSD_URL)`);
    }
    if (status >= 400 && status < 500 && status !== 408 && status !== 429) throw new RobotsdError(status, detail);
    return outage(`robotsd at ${this.#base} answered ${status}: ${detail}`);
  }

  /** A call that is answered with `count` results. An outage stands in for each. */
  async postBatch<R extends Route, T>(
    route: R,
    body: Body<R>,
    timeoutMs: number,
    count: number,
    isResult: (value: unknown) => value is T,
  ): Promise<(T | Outage)[]> {
    const isAnswer = (value: unknown): value is { results: T[] } => {
      const { results } = fields(value);
      return Array.isArray(results) && results.length === count && results.every(isResult);
    };
    const answer = await this.post(route, body, timeoutMs, isAnswer);
    return isOutage(answer) ? Array.from({ length: count }, () => ({ ...answer })) : answer.results;
  }
}
