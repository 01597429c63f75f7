// The searchable directory of crawlers, and what was picked for each.

import { call } from "../core/api.js";
import { fill, h } from "../core/dom.js";
import { button, choose, debounced, field, input, optional, select } from "../core/forms.js";
import { PagedList } from "../core/list.js";
import { CATEGORIES } from "../core/words.js";

/** @import { Schemas } from "../types.js" */
/** @typedef {Partial<Schemas["Crawler"]> & {token: string}} Candidate A crawler, perhaps one that the directory lacks. */

const TREATMENTS = { block: "Block", slow: "Slow down", spare: "Do not block", admit: "Allow everything" };

export class Picker {
  /** By token in lower case, since robots.txt ignores its case. @type {Map<string, {token: string, treatment: string}>} */
  #picks = new Map();
  #text = input({ type: "search", placeholder: "Name or operator" });
  #category = select({ "": "All", ...CATEGORIES });
  /** @type {PagedList<Candidate>} */
  #results = new PagedList();
  #onChange;
  picks = h("div", { className: "row", role: "group", ariaLabel: "Picked crawlers" });
  /** The tokens of each treatment, as part of a view's state. */
  controls = Object.fromEntries(Object.keys(TREATMENTS).map((treatment) => [treatment, this.#control(treatment)]));

  /** @param {() => void} onChange */
  constructor(onChange) {
    this.#onChange = onChange;
    const filters = h("div", "row", field("Search crawlers", this.#text, "wide"), field("Category", this.#category));
    filters.addEventListener(
      "input",
      debounced(() => this.search()),
    );
    this.elements = [filters, h("div", "scroller fixed", this.#results.element), this.picks];
  }

  /** @param {string} treatment */
  tokens(treatment) {
    return [...this.#picks.values()].filter((pick) => pick.treatment === treatment).map(({ token }) => token);
  }

  search() {
    const q = this.#text.value.trim();
    const category = /** @type {Schemas["CrawlerCategory"] | undefined} */ (optional(this.#category));
    this.#results.load({
      async read(cursor, signal) {
        const page = await call("GET /v1/agents", { query: { q, category, cursor, limit: 25 }, signal });
        return page.items.length === 0 && !category ? { items: [{ token: q }] } : page;
      },
      render: (candidate) => this.#row(candidate),
      ifEmpty: "None in this category.",
    });
  }

  /** @param {string} treatment */
  #control(treatment) {
    const read = () => this.tokens(treatment);
    const write = (/** @type {string[]} */ tokens) => {
      for (const token of read()) this.#picks.delete(token.toLowerCase());
      for (const token of tokens) this.#picks.set(token.toLowerCase(), { token, treatment });
      this.#showPicks();
    };
    return {
      get values() {
        return read();
      },
      set values(tokens) {
        write(tokens);
      },
    };
  }

  /** @param {Candidate} candidate */
  #row({ token, operator, category }) {
    const control = select({ "": "No pick", ...TREATMENTS });
    control.ariaLabel = token;
    control.name = token.toLowerCase();
    choose(control, this.#picks.get(control.name)?.treatment);
    control.addEventListener("change", () => this.#pick(token, control.value));
    const about = category ? [operator, CATEGORIES[category]].filter(Boolean).join(" · ") : "Not in the directory";
    return h("div", "spread", h("div", {}, h("strong", {}, token), h("div", "hint", about)), control);
  }

  /** @param {string} token @param {string} treatment Empty to undo the pick. */
  #pick(token, treatment) {
    const name = token.toLowerCase();
    if (treatment) this.#picks.set(name, { token, treatment });
    else this.#picks.delete(name);
    for (const control of this.#results.element.querySelectorAll("select")) {
      if (control.name === name) control.value = treatment;
    }
    this.#showPicks();
    this.#onChange();
  }

  #showPicks() {
    const chips = Object.entries(TREATMENTS).flatMap(([treatment, label]) =>
      this.tokens(treatment).map((token) => this.#chip(token, label)),
    );
    fill(this.picks, ...chips);
  }

  /** @param {string} token @param {string} label */
  #chip(token, label) {
    const chip = button(`${label}: ${token} ×`, () => {
      this.#pick(token, "");
      this.#text.focus();
    });
    chip.className = "chip";
    chip.ariaLabel = `Remove ${label}: ${token}`;
    return chip;
  }
}
