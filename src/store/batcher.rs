//! Group commit: lets concurrent callers share one transaction.

use std::sync::Arc;

use tokio::sync::{Semaphore, mpsc, oneshot};

use super::{RUNTIME, Store, StoreError};

type Reply<Out> = oneshot::Sender<Out>;

/// Works on one batch at a time; what arrives meanwhile forms the next. A lone caller waits for nobody.
pub struct Batcher<In, Out> {
    queue: mpsc::UnboundedSender<(In, Reply<Out>)>,
    slots: Arc<Semaphore>,
}

impl<In: Send + 'static, Out: Send + 'static> Batcher<In, Out> {
    /// Starts the task. A batch is closed once its items weigh `limit`; `work` gives one result per item, in order.
    pub fn spawn<Work, Done>(store: &Store, limit: usize, weigh: fn(&In) -> usize, work: Work) -> Self
    where
        Work: Fn(Store, Vec<In>) -> Done + Send + 'static,
        Done: Future<Output = Result<Vec<Out>, StoreError>> + Send + 'static,
    {
        let (queue, mut waiting) = mpsc::unbounded_channel::<(In, Reply<Out>)>();
        let (store, slots) = (store.clone(), Arc::new(Semaphore::new(1)));
        let batcher = Self { queue, slots: slots.clone() };
        RUNTIME.spawn(async move {
            while let (slot, Some(first)) = (slots.clone().acquire_owned().await, waiting.recv().await) {
                let (mut items, mut replies, mut weight) = (Vec::new(), Vec::new(), 0);
                let mut next = Some(first);
                while let Some((item, reply)) = next {
                    weight += weigh(&item);
                    items.push(item);
                    replies.push(reply);
                    next = if weight < limit { waiting.try_recv().ok() } else { None };
                }
                let done = work(store.clone(), items);
                tokio::spawn(async move {
                    let results = done.await.unwrap_or_default();
                    drop(slot);
                    // Dropping a reply tells its caller that the batch failed.
                    for (reply, result) in replies.into_iter().zip(results) {
                        let _ = reply.send(result);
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
