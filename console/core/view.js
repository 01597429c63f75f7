// A view and its state.
//
// The state is the values of the view's named controls, and nothing else. `save` writes them into the view's link, and
// opening another link writes them back. A view stays in the page while it is hidden, so coming back to the link that
// it saved resets nothing: its fields, undo history, scroll position and outstanding replies are all still there.

import { h, hint } from "./dom.js";
import { choose, toInputTime, utcTime } from "./forms.js";
import { linkTo } from "./links.js";

/** @import { Child } from "./dom.js" */
/** @typedef {HTMLInputElement | HTMLTextAreaElement | HTMLSelectElement | {values: string[]}} Control */

/**
 * @typedef {object} Definition
 * @property {string} label On its tab. In lower case, it is the view's name in links.
 * @property {string} title
 * @property {string} lead
 * @property {Record<string, Control>} state By their names in the link.
 * @property {Child[]} content
 * @property {() => void} onOpen A link has set the state. This must not change anything in the service, nor make it
 *   fetch a site.
 * @property {() => void} [onReturn] The user is back after a visit to another view, and what is shown may be old.
 */

export class View {
  #definition;
  #scrollY = 0;

  /** @param {Definition} definition */
  constructor(definition) {
    this.#definition = definition;
    this.name = definition.label.toLowerCase();
    this.title = definition.title;
    this.tab = h("a", { href: linkTo(this.name) }, definition.label);
    this.heading = h("h1", { tabIndex: -1 }, definition.title);
    const header = h("div", {}, this.heading, hint(definition.lead));
    this.page = h("div", { className: "stack", hidden: true }, header, ...definition.content);
  }

  get isShown() {
    return !this.page.hidden;
  }

  /** Writes the state into the view's link, in place of the current entry of the browser's history. */
  save() {
    const controls = Object.entries(this.#definition.state);
    this.tab.href = linkTo(this.name, Object.fromEntries(controls.map(([name, control]) => [name, read(control)])));
    if (this.isShown) history.replaceState(null, "", this.tab.hash);
  }

  /** Shows the view for the link in the address bar. @param {Element} parent @param {URLSearchParams} parameters */
  show(parent, parameters) {
    const isReturn = this.page.isConnected && location.hash === this.tab.hash;
    if (!this.page.isConnected) parent.append(this.page);
    this.page.hidden = false;
    this.tab.ariaCurrent = "page";
    if (isReturn) {
      scrollTo(0, this.#scrollY);
      this.#definition.onReturn?.();
      return;
    }
    for (const [name, control] of Object.entries(this.#definition.state)) write(control, parameters.getAll(name));
    this.save();
    scrollTo(0, 0);
    this.#definition.onOpen();
  }

  hide() {
    if (!this.isShown) return;
    this.#scrollY = scrollY;
    this.page.hidden = true;
    this.tab.ariaCurrent = null;
  }
}

/** @param {Control} control @returns {string[]} */
function read(control) {
  if ("values" in control) return control.values;
  if (!(control instanceof HTMLInputElement)) return [control.value];
  if (control.type === "checkbox") return control.checked ? ["true"] : [];
  // In UTC, the link means the same time to a reader in another zone.
  if (control.type === "datetime-local") return [utcTime(control) ?? ""];
  // Links get shared, so they must not hold a URL's user name and password.
  if (control.inputMode === "url") return [control.value.trim().replace(/^([^/?#]*\/\/)?[^/?#]*@/, "$1")];
  return [control.value];
}

/** @param {Control} control @param {string[]} values */
function write(control, values) {
  if ("values" in control) control.values = values;
  else if (control instanceof HTMLSelectElement) choose(control, values[0]);
  else if (control instanceof HTMLTextAreaElement) control.value = values.join("\n");
  else if (control.type === "checkbox") control.checked = values.length > 0;
  else if (control.type === "datetime-local") control.value = toInputTime(values[0]);
  else control.value = values.join(", ");
}
