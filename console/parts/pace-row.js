// What holds a host up, and a way to clear it.

import { call, callForBytes } from "../core/api.js";
import { badge, facts, h } from "../core/dom.js";
import { button } from "../core/forms.js";
import { Panel } from "../core/panel.js";
import { count, duration, moment } from "../core/words.js";

/** @import { Schemas } from "../types.js" */
/** @typedef {Schemas["Pace"]} Pace */

/** @param {{agent: string, key?: string}} caller */
const who = ({ agent, key }) => (key ? `${agent} (key ${key})` : agent);

/** @param {Pace} pace */
function pauseText({ paused_until, pause_status, pause_key }) {
  if (!paused_until) return undefined;
  const cause = pause_status === undefined ? "the site gave no answer" : `the site answered HTTP ${pause_status}`;
  return h("span", {}, "until ", moment(paused_until), `, because ${cause}`, pause_key && ` to key ${pause_key}`);
}

/** @param {Pace} pace */
function holderText({ holder, permits_out }) {
  if (!holder) return undefined;
  const others = permits_out > 1 && `, and ${count(permits_out - 1, "other permit")}`;
  return h("span", {}, `by ${who(holder)} until `, moment(holder.ends_at), " at the latest", others);
}

/** @param {Pace} pace */
function waitersText({ waiters }) {
  if (waiters.length === 0) return undefined;
  const names = [...new Set(waiters.map(who))].join(", ");
  return h("span", {}, `${count(waiters.length, "caller")} since `, moment(waiters[0].since), `: ${names}`);
}

/** @param {Pace} pace @param {() => void} onCleared */
export function paceRow(pace, onCleared) {
  // Hosts that count as one are named `*.example.com`, and any of them clears all.
  const host = pace.host.replace(/^\*\./, "");
  const status = new Panel();
  const clear = button("Clear", () => {
    if (!confirm(`Clear the pace of ${pace.host}? Any pause ends, and the next permit is granted at once.`)) return;
    status.change(async () => {
      await callForBytes("DELETE /v1/pace", { query: { host } });
      onCleared();
      return [];
    });
  });
  clear.ariaLabel = `Clear the pace of ${pace.host}`;
  const about = facts({
    Paused: pauseText(pace),
    Held: holderText(pace),
    Awaited: waitersText(pace),
    Failing: pace.failures > 0 && `${count(pace.failures, "visit")} in a row got a server error or no answer`,
    Delay: pace.delay_ms !== undefined && duration(pace.delay_ms),
  });
  const isIdle = !pace.paused_until && !pace.holder && pace.waiters.length === 0;
  const title = h("div", "row", h("strong", {}, pace.host), isIdle && pace.failures === 0 && badge("idle"));
  return h("div", "stack", h("div", "spread", h("div", {}, title, about), clear), status.element);
}

/** One host's pace, as a page of a list. @param {string} host @param {HTMLElement} control @param {AbortSignal} signal */
export async function readPace(host, control, signal) {
  return { items: [await call("GET /v1/pace", { query: { host }, fields: { host: control }, signal })] };
}
