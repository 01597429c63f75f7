//! `robotsd check`: decisions about any number of URLs.

use std::ffi::OsString;
use std::time::Instant;

use anyhow::Context;
use clap::{Args, ValueHint};
use serde::Serialize;

use super::agent_args::AgentArgs;
use super::answers::{Answer, Answers, RowStatus, why};
use super::client::{Client, Connection, Outage};
use super::list::{List, ListArgs, ListField, ListKind, ListRow};
use super::progress::Progress;
use super::robots_file::RobotsSource;
use super::sitemaps::{Gatekeeper, Sitemaps};
use super::table::{Cell, Column};
use super::{Status, terminal, values};
use crate::base::time::{MINUTE, Millis, Moment, SECOND};
use crate::formats::robots::Robots;
use crate::formats::url::Target;
use crate::model::decision::Decision;
use crate::model::judge::{self, Caller};
use crate::server::settings::duration;

/// How long a service that gave no answer is left alone, so that a long list does not wait for it at every batch.
const RETRY: Millis = 5 * SECOND;

const COLUMNS: [Column; 3] = [Column::Left("VERDICT"), Column::Left("URL"), Column::Left("WHY")];

#[derive(Args)]
#[command(after_help = "Exit code: 0 all allowed, 1 some denied, 3 some deferred, 2 an error or a bad line.")]
pub struct CheckCommand {
    /// URLs, or files that list them: lines, tables, sitemaps or crawl logs. By default, or as -, standard input
    #[arg(value_name = "URL|FILE", value_hint = ValueHint::FilePath)]
    urls: Vec<OsString>,

    #[command(flatten)]
    agent: AgentArgs,

    /// Judge every URL by this robots.txt, without the service
    #[arg(long, value_name = "FILE|URL", value_hint = ValueHint::FilePath)]
    robots: Option<RobotsSource>,

    /// Fetch this sitemap or sitemap index, by the rules and at the site's pace, and judge its URLs
    #[arg(long, value_name = "URL", value_hint = ValueHint::Url)]
    sitemap: Vec<String>,

    #[command(flatten)]
    list: ListArgs,

    /// How long to wait for sites that the service has yet to fetch
    #[arg(long, default_value = "1m", value_parser = duration::<0, { 5 * MINUTE }>, value_name = "DURATION")]
    wait: Millis,

    /// Print one JSON object for each URL
    #[arg(long)]
    json: bool,

    #[command(flatten)]
    connection: Connection,
}

#[derive(Serialize)]
struct CheckBody<'a> {
    #[serde(flatten)]
    agent: &'a AgentArgs,
    urls: &'a [String],
    wait_ms: Millis,
}

#[derive(Serialize)]
struct CheckedUrl {
    url: String,
    #[serde(flatten)]
    decision: Decision,
}

/// A deferral in the service's stead. Only clients have its reason.
#[derive(Serialize)]
struct Unanswered {
    url: String,
    verdict: &'static str,
    allowed: bool,
    reason: &'static str,
    retry_after_ms: Millis,
}

enum DecisionSource<'a> {
    File(&'a Robots),
    Service { client: Client, failed_at: Option<Instant> },
}

impl CheckCommand {
    pub fn run(self) -> anyhow::Result<Status> {
        let caller = self.agent.caller()?;
        let robots = match &self.robots {
            Some(file) => Some(file.parse(&file.read()?)),
            None => None,
        };
        let mut judge = match &robots {
            Some(robots) => DecisionSource::File(robots),
            None => DecisionSource::Service {
                client: self.connection.open_waiting(values::to_duration(self.wait))?,
                failed_at: None,
            },
        };
        let list = List::of_arguments(ListKind::Urls, &self.list, &self.urls);
        let list = list.with_sitemaps(self.sitemaps(robots.as_ref())?).or_stdin()?;
        let mut answers = Answers::new(COLUMNS, self.json);
        let progress = list.progress();
        let answer_batch = |urls: Vec<String>| match self.decide(&mut judge, &caller, &urls, &progress)? {
            Some(decisions) => {
                let checked = urls.into_iter().zip(decisions).map(|(url, decision)| CheckedUrl { url, decision });
                answers.print(checked, &progress)
            }
            None => answers.print(urls.into_iter().map(Unanswered::new), &progress),
        };
        let reading = list.read(&progress, valid_url, answer_batch)?;
        drop(progress);
        Ok(answers.finish().max(reading))
    }

    fn sitemaps<'a>(&'a self, robots: Option<&'a Robots>) -> anyhow::Result<Sitemaps<'a>> {
        let mut named_hosts: Vec<String> =
            self.robots.iter().filter_map(RobotsSource::host).map(str::to_owned).collect();
        for url in &self.sitemap {
            let target = Target::parse(url).context("--sitemap takes a URL; give a file as a plain argument")?;
            named_hosts.push(target.host().to_owned());
        }
        let gatekeeper = robots.map_or(Gatekeeper::Service(&self.connection), Gatekeeper::File);
        let mut sitemaps = Sitemaps::new(gatekeeper, &self.agent, named_hosts);
        self.sitemap.iter().try_for_each(|url| sitemaps.queue(url))?;
        Ok(sitemaps)
    }

    /// Gives nothing while the service is unavailable.
    fn decide(
        &self,
        judge: &mut DecisionSource<'_>,
        caller: &Caller,
        urls: &[String],
        progress: &Progress,
    ) -> anyhow::Result<Option<Vec<Decision>>> {
        let (client, failed_at) = match judge {
            DecisionSource::File(robots) => {
                let now = Moment::now();
                let decide = |url: &String| Ok(judge::evaluate(caller, robots, &Target::parse(url)?, now));
                return urls.iter().map(decide).collect::<anyhow::Result<_>>().map(Some);
            }
            DecisionSource::Service { failed_at: Some(time), .. } if time.elapsed() < values::to_duration(RETRY) => {
                return Ok(None);
            }
            DecisionSource::Service { client, failed_at } => (client, failed_at),
        };
        let body = CheckBody { agent: &self.agent, urls, wait_ms: self.wait };
        match client.batch("/v1/check", &body, urls.len()) {
            Err(error) if error.is::<Outage>() => {
                if failed_at.is_none() {
                    progress.suspend(|| terminal::error(error));
                }
                *failed_at = Some(Instant::now());
                Ok(None)
            }
            result => {
                *failed_at = None;
                result.map(Some)
            }
        }
    }
}

fn valid_url(row: &ListRow) -> anyhow::Result<String> {
    let url = row.get(ListField::Url).unwrap_or_default();
    Target::parse(url)?;
    Ok(url.to_owned())
}

impl Answer<3> for CheckedUrl {
    fn status(&self) -> RowStatus {
        self.decision.verdict.into()
    }

    fn cells(&self) -> [Cell; 3] {
        [self.status().cell(), Cell::new(&self.url), Cell::new(why(&self.decision))]
    }
}

impl Unanswered {
    fn new(url: String) -> Self {
        Self { url, verdict: "defer", allowed: false, reason: "service_unavailable", retry_after_ms: RETRY }
    }
}

impl Answer<3> for Unanswered {
    fn status(&self) -> RowStatus {
        RowStatus::Deferred
    }

    fn cells(&self) -> [Cell; 3] {
        [self.status().cell(), Cell::new(&self.url), Cell::new("service unavailable")]
    }
}
