//! Keeps costly computing off the threads that answer requests.

use std::sync::LazyLock;
use std::time::{Duration, Instant};

use tokio::sync::{Semaphore, SemaphorePermit};

/// Work below this cost, in about a nanosecond a unit, is not worth a change of thread.
pub const CHEAP: usize = 1_000_000;

/// The cost of parsing, hashing or compressing one byte, at worst.
pub const PER_BYTE: usize = 20;

static THREADS: LazyLock<usize> = LazyLock::new(|| std::thread::available_parallelism().map_or(1, usize::from).max(2));
static CORES: LazyLock<Semaphore> = LazyLock::new(|| Semaphore::new(*THREADS));

static LONG_JOBS: LazyLock<Semaphore> = LazyLock::new(|| Semaphore::new(*THREADS - 1));

/// A job that a site can make last long takes such a turn first, which leaves a thread for all other jobs.
pub async fn turn_if_long(cost: usize) -> Option<SemaphorePermit<'static>> {
    if cost > 20 * CHEAP { LONG_JOBS.acquire().await.ok() } else { None }
}

/// Runs `job` here if it is cheap, and otherwise on another thread, in turn with other costly jobs.
pub async fn run<T: Send + 'static>(cost: usize, job: impl FnOnce() -> T + Send + 'static) -> T {
    if cost < CHEAP {
        return job();
    }
    let turn = CORES.acquire().await;
    let task = tokio::task::spawn_blocking(move || {
        let _turn = turn;
        job()
    });
    task.await.unwrap_or_else(|error| std::panic::resume_unwind(error.into_panic()))
}

/// Lets a long run of cheap jobs give way to other requests about once a millisecond.
#[derive(Debug, Default)]
pub struct YieldBudget {
    spent: usize,
    since: Option<Instant>,
}

impl YieldBudget {
    /// Counts work done, and says whether it is time to yield. Costs are upper bounds, so the clock has the last word.
    #[inline]
    pub fn is_due_after(&mut self, cost: usize) -> bool {
        self.spent += cost;
        if self.spent < CHEAP {
            return false;
        }
        self.spent = 0;
        let due = self.since.get_or_insert_with(Instant::now).elapsed() > Duration::from_millis(1);
        self.since = self.since.filter(|_| !due);
        due
    }
}
