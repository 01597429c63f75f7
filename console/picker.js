// The searchable directory of crawlers, and what was picked for each.

import { get } from "./api.js";
import { fill, h } from "./dom.js";
import { button, choose, debounced, field, input, select } from "./forms.js";
import { pagedList, Panel } from "./panel.js";
import { CATEGORIES } from "./words.js";

/** @import { Crawler, Page } from "./types.js" */

export const TREATMENTS = { block: "Block", slow: "Slow down", spare: "Do not block", admit: "Allow everything" };

export class Picker {
  /** By token in lower case, since robots.txt ignores its case. @type {Map<string, {token: string, treatment: string}>} */
  #picks = new Map();
  #search = input({ type: "search", placeholder: "Name or operator" });
  #category = select({ "": "All", ...CATEGORIES });
  #results = new Panel({ className: "stack scroller" });
  #chips = h("div", "row");
  #onChange;

  /** @param {() => void} onChange */
  constructor(onChange) {
    this.#onChange = onChange;
    const filters = h("div", "row", field("Search crawlers", this.#search, "wide"), field("Category", this.#category));
    filters.addEventListener(
      "input",
      debounced(() => this.#find()),
    );
    this.elements = [filters, this.#results.element, this.#chips];
  }

  /** @param {string} treatment */
  tokens(treatment) {
    return [...this.#picks.values()].filter((pick) => pick.treatment === treatment).map(({ token }) => token);
  }

  /** @param {URLSearchParams} link */
  open(link) {
    const picks = [...link].filter(([name]) => Object.hasOwn(TREATMENTS, name));
    this.#picks = new Map(picks.map(([treatment, token]) => [token.toLowerCase(), { token, treatment }]));
    this.#showChips();
    this.#find();
  }

  #find() {
    const filter = { q: this.#search.value.trim(), category: this.#category.value, limit: 25 };
    /** @type {(cursor: string | undefined, signal: AbortSignal) => Promise<Page<Crawler>>} */
    const read = async (cursor, signal) => {
      /** @type {Page<Crawler>} */
      const page = await get("v1/agents", { ...filter, cursor }, signal);
      // A crawler that the directory lacks can be picked by its name.
      return page.items.length === 0 && !filter.category ? { items: [{ token: filter.q }] } : page;
    };
    this.#results.load((signal) =>
      pagedList(
        (cursor) => read(cursor, signal),
        (crawler) => this.#row(crawler),
        "None in this category.",
      ),
    );
  }

  /** @param {Crawler} crawler */
  #row({ token, operator, category }) {
    const control = Object.assign(select({ "": "No pick", ...TREATMENTS }), {
      ariaLabel: token,
      name: token.toLowerCase(),
    });
    choose(control, this.#picks.get(control.name)?.treatment);
    control.addEventListener("change", () => this.#pick(token, control.value));
    const about = category ? [operator, CATEGORIES[category]].filter(Boolean).join(" · ") : "Not in the directory";
    return h("li", "spread", h("div", {}, h("strong", {}, token), h("div", "hint", about)), control);
  }

  /** @param {string} token @param {string} treatment Empty to undo the pick. */
  #pick(token, treatment) {
    const name = token.toLowerCase();
    if (treatment) this.#picks.set(name, { token, treatment });
    else this.#picks.delete(name);
    for (const control of this.#results.element.querySelectorAll("select")) {
      if (control.name === name) control.value = treatment;
    }
    this.#showChips();
    this.#onChange();
  }

  #showChips() {
    /** @type {(token: string, label: string) => HTMLElement} */
    const chip = (token, label) => {
      const remove = () => {
        this.#pick(token, "");
        this.#search.focus();
      };
      return Object.assign(button(`${label}: ${token} ×`, remove), {
        className: "chip",
        ariaLabel: `Remove ${label}: ${token}`,
      });
    };
    fill(
      this.#chips,
      ...Object.entries(TREATMENTS).flatMap(([name, label]) => this.tokens(name).map((token) => chip(token, label))),
    );
  }
}
