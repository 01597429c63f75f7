// A list that is read from the service page by page.

import { h, hint } from "./dom.js";
import { button } from "./forms.js";
import { Panel } from "./panel.js";

/** @import { Page } from "../types.js" */

/**
 * @template Item
 * @typedef {object} Source
 * @property {(cursor: string | undefined, signal: AbortSignal) => Promise<Page<Item>>} read
 * @property {(item: Item) => HTMLElement} render
 * @property {string} ifEmpty
 * @property {() => void} [onShown] Called once the first page is in the document.
 */

/** @template Item */
export class PagedList {
  #top = new Panel();
  #list = h("ul", "list");
  #bottom = new Panel();
  #more = button("Show more", () => this.#appendPage());
  element = h("div", "stack", this.#top.element, this.#list, this.#bottom.element, this.#more);
  /** @type {Source<Item> | undefined} */
  #source;
  /** @type {Page<Item>[]} */
  #pages = [];
  /** Rows by the JSON of their items, so that an unchanged one stays as the user left it. @type {Map<string, HTMLElement>} */
  #rows = new Map();

  constructor() {
    this.#more.hidden = true;
  }

  /** Shows the first page of another source. @param {Source<Item>} source */
  load(source) {
    this.#source = source;
    this.#bottom.show();
    this.#draw(source, []);
    this.#top.load(async (signal) => {
      const isFirstRead = this.#pages.length === 0;
      const pages = [await source.read(undefined, signal)];
      while (pages.length < this.#pages.length && pages.at(-1)?.next_cursor) {
        pages.push(await source.read(pages.at(-1)?.next_cursor, signal));
      }
      this.#draw(source, pages);
      if (isFirstRead) source.onShown?.();
      return [this.#rows.size === 0 && hint(source.ifEmpty)];
    });
  }

  /** Reads again as many pages as are shown. */
  refresh() {
    if (!this.#bottom.isBusy) this.#top.reload();
  }

  #appendPage() {
    const source = this.#source;
    if (!source) return;
    this.#bottom.change(async (signal) => {
      const page = await source.read(this.#pages.at(-1)?.next_cursor, signal);
      const shown = this.#rows.size;
      this.#draw(source, [...this.#pages, page]);
      [...this.#rows.values()][shown]?.focus({ preventScroll: true });
      return [];
    });
  }

  /** @param {Source<Item>} source @param {Page<Item>[]} pages */
  #draw(source, pages) {
    const rows = new Map();
    for (const item of pages.flatMap((page) => page.items)) {
      const json = JSON.stringify(item);
      rows.set(json, this.#rows.get(json) ?? h("li", { tabIndex: -1 }, source.render(item)));
    }
    for (const [json, row] of this.#rows) {
      if (!rows.has(json)) row.remove();
    }
    // A row that is moved loses the focus, so only those out of place are.
    let next = this.#list.firstElementChild;
    for (const row of rows.values()) {
      if (row === next) next = row.nextElementSibling;
      else this.#list.insertBefore(row, next);
    }
    this.#pages = pages;
    this.#rows = rows;
    this.#more.hidden = !pages.at(-1)?.next_cursor;
  }
}

/**
 * Every item of a list.
 * @template Item
 * @param {(cursor: string | undefined) => Promise<Page<Item>>} read
 */
export async function readAll(read) {
  let page = await read(undefined);
  const items = [...page.items];
  while (page.next_cursor) {
    page = await read(page.next_cursor);
    items.push(...page.items);
  }
  return items;
}
