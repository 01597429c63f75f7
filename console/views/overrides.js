// Lists, makes and ends overrides.

import { get, post, request } from "../api.js";
import { badge, card, h, hint } from "../dom.js";
import {
  button,
  debounced,
  field,
  form,
  input,
  milliseconds,
  optional,
  secondsInput,
  select,
  submit,
  tick,
} from "../forms.js";
import { remember } from "../links.js";
import { pagedList, Panel } from "../panel.js";
import { duration, moment } from "../words.js";

/** @import { Override, Page, View } from "../types.js" */

const host = input({ required: true, placeholder: "example.com" });
const action = select({ deny: "Deny", allow: "Allow (the owner agreed)", delay: "Slow down" });
const subdomains = input({ type: "checkbox", defaultChecked: true });
const delay = secondsInput({ required: true });
const delayField = field("Delay in seconds", delay);
const path = input({ placeholder: "All paths" });
const agent = input({ placeholder: "All crawlers" });
const expiry = input({ type: "datetime-local" });
const note = h("input", { required: true, placeholder: "Why, for later audits" });
const making = new Panel({ role: "status" });

const hostFilter = input({ type: "search", placeholder: "All hosts" });
const withEnded = input({ type: "checkbox" });
const ending = new Panel({ role: "status", tabIndex: -1 });
const list = new Panel();

/** Follows the service's default: only a denial covers subdomains. */
function fitToAction() {
  subdomains.checked = action.value === "deny";
  delayField.hidden = delay.disabled = action.value !== "delay";
}

function make() {
  making.change(async () => {
    /** @type {Override} */
    const made = await post("v1/overrides", {
      host: host.value,
      action: action.value,
      subdomains: subdomains.checked,
      delay_ms: delay.disabled ? undefined : milliseconds(delay),
      path: optional(path),
      agent: optional(agent),
      expires_at: expiry.value ? new Date(expiry.value).toISOString() : undefined,
      note: note.value,
    });
    draft.reset();
    fitToAction();
    if (hostFilter.value !== made.host) hostFilter.value = "";
    refresh();
    return [h("p", "notice allow", `Override ${made.id} is in force for ${made.host}.`)];
  });
}

/** @param {Override} override */
function end({ id, action, host }) {
  if (!confirm(`End override ${id} (${action} ${host})? Its record is kept.`)) return;
  making.show();
  ending
    .load(async () => {
      await request(`v1/overrides/${id}`, { method: "DELETE" });
      refresh();
      return [h("p", "notice allow", `Override ${id} has ended.`)];
    })
    .then(() => ending.element.focus());
}

function refresh() {
  const filter = { host: optional(hostFilter), ended: withEnded.checked };
  remember("overrides", filter);
  list.load((signal) => {
    /** @type {(cursor?: string) => Promise<Page<Override>>} */
    const read = (cursor) => get("v1/overrides", { ...filter, cursor, limit: 50 }, signal);
    return pagedList(read, row, filter.host ? "No overrides were made for exactly this host." : "No overrides.");
  });
}

/** @param {string} verb @param {string | undefined} time @param {string} [key] */
const event = (verb, time, key) => (time ? [` · ${verb} `, moment(time), key && ` by ${key}`] : []);

/** @param {Override} override */
function row(override) {
  const { id, action, delay_ms, expires_at, ended_at } = override;
  const hasExpired = expires_at !== undefined && Date.parse(expires_at) <= Date.now();
  const scope = [override.subdomains && "with subdomains", override.path, override.agent && `for ${override.agent}`];
  const title = h(
    "div",
    "row",
    badge(delay_ms === undefined ? action : `delay ${duration(delay_ms)}`, action),
    h("strong", {}, override.host),
    h("span", "hint", scope.filter(Boolean).join(" · ")),
  );
  const history = hint(
    `Override ${id}`,
    ...event("made", override.created_at, override.created_by),
    ...event(hasExpired ? "expired" : "expires", expires_at),
    ...event("ended", ended_at, override.ended_by),
  );
  const endButton = Object.assign(
    button("End", () => end(override)),
    { ariaLabel: `End override ${id}` },
  );
  const state = ended_at ? badge("ended") : hasExpired ? badge("expired") : endButton;
  return h("li", "spread", h("div", {}, title, h("p", {}, override.note), history), state);
}

const draft = form(
  make,
  field("Host", host, "full"),
  field("Action", action, "wide"),
  delayField,
  h("div", "full", tick("Also its subdomains", subdomains)),
  field("Path pattern", path),
  field("Crawler", agent),
  field("Note", note, "full"),
  field("Expires, in local time (optional)", expiry, "full"),
  submit("Add override"),
);
const filters = h("div", "row", field("Only this host", hostFilter, "wide"), tick("Also ended ones", withEnded));
filters.addEventListener("input", debounced(refresh));
action.addEventListener("change", fitToAction);
fitToAction();

/** @type {View} */
export default {
  name: "overrides",
  label: "Overrides",
  title: "Overrides",
  lead: "Deny, allow or slow down a host for the whole fleet, whatever its file says.",
  content: [
    h(
      "div",
      "columns",
      card("On record", filters, ending.element, list.element),
      card("New override", draft, making.element),
    ),
  ],
  open(link) {
    hostFilter.value = link.get("host") ?? "";
    withEnded.checked = link.has("ended");
    ending.show();
    refresh();
  },
};
