// Edits a file with live findings, and tries URLs against the draft.

import { hasScheme, originOf, withScheme } from "../core/address.js";
import { call } from "../core/api.js";
import { card, h, hint, notice } from "../core/dom.js";
import { Failure } from "../core/failure.js";
import { addressInput, button, debounced, field, form, input, linkButton } from "../core/forms.js";
import { Panel } from "../core/panel.js";
import { View } from "../core/view.js";
import { Draft } from "../parts/draft.js";
import { Editor } from "../parts/editor.js";
import { actionRow, asBase64, copy, download } from "../parts/files.js";
import { findingList } from "../parts/findings.js";
import { fetchNow, laterFailureNotice, readBody, recordLine, whyNoFile } from "../parts/records.js";
import { Trials } from "../parts/trials.js";

const MAX_FILE_BYTES = 2 * 1024 * 1024;

const editor = new Editor();
const site = addressInput({ required: true, placeholder: "example.com" });
const chooser = input({ type: "file", hidden: true, onchange: loadFromDisk });
const source = new Panel();
const findings = new Panel({ className: "stack scroller" });
const trials = new Trials();
const encodingNotice = notice(
  "warning",
  "This file is not UTF-8. It is shown as Windows-1252, and saved with its own bytes. ",
  linkButton("Convert to UTF-8", () => setDraft(Draft.ofText(editor.area.value))),
);

let draft = Draft.ofText("");
/** The text as it was last loaded, copied or downloaded. */
let savedText = "";

const draftBytes = () => draft.bytesOf(editor.area.value);
const hasUnsavedWork = () => editor.area.value !== savedText && editor.area.value.trim() !== "";

/** @param {Draft} next */
function setDraft(next) {
  draft = next;
  encodingNotice.hidden = draft.isUnicode;
  review();
}

/** Whether the user let the file replace the draft. @param {Blob} bytes @param {AbortSignal} [signal] */
async function replaceDraft(bytes, signal) {
  const next = await Draft.ofBytes(bytes);
  signal?.throwIfAborted();
  if (hasUnsavedWork()) {
    // A question over another view would be about text that the user cannot see.
    if (signal && !view.isShown)
      throw new Failure("The file came while you were away, and your edits were kept.", { canRetry: true });
    if (!confirm("Replace the text that you have edited?")) return false;
  }
  editor.setText(next.text);
  savedText = editor.area.value;
  setDraft(next);
  return true;
}

/** Takes a file from another view. @param {Blob} bytes */
export async function openInEditor(bytes, origin = "") {
  if (!(await replaceDraft(bytes))) return;
  site.value = origin;
  source.show();
  view.save();
  view.tab.click();
}

function loadFromSite({ fetchFirst = false } = {}) {
  const typed = site.value;
  const url = originOf(typed);
  view.save();
  source.load(async (signal) => {
    if (fetchFirst) await fetchNow({ url }, { url: site });
    const { fetch_id } = await call("GET /v1/robots", { query: { url }, fields: { url: site }, signal });
    const record = await call("GET /v1/fetches/{id}", { id: fetch_id, signal });
    if (record.sha256 && !(await replaceDraft(await readBody(record, signal), signal))) return [];
    /** @param {string} address */
    const loadAgain = (address, fetchFirst = false) => {
      site.value = address;
      loadFromSite({ fetchFirst });
    };
    return [
      h(
        "div",
        "row",
        recordLine(record),
        linkButton("Fetch again", () => loadAgain(typed, true)),
      ),
      record.sha256
        ? await laterFailureNotice(record, signal)
        : notice("warning", `${whyNoFile(record)} Nothing was loaded.`),
      !hasScheme(typed) &&
        hint(
          "https:// was assumed. ",
          linkButton("Try http://", () => loadAgain(withScheme(typed, "http"))),
        ),
    ];
  });
}

function loadFromDisk() {
  const file = chooser.files?.[0];
  // Otherwise choosing the same file again would be no change.
  chooser.value = "";
  if (!file) return;
  source.load(async (signal) => {
    if (file.size > MAX_FILE_BYTES) {
      throw new Failure(`The file ${file.name} is over the limit of 2 MiB, past which robotsd reads no rules.`);
    }
    // A browser can no longer read a File once it has changed on disk.
    await replaceDraft(new Blob([await file.arrayBuffer()]), signal);
    return [];
  });
}

function review() {
  lint();
  tryUrls();
}

function lint() {
  if (editor.area.value === "") {
    editor.mark([]);
    return findings.show(hint("Type, paste or load a file."));
  }
  findings.load(async (signal) => {
    const report = await call("POST /v1/lint", { body: await asBase64(draftBytes()), signal });
    editor.mark(report.findings);
    return findingList(report, (line) => editor.select(line));
  });
}

function tryUrls() {
  trials.run(draftBytes, URL.parse(originOf(site.value))?.origin ?? "https://example.com");
}

const saveActions = actionRow({
  async Copy() {
    await copy(editor.area.value);
    savedText = editor.area.value;
    return "Copied.";
  },
  async Download() {
    download("robots.txt", draftBytes());
    savedText = editor.area.value;
  },
});

const sourceForm = form(
  loadFromSite,
  field("Site", site, "wide"),
  h("button", {}, "Load from site"),
  button("Open a file…", () => chooser.click()),
);

trials.fields.addEventListener("input", debounced(tryUrls));
editor.area.addEventListener("input", debounced(review));
addEventListener("beforeunload", (event) => {
  if (hasUnsavedWork()) event.preventDefault();
});
setDraft(draft);

const view = new View({
  label: "Edit",
  title: "Edit a file",
  lead: "Findings come from the parser that makes the decisions. The service does not store the draft.",
  state: { url: site },
  content: [
    h(
      "div",
      "workbench",
      h("div", "card", sourceForm, chooser, source.element, encodingNotice, editor.element, saveActions),
      card("Findings", findings.element),
      card("Try URLs", trials.fields, trials.results),
    ),
  ],
  onOpen: tryUrls,
});

export default view;
