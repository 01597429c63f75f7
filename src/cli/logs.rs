//! `robotsd logs`: the crawlers in a site's access logs.

use anyhow::ensure;
use clap::{Args, ValueHint};
use console::Color;
use indicatif::{HumanBytes, HumanCount};
use serde::Serialize;

use super::input::Input;
use super::progress::Progress;
use super::robots_file::RobotsSource;
use super::table::Column::{Left, Right};
use super::table::{Cell, Table};
use super::{Status, terminal, values};
use crate::formats::robots::Robots;
use crate::owner::directory;
use crate::owner::logs::{AgentTraffic, LogAudit, LogReport, UnreadableLine};

#[derive(Args)]
pub struct Logs {
    /// Access logs in the combined, W3C, JSON or a load balancer's format, plain, gzip or zstd. By default, or as -, standard input
    #[arg(value_name = "LOG", value_hint = ValueHint::FilePath)]
    logs: Vec<Input>,

    /// The site's robots.txt
    #[arg(long, value_name = "FILE|URL", value_hint = ValueHint::FilePath)]
    robots: RobotsSource,

    /// The times are those at which requests began, as Apache logs them. By default they may be the ends, as in nginx
    #[arg(long)]
    start_times: bool,

    /// Print lines to append to the robots.txt, in place of the table
    #[arg(long)]
    suggest: bool,

    /// Print the report as JSON
    #[arg(long)]
    json: bool,
}

#[derive(Serialize)]
struct JsonReport<'a> {
    #[serde(flatten)]
    report: &'a LogReport,
    #[serde(skip_serializing_if = "Option::is_none")]
    suggestion: Option<String>,
}

impl Logs {
    pub fn run(self) -> anyhow::Result<Status> {
        let logs = if self.logs.is_empty() { vec![Input::piped("a log")?] } else { self.logs };
        let is_twice = matches!(self.robots, RobotsSource::Local(Input::Stdin)) && logs.contains(&Input::Stdin);
        ensure!(!is_twice, "standard input cannot be both the robots.txt and a log; name a file for one");
        let robots_txt = self.robots.read()?;
        let report = &audit(&self.robots.parse(&robots_txt), &logs, self.start_times)?;
        let suggestion = self.suggest.then(|| report.suggest(&robots_txt)).transpose()?;
        if self.json {
            return terminal::print(terminal::json_line(&JsonReport { report, suggestion })).map(|()| Status::Yes);
        }
        match suggestion.as_deref() {
            Some("") => terminal::note("No crawler is at fault, so there is nothing to add."),
            Some(lines) => terminal::print_robots_txt(lines)?,
            None => terminal::print(render(report))?,
        }
        if report.unreadable_lines > 0 {
            terminal::note(format_args!(
                "Skipped {} in no known format:",
                values::count(report.unreadable_lines, "line")
            ));
        }
        for UnreadableLine { log, line, text } in &report.first_unreadable {
            terminal::note(format_args!("  {log}:{line}: {text}"));
        }
        Ok(Status::Yes)
    }
}

fn audit(robots: &Robots, logs: &[Input], start_times: bool) -> anyhow::Result<LogReport> {
    // The logs are read side by side, and a few years of daily ones pass the usual limit. Failing shows on opening.
    let _ = rlimit::increase_nofile_limit(logs.len() as u64 + 64);
    let progress = Progress::reading(logs);
    let mut audit = LogAudit::new(robots);
    if start_times {
        audit.take_times_as_starts();
    }
    for log in logs {
        audit.add(&log.to_string(), log.open(&progress)?);
    }
    Ok(audit.run()?)
}

fn render(report: &LogReport) -> String {
    let [requests, bytes, disallowed, too_soon, peak] =
        ["REQUESTS", "BYTES", "DISALLOWED", "TOO SOON", "PEAK/S"].map(Right);
    let mut table = Table::new([Left("AGENT"), requests, bytes, disallowed, too_soon, peak, Left("KIND")]);
    let mut text = table.render(report.agents.iter().map(row));
    text += if text.is_empty() { "" } else { "\n" };
    let at_fault = report.agents.iter().filter(|traffic| traffic.disallowed + traffic.too_soon > 0).count();
    let crawlers = values::count(report.agents.len() as u64, "crawler");
    text += &format!("{crawlers}, of which {} ignored the file. ", HumanCount(at_fault as u64));
    text += &format!("{} came from browsers or without a name.\n", values::count(report.unnamed_requests, "request"));
    if report.untracked_requests > 0 {
        text += &format!("Rare crawlers with {} are left out.\n", values::count(report.untracked_requests, "request"));
    }
    text
}

fn row(traffic: &AgentTraffic) -> [Cell; 7] {
    let fault = |count: u64| Cell::new(HumanCount(count)).colored((count > 0).then_some(Color::Red));
    [
        Cell::new(&traffic.agent),
        Cell::new(HumanCount(traffic.requests)),
        Cell::new(HumanBytes(traffic.bytes)),
        fault(traffic.disallowed),
        fault(traffic.too_soon),
        Cell::new(HumanCount(traffic.peak_per_second)),
        Cell::optional(directory::find(&traffic.agent).map(|known| values::name(known.category))),
    ]
}
