// The record of a permit, in one line.

import { badge, dotted, h } from "../core/dom.js";
import { byteSize, moment, PURPOSES } from "../core/words.js";

/** @import { PermitRecord } from "../types.js" */

export const OWN_PERMITS_ONLY = "A key with the role crawler sees only its own permits.";

/** @param {PermitRecord} permit */
function statusBadge({ status, failed, ended_at }) {
  if (!ended_at) return badge("out", "info");
  if (failed) return badge("no answer", "warning");
  if (status === undefined) return badge("no status");
  return badge(`HTTP ${status}`, status === 429 || status >= 500 ? "warning" : "");
}

/** @param {PermitRecord} permit */
export function permitSummary(permit) {
  const { agent, key, purpose, bytes } = permit;
  const notes = dotted(
    agent,
    key && `key ${key}`,
    purpose && PURPOSES[purpose],
    bytes !== undefined && byteSize(bytes),
  );
  return [moment(permit.granted_at), statusBadge(permit), h("strong", {}, permit.url), h("span", "hint", ...notes)];
}
