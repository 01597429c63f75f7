// The verdicts on a URL through a period. The service judges; this only finds the times at which to ask it.

import { hasScheme, hostOf, originOf, withScheme } from "../core/address.js";
import { call } from "../core/api.js";
import { Failure } from "../core/failure.js";
import { readAll } from "../core/list.js";

/** @import { Fields } from "../core/failure.js" */
/** @import { AuditResult, FetchRecord, Override } from "../types.js" */
/** @import { Caller } from "./crawler.js" */

/**
 * @typedef {object} Question
 * @property {string} address A URL or a domain, as typed.
 * @property {Caller} caller
 * @property {string} since
 * @property {string | undefined} until Equal to `since` for one moment, and undefined for a period up to now.
 */

/** @typedef {{url: string, from: string, decision: AuditResult}} Span A verdict, which holds until the URL's next. */

const MAX_BATCH = 10_000;
/** A file that has not been confirmed for this long decides nothing any more. */
const MAX_AGE_MS = 30 * 86_400_000;

/** @param {Question} question @param {Fields} fields @param {AbortSignal} signal */
export async function verdictHistory(question, fields, signal) {
  const { address, since, until } = question;
  const url = URL.parse(withScheme(address));
  if (!url) throw new Failure(`${fields.host.ariaLabel}: give a URL, or a domain such as example.com.`);
  const host = hostOf(address);
  /** @param {{since?: string, until?: string}} period */
  const readFetches = (period) =>
    readAll((cursor) => call("GET /v1/fetches", { query: { host, ...period, cursor, limit: 1000 }, fields, signal }));
  const records = [...(await readFetches({ since, until })), ...(await readFetches({ until: since }))];

  const origins = originsMeant(address, url, records);
  const overrides = await overridesOf(origins, signal);
  const times = [...records.flatMap(timesOfRecord), ...overrides.flatMap(timesOfOverride)];
  const moments = [since, ...inOrderWithin(times, question)];
  const fileOf = new Map(records.map((record) => [record.id, record.sha256 ?? record.outcome]));

  /** @type {Span[]} */
  const spans = [];
  for (const origin of origins) {
    const all = await judge(origin + url.pathname + url.search, moments, question.caller, fields, signal);
    const meanings = all.map(({ decision }) => meaning(decision, fileOf));
    spans.push(...all.filter((_, index) => meanings[index] !== meanings[index - 1]));
  }
  return { spans, overrides };
}

/** Without a scheme, each origin of the host that is on record. @param {string} address @param {URL} url @param {FetchRecord[]} records */
function originsMeant(address, url, records) {
  const known = [...new Set(records.map((record) => record.origin))].sort();
  const meant = known.filter((origin) => [new URL(origin).port, ""].includes(url.port));
  return hasScheme(address) || meant.length === 0 ? [originOf(address)] : meant;
}

/** @param {string[]} origins @param {AbortSignal} signal */
async function overridesOf(origins, signal) {
  /** @type {Map<number, Override>} */
  const byId = new Map();
  for (const host of new Set(origins.map(hostOf))) {
    const query = { covers: host, ended: true, limit: 1000 };
    const overrides = await readAll((cursor) => call("GET /v1/overrides", { query: { ...query, cursor }, signal }));
    for (const override of overrides) byId.set(override.id, override);
  }
  return [...byId.values()];
}

/** @param {FetchRecord} record */
const timesOfRecord = ({ fetched_at }) => [fetched_at, new Date(Date.parse(fetched_at) + MAX_AGE_MS).toISOString()];

/** @param {Override} override */
const timesOfOverride = (override) =>
  [override.created_at, override.ended_at, override.expires_at].filter((time) => time !== undefined);

/** @param {string[]} times @param {Question} period */
function inOrderWithin(times, { since, until }) {
  const end = until ? Date.parse(until) : Date.now();
  const within = times.filter((time) => Date.parse(since) < Date.parse(time) && Date.parse(time) <= end);
  return within.sort((a, b) => Date.parse(a) - Date.parse(b));
}

/** @param {string} url @param {string[]} moments @param {Caller} caller @param {Fields} fields @param {AbortSignal} signal */
async function judge(url, moments, caller, fields, signal) {
  /** @type {Span[]} */
  const spans = [];
  for (let start = 0; start < moments.length; start += MAX_BATCH) {
    const visits = moments.slice(start, start + MAX_BATCH).map((at) => ({ url, at }));
    const { results } = await call("POST /v1/audits", { body: { ...caller, visits }, fields, signal });
    for (const [index, result] of results.entries()) {
      // These are no real visits, so what the service says of their pace and permits means nothing.
      const decision = { ...result, too_soon: undefined, gap_ms: undefined, permitted: undefined };
      spans.push({ url, from: visits[index].at, decision });
    }
  }
  return spans;
}

/** Equal for decisions that differ only in which fetch of the same file they cite. @param {AuditResult} decision @param {Map<number, string>} fileOf */
function meaning({ verdict, reason, override_id, crawl_delay_ms, fetch_id, usage_fetch_id }, fileOf) {
  const id = usage_fetch_id ?? fetch_id;
  return JSON.stringify([verdict, reason, override_id, crawl_delay_ms, id && (fileOf.get(id) ?? id)]);
}
