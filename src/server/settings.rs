//! The settings of `robotsd serve`.

use std::net::SocketAddr;
use std::num::NonZeroU16;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::Duration;

use anyhow::{Context, anyhow, bail, ensure};
use bytesize::ByteSize;
use clap::builder::BoolishValueParser;
use clap::{Args, ValueEnum};
use ipnet::IpNet;

use crate::base::time::{DAY, HOUR, Millis};
use crate::fetch::{DnsLookup, FetchConfig, Guard, USER_AGENT};
use crate::formats::url::web_url;
use crate::model::crawler::Crawlers;
use crate::model::lifetime::LifetimePolicy;
use crate::server::budgets::Budgets;
use crate::server::crawlers_file;
use crate::server::keys::Keys;
use crate::server::proxy::ProxySettings;
use crate::server::tls::{TlsFiles, read_certificates};
use crate::service::{PaceBy, PaceConfig, PermitRetention, ServiceConfig};
use crate::store::DatabaseUrl;

/// What a 401 or 403 on robots.txt means.
#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum Forbidden {
    /// There is no file, as RFC 9309 says.
    Allow,
    /// The site is closed.
    Deny,
}

/// How log lines look.
#[derive(Clone, Copy, Debug, PartialEq, Eq, ValueEnum)]
pub enum LogFormat {
    /// Text on a terminal, JSON elsewhere.
    Auto,
    /// For people.
    Text,
    /// One object a line.
    Json,
}

/// Each flag is also an environment variable. Those that may hold secrets are plain text here, and are parsed later,
/// because clap repeats a value that it refuses.
#[derive(Args, Clone)]
#[command(about = None, long_about = None, after_help = "Durations read like 500ms, 30s, 24h or 90d.")]
pub struct Settings {
    /// Address to serve on. Beyond loopback it needs API keys or --no-auth
    #[arg(long, env = "ROBOTSD_LISTEN", default_value = "127.0.0.1:9309", value_name = "IP:PORT")]
    pub listen: SocketAddr,

    /// sqlite://PATH or postgres://USER:PASSWORD@HOST/DATABASE, migrated at start. By default, SQLite in your data folder
    #[arg(long, env = "ROBOTSD_DATABASE_URL", hide_env_values = true, value_name = "URL")]
    pub database_url: Option<String>,

    /// HTTP workers. By default, one per core
    #[arg(long, env = "ROBOTSD_WORKERS", value_parser = clap::value_parser!(u16).range(1..=512), value_name = "COUNT")]
    pub workers: Option<u16>,

    /// Longest lifetime of a fetched file
    #[arg(long, env = "ROBOTSD_TTL", default_value = "24h", value_parser = duration::<1, { 30 * DAY }>, value_name = "DURATION")]
    pub ttl: Millis,

    /// Floor under the lifetime that a site sets; --ttl wins if it is lower
    #[arg(long, env = "ROBOTSD_MIN_TTL", default_value = "1h", value_parser = duration::<1, { 30 * DAY }>, value_name = "DURATION")]
    pub min_ttl: Millis,

    /// First back-off after a failed fetch
    #[arg(long, env = "ROBOTSD_RETRY", default_value = "30s", value_parser = duration::<1, DAY>, value_name = "DURATION")]
    pub retry: Millis,

    /// Deadline for a whole fetch, redirects included
    #[arg(long, env = "ROBOTSD_FETCH_TIMEOUT", default_value = "15s", value_parser = duration::<1, HOUR>, value_name = "DURATION")]
    pub fetch_timeout: Millis,

    /// Fetches in flight; lowered to a quarter of the limit on open files
    #[arg(long, env = "ROBOTSD_MAX_FETCHES", default_value = "4096", value_name = "COUNT")]
    pub max_fetches: NonZeroU16,

    /// Memory for parsed files
    #[arg(long, env = "ROBOTSD_CACHE_SIZE", default_value = "1GiB", value_parser = cache_size, value_name = "SIZE")]
    pub cache_size: u64,

    /// Comma-separated networks that may be fetched although they are not public
    #[arg(long, env = "ROBOTSD_ALLOW_NETWORKS", value_parser = networks, value_name = "CIDRS")]
    pub allow_networks: Option<Guard>,

    /// User-Agent header of fetches; give your fleet's
    #[arg(long, env = "ROBOTSD_USER_AGENT", default_value = USER_AGENT, value_parser = user_agent, value_name = "TEXT")]
    pub user_agent: String,

    /// TOML file of the crawlers that have a User-Agent or a signing key of their own
    #[arg(long, env = "ROBOTSD_CRAWLERS_FILE", value_name = "FILE")]
    pub crawlers_file: Option<PathBuf>,

    /// Upstream HTTP proxy for all fetches and proxied requests
    #[arg(long, env = "ROBOTSD_PROXY", hide_env_values = true, value_name = "URL")]
    pub proxy: Option<String>,

    /// PEM file of certificate authorities to trust beside the system's
    #[arg(long, env = "ROBOTSD_CA_FILE", value_name = "FILE")]
    pub ca_file: Option<PathBuf>,

    /// What a 401 or 403 on robots.txt means
    #[arg(long, env = "ROBOTSD_FORBIDDEN", default_value = "allow", value_name = "MEANING")]
    pub forbidden: Forbidden,

    /// Pace for hosts that state none
    #[arg(long, env = "ROBOTSD_DEFAULT_DELAY", default_value = "1s", value_parser = duration::<0, DAY>, value_name = "DURATION")]
    pub default_delay: Millis,

    /// Which hosts share one pace
    #[arg(long, env = "ROBOTSD_PACE_BY", default_value = "host", value_name = "UNIT")]
    pace_by: PaceBy,

    /// How long history is kept
    #[arg(long, env = "ROBOTSD_RETENTION", default_value = "forever", value_parser = retention, value_name = "DURATION")]
    pub retention: Millis,

    /// How long each permit is on record; off keeps only the daily totals
    #[arg(long, env = "ROBOTSD_PERMIT_RETENTION", default_value = "30d", value_parser = permit_retention, value_name = "DURATION")]
    permit_retention: PermitRetention,

    /// Comma-separated name:role:secret, where role is reader, crawler or admin
    #[arg(long, env = "ROBOTSD_API_KEYS", hide_env_values = true, value_name = "KEYS")]
    pub api_keys: Option<String>,

    /// File of such keys, one a line; reloaded when it changes
    #[arg(long, env = "ROBOTSD_API_KEYS_FILE", value_name = "FILE")]
    pub api_keys_file: Option<PathBuf>,

    /// Serve beyond loopback without keys. Whoever reaches the port is then an admin
    #[arg(long, env = "ROBOTSD_NO_AUTH", value_parser = BoolishValueParser::new())]
    pub no_auth: bool,

    /// Serve the API over TLS with this PEM file of certificates, yours first; reloaded when it changes
    #[arg(long, env = "ROBOTSD_TLS_CERT_FILE", value_name = "FILE")]
    tls_cert_file: Option<PathBuf>,

    /// PEM file of that certificate's private key
    #[arg(long, env = "ROBOTSD_TLS_KEY_FILE", value_name = "FILE")]
    tls_key_file: Option<PathBuf>,

    #[command(flatten)]
    pub forward_proxy: ProxySettings,

    /// Which log lines to write, such as warn or robotsd=debug
    #[arg(long, env = "ROBOTSD_LOG", default_value = "warn,robotsd=info", value_name = "FILTER")]
    pub log: tracing_subscriber::filter::Targets,

    /// How log lines look
    #[arg(long, env = "ROBOTSD_LOG_FORMAT", default_value = "auto", value_name = "FORMAT")]
    pub log_format: LogFormat,

    /// Log a line for each request to the API
    #[arg(long, env = "ROBOTSD_ACCESS_LOG", value_parser = BoolishValueParser::new())]
    pub access_log: bool,
}

/// The value of `retention` that keeps everything.
pub const FOREVER: Millis = Millis::MAX;

impl Settings {
    /// The database to use.
    pub fn database(&self) -> anyhow::Result<DatabaseUrl> {
        match &self.database_url {
            Some(url) => url.trim().parse().map_err(|cause| anyhow!("ROBOTSD_DATABASE_URL is unusable: {cause}")),
            None => {
                let folder = dirs::data_local_dir().context("there is no data folder; set ROBOTSD_DATABASE_URL")?;
                Ok(DatabaseUrl::Sqlite(folder.join("robotsd").join("robotsd.db")))
            }
        }
    }

    /// The API keys. Fails if the service would be open to others without them.
    pub(super) fn keys(&self) -> anyhow::Result<Keys> {
        let mut keys = Keys::default();
        if let Some(path) = &self.api_keys_file {
            let text = read_text(path).context("ROBOTSD_API_KEYS_FILE")?;
            keys.add(&text).map_err(|cause| anyhow!("ROBOTSD_API_KEYS_FILE: {cause}"))?;
            ensure!(!keys.is_empty(), "ROBOTSD_API_KEYS_FILE: {} holds no key", path.display());
        }
        keys.add(self.api_keys.as_deref().unwrap_or_default()).map_err(|cause| anyhow!("ROBOTSD_API_KEYS: {cause}"))?;
        ensure!(keys.is_empty() || !self.no_auth, "ROBOTSD_NO_AUTH contradicts the API keys; drop one of them");
        ensure!(
            !keys.is_empty() || self.no_auth || self.listen.ip().is_loopback(),
            "ROBOTSD_LISTEN is {}, beyond loopback; set ROBOTSD_API_KEYS, or pass --no-auth on a network you trust",
            self.listen,
        );
        Ok(keys)
    }

    /// None if the API is served without TLS.
    pub(super) fn tls_files(&self) -> anyhow::Result<Option<TlsFiles>> {
        match (self.tls_cert_file.clone(), self.tls_key_file.clone()) {
            (Some(certificate), Some(key)) => Ok(Some(TlsFiles { certificate, key })),
            (None, None) => Ok(None),
            _ => bail!("set both ROBOTSD_TLS_CERT_FILE and ROBOTSD_TLS_KEY_FILE, or neither"),
        }
    }

    /// How fetches go out, with at most `max_fetches` at once.
    pub fn fetch_config(&self, lookup: DnsLookup, max_fetches: usize) -> anyhow::Result<FetchConfig> {
        let proxy = self.proxy.as_deref().filter(|proxy| !proxy.is_empty()).map(|proxy| {
            let url = web_url(proxy, None);
            url.context("ROBOTSD_PROXY must be an http:// or https:// URL")
        });
        let extra_roots = self.ca_file.as_ref().map(|path| read_certificates(path).context("ROBOTSD_CA_FILE"));
        Ok(FetchConfig {
            user_agent: self.user_agent.clone(),
            timeout: Duration::from_millis(self.fetch_timeout as u64),
            guard: self.allow_networks.clone().unwrap_or_default(),
            lookup,
            max_lookups: max_fetches,
            proxy: proxy.transpose()?,
            extra_roots: extra_roots.transpose()?.unwrap_or_default(),
        })
    }

    fn crawlers(&self) -> anyhow::Result<Crawlers> {
        self.crawlers_file.as_deref().map_or_else(|| Ok(Crawlers::default()), crawlers_file::read)
    }

    pub(super) fn service_config(&self, budgets: Budgets) -> anyhow::Result<ServiceConfig> {
        Ok(ServiceConfig {
            crawlers: Arc::new(self.crawlers()?),
            lifetimes: self.lifetimes(),
            pacing: PaceConfig { default_delay: self.default_delay, pace_by: self.pace_by },
            retention: Some(self.retention).filter(|&retention| retention != FOREVER),
            permit_retention: self.permit_retention,
            cache_bytes: self.cache_size,
            max_fetches: budgets.max_fetches,
            waiting_bytes: budgets.waiting_bytes,
        })
    }

    fn lifetimes(&self) -> LifetimePolicy {
        LifetimePolicy {
            ttl: self.ttl,
            min_ttl: self.min_ttl,
            retry: self.retry,
            forbidden_denies: self.forbidden == Forbidden::Deny,
        }
    }
}

/// Reads a duration such as `500ms` or `24h` that is within bounds.
pub fn duration<const LEAST: Millis, const MOST: Millis>(text: &str) -> Result<Millis, String> {
    let length = humantime::parse_duration(text).map_err(|_| "write a number and a unit, like 500ms, 30s or 24h")?;
    Millis::try_from(length.as_millis()).ok().filter(|length| (LEAST..=MOST).contains(length)).ok_or_else(|| {
        let [least, most] = [LEAST, MOST].map(|bound| humantime::format_duration(Duration::from_millis(bound as u64)));
        format!("it must be between {least} and {most}")
    })
}

/// A text file that a setting names, without its byte order mark.
pub(super) fn read_text(path: &Path) -> anyhow::Result<String> {
    let bytes = std::fs::read(path).with_context(|| format!("cannot read {}", path.display()))?;
    Ok(encoding_rs::UTF_8.decode(&bytes).0.into_owned())
}

fn retention(text: &str) -> Result<Millis, String> {
    // Someone who means six months would lose all but six minutes of history.
    if text.strip_suffix('m').is_some_and(|count| count.trim().parse::<f64>().is_ok()) {
        return Err("m is ambiguous here; write min or months".into());
    }
    if matches!(text, "forever" | "") { Ok(FOREVER) } else { duration::<1, { 36_525 * DAY }>(text) }
}

fn permit_retention(text: &str) -> Result<PermitRetention, String> {
    if text == "off" {
        return Ok(PermitRetention::Off);
    }
    let length = retention(text).map_err(|cause| format!("{cause}, or write off or forever"))?;
    Ok(if length == FOREVER { PermitRetention::Forever } else { PermitRetention::For(length) })
}

fn cache_size(text: &str) -> Result<u64, String> {
    let size = text.parse::<ByteSize>().ok().filter(|&size| size >= ByteSize::kib(64));
    size.map(|size| size.as_u64()).ok_or("write a size of at least 64KiB, like 256MiB".into())
}

fn networks(text: &str) -> Result<Guard, String> {
    let networks = text.split(',').map(str::trim).filter(|network| !network.is_empty()).map(|network| {
        let single = || network.parse::<std::net::IpAddr>().map(IpNet::from);
        network.parse().or_else(|_| single()).map_err(|_| format!("{network} is not a network like 10.1.0.0/16"))
    });
    networks.collect::<Result<_, _>>().map(Guard::new)
}

pub(super) fn user_agent(text: &str) -> Result<String, String> {
    let is_printable = (1..=512).contains(&text.len()) && text.bytes().all(|byte| matches!(byte, b' '..=b'~'));
    is_printable.then(|| text.to_owned()).ok_or("it must be 1 to 512 printable ASCII characters".into())
}
