// The records of fetches, newest first, with what changed.

import { get, post } from "../api.js";
import { badge, facts, h, hint } from "../dom.js";
import { readFile } from "../files.js";
import { absolute, button, field, form, input, submit } from "../forms.js";
import { go, linkTo, remember } from "../links.js";
import { diffListing, fileListing } from "../listing.js";
import { pagedList, Panel } from "../panel.js";
import { CAUSES, count, duration, moment, spaced } from "../words.js";
import { editButton } from "./edit.js";

/** @import { Child } from "../dom.js" */
/** @import { Diff, FetchRecord, Page, View } from "../types.js" */

const AGENTS_SHOWN = 20;

const site = input({ inputMode: "url", placeholder: "All sites" });
const status = new Panel();
const records = new Panel();

/** The origin alone, so that no credentials enter the link. What is not a URL is left for the service to explain. */
const typedOrigin = () => site.value.trim() && (URL.parse(absolute(site.value))?.origin ?? site.value);

function fetchNow() {
  status.change(async () => {
    if (!typedOrigin()) throw new Error("Name the site to fetch.");
    /** @type {FetchRecord} */
    const { origin, id } = await post("v1/robots/refresh", { url: typedOrigin() });
    if (site.isConnected) go(linkTo("timeline", { url: origin, fetch: id }));
    return [];
  });
}

/** @param {string} url @param {string | null} linked The id of the record to open. @param {AbortSignal} signal */
async function timeline(url, linked, signal) {
  /** Of each file, the oldest answer so far. The next older one tells whether it was a change. @type {Map<string, {version: string, summary: HTMLElement}>} */
  const newer = new Map();
  let isLinkedListed = false;
  const render = (/** @type {FetchRecord} */ record) => {
    const { item, summary } = row(record, url, String(record.id) === linked);
    isLinkedListed ||= String(record.id) === linked;
    if (!record.failing_since && !record.superseded) {
      const [file, version] = [`${record.file} ${record.origin}`, record.sha256 ?? record.outcome];
      const later = newer.get(file);
      if (later && later.version !== version) later.summary.append(badge("changed", "change"));
      newer.set(file, { version, summary });
    }
    return item;
  };
  /** @type {(cursor?: string) => Promise<Page<FetchRecord>>} */
  const read = (cursor) => get("v1/fetches", { url, cursor, limit: 50 }, signal);
  const list = await pagedList(
    read,
    render,
    "No fetches are on record. Test a URL, or name a site and press Fetch now.",
  );
  if (!linked || isLinkedListed) return [h("div", "card", ...list)];
  const { item } = row(await get(`v1/fetches/${Number(linked)}`, {}, signal), url, true);
  return [h("div", "card", h("ul", "list", item)), h("div", "card", ...list)];
}

/** @param {FetchRecord} record @param {string} url @param {boolean} open */
function row(record, url, open) {
  const { id, outcome, cause, status } = record;
  const summary = h("span", "row", moment(record.fetched_at), badge(spaced(outcome), outcome));
  if (!url) summary.append(h("strong", {}, record.origin));
  const notes = [
    record.file === "tdmrep" && "tdmrep.json",
    cause && CAUSES[cause],
    status && `HTTP ${status}`,
    `fetch ${id}`,
  ];
  summary.append(h("span", "hint", notes.filter(Boolean).join(" · ")));
  const panel = new Panel();
  const details = h("details", { open }, h("summary", {}, summary), panel.element);
  details.addEventListener("toggle", () => {
    if (!details.open || !details.isConnected) return;
    remember("timeline", { url, fetch: id });
    panel.load((signal) => recordDetails(record, signal));
  });
  return { item: h("li", {}, details), summary };
}

/** @param {FetchRecord} record @param {AbortSignal} signal @returns {Promise<Child[]>} */
async function recordDetails(record, signal) {
  const { id, origin, failing_since, redirects, headers } = record;
  const about = facts([
    ["Site", h("a", { href: linkTo("timeline", { url: origin }) }, origin)],
    ["Error", record.error],
    ["Failing since", failing_since && moment(failing_since)],
    [failing_since ? "Next try after" : "Fresh until", moment(record.expires_at)],
    ["Redirects", redirects.map(({ status, url }) => `${status} → ${url}`).join("\n")],
    ["Address", record.address],
    ["Took", duration(record.duration_ms)],
    ["Asked as", record.user_agent],
    [
      "Headers",
      Object.entries(headers)
        .map(([name, value]) => `${name}: ${value}`)
        .join("\n"),
    ],
    ["SHA-256", record.sha256],
    ["Truncated", record.truncated && "The file was cut at 2 MiB."],
    ["Superseded", record.superseded && "Another replica took over, and no decision rests on this record."],
  ]);
  if (failing_since) return [about];
  const file = new Panel();
  const showFile = () =>
    file.load(async (signal) => {
      const text = await readFile(`v1/fetches/${id}/body`, signal);
      return [fileListing(text), editButton(text, origin)];
    });
  const diff = changes(await get(`v1/fetches/${id}/diff`, {}, signal));
  return [...diff, about, record.sha256 && button("Show the whole file", showFile), file.element];
}

/** @param {Diff} diff */
function changes({ previous_fetch_id, rules_changed, agents, incomplete, text }) {
  const told = agents.slice(0, AGENTS_SHOWN).map(({ summary }) => h("li", {}, summary));
  return [
    h("h2", {}, previous_fetch_id ? `Changes since fetch ${previous_fetch_id}` : "The first version on record"),
    previous_fetch_id !== undefined && !rules_changed && hint("No crawler is told anything new."),
    told.length > 0 && h("ul", "told", ...told),
    agents.length > told.length && hint(`And ${count(agents.length - told.length, "more crawler")}.`),
    incomplete && hint("The files are too large to compare for every crawler."),
    text && diffListing(text),
  ];
}

const show = () => go(linkTo("timeline", { url: typedOrigin() }));

/** @type {View} */
export default {
  name: "timeline",
  label: "Timeline",
  title: "Timeline",
  lead: "Every fetch is on record. Open one to see what changed.",
  content: [
    h(
      "div",
      "card",
      form(show, field("Site", site, "wide"), submit("Show"), button("Fetch now", fetchNow)),
      status.element,
    ),
    records.element,
  ],
  open(link) {
    site.value = link.get("url") ?? "";
    status.show();
    records.load((signal) => timeline(typedOrigin(), link.get("fetch"), signal));
  },
};
