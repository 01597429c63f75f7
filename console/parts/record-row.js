// A fetch record as a row that opens to what changed and what was seen.

import { call } from "../core/api.js";
import { badge, dotted, facts, h, hint } from "../core/dom.js";
import { button } from "../core/forms.js";
import { linkTo } from "../core/links.js";
import { disclosure, Panel } from "../core/panel.js";
import { CAUSES, count, duration, moment, spaced } from "../core/words.js";
import { actionRow, decode, download } from "./files.js";
import { diffListing, fileListing, ruleChangeListing } from "./listing.js";
import { fileName, readBody, whoseFile, whyNoFile } from "./records.js";

/** @import { Child } from "../core/dom.js" */
/** @import { FetchRecord, Schemas } from "../types.js" */
/** @typedef {(bytes: Blob, origin: string) => Promise<void>} OpenInEditor */

const CRAWLERS_AT_FIRST = 20;

/** @param {FetchRecord} record @param {OpenInEditor} openInEditor */
export function recordRow(record, openInEditor) {
  const { id, outcome, cause, status } = record;
  const notes = dotted(
    whoseFile(record),
    record.file === "tdmrep" && fileName(record),
    cause && CAUSES[cause],
    status !== undefined && `HTTP ${status}`,
    `fetch ${id}`,
  );
  const isRefusal = !record.definite && outcome !== "unreachable" && outcome !== "blocked";
  const summary = [
    moment(record.fetched_at),
    isRefusal ? badge("refused", "warning") : badge(spaced(outcome), outcome),
    record.changed && badge("changed", "change"),
    h("strong", {}, record.origin),
    h("span", "hint", ...notes),
  ];
  return disclosure(summary, async (signal) => [
    ...(await whatChanged(record, signal)),
    about(record),
    ...(record.sha256 ? wholeFile(record, openInEditor) : []),
  ]);
}

/** @param {FetchRecord} record @param {AbortSignal} signal @returns {Promise<Child[]>} */
async function whatChanged(record, signal) {
  if (record.superseded) return [h("p", {}, "Another replica took over, and no decision rests on this record.")];
  if (!record.definite) return [h("p", {}, whyNoFile(record))];
  if (record.changed === false)
    return [h("h2", {}, "Nothing changed"), hint("The site gave the same answer as the time before.")];
  const diff = await call("GET /v1/fetches/{id}/diff", { id: record.id, signal });
  const isFirst = diff.previous_fetch_id === undefined;
  return [
    h("h2", {}, isFirst ? "The oldest version on record" : `Changes since fetch ${diff.previous_fetch_id}`),
    !record.sha256 && h("p", {}, whyNoFile(record)),
    !isFirst && !diff.rules_changed && hint("No crawler is told anything new."),
    diff.reservations_changed && h("p", {}, "Its reservations changed."),
    ...crawlerChanges(diff.agents),
    diff.incomplete && hint("The files are too large to compare for every crawler."),
    diff.text && diffListing(diff.text),
  ];
}

/** @param {Schemas["AgentChange"][]} changes */
function crawlerChanges(changes) {
  /** @param {Schemas["AgentChange"]} change */
  const row = ({ summary, removed, added }) => {
    const hasRules = removed.length + added.length > 0;
    return h("li", {}, hasRules ? disclosure([summary], async () => [ruleChangeListing(removed, added)]) : summary);
  };
  const list = h("ul", "crawler-changes", ...changes.slice(0, CRAWLERS_AT_FIRST).map(row));
  const rest = changes.slice(CRAWLERS_AT_FIRST);
  const more = button(`Show ${count(rest.length, "more crawler")}`, () => {
    for (const change of rest) list.append(row(change));
    more.remove();
  });
  return [changes.length > 0 && list, rest.length > 0 && more];
}

/** @param {FetchRecord} record */
function about(record) {
  const { origin, failing_since } = record;
  return facts({
    Site: h("a", { href: linkTo("timeline", { url: origin }) }, origin),
    Error: record.error,
    "Failing since": failing_since && moment(failing_since),
    [failing_since ? "Next try after" : "Fresh until"]: moment(record.expires_at),
    Redirects: record.redirects.map(({ status, url }) => `${status} → ${url}`).join("\n"),
    Address: record.address,
    Took: duration(record.duration_ms),
    "Asked as": record.user_agent,
    Headers: Object.entries(record.headers)
      .map(([name, value]) => `${name}: ${value}`)
      .join("\n"),
    "SHA-256": record.sha256,
    Truncated: record.truncated && "The file was cut at 2 MiB.",
  });
}

/** @param {FetchRecord} record @param {OpenInEditor} openInEditor */
function wholeFile(record, openInEditor) {
  const file = new Panel();
  const show = () =>
    file.load(async (signal) => {
      const bytes = await readBody(record, signal);
      const actions = actionRow({
        Download: async () => download(fileName(record), bytes),
        ...(record.file === "robots" && { "Open in editor": () => openInEditor(bytes, record.origin) }),
      });
      return [fileListing(await decode(bytes)), actions];
    });
  return [button("Show the whole file", show), file.element];
}
