// The API's codes, times and numbers in words.

import { h } from "./dom.js";

/** @import { Purpose, Schemas } from "../types.js" */

/** @param {string} code */
export const spaced = (code) => code.replaceAll("_", " ");

/** A URL or a file's name at the start stays as it is. @param {string} text */
export const capitalized = (text) => text.replace(/^[a-z](?=[a-z_']*:?(\s|$))/, (letter) => letter.toUpperCase());

/** @param {number} number */
export const grouped = (number) => number.toLocaleString("en");

/** @param {number} number @param {string} noun */
export const count = (number, noun) => `${grouped(number)} ${noun}${number === 1 ? "" : "s"}`;

const TIME_UNITS = [
  { size: 86_400_000, name: "d" },
  { size: 3_600_000, name: "h" },
  { size: 60_000, name: "min" },
  { size: 1000, name: "s" },
  { size: 1, name: "ms" },
];

const BYTE_UNITS = [
  { size: 1e12, name: "TB" },
  { size: 1e9, name: "GB" },
  { size: 1e6, name: "MB" },
  { size: 1e3, name: "kB" },
  { size: 1, name: "B" },
];

/** @param {number} amount @param {{size: number, name: string}[]} units From the largest. @param {number} decimals */
function inUnits(amount, units, decimals) {
  const unit = units.find(({ size }) => amount >= size) ?? units[units.length - 1];
  return `${Number((amount / unit.size).toFixed(decimals))} ${unit.name}`;
}

/** @param {number} ms */
export const duration = (ms) => inUnits(ms, TIME_UNITS, 2);

/** @param {number} bytes */
export const byteSize = (bytes) => inUnits(bytes, BYTE_UNITS, 1);

/** Local time, with the exact time as a tooltip. @param {string} time */
export function moment(time) {
  const local = new Date(time).toLocaleString(undefined, { dateStyle: "medium", timeStyle: "medium" });
  return h("time", { dateTime: time, title: time }, local);
}

/** @param {string} time */
function agoText(time) {
  const ms = Date.now() - Date.parse(time);
  return ms < 60_000 ? "under a minute ago" : `${inUnits(ms, TIME_UNITS, 0)} ago`;
}

/** How long ago a time is. It stays true while the page is open. @param {string} time */
export const ago = (time) => h("time", { className: "ago", dateTime: time, title: time }, agoText(time));

setInterval(() => {
  for (const element of document.querySelectorAll("time")) {
    if (element.className === "ago") element.textContent = agoText(element.dateTime);
  }
}, 10_000);

/** Sets what the service quotes in backticks as code. @param {string} message */
export const quoted = (message) => message.split("`").map((part, index) => (index % 2 ? h("code", {}, part) : part));

/** @type {Record<Purpose, string>} */
export const PURPOSES = { train_ai: "AI training", ai_use: "AI answers", search: "Search" };

/** @type {Record<Schemas["Cause"], string>} */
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

/** @type {Record<Schemas["CrawlerCategory"], string>} */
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
