// Asks about one URL, and shows what the answer rests on.

import { hasScheme, withScheme } from "../core/address.js";
import { call } from "../core/api.js";
import { h, hint } from "../core/dom.js";
import { addressInput, field, form, linkButton, submit } from "../core/forms.js";
import { Panel } from "../core/panel.js";
import { View } from "../core/view.js";
import { ago } from "../core/words.js";
import { askWithKnownFallback, CrawlerFields } from "../parts/crawler.js";
import { verdictCard } from "../parts/decision.js";
import { evidenceCards } from "../parts/evidence.js";
import { actionRow } from "../parts/files.js";
import { fetchNow, laterFailureNotice } from "../parts/records.js";
import { openInEditor } from "./edit.js";

/** @import { Caller } from "../parts/crawler.js" */
/** @import { Extras } from "../parts/evidence.js" */
/** @import { Decision } from "../types.js" */

const url = addressInput({ required: true, placeholder: "https://example.com/some/page" });
const crawler = new CrawlerFields();
const state = { url, ...crawler.controls };
const verdict = new Panel({ ariaLive: "polite" });
const evidence = new Panel();
/** Tells whether a repeated question has the same evidence, which then stays as the user has scrolled it. */
let evidenceShown = "";

function ask() {
  const typed = url.value;
  const caller = crawler.caller;
  view.save();
  clearEvidence();
  verdict.load(async (signal) => {
    try {
      const { answer, note } = await askWithKnownFallback(caller, (caller) => check(typed, caller, signal), signal);
      showEvidence(answer);
      const question = { URL: answer.url, Crawler: answer.agent, Answered: ago(new Date().toISOString()) };
      return [verdictCard(answer, question, !hasScheme(typed) && schemeNote(typed), note)];
    } catch (error) {
      if (!signal.aborted) clearEvidence();
      throw error;
    }
  });
}

/** @param {string} typed @param {Caller} caller @param {AbortSignal} signal */
function check(typed, caller, signal) {
  const query = { url: withScheme(typed), ...caller, fallback: caller.fallback.join() };
  return call("GET /v1/check", { query, fields: state, signal });
}

/** @param {string} typed */
function schemeNote(typed) {
  const askOverHttp = () => {
    url.value = withScheme(typed, "http");
    ask();
  };
  return hint("No scheme was given, so https:// was assumed. ", linkButton("Try http://", askOverHttp));
}

function clearEvidence() {
  evidenceShown = "";
  evidence.show();
}

/** @param {Decision} decision */
function showEvidence(decision) {
  const cited = JSON.stringify([decision.fetch_id, decision.override_id, decision.reason, decision.stale]);
  if (cited !== evidenceShown) evidence.show(...evidenceCards(decision, fileActions));
  evidenceShown = cited;
}

/** @type {Extras} */
async function fileActions(record, bytes, signal) {
  const actions = actionRow({
    "Fetch again": async () => {
      await fetchNow({ url: record.origin, agent: record.crawler, file: record.file });
      clearEvidence();
      verdict.reload();
    },
    ...(bytes && record.file === "robots" && { "Open in editor": () => openInEditor(bytes, record.origin) }),
  });
  return [await laterFailureNotice(record, signal), actions];
}

const view = new View({
  label: "Test",
  title: "Test a URL",
  lead: "Get the answer that a crawler would get, and see the line that decides it.",
  state,
  content: [
    h("div", "card", form(ask, field("URL", url, "wide"), ...crawler.elements, submit("Test"))),
    verdict.element,
    evidence.element,
  ],
  onOpen() {
    verdict.show(
      hint(url.value && "Press Test to ask. ", "The site's robots.txt is fetched if the service has no fresh copy."),
    );
    clearEvidence();
  },
  onReturn: () => verdict.reload(),
});

export default view;
