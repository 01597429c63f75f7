// Asks about one URL, and shows what the answer rests on.

import { get } from "../api.js";
import { CrawlerFields } from "../crawler.js";
import { card, facts, h, hint, problem } from "../dom.js";
import { readFile } from "../files.js";
import { absolute, field, form, input, submit } from "../forms.js";
import { linkTo, query, remember } from "../links.js";
import { fileListing } from "../listing.js";
import { Panel } from "../panel.js";
import { CAUSES, duration, explanation, moment, VERDICTS } from "../words.js";
import { editButton } from "./edit.js";

/** @import { Decision, FetchRecord, Override, View } from "../types.js" */
/** @typedef {Decision & {url: string, agent: string}} Answer */

const url = input({ required: true, inputMode: "url", placeholder: "https://example.com/some/page" });
const crawler = new CrawlerFields();
const verdict = new Panel({ ariaLive: "polite" });
const grounds = new Panel();
/** The link of the answer on show. @type {string | undefined} */
let answered;

function ask() {
  const asker = crawler.value;
  grounds.show();
  verdict.load(async (signal) => {
    /** @type {Answer} */
    const answer = await get(
      "v1/check",
      { url: absolute(url.value), ...asker, fallback: asker.fallback.join() },
      signal,
    );
    // The URL as judged has no credentials, so the link is safe to share.
    const state = { url: answer.url, ...asker };
    answered = query(state);
    remember("test", state);
    grounds.load((signal) =>
      Promise.all([overrideCard(answer, signal).catch(problem), fileCard(answer, signal).catch(problem)]),
    );
    return [verdictCard(answer)];
  });
}

/** @param {Answer} answer */
function verdictCard(answer) {
  const { crawl_delay_ms, retry_after_ms, cause, failing_since } = answer;
  return h(
    "section",
    `card verdict ${answer.verdict}`,
    h("div", "headline", h("h2", {}, VERDICTS[answer.verdict]), explanation(answer)),
    facts([
      ["URL", answer.url],
      ["Crawler", answer.agent],
      ["Crawl delay", crawl_delay_ms !== undefined && duration(crawl_delay_ms)],
      ["Cause", cause && CAUSES[cause]],
      ["Failing since", failing_since && moment(failing_since)],
      ["Ask again in", retry_after_ms !== undefined && duration(retry_after_ms)],
    ]),
    answer.stale && h("p", "notice warning", "Stale: this is the last definite answer, and it could not be confirmed."),
    answer.truncated && h("p", "notice warning", "The file was cut at 2 MiB. Rules past that point are not read."),
  );
}

/** @param {Answer} answer @param {AbortSignal} signal */
async function overrideCard({ override_id }, signal) {
  if (override_id === undefined) return undefined;
  /** @type {Override} */
  const { id, host, note, created_at, created_by } = await get(`v1/overrides/${override_id}`, {}, signal);
  const manage = h("a", { href: linkTo("overrides", { host }) }, host);
  return card(
    `Override ${id}`,
    facts([
      ["Host", manage],
      ["Note", note],
      ["Made", moment(created_at)],
      ["By", created_by],
    ]),
  );
}

/** Reads the record that the answer cites, since the site's current file may be another. @param {Answer} answer @param {AbortSignal} signal */
async function fileCard({ fetch_id, reason, rule }, signal) {
  if (fetch_id === undefined) return undefined;
  /** @type {FetchRecord} */
  const { id, origin, file, sha256, fetched_at, status, error } = await get(`v1/fetches/${fetch_id}`, {}, signal);
  const text = sha256 && (await readFile(`v1/fetches/${id}/body`, signal));
  const record = h("a", { href: linkTo("timeline", { url: origin, fetch: id }) }, `Fetch ${id}`);
  return card(
    file === "robots" ? `${origin}/robots.txt` : `${origin}/.well-known/tdmrep.json`,
    h(
      "div",
      "spread",
      hint(record, " · ", moment(fetched_at), status !== undefined && ` · HTTP ${status}`),
      text && editButton(text, origin),
    ),
    text
      ? fileListing(text, reason === "rule" ? rule?.line : 0)
      : hint(error ?? (sha256 ? "The file is empty." : "No file was served.")),
  );
}

/** @type {View} */
export default {
  name: "test",
  label: "Test",
  title: "Test a URL",
  lead: "Get the answer that a crawler would get, and see the line that decides it.",
  content: [
    h("div", "card", form(ask, field("URL", url, "wide"), ...crawler.elements, submit("Test"))),
    verdict.element,
    grounds.element,
  ],
  open(link) {
    if (answered === `?${link}`) return;
    answered = undefined;
    url.value = link.get("url") ?? "";
    crawler.open(link);
    verdict.show(
      hint(
        url.value ? "Press Test to ask. " : "",
        "The site's robots.txt is fetched if the service has no fresh copy.",
      ),
    );
    grounds.show();
  },
};
