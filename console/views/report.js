// The fleet's totals for a range of days.

import { hostOf } from "../core/address.js";
import { card, h, hint } from "../core/dom.js";
import { addressInput, field, form, input, submit } from "../core/forms.js";
import { loading, Panel } from "../core/panel.js";
import { View } from "../core/view.js";
import { ago, byteSize, grouped } from "../core/words.js";
import { sum } from "../parts/bars.js";
import { actionRow, download } from "../parts/files.js";
import { OWN_PERMITS_ONLY } from "../parts/permit-row.js";
import { GROUPINGS, readTotals, refusals, totalsCsv, totalsTable, utcDay } from "../parts/totals.js";

/** @import { Grouping } from "../parts/totals.js" */
/** @import { ReportRow } from "../types.js" */
/** @typedef {{since: string, until: string, host: string}} Filter */

const DEFAULT_DAYS = 30;

const state = {
  since: input({ type: "date", required: true }),
  until: input({ type: "date", required: true }),
  host: addressInput({ placeholder: "All hosts" }),
};
const result = new Panel();

function showReport() {
  view.save();
  const filter = { since: state.since.value, until: state.until.value, host: hostOf(state.host.value) };
  result.load(async (signal) => {
    const days = await readTotals({ by: "day", ...filter }, state, signal);
    if (days.length === 0) return [h("div", "card", ...totalsTable(days, "day"))];
    /** @param {Grouping} by */
    const later = (by) =>
      loading(async (signal) => [groupCard(await readTotals({ by, ...filter }, state, signal), by, filter)]);
    const age = hint("Read ", ago(new Date().toISOString()), ".");
    return [age, headline(days), groupCard(days, "day", filter), later("host"), later("agent"), later("key")];
  });
}

/** @param {ReportRow[]} days */
function headline(days) {
  /** @type {(label: string, figure: string) => HTMLElement} */
  const figure = (label, figure) => h("div", "card", h("p", "total", figure), h("p", "hint", label));
  return h(
    "div",
    "figures",
    figure("permits", grouped(sum(days.map((day) => day.permits)))),
    figure("refused", grouped(sum(days.map(refusals)))),
    figure("reported by crawlers", byteSize(sum(days.map((day) => day.bytes)))),
  );
}

/** @param {ReportRow[]} rows @param {Grouping} by @param {Filter} filter */
function groupCard(rows, by, filter) {
  const name = [filter.host, `by-${by}`, filter.since, filter.until].filter(Boolean).join("_");
  const json = () => `${JSON.stringify({ by, ...filter, items: rows }, null, 2)}\n`;
  const downloads = actionRow({
    "Download CSV": async () => download(`${name}.csv`, new Blob([totalsCsv(rows, by)])),
    "Download JSON": async () => download(`${name}.json`, new Blob([json()])),
  });
  return card(`By ${GROUPINGS[by].toLowerCase()}`, ...totalsTable(rows, by), downloads);
}

const view = new View({
  label: "Report",
  title: "Report",
  lead: `Permits and refusals of the whole fleet, by day in UTC, the same on every replica. Checks are not counted. ${OWN_PERMITS_ONLY}`,
  state,
  content: [
    h(
      "div",
      "card",
      form(
        showReport,
        field("First day", state.since),
        field("Last day", state.until),
        field("Host", state.host, "wide"),
        submit("Show"),
      ),
    ),
    result.element,
  ],
  onOpen() {
    state.since.value ||= utcDay(DEFAULT_DAYS - 1);
    state.until.value ||= utcDay(0);
    showReport();
  },
});

export default view;
