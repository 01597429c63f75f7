// Tries URLs against a file that the user holds.

import { withScheme } from "../core/address.js";
import { call } from "../core/api.js";
import { h, hint } from "../core/dom.js";
import { entries, field, textarea } from "../core/forms.js";
import { Panel } from "../core/panel.js";
import { duration } from "../core/words.js";
import { askWithKnownFallback, CrawlerFields } from "./crawler.js";
import { explanation, verdictBadge } from "./decision.js";
import { asBase64 } from "./files.js";

/** @import { Caller } from "./crawler.js" */
/** @import { Decision } from "../types.js" */

export class Trials {
  #urls = textarea({ rows: 3, placeholder: "/private/page\n/search?q=shoes" });
  #crawler = new CrawlerFields();
  #results = new Panel({ className: "stack scroller" });
  fields = h("div", "row", field("Paths or URLs, one a line", this.#urls, "full"), ...this.#crawler.elements);
  results = this.#results.element;

  /** @param {() => Blob} file @param {string} origin Of the paths. It matters only to rules written as absolute URLs. */
  run(file, origin) {
    const typed = entries(this.#urls);
    if (typed.length === 0) return this.#results.show();
    const urls = typed.map((entry) => toUrl(entry, origin));
    const fields = { urls: this.#urls, ...this.#crawler.controls };
    this.#results.load(async (signal) => {
      const body = { ...(await asBase64(file())), urls };
      /** @param {Caller} caller */
      const evaluate = (caller) => call("POST /v1/evaluate", { body: { ...body, ...caller }, fields, signal });
      const { answer, note } = await askWithKnownFallback(this.#crawler.caller, evaluate, signal);
      const rows = answer.results.map((decision, index) => row(typed[index], urls[index], decision));
      return [note, h("ul", "list", ...rows)];
    });
  }
}

/** `cart/help` is left for the service to refuse: as a host, `cart` would give the verdict on another path. */
function toUrl(/** @type {string} */ entry, /** @type {string} */ origin) {
  if (entry.startsWith("/")) return origin + entry;
  return /^[^/]*[.:]/.test(entry) ? withScheme(entry) : entry;
}

/** @param {string} typed @param {string} url @param {Decision} decision */
function row(typed, url, decision) {
  const delay = decision.crawl_delay_ms !== undefined && ` Delay: ${duration(decision.crawl_delay_ms)}.`;
  const title = h("strong", {}, typed.startsWith("/") ? typed : url);
  return h("li", {}, h("div", "row", verdictBadge(decision), title), hint(explanation(decision), delay));
}
