//! Counts permits, waits, pauses and the sites' answers. No label names a host, since hosts are unbounded.

use std::time::Duration;

use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::histogram::{Histogram, exponential_buckets};
use prometheus_client::registry::Registry;

use crate::model::pace::SiteResponse;

type CounterByKey = Family<[(&'static str, String); 1], Counter>;

pub struct PaceMetrics {
    permits: CounterByKey,
    pauses: CounterByKey,
    responses: Family<[(&'static str, String); 2], Counter>,
    expired_leases: Counter,
    waits: Histogram,
}

impl PaceMetrics {
    pub fn new(registry: &mut Registry) -> Self {
        let metrics = Self {
            permits: Family::default(),
            pauses: Family::default(),
            responses: Family::default(),
            expired_leases: Counter::default(),
            waits: Histogram::new(exponential_buckets(0.01, 2.0, 16)),
        };
        registry.register("permits", "Permits granted", metrics.permits.clone());
        registry.register("pauses", "Releases that paused a host or lengthened its pause", metrics.pauses.clone());
        registry.register("site_responses", "The sites' answers as released", metrics.responses.clone());
        registry.register("expired_leases", "Permits that were not released in time", metrics.expired_leases.clone());
        registry.register("turn_wait_seconds", "How long calls waited for a turn", metrics.waits.clone());
        metrics
    }

    pub fn count_permits(&self, key: Option<&str>, count: usize) {
        self.permits.get_or_create(&[key_label(key)]).inc_by(count as u64);
    }

    pub fn count_pause(&self, key: Option<&str>) {
        self.pauses.get_or_create(&[key_label(key)]).inc();
    }

    pub fn count_response(&self, key: Option<&str>, response: &SiteResponse) {
        let status = match response.status {
            _ if response.failed => "failed".into(),
            Some(status @ 100..600) => status.to_string(),
            Some(_) => "other".into(),
            None => "none".into(),
        };
        self.responses.get_or_create(&[key_label(key), ("status", status)]).inc();
    }

    pub fn count_expired_leases(&self, count: usize) {
        self.expired_leases.inc_by(count as u64);
    }

    pub fn observe_wait(&self, wait: Duration) {
        self.waits.observe(wait.as_secs_f64());
    }
}

fn key_label(key: Option<&str>) -> (&'static str, String) {
    ("key", key.unwrap_or_default().to_owned())
}
