//! What the proxy counts. Its decisions are counted by the service, with those of the API.

use prometheus_client::metrics::counter::Counter;
use prometheus_client::metrics::family::Family;
use prometheus_client::metrics::gauge::Gauge;
use prometheus_client::registry::Registry;
use strum::VariantArray;

/// What became of a request.
#[derive(Clone, Copy, Debug, strum::IntoStaticStr, strum::VariantArray)]
#[strum(serialize_all = "snake_case")]
pub enum RequestOutcome {
    Forwarded,
    Denied,
    Deferred,
    /// The page was fetched but not passed on, because of the purpose.
    Withheld,
    SiteFailed,
    Unauthenticated,
    BadRequest,
}

#[derive(Default)]
pub struct ProxyMetrics {
    requests: [Counter; RequestOutcome::VARIANTS.len()],
    pub connections: Gauge,
    pub waiting: Gauge,
    pub bytes: Counter,
    pub failed_handshakes: Counter,
}

impl ProxyMetrics {
    pub fn new(registry: &mut Registry) -> Self {
        let registry = registry.sub_registry_with_prefix("proxy");
        let requests = Family::<[(&str, &str); 1], Counter>::default();
        let counter =
            |index: usize| requests.get_or_create_owned(&[("outcome", RequestOutcome::VARIANTS[index].into())]);
        let metrics = Self { requests: std::array::from_fn(counter), ..Self::default() };
        registry.register("requests", "Requests that the proxy answered", requests);
        registry.register("connections", "Open connections of clients", metrics.connections.clone());
        registry.register("waiting", "Requests that wait for a permit", metrics.waiting.clone());
        registry.register("downloaded_bytes", "Bytes of the sites' bodies", metrics.bytes.clone());
        registry.register(
            "failed_handshakes",
            "TLS handshakes that clients broke off",
            metrics.failed_handshakes.clone(),
        );
        metrics
    }

    pub fn count(&self, outcome: RequestOutcome) {
        self.requests[outcome as usize].inc();
    }
}

/// Raises a gauge until the result is dropped.
pub fn count_in(gauge: &Gauge) -> Counted<'_> {
    gauge.inc();
    Counted(gauge)
}

pub struct Counted<'a>(&'a Gauge);

impl Drop for Counted<'_> {
    fn drop(&mut self) {
        self.0.dec();
    }
}
