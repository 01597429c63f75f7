//! Judges URLs from the cache, and waits for the files that are not in it.

use std::sync::Arc;
use std::time::Duration;

use foldhash::{HashMap, HashMapExt};
use futures_util::StreamExt;
use futures_util::stream::FuturesUnordered;
use tokio::time::Instant;

use super::follower::ChangeFollower;
use super::slices::map_in_slices;
use super::waiting_memory::WaitingMemory;
use crate::base::clock::Clock;
use crate::base::offload::{self, YieldBudget};
use crate::cache::{Cache, Priority};
use crate::formats::url::Target;
use crate::model::crawler::Crawlers;
use crate::model::decision::{Decision, Reason, Unavailable, Verdict};
use crate::model::judge::{Caller, FileLookup, Judge, Judgement, OriginFiles};
use crate::model::overrides::Overrides;
use crate::model::resource::{FileKind, ResourceRef};

/// After waiting this long for slow origins, a batch's other URLs are judged again.
const LONG_WAIT: Duration = Duration::from_millis(250);

/// A call that lacks the files of more origins than this is a batch, whose fetches give way to those of other calls.
const FEW_ORIGINS: usize = 16;

/// What a call holds for each origin that it waits for.
const BYTES_PER_WAITING_ORIGIN: usize = 1536;

pub struct Decider {
    cache: Arc<Cache>,
    crawlers: Arc<Crawlers>,
    follower: Arc<ChangeFollower>,
    clock: Clock,
    waiting_memory: WaitingMemory,
}

/// A URL whose file is not in memory, or is too costly to match on this thread.
struct CacheMiss {
    /// Its place in the batch.
    index: usize,
    target: Target<'static>,
}

/// How the files of a call's misses are waited for.
#[derive(Clone, Copy)]
struct FileWait {
    priority: Priority,
    deadline: Instant,
}

impl Decider {
    pub fn new(
        cache: Arc<Cache>,
        crawlers: Arc<Crawlers>,
        follower: Arc<ChangeFollower>,
        clock: Clock,
        waiting_memory: WaitingMemory,
    ) -> Self {
        Self { cache, crawlers, follower, clock, waiting_memory }
    }

    /// Judges one URL, if that takes no waiting.
    #[inline]
    pub fn try_decide<T: Judgement>(&self, caller: &Caller, target: &Target<'_>) -> Option<T> {
        let overrides = self.follower.overrides();
        let judge = self.judge(caller, &overrides);
        decide_cached(&judge, target, &mut 0, |kind| self.peek(&judge, target, kind))
    }

    /// Judges one URL, waiting up to `wait` for its files.
    pub async fn decide_one<T: Judgement>(&self, caller: &Caller, target: &Target<'_>, wait: Duration) -> T {
        if let Some(result) = self.try_decide(caller, target) {
            return result;
        }
        let mut result = out_of_time();
        let miss = CacheMiss { index: 0, target: target.clone().into_owned() };
        self.decide_misses(caller, vec![miss], wait, std::slice::from_mut(&mut result)).await;
        result
    }

    /// Judges each URL in order, waiting up to `wait` for all their files.
    pub async fn decide_all<T: Judgement>(&self, caller: &Caller, urls: &[impl AsRef<str>], wait: Duration) -> Vec<T> {
        let mut results = Vec::with_capacity(urls.len());
        let misses = self
            .decide_all_cached(caller, urls, |index, result| {
                results.resize_with(index, out_of_time);
                results.push(result);
            })
            .await;
        results.resize_with(urls.len(), out_of_time);
        if misses.is_empty() {
            return results;
        }
        let started = Instant::now();
        self.decide_misses(caller, misses, wait, &mut results).await;
        if started.elapsed() > LONG_WAIT {
            self.recheck_after_wait(caller, urls, &mut results).await;
        }
        results
    }

    /// Files and overrides may have changed during a long wait.
    async fn recheck_after_wait<T: Judgement>(&self, caller: &Caller, urls: &[impl AsRef<str>], results: &mut [T]) {
        let mut misses = self.decide_all_cached(caller, urls, |index, result| results[index] = result).await;
        misses.retain(|miss| results[miss.index].must_be_current());
        for miss in &misses {
            results[miss.index] = out_of_time();
        }
        self.decide_misses(caller, misses, LONG_WAIT, results).await;
    }

    /// Passes each result that needs no waiting to `on_result`, in order, and returns the other URLs.
    async fn decide_all_cached<T: Judgement>(
        &self,
        caller: &Caller,
        urls: &[impl AsRef<str>],
        mut on_result: impl FnMut(usize, T),
    ) -> Vec<CacheMiss> {
        let mut misses = Vec::new();
        let mut rest = urls.iter().map(AsRef::as_ref).enumerate();
        while rest.len() > 0 {
            let overrides = Arc::clone(&self.follower.overrides());
            let judge = self.judge(caller, &overrides);
            let mut budget = YieldBudget::default();
            // Origins recur within a batch, and a plain map is several times quicker than moka.
            let mut recent = HashMap::<_, OriginFiles>::with_capacity(rest.len().min(1024));
            for (index, url) in rest.by_ref() {
                let mut cost = url.len() * offload::PER_BYTE;
                match Target::parse(url) {
                    Ok(target) => {
                        let files = recent.entry(target.origin_key()).or_default();
                        let peek = |kind| {
                            let file = files.get_mut(kind);
                            if matches!(file, FileLookup::NotLoaded) {
                                *file = self.peek(&judge, &target, kind);
                            }
                            file.clone()
                        };
                        let result = decide_cached(&judge, &target, &mut cost, peek);
                        cost += overrides.cost(&target);
                        match result {
                            Some(result) => on_result(index, result),
                            None => misses.push(CacheMiss { index, target: target.into_owned() }),
                        }
                    }
                    Err(error) => {
                        on_result(index, Decision::explained(Verdict::Deny, Reason::InvalidUrl, error).into())
                    }
                }
                if budget.is_due_after(cost) {
                    tokio::task::yield_now().await;
                    break;
                }
            }
        }
        misses
    }

    /// Each origin is answered as its files arrive, so a batch never holds the files of all its origins.
    /// A result is left as it is if matching runs out of time.
    async fn decide_misses<T: Judgement>(
        &self,
        caller: &Caller,
        mut misses: Vec<CacheMiss>,
        wait: Duration,
        results: &mut [T],
    ) {
        let caller = Arc::new(caller.clone());
        misses.sort_unstable_by(|a, b| a.target.origin().cmp(b.target.origin()));
        let origins = misses.chunk_by(|a, b| a.target.origin() == b.target.origin()).count();
        let priority = if origins > FEW_ORIGINS { Priority::Batch } else { Priority::Single };
        let url_bytes: usize = misses.iter().map(|miss| size_of::<CacheMiss>() + miss.target.path().len()).sum();
        let bytes = origins * BYTES_PER_WAITING_ORIGIN + url_bytes + size_of_val(results);
        let reservation = if wait.is_zero() { None } else { self.waiting_memory.reserve(bytes) };
        // A call that does not wait still starts its loads. It takes one origin at a time, and so holds little.
        let at_once = if reservation.is_some() { origins } else { 1 };
        let wait = if reservation.is_some() { wait } else { Duration::ZERO };
        let wait = FileWait { priority, deadline: Instant::now() + wait };

        let mut misses = misses.into_iter().peekable();
        let mut waiting = FuturesUnordered::new();
        loop {
            while waiting.len() < at_once
                && let Some(first) = misses.next()
            {
                let mut of_origin = vec![first];
                while let Some(miss) = misses.next_if(|miss| miss.target.origin() == of_origin[0].target.origin()) {
                    of_origin.push(miss);
                }
                waiting.push(self.decide_origin(&caller, of_origin, wait));
            }
            let Some(decided) = waiting.next().await else { return };
            for (index, result) in decided {
                results[index] = result;
            }
            tokio::task::consume_budget().await;
        }
    }

    /// Loads each of an origin's files once some URL turns out to need it.
    async fn decide_origin<T: Judgement>(
        &self,
        caller: &Arc<Caller>,
        mut misses: Vec<CacheMiss>,
        wait: FileWait,
    ) -> Vec<(usize, T)> {
        let mut decided = Vec::new();
        let mut files = OriginFiles::default();
        for kind in [FileKind::Robots, FileKind::Tdmrep] {
            let Some(first) = misses.first() else { break };
            let file = self.file_for(caller, &first.target, kind);
            *files.get_mut(kind) = self.cache.get(file, wait.priority, wait.deadline).await.into();
            let work = self.judging_by::<T>(caller.clone(), files.clone());
            let overrides = Arc::clone(&self.follower.overrides());
            let cost = |miss: &CacheMiss| files.cost(&miss.target) + overrides.cost(&miss.target);
            let judged = map_in_slices(misses, std::time::Instant::now(), cost, work).await;
            misses = Vec::new();
            for (miss, result) in judged {
                match result {
                    Some(result) => decided.push((miss.index, result)),
                    None => misses.push(miss),
                }
            }
        }
        decided
    }

    /// A function that judges by these files and owns all that it needs, so that it can run on another thread.
    fn judging_by<T: Judgement>(
        &self,
        caller: Arc<Caller>,
        files: OriginFiles,
    ) -> impl Fn(CacheMiss) -> (CacheMiss, Option<T>) + use<T> {
        let overrides = Arc::clone(&self.follower.overrides());
        let Judge { now, is_behind, .. } = self.judge(&caller, &overrides);
        move |miss| {
            let judge = Judge { caller: &caller, overrides: &overrides, now, is_behind };
            let result = T::of(&judge, &miss.target, &mut |kind| files.get(kind));
            (miss, result.ok())
        }
    }

    fn judge<'a>(&self, caller: &'a Caller, overrides: &'a Overrides) -> Judge<'a> {
        Judge { caller, overrides, now: self.clock.now(), is_behind: self.follower.is_behind() }
    }

    #[inline]
    fn peek(&self, judge: &Judge<'_>, target: &Target<'_>, kind: FileKind) -> FileLookup {
        let file = self.cache.peek(self.file_for(judge.caller, target, kind), judge.now);
        file.map_or(FileLookup::NotLoaded, FileLookup::Known)
    }

    #[inline]
    fn file_for<'a>(&'a self, caller: &Caller, target: &'a Target<'_>, kind: FileKind) -> ResourceRef<'a> {
        ResourceRef { origin: target.origin(), kind, crawler: self.crawlers.listed_name(&caller.agent) }
    }
}

/// Judges a URL by files in memory, and adds the work to `cost`. Gives nothing if a file is missing or too costly.
#[inline]
fn decide_cached<T: Judgement>(
    judge: &Judge<'_>,
    target: &Target<'_>,
    cost: &mut usize,
    mut peek: impl FnMut(FileKind) -> FileLookup,
) -> Option<T> {
    let mut cheap_files = |kind| {
        let file = peek(kind);
        *cost += file.cost(target);
        if *cost < offload::CHEAP { file } else { FileLookup::NotLoaded }
    };
    T::of(judge, target, &mut cheap_files).ok()
}

/// The answer for a URL that matching does not reach before its deadline.
fn out_of_time<T: Judgement>() -> T {
    Decision::from(Unavailable::Overloaded).into()
}
