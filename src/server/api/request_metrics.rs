//! The rate and latency of requests, by route.
//!
//! Each worker counts in a table of its own, so a request takes no lock and writes to no memory that another worker
//! writes to. A scrape adds the tables up.

use std::sync::atomic::AtomicU64;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, Mutex, PoisonError};
use std::time::Duration;

use prometheus_client::collector::Collector;
use prometheus_client::encoding::{DescriptorEncoder, EncodeMetric, NoLabelSet};
use prometheus_client::metrics::MetricType;
use prometheus_client::metrics::counter::{ConstCounter, Counter};
use prometheus_client::metrics::family::Family;
use prometheus_client::registry::Registry;

use super::route_table::RouteId;

const STATUS_CLASSES: [&str; 5] = ["1xx", "2xx", "3xx", "4xx", "5xx"];

/// The upper bounds of the histogram's buckets, in seconds.
const BUCKETS: [f64; 13] =
    [0.0001, 0.00025, 0.001, 0.0025, 0.01, 0.025, 0.1, 0.25, 1.0, 2.5, 10.0, 30.0, f64::INFINITY];

type ErrorCounts = Family<[(&'static str, u16); 1], Counter>;

#[derive(Debug, Default)]
struct RouteCounts {
    by_status_class: [AtomicU64; STATUS_CLASSES.len()],
    by_bucket: [AtomicU64; BUCKETS.len()],
    microseconds: AtomicU64,
}

#[derive(Clone, Debug, Default)]
pub(super) struct RequestMetrics {
    tables: Arc<Mutex<Vec<Arc<[RouteCounts]>>>>,
    errors: ErrorCounts,
}

/// What one worker counts in.
pub(super) struct WorkerMetrics {
    table: Arc<[RouteCounts]>,
    errors: ErrorCounts,
}

impl RequestMetrics {
    pub fn new(registry: &mut Registry) -> Self {
        let metrics = Self::default();
        registry.register("http_errors", "HTTP responses with a status of 400 or more", metrics.errors.clone());
        registry.register_collector(Box::new(metrics.clone()));
        metrics
    }

    pub fn add_worker(&self) -> WorkerMetrics {
        let table: Arc<[RouteCounts]> = RouteId::all().map(|_| RouteCounts::default()).collect();
        self.tables.lock().unwrap_or_else(PoisonError::into_inner).push(table.clone());
        WorkerMetrics { table, errors: self.errors.clone() }
    }

    /// The sum of one count over all workers.
    fn total(&self, route: RouteId, count: impl Fn(&RouteCounts) -> &AtomicU64) -> u64 {
        let tables = self.tables.lock().unwrap_or_else(PoisonError::into_inner);
        tables.iter().map(|table| count(&table[route.index()]).load(Relaxed)).sum()
    }

    fn encode_requests(&self, encoder: &mut DescriptorEncoder<'_>) -> std::fmt::Result {
        let mut metric = encoder.encode_descriptor("http_requests", "HTTP requests.", None, MetricType::Counter)?;
        for route in RouteId::all() {
            for (index, class) in STATUS_CLASSES.into_iter().enumerate() {
                let total = self.total(route, |counts| &counts.by_status_class[index]);
                if total > 0 {
                    let labels = [("route", route.name()), ("status", class)];
                    ConstCounter::new(total).encode(metric.encode_family(&labels)?)?;
                }
            }
        }
        Ok(())
    }

    fn encode_durations(&self, encoder: &mut DescriptorEncoder<'_>) -> std::fmt::Result {
        let help = "Time from a request's headers to those of its answer.";
        let mut metric =
            encoder.encode_descriptor("http_request_duration_seconds", help, None, MetricType::Histogram)?;
        for route in RouteId::all() {
            let bucket = |index: usize| (BUCKETS[index], self.total(route, |counts| &counts.by_bucket[index]));
            let buckets: [(f64, u64); BUCKETS.len()] = std::array::from_fn(bucket);
            let requests: u64 = buckets.iter().map(|(_, count)| count).sum();
            if requests > 0 {
                let seconds = self.total(route, |counts| &counts.microseconds) as f64 / 1e6;
                let labels = [("route", route.name())];
                metric.encode_family(&labels)?.encode_histogram::<NoLabelSet>(seconds, requests, &buckets, None)?;
            }
        }
        Ok(())
    }
}

impl Collector for RequestMetrics {
    fn encode(&self, mut encoder: DescriptorEncoder<'_>) -> std::fmt::Result {
        self.encode_requests(&mut encoder)?;
        self.encode_durations(&mut encoder)
    }
}

impl WorkerMetrics {
    #[inline]
    pub fn count(&self, route: RouteId, status: u16, duration: Duration) {
        let counts = &self.table[route.index()];
        let seconds = duration.as_secs_f64();
        let bucket = BUCKETS.iter().take_while(|&&bound| bound < seconds).count();
        counts.by_bucket[bucket].fetch_add(1, Relaxed);
        counts.by_status_class[usize::from(status / 100).clamp(1, 5) - 1].fetch_add(1, Relaxed);
        counts.microseconds.fetch_add(duration.as_micros() as u64, Relaxed);
        if status >= 400 {
            self.errors.get_or_create(&[("status", status)]).inc();
        }
    }
}
