// Writes a file from choices. The link holds them all.

import { post } from "../api.js";
import { card, h, hint } from "../dom.js";
import { saveButtons } from "../files.js";
import {
  choose,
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
} from "../forms.js";
import { remember } from "../links.js";
import { fileListing } from "../listing.js";
import { Panel } from "../panel.js";
import { Picker, TREATMENTS } from "../picker.js";
import { CATEGORIES, PURPOSES } from "../words.js";
import { editButton } from "./edit.js";

/** @import { View } from "../types.js" */

const SLOW_SECONDS = 10;

const texts = {
  disallow: textarea({ rows: 3, placeholder: "/cart\n/*?sort=" }),
  allow: textarea({ rows: 3, placeholder: "/cart/help" }),
  delay: secondsInput({ placeholder: "none" }),
  slow_delay: secondsInput({ placeholder: String(SLOW_SECONDS) }),
  sitemaps: textarea({ rows: 2, placeholder: "https://example.com/sitemap.xml" }),
};
const presets = Object.keys(CATEGORIES).map((value) => input({ type: "checkbox", value }));
const purposes = Object.entries(PURPOSES).map(([name, label]) => ({
  name,
  label,
  control: select({ "": "Say nothing", allow: "Allow", deny: "Refuse" }),
}));
const picker = new Picker(write);
const output = new Panel();

const blockedCategories = () => presets.filter((box) => box.checked).map((box) => box.value);
const usage = () => Object.fromEntries(purposes.map(({ name, control }) => [name, optional(control)]));

function spec() {
  const groups = [
    {
      // A crawler named in a group is an exception to a blocked category.
      agents: ["*", ...picker.tokens("spare")],
      disallow: entries(texts.disallow),
      allow: entries(texts.allow),
      crawl_delay_ms: milliseconds(texts.delay),
    },
    { agents: picker.tokens("slow"), crawl_delay_ms: milliseconds(texts.slow_delay) ?? SLOW_SECONDS * 1000 },
    { agents: picker.tokens("admit"), allow: ["/"] },
    { agents: picker.tokens("block"), disallow: ["/"] },
  ];
  return {
    groups: groups.filter(({ agents }) => agents.length > 0),
    block: blockedCategories(),
    usage: usage(),
    sitemaps: entries(texts.sitemaps),
  };
}

/** Puts `groups[0].allow[2]` in the form's terms. @param {Error} error @returns {never} */
function reword({ message }) {
  const place = /^(?:groups\[\d+\]\.)?(\w+)\[(\d+)\]:/;
  throw new Error(message.replace(place, (_, name, index) => `Entry ${Number(index) + 1} of ${name}:`));
}

function write() {
  remember("generate", {
    ...Object.fromEntries(Object.entries(texts).map(([name, control]) => [name, control.value])),
    ...Object.fromEntries(Object.keys(TREATMENTS).map((name) => [name, picker.tokens(name)])),
    preset: blockedCategories(),
    ...usage(),
  });
  output.load(async (signal) => {
    if (!texts.delay.validity.valid || !texts.slow_delay.validity.valid)
      throw new Error("A delay must be a number of seconds, 0 or more.");
    /** @type {{robots_txt: string}} */
    const { robots_txt } = await post("v1/generate", spec(), signal).catch(reword);
    return [
      fileListing(robots_txt),
      h(
        "div",
        "spread",
        saveButtons(() => robots_txt),
        editButton(robots_txt),
      ),
    ];
  });
}

const writeSoon = debounced(write);
for (const control of [...Object.values(texts), ...presets, ...purposes.map(({ control }) => control)]) {
  control.addEventListener("input", writeSoon);
}

const choices = [
  card(
    "Rules for every crawler",
    h("div", "row", field("Disallow, one path a line", texts.disallow), field("Allow, as exceptions", texts.allow)),
    h("div", "row", field("Sitemaps", texts.sitemaps, "wide"), field("Delay in seconds", texts.delay)),
  ),
  card("Block whole categories", h("div", "ticks", ...presets.map((box) => tick(CATEGORIES[box.value], box)))),
  card(
    "Pick crawlers",
    hint("A pick takes a crawler out of its blocked category."),
    ...picker.elements,
    h("div", "row", field("Seconds between requests when slowed down", texts.slow_delay)),
  ),
  card(
    "What the content may be used for",
    h("div", "row", ...purposes.map(({ label, control }) => field(label, control))),
  ),
];

/** @type {View} */
export default {
  name: "generate",
  label: "Generate",
  title: "Generate a file",
  lead: "Choose who may fetch what. The result always lints clean.",
  content: [h("div", "columns", h("div", "stack", ...choices), h("div", "pinned", card("robots.txt", output.element)))],
  open(link) {
    for (const [name, control] of Object.entries(texts)) control.value = link.get(name) ?? "";
    for (const box of presets) box.checked = link.getAll("preset").includes(box.value);
    for (const { name, control } of purposes) choose(control, link.get(name));
    picker.open(link);
    write();
  },
};
