// The records of fetches, newest first, with what changed.

import { hasScheme, hostOf, originOf, withScheme } from "../core/address.js";
import { call } from "../core/api.js";
import { h, hint } from "../core/dom.js";
import { Failure } from "../core/failure.js";
import { addressInput, button, field, form, input, optional, submit } from "../core/forms.js";
import { PagedList } from "../core/list.js";
import { Panel } from "../core/panel.js";
import { View } from "../core/view.js";
import { recordRow } from "../parts/record-row.js";
import { fetchNow, fileUrl, recordLink, whyNoFile } from "../parts/records.js";
import { openInEditor } from "./edit.js";

/** @import { FetchRecord } from "../types.js" */

const site = addressInput({ placeholder: "All sites" });
const agent = input({ placeholder: "All", title: "A crawler that the service lists has files of its own" });
/** The id of the record that the link opens. */
const linkedId = input({ type: "hidden" });
/** One line for each press of Fetch now. */
const fetches = h("div", { className: "stack", role: "status" });
/** The linked record, if it is not on the list's first page. */
const linked = new Panel();
/** @type {PagedList<FetchRecord>} */
const records = new PagedList();
/** The site whose records are listed, while the field may already hold another. */
let listedSite = "";

/** @param {FetchRecord} record */
function row(record) {
  const details = recordRow(record, openInEditor);
  details.dataset.fetch = String(record.id);
  details.addEventListener("toggle", () => {
    if (!details.open || !details.isConnected) return;
    linkedId.value = String(record.id);
    view.save();
  });
  return details;
}

/** @param {HTMLDetailsElement} details */
function reveal(details) {
  details.open = true;
  if (view.isShown) details.scrollIntoView();
}

function showRecords() {
  view.save();
  listedSite = site.value;
  const query = { host: hostOf(site.value), agent: optional(agent), limit: 50 };
  linked.show();
  records.load({
    read: (cursor, signal) =>
      call("GET /v1/fetches", { query: { ...query, cursor }, fields: { host: site, agent }, signal }),
    render: row,
    ifEmpty: "No fetches are on record. Test a URL, or name a site and press Fetch now.",
    onShown: showLinked,
  });
}

function showLinked() {
  const id = Number(linkedId.value);
  if (!id) return;
  const listed = records.element.querySelector(`details[data-fetch="${id}"]`);
  if (listed instanceof HTMLDetailsElement) return reveal(listed);
  linked.load(async (signal) => {
    const details = row(await call("GET /v1/fetches/{id}", { id, signal }));
    details.open = true;
    return [h("div", "card", details)];
  });
}

function showSite() {
  linkedId.value = "";
  showRecords();
}

/** Without a scheme: the origin at which that host was last fetched, if any. @param {string} typed */
async function originToFetch(typed) {
  if (hasScheme(typed)) return originOf(typed);
  const wanted = URL.parse(withScheme(typed));
  const query = { host: hostOf(typed) };
  const { items } = await call("GET /v1/fetches", { query, fields: { host: site } });
  const known = items.map(({ origin }) => new URL(origin));
  const match = known.find(({ hostname, port }) => hostname === wanted?.hostname && [port, ""].includes(wanted.port));
  return match?.origin ?? originOf(typed);
}

/** Each press gets a line of its own, so that a slow site neither blocks another nor takes the view from it. */
function startFetch() {
  const typed = site.value;
  const crawler = optional(agent);
  for (const line of [...fetches.children].filter((line) => !line.ariaBusy)) line.remove();
  showSite();
  const line = new Panel();
  line.show(hint(`Fetching ${hostOf(typed)}…`));
  fetches.append(line.element);
  line.load(async () => {
    if (typed.trim() === "") throw new Failure("Site: name the site to fetch.");
    const record = await fetchNow({ url: await originToFetch(typed), agent: crawler }, { url: site, agent });
    if (listedSite === typed && site.value === typed && linkedId.value === "") {
      linkedId.value = String(record.id);
      showRecords();
    }
    return [hint(recordLink(record), ` of ${fileUrl(record)} is done. `, !record.definite && whyNoFile(record))];
  });
}

const view = new View({
  label: "Timeline",
  title: "Timeline",
  lead: "Every fetch of a site's robots.txt or tdmrep.json is on record. Open one to see what changed.",
  state: { url: site, agent, fetch: linkedId },
  content: [
    h(
      "div",
      "card",
      form(
        showSite,
        field("Site", site, "wide"),
        field("Crawler", agent),
        submit("Show"),
        button("Fetch now", startFetch),
      ),
      fetches,
    ),
    linked.element,
    h("div", "card", records.element),
  ],
  onOpen: showRecords,
  onReturn: () => records.refresh(),
});

export default view;
