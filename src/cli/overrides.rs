//! `robotsd override`: adds, lists and ends overrides.

use std::path::Path;

use anyhow::{Context, ensure};
use clap::{ArgGroup, Args, Subcommand, ValueHint};
use console::Color;
use reqwest::Method;
use serde::{Deserialize, Serialize};

use super::client::{Client, Connection};
use super::input::Input;
use super::list::{List, ListArgs, ListField, ListKind, ListRow};
use super::table::Column::{Left, Right};
use super::table::{Cell, Table};
use super::{Status, terminal, values};
use crate::base::time::{Millis, Moment};
use crate::formats::robots::timing::MAX_DELAY;
use crate::formats::usage::Purpose;
use crate::model::overrides::{Action, NewOverride, Override};
use crate::server::settings::duration;

#[derive(Subcommand)]
pub enum OverrideCommand {
    /// Deny, allow, slow down or speed up hosts, whatever their robots.txt says.
    Add(Box<Add>),
    /// List the overrides in force, newest first.
    List {
        /// Only those made for exactly this host
        host: Option<String>,
        /// Also those that have ended or expired
        #[arg(long)]
        ended: bool,
        #[command(flatten)]
        output: OutputArgs,
    },
    /// End overrides. Their records are kept for audits.
    End {
        #[arg(required = true, value_name = "ID")]
        ids: Vec<i64>,
        #[command(flatten)]
        output: OutputArgs,
    },
}

#[derive(Args)]
pub struct OutputArgs {
    /// Print one JSON object for each override
    #[arg(long, display_order = 99)]
    json: bool,

    #[command(flatten)]
    connection: Connection,
}

#[derive(Args)]
#[command(group = ArgGroup::new("whom").required(true).args(["hosts", "file"]))]
#[command(override_usage = "robotsd override add <ACTION> <HOST...|--file FILE> --note <TEXT> [OPTIONS]")]
pub struct Add {
    action: Action,

    /// Host names or IP addresses, without scheme or port
    #[arg(value_name = "HOST", value_hint = ValueHint::Hostname)]
    hosts: Vec<String>,

    /// A list of hosts, or - for standard input. Columns named like the fields of an override replace the options
    #[arg(short, long, value_hint = ValueHint::FilePath)]
    file: Option<Input>,

    #[command(flatten)]
    list: ListArgs,

    /// Why, for later audits
    #[arg(short, long, value_name = "TEXT")]
    note: String,

    /// For the action delay: the time between requests, such as 10s
    #[arg(long, required_if_eq("action", "delay"), value_parser = duration::<0, MAX_DELAY>, value_name = "DURATION")]
    delay: Option<Millis>,

    /// For the action rate: how many requests a second the site's owner has agreed to
    #[arg(long, required_if_eq("action", "rate"), value_name = "NUMBER")]
    per_second: Option<f64>,

    /// For the action rate: how many requests may be in flight at once
    #[arg(long, required_if_eq("action", "rate"), value_name = "COUNT")]
    concurrency: Option<u32>,

    /// For the action deny: only callers that name this purpose
    #[arg(long)]
    purpose: Option<Purpose>,

    /// Whether the hosts below each are covered too. By default, only for deny
    #[arg(long, num_args = 0..=1, require_equals = true, default_missing_value = "true", value_name = "BOOL")]
    subdomains: Option<bool>,

    /// Only the paths that match this robots.txt pattern
    #[arg(long, value_name = "PATTERN")]
    path: Option<String>,

    /// Only this crawler
    #[arg(long, value_name = "NAME")]
    agent: Option<String>,

    /// When it ends by itself: 2026-03-03T09:00:00Z, 2026-03-03, or 7d for in a week
    #[arg(long, value_parser = values::future, value_name = "TIME")]
    expires: Option<Moment>,

    #[command(flatten)]
    output: OutputArgs,
}

#[derive(Serialize)]
struct BulkBody<'a> {
    overrides: &'a [NewOverride],
}

#[derive(Deserialize)]
struct BulkIds {
    ids: Vec<i64>,
    /// How many of them are new.
    made: u64,
}

/// What `--json` prints for each row of a list.
#[derive(Serialize)]
struct AddedHost<'a> {
    id: i64,
    host: &'a str,
}

impl OverrideCommand {
    pub fn run(self) -> anyhow::Result<Status> {
        match self {
            Self::Add(add) => return add.run(),
            Self::List { host, ended, output } => {
                let client = output.connection.open()?;
                let query = [("host", host), ("ended", Some(ended.to_string()))];
                output.print(client.pages("/v1/overrides", &query, usize::MAX))?;
            }
            Self::End { ids, output } => {
                let client = output.connection.open()?;
                let end = |id: &i64| client.call(client.request(Method::DELETE, &format!("/v1/overrides/{id}")));
                output.print_each(ids.iter().map(end))?;
            }
        }
        Ok(Status::Yes)
    }
}

impl Add {
    fn run(self) -> anyhow::Result<Status> {
        // A fault in the options is told once, and not for every host.
        self.new_override(&ListRow::of(ListField::Host, "example.com"))?;
        let client = self.output.connection.open()?;
        if let Some(file) = &self.file {
            return self.load(&client, file.clone());
        }
        let for_host = |host: &String| {
            ensure!(!Path::new(host).is_file(), "{host} is a file; pass --file to load the hosts in it");
            self.new_override(&ListRow::of(ListField::Host, host)).with_context(|| host.clone())
        };
        let overrides = self.hosts.iter().map(for_host).collect::<anyhow::Result<Vec<_>>>()?;
        let make = |new| client.call(client.request(Method::POST, "/v1/overrides").json(new));
        self.output.print_each(overrides.iter().map(make)).map(|()| Status::Yes)
    }

    fn load(&self, client: &Client, file: Input) -> anyhow::Result<Status> {
        let list = List::of_file(ListKind::Hosts, &self.list, file);
        let progress = list.progress();
        let mut loaded = 0;
        let mut added = 0;
        let send = |batch: Vec<NewOverride>| {
            let request = client.request(Method::POST, "/v1/overrides/bulk").json(&BulkBody { overrides: &batch });
            let BulkIds { ids, made } = client.call(request)?;
            loaded += ids.len() as u64;
            added += made;
            progress.set_message(values::count(loaded, "override"));
            if !self.output.json {
                return Ok(());
            }
            let hosts = ids.into_iter().zip(&batch).map(|(id, new)| AddedHost { id, host: &new.host });
            let lines: String = hosts.map(|host| terminal::json_line(&host)).collect();
            progress.suspend(|| terminal::print(lines))
        };
        let result = list.read(&progress, |row| self.new_override(row), send);
        drop(progress);
        // After a failure too, it matters how far the list got.
        if loaded > 0 && (!self.output.json || result.is_err()) {
            let repeated = match loaded.saturating_sub(added) {
                0 => String::new(),
                count => format!("; {} in force already", indicatif::HumanCount(count)),
            };
            terminal::note(format_args!("Added {}{repeated}.", values::count(added, "override")));
        }
        result
    }

    /// The options, with the cells of one row in place of those that it gives.
    fn new_override(&self, row: &ListRow) -> anyhow::Result<NewOverride> {
        ensure!(row.get(ListField::EndedAt).is_none(), "the line's override has been ended");
        let action = values::name(self.action);
        let has_other_action = row.get(ListField::Action).is_some_and(|given| !given.eq_ignore_ascii_case(&action));
        ensure!(!has_other_action, "the line's action is not {action}");
        let text = |field: ListField| row.get(field).map(str::to_owned);
        let purpose = row.get(ListField::Purpose).map(values::variant).transpose().context("purpose")?;
        let new = NewOverride {
            host: text(ListField::Host).unwrap_or_default(),
            subdomains: values::parsed(row, ListField::Subdomains)?.or(self.subdomains),
            path: text(ListField::Path).or_else(|| self.path.clone()),
            agent: text(ListField::Agent).or_else(|| self.agent.clone()),
            purpose: purpose.or(self.purpose),
            action: self.action,
            per_second: values::parsed(row, ListField::PerSecond)?.or(self.per_second),
            concurrency: values::whole_number(row, ListField::Concurrency)?.or(self.concurrency),
            delay_ms: values::whole_number(row, ListField::DelayMs)?.or(self.delay),
            note: text(ListField::Note).unwrap_or_else(|| self.note.clone()),
            expires_at: values::parsed(row, ListField::ExpiresAt)?.or(self.expires),
        };
        let host = new.clone().validate(None, Moment::now())?.host;
        Ok(NewOverride { host, ..new })
    }
}

impl OutputArgs {
    /// Prints what the calls give as one table, up to the first that fails.
    fn print_each(&self, mut calls: impl Iterator<Item = anyhow::Result<Override>>) -> anyhow::Result<()> {
        let mut done = Vec::new();
        let result = calls.try_for_each(|call| call.map(|made| done.push(made)));
        if !done.is_empty() {
            self.print(std::iter::once(Ok(done)))?;
        }
        result
    }

    fn print(&self, pages: impl Iterator<Item = anyhow::Result<Vec<Override>>>) -> anyhow::Result<()> {
        let mut table =
            Table::new([Right("ID"), Left("ACTION"), Left("COVERS"), Left("SINCE (UTC)"), Left("UNTIL"), Left("NOTE")]);
        for page in pages {
            match page? {
                page if self.json => terminal::print(page.iter().map(terminal::json_line).collect::<String>())?,
                page if page.is_empty() => terminal::note("There are no overrides."),
                page => terminal::print(table.render(page.iter().map(row)))?,
            }
        }
        Ok(())
    }
}

/// What an override does, in words.
pub fn action(made: &Override) -> String {
    match made.action {
        Action::Deny | Action::Allow => values::name(made.action),
        Action::Rate => {
            format!("rate {}/s, {} at once", made.per_second.unwrap_or_default(), made.concurrency.unwrap_or(1))
        }
        Action::Delay => format!("delay {}", values::length(made.delay_ms.unwrap_or(0))),
    }
}

/// The visits that an override applies to, in words.
pub fn covers(made: &Override) -> String {
    let below = if made.subdomains { " +subdomains" } else { "" };
    let purpose = part(" to ", &made.purpose.map(values::name));
    format!("{}{below}{}{}{purpose}", made.host, part(" ", &made.path), part(" for ", &made.agent))
}

fn part(before: &str, text: &Option<String>) -> String {
    text.as_ref().map_or(String::new(), |text| format!("{before}{text}"))
}

fn row(made: &Override) -> [Cell; 6] {
    let color = match made.action {
        Action::Deny => Color::Red,
        Action::Allow | Action::Rate => Color::Green,
        Action::Delay => Color::Yellow,
    };
    [
        Cell::new(made.id),
        Cell::new(action(made)).colored(color),
        Cell::new(covers(made)),
        Cell::new(values::clock(made.created_at)),
        Cell::optional(made.end().map(values::clock)),
        Cell::new(made.note.clone() + &part(" — ", &made.created_by)),
    ]
}
