// Fetch records: what the site answered, in words, and the file that it sent.

import { call, callForBytes } from "../core/api.js";
import { dotted, h, hint, notice } from "../core/dom.js";
import { Failure } from "../core/failure.js";
import { linkTo } from "../core/links.js";
import { ago, CAUSES, moment } from "../core/words.js";

/** @import { Fields } from "../core/failure.js" */
/** @import { FetchRecord } from "../types.js" */

/** The service fetches one file at most this often. */
const REFRESH_INTERVAL_MS = 1000;

/** @param {FetchRecord} record */
export const fileName = ({ file }) => (file === "robots" ? "robots.txt" : "tdmrep.json");

/** @param {FetchRecord} record */
export const fileUrl = (record) =>
  `${record.origin}/${record.file === "robots" ? "" : ".well-known/"}${fileName(record)}`;

/** @param {FetchRecord} record */
export const recordLink = ({ origin, id }) =>
  h("a", { href: linkTo("timeline", { url: origin, fetch: id }) }, `Fetch ${id}`);

/** Says whose file it is, unless it is the one that agents share. @param {FetchRecord} record */
export const whoseFile = ({ crawler }) => crawler !== undefined && `for ${crawler}`;

/** Which fetch a copy comes from, and how old it is. @param {FetchRecord} record */
export function recordLine(record) {
  const status = record.status !== undefined && `HTTP ${record.status}`;
  return hint(
    ...dotted(recordLink(record), whoseFile(record), moment(record.fetched_at), ago(record.fetched_at), status),
  );
}

/** What the site answered, for a record that gave no file to go by. @param {FetchRecord} record */
export function whyNoFile(record) {
  const { outcome, status, cause } = record;
  const name = fileName(record);
  if (outcome === "blocked") return "The site's address is not public, so it was not contacted.";
  if (record.diagnosis === "web_page") return `The site sent a web page in place of ${name}.`;
  if (cause === "status" && !record.diagnosis) return `The site answered HTTP ${status}.`;
  if (cause === "tls")
    return "No secure connection could be made: the site speaks no HTTPS there, or its certificate is bad.";
  if (cause) return `The fetch failed: ${CAUSES[cause]}.`;
  if (status === 404 || status === 410) return `The site has no ${name} (HTTP ${status}).`;
  return `The site refused to serve ${name} (HTTP ${status}).`;
}

/** Tells if a later fetch than `record` has failed. @param {FetchRecord} record @param {AbortSignal} signal */
export async function laterFailureNotice(record, signal) {
  const query = { url: record.origin, file: record.file, agent: record.crawler, limit: 1 };
  const [latest] = (await call("GET /v1/fetches", { query, signal })).items;
  if (!latest || latest.id === record.id || latest.basis_id !== record.id) return undefined;
  const when = ["(", recordLink(latest), ", ", ago(latest.fetched_at), ")"];
  return notice(
    "warning",
    "The latest fetch ",
    ...when,
    ` gave no file. ${whyNoFile(latest)} This is the copy from before.`,
  );
}

/** @param {FetchRecord} record @param {AbortSignal} signal */
export const readBody = ({ id }, signal) => callForBytes("GET /v1/fetches/{id}/body", { id, signal });

/**
 * Makes the service fetch a file now.
 * @param {{url: string, agent?: string, file?: FetchRecord["file"]}} body @param {Fields} [fields]
 */
export async function fetchNow(body, fields) {
  try {
    return await call("POST /v1/robots/refresh", { body, fields });
  } catch (error) {
    if (!(error instanceof Failure && error.status === 429)) throw error;
    await new Promise((resolve) => setTimeout(resolve, REFRESH_INTERVAL_MS));
    return call("POST /v1/robots/refresh", { body, fields });
  }
}
