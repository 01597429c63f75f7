import { quoted } from './urls.js';
import type { Decision } from './wire.js';

/** The service refused a call: the key is wrong or the request is bad. Asking again will not help. */
export class RobotsdError extends Error {
  override name = 'RobotsdError';

  constructor(
    readonly status: number,
    readonly detail: string,
  ) {
    super(`robotsd refused the call (${status}): ${detail}`);
  }
}

/** A URL got no permit. With the verdict `deny` it is forbidden; with `defer`, patience ran out. */
export class NotPermitted extends Error {
  override name = 'NotPermitted';

  constructor(
    readonly url: string,
    readonly decision: Decision,
  ) {
    const grounds = [decision.reason, decision.cause, decision.detail].filter(Boolean).join(', ');
    super(`${decision.verdict === 'deny' ? 'robotsd denies' : 'gave up waiting for'} ${quoted(url)}: ${grounds}`);
  }
}

/** The reason of a permit's signal. */
export class PermitEnded extends Error {
  override name = 'PermitEnded';
}
