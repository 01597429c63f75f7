//! Judges many URLs against files that are at hand, without holding up the thread.

use std::sync::Arc;
use std::time::{Duration, Instant};

use super::{Decision, Question, Reason, Verdict, judge};
use crate::cache::Setback;
use crate::offload;
use crate::robots::{Robots, Target};
use crate::time::Moment;

/// How long one job keeps a thread before it queues again behind the others.
const SLICE: Duration = Duration::from_millis(10);

/// How long one request's matching may go on. What is left is deferred as `overloaded`.
const PATIENCE: Duration = Duration::from_secs(10);

/// Maps items with `work`, whose cost per item `cost` bounds. It stops early if `since` gets too long ago.
pub async fn grind<I, O, W>(items: Vec<I>, since: Instant, cost: impl Fn(&I) -> usize, work: W) -> Vec<O>
where
    I: Send + 'static,
    O: Send + 'static,
    W: Fn(I) -> O + Send + 'static,
{
    let (total, most) =
        items.iter().map(cost).fold((0_usize, 0), |(total, most), cost| (total.saturating_add(cost), cost.max(most)));
    if total < offload::CHEAP {
        return items.into_iter().map(work).collect();
    }
    let mut state = (Vec::with_capacity(items.len()), items.into_iter(), work);
    while state.1.len() > 0 && since.elapsed() < PATIENCE {
        let slice = move || {
            let (mut done, mut rest, work) = state;
            let started = Instant::now();
            for item in rest.by_ref() {
                done.push(work(item));
                if started.elapsed() > SLICE {
                    break;
                }
            }
            (done, rest, work)
        };
        let _turn = offload::turn_if_long(most).await;
        state = offload::run(total, slice).await;
    }
    state.0
}

/// Decides about URLs by a supplied file. Nothing is fetched or stored.
pub async fn evaluate_all(question: Question, robots_txt: Vec<u8>, urls: Vec<String>) -> Vec<Decision> {
    let (since, now, count) = (Instant::now(), Moment::now(), urls.len());
    let robots = Arc::new(offload::run(robots_txt.len() * offload::PER_BYTE, move || Robots::parse(&robots_txt)).await);
    let file = robots.clone();
    let cost = |url: &String| url.len() * offload::PER_BYTE + file.cost(url.len());
    let work = move |url: String| match Target::parse(&url) {
        Ok(target) => judge::evaluate(&question, &robots, &target, now),
        Err(error) => Decision::explained(Verdict::Deny, Reason::InvalidUrl, error),
    };
    let mut decisions = grind(urls, since, cost, work).await;
    decisions.resize(count, Setback::Overloaded.into());
    decisions
}
