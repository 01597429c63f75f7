//! `robotsd diff`: what changed between two versions of a file.

use anyhow::bail;
use clap::{Args, ValueHint};
use console::{Style, style};
use reqwest::Method;
use serde::Serialize;

use super::Status;
use super::client::{Client, Connection};
use super::terminal::{self, escape_controls};
use crate::formats::url::{Origin, UrlError};
use crate::service::history::{Diff, FetchView};

#[derive(Args)]
pub struct Changes {
    /// Any URL of a site, for its latest version, or the ID of a fetch in `robotsd history`
    #[arg(value_parser = Subject::parse, value_name = "URL|ID", value_hint = ValueHint::Url)]
    subject: Subject,

    /// With a URL, the file of this listed crawler. By default, the one that other agents share
    #[arg(short, long, value_name = "NAME")]
    agent: Option<String>,

    /// Print the differences as JSON
    #[arg(long)]
    json: bool,

    #[command(flatten)]
    connection: Connection,
}

#[derive(Clone)]
enum Subject {
    Latest(Origin),
    Fetch(i64),
}

impl Subject {
    fn parse(text: &str) -> Result<Self, UrlError> {
        text.parse().map(Self::Fetch).or_else(|_| Origin::parse(text).map(Self::Latest))
    }
}

#[derive(Serialize)]
struct FileQuery<'a> {
    url: &'a str,
    agent: Option<&'a str>,
}

impl Changes {
    pub fn run(self) -> anyhow::Result<Status> {
        let client = self.connection.open()?;
        let id = match &self.subject {
            Subject::Fetch(id) => *id,
            Subject::Latest(origin) => latest_answer(&client, origin, self.agent.as_deref())?,
        };
        let diff: Diff = client.call(client.request(Method::GET, &format!("/v1/fetches/{id}/diff")))?;
        if matches!(self.subject, Subject::Fetch(_)) && diff.changed == Some(false) && !self.json {
            terminal::note(format_args!("Fetch {id} changed nothing. This is the last change before it."));
        }
        terminal::print(if self.json { terminal::json_line(&diff) } else { render(&diff) })?;
        Ok(Status::Yes)
    }
}

/// The last fetch that got a definite answer.
fn latest_answer(client: &Client, origin: &Origin, agent: Option<&str>) -> anyhow::Result<i64> {
    let query = FileQuery { url: origin.as_str(), agent };
    for page in client.pages::<FetchView>("/v1/fetches", &query, usize::MAX) {
        if let Some(record) = page?.iter().find(|record| record.definite) {
            return Ok(record.id);
        }
    }
    bail!("no version of {origin}/robots.txt is on record; `robotsd check` has the service fetch it")
}

fn render(diff: &Diff) -> String {
    let mut text = String::new();
    // A lone CR ends a line of robots.txt, and so one of the diff.
    for (index, line) in diff.text.split(['\n', '\r']).filter(|line| !line.is_empty()).enumerate() {
        let look = match line.as_bytes()[0] {
            _ if index < 2 => Style::new().bold(),
            b'+' => Style::new().green(),
            b'-' => Style::new().red(),
            b'@' => Style::new().cyan(),
            _ => Style::new(),
        };
        text += &format!("{}\n", look.apply_to(escape_controls(&line.replace('\t', " "))));
    }
    let comparison = &diff.comparison;
    let remarks = [
        (diff.previous_fetch_id.is_none(), "This is the first version on record."),
        (!diff.rules_changed, "No crawler is told anything new."),
        (comparison.reservations_changed, "The reservations changed."),
        (comparison.incomplete, "The files are too large to compare for every agent."),
    ];
    let remarks = remarks.into_iter().filter_map(|(applies, remark)| applies.then_some(remark));
    text += if text.is_empty() { "" } else { "\n" };
    for line in comparison.agents.iter().map(|change| change.summary.as_str()).chain(remarks) {
        text += &format!("{}\n", style(escape_controls(line)).bold());
    }
    text
}
