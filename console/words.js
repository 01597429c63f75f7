// The API's codes, times and numbers in words.

import { h } from "./dom.js";

/** @import { Decision } from "./types.js" */

/** @param {string} code */
export const spaced = (code) => code.replaceAll("_", " ");

/** @param {number} number @param {string} noun */
export const count = (number, noun) => `${number.toLocaleString("en")} ${noun}${number === 1 ? "" : "s"}`;

/** @param {number} ms */
export function duration(ms) {
  /** @type {[number, string][]} */
  const units = [
    [86_400_000, "d"],
    [3_600_000, "h"],
    [60_000, "min"],
    [1000, "s"],
  ];
  const [size, unit] = units.find(([size]) => ms >= size) ?? [1, "ms"];
  return `${Number((ms / size).toFixed(2))} ${unit}`;
}

/** Local time, with the exact time as a tooltip. @param {string} time */
export function moment(time) {
  const local = new Date(time).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "medium" });
  return h("time", { dateTime: time, title: time }, local);
}

/** Sets what the service quotes in backticks as code. @param {string} message */
export const quoted = (message) => message.split("`").map((part, index) => (index % 2 ? h("code", {}, part) : part));

export const VERDICTS = { allow: "Allowed", deny: "Denied", defer: "Not now" };

export const PURPOSES = { train_ai: "AI training", ai_use: "AI answers", search: "Search" };

/** @type {Record<string, string>} */
const REASONS = {
  no_matching_rule: "No rule for this crawler matches the URL.",
  robots_file: "robots.txt itself may always be fetched.",
  no_robots_file: "The site has no robots.txt.",
  forbidden: "The site refuses to serve robots.txt, and this service takes that as a ban.",
  unreachable: "The site gives no definite answer. Keep the URL and ask again.",
  pending: "The file is still being fetched. Ask again.",
  overloaded: "The service has too much to do. Ask again.",
  store_unavailable: "The service cannot reach its database. Ask again.",
  blocked_address: "The site's address is not public. ROBOTSD_ALLOW_NETWORKS can admit it.",
  invalid_url: "The URL cannot be judged.",
  override: "An operator's override decides, whatever the file says.",
};

/** @type {Record<string, string>} */
const USAGE_SOURCES = {
  content_usage: "a Content-Usage line",
  content_signal: "a Content-Signal line",
  tdmrep: "tdmrep.json",
};

/** Why the verdict is what it is. @param {Decision} decision */
export function explanation({ reason, rule, usage_source = "", detail }) {
  if (reason === "rule" && rule) {
    const directive = rule.directive === "allow" ? "Allow" : "Disallow";
    return h("span", {}, `Line ${rule.line} decides: `, h("code", {}, `${directive}: ${rule.pattern}`));
  }
  const refusal = `The site refuses this purpose in ${USAGE_SOURCES[usage_source] ?? spaced(usage_source)}.`;
  return h("span", {}, reason === "usage" ? refusal : (REASONS[reason] ?? spaced(reason)), detail && ` (${detail})`);
}

/** @type {Record<string, string>} */
export const CAUSES = {
  no_such_host: "no such host",
  dns: "DNS failure",
  connect: "no connection",
  tls: "TLS failure",
  timeout: "timeout",
  status: "error status",
  challenge: "bot challenge",
  redirects: "bad redirects",
  body: "broken body",
};

/** @type {Record<string, string>} */
export const CATEGORIES = {
  ai_training: "AI training",
  ai_search: "AI search",
  ai_assistant: "AI assistants",
  ai_other: "Other AI",
  search_engine: "Search engines",
  seo: "SEO",
  advertising: "Advertising",
  social_preview: "Link previews",
  feed_reader: "Feed readers",
  archiver: "Archivers",
  academic: "Research",
  monitoring: "Monitoring",
  scanner: "Scanners",
  tool: "HTTP tools",
};
