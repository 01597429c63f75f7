//! The page that explains an archive to a reader who does not know robotsd.

use super::files::{FileHistory, FileVersion};
use super::visits::{AgentVisits, Visits};
use crate::base::time::Moment;
use crate::cli::html::Html;
use crate::cli::overrides;
use crate::cli::report::overview::{Overview, refused_by, write_limits, write_method};
use crate::cli::report::rows::number;
use crate::cli::table::Column::{Left, Right};
use crate::cli::values::{self, clock};
use crate::model::overrides::Override;

const CONTENTS: [[&str; 2]; 7] = [
    [
        "visits.csv",
        "Each permitted request, for a spreadsheet. Its fetch_id names the fetch of robots.txt that it rested on",
    ],
    ["visits.jsonl", "The same, with every field on record"],
    ["files/", "Each version of robots.txt and tdmrep.json, byte for byte, named for a fetch that got it"],
    ["changes/", "The lines that changed from one version to the next"],
    ["fetches.jsonl", "Each fetch of those files, with its time, address, status, headers and SHA-256"],
    ["overrides.jsonl", "The overrides, with every field on record"],
    ["daily-totals.csv", "The permitted and refused requests of each day"],
];

pub struct Summary<'a> {
    pub host: &'a str,
    pub since: Option<Moment>,
    pub visits: Visits,
    pub files: Vec<FileHistory>,
    pub overrides: Vec<Override>,
    pub overview: Overview,
    /// The ways in which the record falls short of the period.
    pub limits: Vec<String>,
}

impl Summary<'_> {
    /// What the archive holds, in one line.
    pub fn counts(&self) -> String {
        let versions = || self.files.iter().flat_map(|file| &file.versions);
        let counts = [
            values::count(self.visits.total(), "visit"),
            values::count(versions().filter(|version| version.entry.is_some()).count() as u64, "file"),
            values::count(versions().filter(|version| version.change.is_some()).count() as u64, "change"),
            values::count(self.overrides.len() as u64, "override"),
        ];
        counts.join(", ")
    }

    pub fn render(&self) -> Html {
        Html::page(&format!("Our crawlers and {}", self.host), |html| {
            let since = self.since.map_or("the start of the record".into(), clock);
            let until = clock(self.visits.whole_until);
            html.markup(r#"<p class="period">"#).text(format_args!("From {since} to {until}. All times are in UTC. "));
            html.text("Every scheme and port is covered, with and without www., but no other subdomain.").close("p");
            write_limits(html, &self.limits);
            self.overview.write_figures(html);
            self.write_visits(html);
            self.overview.write_charts(html);
            self.write_files(html);
            self.write_overrides(html);
            html.element("h2", "In this archive");
            html.table([Left("Name"), Left("Holds")], CONTENTS.map(|row| row.map(str::to_owned)));
            write_method(html);
        })
    }

    fn write_visits(&self, html: &mut Html) {
        html.element("h2", "Our visits");
        let listed = self.visits.total() as i64;
        if listed == 0 {
            html.element("p", "No single visit is on record for this period.");
        } else {
            let row = |(agent, visits): (&String, &AgentVisits)| {
                [agent.clone(), number(visits.count as i64), clock(visits.first), clock(visits.last)]
            };
            let columns = [Left("Crawler"), Right("Visits"), Left("First"), Left("Last")];
            html.table(columns, self.visits.by_agent.iter().map(row));
        }
        let sum = &self.overview.sum;
        if sum.permits != listed {
            let text = format!(
                "The daily totals count {} permitted requests, and the list has {}. Totals cover whole days, and \
                 outlast the records of single visits.",
                number(sum.permits),
                number(listed)
            );
            html.element("p", text);
        }
        if !sum.refused.is_empty() {
            html.element("p", format_args!("Our crawlers were refused by {}.", refused_by(sum)));
        }
    }

    fn write_files(&self, html: &mut Html) {
        html.element("h2", "The site's files");
        if self.files.is_empty() {
            html.element("p", "No fetch of this site's files is on record up to the end of the period.");
            return;
        }
        let explanation = "These are the versions that we had, starting with the last one fetched before the period. \
            A site may change a file between two fetches. In a change, * stands for every crawler that the file does \
            not name. tdmrep.json, in which a site can reserve its rights against text and data mining, is fetched \
            only for a crawler that names its purpose.";
        html.element("p", explanation);
        for file in &self.files {
            html.element("h3", &file.url);
            if !file.versions.is_empty() {
                let columns = [Left("Fetched"), Left("Last confirmed"), Left("File"), Left("Change")];
                html.table(columns, file.versions.iter().map(version_row));
            }
            if file.failures > 0 || file.versions.is_empty() {
                let failures = values::count(file.failures, "attempt");
                html.element("p", format_args!("{failures} to fetch it failed in the period."));
            }
        }
    }

    fn write_overrides(&self, html: &mut Html) {
        html.element("h2", "Our overrides");
        if self.overrides.is_empty() {
            html.element("p", "No override on record covered this site in the period or since.");
            return;
        }
        html.element("p", "An override is an instruction of our own that comes before robots.txt, such as an opt-out.");
        let row = |made: &Override| {
            let remark = if made.created_at > self.visits.whole_until { " (after the period)" } else { "" };
            [
                format!("{}: {}", made.id, overrides::action(made)),
                overrides::covers(made),
                clock(made.created_at) + remark,
                made.end().map_or("no end".into(), clock),
                made.note.clone(),
            ]
        };
        let columns = [Left("Override"), Left("Covers"), Left("From"), Left("Until"), Left("Note")];
        html.table(columns, self.overrides.iter().map(row));
    }
}

fn version_row(version: &FileVersion) -> [String; 4] {
    let record = &version.first;
    let status = record.status.map_or(String::new(), |status| format!(" (HTTP {status})"));
    let mut file = version.entry.clone().unwrap_or_else(|| format!("No file{status}"));
    if let Some(redirect) = record.details.redirects.last() {
        file += &format!(", after a redirect to {}", redirect.url);
    }
    if record.truncated {
        file += ", cut at 2 MiB";
    }
    let change = match &version.change {
        None => "-".to_owned(),
        Some(diff) if !diff.rules_changed => "No crawler is told anything new".into(),
        Some(diff) => {
            let mut changes: Vec<&str> = diff.comparison.agents.iter().map(|agent| agent.summary.as_str()).collect();
            changes.extend(diff.comparison.reservations_changed.then_some("The reservations changed"));
            changes.extend(diff.comparison.incomplete.then_some("Too large to compare for every crawler"));
            changes.join(". ")
        }
    };
    [clock(record.fetched_at), clock(version.last_confirmed), file, change]
}
