// The fields that say who asks about a URL, and for what.

import { call } from "../core/api.js";
import { hint } from "../core/dom.js";
import { entries, field, input, optional, select } from "../core/forms.js";
import { PURPOSES } from "../core/words.js";

/** @import { Purpose } from "../types.js" */
/** @typedef {{agent: string, fallback: string[], purpose?: Purpose}} Caller */

export class CrawlerFields {
  controls = {
    agent: input({ placeholder: "* (any)", title: "A crawler's name, or its whole User-Agent header" }),
    fallback: input({ placeholder: "none", title: "Names that it obeys before *, with commas between" }),
    purpose: select({ "": "Any", ...PURPOSES }),
  };
  elements = [
    field("Crawler", this.controls.agent),
    field("Fallback", this.controls.fallback),
    field("Purpose", this.controls.purpose),
  ];

  constructor() {
    this.controls.agent.setAttribute("list", "crawlers");
  }

  /** @returns {Caller} */
  get caller() {
    return {
      agent: optional(this.controls.agent) ?? "*",
      fallback: entries(this.controls.fallback, ","),
      purpose: /** @type {Purpose | undefined} */ (optional(this.controls.purpose)),
    };
  }
}

/**
 * Asks as `caller`, with the fallback that the directory knows for it if none is given. Only the reply tells which name
 * a whole User-Agent header stands for, so the question may be asked twice.
 * @template {{agent: string}} Answer
 * @param {Caller} caller @param {(caller: Caller) => Promise<Answer>} ask @param {AbortSignal} signal
 */
export async function askWithKnownFallback(caller, ask, signal) {
  const answer = await ask(caller);
  if (caller.fallback.length > 0 || answer.agent === "*") return { answer };
  const { items } = await call("GET /v1/agents", { query: { q: answer.agent, limit: 2 }, signal });
  const known = items.find(({ token }) => token.toLowerCase() === answer.agent);
  if (!known?.fallback) return { answer };
  return {
    answer: await ask({ ...caller, fallback: [known.fallback] }),
    note: hint(
      `${known.token} obeys the rules for ${known.fallback} where a file does not name it, so that fallback was ` +
        "applied. Give * as the fallback to ask without it.",
    ),
  };
}
