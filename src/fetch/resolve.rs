//! Name resolution behind the address guard.

use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::sync::Arc;

use dns_lookup::LookupErrorKind;
use reqwest::dns::{Addrs, Name, Resolve, Resolving};
use tokio::sync::Semaphore;
use url::{Host, Url};

use super::{Failure, Guard};
use crate::model::record::Cause;

/// Resolves a name. It may block.
pub type DnsLookup = Arc<dyn Fn(&str) -> Result<Vec<IpAddr>, LookupError> + Send + Sync>;

/// Why a name has no address.
#[derive(Debug)]
pub enum LookupError {
    /// DNS says that there is none.
    NoSuchHost,
    /// DNS did not say.
    Failed(String),
}

/// The address of a name under `.localhost`, which never goes to DNS (RFC 6761 6.3).
pub fn localhost(name: &str) -> Option<Vec<IpAddr>> {
    (name.trim_end_matches('.').rsplit('.').next() == Some("localhost")).then(|| vec![Ipv4Addr::LOCALHOST.into()])
}

/// The system's resolver.
pub fn system_lookup() -> DnsLookup {
    Arc::new(|name| {
        dns_lookup::lookup_host(name).map(Iterator::collect).map_err(|error| match error.kind() {
            LookupErrorKind::NoName | LookupErrorKind::NoData => LookupError::NoSuchHost,
            _ => LookupError::Failed(std::io::Error::from(error).to_string()),
        })
    })
}

pub(super) struct Resolver {
    guard: Guard,
    lookup: DnsLookup,
    /// A look-up cannot be cancelled, so its thread is counted until it returns.
    threads: Arc<Semaphore>,
}

impl Resolver {
    pub fn new(guard: Guard, lookup: DnsLookup, max_lookups: usize) -> Self {
        Self { guard, lookup, threads: Arc::new(Semaphore::new(max_lookups)) }
    }

    /// Judges the hosts that [`Hook`] never sees: IP literals, and names that a proxy will resolve.
    pub async fn admit(&self, url: &Url, proxied: bool) -> Result<(), Failure> {
        let addresses = match url.host() {
            Some(Host::Ipv4(address)) => vec![address.into()],
            Some(Host::Ipv6(address)) => vec![address.into()],
            // Behind a proxy there is often no DNS for outside names.
            Some(Host::Domain(name)) if proxied => self.resolve(name.to_owned()).await.unwrap_or_default(),
            _ => Vec::new(),
        };
        addresses.into_iter().find(|&address| !self.guard.permits(address)).map(Failure::Blocked).map_or(Ok(()), Err)
    }

    async fn resolve(&self, name: String) -> Result<Vec<IpAddr>, Failure> {
        if let Some(addresses) = localhost(&name) {
            return Ok(addresses);
        }
        let (thread, lookup) = (self.threads.clone().acquire_owned().await, self.lookup.clone());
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

/// reqwest dials exactly what this returns, so a name cannot change its address between the check and the call.
pub(super) struct Hook(pub Arc<Resolver>);

impl Resolve for Hook {
    fn resolve(&self, name: Name) -> Resolving {
        let resolver = self.0.clone();
        Box::pin(async move {
            let mut addresses = resolver.resolve(name.as_str().to_owned()).await?;
            let first = addresses[0];
            addresses.retain(|&address| resolver.guard.permits(address));
            if addresses.is_empty() {
                return Err(Failure::Blocked(first).into());
            }
            Ok(Box::new(addresses.into_iter().map(|address| SocketAddr::new(address, 0))) as Addrs)
        })
    }
}
