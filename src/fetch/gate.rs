//! The points at which a caller can make a fetch wait, to bound what many fetches take together.

/// A body up to this size, before and after decoding, is read without asking.
pub(super) const SMALL_BODY_BYTES: usize = 64 << 10;

/// The time spent waiting here counts towards the fetch's deadline.
pub trait FetchGate: Send {
    /// Awaited before a redirect is followed. `host` is its target, spelled as in an origin.
    fn before_redirect(&mut self, host: &str) -> impl Future<Output = ()> + Send;

    /// Awaited at most once, before more than 64 KiB of a body are held.
    fn before_large_body(&mut self) -> impl Future<Output = ()> + Send;
}

pub(super) struct NoGate;

impl FetchGate for NoGate {
    async fn before_redirect(&mut self, _host: &str) {}

    async fn before_large_body(&mut self) {}
}
