// The fields that say who asks about a URL, and for what.

import { h } from "./dom.js";
import { choose, entries, field, input, optional, select } from "./forms.js";
import { PURPOSES } from "./words.js";

const COMMON = ["Googlebot", "bingbot", "Applebot", "GPTBot", "ClaudeBot", "CCBot", "PerplexityBot"];

export class CrawlerFields {
  #agent = input({ placeholder: "* (any)", title: "A crawler's name, or its whole User-Agent header" });
  #fallback = input({ placeholder: "none", title: "Names that it obeys before *, with commas between" });
  #purpose = select({ "": "Any", ...PURPOSES });

  constructor() {
    this.#agent.setAttribute("list", "crawlers");
    this.elements = [
      field("Crawler", this.#agent),
      field("Fallback", this.#fallback),
      field("Purpose", this.#purpose),
      h("datalist", { id: "crawlers" }, ...COMMON.map((value) => h("option", { value }))),
    ];
  }

  get value() {
    return {
      agent: optional(this.#agent) ?? "*",
      fallback: entries(this.#fallback, ","),
      purpose: optional(this.#purpose),
    };
  }

  /** @param {URLSearchParams} link */
  open(link) {
    this.#agent.value = link.get("agent") ?? "";
    this.#fallback.value = link.getAll("fallback").join(", ");
    choose(this.#purpose, link.get("purpose"));
  }
}
