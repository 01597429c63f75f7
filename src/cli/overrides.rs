//! `robotsd override`: an operator's standing orders.

use std::fmt::Display;
use std::path::Path;
use std::str::FromStr;

use anyhow::{Context, anyhow, ensure};
use clap::{ArgGroup, Args, Subcommand, ValueHint};
use console::Color;
use reqwest::Method;
use serde::Deserialize;
use serde_json::json;

use super::client::{Client, Connection};
use super::input::Input;
use super::list::{Kind, List};
use super::table::Column::{Left, Right};
use super::table::{Cell, Table};
use super::{Status, terminal, values};
use crate::base::time::{Millis, Moment};
use crate::formats::robots::timing::MAX_DELAY;
use crate::model::overrides::{Action, NewOverride, Override};
use crate::server::settings::duration;

#[derive(Subcommand)]
pub enum Command {
    /// Deny, allow or slow down hosts, whatever their robots.txt says.
    Add(Add),
    /// List the overrides in force, newest first.
    List {
        /// Only those made for exactly this host
        host: Option<String>,
        /// Also those that have ended or expired
        #[arg(long)]
        ended: bool,
        #[command(flatten)]
        common: Common,
    },
    /// End overrides. Their records are kept for audits.
    End {
        #[arg(required = true, value_name = "ID")]
        ids: Vec<i64>,
        #[command(flatten)]
        common: Common,
    },
}

#[derive(Args)]
pub struct Common {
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

    /// Why, for later audits
    #[arg(short, long, value_name = "TEXT")]
    note: String,

    /// For the action delay: the time between requests, such as 10s
    #[arg(long, required_if_eq("action", "delay"), value_parser = duration::<0, MAX_DELAY>, value_name = "DURATION")]
    delay: Option<Millis>,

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
    common: Common,
}

#[derive(Deserialize)]
struct Made {
    ids: Vec<i64>,
}

impl Command {
    pub fn run(self) -> anyhow::Result<Status> {
        match self {
            Self::Add(add) => return add.run(),
            Self::List { host, ended, common } => {
                let (client, query) = (common.connection.open()?, [("host", host), ("ended", Some(ended.to_string()))]);
                common.print(client.pages("/v1/overrides", &query, usize::MAX))?;
            }
            Self::End { ids, common } => {
                let client = common.connection.open()?;
                let end = |id: &i64| client.call(client.request(Method::DELETE, &format!("/v1/overrides/{id}")));
                common.print_each(ids.iter().map(end))?;
            }
        }
        Ok(Status::Yes)
    }
}

impl Add {
    fn run(self) -> anyhow::Result<Status> {
        // A fault in the options is told once, and not for every host.
        self.draft(host_alone("example.com"))?;
        let client = self.common.connection.open()?;
        if let Some(file) = &self.file {
            return self.load(&client, file.clone());
        }
        let draft = |host: &String| {
            ensure!(!Path::new(host).is_file(), "{host} is a file; pass --file to load the hosts in it");
            self.draft(host_alone(host)).with_context(|| host.clone())
        };
        let drafts = self.hosts.iter().map(draft).collect::<anyhow::Result<Vec<_>>>()?;
        let make = |draft| client.call(client.request(Method::POST, "/v1/overrides").json(draft));
        self.common.print_each(drafts.iter().map(make)).map(|()| Status::Yes)
    }

    fn load(&self, client: &Client, file: Input) -> anyhow::Result<Status> {
        let list = List::of_file(Kind::Hosts, file);
        let (progress, mut made) = (list.progress(), 0);
        let send = |drafts: Vec<NewOverride>| {
            let request = client.request(Method::POST, "/v1/overrides/bulk").json(&json!({"overrides": drafts}));
            let Made { ids } = client.call(request)?;
            made += ids.len() as u64;
            progress.set_message(values::count(made, "override"));
            let lines =
                ids.iter().zip(&drafts).map(|(id, draft)| terminal::json_line(&json!({"id": id, "host": draft.host})));
            if self.common.json { progress.suspend(|| terminal::print(lines.collect::<String>())) } else { Ok(()) }
        };
        let result = list.read(&progress, |cells| self.draft(cells), send);
        drop(progress);
        // After a failure too, it matters how far the list got.
        if made > 0 && (!self.common.json || result.is_err()) {
            terminal::note(format_args!("Added {}.", values::count(made, "override")));
        }
        result
    }

    /// The options, with the cells of one row in place of those that it gives.
    fn draft(&self, cells: Cells) -> anyhow::Result<NewOverride> {
        let [host, note, path, agent, action, subdomains, delay_ms, expires_at, ended_at] = cells;
        ensure!(ended_at.is_empty(), "the line's override has been ended");
        let wanted = values::name(self.action);
        ensure!(action.is_empty() || action.eq_ignore_ascii_case(&wanted), "the line's action is not {wanted}");
        let given = |cell: String| Some(cell).filter(|cell| !cell.is_empty());
        let draft = NewOverride {
            host,
            subdomains: cell("subdomains", &subdomains.to_lowercase())?.or(self.subdomains),
            path: given(path).or_else(|| self.path.clone()),
            agent: given(agent).or_else(|| self.agent.clone()),
            action: self.action,
            delay_ms: values::whole_number("delay_ms", &delay_ms)?.or(self.delay),
            note: given(note).unwrap_or_else(|| self.note.clone()),
            expires_at: cell("expires_at", &expires_at)?.or(self.expires),
        };
        let host = draft.clone().validate(None, Moment::now())?.host;
        Ok(NewOverride { host, ..draft })
    }
}

/// One row, in the order of the columns of [`Kind::Hosts`].
type Cells = [String; 9];

fn host_alone(host: &str) -> Cells {
    std::array::from_fn(|column| if column == 0 { host.to_owned() } else { String::new() })
}

fn cell<T: FromStr<Err: Display>>(name: &str, text: &str) -> anyhow::Result<Option<T>> {
    (!text.is_empty()).then(|| text.parse().map_err(|cause| anyhow!("{name}: {cause}"))).transpose()
}

impl Common {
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

fn row(order: &Override) -> [Cell; 6] {
    let action = match order.action {
        Action::Deny => Cell::new("deny").colored(Color::Red),
        Action::Allow => Cell::new("allow").colored(Color::Green),
        Action::Delay => {
            Cell::new(format!("delay {}", values::length(order.delay_ms.unwrap_or(0)))).colored(Color::Yellow)
        }
    };
    let part =
        |before: &str, text: &Option<String>| text.as_ref().map_or(String::new(), |text| format!("{before}{text}"));
    let below = if order.subdomains { " +subdomains" } else { "" };
    let covers = format!("{}{below}{}{}", order.host, part(" ", &order.path), part(" for ", &order.agent));
    let until = [order.ended_at, order.expires_at].into_iter().flatten().min();
    [
        Cell::new(order.id),
        action,
        Cell::new(covers),
        Cell::new(values::clock(order.created_at)),
        Cell::optional(until.map(values::clock)),
        Cell::new(order.note.clone() + &part(" — ", &order.created_by)),
    ]
}
