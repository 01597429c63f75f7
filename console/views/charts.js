// Verdicts and fetch outcomes, from the Prometheus counters.

import { callForBytes } from "../core/api.js";
import { card, h, hint } from "../core/dom.js";
import { button } from "../core/forms.js";
import { linkTo } from "../core/links.js";
import { Panel } from "../core/panel.js";
import { View } from "../core/view.js";
import { CAUSES, grouped, moment, spaced } from "../core/words.js";
import { bar, sum } from "../parts/bars.js";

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
const totalOf = (samples) => sum(samples.map(({ value }) => value));

/** @param {string} title @param {Sample[]} samples @param {(detail: string) => string} describe */
function chart(title, samples, describe) {
  const total = totalOf(samples);
  if (total === 0) return card(title, hint("None yet."));
  const groups = [...Map.groupBy(samples, ({ group }) => group)].sort(([, a], [, b]) => totalOf(b) - totalOf(a));
  /** @type {(className: string, label: string, tone: string, value: number) => HTMLElement} */
  const row = (className, label, tone, value) =>
    h(
      "tr",
      className,
      h("th", { scope: "row" }, label),
      h("td", "track", bar(tone, value / total)),
      h("td", {}, grouped(value)),
      h("td", "hint", `${((100 * value) / total).toFixed(1)}%`),
    );
  const rows = groups.flatMap(([group, parts]) => [
    row("whole", spaced(group), group, totalOf(parts)),
    ...parts.filter(({ detail }) => detail).map(({ detail, value }) => row("part", describe(detail), group, value)),
  ]);
  return card(
    title,
    h("p", "total", grouped(total)),
    h("div", "stacked", ...groups.map(([group, parts]) => bar(group, totalOf(parts) / total))),
    h("table", { className: "chart", ariaLabel: title }, h("tbody", {}, ...rows)),
  );
}

function refresh() {
  charts.load(async (signal) => {
    const metrics = await (await callForBytes("GET /metrics", { signal })).text();
    const verdicts = chart("Verdicts", samples(metrics, "robotsd_decisions_total", "verdict", "reason"), spaced);
    const fetches = chart(
      "Fetch outcomes",
      samples(metrics, "robotsd_fetches_total", "outcome", "cause"),
      (cause) => /** @type {Record<string, string>} */ (CAUSES)[cause] ?? cause,
    );
    return [h("div", "columns even", verdicts, fetches), hint("Read at ", moment(new Date().toISOString()))];
  });
}

export default new View({
  label: "Charts",
  title: "This replica's counters",
  lead: "Verdicts and fetches since this replica started. Behind a load balancer, each refresh may show another.",
  state: {},
  content: [
    charts.element,
    h("div", "row", button("Refresh", refresh), h("a", { href: linkTo("report") }, "The whole fleet's totals")),
  ],
  onOpen: refresh,
  onReturn: refresh,
});
