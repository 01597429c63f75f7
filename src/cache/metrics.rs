//! The metrics of the cache and its fetches.

use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;

use super::entries::EntrySizes;
use crate::model::record::FetchRecord;

#[derive(Default)]
pub(super) struct CacheMetrics {
    entries: Gauge,
    bytes: Gauge,
    loads: Gauge,
}

impl CacheMetrics {
    pub fn new(registry: &mut Registry) -> Self {
        let metrics = Self::default();
        registry.register("cache_entries", "Files in memory", metrics.entries.clone());
        registry.register("cache_bytes", "Memory that those files take", metrics.bytes.clone());
        registry.register("flights", "Files that are loading, queued or being fetched", metrics.loads.clone());
        metrics
    }

    pub fn set(&self, sizes: &EntrySizes) {
        self.entries.set(sizes.entries as i64);
        self.bytes.set(sizes.bytes as i64);
        self.loads.set(sizes.loads as i64);
    }
}

pub(super) struct FetchMetrics {
    fetches: Family<[(&'static str, &'static str); 2], Counter>,
    durations: Histogram,
}

impl FetchMetrics {
    pub fn new(registry: &mut Registry) -> Self {
        let metrics =
            Self { fetches: Family::default(), durations: Histogram::new(exponential_buckets(0.01, 2.0, 12)) };
        registry.register("fetches", "Recorded fetches", metrics.fetches.clone());
        registry.register("fetch_duration_seconds", "How long fetches took", metrics.durations.clone());
        metrics
    }

    pub fn observe(&self, fetch: &FetchRecord) {
        let outcome: &str = fetch.outcome.into();
        let cause: &str = fetch.cause.map_or("", Into::into);
        self.fetches.get_or_create(&[("outcome", outcome), ("cause", cause)]).inc();
        self.durations.observe(fetch.duration as f64 / 1000.0);
        tracing::debug!(
            id = fetch.id,
            file = fetch.resource.as_str(),
            outcome,
            cause,
            status = fetch.status,
            "fetched"
        );
    }
}
