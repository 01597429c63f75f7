// What a decision rests on: an override, and the file with its deciding line.

import { call } from "../core/api.js";
import { card, facts, h, hint, notice } from "../core/dom.js";
import { linkTo } from "../core/links.js";
import { loading } from "../core/panel.js";
import { moment } from "../core/words.js";
import { asBase64, decode } from "./files.js";
import { fileListing } from "./listing.js";
import { fileUrl, readBody, recordLine, whyNoFile } from "./records.js";

/** @import { Child } from "../core/dom.js" */
/** @import { Decision, FetchRecord } from "../types.js" */

/**
 * What a view adds to a file's card.
 * @typedef {(record: FetchRecord, bytes: Blob | undefined, signal: AbortSignal) => Promise<Child[]>} Extras
 */

/** Each card loads by itself, so that one failure hides no other. @param {Decision} decision @param {Extras} extras */
export function evidenceCards({ override_id, fetch_id, usage_fetch_id, reason, rule }, extras) {
  const line = reason === "rule" ? rule?.line : undefined;
  const recordId = usage_fetch_id ?? fetch_id;
  return [
    override_id !== undefined && loading((signal) => overrideCard(override_id, signal)),
    recordId !== undefined && loading((signal) => fileCard(recordId, line, extras, signal)),
  ];
}

/** @param {number} id @param {AbortSignal} signal */
async function overrideCard(id, signal) {
  const override = await call("GET /v1/overrides/{id}", { id, signal });
  const about = facts({
    Host: h("a", { href: linkTo("overrides", { host: override.host }) }, override.host),
    Action: override.action,
    Path: override.path,
    Note: override.note,
    Made: moment(override.created_at),
    By: override.created_by,
    Expiry: override.expires_at && moment(override.expires_at),
    Ended: override.ended_at && moment(override.ended_at),
  });
  return [card(`Override ${id}`, about)];
}

/**
 * Reads the record that a decision cites, since the site's current file may be another.
 * @param {number} id @param {number | undefined} line @param {Extras} extras @param {AbortSignal} signal
 */
async function fileCard(id, line, extras, signal) {
  const record = await call("GET /v1/fetches/{id}", { id, signal });
  const bytes = record.sha256 ? await readBody(record, signal) : undefined;
  const content = bytes
    ? await fileContent(record, bytes, line, signal)
    : [h("p", {}, whyNoFile(record)), record.error && hint(record.error)];
  return [card(fileUrl(record), recordLine(record), ...(await extras(record, bytes, signal)), ...content)];
}

/** @param {FetchRecord} record @param {Blob} bytes @param {number | undefined} line @param {AbortSignal} signal */
async function fileContent(record, bytes, line, signal) {
  if (bytes.size === 0) return [h("p", {}, "The file is empty.")];
  const text = await decode(bytes);
  const mayBePage = record.file === "robots" && text.includes("<");
  const report = mayBePage ? await call("POST /v1/lint", { body: await asBase64(bytes), signal }) : undefined;
  const isPage = report?.findings.some(({ code }) => code === "html");
  return [
    isPage && notice("warning", "This is a web page, not a robots.txt. Only lines that read as rules count."),
    fileListing(text, line),
  ];
}
