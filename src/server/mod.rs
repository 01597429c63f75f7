//! Builds the service, and runs it until it is told to stop.

pub(crate) mod api;
mod budgets;
mod connections;
pub(crate) mod crawlers_file;
mod keys;
mod proxy;
pub mod settings;

use std::io::IsTerminal;
use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use actix_web::HttpServer;
use actix_web::dev::Server;
use anyhow::Context;
use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use prometheus_client::registry::Registry;
use tracing_subscriber::layer::SubscriberExt;
use tracing_subscriber::util::SubscriberInitExt;

use crate::base::clock::Clock;
use crate::fetch::{DnsLookup, FetchConfig, Fetcher};
use crate::service::Service;
use crate::store::Store;
pub use api::openapi;
use api::{Access, Api, MemoryBudget};
use budgets::Budgets;
use connections::Connections;
use proxy::ProxyListener;
use settings::{LogFormat, Settings};

/// How long requests in progress may take after a signal.
const DRAIN_SECONDS: u64 = 25;

/// Serves until SIGTERM or SIGINT, then finishes the requests and fetches in progress.
pub fn serve(settings: &Settings, lookup: DnsLookup) -> anyhow::Result<()> {
    start_logging(settings);
    let open_files = rlimit::increase_nofile_limit(1 << 20).unwrap_or(1024) as usize;
    let budgets = Budgets::new(settings, open_files);
    // Name look-ups that hang must leave threads for costly jobs.
    let threads = budgets.max_fetches + 512;
    let runtime = tokio::runtime::Builder::new_multi_thread().max_blocking_threads(threads).enable_all().build()?;
    let result = runtime.block_on(async {
        let stop = stop_signal()?;
        Application::build(settings, lookup, Clock::system(), budgets, stop).await?.run().await
    });
    runtime.shutdown_background();
    result
}

/// The service with its database open and its ports bound. It answers nothing until it is run.
struct Application {
    service: Arc<Service>,
    server: Server,
    proxy: Option<BoxFuture<'static, ()>>,
}

impl Application {
    /// When `stop` is ready, the application takes no more requests.
    async fn build(
        settings: &Settings,
        lookup: DnsLookup,
        clock: Clock,
        budgets: Budgets,
        stop: impl Future<Output = ()> + Send + 'static,
    ) -> anyhow::Result<Self> {
        let keys = settings.keys()?;
        let proxy_config = settings.forward_proxy.config(!keys.is_empty())?;
        let access = Arc::new(Access::new(keys, settings.no_auth));
        let fetch_config = settings.fetch_config(lookup, budgets.max_fetches)?;
        let mut registry = Registry::with_prefix("robotsd");
        let service = Arc::new(build_service(settings, fetch_config.clone(), clock, budgets, &mut registry).await?);
        let stopping = service.clone();
        let stop = stop.map(move |()| stopping.stop_waiting_for_turns()).boxed().shared();

        let proxy = proxy_config.map(|config| ProxyListener::bind(config, &mut registry)).transpose()?;
        let memory = MemoryBudget::new(budgets.message_bytes, &mut registry);
        let contact = proxy.as_ref().map(ProxyListener::contact);
        let api = Api::new(service.clone(), access.clone(), contact, memory, registry);
        let (server, api_address) = bind_api(settings, api, budgets, stop.clone())?;
        let Some(proxy) = proxy else { return Ok(Self { service, server, proxy: None }) };
        let dialler = proxy.dialler(&fetch_config, api_address)?;
        let drain_time = Duration::from_secs(DRAIN_SECONDS);
        let proxy = proxy.serve(service.clone(), access, dialler, budgets.proxy_sockets, stop, drain_time);
        Ok(Self { service, server, proxy: Some(proxy.boxed()) })
    }

    async fn run(self) -> anyhow::Result<()> {
        let background_tasks = self.service.start_background_tasks();
        let proxy = self.proxy.map(tokio::spawn);
        self.server.await?;
        if let Some(proxy) = proxy {
            proxy.await?;
        }
        self.service.shut_down(background_tasks).await;
        tracing::info!("stopped");
        Ok(())
    }
}

async fn build_service(
    settings: &Settings,
    fetch_config: FetchConfig,
    clock: Clock,
    budgets: Budgets,
    registry: &mut Registry,
) -> anyhow::Result<Service> {
    let config = settings.service_config(budgets)?;
    let fetcher = Fetcher::new(fetch_config).context("cannot set up the HTTP client")?;
    let database = settings.database()?;
    let unusable = || format!("cannot use the database {database} (ROBOTSD_DATABASE_URL)");
    let store = Store::open(&database, registry).await.with_context(unusable)?;
    tracing::info!(%database, "opened the database");
    Service::build(config, store, fetcher, clock, registry).await.with_context(unusable)
}

fn bind_api(
    settings: &Settings,
    api: Api,
    budgets: Budgets,
    stop: impl Future<Output = ()> + Send + 'static,
) -> anyhow::Result<(Server, SocketAddr)> {
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    let workers = settings.workers.map_or(cores, usize::from);
    let unusable = || format!("cannot listen on {} (ROBOTSD_LISTEN)", settings.listen);
    let listener = connections::listen(settings.listen).with_context(unusable)?;
    let counted = Connections::new(budgets.max_clients);
    let watched = counted.clone();
    let server = HttpServer::new(move || api::app(&api, watched.clone()))
        .on_connect(move |_, data| {
            data.insert(counted.open());
        })
        .workers(workers)
        .max_connections(budgets.max_clients.div_ceil(workers))
        .client_request_timeout(connections::HEADER_DEADLINE)
        .keep_alive(connections::IDLE_DEADLINE)
        // A caller that closes its connection cancels its handler, which frees its memory and its place in any queue.
        .h1_allow_half_closed(false)
        .tcp_nodelay(true)
        .shutdown_timeout(DRAIN_SECONDS)
        .shutdown_signal(stop)
        .listen(listener)
        .with_context(unusable)?;
    let address = server.addrs()[0];
    tracing::info!(url = format!("http://{address}"), version = env!("CARGO_PKG_VERSION"), "listening");
    Ok((server.run(), address))
}

/// actix-web by itself drains on SIGTERM but not on SIGINT.
#[cfg(unix)]
fn stop_signal() -> std::io::Result<impl Future<Output = ()>> {
    use tokio::signal::unix::{SignalKind, signal};
    let mut terminate = signal(SignalKind::terminate())?;
    let mut interrupt = signal(SignalKind::interrupt())?;
    // Once SIGXFSZ has a handler, a file that may not grow fails its write and no longer ends the process.
    drop(signal(SignalKind::from_raw(25))?);
    Ok(async move {
        tokio::select! { _ = terminate.recv() => {}, _ = interrupt.recv() => {} }
        tracing::info!("draining");
    })
}

#[cfg(not(unix))]
fn stop_signal() -> std::io::Result<impl Future<Output = ()>> {
    Ok(async { drop(tokio::signal::ctrl_c().await) })
}

fn start_logging(settings: &Settings) {
    let is_terminal = std::io::stderr().is_terminal();
    let lines = tracing_subscriber::fmt::layer().with_writer(std::io::stderr).with_ansi(is_terminal);
    let filtered = tracing_subscriber::registry().with(settings.log.clone());
    match (settings.log_format, is_terminal) {
        (LogFormat::Json, _) | (LogFormat::Auto, false) => filtered.with(lines.json().flatten_event(true)).init(),
        (LogFormat::Text, _) | (LogFormat::Auto, true) => filtered.with(lines).init(),
    }
}
