//! A robots.txt that the user names: a file, or a URL that is fetched without the service.

use std::ffi::OsString;
use std::fmt;
use std::time::Duration;

use anyhow::{Context, bail};
use ipnet::IpNet;

use super::input::Input;
use super::progress::Progress;
use super::terminal;
use crate::fetch::{self, FetchConfig, Fetcher, Guard};
use crate::formats::robots::{MAX_FILE_BYTES, Robots};
use crate::formats::url::Target;
use crate::model::attempt::Reply;

const TIMEOUT: Duration = Duration::from_secs(15);

#[derive(Clone)]
pub enum RobotsFile {
    Local(Input),
    /// A URL whose path ends in `.txt` is the file. Any other stands for its site's.
    Remote(Target<'static>),
}

impl From<OsString> for RobotsFile {
    fn from(argument: OsString) -> Self {
        let remote = argument.to_str().and_then(|text| Target::parse(text).ok()).map(Target::into_owned);
        remote.map_or_else(|| Self::Local(argument.into()), Self::Remote)
    }
}

impl RobotsFile {
    /// Its bytes. Those of a file that goes on past the size limit are one more than the limit.
    pub fn read(&self) -> anyhow::Result<Vec<u8>> {
        match self {
            Self::Local(input) => input.read_past(MAX_FILE_BYTES),
            Self::Remote(target) => {
                download(&self.to_string(), target.host()).with_context(|| format!("cannot fetch {self}"))
            }
        }
    }

    /// Parses its bytes. A wrong or empty file would allow everything, so that is pointed out.
    pub fn parse(&self, bytes: &[u8]) -> Robots {
        let robots = Robots::parse(bytes);
        if robots.names().next().is_none() {
            terminal::note(format_args!("{self} has no User-agent line, so it allows everything."));
        }
        robots
    }
}

fn download(url: &str, host: &str) -> anyhow::Result<Vec<u8>> {
    let _progress = Progress::new(None);
    // The user may name a private host, such as a staging site. A site may not redirect to one.
    let lookup = fetch::system_lookup();
    let named = fetch::localhost(host).or_else(|| lookup(host.trim_matches(['[', ']'])).ok()).unwrap_or_default();
    let egress = FetchConfig {
        user_agent: fetch::USER_AGENT.into(),
        timeout: TIMEOUT,
        guard: Guard::new(named.into_iter().map(IpNet::from).collect()),
        lookup,
        max_lookups: 1,
        proxy: None,
        extra_roots: Vec::new(),
    };
    let fetcher = Fetcher::new(egress)?;
    let attempt =
        tokio::runtime::Builder::new_current_thread().enable_all().build()?.block_on(fetcher.fetch(url, None));
    let status = attempt.evidence.status.unwrap_or_default();
    match attempt.result? {
        Reply::File { mut body, truncated } => {
            body.extend(truncated.then_some(b' '));
            Ok(body)
        }
        _ => bail!("the site answers {status}, so crawlers take it to have no rules"),
    }
}

impl fmt::Display for RobotsFile {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Local(input) => input.fmt(f),
            Self::Remote(target) if target.path().split('?').next().is_some_and(|path| path.ends_with(".txt")) => {
                target.fmt(f)
            }
            Self::Remote(target) => write!(f, "{}/robots.txt", target.origin()),
        }
    }
}
