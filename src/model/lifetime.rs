//! What an attempt means and how long it holds. Pure.

use super::attempt::{Attempt, Evidence, Failure, Reply};
use super::diagnosis::Diagnosis;
use super::document::Document;
use super::file_state::{FileState, LastAnswer, MAX_AGE, SiteAnswer};
use super::record::{Details, FetchRecord, Outcome, ResponseSnapshot, Version, shorten};
use super::resource::Resource;
use crate::base::time::{self, DAY, HOUR, Millis, Moment, SECOND};
use crate::formats::web_page;

/// A server can keep one ETag for a file that changes, so after this many lifetimes a 304 is no longer trusted.
const MAX_LIFETIMES_ON_ETAG: Millis = 7;

/// The share of a lifetime by which it is shortened at random, so that files fetched together do not expire together.
const MAX_JITTER: f64 = 0.05;

/// The operator's choices about lifetimes and back-off.
#[derive(Clone, Copy, Debug)]
pub struct LifetimePolicy {
    /// The longest lifetime.
    pub ttl: Millis,
    /// The floor under a site's own lifetime.
    pub min_ttl: Millis,
    /// The first back-off.
    pub retry: Millis,
    /// Whether a 401 or 403 closes the site.
    pub forbidden_denies: bool,
}

impl LifetimePolicy {
    /// The details of `held`, the last definite answer, if the next fetch may be conditional on its ETag.
    pub fn conditional_on(&self, held: &FetchRecord, now: Moment) -> Option<Details> {
        held.response.version?;
        let details = held.response.details();
        let lifetime = held.expires_at - held.at;
        let is_recent = now < details.downloaded_at? + lifetime.saturating_mul(MAX_LIFETIMES_ON_ETAG);
        is_recent.then_some(details)
    }

    /// The record of an attempt that ended at `now`. `version` names the file that it got; `jitter` is in 0..1.
    pub fn record(
        &self,
        resource: Resource,
        attempt: Attempt,
        version: Option<Version>,
        before: Option<&FileState>,
        now: Moment,
        jitter: f64,
    ) -> FetchRecord {
        let Attempt { result, mut evidence, duration } = attempt;
        // One file's records must sort in the order made, whichever replica's clock stamped them.
        let at = before.map_or(now, |before| now.max(before.at + 1));
        let outcome = self.outcome(&result);
        add_result(&mut evidence.details, &result, at);

        // These answers often come from a firewall, so they do not end a file that was served recently.
        let is_doubtful = (outcome == Outcome::Absent && !matches!(result, Ok(Reply::NotFound)))
            || evidence.details.diagnosis == Some(Diagnosis::WebPage);
        let is_upheld = |last: &LastAnswer| last.answer != SiteAnswer::Forbidden || self.forbidden_denies;
        let rules_in_force = recent_rules(before, at).filter(|last| is_doubtful && is_upheld(last));
        let is_definite = result.is_ok() && rules_in_force.is_none();

        let mut expires_at =
            at + if is_definite { self.lifetime(&evidence, at, jitter) } else { self.back_off(&evidence, before, at) };
        if let Some(file) = rules_in_force {
            // Once the file is too old, the same answer is believed.
            expires_at = expires_at.min(file.at + MAX_AGE);
        }
        FetchRecord {
            id: 0,
            resource,
            at,
            expires_at,
            outcome,
            cause: match result {
                Err(Failure::Unreachable { cause, .. }) => Some(cause),
                _ => None,
            },
            status: evidence.status,
            duration: duration.as_millis() as Millis,
            failing_since: (!is_definite).then(|| before.and_then(|before| before.failing_since).unwrap_or(at)),
            basis_id: before.and_then(|before| before.basis).filter(|_| !is_definite).map(|basis| basis.id),
            superseded: false,
            response_id: 0,
            response: ResponseSnapshot::new(version, &evidence.details),
            address: evidence.address,
        }
    }

    /// The longest that an answer with these headers, fetched at `at`, would live under this policy.
    pub fn longest_lifetime(&self, details: Details, at: Moment) -> Millis {
        self.lifetime(&Evidence { details, ..Evidence::default() }, at, 0.0)
    }

    fn outcome(&self, result: &Result<Reply, Failure>) -> Outcome {
        match result {
            Ok(Reply::File { .. }) => Outcome::Fetched,
            Ok(Reply::NotModified) => Outcome::NotModified,
            Ok(Reply::Refused) if self.forbidden_denies => Outcome::Forbidden,
            Ok(Reply::NotFound | Reply::Refused | Reply::ClientError) => Outcome::Absent,
            Err(Failure::Unreachable { .. }) => Outcome::Unreachable,
            Err(Failure::Blocked(_)) => Outcome::Blocked,
        }
    }

    fn lifetime(&self, evidence: &Evidence, now: Moment, jitter: f64) -> Millis {
        let floor = self.min_ttl.min(self.ttl);
        let stated = site_lifetime(evidence, now).unwrap_or(self.ttl);
        let lifetime = stated.saturating_sub(evidence.age).clamp(floor, self.ttl);
        (lifetime - (lifetime as f64 * MAX_JITTER * jitter) as Millis).max(floor)
    }

    fn back_off(&self, evidence: &Evidence, before: Option<&FileState>, now: Moment) -> Millis {
        let mut back_off = self.retry;
        if let Some(before) = before
            && let Some(failing_since) = before.failing_since
        {
            let failing_for = now - failing_since;
            let longest = if failing_for < DAY { HOUR } else { DAY };
            // Doubling adds up to the time spent failing; a Retry-After or a run of refreshes must not speed it up.
            let doubled = (2 * (before.expires_at - before.at)).min(failing_for + self.retry);
            back_off = back_off.max(doubled.min(longest));
        }
        // A date is counted on the site's clock, which may differ from ours.
        let header = evidence.details.headers.get("retry-after");
        let asked = header.and_then(|header| time::retry_after(header, evidence.date.unwrap_or(now)));
        back_off.max(asked.unwrap_or(0))
    }
}

/// Turns a web page that came in place of a recent file, `held`, into a failure. Call it before the body is parsed.
///
/// Firewalls and maintenance modes answer every path with status 200 and a page, which parses as a file without rules.
pub fn reject_web_page(attempt: &mut Attempt, held: &Document, before: Option<&FileState>, now: Moment) {
    let Ok(Reply::File { body, .. }) = &attempt.result else { return };
    let Some(last) = recent_rules(before, now) else { return };
    let content_type = attempt.evidence.details.headers.get("content-type").map_or("", String::as_str);
    let hides_file = match held {
        Document::Robots(robots) => robots.has_rules_or_terms() && web_page::replaces_robots_txt(body, content_type),
        Document::TdmRep(tdmrep) => !tdmrep.entries().is_empty() && web_page::starts_with_markup(body),
        Document::None => last.answer == SiteAnswer::Forbidden && web_page::replaces_robots_txt(body, content_type),
    };
    if hides_file {
        attempt.result = Err(Failure::diagnosed(Diagnosis::WebPage, "it holds no record"));
    }
}

/// The last definite answer, if it is a file or a ban, and young enough to be used.
fn recent_rules(state: Option<&FileState>, now: Moment) -> Option<LastAnswer> {
    state?.basis.filter(|last| last.answer != SiteAnswer::Absent && now < last.at + MAX_AGE)
}

fn add_result(details: &mut Details, result: &Result<Reply, Failure>, at: Moment) {
    match result {
        // Equal details are stored once, so the time is added only where a later request will need it.
        Ok(Reply::File { .. }) if details.headers.contains_key("etag") => details.downloaded_at = Some(at),
        Ok(_) => {}
        Err(failure) => details.error = Some(shorten(&failure.to_string())),
    }
    if let Err(Failure::Unreachable { diagnosis, .. }) = result {
        details.diagnosis = *diagnosis;
    }
}

/// RFC 9111 4.2.1, taking the shortest where directives disagree.
fn site_lifetime(evidence: &Evidence, now: Moment) -> Option<Millis> {
    let headers = &evidence.details.headers;
    let directives = headers.get("cache-control").map(|header| header.to_ascii_lowercase()).unwrap_or_default();
    if let Some(shortest) = directives.split(',').filter_map(|directive| directive_lifetime(directive.trim())).min() {
        return Some(shortest);
    }
    match Moment::from_http(headers.get("expires")?) {
        Some(expires) => Some(expires - evidence.date.unwrap_or(now)),
        // An unreadable date means that it has expired (RFC 9111 5.3).
        None => Some(0),
    }
}

fn directive_lifetime(directive: &str) -> Option<Millis> {
    match directive.split_once('=') {
        Some(("max-age" | "s-maxage", seconds)) => {
            Some(seconds.trim_matches('"').parse::<Millis>().ok()?.saturating_mul(SECOND))
        }
        _ => matches!(directive, "no-store" | "no-cache").then_some(0),
    }
}

#[cfg(test)]
mod tests;
