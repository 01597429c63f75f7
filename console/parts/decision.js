// A decision in words.

import { badge, facts, h, notice } from "../core/dom.js";
import { capitalized, CAUSES, duration, moment, spaced } from "../core/words.js";

/** @import { Child } from "../core/dom.js" */
/** @import { Decision, Schemas } from "../types.js" */

/** @type {Record<Schemas["Verdict"], string>} */
const VERDICTS = { allow: "Allowed", deny: "Denied", defer: "Not now", unknown: "Unknown" };

/** @type {Partial<Record<Schemas["Reason"], string>>} */
const REASONS = {
  no_matching_rule: "No rule for this crawler matches the URL.",
  robots_file: "robots.txt itself may always be fetched.",
  no_robots_file: "No rules were served, and RFC 9309 then allows everything.",
  forbidden: "The site refuses to serve robots.txt, and this service takes that as a ban.",
  unreachable: "The site gives no definite answer, so a crawler keeps the URL for later.",
  pending: "The file is still being fetched. Ask again.",
  overloaded: "The service has too much to do. Ask again.",
  store_unavailable: "The service cannot reach its database. Ask again.",
  blocked_address: "The site's address is not public. ROBOTSD_ALLOW_NETWORKS can admit it.",
  invalid_url: "The URL cannot be judged.",
  invalid_visit: "The visit cannot be judged.",
  no_record: "No record covers this time.",
  override: "An operator's override decides, whatever the file says.",
};

/** @type {Partial<Record<Schemas["StatementSource"], string>>} */
const USAGE_SOURCES = {
  content_usage: "a Content-Usage line",
  content_signal: "a Content-Signal line",
  tdmrep: "tdmrep.json",
};

/** A URL that cannot be judged is `deny` to a crawler, but no site has refused it. @param {Decision} decision */
function verdictOf({ verdict, reason }) {
  return reason === "invalid_url" ? { text: "Invalid", tone: "unknown" } : { text: VERDICTS[verdict], tone: verdict };
}

/** @param {Decision} decision */
export function verdictBadge(decision) {
  const { text, tone } = verdictOf(decision);
  return badge(text, tone);
}

/** A rule as a line of a file. @param {Schemas["Rule"]} rule */
export function ruleText({ directive, origin = "", pattern }) {
  return `${directive === "allow" ? "Allow" : "Disallow"}: ${origin}${pattern}`;
}

/** Why the verdict is what it is. @param {Decision} decision */
export function explanation({ reason, rule, usage_source, detail }) {
  if (reason === "rule" && rule) return h("span", {}, `Line ${rule.line} decides: `, h("code", {}, ruleText(rule)));
  if (reason === "usage" && usage_source) {
    return h("span", {}, `The site refuses this purpose in ${USAGE_SOURCES[usage_source] ?? spaced(usage_source)}.`);
  }
  return h("span", {}, REASONS[reason] ?? spaced(reason), detail && ` ${capitalized(detail)}.`);
}

/** @param {Decision} decision @param {Record<string, Child>} question What was asked. @param {Child[]} notes */
export function verdictCard(decision, question, ...notes) {
  const { crawl_delay_ms, retry_after_ms, cause, failing_since } = decision;
  const { text, tone } = verdictOf(decision);
  return h(
    "section",
    `card verdict ${tone}`,
    h("div", "headline", h("h2", {}, text), explanation(decision)),
    facts({
      ...question,
      "Crawl delay": crawl_delay_ms !== undefined && duration(crawl_delay_ms),
      Cause: cause && CAUSES[cause],
      "Failing since": failing_since && moment(failing_since),
      "Next try in": retry_after_ms !== undefined && duration(retry_after_ms),
    }),
    decision.stale && notice("warning", "Stale: this rests on the last definite answer, which was not confirmed."),
    decision.truncated && notice("warning", "The file was cut at 2 MiB. Rules past that point are not read."),
    ...notes,
  );
}
