/** The service's messages, and the checks that keep garbage from passing as one. */

import type { components, paths } from './generated/openapi.js';

export type { components, paths };
export type Schemas = components['schemas'];
export type Purpose = Schemas['Purpose'];
export type Release = Schemas['Release'];
export type PageHeader = Schemas['PageHeader'];
export type PageResult = Schemas['PageResult'];

/** What the client answers when the service does not. */
export interface Outage {
  verdict: 'defer';
  allowed: false;
  reason: 'service_unavailable';
  retry_after_ms: number;
  detail: string;
}

/** The answer about one URL. */
export interface Decision extends Omit<Schemas['Decision'], 'reason'> {
  reason: Schemas['Reason'] | Outage['reason'];
}

export const OUTAGE_RETRY_MS = 1000;

export function outage(detail: string): Outage {
  return { verdict: 'defer', allowed: false, reason: 'service_unavailable', retry_after_ms: OUTAGE_RETRY_MS, detail };
}

/** Tells an outage from any other answer. */
export function isOutage(answer: object): answer is Outage {
  return 'reason' in answer && answer.reason === 'service_unavailable';
}

/** The fields of a JSON value; none unless it is an object. */
export function fields(value: unknown): Record<string, unknown> {
  return typeof value === 'object' && value !== null ? (value as Record<string, unknown>) : {};
}

export function isDecision(value: unknown): value is Decision {
  const { verdict, allowed, reason, retry_after_ms } = fields(value);
  if (typeof reason !== 'string' || allowed !== (verdict === 'allow')) return false;
  if (verdict === 'defer') return typeof retry_after_ms === 'number';
  return verdict === 'allow' || verdict === 'deny';
}

export function isPermitDecision(value: unknown): value is Decision {
  if (!isDecision(value)) return false;
  return !value.allowed || (typeof value.permit === 'string' && typeof value.lease_ms === 'number');
}

export function isReleaseResult(value: unknown): value is Schemas['ReleaseResult'] {
  return typeof fields(value).outcome === 'string';
}

export function isPageResult(value: unknown): value is PageResult {
  const { index, follow, usage } = fields(value);
  return typeof index === 'boolean' && typeof follow === 'boolean' && typeof fields(usage).train_ai === 'string';
}
