//! What an attempt means and how long it holds. Pure.

use crate::base::time::{self, DAY, HOUR, Millis, Moment, SECOND};
use crate::model::attempt::{Attempt, Failure, Reply};
use crate::model::file_state::{FileState, MAX_AGE, SiteAnswer};
use crate::model::record::{Details, FetchRecord, Outcome, ResponseSnapshot, Version};
use crate::model::resource::Resource;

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
        // One file's records must sort in the order made, whichever replica's clock stamped them.
        let at = before.map_or(now, |before| now.max(before.at + 1));
        let basis = before.and_then(|before| before.basis);
        let known_file = basis.filter(|basis| matches!(basis.answer, SiteAnswer::File(_)) && at < basis.at + MAX_AGE);
        let (outcome, cause, is_definite) = match attempt.result {
            Ok(Reply::File { .. }) => (Outcome::Fetched, None, true),
            Ok(Reply::NotModified) => (Outcome::NotModified, None, true),
            Ok(Reply::Absent) => (Outcome::Absent, None, true),
            Ok(Reply::Refused) if self.forbidden_denies => (Outcome::Forbidden, None, true),
            // Often a firewall, so it does not void a recent file.
            Ok(Reply::Refused) => (Outcome::Absent, None, known_file.is_none()),
            Err(Failure::Unreachable(cause, _)) => (Outcome::Unreachable, Some(cause), false),
            Err(Failure::Blocked(_)) => (Outcome::Blocked, None, false),
        };
        let details = &attempt.evidence.details;
        let expires_at = match known_file {
            _ if is_definite => at + self.lifetime(details, at, jitter),
            Some(file) if outcome == Outcome::Absent => {
                (at + self.back_off(details, before, at)).min(file.at + MAX_AGE)
            }
            _ => at + self.back_off(details, before, at),
        };
        FetchRecord {
            id: 0,
            resource,
            at,
            expires_at,
            outcome,
            cause,
            status: attempt.evidence.status,
            duration: attempt.duration.as_millis() as Millis,
            failing_since: (!is_definite).then(|| before.and_then(|before| before.failing_since).unwrap_or(at)),
            basis_id: basis.filter(|_| !is_definite).map(|basis| basis.id),
            superseded: false,
            response_id: 0,
            response: ResponseSnapshot::new(version, details),
            address: attempt.evidence.address,
        }
    }

    /// The jitter keeps files that were fetched together from expiring together.
    fn lifetime(&self, details: &Details, now: Moment, jitter: f64) -> Millis {
        let floor = self.min_ttl.min(self.ttl);
        let lifetime = site_lifetime(details, now).unwrap_or(self.ttl).clamp(floor, self.ttl);
        (lifetime - (lifetime as f64 * 0.05 * jitter) as Millis).max(floor)
    }

    fn back_off(&self, details: &Details, before: Option<&FileState>, now: Moment) -> Millis {
        let failing = before.and_then(|before| Some((before.expires_at - before.at, now - before.failing_since?)));
        let doubled = failing.map_or(0, |(last, failing_for)| {
            // Doubling adds up to the time spent failing; a Retry-After or a run of refreshes must not speed it up.
            (2 * last).min(failing_for + self.retry).min(if failing_for < DAY { HOUR } else { DAY })
        });
        let asked = details.headers.get("retry-after").and_then(|header| time::retry_after(header, now));
        doubled.max(self.retry).max(asked.unwrap_or(0))
    }
}

/// RFC 9111 4.2.1, taking the shortest where directives disagree.
fn site_lifetime(details: &Details, now: Moment) -> Option<Millis> {
    let directives = details.headers.get("cache-control").map(|header| header.to_ascii_lowercase()).unwrap_or_default();
    let stated = directives.split(',').filter_map(|directive| match directive.trim().split_once('=') {
        Some(("max-age" | "s-maxage", seconds)) => {
            Some(seconds.trim_matches('"').parse::<Millis>().ok()?.saturating_mul(SECOND))
        }
        _ => matches!(directive.trim(), "no-store" | "no-cache").then_some(0),
    });
    // An unreadable date means that it has expired (RFC 9111 5.3).
    stated.min().or_else(|| Some(Moment::from_http(details.headers.get("expires")?).map_or(0, |date| date - now)))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::base::digest::Digest;
    use crate::base::time::MINUTE;
    use crate::model::attempt::Evidence;
    use crate::model::record::Cause;

    const POLICY: LifetimePolicy =
        LifetimePolicy { ttl: DAY, min_ttl: HOUR, retry: 30 * SECOND, forbidden_denies: false };

    fn details(headers: &[(&str, &str)]) -> Details {
        Details { headers: headers.iter().map(|&(k, v)| (k.into(), v.into())).collect(), ..Details::default() }
    }

    fn record(result: Result<Reply, Failure>, before: Option<&FileState>, now: Moment) -> FetchRecord {
        let version =
            matches!(result, Ok(Reply::NotModified)).then(|| Version { sha256: Digest::of(b""), truncated: false });
        let attempt = Attempt { result, evidence: Evidence::default(), duration: Default::default() };
        POLICY.record(Resource::named("http://a.example"), attempt, version, before, now, 0.0)
    }

    #[test]
    fn a_site_can_shorten_the_lifetime_down_to_the_floor() {
        let lifetime = |name, value| POLICY.lifetime(&details(&[(name, value)]), Moment(0), 0.0) / HOUR;
        let controls = ["public, Max-Age=7200", "max-age=9999999", "no-store", "max-age=x"];
        assert_eq!(controls.map(|value| lifetime("cache-control", value)), [2, 24, 1, 24]);
        assert_eq!(["Thu, 01 Jan 1970 03:00:00 GMT", "0"].map(|value| lifetime("expires", value)), [3, 1]);
        assert_eq!(POLICY.lifetime(&details(&[]), Moment(0), 1.0), DAY - 72 * MINUTE);
        assert_eq!(LifetimePolicy { ttl: SECOND, ..POLICY }.lifetime(&details(&[]), Moment(0), 1.0), SECOND);
    }

    #[test]
    fn back_off_doubles_to_an_hour_and_after_a_day_to_a_day() {
        let (mut state, mut waits) = (None::<FileState>, Vec::new());
        while waits.len() < 40 {
            let now = state.map_or(Moment(0), |state| state.expires_at);
            let fetch = record(Err(Failure::Unreachable(Cause::Dns, String::new())), state.as_ref(), now);
            assert_eq!(fetch.failing_since, Some(Moment(0)));
            waits.push((fetch.expires_at - fetch.at) / SECOND);
            state = Some(FileState::new(&fetch, None));
        }
        waits.dedup();
        assert_eq!(waits, [30, 60, 120, 240, 480, 960, 1920, 3600, 7200, 14_400, 28_800, 57_600, 86_400]);
    }

    #[test]
    fn a_403_voids_a_file_only_after_thirty_days() {
        let served = FileState::new(&record(Ok(Reply::NotModified), None, Moment(0)), None);
        let answers = [MAX_AGE - 1, MAX_AGE].map(|now| record(Ok(Reply::Refused), Some(&served), Moment(now)).answer());
        assert_eq!(answers, [None, Some(SiteAnswer::Absent)]);
    }
}
