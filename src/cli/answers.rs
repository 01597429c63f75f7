//! Prints the decisions of `check` and `audit` as they come, and counts them.

use std::collections::BTreeMap;
use std::io::{self, IsTerminal};

use console::Color;
use indicatif::HumanCount;
use serde::Serialize;

use super::table::{Cell, Column, Table};
use super::{Status, terminal, values};
use crate::base::time::{Millis, SECOND};
use crate::formats::robots::Directive;
use crate::model::decision::{Decision, Reason, Verdict};

/// What came of one URL or visit.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum RowStatus {
    Allowed,
    Denied,
    TooSoon,
    NoPermit,
    Deferred,
    Unknown,
}

/// How a [`RowStatus`] is shown.
struct Labels {
    in_row: &'static str,
    in_totals: &'static str,
}

impl RowStatus {
    fn labels(self) -> Labels {
        match self {
            Self::Allowed => Labels { in_row: "allow", in_totals: "allowed" },
            Self::Denied => Labels { in_row: "deny", in_totals: "denied" },
            Self::TooSoon => Labels { in_row: "too_soon", in_totals: "too soon" },
            Self::NoPermit => Labels { in_row: "no_permit", in_totals: "without a permit" },
            Self::Deferred => Labels { in_row: "defer", in_totals: "deferred" },
            Self::Unknown => Labels { in_row: "unknown", in_totals: "unknown" },
        }
    }

    fn exit_status(self) -> Status {
        match self {
            Self::Allowed => Status::Yes,
            Self::Denied | Self::TooSoon | Self::NoPermit => Status::No,
            Self::Deferred | Self::Unknown => Status::Undecided,
        }
    }

    pub fn cell(self) -> Cell {
        let color = match self.exit_status() {
            Status::Yes => Color::Green,
            Status::Undecided => Color::Yellow,
            Status::No | Status::Failed => Color::Red,
        };
        Cell::new(self.labels().in_row).colored(color)
    }
}

impl From<Verdict> for RowStatus {
    fn from(verdict: Verdict) -> Self {
        match verdict {
            Verdict::Allow => Self::Allowed,
            Verdict::Deny => Self::Denied,
            Verdict::Defer => Self::Deferred,
            Verdict::Unknown => Self::Unknown,
        }
    }
}

/// One line of output, with `N` columns.
pub trait Answer<const N: usize>: Serialize {
    fn status(&self) -> RowStatus;

    fn cells(&self) -> [Cell; N];
}

enum Form<const N: usize> {
    Json,
    Table(Table<N>),
    /// For `cut` and `grep`.
    Tabs,
}

/// The answers so far.
pub struct Answers<const N: usize> {
    form: Form<N>,
    counts: BTreeMap<RowStatus, u64>,
}

impl<const N: usize> Answers<N> {
    pub fn new(columns: [Column; N], json: bool) -> Self {
        let form = match (json, io::stdout().is_terminal()) {
            (true, _) => Form::Json,
            (false, true) => Form::Table(Table::new(columns)),
            (false, false) => Form::Tabs,
        };
        Self { form, counts: BTreeMap::new() }
    }

    /// Prints a batch above the bar, and puts the totals on the bar.
    pub fn print(
        &mut self,
        batch: impl Iterator<Item = impl Answer<N>>,
        bar: &indicatif::ProgressBar,
    ) -> anyhow::Result<()> {
        let answers: Vec<_> = batch.collect();
        for answer in &answers {
            *self.counts.entry(answer.status()).or_default() += 1;
        }
        let text: String = match &mut self.form {
            Form::Json => answers.iter().map(terminal::json_line).collect(),
            Form::Table(table) => table.render(answers.iter().map(Answer::cells)),
            Form::Tabs => answers.iter().map(|answer| tab_separated(&answer.cells())).collect(),
        };
        bar.set_message(self.totals());
        bar.suspend(|| terminal::print(text))
    }

    /// Shows the totals on a terminal, and gives the status to exit with.
    pub fn finish(self) -> Status {
        if self.counts.values().sum::<u64>() > 1 && io::stderr().is_terminal() {
            terminal::note(self.totals());
        }
        self.counts.keys().map(|status| status.exit_status()).max().unwrap_or(Status::Failed)
    }

    fn totals(&self) -> String {
        let parts: Vec<String> = self
            .counts
            .iter()
            .map(|(status, &count)| format!("{} {}", HumanCount(count), status.labels().in_totals))
            .collect();
        parts.join(", ")
    }
}

fn tab_separated<const N: usize>(cells: &[Cell; N]) -> String {
    cells.each_ref().map(Cell::text).join("\t") + "\n"
}

/// What a decision rests on, in words.
pub fn why(decision: &Decision) -> String {
    let Decision { rule, override_id, usage_source, cause, .. } = decision;
    let ground = match (decision.reason, rule, override_id, usage_source, cause) {
        (Reason::Rule, Some(rule), ..) => {
            let key = if rule.directive == Directive::Allow { "Allow" } else { "Disallow" };
            format!("{key}: {} (line {})", rule.pattern, rule.line)
        }
        (Reason::Override, _, Some(id), ..) => format!("override {id}"),
        (Reason::Usage, _, _, Some(source), _) => format!("purpose refused by {}", values::name(source)),
        (Reason::Unreachable, .., Some(cause)) => format!("unreachable ({})", values::name(cause)),
        (reason, ..) => <&str>::from(reason).replace('_', " "),
    };
    let whole_seconds = |wait: Millis| values::length(wait.saturating_add(SECOND - 1) / SECOND * SECOND);
    let remarks = [
        decision.detail.clone(),
        decision.crawl_delay_ms.filter(|_| decision.allowed).map(|delay| format!("delay {}", values::length(delay))),
        decision.retry_after_ms.map(|wait| format!("retry in {}", whole_seconds(wait))),
        decision.stale.then(|| "stale".into()),
        decision.truncated.then(|| "file cut at 2 MiB".into()),
    ];
    remarks.into_iter().flatten().fold(ground, |text, remark| text + "; " + &remark)
}
