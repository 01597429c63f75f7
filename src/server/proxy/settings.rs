//! The settings of `robotsd serve` that concern the proxy.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::time::Duration;

use anyhow::{Context, ensure};
use clap::builder::BoolishValueParser;
use clap::{ArgAction, Args};

use super::ProxyConfig;
use crate::base::time::{HOUR, MINUTE, Millis};
use crate::server::settings::duration;

#[derive(Args, Clone)]
#[command(about = None, long_about = None)]
pub struct ProxySettings {
    /// Also be a forward proxy on this address, such as 127.0.0.1:9310. Beyond loopback it needs API keys
    #[arg(long, env = "ROBOTSD_PROXY_LISTEN", value_name = "IP:PORT")]
    proxy_listen: Option<SocketAddr>,

    /// How long the proxy holds a request that has to wait for its turn
    #[arg(long, env = "ROBOTSD_PROXY_WAIT", default_value = "20s", value_parser = duration::<0, { 5 * MINUTE }>, value_name = "DURATION")]
    proxy_wait: Millis,

    /// How long a client of the proxy, or a site, may be silent
    #[arg(long, env = "ROBOTSD_PROXY_TIMEOUT", default_value = "30s", value_parser = duration::<1, HOUR>, value_name = "DURATION")]
    proxy_timeout: Millis,

    /// PEM file of the proxy's certificate authority and its key, made if missing. By default, in your data folder
    #[arg(long, env = "ROBOTSD_PROXY_CA_FILE", value_name = "FILE")]
    proxy_ca_file: Option<PathBuf>,

    /// Whether a browser may load a page's subresources through the proxy without the default delay
    #[arg(long, env = "ROBOTSD_PROXY_SUBRESOURCES", default_value = "on", value_parser = BoolishValueParser::new(), action = ArgAction::Set, hide_possible_values = true, value_name = "on|off")]
    proxy_subresources: bool,
}

impl ProxySettings {
    pub fn is_on(&self) -> bool {
        self.proxy_listen.is_some()
    }

    /// None if the proxy is off. Fails if it would be open to others: `--no-auth` does not apply to it.
    pub(in crate::server) fn config(&self, has_keys: bool) -> anyhow::Result<Option<ProxyConfig>> {
        let Some(listen) = self.proxy_listen else { return Ok(None) };
        ensure!(
            has_keys || listen.ip().is_loopback(),
            "ROBOTSD_PROXY_LISTEN is {listen}, beyond loopback; set ROBOTSD_API_KEYS, since anyone could use the proxy"
        );
        let ca_file = match &self.proxy_ca_file {
            Some(path) => path.clone(),
            None => {
                let folder = dirs::data_local_dir().context("there is no data folder; set ROBOTSD_PROXY_CA_FILE")?;
                folder.join("robotsd").join("proxy-ca.pem")
            }
        };
        Ok(Some(ProxyConfig {
            listen,
            ca_file,
            wait: Duration::from_millis(self.proxy_wait as u64),
            timeout: Duration::from_millis(self.proxy_timeout as u64),
            subresources: self.proxy_subresources,
        }))
    }
}
