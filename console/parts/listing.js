// Numbered lines of a file or a diff.

import { h } from "../core/dom.js";
import { button } from "../core/forms.js";
import { count } from "../core/words.js";
import { ruleText } from "./decision.js";
import { splitLines } from "./files.js";

/** @import { Schemas } from "../types.js" */
/** @typedef {Schemas["Rule"]} Rule */
/** @typedef {{number: string, text: string, tag: "span" | "mark" | "ins" | "del"}} Row */

// A file can have a million lines, or one line of 2 MiB.
const ROWS_AT_ONCE = 400;
const LONGEST_LINE = 2000;

/** Spells out characters that would hide or reorder text. @param {string} text */
function visible(text) {
  const spelled = (/** @type {string} */ hidden) =>
    `‹U+${hidden.codePointAt(0)?.toString(16).toUpperCase().padStart(4, "0")}›`;
  const rest = text.length - LONGEST_LINE;
  return (
    text.slice(0, LONGEST_LINE).replace(/(?!\t)[\p{Cc}\p{Cf}]/gu, spelled) +
    (rest > 0 ? `… ${count(rest, "more character")}` : "")
  );
}

/** @param {Row} row */
function line({ number, text, tag }) {
  const [, key = "", value, comment = ""] = /^([^:#]*:)?([^#]*)(.*)$/s.exec(visible(text)) ?? [];
  const content = h(tag, "text", h("span", "key", key), value, h("span", "comment", comment));
  return h("div", "line", h("span", "number", number), content);
}

/** @param {string} label @param {number} length @param {(index: number) => Row} row @param {number} centre */
function listing(label, length, row, centre = 0) {
  let start = Math.max(0, centre - ROWS_AT_ONCE / 2);
  let end = start;
  const body = h("div");
  const lines = (/** @type {number} */ from, /** @type {number} */ to) =>
    Array.from({ length: to - from }, (_, offset) => line(row(from + offset)));
  const extend = (/** @type {number} */ back, /** @type {number} */ forward) => {
    const from = Math.max(0, start - back);
    const to = Math.min(length, end + forward);
    body.prepend(...lines(from, start));
    body.append(...lines(end, to));
    start = from;
    end = to;
    earlier.hidden = start === 0;
    later.hidden = end === length;
  };
  const earlier = button("Show earlier lines", () => extend(ROWS_AT_ONCE, 0));
  const later = button("Show later lines", () => extend(0, ROWS_AT_ONCE));
  extend(0, ROWS_AT_ONCE);
  return h("div", { className: "listing", role: "region", ariaLabel: label, tabIndex: 0 }, earlier, body, later);
}

/** @param {string} text @param {number} marked The line to highlight and scroll to, from 1. */
export function fileListing(text, marked = 0) {
  const lines = splitLines(text);
  /** @type {(index: number) => Row} */
  const row = (index) => ({
    number: String(index + 1),
    text: lines[index],
    tag: index + 1 === marked ? "mark" : "span",
  });
  const element = listing("File", lines.length, row, marked);
  // It has a size only once it is in a view that is shown.
  const shown = new ResizeObserver(() => {
    if (element.clientHeight === 0) return;
    element.scrollTop = (element.querySelector("mark")?.offsetTop ?? 0) - element.clientHeight / 2;
    shown.disconnect();
  });
  shown.observe(element);
  return element;
}

/** @param {string} text A unified diff. Rows are numbered as in the later file. */
export function diffListing(text) {
  let next = 1;
  /** @type {(line: string) => Row[]} */
  const toRows = (line) => {
    const sign = line[0];
    const text = line.slice(1);
    if (sign === "@") {
      next = Number(/\+(\d+)/.exec(text)?.[1]);
      return next > 1 ? [{ number: "⋮", text: "", tag: "span" }] : [];
    }
    if (sign === "-") return [{ number: "", text, tag: "del" }];
    if (sign === "\\") return [];
    const number = String(next);
    next += 1;
    return [{ number, text, tag: sign === "+" ? "ins" : "span" }];
  };
  const rows = splitLines(text).slice(2).flatMap(toRows);
  return listing("Diff", rows.length, (index) => rows[index]);
}

/** Rules that a crawler no longer has, then those that it has now. @param {Rule[]} removed @param {Rule[]} added */
export function ruleChangeListing(removed, added) {
  /** @type {Row[]} */
  const rows = [
    ...removed.map((rule) => ({ number: "", text: ruleText(rule), tag: /** @type {const} */ ("del") })),
    ...added.map((rule) => ({ number: String(rule.line), text: ruleText(rule), tag: /** @type {const} */ ("ins") })),
  ];
  return listing("Changed rules", rows.length, (index) => rows[index]);
}
