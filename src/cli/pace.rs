//! `robotsd pace`: what holds hosts up.

use clap::{Args, Subcommand, ValueHint};
use reqwest::Method;

use super::client::Connection;
use super::table::Column::{Left, Right};
use super::table::{Cell, Table};
use super::{Status, terminal, values};
use crate::model::pace::PaceCondition;
use crate::service::PaceView;

#[derive(Subcommand)]
pub enum PaceCommand {
    /// Show a host's holder, delay, pause and waiters.
    Show {
        #[arg(value_hint = ValueHint::Hostname)]
        host: String,
        #[command(flatten)]
        output: PaceOutput,
    },
    /// List the hosts that are held up in one way.
    List {
        #[arg(default_value = "paused")]
        state: PaceCondition,
        #[command(flatten)]
        output: PaceOutput,
    },
    /// Forget a host's holder, delay and pause, so that its next permit is granted at once.
    Clear {
        #[arg(value_hint = ValueHint::Hostname)]
        host: String,
        #[command(flatten)]
        connection: Connection,
    },
}

#[derive(Args)]
pub struct PaceOutput {
    /// Print one JSON object for each host
    #[arg(long)]
    json: bool,

    #[command(flatten)]
    connection: Connection,
}

impl PaceCommand {
    pub fn run(self) -> anyhow::Result<Status> {
        match self {
            Self::Show { host, output } => {
                let client = output.connection.open()?;
                let pace = client.call(client.request(Method::GET, "/v1/pace").query(&[("host", host)]))?;
                output.print([Ok(vec![pace])])?;
            }
            Self::List { state, output } => {
                let client = output.connection.open()?;
                let count = output.print(client.pages("/v1/paces", &[("state", state)], usize::MAX))?;
                if count == 0 && !output.json {
                    terminal::note(format_args!("No host is {}.", values::name(state)));
                }
            }
            Self::Clear { host, connection } => {
                let client = connection.open()?;
                client.send(client.request(Method::DELETE, "/v1/pace").query(&[("host", &host)]))?;
                terminal::note(format_args!("Cleared the pace of {host}."));
            }
        }
        Ok(Status::Yes)
    }
}

impl PaceOutput {
    /// Prints each page as it arrives, and returns the number of hosts.
    fn print(&self, pages: impl IntoIterator<Item = anyhow::Result<Vec<PaceView>>>) -> anyhow::Result<usize> {
        let mut table = Table::new([Left("HOST"), Right("DELAY"), Left("HOLDER"), Right("WAITING"), Left("PAUSE")]);
        let mut count = 0;
        for page in pages {
            let page = page?;
            count += page.len();
            let text = if self.json {
                page.iter().map(terminal::json_line).collect()
            } else {
                table.render(page.iter().map(row))
            };
            terminal::print(text)?;
        }
        Ok(count)
    }
}

fn row(pace: &PaceView) -> [Cell; 5] {
    let holder = pace.holder.as_ref().map(|holder| match pace.permits_out {
        ..=1 => holder.agent.clone(),
        count => format!("{} and {} more", holder.agent, count - 1),
    });
    let pause = pace.paused_until.map(|until| {
        let cause = pace.pause_status.map_or("no answer".into(), |status| format!("status {status}"));
        let key = pace.pause_key.as_ref().map(|key| format!(", reported by {key}")).unwrap_or_default();
        format!("until {} UTC, after {cause}{key}", values::clock(until))
    });
    [
        Cell::new(&pace.host),
        Cell::optional(pace.delay_ms.map(values::length)),
        Cell::optional(holder),
        Cell::new(pace.waiters.len()),
        Cell::optional(pause),
    ]
}
