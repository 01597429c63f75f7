//! Name resolution behind the address guard, for every HTTP client that dials sites.

use std::net::{IpAddr, SocketAddr};
use std::sync::Arc;
use std::task::{Context, Poll};
use std::time::Duration;

use futures_util::future::BoxFuture;
use hyper_util::client::legacy::connect::dns::Name;
use tokio::sync::Semaphore;

use super::Guard;
use super::lookup::{DnsLookup, LookupError, localhost};
use crate::model::attempt::Failure;
use crate::model::record::Cause;

tokio::task_local! {
    /// The address that answered the previous hop of a fetch. It is dialled first, so that a dead address of the same
    /// site costs its wait once and not on every redirect.
    pub(super) static LAST_ADDRESS: Option<IpAddr>;
}

/// Gives an HTTP client only those addresses of a name that the guard permits.
///
/// The client dials exactly what it is given, so a name cannot change its address between the check and the call. But
/// clients do not resolve an IP literal, nor a name that they pass to a proxy. Before every request, call
/// [`Self::check_literal`] or, with a proxy, [`Self::check_for_proxy`].
#[derive(Clone)]
pub struct GuardedResolver {
    guard: Arc<Guard>,
    lookup: DnsLookup,
    /// A look-up cannot be cancelled, so its thread is counted until it returns.
    threads: Arc<Semaphore>,
}

impl GuardedResolver {
    /// The longest that [`Self::check_for_proxy`] should be given.
    pub const PROXY_CHECK_WAIT: Duration = Duration::from_secs(2);

    pub fn new(guard: Guard, lookup: DnsLookup, max_lookups: usize) -> Self {
        Self { guard: Arc::new(guard), lookup, threads: Arc::new(Semaphore::new(max_lookups)) }
    }

    /// Refuses a host that is an IP address which may not be dialled. `host` is spelled as in a parsed URL.
    pub fn check_literal(&self, host: &str) -> Result<(), Failure> {
        literal_address(host).map_or(Ok(()), |address| self.check(address))
    }

    /// Refuses a host that is, or resolves here to, an address which may not be dialled. Returns the addresses found.
    ///
    /// Behind a proxy there is often no DNS for outside names. A name that does not resolve within `wait` passes.
    pub async fn check_for_proxy(&self, host: &str, wait: Duration) -> Result<Vec<IpAddr>, Failure> {
        let addresses = match literal_address(host) {
            Some(address) => vec![address],
            None => match tokio::time::timeout(wait, self.all_addresses(host)).await {
                Ok(Ok(addresses)) => addresses,
                Ok(Err(_)) | Err(_) => Vec::new(),
            },
        };
        addresses.iter().try_for_each(|&address| self.check(address))?;
        Ok(addresses)
    }

    fn check(&self, address: IpAddr) -> Result<(), Failure> {
        if self.guard.permits(address) { Ok(()) } else { Err(Failure::Blocked(address)) }
    }

    /// The addresses to dial, in order. The client fills in the port.
    async fn permitted_addresses(self, name: String) -> Result<std::vec::IntoIter<SocketAddr>, Failure> {
        let all = self.all_addresses(&name).await?;
        let permitted = all.iter().filter(|&&address| self.guard.permits(address));
        let mut permitted: Vec<SocketAddr> = permitted.map(|&address| SocketAddr::new(address, 0)).collect();
        if permitted.is_empty() {
            return Err(Failure::Blocked(all[0]));
        }
        if let Ok(Some(last)) = LAST_ADDRESS.try_get() {
            permitted.sort_by_key(|address| address.ip() != last);
        }
        Ok(permitted.into_iter())
    }

    /// At least one address.
    async fn all_addresses(&self, name: &str) -> Result<Vec<IpAddr>, Failure> {
        if let Some(addresses) = localhost(name) {
            return Ok(addresses);
        }
        let thread = self.threads.clone().acquire_owned().await;
        let lookup = self.lookup.clone();
        let name = name.to_owned();
        let task = tokio::task::spawn_blocking(move || {
            let _thread = thread;
            lookup(&name)
        });
        match task.await.map_err(|error| Failure::new(Cause::Dns, error))? {
            Ok(addresses) if !addresses.is_empty() => Ok(addresses),
            Ok(_) | Err(LookupError::NoSuchHost) => Err(Failure::new(Cause::NoSuchHost, "the name has no address")),
            Err(LookupError::Failed(message)) => Err(Failure::new(Cause::Dns, message)),
        }
    }
}

fn literal_address(host: &str) -> Option<IpAddr> {
    host.trim_matches(['[', ']']).parse().ok()
}

impl reqwest::dns::Resolve for GuardedResolver {
    fn resolve(&self, name: reqwest::dns::Name) -> reqwest::dns::Resolving {
        let addresses = self.clone().permitted_addresses(name.as_str().to_owned());
        Box::pin(async move { Ok(Box::new(addresses.await?) as reqwest::dns::Addrs) })
    }
}

/// For hyper-util's `HttpConnector::new_with_resolver`.
impl tower_service::Service<Name> for GuardedResolver {
    type Response = std::vec::IntoIter<SocketAddr>;
    type Error = Failure;
    type Future = BoxFuture<'static, Result<Self::Response, Failure>>;

    fn poll_ready(&mut self, _: &mut Context<'_>) -> Poll<Result<(), Failure>> {
        Poll::Ready(Ok(()))
    }

    fn call(&mut self, name: Name) -> Self::Future {
        Box::pin(self.clone().permitted_addresses(name.as_str().to_owned()))
    }
}
