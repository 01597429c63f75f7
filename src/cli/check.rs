//! `robotsd check`: decisions about any number of URLs.

use std::ffi::OsString;
use std::time::{Duration, Instant};

use clap::{Args, ValueHint};
use serde::Serialize;
use serde_json::json;

use super::agent_args::AgentArgs;
use super::answers::{Answer, Answers, RowStatus, why};
use super::client::{Client, Connection, Outage};
use super::list::{Kind, List};
use super::progress::Progress;
use super::robots_file::RobotsFile;
use super::table::{Cell, Column};
use super::{Status, terminal};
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
pub struct Check {
    /// URLs, or files that list them. By default, or as -, standard input
    #[arg(value_name = "URL|FILE", value_hint = ValueHint::FilePath)]
    urls: Vec<OsString>,

    #[command(flatten)]
    agent: AgentArgs,

    /// Judge every URL by this robots.txt, without the service
    #[arg(long, value_name = "FILE|URL", value_hint = ValueHint::FilePath)]
    robots: Option<RobotsFile>,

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

enum Judge {
    File(Robots),
    Service { client: Client, failed_at: Option<Instant> },
}

impl Check {
    pub fn run(self) -> anyhow::Result<Status> {
        let caller = self.agent.caller()?;
        let list = List::of_arguments(Kind::Urls, &self.urls)?;
        let mut judge = match &self.robots {
            Some(file) => Judge::File(file.parse(&file.read()?)),
            None => Judge::Service { client: self.connection.open_waiting(millis(self.wait))?, failed_at: None },
        };
        let mut answers = Answers::new(COLUMNS, self.json);
        let progress = list.progress();
        let url = |[url]: [String; 1]| Ok(Target::parse(&url).map(drop).map(|()| url)?);
        let reading =
            list.read(&progress, url, |urls| match self.decide(&mut judge, &caller, &urls, &progress)? {
                Some(decisions) => answers.print(
                    urls.into_iter().zip(decisions).map(|(url, decision)| CheckedUrl { url, decision }),
                    &progress,
                ),
                None => answers.print(urls.into_iter().map(Unanswered::new), &progress),
            })?;
        drop(progress);
        Ok(answers.finish().max(reading))
    }

    /// Gives nothing while the service is unavailable.
    fn decide(
        &self,
        judge: &mut Judge,
        caller: &Caller,
        urls: &[String],
        progress: &Progress,
    ) -> anyhow::Result<Option<Vec<Decision>>> {
        let (client, failed_at) = match judge {
            Judge::File(robots) => {
                let now = Moment::now();
                let decide = |url: &String| Ok(judge::evaluate(caller, robots, &Target::parse(url)?, now));
                return urls.iter().map(decide).collect::<anyhow::Result<_>>().map(Some);
            }
            Judge::Service { failed_at: Some(time), .. } if time.elapsed() < millis(RETRY) => return Ok(None),
            Judge::Service { client, failed_at } => (client, failed_at),
        };
        match client.batch("/v1/check", &self.agent.request(json!({"urls": urls, "wait_ms": self.wait})), urls.len()) {
            Err(error) if error.is::<Outage>() => {
                if failed_at.replace(Instant::now()).is_none() {
                    progress.suspend(|| terminal::error(error));
                }
                Ok(None)
            }
            result => {
                *failed_at = None;
                result.map(Some)
            }
        }
    }
}

fn millis(length: Millis) -> Duration {
    Duration::from_millis(length.unsigned_abs())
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
