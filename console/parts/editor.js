// A text area with line numbers, and a tint on each line that has a finding.

import { fill, h } from "../core/dom.js";
import { textarea } from "../core/forms.js";

/** @import { Schemas } from "../types.js" */
/** @typedef {Schemas["Finding"]} Finding */

export class Editor {
  area = textarea({ ariaLabel: "robots.txt", wrap: "off", placeholder: "User-agent: *\nDisallow: /private" });
  #backdrop = h("div", { className: "backdrop", ariaHidden: "true" });
  element = h("div", "editor", this.#backdrop, this.area);
  /** @type {Finding[]} */
  #findings = [];

  constructor() {
    this.area.addEventListener("scroll", () => this.#paint());
    new ResizeObserver(() => this.#paint()).observe(this.area);
  }

  /** @param {string} text */
  setText(text) {
    this.area.value = text;
    this.area.setSelectionRange(0, 0);
    this.area.scrollTo(0, 0);
  }

  /** @param {Finding[]} findings */
  mark(findings) {
    this.#findings = findings;
    this.#paint();
  }

  /** @param {number} line From 1. A text area turns every line ending into LF. */
  select(line) {
    const lines = this.area.value.split("\n", line);
    const end = lines.join("\n").length;
    this.area.focus();
    this.area.setSelectionRange(end - (lines.at(-1)?.length ?? 0), end);
    this.area.scrollTo(0, line * this.#lineHeight() - this.area.clientHeight / 2);
  }

  #lineHeight() {
    return parseFloat(getComputedStyle(this.area).lineHeight);
  }

  /** Draws only the rows in sight, so that the cost does not grow with the file. */
  #paint() {
    if (!this.area.isConnected) return;
    const height = this.#lineHeight();
    const above = Math.floor(this.area.scrollTop / height);
    const rows = Array.from({ length: Math.ceil(this.area.clientHeight / height) + 1 }, (_, offset) => {
      const line = above + offset + 1;
      const severities = this.#findings.filter((finding) => finding.line === line).map(({ severity }) => severity);
      return h("div", severities.join(" "), h("span", "number", String(line)));
    });
    this.#backdrop.style.top = `${above * height - this.area.scrollTop}px`;
    fill(this.#backdrop, ...rows);
  }
}
