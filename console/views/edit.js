// Edits a file with live findings, and tries URLs against the draft.

import { post } from "../api.js";
import { CrawlerFields } from "../crawler.js";
import { badge, card, h, hint } from "../dom.js";
import { Editor } from "../editor.js";
import { decode, readFile, saveButtons } from "../files.js";
import { absolute, button, debounced, entries, field, form, input, textarea } from "../forms.js";
import { go, linkTo, query, remember } from "../links.js";
import { Panel } from "../panel.js";
import { count, duration, explanation, quoted, VERDICTS } from "../words.js";

/** @import { Decision, Finding, View } from "../types.js" */

const MAX_FILE_BYTES = 2 * 1024 * 1024;

const editor = new Editor();
const site = input({ required: true, inputMode: "url", placeholder: "example.com" });
const chooser = input({ type: "file", hidden: true, onchange: loadFromDisk });
const urls = textarea({ rows: 3, placeholder: "/private/page\n/search?q=shoes" });
const crawler = new CrawlerFields();
const loading = new Panel();
const findings = new Panel({ className: "stack scroller" });
const trials = new Panel({ className: "stack scroller" });
/** The text before the user's edits. */
let loaded = "";

/** Whether the draft was replaced. @param {string} text */
function replaceDraft(text) {
  const isEdited = editor.area.value !== loaded && editor.area.value.trim() !== "";
  if (isEdited && !confirm("Replace the text that you have edited?")) return false;
  editor.area.value = text;
  loaded = editor.area.value;
  editor.area.setSelectionRange(0, 0);
  editor.area.scrollTo(0, 0);
  review();
  return true;
}

/** @param {string} text */
const lossNotice = (text) =>
  text.includes("\uFFFD") &&
  h("p", "notice warning", "Some bytes are not UTF-8. They show as \uFFFD, and would be saved so.");

/** A button with which another view hands over a file. @param {string} text @param {string} [origin] */
export function editButton(text, origin) {
  return button("Open in editor", () => {
    if (!replaceDraft(text)) return;
    loading.show(lossNotice(text));
    go(linkTo("edit", { url: origin }));
  });
}

/** @param {(signal: AbortSignal) => Promise<string>} read */
function load(read) {
  loading.load(async (signal) => {
    const text = await read(signal);
    return [!signal.aborted && replaceDraft(text) && lossNotice(text)];
  });
}

function loadFromSite() {
  const url = absolute(site.value);
  remember("edit", { url: URL.parse(url)?.origin });
  load((signal) => readFile(`v1/robots/raw${query({ url })}`, signal));
}

function loadFromDisk() {
  const file = chooser.files?.[0];
  // Otherwise choosing the same file again would be no change.
  chooser.value = "";
  if (!file) return;
  load(async () => {
    if (file.size > MAX_FILE_BYTES)
      throw new Error(`${file.name} is over the limit of 2 MiB, past which robotsd reads no rules.`);
    return decode(file);
  });
}

function review() {
  lint();
  tryUrls();
}

function lint() {
  const robots_txt = editor.area.value;
  if (robots_txt === "") {
    editor.mark([]);
    return findings.show(hint("Type, paste or load a file."));
  }
  findings.load(async (signal) => {
    /** @type {{findings: Finding[]}} */
    const { findings } = await post("v1/lint", { robots_txt }, signal);
    editor.mark(findings);
    if (findings.length === 0) return [h("p", { className: "notice allow", role: "status" }, "No findings.")];
    return [
      h("p", { className: "hint", role: "status" }, count(findings.length, "finding")),
      h("ul", "list", ...findings.map(findingRow)),
    ];
  });
}

/** @param {number} line */
const lineButton = (line) =>
  Object.assign(
    button(`Line ${line}`, () => editor.select(line)),
    { className: "link" },
  );

/** @param {Finding} finding */
function findingRow({ line, severity, code, message, fix }) {
  return h(
    "li",
    {},
    h("div", "row", badge(severity, severity), lineButton(line), h("span", "hint", code)),
    h("p", {}, ...quoted(message)),
    fix && hint("Fix: ", ...quoted(fix)),
  );
}

function tryUrls() {
  const typed = entries(urls);
  if (typed.length === 0) return trials.show();
  // The origin matters only to rules that are written as absolute URLs.
  const origin = URL.parse(absolute(site.value))?.origin ?? "https://example.com";
  const asked = typed.map((url) => (url.startsWith("/") ? origin + url : url));
  trials.load(async (signal) => {
    /** @type {{results: Decision[]}} */
    const { results } = await post(
      "v1/evaluate",
      { robots_txt: editor.area.value, urls: asked, ...crawler.value },
      signal,
    );
    return [h("ul", "list", ...results.map((decision, index) => trialRow(typed[index], decision)))];
  });
}

/** @param {string} url @param {Decision} decision */
function trialRow(url, decision) {
  const { verdict, crawl_delay_ms } = decision;
  const why = hint(explanation(decision), crawl_delay_ms !== undefined && ` Delay: ${duration(crawl_delay_ms)}.`);
  return h("li", {}, h("div", "row", badge(VERDICTS[verdict], verdict), h("strong", {}, url)), why);
}

const draft = h(
  "div",
  "card",
  form(
    loadFromSite,
    field("Site", site, "wide"),
    h("button", {}, "Load from site"),
    button("Open a file…", () => chooser.click()),
  ),
  chooser,
  loading.element,
  editor.element,
  saveButtons(() => editor.area.value),
);
const trialFields = h("div", "row", field("Paths or URLs, one a line", urls, "full"), ...crawler.elements);
trialFields.addEventListener("input", debounced(tryUrls));
editor.area.addEventListener("input", debounced(review));
lint();

/** @type {View} */
export default {
  name: "edit",
  label: "Edit",
  title: "Edit a file",
  lead: "Findings come from the parser that makes the decisions. The draft is not stored.",
  content: [
    h("div", "workbench", draft, card("Findings", findings.element), card("Try URLs", trialFields, trials.element)),
  ],
  open(link) {
    site.value = link.get("url") ?? "";
    tryUrls();
  },
};
