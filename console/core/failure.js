// The one kind of error that the console throws, and the one way that it is shown.

import { h } from "./dom.js";
import { button } from "./forms.js";
import { linkTo } from "./links.js";
import { capitalized, quoted } from "./words.js";

/** @typedef {Record<string, HTMLElement>} Fields The control that fills each field of a request, by the API's name. */

/** The view that shows what a route lists. @type {Record<string, string>} */
const VIEW_OF_ROUTE = { fetches: "Timeline", overrides: "Overrides", permits: "Fleet", paces: "Fleet" };
const ROUTE = new RegExp(`(?:GET )?/v1/(${Object.keys(VIEW_OF_ROUTE).join("|")})\\b`);

/** A field that opens a message, as in `url:`, an indexed one, as in `groups[0].allow[2]`, or a period's start. */
const FIELD = /^[\w.]+(?=:)|(?<=before )since\b|\b\w+\[\d+\][\w.[\]]*(?<!\.)/g;

export class Failure extends Error {
  /** @param {string} message @param {{canRetry?: boolean, status?: number}} options `status` is the service's. */
  constructor(message, { canRetry = false, status } = {}) {
    super(message);
    this.canRetry = canRetry;
    this.status = status;
  }
}

/** Replaces the API's names of fields with their labels on the screen. @param {string} detail @param {Fields} fields */
export function withLabels(detail, fields) {
  return detail.replace(FIELD, (path) => {
    const entry = /^(.*)\[(\d+)\]$/.exec(path);
    const label = fields[entry ? entry[1] : path]?.ariaLabel;
    if (!label) return path;
    return entry ? `${label}, entry ${Number(entry[2]) + 1}` : label;
  });
}

/** Throws for the first control whose value the browser refuses. @param {HTMLInputElement[]} controls */
export function requireValid(...controls) {
  const invalid = controls.find((control) => !control.validity.valid);
  if (invalid) throw new Failure(`${invalid.ariaLabel}: ${invalid.validationMessage}`);
}

/** @param {unknown} error @param {() => void} retry Offered if it could help. */
export function failureNotice(error, retry) {
  const message = error instanceof Error ? error.message : String(error);
  const parts = capitalized(message).split(ROUTE);
  // Splitting puts the name of each route at an odd index.
  const text = parts.flatMap((part, index) => (index % 2 ? [viewLink(VIEW_OF_ROUTE[part])] : quoted(part)));
  const element = h("div", "notice error spread", h("p", { role: "alert" }, ...text));
  if (error instanceof Failure && error.canRetry) element.append(button("Try again", retry));
  element.toggleAttribute("data-needs-key", error instanceof Failure && [401, 403].includes(error.status ?? 0));
  return element;
}

/** @param {string} label */
const viewLink = (label) => h("a", { href: linkTo(label.toLowerCase()) }, label);
