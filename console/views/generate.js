// Writes a file from choices.

import { call } from "../core/api.js";
import { card, h, hint } from "../core/dom.js";
import { requireValid } from "../core/failure.js";
import {
  debounced,
  entries,
  field,
  input,
  milliseconds,
  optional,
  secondsInput,
  select,
  textarea,
  tick,
} from "../core/forms.js";
import { Panel } from "../core/panel.js";
import { View } from "../core/view.js";
import { CATEGORIES, duration, PURPOSES } from "../core/words.js";
import { actionRow, copy, download } from "../parts/files.js";
import { fileListing } from "../parts/listing.js";
import { Picker } from "../parts/picker.js";
import { openInEditor } from "./edit.js";

/** @import { Fields } from "../core/failure.js" */
/** @import { Schemas } from "../types.js" */

const LEAST_DEFAULT_SLOW_MS = 10_000;

const disallow = textarea({ rows: 3, placeholder: "/cart\n/*?sort=" });
const allow = textarea({ rows: 3, placeholder: "/cart/help" });
const sitemaps = textarea({ rows: 2, placeholder: "https://example.com/sitemap.xml" });
const delay = secondsInput({ placeholder: "none" });
const slowDelay = secondsInput({});
const slowDelayNote = hint();
const picker = new Picker(write);
const output = new Panel();

const categoryBoxes = Object.entries(CATEGORIES).map(([value, title]) => input({ type: "checkbox", value, title }));
const blockedCategories = {
  get values() {
    return categoryBoxes.filter((box) => box.checked).map((box) => box.value);
  },
  set values(categories) {
    for (const box of categoryBoxes) box.checked = categories.includes(box.value);
  },
};

const preference = () => select({ "": "Say nothing", allow: "Allow", deny: "Refuse" });
const usage = { train_ai: preference(), ai_use: preference(), search: preference() };

/** A crawler with a group of its own no longer reads the general delay, so a shorter one would speed it up. */
function slowDelayMs() {
  const general = milliseconds(delay) ?? 0;
  return Math.max(general, milliseconds(slowDelay) ?? Math.max(LEAST_DEFAULT_SLOW_MS, 2 * general));
}

function groups() {
  const general = {
    // A crawler named in a group is an exception to a blocked category.
    agents: ["*", ...picker.tokens("spare")],
    disallow: entries(disallow),
    allow: entries(allow),
    crawl_delay_ms: milliseconds(delay),
  };
  const picked = [
    { agents: picker.tokens("slow"), crawl_delay_ms: slowDelayMs() },
    { agents: picker.tokens("admit"), allow: ["/"] },
    { agents: picker.tokens("block"), disallow: ["/"] },
  ];
  return [general, ...picked.filter(({ agents }) => agents.length > 0)];
}

/** @type {Fields} */
const FIELDS = {
  "groups[0].disallow": disallow,
  "groups[0].allow": allow,
  "groups[0].crawl_delay_ms": delay,
  "groups[1].crawl_delay_ms": slowDelay,
  sitemaps,
  ...Object.fromEntries([0, 1, 2, 3].map((group) => [`groups[${group}].agents`, picker.picks])),
};

/** The file for the choices as they are now, which the listing may not show yet. @param {AbortSignal} [signal] */
async function generate(signal) {
  requireValid(delay, slowDelay);
  const body = {
    groups: groups(),
    block: /** @type {Schemas["CrawlerCategory"][]} */ (blockedCategories.values),
    usage: Object.fromEntries(Object.entries(usage).map(([purpose, control]) => [purpose, optional(control)])),
    sitemaps: entries(sitemaps),
  };
  return (await call("POST /v1/generate", { body, fields: FIELDS, signal })).robots_txt;
}

const saveActions = actionRow({
  async Copy() {
    await copy(await generate());
    return "Copied.";
  },
  Download: async () => download("robots.txt", new Blob([await generate()])),
  "Open in editor": async () => openInEditor(new Blob([await generate()])),
});

function write() {
  view.save();
  slowDelayNote.textContent = `Slowed down means ${duration(slowDelayMs())}: never less than every crawler's delay.`;
  output.load(async (signal) => [fileListing(await generate(signal)), saveActions]);
}

const choices = h(
  "div",
  "stack",
  card(
    "Rules for every crawler",
    h("div", "row", field("Disallow, one path a line", disallow), field("Allow, as exceptions", allow)),
    h("div", "row", field("Sitemaps", sitemaps, "wide"), field("Delay in seconds", delay)),
  ),
  card("Block whole categories", h("div", "ticks", ...categoryBoxes.map((box) => tick(box.title, box)))),
  card(
    "Pick crawlers",
    hint("A pick takes a crawler out of its blocked category."),
    ...picker.elements,
    h("div", "row", field("Seconds between requests when slowed down", slowDelay)),
    slowDelayNote,
  ),
  card(
    "What the content may be used for",
    h(
      "div",
      "row",
      field(PURPOSES.train_ai, usage.train_ai),
      field(PURPOSES.ai_use, usage.ai_use),
      field(PURPOSES.search, usage.search),
    ),
  ),
);

const writeSoon = debounced(write);
for (const control of [disallow, allow, sitemaps, delay, slowDelay, ...categoryBoxes, ...Object.values(usage)]) {
  control.addEventListener("input", writeSoon);
}

const view = new View({
  label: "Generate",
  title: "Generate a file",
  lead: "Choose who may fetch what. The result always lints clean.",
  state: {
    disallow,
    allow,
    delay,
    slow_delay: slowDelay,
    sitemaps,
    ...picker.controls,
    preset: blockedCategories,
    ...usage,
  },
  content: [h("div", "columns", choices, h("div", "pinned", card("robots.txt", output.element)))],
  onOpen() {
    picker.search();
    write();
  },
});

export default view;
