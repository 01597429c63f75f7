//! Does costly matching in short slices on other threads, so that one request cannot hold up the rest.

use std::time::{Duration, Instant};

use crate::base::offload;

/// How long one job keeps a thread before it queues again behind the others.
const SLICE: Duration = Duration::from_millis(10);

/// How long one request's matching may go on. What is left is deferred as `overloaded`.
const MATCH_DEADLINE: Duration = Duration::from_secs(10);

/// Maps items with `work`, whose cost per item `cost` bounds.
///
/// Returns fewer results than items once `MATCH_DEADLINE` has passed since `started`.
pub async fn map_in_slices<I, O, W>(items: Vec<I>, started: Instant, cost: impl Fn(&I) -> usize, work: W) -> Vec<O>
where
    I: Send + 'static,
    O: Send + 'static,
    W: Fn(I) -> O + Send + 'static,
{
    let mut total: usize = 0;
    let mut largest = 0;
    for item_cost in items.iter().map(cost) {
        total = total.saturating_add(item_cost);
        largest = largest.max(item_cost);
    }
    if total < offload::CHEAP {
        return items.into_iter().map(work).collect();
    }
    let mut job = SlicedJob { done: Vec::with_capacity(items.len()), rest: items.into_iter(), work };
    while job.rest.len() > 0 && started.elapsed() < MATCH_DEADLINE {
        let _turn = offload::turn_if_long(largest).await;
        job = offload::run(total, move || job.run_slice()).await;
    }
    job.done
}

struct SlicedJob<I, O, W> {
    done: Vec<O>,
    rest: std::vec::IntoIter<I>,
    work: W,
}

impl<I, O, W: Fn(I) -> O> SlicedJob<I, O, W> {
    fn run_slice(mut self) -> Self {
        let started = Instant::now();
        for item in self.rest.by_ref() {
            self.done.push((self.work)(item));
            if started.elapsed() > SLICE {
                break;
            }
        }
        self
    }
}
