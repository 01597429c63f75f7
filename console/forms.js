// Form controls, and the reading of what people type into them.

import { h } from "./dom.js";

/** @import { Child } from "./dom.js" */

const VERBATIM = { spellcheck: false, autocapitalize: "none" };

/** @param {Partial<HTMLInputElement>} properties */
export const input = (properties = {}) => h("input", { ...VERBATIM, ...properties });

/** @param {Partial<HTMLTextAreaElement>} properties */
export const textarea = (properties) => h("textarea", { ...VERBATIM, ...properties });

/** @param {Partial<HTMLInputElement>} properties */
export const secondsInput = (properties) => input({ type: "number", min: "0", step: "any", ...properties });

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

/** A typed address, with the scheme that people leave out. @param {string} text */
export const absolute = (text) => (/^\s*[a-z][a-z\d+.-]*:\/\//i.test(text) ? text.trim() : `https://${text.trim()}`);
