//! Group commit: lets concurrent callers share one transaction.

use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{Semaphore, mpsc, oneshot};
use tokio::time::Instant;

use super::{RUNTIME, Store, StoreError};

/// An item, and where its result goes. Dropping the sender tells the caller that the batch failed.
type Job<In, Out> = (In, oneshot::Sender<Out>);

/// Works on one batch at a time; what arrives meanwhile forms the next. A lone caller waits for nobody.
pub struct Batcher<In, Out> {
    queue: mpsc::UnboundedSender<Job<In, Out>>,
    slots: Arc<Semaphore>,
}

impl<In: Send + 'static, Out: Send + 'static> Batcher<In, Out> {
    /// Starts the task. A batch is closed once its items weigh `limit`; `work` gives one result per item, in order.
    pub fn spawn<Work, Done>(store: &Store, limit: usize, weigh: fn(&In) -> usize, work: Work) -> Self
    where
        Work: Fn(Store, Vec<In>) -> Done + Send + 'static,
        Done: Future<Output = Result<Vec<Out>, StoreError>> + Send + 'static,
    {
        Self::spawn_with_commit_delay(store, limit, weigh, Duration::ZERO, work)
    }

    /// Like [`Self::spawn`], but after a batch it gives that batch's callers up to `delay` to come back and join the
    /// next. Busy callers would otherwise split into two groups that take turns, at twice the transactions.
    pub fn spawn_with_commit_delay<Work, Done>(
        store: &Store,
        limit: usize,
        weigh: fn(&In) -> usize,
        delay: Duration,
        work: Work,
    ) -> Self
    where
        Work: Fn(Store, Vec<In>) -> Done + Send + 'static,
        Done: Future<Output = Result<Vec<Out>, StoreError>> + Send + 'static,
    {
        let (queue, mut waiting) = mpsc::unbounded_channel::<Job<In, Out>>();
        let store = store.clone();
        let slots = Arc::new(Semaphore::new(1));
        let batcher = Self { queue, slots: slots.clone() };
        RUNTIME.spawn(async move {
            let mut last_size = 0;
            loop {
                let slot = slots.clone().acquire_owned().await;
                let expected = if delay.is_zero() { 0 } else { last_size + waiting.len() };
                let jobs = gather(&mut waiting, limit, weigh, expected, Instant::now() + delay).await;
                if jobs.is_empty() {
                    return;
                }
                last_size = jobs.len();
                let (items, senders): (Vec<_>, Vec<_>) = jobs.into_iter().unzip();
                let done = work(store.clone(), items);
                tokio::spawn(async move {
                    let results = done.await.unwrap_or_default();
                    drop(slot);
                    for (sender, result) in senders.into_iter().zip(results) {
                        let _ = sender.send(result);
                    }
                });
            }
        });
        batcher
    }

    /// Works on up to `count` batches at a time.
    pub fn concurrency(self, count: usize) -> Self {
        self.slots.add_permits(count - 1);
        self
    }

    /// Adds an item and waits for its result.
    pub async fn submit(&self, item: In) -> Result<Out, StoreError> {
        let (reply, result) = oneshot::channel();
        self.queue.send((item, reply)).map_err(|_| StoreError)?;
        result.await.map_err(|_| StoreError)
    }
}

/// Waits for a first job and takes those behind it. While it has fewer than `expected`, it waits until `deadline`.
/// Gives none once the queue is closed.
async fn gather<In, Out>(
    waiting: &mut mpsc::UnboundedReceiver<Job<In, Out>>,
    limit: usize,
    weigh: fn(&In) -> usize,
    expected: usize,
    deadline: Instant,
) -> Vec<Job<In, Out>> {
    let mut jobs = Vec::new();
    let mut weight = 0;
    while weight < limit {
        let next = if jobs.is_empty() {
            waiting.recv().await
        } else if jobs.len() < expected && Instant::now() < deadline {
            tokio::time::timeout_at(deadline, waiting.recv()).await.ok().flatten()
        } else {
            waiting.try_recv().ok()
        };
        let Some(job) = next else { break };
        weight += weigh(&job.0);
        jobs.push(job);
    }
    jobs
}
