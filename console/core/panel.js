// A region that the service's replies fill. Every request of the console runs as a panel's task.

import { fill, h } from "./dom.js";
import { failureNotice } from "./failure.js";

/** @import { Child } from "./dom.js" */
/** @typedef {(signal: AbortSignal) => Promise<Child[]>} Task */

/** Shows the result or the failure of the last task that it was given, in whatever order the replies come. */
export class Panel {
  #running = new AbortController();
  /** @type {Task | undefined} */
  #lastTask;

  /** @param {Partial<HTMLDivElement>} properties */
  constructor(properties = {}) {
    this.element = h("div", { className: "stack", ...properties });
  }

  get isBusy() {
    return this.element.ariaBusy === "true";
  }

  /** Runs a task in place of any that is running. @param {Task} task */
  async load(task) {
    this.#running.abort();
    this.#running = new AbortController();
    this.#lastTask = task;
    const { signal } = this.#running;
    this.element.ariaBusy = "true";
    const content = await task(signal).catch((error) => [failureNotice(error, () => this.reload())]);
    if (!signal.aborted) this.#fill(content);
  }

  /** As `load`, for a task that changes something: a second click while it runs does nothing. @param {Task} task */
  change(task) {
    if (!this.isBusy) this.load(task);
  }

  /** Runs the last task again, unless it is still running. */
  reload() {
    if (this.#lastTask) this.change(this.#lastTask);
  }

  /** Shows content that needs no request. @param {Child[]} content */
  show(...content) {
    this.#running.abort();
    this.#lastTask = undefined;
    this.#fill(content);
  }

  /** @param {Child[]} content */
  #fill(content) {
    this.element.ariaBusy = null;
    fill(this.element, ...content);
  }
}

/** The element of a new panel that runs one task. @param {Task} task */
export function loading(task) {
  const panel = new Panel();
  panel.load(task);
  return panel.element;
}

/** A row that runs its task when it is first opened. @param {Child[]} summary @param {Task} task */
export function disclosure(summary, task) {
  const details = h("details", {}, h("summary", {}, h("span", "row", ...summary)));
  details.addEventListener("toggle", () => details.append(loading(task)), { once: true });
  return details;
}
