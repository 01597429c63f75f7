//! The decision itself, for live answers, audits and supplied files alike.

use std::sync::Arc;

use super::decision::{Decision, Reason, Unavailable, Verdict};
use super::document::KnownFile;
use super::file_state::SiteAnswer;
use super::overrides::Overrides;
use super::record::{Cause, Outcome};
use super::resource::FileKind;
use crate::base::time::{Moment, SECOND};
use crate::formats::robots::{Agent, AgentRules, Robots, Rule};
use crate::formats::url::Target;
use crate::formats::usage::{self, Purpose, StatementSource};

/// A pattern can be as long as its file, and would be repeated for each URL of a batch.
const MAX_PATTERN_BYTES: usize = 1024;

/// Who asks, and what it wants the pages for.
#[derive(Clone, Debug)]
pub struct Caller {
    pub agent: Agent,
    pub purpose: Option<Purpose>,
}

/// What came of looking for one of an origin's files.
#[derive(Clone, Debug, Default)]
pub enum FileLookup {
    Known(Arc<KnownFile>),
    Unavailable(Unavailable),
    #[default]
    NotLoaded,
}

impl From<Result<Arc<KnownFile>, Unavailable>> for FileLookup {
    fn from(result: Result<Arc<KnownFile>, Unavailable>) -> Self {
        result.map_or_else(Self::Unavailable, Self::Known)
    }
}

/// The decision needs a file that is not loaded. Load it, and judge again.
#[derive(Clone, Copy, Debug)]
pub struct MissingFile(pub FileKind);

/// Those of one origin's files that have been loaded.
#[derive(Clone, Debug, Default)]
pub struct OriginFiles {
    robots: FileLookup,
    tdmrep: FileLookup,
}

impl OriginFiles {
    pub fn get(&self, kind: FileKind) -> FileLookup {
        match kind {
            FileKind::Robots => self.robots.clone(),
            FileKind::Tdmrep => self.tdmrep.clone(),
        }
    }

    pub fn get_mut(&mut self, kind: FileKind) -> &mut FileLookup {
        match kind {
            FileKind::Robots => &mut self.robots,
            FileKind::Tdmrep => &mut self.tdmrep,
        }
    }

    /// An upper bound on the work of judging a URL by these files.
    pub fn cost(&self, target: &Target<'_>) -> usize {
        self.robots.cost(target) + self.tdmrep.cost(target)
    }
}

impl FileLookup {
    /// An upper bound on the work of judging a URL by this file.
    pub fn cost(&self, target: &Target<'_>) -> usize {
        match self {
            Self::Known(file) => file.document.cost(target.path().len()),
            Self::Unavailable(_) | Self::NotLoaded => 0,
        }
    }
}

/// What a URL is judged for: a check gives a [`Decision`], and a call for permits gives a request for one.
pub trait Judgement: From<Decision> + Send + Sized + 'static {
    fn of(
        judge: &Judge<'_>,
        target: &Target<'_>,
        files: &mut impl FnMut(FileKind) -> FileLookup,
    ) -> Result<Self, MissingFile>;

    /// Whether it leads to a visit at once, and so may not rest on a file that has since left the cache.
    fn must_be_current(&self) -> bool;
}

impl Judgement for Decision {
    #[inline]
    fn of(
        judge: &Judge<'_>,
        target: &Target<'_>,
        files: &mut impl FnMut(FileKind) -> FileLookup,
    ) -> Result<Self, MissingFile> {
        judge.decide(target, files)
    }

    fn must_be_current(&self) -> bool {
        false
    }
}

/// All that a decision depends on, beside the URL and its origin's files.
pub struct Judge<'a> {
    pub caller: &'a Caller,
    pub overrides: &'a Overrides,
    pub now: Moment,
    /// Whether changes made on other replicas may be unknown here.
    pub is_behind: bool,
}

impl Judge<'_> {
    /// Decides about a URL. It calls `files` only for a file that it needs, so nothing is fetched for a denied host.
    #[inline]
    pub fn decide(
        &self,
        target: &Target<'_>,
        files: &mut impl FnMut(FileKind) -> FileLookup,
    ) -> Result<Decision, MissingFile> {
        let effect = self.overrides.effect(target, self.caller, self.now);
        if effect.deny.is_some() {
            let denied = Decision::new(Verdict::Deny, Reason::Override);
            return Ok(Decision { override_id: effect.deny, stale: self.is_behind, ..denied });
        }
        // Even an allow override waits for the fetch, which is what applies the address guard.
        let robots = match files(FileKind::Robots) {
            FileLookup::Known(file) => file,
            FileLookup::Unavailable(unavailable) => return Ok(unavailable.into()),
            FileLookup::NotLoaded => return Err(MissingFile(FileKind::Robots)),
        };
        let rules = self.rules_in(&robots);
        let mut decision = self.by_file(&robots, rules.as_ref(), target);
        if decision.reason != Reason::BlockedAddress {
            let site_delay = decision.crawl_delay_ms.filter(|_| !effect.has_rate);
            decision.crawl_delay_ms = site_delay.max(effect.delay);
            // The owner's permission lifts the rules. Only the site's files can tell whether a purpose is refused.
            let awaits_site = self.caller.purpose.is_some() && decision.verdict == Verdict::Defer;
            if effect.allow.is_some() && !awaits_site {
                let allowed = Decision::new(Verdict::Allow, Reason::Override);
                decision = decision.with_verdict(Decision { override_id: effect.allow, ..allowed });
            }
        }
        if let Some(purpose) = self.caller.purpose.filter(|_| decision.allowed) {
            if let Some(source) = usage::refusal(purpose, rules.as_ref(), None, target) {
                decision = refused_use(&decision, source, decision.fetch_id);
            } else if purpose.is_reservable() {
                decision = self.by_reservations(decision, purpose, files(FileKind::Tdmrep), target)?;
            }
        }
        decision.stale |= self.is_behind && decision.verdict != Verdict::Defer;
        Ok(decision)
    }

    /// What a robots.txt tells the caller, if the site's usable answer is a file.
    #[inline]
    pub fn rules_in<'f>(&'f self, file: &'f KnownFile) -> Option<AgentRules<'f, 'f>> {
        file.state.usable_answer(self.now)?;
        Some(file.document.robots()?.for_agent(&self.caller.agent))
    }

    #[inline]
    fn by_file(&self, file: &KnownFile, rules: Option<&AgentRules<'_, '_>>, target: &Target<'_>) -> Decision {
        let Some(last) = file.state.usable_answer(self.now) else { return without_answer(file, self.now) };
        let mut decision = match (rules, last.answer) {
            (Some(rules), _) => by_rules(rules, target, self.now),
            (None, SiteAnswer::Absent) => Decision::new(Verdict::Allow, Reason::NoRobotsFile),
            (None, _) => Decision::new(Verdict::Deny, Reason::Forbidden),
        };
        decision.fetch_id = Some(last.id);
        decision.stale = file.state.is_stale(self.now);
        decision.truncated = last.answer.is_truncated();
        decision
    }

    fn by_reservations(
        &self,
        mut allowed: Decision,
        purpose: Purpose,
        tdmrep: FileLookup,
        target: &Target<'_>,
    ) -> Result<Decision, MissingFile> {
        let file = match tdmrep {
            FileLookup::Known(file) => file,
            FileLookup::Unavailable(unavailable) => return Ok(without_tdmrep(&allowed, unavailable.into())),
            FileLookup::NotLoaded => return Err(MissingFile(FileKind::Tdmrep)),
        };
        let Some(last) = file.state.usable_answer(self.now) else {
            return Ok(without_tdmrep(&allowed, without_answer(&file, self.now)));
        };
        allowed.truncated |= last.answer.is_truncated();
        allowed.stale |= file.state.is_stale(self.now);
        Ok(match usage::refusal(purpose, None, file.document.tdmrep(), target) {
            Some(source) => refused_use(&allowed, source, Some(last.id)),
            None => allowed,
        })
    }
}

/// Decides by a supplied file alone.
pub fn evaluate(caller: &Caller, robots: &Robots, target: &Target<'_>, now: Moment) -> Decision {
    let rules = robots.for_agent(&caller.agent);
    let decision = Decision { truncated: robots.truncated(), ..by_rules(&rules, target, now) };
    let purpose = caller.purpose.filter(|_| decision.allowed);
    match purpose.and_then(|purpose| usage::refusal(purpose, Some(&rules), None, target)) {
        Some(source) => refused_use(&decision, source, None),
        None => decision,
    }
}

fn refused_use(allowed: &Decision, source: StatementSource, usage_fetch_id: Option<i64>) -> Decision {
    let denied = Decision::new(Verdict::Deny, Reason::Usage);
    allowed.with_verdict(Decision { usage_source: Some(source), usage_fetch_id, ..denied })
}

fn without_tdmrep(allowed: &Decision, refusal: Decision) -> Decision {
    let mut detail = String::from("there is no answer for /.well-known/tdmrep.json");
    if let Some(diagnosis) = &refusal.detail {
        detail = format!("{detail}: {diagnosis}");
    }
    allowed.with_verdict(Decision { detail: Some(detail), ..refusal })
}

#[inline]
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

fn without_answer(file: &KnownFile, now: Moment) -> Decision {
    let state = &file.state;
    let decision = match state.outcome {
        Outcome::Blocked => Decision::new(Verdict::Deny, Reason::BlockedAddress),
        // This is also a doubtful 4xx whose earlier file may no longer be used.
        _ if state.failing_since.is_some() => {
            let wait = Some(state.expires_at - now).filter(|&wait| wait > 0).unwrap_or(SECOND);
            Decision {
                cause: state.cause.or(Some(Cause::Status)),
                failing_since: state.failing_since,
                last_failed_at: Some(state.at),
                detail: state.diagnosis.map(|diagnosis| diagnosis.to_string()),
                ..Decision::defer(Reason::Unreachable, wait)
            }
        }
        // An answer too old to use, and no attempt since.
        _ => return Unavailable::Pending.into(),
    };
    Decision { fetch_id: Some(state.id), ..decision }
}
