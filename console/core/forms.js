// Form controls, and the reading of what people type into them.

import { h } from "./dom.js";

/** @import { Child } from "./dom.js" */

const VERBATIM = { spellcheck: false, autocapitalize: "none" };
/** The longest delay that the service takes. */
const YEAR_SECONDS = 365 * 24 * 3600;

/** @param {Partial<HTMLInputElement>} properties */
export const input = (properties = {}) => h("input", { ...VERBATIM, ...properties });

/** @param {Partial<HTMLTextAreaElement>} properties */
export const textarea = (properties) => h("textarea", { ...VERBATIM, ...properties });

/** @param {Partial<HTMLInputElement>} properties */
export const secondsInput = (properties) =>
  input({ type: "number", min: "0", max: String(YEAR_SECONDS), step: "any", ...properties });

/** A field for an address. @param {Partial<HTMLInputElement>} properties */
export const addressInput = (properties) => input({ inputMode: "url", ...properties });

export const timeInput = () => input({ type: "datetime-local", step: "1" });

/** @param {Record<string, string>} labels By value. */
export function select(labels) {
  return h("select", {}, ...Object.entries(labels).map(([value, label]) => h("option", { value }, label)));
}

/** @param {HTMLSelectElement} control @param {string | null | undefined} value If unknown, the first is chosen. */
export function choose(control, value) {
  control.value = value ?? "";
  control.selectedIndex = Math.max(0, control.selectedIndex);
}

/** @param {string} label @param {HTMLElement} control */
export function field(label, control, className = "") {
  control.ariaLabel = label;
  return h("label", `field ${className}`, h("span", {}, label), control);
}

/** @param {string} label @param {HTMLInputElement} box */
export const tick = (label, box) => h("label", "tick", box, label);

/** @param {string} label @param {() => void} onclick */
export const button = (label, onclick) => h("button", { type: "button", onclick }, label);

/** A button that looks like a link. @param {string} label @param {() => void} onclick */
export const linkButton = (label, onclick) => h("button", { type: "button", className: "link", onclick }, label);

/** @param {string} label */
export const submit = (label) => h("button", "primary", label);

/** @param {() => void} act @param {Child[]} children */
export function form(act, ...children) {
  const element = h("form", "row", ...children);
  element.addEventListener("submit", (event) => {
    event.preventDefault();
    act();
  });
  return element;
}

/** Runs `act` once calls have paused. @param {() => void} act */
export function debounced(act) {
  let timer = 0;
  return () => {
    clearTimeout(timer);
    timer = setTimeout(act, 150);
  };
}

/** @param {{value: string}} control @param {string} separator */
export function entries(control, separator = "\n") {
  return control.value
    .split(separator)
    .map((entry) => entry.trim())
    .filter(Boolean);
}

/** The text of an optional field. @param {{value: string}} control */
export const optional = (control) => control.value.trim() || undefined;

/** @param {HTMLInputElement} seconds */
export const milliseconds = (seconds) => (seconds.value ? Math.round(seconds.valueAsNumber * 1000) : undefined);

/** The local time in a field, in RFC 3339. @param {HTMLInputElement} control */
export const utcTime = (control) => (control.value ? new Date(control.value).toISOString() : undefined);

/** An RFC 3339 time as the value of a field for local time. @param {string | undefined} time */
export function toInputTime(time) {
  const date = new Date(time ?? "");
  if (Number.isNaN(date.getTime())) return "";
  return new Date(date.getTime() - date.getTimezoneOffset() * 60_000)
    .toISOString()
    .slice(0, "2000-01-01T00:00:00".length);
}
