// Lists, makes and ends overrides.

import { hostOf } from "../core/address.js";
import { call } from "../core/api.js";
import { badge, card, dotted, h, hint } from "../core/dom.js";
import { addressInput, button, debounced, field, input, tick } from "../core/forms.js";
import { PagedList } from "../core/list.js";
import { Panel } from "../core/panel.js";
import { View } from "../core/view.js";
import { duration, moment } from "../core/words.js";
import { overrideForm, scopeOf } from "../parts/override-form.js";

/** @import { Override } from "../types.js" */

const host = addressInput({ type: "search", placeholder: "All hosts" });
const withEnded = input({ type: "checkbox" });
const withEndedTick = tick("Also ended ones", withEnded);
const hostNote = hint("Every override that covers this host, a parent domain's and ended ones too.");
/** @type {PagedList<Override>} */
const list = new PagedList();

function showList() {
  view.save();
  const covers = hostOf(host.value);
  withEndedTick.hidden = covers !== "";
  hostNote.hidden = covers === "";
  const query = { covers, ended: covers !== "" || withEnded.checked, limit: 50 };
  list.load({
    read: (cursor, signal) =>
      call("GET /v1/overrides", { query: { ...query, cursor }, fields: { covers: host }, signal }),
    render: row,
    ifEmpty: covers
      ? "No override on record covers this host."
      : query.ended
        ? "No overrides."
        : "No overrides are in force.",
  });
}

/** @param {Override} override */
function actionText({ action, delay_ms, per_second, concurrency }) {
  if (action === "rate") return `rate ${per_second} a second, ${concurrency} at once`;
  return delay_ms === undefined ? action : `delay ${duration(delay_ms)}`;
}

/** @param {string} verb @param {string | undefined} time @param {string} [key] */
const event = (verb, time, key) => time && [`${verb} `, moment(time), key && ` by ${key}`];

/** @param {Override} override */
function description(override) {
  const hasExpired = !override.in_force && !override.ended_at;
  const events = dotted(
    `Override ${override.id}`,
    event("made", override.created_at, override.created_by),
    event(hasExpired ? "expired" : "expiry", override.expires_at),
    event("ended", override.ended_at, override.ended_by),
  );
  const action = badge(actionText(override), override.in_force ? override.action : "");
  const title = h("div", "row", action, h("strong", {}, override.host), h("span", "hint", scopeOf(override)));
  return h("div", {}, title, h("p", {}, override.note), hint(...events));
}

/** Ending an override changes its row alone, so that the list stays where it is. @param {Override} override @returns {HTMLElement} */
function row(override) {
  if (!override.in_force)
    return h("div", "spread", description(override), badge(override.ended_at ? "ended" : "expired"));
  const { id, action, host } = override;
  const status = new Panel();
  const end = button("End", () => {
    if (!confirm(`End override ${id} (${action} ${host})? Its record is kept.`)) return;
    status.change(async () => {
      const ended = await call("DELETE /v1/overrides/{id}", { id });
      element.parentElement?.focus({ preventScroll: true });
      element.replaceWith(row(ended));
      return [];
    });
  });
  end.ariaLabel = `End override ${id}`;
  const element = h("div", "stack", h("div", "spread", description(override), end), status.element);
  return element;
}

/** @param {Override} made */
function showNew(made) {
  if (hostOf(host.value) !== made.host) host.value = "";
  showList();
}

const filters = h("div", "row", field("Covering this host", host, "wide"), withEndedTick);
filters.addEventListener("input", debounced(showList));

const view = new View({
  label: "Overrides",
  title: "Overrides",
  lead: "Deny, allow, slow down or speed up a host for the whole fleet, whatever its file says.",
  state: { host, ended: withEnded },
  content: [
    h(
      "div",
      "columns narrow-first",
      card("New override", ...overrideForm(showNew)),
      card("On record", filters, hostNote, list.element),
    ),
  ],
  onOpen: showList,
  onReturn: () => list.refresh(),
});

export default view;
