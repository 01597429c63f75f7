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

/** @param {string} tone A class that sets `--tone`. @param {Child[]} children */
export const notice = (tone, ...children) => h("p", `notice ${tone}`, ...children);

/** Joins the parts that are there with dots. @param {(Child | Child[])[]} parts */
export function dotted(...parts) {
  return parts.filter(Boolean).flatMap((part, index) => (index > 0 ? [" · ", part].flat() : [part].flat()));
}

/** Names and values; a name without a value is left out. @param {Record<string, Child>} values */
export function facts(values) {
  const given = Object.entries(values).filter(([, value]) => value);
  return h("dl", "facts", ...given.flatMap(([name, value]) => [h("dt", {}, name), h("dd", {}, value)]));
}
