// The form for a new override.

import { call } from "../core/api.js";
import { h, notice } from "../core/dom.js";
import {
  field,
  form,
  input,
  milliseconds,
  optional,
  secondsInput,
  select,
  submit,
  tick,
  utcTime,
} from "../core/forms.js";
import { readAll } from "../core/list.js";
import { loading, Panel } from "../core/panel.js";
import { PURPOSES } from "../core/words.js";

/** @import { Override, Purpose } from "../types.js" */

const ACTIONS = {
  deny: "Deny",
  allow: "Allow (the owner agreed)",
  delay: "Slow down",
  rate: "Speed up (the owner agreed)",
};

/** By their names in the API. */
const fields = {
  host: input({ required: true, placeholder: "example.com" }),
  action: select(ACTIONS),
  subdomains: input({ type: "checkbox", defaultChecked: true }),
  purpose: select({ "": "Any", ...PURPOSES }),
  delay_ms: secondsInput({ required: true }),
  per_second: input({ type: "number", required: true, min: "0", step: "any" }),
  concurrency: input({ type: "number", required: true, min: "1" }),
  path: input({ placeholder: "All paths" }),
  agent: input({ placeholder: "All crawlers" }),
  note: h("input", { required: true, placeholder: "Why, for later audits" }),
  expires_at: input({ type: "datetime-local" }),
};

/** @param {HTMLElement[]} children */
const group = (...children) => h("fieldset", "row full", ...children);

/** The fields that only one action takes. */
const ownFields = {
  deny: group(field("Only for this purpose", fields.purpose)),
  delay: group(field("Delay in seconds", fields.delay_ms)),
  rate: group(field("Requests a second", fields.per_second), field("Requests at once", fields.concurrency)),
};

function fitToAction() {
  // This follows the service's default: only a denial covers subdomains.
  fields.subdomains.checked = fields.action.value === "deny";
  for (const [action, fieldset] of Object.entries(ownFields)) {
    fieldset.disabled = action !== fields.action.value;
    fieldset.hidden = fieldset.disabled;
  }
}

function typedOverride() {
  const action = /** @type {Override["action"]} */ (fields.action.value);
  return {
    host: fields.host.value,
    action,
    subdomains: fields.subdomains.checked,
    path: optional(fields.path),
    agent: optional(fields.agent),
    note: fields.note.value,
    expires_at: utcTime(fields.expires_at),
    ...(action === "deny" && { purpose: /** @type {Purpose | undefined} */ (optional(fields.purpose)) }),
    ...(action === "delay" && { delay_ms: milliseconds(fields.delay_ms) }),
    ...(action === "rate" && {
      per_second: fields.per_second.valueAsNumber,
      concurrency: fields.concurrency.valueAsNumber,
    }),
  };
}

/** What limits an override to a part of its host's traffic. @param {Override} override */
export function scopeOf({ subdomains, path, agent, purpose }) {
  const limits = [
    subdomains && "with subdomains",
    path,
    agent && `for ${agent}`,
    purpose && `for ${PURPOSES[purpose]}`,
  ];
  return limits.filter(Boolean).join(" · ");
}

/** A denial beats every other action, so a new override under one may do nothing. @param {Override} made @param {AbortSignal} signal */
async function report(made, signal) {
  const others = await readAll((cursor) =>
    call("GET /v1/overrides", { query: { covers: made.host, cursor, limit: 1000 }, signal }),
  );
  const sharesCrawler = (/** @type {Override} */ other) => !other.agent || !made.agent || other.agent === made.agent;
  const denials =
    made.action === "deny" ? [] : others.filter((other) => other.action === "deny" && sharesCrawler(other));
  if (denials.length === 0) return [notice("allow", `Override ${made.id} is in force for ${made.host}.`)];
  const named = denials.map((denial) => `${denial.id} (${[denial.host, scopeOf(denial)].filter(Boolean).join(" · ")})`);
  return [
    notice(
      "warning",
      `Override ${made.id} was added, but it has no effect on what is denied by override ${named.join(" or ")}. ` +
        "A denial beats everything until it is ended.",
    ),
  ];
}

/** The form, and below it what became of it. @param {(made: Override) => void} onMade */
export function overrideForm(onMade) {
  const status = new Panel({ role: "status" });
  const make = () =>
    status.change(async () => {
      const made = await call("POST /v1/overrides", { body: typedOverride(), fields });
      element.reset();
      fitToAction();
      onMade(made);
      return [loading((signal) => report(made, signal))];
    });
  const element = form(
    make,
    field("Host", fields.host, "wide"),
    field("Action", fields.action, "wide"),
    ...Object.values(ownFields),
    h("div", "full", tick("Also its subdomains", fields.subdomains)),
    field("Path pattern", fields.path),
    field("Crawler", fields.agent),
    field("Note", fields.note, "full"),
    field("Expires, in local time (optional)", fields.expires_at, "full"),
    submit("Add override"),
  );
  fields.action.addEventListener("change", fitToAction);
  fitToAction();
  return [element, status.element];
}
