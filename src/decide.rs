//! May this agent fetch these URLs?

mod decision;
mod grind;
mod judge;
mod tally;

use std::ops::Deref;
use std::sync::Arc;
use std::time::Duration;

use foldhash::{HashMap, HashMapExt};
use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use tokio::time::Instant;

pub use decision::{Decision, Reason, Terms, Verdict};
pub use grind::{evaluate_all, grind};
pub use judge::{Question, evaluate, judge};
pub use tally::Tally;

use crate::cache::{Cache, Entry, Lookup, Setback};
use crate::offload::{self, Breather};
use crate::overrides::Overrides;
use crate::record::{FileKind, Resource};
use crate::replica::Replica;
use crate::robots::Target;
use crate::time::Moment;

/// After waiting this long for slow origins, a batch's other answers are made again.
const LONG_WAIT: Duration = Duration::from_millis(250);

/// Answers from the cache, and waits for what is not in it.
pub struct Decider {
    cache: Arc<Cache>,
    replica: Arc<Replica>,
}

/// The file is not in memory, or is too costly to match on this thread.
struct NotAtHand;

/// A URL that must wait, and its place in the batch.
type Waiting = (usize, Target<'static>);

impl Decider {
    /// A decider over this cache and these overrides.
    pub fn new(cache: Arc<Cache>, replica: Arc<Replica>) -> Self {
        Self { cache, replica }
    }

    /// Decides about one URL, if that takes no waiting.
    #[inline]
    pub fn decide_at_once(&self, question: &Question, target: &Target<'_>) -> Option<Decision> {
        let now = Moment::now();
        let peek = |kind| self.cache.peek(&Resource::name(target.origin(), kind), now);
        self.at_hand(question, target, &self.replica.overrides(), now, &mut 0, peek).ok()
    }

    /// Decides about one URL, waiting up to `wait` for its files.
    pub async fn decide_one(&self, question: &Question, target: &Target<'_>, wait: Duration) -> Decision {
        if let Some(decision) = self.decide_at_once(question, target) {
            return decision;
        }
        let mut decision = Setback::Overloaded.into();
        let waiting = vec![(0, target.clone().into_owned())];
        self.wait_for(question, waiting, wait, std::slice::from_mut(&mut decision)).await;
        decision
    }

    /// Decides about each URL in order, waiting up to `wait` for all their files.
    pub async fn decide(&self, question: &Question, urls: &[impl AsRef<str>], wait: Duration) -> Vec<Decision> {
        let (mut decisions, mut waiting) = (Vec::with_capacity(urls.len()), Vec::new());
        self.each_at_hand(question, urls, |place, result| {
            decisions.push(result.unwrap_or_else(|target| {
                waiting.push((place, target.into_owned()));
                Setback::Overloaded.into()
            }));
        })
        .await;
        if !waiting.is_empty() {
            let started = Instant::now();
            self.wait_for(question, waiting, wait, &mut decisions).await;
            if started.elapsed() > LONG_WAIT {
                self.reconsider(question, urls, &mut decisions).await;
            }
        }
        decisions
    }

    /// Files and overrides may have changed during a long wait, and a permit says to fetch now.
    async fn reconsider(&self, question: &Question, urls: &[impl AsRef<str>], decisions: &mut [Decision]) {
        let mut in_doubt = Vec::new();
        self.each_at_hand(question, urls, |place, result| match result {
            Ok(decision) => decisions[place] = decision,
            Err(target) if question.for_permit && decisions[place].allowed => {
                decisions[place] = Setback::Overloaded.into();
                in_doubt.push((place, target.into_owned()));
            }
            Err(_) => {}
        })
        .await;
        self.wait_for(question, in_doubt, LONG_WAIT, decisions).await;
    }

    async fn each_at_hand<'u>(
        &self,
        question: &Question,
        urls: &'u [impl AsRef<str>],
        mut take: impl FnMut(usize, Result<Decision, Target<'u>>),
    ) {
        let (mut now, mut overrides, mut breather) = (Moment::now(), self.replica.overrides(), Breather::default());
        // Origins recur within a batch, and a plain map is several times quicker than moka.
        let mut recent = [HashMap::with_capacity(urls.len().min(1024)), HashMap::new()];
        for (place, url) in urls.iter().map(AsRef::as_ref).enumerate() {
            let mut cost = url.len() * offload::PER_BYTE;
            let result = match Target::parse(url) {
                Ok(target) => {
                    // Each map is lent out for its one look-up, which saves counting references to the entry.
                    let mut recent = recent.each_mut().map(Some);
                    let peek = |kind| {
                        let in_cache = || self.cache.peek(&Resource::name(target.origin(), kind), now);
                        recent[kind as usize].take()?.entry(target.origin_key()).or_insert_with(in_cache).as_deref()
                    };
                    self.at_hand(question, &target, &overrides, now, &mut cost, peek).map_err(|NotAtHand| target)
                }
                Err(error) => Ok(Decision::explained(Verdict::Deny, Reason::InvalidUrl, error)),
            };
            take(place, result);
            if breather.is_due_after(cost) {
                recent.iter_mut().for_each(HashMap::clear);
                tokio::task::yield_now().await;
                (now, overrides) = (Moment::now(), self.replica.overrides());
            }
        }
    }

    #[inline(always)]
    fn at_hand<Held: Deref<Target = Entry>>(
        &self,
        question: &Question,
        target: &Target<'_>,
        overrides: &Overrides,
        now: Moment,
        cost: &mut usize,
        mut peek: impl FnMut(FileKind) -> Option<Held>,
    ) -> Result<Decision, NotAtHand> {
        let mut decision = judge(question, target, overrides, now, |kind| {
            let entry = peek(kind).ok_or(NotAtHand)?;
            *cost += entry.document.cost(target.path().len());
            if *cost < offload::CHEAP { Ok(Ok(entry)) } else { Err(NotAtHand) }
        })?;
        self.mark_if_behind(&mut decision);
        Ok(decision)
    }

    /// Each origin is answered as its files arrive, so a batch never holds the files of all its origins.
    /// A decision is left as it is if matching runs out of time.
    async fn wait_for(&self, question: &Question, waiting: Vec<Waiting>, wait: Duration, decisions: &mut [Decision]) {
        let (deadline, question) = (Instant::now() + wait, Arc::new(question.clone()));
        let mut by_origin = HashMap::<String, Vec<Waiting>>::default();
        for (place, target) in waiting {
            by_origin.entry(target.origin().to_owned()).or_default().push((place, target));
        }
        let mut origins: FuturesUnordered<_> =
            by_origin.into_iter().map(|(origin, targets)| self.origin(&question, origin, targets, deadline)).collect();
        while let Some(answers) = origins.next().await {
            for (place, mut decision) in answers {
                self.mark_if_behind(&mut decision);
                decisions[place] = decision;
            }
            tokio::task::consume_budget().await;
        }
    }

    /// Gets each file when some URL turns out to need it.
    async fn origin(
        &self,
        question: &Arc<Question>,
        origin: String,
        mut targets: Vec<Waiting>,
        deadline: Instant,
    ) -> Vec<(usize, Decision)> {
        let (mut answers, mut files) = (Vec::with_capacity(targets.len()), Files::default());
        for kind in [FileKind::Robots, FileKind::Tdmrep] {
            if targets.is_empty() {
                break;
            }
            files.set(kind, self.cache.get(&Resource::name(&origin, kind), deadline).await);
            let (question, held, overrides) = (question.clone(), files.clone(), self.replica.overrides().clone());
            let now = Moment::now();
            let work =
                move |(place, target): Waiting| match judge(&question, &target, &overrides, now, |kind| held.get(kind))
                {
                    Ok(decision) => Ok((place, decision)),
                    Err(_) => Err((place, target)),
                };
            let cost = |(_, target): &Waiting| files.cost(target);
            for result in grind(std::mem::take(&mut targets), std::time::Instant::now(), cost, work).await {
                match result {
                    Ok(answer) => answers.push(answer),
                    Err(unanswered) => targets.push(unanswered),
                }
            }
        }
        answers
    }

    #[inline]
    fn mark_if_behind(&self, decision: &mut Decision) {
        decision.stale |= self.replica.is_behind() && decision.verdict != Verdict::Defer;
    }
}

/// Those of one origin's files that have been looked up.
#[derive(Clone, Debug, Default)]
pub struct Files([Option<Lookup>; 2]);

impl Files {
    /// Adds a file.
    pub fn set(&mut self, kind: FileKind, lookup: Lookup) {
        self.0[kind as usize] = Some(lookup);
    }

    /// A file for [`judge`], or else its kind.
    pub fn get(&self, kind: FileKind) -> Result<Lookup, FileKind> {
        self.0[kind as usize].clone().ok_or(kind)
    }

    /// An upper bound on the work of judging a URL by these files.
    pub fn cost(&self, target: &Target<'_>) -> usize {
        self.0.iter().flatten().flatten().map(|entry| entry.document.cost(target.path().len())).sum()
    }
}
