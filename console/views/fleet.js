// What the fleet is doing now.

import { hostOf } from "../core/address.js";
import { call } from "../core/api.js";
import { card, h } from "../core/dom.js";
import { addressInput, field, form, input, submit, tick } from "../core/forms.js";
import { PagedList } from "../core/list.js";
import { Panel } from "../core/panel.js";
import { View } from "../core/view.js";
import { paceRow, readPace } from "../parts/pace-row.js";
import { OWN_PERMITS_ONLY, permitSummary } from "../parts/permit-row.js";
import { readTotals, totalsTable, utcDay } from "../parts/totals.js";

/** @import { PermitRecord, Schemas } from "../types.js" */

const REFRESH_MS = 2000;
/** A day's totals cost the database more than a page of a list does. */
const REFRESH_TOTALS_MS = 10_000;

const CONDITIONS = /** @type {const} */ ([
  { state: "paused", title: "Paused", ifEmpty: "No host is paused." },
  { state: "failing", title: "Failing", ifEmpty: "No host is failing." },
  { state: "waiting", title: "Awaited", ifEmpty: "No caller waits for a turn." },
  { state: "held", title: "Held", ifEmpty: "No permit is out." },
]);

const host = addressInput({ placeholder: "All hosts" });
const isFrozen = input({ type: "checkbox", onchange: () => view.save() });
const paces = h("div", "pairs");
/** @type {PagedList<Schemas["Pace"]>[]} */
let paceLists = [];
/** @type {PagedList<PermitRecord>} */
const permits = new PagedList();
const totals = new Panel({ className: "pairs" });

/** @param {import("../core/list.js").Source<Schemas["Pace"]>["read"]} read */
function paceCard(/** @type {string} */ title, /** @type {string} */ ifEmpty, read) {
  /** @type {PagedList<Schemas["Pace"]>} */
  const list = new PagedList();
  list.load({ read, render: (pace) => paceRow(pace, refreshLists), ifEmpty });
  paceLists.push(list);
  return card(title, h("div", "scroller", list.element));
}

function showFleet() {
  view.save();
  const name = hostOf(host.value);
  paceLists = [];
  if (name) {
    paces.replaceChildren(paceCard("Pace", "", (_, signal) => readPace(name, host, signal)));
  } else {
    const cards = CONDITIONS.map(({ state, title, ifEmpty }) =>
      paceCard(title, ifEmpty, (cursor, signal) =>
        call("GET /v1/paces", { query: { state, cursor, limit: 20 }, signal }),
      ),
    );
    paces.replaceChildren(...cards);
  }
  permits.load({
    read: (cursor, signal) =>
      call("GET /v1/permits", { query: { host: name, cursor, limit: 20 }, fields: { host }, signal }),
    render: (permit) => h("div", "row", ...permitSummary(permit)),
    ifEmpty: "No permits are on record.",
  });
  totals.load(async (signal) => {
    const today = { host: name, since: utcDay(0), until: utcDay(0) };
    const byAgent = await readTotals({ by: "agent", ...today }, { host }, signal);
    const byKey = await readTotals({ by: "key", ...today }, { host }, signal);
    return [
      card("Today (UTC), by crawler", ...totalsTable(byAgent, "agent")),
      card("Today (UTC), by key", ...totalsTable(byKey, "key")),
    ];
  });
}

function refreshLists() {
  for (const list of [...paceLists, permits]) list.refresh();
}

/** @param {number} interval @param {() => void} refresh */
function whileWatched(interval, refresh) {
  setInterval(() => {
    // Without this, a key that the user has declined to give would be asked for again and again.
    const needsUser = view.page.querySelector("[data-needs-key]");
    if (view.isShown && !document.hidden && !isFrozen.checked && !needsUser) refresh();
  }, interval);
}

whileWatched(REFRESH_MS, refreshLists);
whileWatched(REFRESH_TOTALS_MS, () => totals.reload());

const view = new View({
  label: "Fleet",
  title: "The fleet now",
  lead: `What holds each host up, permits as they are granted, and who uses how much. ${OWN_PERMITS_ONLY}`,
  state: { host, frozen: isFrozen },
  content: [
    h("div", "card", form(showFleet, field("Host", host, "wide"), submit("Show"), tick("Stop updating", isFrozen))),
    paces,
    card("Latest permits", h("div", "scroller", permits.element)),
    totals.element,
  ],
  onOpen: showFleet,
  onReturn() {
    if (!isFrozen.checked) refreshLists();
  },
});

export default view;
