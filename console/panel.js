// Regions that the service's replies fill.

import { fill, h, hint, problem } from "./dom.js";
import { button } from "./forms.js";

/** @import { Child } from "./dom.js" */
/** @import { Page } from "./types.js" */

/** Shows the result or the error of the last task that it was given, in whatever order the replies come. */
export class Panel {
  #task = new AbortController();

  /** @param {Partial<HTMLDivElement>} properties */
  constructor(properties = {}) {
    this.element = h("div", { className: "stack", ...properties });
  }

  /** @param {(signal: AbortSignal) => Promise<Child[]>} task */
  async load(task) {
    this.#task.abort();
    const { signal } = (this.#task = new AbortController());
    this.element.ariaBusy = "true";
    const content = await task(signal).catch((error) => [problem(error)]);
    if (!signal.aborted) this.#fill(content);
  }

  /**
   * As `load`, for a task that changes something: a second click while it runs does nothing.
   * @param {() => Promise<Child[]>} task
   */
  change(task) {
    if (!this.element.ariaBusy) this.load(task);
  }

  /** @param {Child[]} content */
  show(...content) {
    this.#task.abort();
    this.#fill(content);
  }

  /** @param {Child[]} content */
  #fill(content) {
    this.element.ariaBusy = null;
    fill(this.element, ...content);
  }
}

/**
 * The first page of a list, with a button that appends the next.
 * @template Item
 * @param {(cursor?: string) => Promise<Page<Item>>} read
 * @param {(item: Item) => HTMLLIElement} render
 * @param {string} ifEmpty
 * @returns {Promise<Child[]>}
 */
export async function pagedList(read, render, ifEmpty) {
  let page = await read();
  if (page.items.length === 0) return [hint(ifEmpty)];
  const list = h("ul", "list", ...page.items.map(render));
  const status = new Panel();
  const more = button("Show more", () =>
    status.change(async () => {
      page = await read(page.next_cursor);
      const rows = page.items.map(render);
      list.append(...rows);
      more.hidden = !page.next_cursor;
      rows[0]?.setAttribute("tabindex", "-1");
      rows[0]?.focus();
      return [];
    }),
  );
  more.hidden = !page.next_cursor;
  return [list, status.element, more];
}
