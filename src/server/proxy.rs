//! An HTTP forward proxy, for crawlers that cannot ask the API. It decides nothing itself.
//!
//! A request takes these steps:
//!
//! 1. `connection` reads it from a plain connection, or from a tunnel opened with a certificate of `authority`.
//! 2. `identity` tells who sent it, and `destination` which URL it is for.
//! 3. `permit` waits for the service to grant it, and `site` sends it over a connection of `pool`.
//! 4. `purpose` reads the start of the page, if the client named a purpose.
//! 5. `site_body` streams the answer back. Dropping it releases the permit, however the request ended.
//!
//! `visit` holds steps 2 to 5 in order. Every answer that is not the site's is a `Refusal`.

mod authority;
mod connection;
mod destination;
mod framing;
mod headers;
mod identity;
mod metrics;
mod permit;
mod pool;
mod purpose;
mod refusal;
mod settings;
mod site;
mod site_body;
mod stall;
mod subresources;
mod visit;
mod websocket;

use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use anyhow::Context;
use prometheus_client::registry::Registry;
use tokio::net::{TcpListener, TcpSocket};
use tokio::sync::{Semaphore, watch};
use tokio::time::{Instant, interval, sleep, timeout};

use crate::fetch::{Dialler, FetchConfig};
use crate::server::api::Access;
use crate::service::Service;
use authority::Authority;
use metrics::ProxyMetrics;
use pool::SitePool;
use purpose::PageSlots;
pub use settings::ProxySettings;
use subresources::Allowances;

const MAX_CLIENTS: usize = 10_000;
const SWEEP_INTERVAL: Duration = Duration::from_secs(5);

/// How long the last permits may take to be released once their requests are cut.
const LAST_RELEASES: Duration = Duration::from_secs(3);

/// A socket counts as writable only when a third of its send buffer is free. Linux would grow that buffer to
/// megabytes, and a client that reads slowly would then look as if it had stalled.
const SEND_BUFFER_BYTES: u32 = 128 << 10;

pub struct ProxyConfig {
    pub listen: SocketAddr,
    pub ca_file: PathBuf,
    /// How long a request may wait for its permit.
    pub wait: Duration,
    /// How long a client or a site may be silent.
    pub timeout: Duration,
    /// Whether a page's subresources may follow it without the default delay.
    pub subresources: bool,
}

/// What a client must know to use the proxy.
#[derive(Clone)]
pub struct ProxyContact {
    pub address: SocketAddr,
    pub certificate_pem: String,
}

/// The proxy with its port open, before it serves.
pub struct ProxyListener {
    listener: TcpListener,
    address: SocketAddr,
    config: ProxyConfig,
    authority: Authority,
    metrics: ProxyMetrics,
}

/// What all connections share.
struct Proxy {
    config: ProxyConfig,
    service: Arc<Service>,
    access: Arc<Access>,
    authority: Authority,
    sites: SitePool,
    pages: PageSlots,
    allowances: Allowances,
    metrics: ProxyMetrics,
    /// Every connection and every unreleased permit holds a receiver, so the proxy is done when none is left.
    stage: watch::Sender<Stage>,
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Stage {
    Serving,
    /// Requests that have a permit may finish.
    Draining,
    Stopped,
}

impl ProxyListener {
    /// Loads or makes the certificate authority, and opens the port.
    pub fn bind(config: ProxyConfig, registry: &mut Registry) -> anyhow::Result<Self> {
        let authority = Authority::open(&config.ca_file)
            .with_context(|| format!("cannot use {} (ROBOTSD_PROXY_CA_FILE)", config.ca_file.display()))?;
        let listener = listen(config.listen)
            .with_context(|| format!("cannot listen on {} (ROBOTSD_PROXY_LISTEN)", config.listen))?;
        let address = listener.local_addr()?;
        tracing::info!(%address, ca_file = %config.ca_file.display(), "opened the proxy");
        Ok(Self { listener, address, config, authority, metrics: ProxyMetrics::new(registry) })
    }

    pub fn contact(&self) -> ProxyContact {
        ProxyContact { address: self.address, certificate_pem: self.authority.certificate_pem() }
    }

    /// A dialler that refuses the proxy itself and the API.
    pub fn dialler(&self, fetch_config: &FetchConfig, api_address: SocketAddr) -> anyhow::Result<Dialler> {
        let dialler = Dialler::new(fetch_config, vec![self.address, api_address], self.config.timeout);
        dialler.context("cannot set up the proxy's HTTP client")
    }

    /// Serves within `max_sockets` until `stop` is ready. Requests in progress then have `drain_time` left.
    pub async fn serve(
        self,
        service: Arc<Service>,
        access: Arc<Access>,
        dialler: Dialler,
        max_sockets: usize,
        stop: impl Future<Output = ()>,
        drain_time: Duration,
    ) {
        // A request that waits needs no connection to a site, so clients get the larger share.
        let max_site_connections = max_sockets / 3;
        let max_clients = MAX_CLIENTS.min(max_sockets - max_site_connections);
        let proxy = Arc::new(Proxy {
            service,
            access,
            authority: self.authority,
            sites: SitePool::new(dialler, max_site_connections),
            pages: PageSlots::default(),
            allowances: Allowances::default(),
            metrics: self.metrics,
            stage: watch::Sender::new(Stage::Serving),
            config: self.config,
        });
        tokio::select! {
            () = stop => {}
            never = proxy.accept(self.listener, max_clients) => never,
            never = proxy.sweep() => never,
        }
        proxy.stage.send_replace(Stage::Draining);
        let _ = timeout(drain_time, proxy.stage.closed()).await;
        proxy.stage.send_replace(Stage::Stopped);
        let _ = timeout(LAST_RELEASES, proxy.stage.closed()).await;
    }
}

impl Proxy {
    /// Clients beyond `max_clients` wait in the kernel's queue.
    async fn accept(self: &Arc<Self>, listener: TcpListener, max_clients: usize) -> ! {
        let slots = Arc::new(Semaphore::new(max_clients));
        loop {
            let slot = slots.clone().acquire_owned().await;
            let (stream, address) = match listener.accept().await {
                Ok(accepted) => accepted,
                Err(error) => {
                    tracing::warn!(%error, "the proxy cannot accept a connection");
                    sleep(Duration::from_millis(100)).await;
                    continue;
                }
            };
            let proxy = self.clone();
            let stopped = self.reached(Stage::Stopped);
            tokio::spawn(async move {
                let _slot = slot;
                let _counted = metrics::count_in(&proxy.metrics.connections);
                tokio::select! {
                    () = connection::serve(&proxy, stream, address.ip()) => {}
                    () = stopped => {}
                }
            });
        }
    }

    async fn sweep(&self) -> ! {
        let mut ticks = interval(SWEEP_INTERVAL);
        loop {
            ticks.tick().await;
            self.sites.close_expired(Instant::now());
            self.allowances.forget_expired(Instant::now());
        }
    }

    /// Ends when the proxy gets to `stage`. The drain waits for as long as this future exists.
    fn reached(&self, stage: Stage) -> impl Future<Output = ()> + use<> {
        let mut receiver = self.stage.subscribe();
        async move {
            let _ = receiver.wait_for(|&current| current >= stage).await;
        }
    }
}

fn listen(address: SocketAddr) -> std::io::Result<TcpListener> {
    let socket = if address.is_ipv4() { TcpSocket::new_v4()? } else { TcpSocket::new_v6()? };
    socket.set_reuseaddr(cfg!(unix))?;
    socket.set_send_buffer_size(SEND_BUFFER_BYTES)?;
    socket.bind(address)?;
    socket.listen(4096)
}
