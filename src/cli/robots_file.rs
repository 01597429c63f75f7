//! A robots.txt that the user names: a file, or a URL that is fetched without the service.

use std::ffi::OsString;
use std::fmt;
use std::time::Duration;

use anyhow::{Context, bail};

use super::input::Input;
use super::progress::Progress;
use super::{direct_fetch, terminal};
use crate::formats::robots::{MAX_FILE_BYTES, Robots};
use crate::formats::url::Target;
use crate::model::attempt::Reply;

const TIMEOUT: Duration = Duration::from_secs(15);

#[derive(Clone)]
pub enum RobotsSource {
    Local(Input),
    /// A URL whose path ends in `.txt` is the file. Any other stands for its site's.
    Remote(Target<'static>),
}

impl From<OsString> for RobotsSource {
    fn from(argument: OsString) -> Self {
        let remote = argument.to_str().and_then(|text| Target::parse(text).ok()).map(Target::into_owned);
        remote.map_or_else(|| Self::Local(argument.into()), Self::Remote)
    }
}

impl RobotsSource {
    /// Its bytes. Those of a file that goes on past the size limit are one more than the limit.
    pub fn read(&self) -> anyhow::Result<Vec<u8>> {
        match self {
            Self::Local(input) => input.read_past(MAX_FILE_BYTES),
            Self::Remote(target) => {
                download(&self.to_string(), target.host()).with_context(|| format!("cannot fetch {self}"))
            }
        }
    }

    /// The host that it is fetched from.
    pub fn host(&self) -> Option<&str> {
        match self {
            Self::Local(_) => None,
            Self::Remote(target) => Some(target.host()),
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
    let fetcher = direct_fetch::fetcher(&[host.to_owned()], TIMEOUT)?;
    let attempt = direct_fetch::block_on(fetcher.fetch(url, None))?;
    let status = attempt.evidence.status.unwrap_or_default();
    match attempt.result? {
        Reply::File { mut body, truncated } => {
            body.extend(truncated.then_some(b' '));
            Ok(body)
        }
        _ => bail!("the site answers {status}, so crawlers take it to have no rules"),
    }
}

impl fmt::Display for RobotsSource {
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
