// Verdicts and fetch outcomes, from the Prometheus counters.

import { request } from "../api.js";
import { card, h, hint } from "../dom.js";
import { button } from "../forms.js";
import { Panel } from "../panel.js";
import { CAUSES, moment, spaced } from "../words.js";

/** @import { View } from "../types.js" */
/** @typedef {{group: string, detail: string, value: number}} Sample */

const charts = new Panel();

/**
 * The samples above zero of a counter with two labels, largest first. Their values are codes, which need no escapes.
 * @param {string} metrics @param {string} name @param {string} group @param {string} detail
 * @returns {Sample[]}
 */
function samples(metrics, name, group, detail) {
  const lines = [...metrics.matchAll(new RegExp(`^${name}\\{(.*)\\} (\\S+)`, "gm"))];
  const all = lines.map(([, text, value]) => {
    const labels = Object.fromEntries([...text.matchAll(/(\w+)="([^"]*)"/g)].map((match) => match.slice(1)));
    return { group: labels[group], detail: labels[detail] ?? "", value: Number(value) };
  });
  return all.filter(({ value }) => value > 0).sort((a, b) => b.value - a.value);
}

/** @param {Sample[]} samples */
const sum = (samples) => samples.reduce((total, { value }) => total + value, 0);

/** @param {string} tone @param {number} share */
function bar(tone, share) {
  const element = h("div", `bar ${tone}`);
  element.style.width = `${100 * share}%`;
  return element;
}

/** @param {string} title @param {Sample[]} samples @param {(detail: string) => string} describe */
function chart(title, samples, describe) {
  const total = sum(samples);
  if (total === 0) return card(title, hint("None yet."));
  const groups = [...Map.groupBy(samples, ({ group }) => group)].sort(([, a], [, b]) => sum(b) - sum(a));
  /** @type {(className: string, label: string, tone: string, value: number) => HTMLElement} */
  const row = (className, label, tone, value) =>
    h(
      "tr",
      className,
      h("th", { scope: "row" }, label),
      h("td", "track", bar(tone, value / total)),
      h("td", {}, value.toLocaleString("en")),
      h("td", "hint", `${((100 * value) / total).toFixed(1)}%`),
    );
  const rows = groups.flatMap(([group, parts]) => [
    row("whole", spaced(group), group, sum(parts)),
    ...parts.filter(({ detail }) => detail).map(({ detail, value }) => row("part", describe(detail), group, value)),
  ]);
  return card(
    title,
    h("p", "total", total.toLocaleString("en")),
    h("div", "stacked", ...groups.map(([group, parts]) => bar(group, sum(parts) / total))),
    h("table", { className: "chart", ariaLabel: title }, h("tbody", {}, ...rows)),
  );
}

function refresh() {
  charts.load(async (signal) => {
    const metrics = await (await request("metrics", { signal })).text();
    const verdicts = chart("Verdicts", samples(metrics, "robotsd_decisions_total", "verdict", "reason"), spaced);
    const fetches = chart(
      "Fetch outcomes",
      samples(metrics, "robotsd_fetches_total", "outcome", "cause"),
      (cause) => CAUSES[cause] ?? cause,
    );
    return [h("div", "columns even", verdicts, fetches), hint("Read at ", moment(new Date().toISOString()))];
  });
}

/** @type {View} */
export default {
  name: "charts",
  label: "Charts",
  title: "Charts",
  lead: "Counted since this replica started. For a fleet, or for trends, have Prometheus read /metrics.",
  content: [charts.element, button("Refresh", refresh)],
  open: refresh,
};
