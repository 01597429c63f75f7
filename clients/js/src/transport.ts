/** One call to the service: an answer, an outage, or an error that the caller must mend. */

import http from 'node:http';
import https from 'node:https';
import { text as readText } from 'node:stream/consumers';
import { RobotsdError } from './errors.js';
import { fields, isOutage, outage, type Outage, type paths } from './wire.js';

type Route = '/v1/check' | '/v1/permits' | '/v1/permits/release' | '/v1/pages';
type Body<R extends Route> = paths[R]['post']['requestBody']['content']['application/json'];

/** Some gateways close a connection after 5 idle seconds, and a call sent on it at that moment would be lost. */
const CONNECTIONS = { keepAlive: true, timeout: 4000 };

interface Call<T> {
  /** How long the service was told that it may wait. */
  waitMs?: number;
  signal?: AbortSignal;
  /** Whether a 200 holds what the service would send. */
  isAnswer: (value: unknown) => value is T;
}

interface Reply {
  status: number;
  contentType: string;
  text: string;
}

export class Transport {
  readonly #base: string;
  readonly #agent: http.Agent;
  readonly #headers: Record<string, string> = { 'content-type': 'application/json' };

  constructor(
    address: string,
    apiKey: string | undefined,
    private readonly timeoutMs: number,
  ) {
    const url = URL.canParse(address) ? new URL(address) : undefined;
    // Neither value is quoted, since both may hold a secret.
    if (!url || !/^https?:$/.test(url.protocol) || url.username || url.password) {
      throw new TypeError('url (ROBOTSD_URL) must look like http://127.0.0.1:9309, without credentials');
    }
    if (apiKey && /[^ -~]/.test(apiKey)) throw new TypeError('apiKey (ROBOTSD_API_KEY) must be one line of ASCII');
    this.#base = url.origin + url.pathname.replace(/\/$/, '');
    this.#agent = url.protocol === 'https:' ? new https.Agent(CONNECTIONS) : new http.Agent(CONNECTIONS);
    if (apiKey) this.#headers.authorization = `Bearer ${apiKey}`;
  }

  async post<R extends Route, T>(route: R, body: Body<R>, call: Call<T>): Promise<T | Outage> {
    const json = JSON.stringify(body);
    let reply: Reply;
    try {
      reply = await this.#send(route, json, call);
    } catch (error) {
      call.signal?.throwIfAborted();
      const { message, code } = fields(error);
      return outage(`cannot reach robotsd at ${this.#base}: ${String(message || code)}`);
    }
    const { status, contentType, text } = reply;
    const answer = parseJson(text);
    if (status === 200 && call.isAnswer(answer)) return answer;

    // A gateway in front of a restarting service may say anything, even 404. Only robotsd's own errors have this type.
    if (!/^application\/problem\+json\s*(;|$)/i.test(contentType)) {
      return outage(`${this.#base} gave a reply (${status}) that is not robotsd's; check url (ROBOTSD_URL)`);
    }
    const { detail } = fields(answer);
    const cause = typeof detail === 'string' ? detail : 'it names no cause';
    if (status >= 400 && status < 500 && status !== 408 && status !== 429) throw new RobotsdError(status, cause);
    return outage(`robotsd at ${this.#base} answered ${status}: ${cause}`);
  }

  /** A call that is answered with `count` results. An outage stands in for each. */
  async postBatch<R extends Route, T>(route: R, body: Body<R>, count: number, call: Call<T>): Promise<(T | Outage)[]> {
    const isAnswer = (value: unknown): value is { results: T[] } => {
      const { results } = fields(value);
      return Array.isArray(results) && results.length === count && results.every(call.isAnswer);
    };
    const answer = await this.post(route, body, { ...call, isAnswer });
    return isOutage(answer) ? Array.from({ length: count }, () => ({ ...answer })) : answer.results;
  }

  /** Uses `node:http` because `fetch` takes several times the CPU, and a crawler makes three calls for each page. */
  #send(route: Route, body: string, { waitMs = 0, signal }: Call<unknown>): Promise<Reply> {
    return new Promise((resolve, reject) => {
      const options = { method: 'POST', headers: this.#headers, agent: this.#agent, signal };
      const request = http.request(this.#base + route, options, (response) => {
        const { statusCode: status = 0, headers } = response;
        const contentType = headers['content-type'] ?? '';
        readText(response).then((text) => resolve({ status, contentType, text }), reject);
      });
      const timeoutMs = this.timeoutMs + waitMs;
      const timer = setTimeout(() => request.destroy(new Error(`no answer in ${timeoutMs} ms`)), timeoutMs);
      request.on('close', () => clearTimeout(timer));
      request.on('error', reject);
      request.end(body);
    });
  }
}

function parseJson(text: string): unknown {
  try {
    return JSON.parse(text);
  } catch {
    return undefined;
  }
}
