// Shows the view that the link names.

import { forgetButton } from "./core/key.js";
import { currentLink } from "./core/links.js";
import audit from "./views/audit.js";
import charts from "./views/charts.js";
import edit from "./views/edit.js";
import fleet from "./views/fleet.js";
import generate from "./views/generate.js";
import overrides from "./views/overrides.js";
import report from "./views/report.js";
import test from "./views/test.js";
import timeline from "./views/timeline.js";

const VIEWS = [test, edit, generate, timeline, audit, overrides, fleet, report, charts];
const main = /** @type {HTMLElement} */ (document.querySelector("main"));

/** @param {HashChangeEvent} [change] */
function route(change) {
  const link = currentLink();
  const view = VIEWS.find(({ name }) => name === link.view) ?? VIEWS[0];
  const isAnotherView = !view.isShown;
  for (const other of VIEWS.filter((other) => other !== view)) other.hide();
  document.title = `${view.title} · robotsd`;
  view.show(main, link.parameters);
  if (change && isAnotherView) view.heading.focus({ preventScroll: true });
}

// Each view keeps its own scroll position.
history.scrollRestoration = "manual";
document.querySelector("nav")?.append(...VIEWS.map(({ tab }) => tab));
document.querySelector("header .aside")?.prepend(forgetButton);
addEventListener("hashchange", route);
route();
