//! Fetches sitemaps as a polite crawler would: each request, redirects included, by the rules and at the site's pace.

use std::collections::VecDeque;
use std::fs::File;
use std::io::{Read, Seek};
use std::time::{Duration, Instant};

use anyhow::{Context, bail, ensure};
use foldhash::HashSet;
use reqwest::Method;
use serde::Serialize;
use serde::de::IgnoredAny;
use url::Url;

use super::agent_args::AgentArgs;
use super::answers::why;
use super::client::{Client, Connection};
use super::direct_fetch;
use super::input::decompress;
use super::values::to_duration;
use crate::base::time::{MINUTE, Millis, Moment, SECOND};
use crate::fetch::{DownloadResult, Fetcher};
use crate::formats::robots::Robots;
use crate::formats::url::Target;
use crate::model::decision::Decision;
use crate::model::judge::{self, Caller};
use crate::model::signing::SignatureHeader;

/// The protocol's limit on the entries of one index. It also ends a walk through indexes that never repeat a URL.
const MAX_SITEMAPS: usize = 50_000;
/// Four times the protocol's limit, before and after decompression.
const MAX_SITEMAP_BYTES: u64 = 200 << 20;
const MAX_REDIRECTS: usize = 10;
const FETCH_TIMEOUT: Millis = 2 * MINUTE;
/// The longest that the service lets a call wait. A site whose turn is further off is reported, not waited for.
const MAX_WAIT: Millis = 5 * MINUTE;
/// Without the service, the pace for a file that states none.
const DEFAULT_DELAY: Millis = SECOND;

/// Who says whether and when a request may go out.
pub enum Gatekeeper<'a> {
    /// With `--robots`, which stands for the file of every site.
    File(&'a Robots),
    Service(&'a Connection),
}

/// The sitemaps that are yet to be read. Each is fetched once, however many indexes or redirects lead to it.
pub struct Sitemaps<'a> {
    gatekeeper: Gatekeeper<'a>,
    agent: &'a AgentArgs,
    /// The hosts that the user named, which may be private.
    named_hosts: Vec<String>,
    waiting: VecDeque<Url>,
    seen: HashSet<Url>,
    /// Made at the first fetch, since loading certificates takes longer than checking a short list.
    fetcher: Option<Fetcher>,
    last_fetch_ended: Option<Instant>,
}

pub struct FetchedSitemap {
    /// After redirects.
    pub url: Url,
    /// Decompressed.
    pub bytes: Box<dyn Read>,
}

#[derive(Serialize)]
struct PermitBody<'a> {
    agent: &'a str,
    fallback: &'a [String],
    urls: [&'a str; 1],
    lease_ms: Millis,
    turn_wait_ms: Millis,
}

#[derive(Serialize)]
struct ReleaseBody<'a> {
    permits: [ReleasedPermit<'a>; 1],
}

#[derive(Serialize)]
struct ReleasedPermit<'a> {
    permit: &'a str,
    status: Option<u16>,
    retry_after: Option<&'a str>,
    failed: bool,
}

impl<'a> Sitemaps<'a> {
    pub fn new(gatekeeper: Gatekeeper<'a>, agent: &'a AgentArgs, named_hosts: Vec<String>) -> Self {
        Self {
            gatekeeper,
            agent,
            named_hosts,
            waiting: VecDeque::new(),
            seen: HashSet::default(),
            fetcher: None,
            last_fetch_ended: None,
        }
    }

    pub fn queue(&mut self, url: &str) -> anyhow::Result<()> {
        Target::parse(url)?;
        let mut url = Url::parse(url)?;
        url.set_fragment(None);
        ensure!(self.seen.len() <= MAX_SITEMAPS, "there are more than 50,000 sitemaps; check the indexes one by one");
        if self.seen.insert(url.clone()) {
            self.waiting.push_back(url);
        }
        Ok(())
    }

    pub fn is_empty(&self) -> bool {
        self.waiting.is_empty()
    }

    pub fn next_url(&mut self) -> Option<Url> {
        self.waiting.pop_front()
    }

    /// Gives nothing if the URL redirects to a sitemap that is read anyway. The body waits in a temporary file, so that
    /// the site's permit is not held while its URLs are judged.
    pub fn fetch(&mut self, first_url: &Url) -> anyhow::Result<Option<FetchedSitemap>> {
        let mut file = tempfile::tempfile().context("cannot make a temporary file; check TMPDIR")?;
        let mut url = first_url.clone();
        let mut hops = Vec::new();
        loop {
            let download = self.request(&url, &mut file)?;
            let Some(next) = download.redirect else {
                ensure!(download.status == 200, "the site answers {}", download.status);
                file.rewind()?;
                let bytes = Box::new(Bounded(decompress(file)?.take(MAX_SITEMAP_BYTES + 1)));
                return Ok(Some(FetchedSitemap { url, bytes }));
            };
            hops.push(url);
            ensure!(hops.len() <= MAX_REDIRECTS && !hops.contains(&next), "its redirects do not end");
            if !self.seen.insert(next.clone()) {
                return Ok(None);
            }
            url = next;
        }
    }

    fn request(&mut self, url: &Url, file: &mut File) -> anyhow::Result<DownloadResult> {
        match self.gatekeeper {
            Gatekeeper::File(robots) => {
                self.wait_for_turn(robots, url)?;
                let download = self.download(url, &[], file);
                self.last_fetch_ended = Some(Instant::now());
                download
            }
            Gatekeeper::Service(connection) => {
                let client = connection.open_waiting(to_duration(MAX_WAIT))?;
                let granted = self.take_permit(&client, url)?;
                let permit = granted.permit.ok_or_else(|| client.not_robotsd("an allow without a permit"))?;
                let download = self.download(url, &granted.headers.unwrap_or_default(), file);
                release(&client, &permit, download.as_ref().ok());
                download
            }
        }
    }

    fn download(
        &mut self,
        url: &Url,
        signature: &[SignatureHeader],
        file: &mut File,
    ) -> anyhow::Result<DownloadResult> {
        let fetcher = match &mut self.fetcher {
            Some(fetcher) => fetcher,
            none => none.insert(direct_fetch::fetcher(&self.named_hosts, to_duration(FETCH_TIMEOUT))?),
        };
        Ok(direct_fetch::block_on(fetcher.download(url, signature, file, MAX_SITEMAP_BYTES))??)
    }

    /// The purpose is left out: it is that of the pages, and the sitemap is only read for their URLs.
    fn wait_for_turn(&self, robots: &Robots, url: &Url) -> anyhow::Result<()> {
        let caller = Caller { purpose: None, ..self.agent.caller()? };
        let decision = allowed(judge::evaluate(&caller, robots, &Target::parse(url.as_str())?, Moment::now()))?;
        let delay = decision.crawl_delay_ms.unwrap_or(DEFAULT_DELAY);
        let wait =
            self.last_fetch_ended.map_or(Duration::ZERO, |ended| to_duration(delay).saturating_sub(ended.elapsed()));
        ensure!(wait <= to_duration(MAX_WAIT), "the site asks for more than 5 minutes between requests");
        std::thread::sleep(wait);
        Ok(())
    }

    fn take_permit(&self, client: &Client, url: &Url) -> anyhow::Result<Decision> {
        let body = PermitBody {
            agent: &self.agent.agent,
            fallback: &self.agent.fallback,
            urls: [url.as_str()],
            lease_ms: FETCH_TIMEOUT + 10 * SECOND,
            turn_wait_ms: MAX_WAIT,
        };
        allowed(client.batch("/v1/permits", &body, 1)?.remove(0))
    }
}

fn allowed(decision: Decision) -> anyhow::Result<Decision> {
    if !decision.allowed {
        bail!("the agent may not fetch it: {}", why(&decision));
    }
    Ok(decision)
}

/// A permit that cannot be released ends with its lease, so that is no reason to drop the sitemap.
fn release(client: &Client, permit: &str, download: Option<&DownloadResult>) {
    let released = ReleasedPermit {
        permit,
        status: download.map(|download| download.status),
        retry_after: download.and_then(|download| download.retry_after.as_deref()),
        failed: download.is_none(),
    };
    let request = client.request(Method::POST, "/v1/permits/release").json(&ReleaseBody { permits: [released] });
    let _ = client.call::<IgnoredAny>(request);
}

/// Fails at the limit, where `Take` alone would look like the end of the file.
struct Bounded<R>(std::io::Take<R>);

impl<R: Read> Read for Bounded<R> {
    fn read(&mut self, buffer: &mut [u8]) -> std::io::Result<usize> {
        match self.0.limit() {
            0 => Err(std::io::Error::other("the sitemap passes the limit of 200 MiB")),
            _ => self.0.read(buffer),
        }
    }
}
