// Builds elements. Strings become text nodes, so nothing from a site is ever read as markup.

/** @typedef {Node | string | false | undefined} Child */

/** @param {Child[]} children */
const present = (children) => children.filter((child) => child !== false && child !== undefined);

/**
 * @template {keyof HTMLElementTagNameMap} Tag
 * @param {Tag} tag
 * @param {string | Partial<HTMLElementTagNameMap[Tag]>} properties A string gives only the classes.
 * @param {Child[]} children
 */
export function h(tag, properties = {}, ...children) {
  const element = document.createElement(tag);
  Object.assign(element, typeof properties === "string" ? { className: properties } : properties);
  element.append(...present(children));
  return element;
}

/** @param {Element} element @param {Child[]} children */
export function fill(element, ...children) {
  element.replaceChildren(...present(children));
}

/** @param {string} title @param {Child[]} children */
export const card = (title, ...children) => h("section", "card", h("h2", {}, title), ...children);

/** @param {Child[]} children */
export const hint = (...children) => h("p", "hint", ...children);

/** @param {string} text @param {string} tone A class that sets `--tone`. */
export const badge = (text, tone = "") => h("span", `badge ${tone}`, text);

/** @param {unknown} error */
export function problem(error) {
  return h("p", { className: "notice error", role: "alert" }, error instanceof Error ? error.message : String(error));
}

/** Names and values; a name without a value is left out. @param {[string, Child][]} pairs */
export function facts(pairs) {
  const rows = pairs.filter(([, value]) => value).flatMap(([name, value]) => [h("dt", {}, name), h("dd", {}, value)]);
  return h("dl", "facts", ...rows);
}
