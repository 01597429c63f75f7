// Shows the view that the link names. Views are built once, so that drafts outlive a visit to another.

import { fill, h, hint } from "./dom.js";
import { forgetButton } from "./key.js";
import { currentLink, linkTo } from "./links.js";
import charts from "./views/charts.js";
import edit from "./views/edit.js";
import generate from "./views/generate.js";
import overrides from "./views/overrides.js";
import test from "./views/test.js";
import timeline from "./views/timeline.js";

const tabs = [test, edit, generate, timeline, overrides, charts].map((view) => {
  const heading = h("h1", { tabIndex: -1 }, view.title);
  const page = h("div", "stack", h("div", {}, heading, hint(view.lead)), ...view.content);
  return { view, heading, page, link: h("a", { href: linkTo(view.name) }, view.label) };
});
const main = /** @type {HTMLElement} */ (document.querySelector("main"));

/** @param {HashChangeEvent} [change] */
function route(change) {
  const tab = tabs.find(({ view }) => view.name === currentLink().view) ?? tabs[0];
  const { view, heading, page } = tab;
  if (view.name !== currentLink().view) history.replaceState(null, "", linkTo(view.name));
  for (const other of tabs) {
    other.link.ariaCurrent = other === tab ? "page" : null;
    // A tab leads back to the state in which its view was left.
    if (change && other.page.isConnected) other.link.href = new URL(change.oldURL || location.href).hash;
  }
  document.title = `${view.title} · robotsd`;
  if (!page.isConnected) {
    fill(main, page);
    if (change) heading.focus();
  }
  view.open(currentLink().parameters);
}

document.querySelector("nav")?.append(...tabs.map(({ link }) => link));
document.querySelector("header .aside")?.prepend(forgetButton);
addEventListener("hashchange", route);
route();
