//! Runs a command whose HTTP requests go through the proxy. Only that command trusts the proxy's authority.

mod environment;
mod java;
mod signals;

use std::ffi::OsString;
use std::io::ErrorKind;
use std::net::{SocketAddr, TcpStream, ToSocketAddrs};
use std::process::{Command, ExitCode};
use std::time::Duration;

use anyhow::{Context, ensure};
use clap::{Args, ValueHint};
use reqwest::Method;

use super::client::{self, Client, Connection};
use super::terminal;
use crate::formats::robots::Agent;
use crate::formats::usage::Purpose;
use crate::server::api::ProxyLocation;

const CONNECT_TIMEOUT: Duration = Duration::from_secs(5);

#[derive(Args)]
#[command(about = None, long_about = None, after_help = "Example: robotsd run --agent ExampleBot -- wget -r https://example.com/")]
pub struct Run {
    /// The crawler's name, whose rules apply. The command still sends its own User-Agent
    #[arg(short, long, env = "ROBOTSD_AGENT", value_name = "NAME")]
    agent: String,

    /// What the pages are wanted for. A page that refuses that is withheld
    #[arg(long)]
    purpose: Option<Purpose>,

    /// Where to reach the proxy, if that is not where it listens, as when its port is mapped to another
    #[arg(long, value_name = "HOST:PORT")]
    proxy_address: Option<String>,

    #[command(flatten)]
    connection: Connection,

    /// The command and its arguments
    #[arg(required = true, trailing_var_arg = true, value_hint = ValueHint::CommandWithArguments)]
    command: Vec<OsString>,
}

/// All that a program needs to use the proxy.
struct ProxyLogin {
    address: SocketAddr,
    user: String,
    secret: Option<String>,
    certificate_pem: String,
}

impl ProxyLogin {
    /// Some clients send no user name unless there is a password too.
    fn password(&self) -> &str {
        self.secret.as_deref().unwrap_or("x")
    }
}

impl Run {
    pub fn run(&self) -> anyhow::Result<ExitCode> {
        let user = self.user_name()?;
        let client = self.connection.open()?;
        let login = ProxyLogin {
            address: self.find_proxy(&client)?,
            user,
            secret: client::api_key(),
            certificate_pem: client.text(client.request(Method::GET, "/proxy-ca.pem"))?,
        };
        let mut folder = tempfile::Builder::new();
        #[cfg(unix)]
        folder.permissions(std::os::unix::fs::PermissionsExt::from_mode(0o700));
        let folder = folder.prefix("robotsd-run-").tempdir().context("cannot make a temporary folder")?;

        let mut command = Command::new(&self.command[0]);
        command.args(&self.command[1..]);
        environment::set(&mut command, &login, folder.path()).context("cannot prepare the command's environment")?;
        match signals::run_to_end(&mut command) {
            Ok(code) => Ok(ExitCode::from(code)),
            Err(error) => {
                terminal::error(format_args!("cannot run {}: {error}", self.command[0].display()));
                // The codes that shells use.
                Ok(ExitCode::from(if error.kind() == ErrorKind::NotFound { 127 } else { 126 }))
            }
        }
    }

    fn user_name(&self) -> anyhow::Result<String> {
        let agent = Agent::parse(&self.agent).context("--agent")?;
        ensure!(!agent.name().contains([':', '+']), "--agent: a proxy user name cannot hold : or +");
        Ok(match self.purpose {
            Some(purpose) => format!("{}+{}", agent.name(), purpose.name()),
            None => agent.name().to_owned(),
        })
    }

    /// An address at which the proxy answers. Asking the service also proves the key.
    fn find_proxy(&self, client: &Client) -> anyhow::Result<SocketAddr> {
        let ProxyLocation { listen } = client.call(client.request(Method::GET, "/v1/proxy"))?;
        let listen: SocketAddr = listen.parse().map_err(|_| client.not_robotsd("an unknown reply"))?;
        let place = match &self.proxy_address {
            Some(address) => address.clone(),
            None if listen.ip().is_unspecified() => format!("{}:{}", client.host(), listen.port()),
            None => listen.to_string(),
        };
        let mut addresses = place.to_socket_addrs().with_context(|| format!("cannot find the proxy at {place}"))?;
        addresses.find(|address| TcpStream::connect_timeout(address, CONNECT_TIMEOUT).is_ok()).with_context(|| {
            format!("the proxy does not answer at {place}; open that port, or name another with --proxy-address")
        })
    }
}
