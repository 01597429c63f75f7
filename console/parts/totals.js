// The daily totals of permits, as a table with bars and as CSV.

import { call } from "../core/api.js";
import { h, hint } from "../core/dom.js";
import { Failure } from "../core/failure.js";
import { button } from "../core/forms.js";
import { readAll } from "../core/list.js";
import { byteSize, grouped, spaced } from "../core/words.js";
import { bar, sum } from "./bars.js";

/** @import { Fields } from "../core/failure.js" */
/** @import { Query, ReportRow } from "../types.js" */
/** @typedef {"day" | "host" | "agent" | "key"} Grouping */

const ROWS_AT_ONCE = 40;
/** The service lists rows by name, so finding the busiest takes them all. */
const MAX_ROWS = 50_000;

/** @type {Record<Grouping, string>} */
export const GROUPINGS = { day: "Day", host: "Host", agent: "Crawler", key: "Key" };

/** A date as the service counts days, in UTC. @param {number} daysAgo */
export const utcDay = (daysAgo) => new Date(Date.now() - daysAgo * 86_400_000).toISOString().slice(0, 10);

/** @param {Query<"GET /v1/report">} query @param {Fields} fields @param {AbortSignal} signal */
export function readTotals(query, fields, signal) {
  let rows = 0;
  return readAll(async (cursor) => {
    if (rows >= MAX_ROWS) {
      throw new Failure(`By ${query?.by} there are over ${grouped(MAX_ROWS)} rows. Choose fewer days, or one host.`);
    }
    const page = await call("GET /v1/report", { query: { ...query, cursor, limit: 1000 }, fields, signal });
    rows += page.items.length;
    return page;
  });
}

/** @param {ReportRow} row */
export const refusals = (row) => sum(Object.values(row.refused));

/** How the visits ended, and what refused the rest. @param {ReportRow} row */
function breakdown({ statuses, refused }) {
  const ended = Object.entries(statuses).map(
    ([status, count]) => `${grouped(count)} × ${status === "failed" ? "no answer" : `HTTP ${status}`}`,
  );
  const reasons = Object.entries(refused).map(([reason, count]) => `${grouped(count)} × refused (${spaced(reason)})`);
  return [...ended, ...reasons].join(" · ");
}

/** @param {ReportRow} row @param {Grouping} by @param {number} most The longest bar's length. */
function tableRow(row, by, most) {
  const bars = [
    row.permits > 0 && bar("allow", row.permits / most),
    refusals(row) > 0 && bar("deny", refusals(row) / most),
  ];
  return h(
    "tr",
    {},
    h("th", { scope: "row" }, row[by] || "(no key)", h("div", "hint", breakdown(row))),
    h("td", "track", h("div", "bars", ...bars)),
    h("td", {}, grouped(row.permits)),
    h("td", {}, grouped(refusals(row))),
    h("td", {}, byteSize(row.bytes)),
  );
}

/** Days are in order; anything else has the busiest first. @param {ReportRow[]} unsorted @param {Grouping} by */
export function totalsTable(unsorted, by) {
  if (unsorted.length === 0) return [hint("No permits were asked for.")];
  const size = (/** @type {ReportRow} */ row) => row.permits + refusals(row);
  const rows = unsorted.toSorted((a, b) =>
    by === "day" ? String(a.day).localeCompare(String(b.day)) : size(b) - size(a),
  );
  const most = rows.reduce((most, row) => Math.max(most, size(row)), 0);

  const body = h("tbody");
  const showMore = () => {
    body.append(...rows.slice(body.rows.length, body.rows.length + ROWS_AT_ONCE).map((row) => tableRow(row, by, most)));
    more.textContent = `Show more (${grouped(body.rows.length)} of ${grouped(rows.length)})`;
    more.hidden = body.rows.length === rows.length;
  };
  const more = button("", showMore);
  showMore();
  const head = h(
    "tr",
    {},
    h("th", { scope: "col" }, GROUPINGS[by]),
    h("td", "track"),
    h("th", { scope: "col", className: "key allow" }, "Permits"),
    h("th", { scope: "col", className: "key deny" }, "Refused"),
    h("th", { scope: "col" }, "Bytes"),
  );
  return [
    h("table", { className: "totals", ariaLabel: `By ${GROUPINGS[by].toLowerCase()}` }, h("thead", {}, head), body),
    more,
  ];
}

/** @param {string} text */
function csvText(text) {
  // A spreadsheet would run a crawler's name such as `=cmd` as a formula.
  const inert = /^[=+\-@\t\r]/.test(text) ? `'${text}` : text;
  return `"${inert.replaceAll('"', '""')}"`;
}

/** Each status and each reason of refusal gets a column. @param {ReportRow[]} rows @param {Grouping} by */
export function totalsCsv(rows, by) {
  const statuses = [...new Set(rows.flatMap((row) => Object.keys(row.statuses)))].sort();
  const reasons = [...new Set(rows.flatMap((row) => Object.keys(row.refused)))].sort();
  const heading = [
    by,
    "permits",
    "bytes",
    ...statuses.map((name) => `status_${name}`),
    ...reasons.map((name) => `refused_${name}`),
  ];
  const lines = rows.map((row) => [
    csvText(row[by] ?? ""),
    row.permits,
    row.bytes,
    ...statuses.map((status) => row.statuses[status] ?? 0),
    ...reasons.map((reason) => row.refused[reason] ?? 0),
  ]);
  return [heading, ...lines].map((cells) => `${cells.join(",")}\r\n`).join("");
}
