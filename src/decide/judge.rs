//! The decision itself, for live answers, audits and supplied files alike. Pure.

use std::ops::Deref;

use super::{Decision, Reason, Terms, Verdict};
use crate::cache::{Entry, Setback};
use crate::overrides::Overrides;
use crate::record::{Answer, Basis, FileKind, Outcome};
use crate::robots::{Agent, AgentRules, Robots, Rule, Target};
use crate::time::{Moment, SECOND};
use crate::usage::{self, Purpose, TdmRep};

/// A pattern can be as long as its file, and would be repeated for each URL of a batch.
const MAX_PATTERN_BYTES: usize = 1024;

/// Who asks, and what for.
#[derive(Clone, Debug)]
pub struct Question {
    /// The crawler.
    pub agent: Agent,
    /// What it wants the page for.
    pub purpose: Option<Purpose>,
    /// Whether allowed URLs need their [`Terms`].
    pub for_permit: bool,
}

/// Decides about a URL at `now`. `files` gives each of the origin's files once it is needed, or its reason for not doing so.
#[inline(always)]
pub fn judge<Held: Deref<Target = Entry>, E>(
    question: &Question,
    target: &Target<'_>,
    overrides: &Overrides,
    now: Moment,
    mut files: impl FnMut(FileKind) -> Result<Result<Held, Setback>, E>,
) -> Result<Decision, E> {
    let effect = overrides.effect(target, &question.agent, now);
    if effect.deny.is_some() {
        return Ok(Decision { override_id: effect.deny, ..Decision::new(Verdict::Deny, Reason::Override) });
    }
    // Even an allow override waits for the fetch, which is what applies the address guard.
    let entry = match files(FileKind::Robots)? {
        Ok(entry) => entry,
        Err(setback) => return Ok(setback.into()),
    };
    let basis = entry.standing.in_force(now);
    let rules = basis.and(entry.document.robots()).map(|robots| robots.for_agent(&question.agent));
    let mut decision = match basis {
        Some(basis) => by_answer(&entry, basis, rules.as_ref(), target, now),
        None => without_answer(&entry, now),
    };
    if effect.allow.is_some() && decision.reason != Reason::BlockedAddress {
        decision = decision
            .overruled(Decision { override_id: effect.allow, ..Decision::new(Verdict::Allow, Reason::Override) });
    }
    if decision.reason != Reason::BlockedAddress {
        decision.crawl_delay_ms = decision.crawl_delay_ms.max(effect.delay);
    }
    if let Some(purpose) = question.purpose.filter(|_| decision.allowed) {
        decision = for_purpose(decision, purpose, rules.as_ref(), None, target);
        if decision.allowed && purpose.is_reservable() {
            decision = by_reservations(decision, purpose, files(FileKind::Tdmrep)?.as_deref(), target, now);
        }
    }
    if question.for_permit && decision.allowed {
        decision.terms = Some(terms(rules.as_ref(), overrides, target, now).into());
    }
    Ok(decision)
}

/// Decides by a supplied file alone.
pub fn evaluate(question: &Question, robots: &Robots, target: &Target<'_>, now: Moment) -> Decision {
    let rules = robots.for_agent(&question.agent);
    let decision = Decision { truncated: robots.truncated(), ..by_rules(&rules, target, now) };
    match question.purpose.filter(|_| decision.allowed) {
        Some(purpose) => for_purpose(decision, purpose, Some(&rules), None, target),
        None => decision,
    }
}

#[inline(always)]
fn by_answer(
    entry: &Entry,
    basis: &Basis,
    rules: Option<&AgentRules<'_, '_>>,
    target: &Target<'_>,
    now: Moment,
) -> Decision {
    let mut decision = match (rules, basis.answer) {
        (Some(rules), _) => by_rules(rules, target, now),
        (None, Answer::Absent) => Decision::new(Verdict::Allow, Reason::NoRobotsFile),
        (None, _) => Decision::new(Verdict::Deny, Reason::Forbidden),
    };
    decision.fetch_id = Some(basis.id);
    decision.stale = entry.standing.is_stale(now);
    decision.truncated = basis.answer.is_truncated();
    decision
}

#[inline(always)]
fn by_rules(rules: &AgentRules<'_, '_>, target: &Target<'_>, now: Moment) -> Decision {
    let ruling = rules.check(target);
    let rule = ruling.rule().map(reportable);
    let reason = match rule {
        Some(_) => Reason::Rule,
        None if ruling.is_robots_file() => Reason::RobotsFile,
        None => Reason::NoMatchingRule,
    };
    let verdict = if ruling.allowed() { Verdict::Allow } else { Verdict::Deny };
    Decision { rule, crawl_delay_ms: rules.delay(now), ..Decision::new(verdict, reason) }
}

fn reportable(mut rule: Rule<'_>) -> Rule<'static> {
    if rule.pattern.len() > MAX_PATTERN_BYTES {
        rule.pattern = format!("{}…", &rule.pattern[..MAX_PATTERN_BYTES]).into();
    }
    rule.into_owned()
}

fn without_answer(entry: &Entry, now: Moment) -> Decision {
    let standing = &entry.standing;
    let decision = match standing.outcome {
        Outcome::Blocked => Decision::new(Verdict::Deny, Reason::BlockedAddress),
        Outcome::Unreachable => {
            let wait = Some(standing.expires_at - now).filter(|&wait| wait > 0).unwrap_or(SECOND);
            Decision {
                cause: standing.cause,
                failing_since: standing.failing_since,
                ..Decision::defer(Reason::Unreachable, wait)
            }
        }
        // An answer too old to use, and no attempt since.
        _ => return Setback::Pending.into(),
    };
    Decision { fetch_id: Some(standing.id), ..decision }
}

fn for_purpose(
    allowed: Decision,
    purpose: Purpose,
    rules: Option<&AgentRules<'_, '_>>,
    tdmrep: Option<&TdmRep>,
    target: &Target<'_>,
) -> Decision {
    match usage::refusal(purpose, rules, tdmrep, target) {
        None => allowed,
        usage_source => allowed.overruled(Decision { usage_source, ..Decision::new(Verdict::Deny, Reason::Usage) }),
    }
}

fn by_reservations(
    mut allowed: Decision,
    purpose: Purpose,
    tdmrep: Result<&Entry, &Setback>,
    target: &Target<'_>,
    now: Moment,
) -> Decision {
    let missing = match tdmrep {
        Ok(entry) if let Some(basis) = entry.standing.in_force(now) => {
            allowed.truncated |= basis.answer.is_truncated();
            allowed.stale |= entry.standing.is_stale(now);
            return for_purpose(allowed, purpose, None, entry.document.tdmrep(), target);
        }
        Ok(entry) => without_answer(entry, now),
        Err(setback) => Decision::from(*setback),
    };
    allowed.overruled(Decision { detail: Some("there is no answer for /.well-known/tdmrep.json".into()), ..missing })
}

fn terms(rules: Option<&AgentRules<'_, '_>>, overrides: &Overrides, target: &Target<'_>, now: Moment) -> Terms {
    Terms {
        names: overrides.pace_names(target.host(), now),
        pace: rules.map_or("*", AgentRules::name).to_owned(),
        opens_in: rules.map_or(0, |rules| rules.visit_opens_in(now)),
    }
}

impl From<Setback> for Decision {
    fn from(setback: Setback) -> Self {
        match setback {
            Setback::Pending | Setback::TooSoon => Self::defer(Reason::Pending, SECOND / 2),
            Setback::Overloaded => Self::defer(Reason::Overloaded, 5 * SECOND),
            Setback::StoreUnavailable => Self::defer(Reason::StoreUnavailable, 2 * SECOND),
        }
    }
}
