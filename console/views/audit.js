// Answers a complaint: the verdict at a past time, the fleet's visits, and the evidence.

import { hostOf } from "../core/address.js";
import { call, callForBytes } from "../core/api.js";
import { card, facts, fill, h, hint, notice } from "../core/dom.js";
import { addressInput, field, form, submit, timeInput, utcTime } from "../core/forms.js";
import { PagedList, readAll } from "../core/list.js";
import { disclosure, Panel } from "../core/panel.js";
import { View } from "../core/view.js";
import { moment } from "../core/words.js";
import { CrawlerFields } from "../parts/crawler.js";
import { explanation, verdictBadge, verdictCard } from "../parts/decision.js";
import { evidenceCards } from "../parts/evidence.js";
import { actionRow, download } from "../parts/files.js";
import { OWN_PERMITS_ONLY, permitSummary } from "../parts/permit-row.js";
import { fileName } from "../parts/records.js";
import { verdictHistory } from "../parts/verdict-history.js";

/** @import { Extras } from "../parts/evidence.js" */
/** @import { Question, Span } from "../parts/verdict-history.js" */
/** @import { Override, PermitRecord } from "../types.js" */

/** A complaint's time comes from another clock, so visits this near to it are listed. */
const NEAR_MS = 3_600_000;

const address = addressInput({ required: true, placeholder: "example.com/private" });
const crawler = new CrawlerFields();
const from = Object.assign(timeInput(), { required: true });
const to = timeInput();
const fields = { host: address, ...crawler.controls, since: from, until: to };
const result = new Panel();

/** The service refuses a time in the future, and needs none to mean "up to now". @param {number} time */
const ifPast = (time) => (time < Date.now() ? new Date(time).toISOString() : undefined);

function audit() {
  view.save();
  const since = utcTime(from);
  if (!since || !address.value)
    return result.show(hint("An audit reads the records alone. It never contacts the site."));
  const isPeriod = to.value !== "";
  const until = isPeriod ? ifPast(Date.parse(to.value)) : since;
  const question = { address: address.value, caller: crawler.caller, since, until };
  const visitFilter = {
    host: hostOf(address.value),
    agent: question.caller.agent === "*" ? undefined : question.caller.agent,
    since: isPeriod ? since : new Date(Date.parse(since) - NEAR_MS).toISOString(),
    until: isPeriod ? until : ifPast(Date.parse(since) + NEAR_MS),
  };
  result.load(async (signal) => {
    const history = await verdictHistory(question, fields, signal);
    return [
      ...verdicts(history.spans, question, isPeriod),
      visitsCard(isPeriod ? "Visits in the period" : "Visits within an hour of that time", visitFilter, question),
      downloadsCard(question, history, visitFilter),
    ];
  });
}

/** @param {Span[]} spans @param {Question} question @param {boolean} isPeriod */
function verdicts(spans, question, isPeriod) {
  const { agent } = question.caller;
  if (spans.length === 1) {
    const end = isPeriod && moment(question.until ?? new Date().toISOString());
    return spanDetails(spans[0], agent, end);
  }
  return [...Map.groupBy(spans, (span) => span.url)].map(([url, spans]) => {
    const rows = spans.map((span) => {
      const summary = [
        isPeriod ? "From" : "At",
        moment(span.from),
        verdictBadge(span.decision),
        explanation(span.decision),
      ];
      return h(
        "li",
        {},
        disclosure(summary, async () => spanDetails(span, agent)),
      );
    });
    return card(url, h("ul", { className: "list", ariaLabel: "Verdicts" }, ...rows));
  });
}

/** @param {Span} span @param {string} agent @param {Node | false} [end] */
function spanDetails({ url, from, decision }, agent, end) {
  const question = { URL: url, Crawler: agent, [end ? "From" : "At"]: moment(from), To: end };
  return [verdictCard(decision, question), ...evidenceCards(decision, fileEvidence)];
}

/** @type {Extras} */
async function fileEvidence(record, bytes) {
  if (!bytes) return [];
  const name = `${hostOf(record.origin)}-fetch-${record.id}-${fileName(record)}`;
  return [facts({ "SHA-256": record.sha256 }), actionRow({ "Download this file": async () => download(name, bytes) })];
}

/** @typedef {{host: string, agent?: string, since: string, until?: string}} VisitFilter */

/** @param {string} title @param {VisitFilter} filter @param {Question} question */
function visitsCard(title, filter, question) {
  /** @type {PagedList<PermitRecord>} */
  const list = new PagedList();
  const gap = h("div", "stack");
  list.load({
    async read(cursor, signal) {
      const page = await call("GET /v1/permits", { query: { ...filter, cursor, limit: 50 }, fields, signal });
      const hasGap = Date.parse(filter.since) < Date.parse(page.recorded_from);
      fill(gap, hasGap && notice("warning", "Permits from before ", moment(page.recorded_from), " are not on record."));
      return page;
    },
    render: (permit) => disclosure(permitSummary(permit), (signal) => judgeVisit(permit, question, signal)),
    ifEmpty: "No permits are on record for that time.",
  });
  const scope = `Permits for any URL of ${filter.host}. A crawler that only checks leaves none. ${OWN_PERMITS_ONLY}`;
  return card(title, hint(scope), gap, list.element);
}

/** @param {PermitRecord} permit @param {Question} question @param {AbortSignal} signal */
async function judgeVisit({ url, agent, purpose, granted_at, fetch_id }, { caller }, signal) {
  const body = { agent, purpose, fallback: caller.fallback, visits: [{ url, at: granted_at, fetch_id }] };
  const { results } = await call("POST /v1/audits", { body, signal });
  return spanDetails({ url, from: granted_at, decision: results[0] }, agent);
}

/** @param {Question} question @param {{spans: Span[], overrides: Override[]}} history @param {VisitFilter} filter */
function downloadsCard({ caller, since, until }, { spans, overrides }, filter) {
  const { host } = filter;
  const actions = actionRow({
    async "Download the records (WARC)"() {
      // A file in force may have been sent long before the period, and only confirmed since.
      const archive = await callForBytes("GET /v1/export", { query: { host, until, format: "warc" } });
      download(`${host}-records.warc`, archive);
    },
    async "Download the findings (JSON)"() {
      const visits = await readAll((cursor) => call("GET /v1/permits", { query: { ...filter, cursor, limit: 1000 } }));
      const { recorded_from } = await call("GET /v1/permits", { query: { ...filter, limit: 1 } });
      const findings = {
        host,
        ...caller,
        since,
        until: until ?? new Date().toISOString(),
        verdicts: spans,
        overrides,
        visits,
        visits_recorded_from: recorded_from,
      };
      download(`${host}-findings.json`, new Blob([JSON.stringify(findings, null, 2), "\n"]));
    },
  });
  const contents =
    "The records hold each file of the host up to then, byte for byte. The findings hold the verdicts, overrides and visits.";
  return card("Evidence", hint(contents), actions);
}

const view = new View({
  label: "Audit",
  title: "Audit a past time",
  lead: "Answer a complaint: what the verdict was, what the fleet visited, and the file as it was served.",
  state: { url: address, ...crawler.controls, from, to },
  content: [
    h(
      "div",
      "card",
      form(
        audit,
        h("div", "row full", field("URL or domain", address, "wide"), ...crawler.elements),
        field("Local time", from, "time"),
        field("Up to (optional)", to, "time"),
        submit("Audit"),
      ),
    ),
    result.element,
  ],
  onOpen: audit,
});

export default view;
