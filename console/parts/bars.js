// Bars for charts.

import { h } from "../core/dom.js";

/** @param {string} tone A class that sets `--tone`. @param {number} share Of the width, from 0 to 1. */
export function bar(tone, share) {
  const element = h("div", `bar ${tone}`);
  element.style.width = `${100 * share}%`;
  return element;
}

/** @param {number[]} numbers */
export const sum = (numbers) => numbers.reduce((total, number) => total + number, 0);
