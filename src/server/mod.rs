//! Builds the service, and runs it until it is told to stop.

pub(crate) mod api;
mod budgets;
mod connections;
pub(crate) mod crawlers_file;
mod keys;
mod logging;
mod proxy;
mod reload;
pub mod settings;
mod signals;
mod tls;

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use actix_web::HttpServer;
use actix_web::dev::Server;
use anyhow::Context;
use futures_util::FutureExt;
use futures_util::future::BoxFuture;
use prometheus_client::registry::Registry;
use rustls::ServerConfig;

use crate::base::clock::Clock;
use crate::fetch::{DnsLookup, FetchConfig, Fetcher};
use crate::service::Service;
use crate::store::Store;
pub use api::openapi;
use api::{Access, Api, MemoryBudget};
use budgets::Budgets;
use connections::Connections;
use proxy::ProxyListener;
use reload::{Reloader, WatchedFiles};
use settings::Settings;

/// How long requests in progress may take after a signal.
const DRAIN_SECONDS: u64 = 25;

/// Serves until SIGTERM or SIGINT, then finishes the requests and fetches in progress.
pub fn serve(settings: &Settings, lookup: DnsLookup) -> anyhow::Result<()> {
    logging::start(settings);
    logging::warn_of_unknown_settings();
    let open_files = rlimit::increase_nofile_limit(1 << 20).unwrap_or(1024) as usize;
    let budgets = Budgets::new(settings, open_files);
    // Name look-ups that hang must leave threads for costly jobs.
    let threads = budgets.max_fetches + 512;
    let runtime = tokio::runtime::Builder::new_multi_thread().max_blocking_threads(threads).enable_all().build()?;
    let result = runtime.block_on(async {
        let stop = signals::stop_signal()?;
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
    reloader: Reloader,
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
        let mut registry = Registry::with_prefix("robotsd");
        let mut reloader = Reloader::new(&mut registry)?;
        let access = Arc::new(build_access(settings, &mut reloader)?);
        let tls = settings.tls_files()?.map(|files| files.server_config(&mut reloader)).transpose()?;
        let proxy_config = settings.forward_proxy.config(matches!(*access, Access::Keys(_)))?;
        let fetch_config = settings.fetch_config(lookup, budgets.max_fetches)?;
        let service = Arc::new(build_service(settings, fetch_config.clone(), clock, budgets, &mut registry).await?);
        let stopping = service.clone();
        let stop = stop.map(move |()| stopping.stop_waiting_for_turns()).boxed().shared();

        let proxy = proxy_config.map(|config| ProxyListener::bind(config, &mut registry)).transpose()?;
        let memory = MemoryBudget::new(budgets.message_bytes, &mut registry);
        let contact = proxy.as_ref().map(ProxyListener::contact);
        let api = Api::new(service.clone(), access.clone(), contact, memory, registry, settings.access_log);
        let (server, api_address) = bind_api(settings, api, tls, budgets, stop.clone())?;
        let Some(proxy) = proxy else { return Ok(Self { service, server, proxy: None, reloader }) };
        let dialler = proxy.dialler(&fetch_config, api_address)?;
        let drain_time = Duration::from_secs(DRAIN_SECONDS);
        let proxy = proxy.serve(service.clone(), access, dialler, budgets.proxy_sockets, stop, drain_time);
        Ok(Self { service, server, proxy: Some(proxy.boxed()), reloader })
    }

    async fn run(self) -> anyhow::Result<()> {
        let background_tasks = self.service.start_background_tasks();
        let proxy = self.proxy.map(tokio::spawn);
        let reloader = tokio::spawn(self.reloader.run());
        self.server.await?;
        reloader.abort();
        if let Some(proxy) = proxy {
            proxy.await?;
        }
        self.service.shut_down(background_tasks).await;
        tracing::info!("stopped");
        Ok(())
    }
}

fn build_access(settings: &Settings, reloader: &mut Reloader) -> anyhow::Result<Access> {
    let watched = settings.api_keys_file.clone().map(|path| WatchedFiles::new(vec![path]));
    let access = Access::new(settings.keys()?, settings.no_auth);
    if let Some(watched) = watched
        && let Access::Keys(current) = &access
    {
        let current = current.clone();
        let settings = settings.clone();
        reloader.add("keys", watched, move || settings.keys().map(|keys| current.store(Arc::new(keys))));
    }
    Ok(access)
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
    tls: Option<ServerConfig>,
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
        .shutdown_signal(stop);
    let server = match tls {
        Some(config) => server.listen_rustls_0_23(listener, config),
        None => server.listen(listener),
    };
    let server = server.with_context(unusable)?;
    let (address, scheme) = server.addrs_with_scheme()[0];
    tracing::info!(url = format!("{scheme}://{address}"), version = env!("CARGO_PKG_VERSION"), "listening");
    Ok((server.run(), address))
}
